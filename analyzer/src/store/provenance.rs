//! What a run's files can answer.

use bincode::{Decode, Encode};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub enum Provenance {
    /// Traces from the recorder.
    Recorded,
    /// An event graph in GraphML, and no traces.
    Imported,
}

impl Provenance {
    /// Whether each call is known with its arguments and result, and the program's marks between the calls.
    /// Races, hangs, the cause of a divergence, steps, regions and replays all rest on these.
    pub fn has_calls(self) -> bool {
        self == Self::Recorded
    }

    /// Whether the time inside MPI can be told from the time outside it.
    pub fn has_durations(self) -> bool {
        self == Self::Recorded
    }

    /// Whether it is known how the command and its ranks ended.
    pub fn has_ending(self) -> bool {
        self == Self::Recorded
    }
}
