//! How a rank's process ended, kept in one word of the file so that a signal handler can write it.

use crate::format::{DEATH_WORD, seal, unseal};
use memmap2::MmapMut;
use std::sync::atomic::{AtomicU64, Ordering};

/// A process with no death on record is still running, or was ended by someone else with a
/// signal such as SIGTERM or SIGKILL.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Death {
    /// The rank brought this signal on itself, by a fault or by `abort` or `raise`.
    Signal(i32),
    /// Another process sent it this signal, which is one of those that a fault raises.
    Killed(i32),
    /// It called `exit` or returned from `main`. The status is as its parent sees it, from 0 to 255.
    Exit(i32),
}

impl Death {
    fn to_word(death: Option<Self>) -> u64 {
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

/// The place of the [`Death`] in a trace file. It outlives the writer, and its methods are async-signal-safe.
pub struct DeathRecord {
    pub(crate) preamble: MmapMut,
}

impl DeathRecord {
    pub fn get(&self) -> Option<Death> {
        Death::from_word(u64::from_le(self.word().load(Ordering::Acquire))).flatten()
    }

    pub fn set(&self, death: Option<Death>) {
        self.word().store(Death::to_word(death).to_le(), Ordering::Release);
    }

    fn word(&self) -> &AtomicU64 {
        // SAFETY: the map is writable and holds the whole preamble, and the word is aligned and only used atomically.
        unsafe { AtomicU64::from_ptr(self.preamble.as_ptr().add(DEATH_WORD).cast_mut().cast()) }
    }
}
