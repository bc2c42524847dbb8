//! Checks the blocks of a file, one after another.

use crate::format::{BLOCK_BYTES, BLOCKS_START, Checksum, FORMAT_1_BLOCKS_START};
use crate::{Damage, DamageCause};

pub(super) struct Blocks {
    /// Where in the file the next begins.
    offset: usize,
    checksum: Checksum,
}

impl Blocks {
    pub fn of(version: u32) -> Self {
        Self { offset: if version == 1 { FORMAT_1_BLOCKS_START } else { BLOCKS_START }, checksum: Checksum::EMPTY }
    }

    pub fn offset(&self) -> usize {
        self.offset
    }

    /// `bytes` are those of the file from `start` on. `decode` tells whether its items end the file. Where the bytes
    /// are cut short, another call can go on with more.
    pub fn decode(
        &mut self,
        bytes: &[u8],
        start: usize,
        mut decode: impl FnMut(&[u8]) -> Result<bool, DamageCause>,
    ) -> Result<(), Damage> {
        loop {
            let (offset, at) = (self.offset, self.offset - start);
            let damage = |cause| Damage { offset, cause };
            let (length, expected) =
                u32_at(bytes, at).zip(u32_at(bytes, at + 4)).ok_or(damage(DamageCause::CutShort))?;
            if (length, expected) == (0, 0) {
                return Ok(());
            }
            let end = at + 8 + length as usize;
            let items = bytes.get(at + 8..end).ok_or(damage(DamageCause::CutShort))?;
            self.checksum = self.checksum.extended(items);
            if self.checksum.0 != expected {
                return Err(damage(DamageCause::Checksum));
            }
            // A writer that died may have left uncommitted bytes after a block that was not yet full.
            if decode(items).map_err(damage)? || end - at < BLOCK_BYTES {
                return Ok(());
            }
            self.offset = (start + end).next_multiple_of(8);
            if bytes.get(end..self.offset - start).is_some_and(|padding| padding.iter().any(|&byte| byte != 0)) {
                return Err(Damage { offset: start + end, cause: DamageCause::Checksum });
            }
        }
    }
}

pub(super) fn u32_at(bytes: &[u8], offset: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}
