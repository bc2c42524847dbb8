//! What a trace holds besides calls: who wrote it, what its ids mean, and marks between calls.

use crate::{CommId, Datatype, FloatSums, Layout, ModuleId, NameId, Nanos, Rank, RankCommand, Ranks, RequestId};
use std::sync::Arc;

/// The first record of every trace.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Header {
    pub rank: Rank,
    pub world_size: u32,
    pub host: String,
    pub process_id: u32,
    /// The first line of the MPI library's version string.
    pub library: String,
    /// The path of the executable.
    pub program: String,
    /// A digest of the program's code. It changes when the program is rebuilt.
    pub build: u64,
    /// CLOCK_MONOTONIC, in nanoseconds, at the trace's time zero: the entry to MPI_Init.
    pub monotonic_origin: u64,
    /// CLOCK_REALTIME at the same moment.
    pub realtime_origin: u64,
    /// How many ranks the innermost launcher says that it started; 0 if none says.
    pub launched_ranks: u32,
    /// Which of those this process is; 0 if no launcher says.
    pub launched_rank: u32,
    pub command: RankCommand,
    /// The scheduler's id of the job, under Slurm with its step after a point. Empty if there is none.
    pub batch_job: String,
}

impl Header {
    pub fn batch_job_without_step(&self) -> &str {
        self.batch_job.split('.').next().unwrap_or_default()
    }
}

/// Gives an id its meaning, before its first use.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Definition {
    Module(Module),
    Site(Site),
    Name(String),
    /// Any communicator but [`CommId::WORLD`], which needs no definition.
    Communicator(Communicator),
    Datatype(Datatype),
    Layout(Layout),
}

/// An executable or shared library.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Module {
    pub path: String,
    /// The GNU build id; empty if the module has none.
    pub build_id: Vec<u8>,
}

/// An MPI function together with the call stack that reached it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    /// The C name without a large-count suffix, such as `MPI_Recv`.
    pub function: String,
    /// Innermost first, starting at the caller of the MPI function.
    pub frames: Arc<[Frame]>,
}

/// The most frames of each kind that a site holds. The outermost are left out.
#[derive(Clone, Copy)]
pub struct StackLimits {
    pub native: usize,
    pub interpreted: usize,
}

impl StackLimits {
    pub const CURRENT: Self = Self { native: 1024, interpreted: 1024 };
    pub const FORMAT_1: Self = Self { native: 48, interpreted: 32 };
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Frame {
    /// A return address less the module's load bias: an address as the ELF file states them.
    Native { module: ModuleId, return_offset: u64 },
    /// A frame of an interpreter, which names its own lines.
    Interpreted { function: String, file: String, line: u32 },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Communicator {
    pub id: CommId,
    /// This rank's group, in the order of its local ranks.
    pub local: Ranks,
    /// The other group of an intercommunicator; otherwise empty.
    pub remote: Ranks,
}

/// A program's own note of where it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    Begin(NameId),
    /// Ends the thread's innermost open region.
    End,
    /// A step of the time loop begins.
    Step(u64),
}

/// Failed polls that repeat ones already written since the thread last did anything else.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Repeats {
    pub count: u64,
    /// Time inside these polls.
    pub inside: Nanos,
    /// The sum of the gaps before them that were under [`Repeats::SPIN_GAP`].
    pub spinning: Nanos,
    /// When the last one returned.
    pub end: Nanos,
}

impl Repeats {
    /// A gap between polls that leaves room for a loop's own steps, in Python too, but not for work.
    pub const SPIN_GAP: Nanos = Nanos(2_000);
}

/// A hash of the data that the thread's latest call sent or received.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Payload {
    /// The request concerned, if the call starts or completes requests.
    pub request: Option<RequestId>,
    pub received: bool,
    pub hash: u64,
    /// Set if the data are floating-point numbers of one format.
    pub sums: Option<Box<FloatSums>>,
}
