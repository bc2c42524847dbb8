//! An error or a warning, with the calls that take part and one example of it.

use crate::detect::hangs::Stop;
use crate::detect::mismatches::Disagreement;
use crate::symbols::CallPath;
use bincode::{Decode, Encode};
use racetrace_trace::{JobId, Rank, Tag};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// In the order in which they are shown: what may cause a failure comes before the failure.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Encode, Decode, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum DefectKind {
    CollectiveMismatch,
    Truncation,
    BufferOverwritten,
    WindowRace,
    Deadlock,
    Crash,
    PotentialDeadlock,
    LostMessage,
    TypeMismatch,
    PendingRequest,
}

#[derive(Clone, Debug, Encode, Decode, Serialize, Deserialize)]
pub struct Defect {
    pub kind: DefectKind,
    /// The one to blame comes first. It is never empty.
    pub calls: Vec<DefectCall>,
    pub detail: Detail,
}

/// The calls of all ranks at one call stack.
#[derive(Clone, Debug, Encode, Decode, Serialize, Deserialize)]
pub struct DefectCall {
    pub call: String,
    pub stack: CallPath,
    pub digest: u64,
    pub ranks: BTreeSet<Rank>,
}

#[derive(Clone, Debug, Encode, Decode, Serialize, Deserialize)]
pub enum Detail {
    /// The run's termination and hangs tell the rest.
    Failure,
    PotentialDeadlock {
        /// Its job, and its position among that job's predictions.
        prediction: (JobId, usize),
        chain: Vec<Waiter>,
        other_matches: Vec<OtherMatch>,
    },
    CollectiveMismatch([Stop; 2], Disagreement),
    /// The send and the receive, with the bytes of each.
    Truncation([Stop; 2], [u64; 2]),
    LostMessage {
        sent: Stop,
        to: Rank,
        tag: Tag,
        bytes: u64,
    },
    /// The calls that posted and completed it.
    ChangedBuffer([Stop; 2]),
    /// The send, and the receive that got other data.
    GarbledMessage([Stop; 2]),
    WindowRace {
        uses: Box<[MemoryUse; 2]>,
        owner: Rank,
        /// The first and the last, counted from the start of the window. `None` outside any window of fixed size.
        offsets: Option<[u64; 2]>,
        bytes: u64,
    },
    /// The access, and the call that completed it.
    ChangedOrigin([Stop; 2]),
    /// The result depends on whether this access completes early or late.
    CompletionTime(Stop),
    TypeMismatch([Stop; 2], [String; 2]),
    PendingRequest(Stop),
}

#[derive(Clone, Debug, Encode, Decode, Serialize, Deserialize)]
pub struct MemoryUse {
    pub at: Stop,
    pub writes: bool,
    /// Whether the memory is a buffer of the call, and not its target.
    pub is_buffer: bool,
    /// The type of its elements, if it is atomic.
    pub element: Option<String>,
}

#[derive(Clone, Debug, Encode, Decode, Serialize, Deserialize)]
pub struct Waiter {
    pub at: Stop,
    /// If the operation was posted by an earlier call.
    pub posted: Option<Stop>,
    pub op: WaitingOp,
    /// `None` for a wildcard.
    pub awaited: Option<Rank>,
    /// Whether MPI may also let the call go on.
    pub is_optional: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, Serialize, Deserialize)]
pub enum WaitingOp {
    Send { bytes: u64 },
    Receive,
    Collective { bytes: u64 },
}

/// A wildcard that takes another message than it did.
#[derive(Clone, Debug, Encode, Decode, Serialize, Deserialize)]
pub struct OtherMatch {
    pub at: Stop,
    pub recorded: Rank,
    pub sender: Rank,
    /// Its position among the rank's receives.
    pub receive: u32,
}

impl Defect {
    /// Those of its call stacks, sorted. With its kind they name it in all runs of a build.
    pub fn digests(&self) -> Vec<u64> {
        Vec::from_iter(BTreeSet::from_iter(self.calls.iter().map(|call| call.digest)))
    }
}

impl DefectKind {
    /// A warning changes no verdict.
    pub fn is_warning(self) -> bool {
        matches!(self, Self::TypeMismatch | Self::PendingRequest)
    }

    pub fn is_failure(self) -> bool {
        matches!(self, Self::Deadlock | Self::Crash)
    }
}
