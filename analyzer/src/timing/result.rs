//! What the timing analysis finds in one run. Serialised, these types are the figures of `timing --json`.

use super::{Time, Times};
use crate::matching::Coverage;
use crate::store::Exit;
use crate::symbols::{CallPath, Place};
use bincode::{Decode, Encode};
use racetrace_trace::{JobId, Rank};
use serde::Serialize;

/// One MPI job of one run. A run has several only if its command started several.
#[derive(Clone, Debug, Default, Serialize, Encode, Decode)]
pub struct RunTiming {
    pub name: String,
    /// Counts from 0, in the order of starting.
    pub job: JobId,
    pub complete: bool,
    /// What the figures leave out or rest on.
    #[serde(skip)]
    pub notes: Vec<TimingNote>,
    /// The longest `wall` of any rank.
    pub elapsed: Time,
    /// Summed over `ranks`.
    pub total: Times,
    pub efficiency: Efficiency,
    /// From the first rank's return from MPI_Init to the last one's.
    pub startup_skew: Time,
    pub ranks: Vec<RankTiming>,
    /// Parents before children. The first is the time outside all regions. Empty if there are no regions.
    pub regions: Vec<RegionTiming>,
    pub steps: Vec<StepTiming>,
    /// Most time in MPI first.
    pub sites: Vec<SiteTiming>,
    pub tree: Vec<FunctionTiming>,
    /// The code that the waiting ranks were in the end waiting for, largest first.
    #[serde(skip)]
    pub blame: Vec<Share>,
    /// The code on the chain of work that decides when the last rank finishes, largest first.
    #[serde(skip)]
    pub critical_path: Vec<Share>,
    /// Only the pairs that exchanged messages, by sender and receiver.
    pub matrix: Vec<Traffic>,
    pub barriers: Vec<BarrierTiming>,
    pub blocks: Vec<TimedBlock>,
    /// The longest hold-ups, longest first.
    #[serde(skip)]
    pub noise: Vec<HoldUp>,
    pub noise_total: NoiseTotal,
    #[serde(skip)]
    pub(super) hold_ups: Vec<HoldUp>,
    pub io: Vec<IoTiming>,
}

impl RunTiming {
    /// How many ranks left a trace.
    pub fn recorded_ranks(&self) -> usize {
        self.ranks.iter().filter(|rank| rank.recorded).count()
    }

    /// [`Self::total`] for the mean rank.
    pub fn mean(&self) -> Times {
        self.total.per(self.recorded_ranks())
    }
}

#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub enum TimingNote {
    Fault(String),
    MoreFaults(usize),
    Incomplete(Exit),
    /// Every rank finalized, but the command went on until it was ended, this long after its start.
    Overran(Time),
    /// The recorder added noise, forced an order or hashed messages.
    Steered,
    /// Only a part of the job is on record, or was asked for.
    Partial(Coverage),
    /// It holds for this rank and so many more.
    OnRanks(JobCaveat, Rank, usize),
}

#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub enum JobCaveat {
    /// The first such rank never returned from this call.
    Unreturned(Site),
    UnboundedClock,
    SeveralThreads,
    UncertainMatching,
    UnmodelledCalls,
}

/// The metrics of the POP centre of excellence, each in 0..=1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Encode, Decode)]
pub struct Efficiency<T = f64> {
    /// Mean compute over the largest.
    pub load_balance: T,
    /// The largest compute over `elapsed`.
    pub communication: T,
    /// Their product.
    pub parallel: T,
}

#[derive(Clone, Debug, Default, Serialize, Encode, Decode)]
pub struct RankTiming {
    pub rank: Rank,
    pub host: String,
    /// False if the rank's trace is missing or ends within MPI_Init. Its times are then zero.
    pub recorded: bool,
    /// Those of the thread that initialised MPI.
    #[serde(flatten)]
    pub times: Times,
    #[serde(flatten)]
    pub clock: Clock,
    /// The waiting of other ranks that goes back to this one.
    pub blame: Time,
    pub on_critical_path: Time,
    /// The few ranks that it waited for longest.
    pub waited_for: Vec<RankTime>,
    /// Empty unless the rank has several.
    pub threads: Vec<Times>,
}

/// A rank's CLOCK_MONOTONIC against rank 0's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Encode, Decode)]
pub struct Clock {
    /// Seconds ahead, at the end of MPI_Init.
    #[serde(rename = "clock_offset")]
    pub offset: f64,
    /// Seconds gained per second.
    #[serde(rename = "clock_drift")]
    pub drift: f64,
    /// How far off the corrected clock may be. `None` if messages do not bound it on both sides.
    #[serde(rename = "clock_uncertainty")]
    pub uncertainty: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Encode, Decode)]
pub struct RankTime {
    pub rank: Rank,
    pub seconds: Time,
}

/// One rank's part of a region or call site, over all its threads.
#[derive(Clone, Copy, Debug, Default, Serialize, Encode, Decode)]
pub struct RankPart {
    pub rank: Rank,
    /// Entries to the region, or calls.
    pub count: u64,
    #[serde(flatten)]
    pub times: Times,
}

/// Times summed over ranks, and each rank's part.
#[derive(Clone, Debug, Default, Serialize, Encode, Decode)]
pub struct Tally {
    pub count: u64,
    #[serde(flatten)]
    pub times: Times,
    pub ranks: Vec<RankPart>,
}

#[derive(Clone, Debug, Serialize, Encode, Decode)]
pub struct RegionTiming {
    /// The names from the outermost region inwards, joined by ` / `.
    pub name: String,
    /// `wall` with that of the regions inside.
    pub inclusive: Time,
    /// Without the regions inside.
    #[serde(flatten)]
    pub tally: Tally,
}

#[derive(Clone, Debug, Serialize, Encode, Decode)]
pub struct StepTiming {
    pub step: u64,
    /// Summed over ranks.
    #[serde(flatten)]
    pub times: Times,
    pub most_compute: RankTime,
}

/// An MPI function at a line of the user's program.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, derive_more::Display, Encode, Decode,
)]
#[display("{call} at {place}")]
pub struct Site {
    pub call: String,
    #[serde(flatten)]
    pub place: Place,
}

#[derive(Clone, Debug, Serialize, Encode, Decode)]
pub struct SiteTiming {
    #[serde(flatten)]
    pub site: Site,
    /// Its `compute` is the time that led up to the call, since the call before.
    #[serde(flatten)]
    pub tally: Tally,
    /// Most time in MPI first. It is never empty.
    pub callers: Vec<CallerTiming>,
}

/// The call stacks of a site that agree at the first frame where any of them part, summed over ranks.
#[derive(Clone, Debug, Serialize, Encode, Decode)]
pub struct CallerTiming {
    #[serde(flatten)]
    pub place: Place,
    /// The one with the most time in MPI.
    #[serde(skip)]
    pub stack: CallPath,
    pub count: u64,
    #[serde(flatten)]
    pub times: Times,
}

/// A node of the call tree, with the MPI calls beneath it, summed over ranks. Its leaves are the MPI functions.
#[derive(Clone, Debug, Serialize, Encode, Decode)]
pub struct FunctionTiming {
    pub function: String,
    /// It is called by the last row before it that is less deep.
    pub depth: usize,
    pub count: u64,
    #[serde(flatten)]
    pub times: Times,
}

/// A stretch of code between two calls or region marks, or the inside of one call.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Encode, Decode)]
pub struct CodeSection {
    pub region: Option<String>,
    pub from: Boundary,
    pub to: Boundary,
    pub in_mpi: bool,
}

/// What a stretch of code starts or ends at. It is serialised as its call, or as null.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Encode, Decode)]
#[serde(untagged)]
pub enum Boundary<Call = Site, Region = String> {
    Call(Call),
    Begin(#[serde(skip)] Region),
    End(#[serde(skip)] Region),
    Step,
    /// The start or the end of the thread's records.
    Edge,
}

#[derive(Clone, Debug, Serialize, Encode, Decode)]
pub struct Share {
    pub code: CodeSection,
    pub seconds: Time,
    /// The few ranks with the most of `seconds`.
    pub ranks: Vec<RankTime>,
}

/// The point-to-point messages from one rank to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Encode, Decode)]
pub struct Traffic {
    pub sender: Rank,
    pub receiver: Rank,
    pub messages: u64,
    pub bytes: u64,
}

/// How far apart the ranks enter and leave the barriers of one call site.
#[derive(Clone, Debug, Default, Serialize, Encode, Decode)]
pub struct BarrierTiming {
    #[serde(flatten)]
    pub site: Site,
    pub count: u64,
    pub mean_entry_spread: Time,
    pub max_entry_spread: Time,
    pub mean_exit_spread: Time,
    pub max_exit_spread: Time,
}

/// What timers around the code between two barriers would read: means over its `count` passes.
#[derive(Clone, Debug, Default, Serialize, Encode, Decode)]
pub struct TimedBlock {
    pub from: Site,
    pub to: Site,
    pub count: u64,
    /// From leaving the first barrier to leaving the second, on the mean rank.
    pub between_barriers: Time,
    /// From leaving the first barrier to entering the second.
    pub fastest_own: Time,
    pub slowest_own: Time,
    /// What `between_barriers` would be with the first barrier taken out, on the last rank to
    /// arrive there and on the first.
    pub least_without_first_barrier: Time,
    pub most_without_first_barrier: Time,
}

/// One pass through a stretch that took far longer than the rank's other passes.
#[derive(Clone, Debug, Serialize, Encode, Decode)]
pub struct HoldUp {
    pub rank: Rank,
    pub code: CodeSection,
    /// Counts from 1.
    pub pass: u64,
    /// Since the first rank left MPI_Init.
    pub start: Time,
    pub seconds: Time,
    pub usual: Time,
}

/// All hold-ups of a run, listed or not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Encode, Decode)]
pub struct NoiseTotal {
    pub count: u64,
    /// What they took beyond the usual.
    pub seconds: Time,
}

/// The reads or the writes of one call site, summed over ranks.
#[derive(Clone, Debug, Default, Serialize, Encode, Decode)]
pub struct IoTiming {
    #[serde(flatten)]
    pub site: Site,
    pub writes: bool,
    pub collective: bool,
    /// The first of its `files`.
    pub path: String,
    pub files: u64,
    pub ranks: u64,
    pub requests: u64,
    pub non_contiguous: u64,
    pub bytes: u64,
    pub seconds: Time,
    /// `seconds` with the other MPI calls of the same line, such as the views that a library sets.
    pub line_seconds: Time,
    /// The part of `line_seconds` before the last rank joined in.
    pub waiting: Time,
    pub diagnoses: Vec<IoDiagnosis>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display, Encode, Decode)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum IoDiagnosis {
    SmallRequests,
    NonContiguous,
    CollectiveWaiting,
}
