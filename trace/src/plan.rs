//! What one rank is to answer in a replay. The analyzer writes plans and the recorder follows them.
//!
//! A plan lasts for one command of one version of racetrace, so its bytes are no promise.

use crate::format::layout::*;
use crate::{
    CommId, Frame, InputKind, InputSite, Operation, Rank, Ranks, Readings, Site, Synchronisation, Tag, TraceName,
};
use bincode::config::standard;
use bincode::{Decode, Encode};
use rustc_hash::FxHasher;
use std::fs::{self, File};
use std::hash::{Hash, Hasher};
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct Plan {
    pub world_size: u32,
    /// By recorded thread.
    pub threads: Vec<ThreadPlan>,
    pub policy: ReplayPolicy,
    pub strict: StrictCalls,
    /// Whether all threads follow the first one's plan, as they make their calls in one order.
    pub has_one_script: bool,
    pub job: JobPlan,
}

/// What all ranks of a job must do alike.
#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct JobPlan {
    /// Whether some rank waits for its [`Turn`] behind another.
    pub passes_turns: bool,
    /// Whether fences, and post, start, complete and wait, are made of locks and messages. Only then can an access
    /// between them be completed at a chosen time.
    pub emulates_epochs: bool,
    pub completion: Option<CompletionTimes>,
}

/// When one-sided accesses take effect. Any such time is legal.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct CompletionTimes {
    /// The accesses at these sites complete at once. All others wait for the call that must complete them.
    pub early: Vec<SiteKey>,
    /// Ranks leave their first collectives one by one: the lowest first, or else the highest.
    pub lowest_leads: bool,
    /// How much later than the one before it a rank goes on.
    pub lead: Duration,
}

/// The calls of one rank that are to wait as long as MPI allows.
#[derive(Clone, Debug, Default, PartialEq, Encode, Decode)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct StrictCalls {
    /// Each is a function, with the number of its calls before it, so that it holds in another build.
    /// A send becomes synchronous, and a Wait or Test waits
    /// for all members of the nonblocking `collectives`.
    pub calls: Vec<(String, u64)>,
    /// Each with the number of collectives on its communicator before it, constructors and persistent ones aside.
    pub collectives: Vec<(CommId, u64)>,
}

#[derive(Clone, Copy, Debug, Default, Encode, Decode)]
pub struct ReplayPolicy {
    /// How long a script's pin may wait. A debugger may hold a sender for any time.
    pub script_patience: Option<Duration>,
    /// How long a site's pin may wait, and how long polls may go on failing beyond their count.
    pub site_patience: Duration,
    /// Whether each rank's output goes to files of its own in the run's folder.
    pub splits_output: bool,
}

#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct ThreadPlan {
    /// As in [`Trace::lineages`](crate::Trace::lineages).
    pub lineage: Option<u64>,
    /// The thread's first calls, all of them and in order. Any other call leaves the recording.
    pub script: Steps,
    /// After the script, the answers of each call site for as long as they fit it.
    pub sites: Vec<(SiteKey, Steps)>,
}

/// The readings that one process is to get. It has the name of the file that they were recorded in.
#[derive(Clone, Debug, Default)]
pub struct InputPlan {
    /// Of the recorded program, or zero. Another build has other call stacks, and gets the readings by function.
    pub build: u64,
    pub sites: Vec<InputSite>,
    /// Whether a clock may go back, as it must where only some sites get other readings.
    pub may_go_back: bool,
}

reads_and_writes! { [AnyFormat] AnyFormat,
    InputPlan { build: u64, sites: Vec<InputSite>, may_go_back: bool }
    InputSite { kind: InputKind, site: Site, is_early: bool, readings: Readings }
}

/// A number of failed polls, and the call that follows them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Encode, Decode)]
pub struct Step {
    pub misses: u64,
    /// `None` in a last step that has only misses.
    pub call: Option<Signature>,
    pub pin: Pin,
    pub turn: Option<Box<Turn>>,
}

/// Puts a call in order with calls of other threads or ranks. Each pair of calls has a number of its own, its token.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Encode, Decode)]
pub struct Turn {
    /// The call waits for these tokens, each from this rank.
    pub awaits: Vec<(Rank, u32)>,
    /// It passes these on once it has taken effect, or, if it is a lock, once that is released.
    pub passes: Vec<(Rank, u32)>,
}

/// The message that a receive or probe is to get.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub struct PinnedMessage {
    pub from: Rank,
    /// Only where the sender's messages have no order.
    pub tag: Option<Tag>,
}

/// The answer that a call is to get.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Encode, Decode)]
pub enum Pin {
    #[default]
    Free,
    /// The receive or probe gets this message. With `None` it gets none, and so can be cancelled.
    Sender(Option<PinnedMessage>),
    /// As `Sender`, for the persistent receives at these places of a Start or Startall.
    Senders(Vec<(u32, Option<PinnedMessage>)>),
    /// The call completes these places of its request array, which are sorted.
    Requests(Vec<u32>),
    /// A poll that has one way to succeed does so.
    Success,
    /// The poll fails.
    Miss,
    /// The poll fails, and so do its retries from any call stack: for this long, or [`Pin::MOST_MISSES`] times.
    MissFor(Duration),
    /// The cancel comes too late.
    NoCancel,
    /// The send moves no message, and so can be cancelled.
    Withheld,
    /// The constructor sorts the ranks by this key, and lists this rank's sources and destinations in this order.
    Topology { key: Option<u32>, neighbours: Option<Box<[Ranks; 2]>> },
}

/// A sequence in which loops repeat a few steps many times.
#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct Steps {
    pub distinct: Vec<Step>,
    /// Positions in `distinct`.
    pub sequence: Vec<u32>,
}

/// What a call asks of MPI, without its sizes, requests and addresses: the same in another build.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub struct Signature([u8; 4]);

/// Names a call stack alike in all runs of one build.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Encode, Decode)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct SiteKey(u64);

impl Plan {
    /// A rank that leaves its script makes this file in the run's folder, and all ranks then go free.
    pub const DEPARTURE_FILE: &str = "left-the-recording";

    /// The place in `folder` of the plan for a trace. Jobs are told apart by the order in which they start.
    pub fn path(folder: &Path, trace: &TraceName) -> PathBuf {
        let number = trace.job.split('-').next().unwrap_or_default().trim_start_matches('0');
        folder.join(format!("{number}-{}.plan", trace.rank))
    }

    /// With the steps that [`append`] has added.
    pub fn read(path: &Path) -> io::Result<Self> {
        let mut file = BufReader::new(File::open(path)?);
        let mut plan: Self = bincode::decode_from_std_read(&mut file, standard()).map_err(io::Error::other)?;
        while !file.fill_buf()?.is_empty() {
            let later: Vec<ThreadPlan> =
                bincode::decode_from_std_read(&mut file, standard()).map_err(io::Error::other)?;
            plan.threads.iter_mut().zip(later).for_each(|(own, later)| own.extend(later));
        }
        Ok(plan)
    }

    /// The file that [`ReplayPolicy::splits_output`] gives to a rank's `stream`: "stdout" or "stderr".
    pub fn output_path(run: &Path, trace: &TraceName, stream: &str) -> PathBuf {
        Self::path(run, trace).with_extension(stream)
    }

    /// The file that names the rank's [`InputPlan`], for a process that has another command line than it had.
    pub fn inputs_path(folder: &Path, trace: &TraceName) -> PathBuf {
        Self::path(folder, trace).with_extension("inputs")
    }
}

pub fn write(plan: impl Encode, path: &Path) -> io::Result<()> {
    write_to(File::create(path)?, plan)
}

/// Adds the steps of a run's next segment to a [`Plan`].
pub fn append(threads: &[ThreadPlan], path: &Path) -> io::Result<()> {
    write_to(File::options().append(true).open(path)?, threads)
}

fn write_to(file: File, value: impl Encode) -> io::Result<()> {
    let mut file = BufWriter::new(file);
    bincode::encode_into_std_write(value, &mut file, standard()).map_err(io::Error::other)?;
    file.flush()
}

pub fn read<P: Decode<()>>(path: &Path) -> io::Result<P> {
    Ok(bincode::decode_from_slice(&fs::read(path)?, standard()).map_err(io::Error::other)?.0)
}

impl Pin {
    pub const MOST_MISSES: u32 = 1_000_000;
}

impl From<Rank> for PinnedMessage {
    fn from(from: Rank) -> Self {
        Self { from, tag: None }
    }
}

impl ThreadPlan {
    fn extend(&mut self, later: Self) {
        self.script.extend(later.script);
        for (key, steps) in later.sites {
            match self.sites.iter_mut().find(|own| own.0 == key) {
                Some((_, own)) => own.extend(steps),
                None => self.sites.push((key, steps)),
            }
        }
    }
}

impl Steps {
    fn extend(&mut self, later: Self) {
        let (offset, joint) = (self.distinct.len() as u32, self.sequence.len());
        self.distinct.extend(later.distinct);
        self.sequence.extend(later.sequence.into_iter().map(|step| step + offset));
        // The polls that failed at the end of one segment belong to the first step of the next.
        if let Some((last, first)) = self.get(joint.wrapping_sub(1)).zip(self.get(joint))
            && last.call.is_none()
        {
            self.distinct.push(Step { misses: last.misses + first.misses, ..first.clone() });
            self.sequence.splice(joint - 1..=joint, [self.distinct.len() as u32 - 1]);
        }
    }

    #[inline]
    pub fn get(&self, place: usize) -> Option<&Step> {
        self.distinct.get(*self.sequence.get(place)? as usize)
    }
}

impl Signature {
    /// `None` for the calls that plans leave out, since they order nothing that a trace shows.
    #[inline]
    pub fn of(operation: &Operation) -> Option<Self> {
        let hash = match operation {
            Operation::Init | Operation::Local | Operation::Unmodelled | Operation::Ready { .. } => return None,
            // A loop that watches its own window repeats these as often as it happens to.
            Operation::Synchronise { how: Synchronisation::Flush { .. } | Synchronisation::Memory, .. } => return None,
            Operation::Synchronise { window, how } => hash((window, how)),
            Operation::Access { access, .. } => hash((access.window, access.target)),
            Operation::Send { send, .. } => hash((send.comm, send.to, send.tag)),
            Operation::Receive { pattern, .. } => hash(pattern),
            Operation::SendReceive { send, pattern, .. } => hash((send.comm, send.to, send.tag, pattern)),
            Operation::Probe { pattern, blocking, claim } => hash((pattern, blocking, claim.is_some())),
            Operation::Start { requests } => hash(requests.len()),
            Operation::Complete { quorum, blocking, .. } => hash((quorum, blocking)),
            Operation::Peek { quorum, .. } => hash(quorum),
            Operation::Collective { collective, .. } => hash((collective.kind, collective.comm, collective.root)),
            _ => 0,
        };
        Some(Self((self::hash((std::mem::discriminant(operation), hash)) as u32).to_le_bytes()))
    }
}

impl SiteKey {
    pub fn of(site: &Site) -> Self {
        // Modules are numbered in the order of their first use, which varies.
        Self(site.frames.iter().fold(hash(&site.function), |key, frame| match frame {
            Frame::Native { return_offset, .. } => hash((key, return_offset)),
            Frame::Interpreted { function, line, .. } => hash((key, function, line)),
        }))
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = FxHasher::default();
    value.hash(&mut hasher);
    hasher.finish()
}
