//! The byte layout that the writer and reader share. `docs/trace-format.md` describes it in full.
//!
//! ```text
//! file     = magic[8] version:u32 !version:u32 counters[16][4]:u64 death:u64 window:u64 block*
//! block    = length:u32 checksum:u32 item* zeros-to-a-multiple-of-8
//! item     = (RecordKind fields | FIRST_SYMBOL + number of an earlier Enter or Exit) delay?
//! ```
//!
//! The fields of records are in the tables of `format_1` and `format_2`.

mod completions;
mod format_1;
mod format_2;
pub(crate) mod layout;
mod parcel;
pub(crate) mod shifts;
pub(crate) mod short_number;

pub(crate) use layout::{Format1, Format2};

use crate::Death;
use bincode::config::{Configuration, Limit, LittleEndian, Varint};
use bincode::{Decode, Encode};
use std::path::{Path, PathBuf};

pub const VERSION: u32 = 2;
pub(crate) const MAGIC: [u8; 8] = *b"RACETRC\n";

/// The most ranks in one job.
pub const MAX_RANKS: u32 = 1 << 24;
/// The most threads of one rank that call MPI.
pub(crate) const MAX_THREADS: u32 = 1 << 20;
/// The most memory that one decoded record may take.
const MAX_RECORD_BYTES: usize = 1 << 28;

pub(crate) const COUNTERS_START: usize = 16;
/// Threads whose uncommitted [`Repeats`](crate::Repeats) are kept on disk.
pub(crate) const COUNTED_THREADS: usize = 16;
pub(crate) const COUNTER_BYTES: usize = 4 * 8;
pub(crate) const DEATH_WORD: usize = COUNTERS_START + COUNTED_THREADS * COUNTER_BYTES;
/// Holds where the window begins in which the writer appends.
pub(crate) const WINDOW_WORD: usize = DEATH_WORD + 8;
pub const BLOCKS_START: usize = WINDOW_WORD + 8;
/// A window is no longer, unless one item is.
pub(crate) const LARGEST_WINDOW: usize = 256 << 10;

/// Format 1 has neither word.
pub(crate) const FORMAT_1_BLOCKS_START: usize = DEATH_WORD;

/// A block closes once it is this long with its length and checksum, which bounds what damage takes
/// with it. A shorter block is the last.
pub(crate) const BLOCK_BYTES: usize = 1024;
/// Codes below this are variants of [`RecordKind`].
pub(crate) const FIRST_SYMBOL: u32 = 24;
pub(crate) const FORMAT_1_FIRST_SYMBOL: u32 = 16;

pub(crate) const ENCODING: Configuration<LittleEndian, Varint, Limit<MAX_RECORD_BYTES>> =
    bincode::config::standard().with_limit();

/// The file that holds the calls before those of a trace whose size is bounded.
pub fn earlier_file(trace: &Path) -> PathBuf {
    trace.with_extension("earlier")
}

/// Starts a record. A new kind goes at the end.
#[derive(Clone, Copy, PartialEq, Encode, Decode)]
pub(crate) enum RecordKind {
    Header,
    Define,
    /// What follows belongs to this thread.
    Thread,
    /// A call, which becomes the next symbol, and a delay.
    Enter,
    /// An outcome, which becomes the next symbol, and a delay.
    Exit,
    /// Symbols are numbered from zero again.
    ForgetSymbols,
    Repeats,
    /// A mark and a delay.
    Mark,
    Payload,
    /// The writer closed the file.
    End,
    /// A [`Note`](crate::Note) on the thread's last call.
    Note,
    /// A request of the thread's last call, whose data had changed since it was posted.
    Overwrite,
    /// How many threads could be in MPI at once from here on.
    LiveThreads,
    /// The thread's last call may have completed other requests than it says.
    Guess,
    /// The thread begins its next strand: its lineage if it is the first, and the strands of others that it follows.
    Strand,
    /// A [`Switch`](crate::Switch) and its time.
    Switch,
    /// A site, and what is added to its shift of tags.
    Shift,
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

impl Death {
    pub(crate) fn to_word(death: Option<Self>) -> u64 {
        let (kind, number) = match death {
            None => (0, 0),
            Some(Self::Signal(signal)) => (1, signal),
            Some(Self::Killed(signal)) => (2, signal),
            Some(Self::Exit(status)) => (3, status),
        };
        seal(kind | u64::from(number as u8) << 8)
    }

    /// `None` if the word is damaged.
    pub(crate) fn from_word(word: u64) -> Option<Option<Self>> {
        match unseal(word)?.to_le_bytes() {
            [0, 0, 0, 0, 0, 0, 0, 0] => Some(None),
            [1, signal, 0, 0, 0, 0, 0, 0] => Some(Some(Self::Signal(signal.into()))),
            [2, signal, 0, 0, 0, 0, 0, 0] => Some(Some(Self::Killed(signal.into()))),
            [3, status, 0, 0, 0, 0, 0, 0] => Some(Some(Self::Exit(status.into()))),
            _ => None,
        }
    }
}
