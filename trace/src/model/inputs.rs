//! What one process asked of the world besides MPI: clocks, randomness, its identity, threads and files.

use crate::{Module, Site, SiteId, TraceName};
use bincode::{Decode, Encode};

/// The folder of a run, or of a replay's plans, that holds a file for each such process.
pub const INPUTS_FOLDER: &str = "inputs";

#[derive(Clone, Debug, Default)]
pub struct Inputs {
    pub modules: Vec<Module>,
    pub sites: Vec<InputSite>,
    /// The process's trace and the digest of its code, if it was a rank.
    pub rank: Option<(TraceName, u64)>,
}

/// One call stack, and all that it was given.
#[derive(Clone, Debug, PartialEq)]
pub struct InputSite {
    pub kind: InputKind,
    pub site: Site,
    /// Whether it was first reached before `MPI_Init`.
    pub is_early: bool,
    pub readings: Readings,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum InputKind {
    Clock(Clock),
    Random,
    ProcessId,
    HostName,
    /// It started a thread.
    Thread,
    /// It waited for one to end, or asked for what the C library may start one for.
    OtherThread,
    /// It opened a file to read it, or asked whether one exists.
    File,
}

/// Clocks whose readings can be compared with each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Clock {
    Calendar,
    Monotonic,
    /// `MPI_Wtime`. Its one detail is the correction of [`Clock::from_seconds`].
    Wtime,
    Cpu,
}

#[derive(Clone, Debug, Default, PartialEq, Encode, Decode)]
pub struct Readings {
    /// In nanoseconds.
    pub times: Vec<i64>,
    /// The same number for each time, such as the other fields that `getrusage` gives.
    pub details: Vec<i64>,
    /// A position in `times`, and how many readings before it were only counted.
    pub skips: Vec<(u32, u64)>,
    /// Random bytes, one reading after another. For files, each path with a zero after it.
    pub bytes: Vec<u8>,
}

/// One item of a process's file.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum InputRecord {
    Module(Module),
    Site {
        kind: InputKind,
        site: Site,
    },
    /// The time and its details, each less that of the site's previous reading.
    Time {
        site: SiteId,
        skipped: u64,
        changes: Vec<i64>,
    },
    Bytes {
        site: SiteId,
        bytes: Vec<u8>,
    },
    Rank {
        trace: String,
        build: u64,
    },
}

impl Clock {
    /// Nanoseconds, and by how much the bits of `seconds` differ from those that the nanoseconds give.
    pub fn from_seconds(seconds: f64) -> [i64; 2] {
        let nanos = (seconds * 1e9).round() as i64;
        [nanos, seconds.to_bits().wrapping_sub(Self::to_seconds([nanos, 0]).to_bits()) as i64]
    }

    pub fn to_seconds([nanos, correction]: [i64; 2]) -> f64 {
        f64::from_bits((nanos as f64 / 1e9).to_bits().wrapping_add(correction as u64))
    }
}

impl Readings {
    /// Of a clock, with those that were only counted.
    pub fn count(&self) -> u64 {
        self.skips.iter().fold(self.times.len() as u64, |sum, &(_, skipped)| sum.saturating_add(skipped))
    }

    pub fn details_of(&self, position: usize) -> &[i64] {
        let width = self.details.len() / self.times.len().max(1);
        self.details.get(position * width..(position + 1) * width).unwrap_or_default()
    }
}
