//! Checks a trace file's preamble and blocks, and hands the sound ones to the decoder.

mod decoder;
mod inputs;
mod segments;

use crate::format::{
    BLOCK_BYTES, BLOCKS_START, COUNTER_BYTES, COUNTERS_START, Checksum, DEATH_WORD, FORMAT_1_BLOCKS_START, MAGIC,
    VERSION, unseal,
};
use crate::{Damage, DamageCause, Death, Ending, Header, Inputs, Nanos, Repeats, Trace};
use decoder::Decoder;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

/// Nothing of the file can be used.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("cannot read {}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("{} has trace format {found}, but this racetrace reads up to format {VERSION}; upgrade racetrace", path.display())]
    NewerFormat { path: PathBuf, found: u32 },
    #[error("{} is {damage}", path.display())]
    Damaged { path: PathBuf, damage: Damage },
}

/// Reads a trace up to its end, or up to the first damage.
pub fn read(path: &Path) -> Result<Trace, ReadError> {
    let bytes = fs::read(path).map_err(|cause| ReadError::Io { path: path.to_owned(), cause })?;
    parse(path, &bytes)
}

/// Reads no more of a trace than its first block needs.
pub fn read_header(path: &Path) -> Result<Header, ReadError> {
    let unreadable = |cause| ReadError::Io { path: path.to_owned(), cause };
    let mut file = File::open(path).map_err(unreadable)?.take(BLOCKS_START as u64 + 8);
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).map_err(unreadable)?;
    file.set_limit(version(&bytes).ok().and_then(|found| u32_at(&bytes, blocks_start(found))).unwrap_or(0).into());
    file.read_to_end(&mut bytes).map_err(unreadable)?;
    Ok(parse(path, &bytes)?.header)
}

/// As [`read`], for the contents of the file at `path`.
pub fn parse(path: &Path, bytes: &[u8]) -> Result<Trace, ReadError> {
    let damaged = |damage| ReadError::Damaged { path: path.to_owned(), damage };
    let found = known_version(path, bytes)?;
    let mut decoder = Decoder::new(found, bytes.len());
    let death = decode_death(bytes, found);
    let result = decode_blocks(bytes, blocks_start(found), |items| decoder.decode(items).map(|()| decoder.is_closed()))
        .and_then(|()| decode_counters(bytes, &mut decoder))
        .and(death.clone().map(drop));
    let ending = match &result {
        Ok(()) if decoder.is_closed() => Ending::Closed,
        Ok(()) => Ending::Open,
        Err(damage) => Ending::Damaged(damage.clone()),
    };
    let no_header = Damage { offset: blocks_start(found), cause: DamageCause::CutShort };
    decoder.into_trace(ending, death.unwrap_or_default()).ok_or_else(|| damaged(result.err().unwrap_or(no_header)))
}

/// Reads one file of a run's [`INPUTS_FOLDER`](crate::INPUTS_FOLDER).
pub fn read_inputs(path: &Path) -> Result<Inputs, ReadError> {
    let bytes = fs::read(path).map_err(|cause| ReadError::Io { path: path.to_owned(), cause })?;
    let (start, mut inputs) = (blocks_start(known_version(path, &bytes)?), Inputs::default());
    let result = decode_blocks(&bytes, start, |items| inputs::decode(items, &mut inputs).map(|()| false));
    result.map(|()| inputs).map_err(|damage| ReadError::Damaged { path: path.to_owned(), damage })
}

fn known_version(path: &Path, bytes: &[u8]) -> Result<u32, ReadError> {
    match version(bytes) {
        Ok(found) if found > VERSION => Err(ReadError::NewerFormat { path: path.to_owned(), found }),
        found => found.map_err(|damage| ReadError::Damaged { path: path.to_owned(), damage }),
    }
}

fn version(bytes: &[u8]) -> Result<u32, Damage> {
    if !bytes.iter().zip(MAGIC).all(|(&found, expected)| found == expected) {
        return Err(Damage { offset: 0, cause: DamageCause::NotATrace });
    }
    match (u32_at(bytes, 8), u32_at(bytes, 12)) {
        (Some(version), Some(complement)) if version == !complement => Ok(version),
        (Some(_), Some(_)) => Err(Damage { offset: 8, cause: DamageCause::Checksum }),
        _ => Err(Damage { offset: bytes.len(), cause: DamageCause::CutShort }),
    }
}

fn blocks_start(version: u32) -> usize {
    if version == 1 { FORMAT_1_BLOCKS_START } else { BLOCKS_START }
}

fn decode_death(bytes: &[u8], version: u32) -> Result<Option<Death>, Damage> {
    let word = bytes.get(DEATH_WORD..blocks_start(version)).and_then(<[u8]>::first_chunk);
    let Some(&word) = word else { return Ok(None) };
    Death::from_word(u64::from_le_bytes(word)).ok_or(Damage { offset: DEATH_WORD, cause: DamageCause::Checksum })
}

/// `decode` tells whether its items end the file.
fn decode_blocks(
    bytes: &[u8],
    start: usize,
    mut decode: impl FnMut(&[u8]) -> Result<bool, DamageCause>,
) -> Result<(), Damage> {
    let (mut offset, mut checksum) = (start, Checksum::EMPTY);
    loop {
        let damage = |cause| Damage { offset, cause };
        let (length, expected) =
            u32_at(bytes, offset).zip(u32_at(bytes, offset + 4)).ok_or(damage(DamageCause::CutShort))?;
        if (length, expected) == (0, 0) {
            return Ok(());
        }
        let end = offset + 8 + length as usize;
        let items = bytes.get(offset + 8..end).ok_or(damage(DamageCause::CutShort))?;
        checksum = checksum.extended(items);
        if checksum.0 != expected {
            return Err(damage(DamageCause::Checksum));
        }
        let is_closed = decode(items).map_err(damage)?;
        // A writer that died may have left uncommitted bytes after a block that was not yet full.
        if is_closed || end - offset < BLOCK_BYTES {
            return Ok(());
        }
        offset = end.next_multiple_of(8);
        if bytes.get(end..offset).is_some_and(|padding| padding.iter().any(|&byte| byte != 0)) {
            return Err(Damage { offset: end, cause: DamageCause::Checksum });
        }
    }
}

fn decode_counters(bytes: &[u8], decoder: &mut Decoder) -> Result<(), Damage> {
    let (counters, _) = bytes[COUNTERS_START..DEATH_WORD].as_chunks::<COUNTER_BYTES>();
    for (thread, counter) in counters.iter().enumerate() {
        let damage = Damage { offset: COUNTERS_START + thread * COUNTER_BYTES, cause: DamageCause::Checksum };
        let word = |place: usize| unseal(u64::from_le_bytes(counter.as_chunks().0[place])).ok_or(damage.clone());
        let repeats =
            Repeats { count: word(0)?, inside: Nanos(word(1)?), spinning: Nanos(word(2)?), end: Nanos(word(3)?) };
        decoder.add_uncommitted(thread, repeats);
    }
    Ok(())
}

fn u32_at(bytes: &[u8], offset: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}
