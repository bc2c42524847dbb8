//! The byte layout that the writer and reader share. `docs/trace-format.md` describes it in full.
//!
//! ```text
//! file     = magic[8] version:u32 !version:u32 counters[16][4]:u64 death:u64 block*
//! block    = length:u32 checksum:u32 item* zeros-to-a-multiple-of-8
//! item     = (Record | FIRST_SYMBOL + number of an earlier Enter or Exit) delay?
//! ```

use crate::{Call, Definition, Header, Mark, Outcome, Payload, Repeats, ThreadId};
use bincode::config::{Configuration, Limit, LittleEndian, Varint};
use bincode::{Decode, Encode};

pub(crate) const MAGIC: [u8; 8] = *b"RACETRC\n";
pub const VERSION: u32 = 2;

/// The most ranks in one job.
pub const MAX_RANKS: u32 = 1 << 24;
/// The most threads of one rank that call MPI.
pub(crate) const MAX_THREADS: u32 = 1 << 20;
/// The most memory that one decoded record may take.
const MAX_RECORD_BYTES: usize = 1 << 28;

pub(crate) const COUNTERS_START: usize = 16;
/// Threads whose uncommitted [`Repeats`] are kept on disk.
pub(crate) const COUNTED_THREADS: usize = 16;
pub(crate) const COUNTER_BYTES: usize = 4 * 8;
pub(crate) const DEATH_WORD: usize = COUNTERS_START + COUNTED_THREADS * COUNTER_BYTES;
pub(crate) const BLOCKS_START: usize = DEATH_WORD + 8;

/// A block closes once it is this long with its length and checksum, which bounds what damage takes
/// with it. A shorter block is the last.
pub(crate) const BLOCK_BYTES: usize = 1024;
/// The code of [`Record::Header`].
pub(crate) const HEADER_CODE: u64 = 0;
/// Codes below this are variants of [`Record`].
pub(crate) const FIRST_SYMBOL: u32 = 16;

pub(crate) const ENCODING: Configuration<LittleEndian, Varint, Limit<MAX_RECORD_BYTES>> =
    bincode::config::standard().with_limit();

/// Generic so that the writer can encode a borrowed call or outcome.
#[derive(Debug, Encode, Decode)]
pub(crate) enum Record<C = Call, O = Outcome> {
    Header(Header),
    Define(Definition),
    /// What follows belongs to this thread.
    Thread(ThreadId),
    /// Becomes the next symbol. A delay follows.
    Enter(C),
    /// Becomes the next symbol. A delay follows.
    Exit(O),
    /// Symbols are numbered from zero again.
    ForgetSymbols,
    Repeats(Repeats),
    /// A delay follows.
    Mark(Mark),
    Payload(Payload),
    /// The writer closed the file.
    End,
}

/// 32-bit FNV-1a, running over the items of all blocks. It can be extended a byte at a time,
/// so every commit carries one, and any single changed byte changes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Checksum(pub u32);

impl Checksum {
    pub const EMPTY: Self = Self(0x811c_9dc5);

    #[inline]
    pub fn extended(self, bytes: &[u8]) -> Self {
        Self(bytes.iter().fold(self.0, |sum, &byte| (sum ^ u32::from(byte)).wrapping_mul(0x0100_0193)))
    }
}

/// A word of the preamble: 56 bits of value under the exclusive-or of its bytes. One store updates both.
#[inline]
pub(crate) fn seal(value: u64) -> u64 {
    let value = value & (u64::MAX >> 8);
    value | u64::from(value.to_le_bytes().iter().fold(0, |parity, byte| parity ^ byte)) << 56
}

pub(crate) fn unseal(word: u64) -> Option<u64> {
    (seal(word) == word).then_some(word & (u64::MAX >> 8))
}
