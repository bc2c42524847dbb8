//! Reads long runs one segment at a time. A segment ends where all ranks have met and nothing is in flight.

use super::channels::Channel;
use super::{Job, Process, Run};
use crate::Error;
use crate::store::{Exit, RunFolder};
use racetrace_trace::CollectiveKind::*;
use racetrace_trace::{
    CommId, Ending, Form, Io, Ledger, Note, Opening, Operation, Outcome, Place, ThreadId, Trace, TraceStream,
};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

/// A run with less in its traces is read whole, and so is one with less for each rank: a stream has a size of its own.
const LEAST_BYTES: u64 = 6 << 20;
const LEAST_BYTES_PER_RANK: u64 = 256 << 10;
/// The calls in the segments of all runs that are read together, and in that of one rank at least.
const CALLS_IN_HAND: usize = 200_000;
const CALLS_PER_RANK: usize = 2_000;

/// Runs that are read side by side must not need more memory than two whole ones. So each rank needs this much trace
/// for each run, and a segment may have about as many calls as this many bytes hold.
const BYTES_PER_STREAM: u64 = 50 << 10;
const BYTES_PER_CALL: u64 = 4;

/// Why the next segment cannot be had.
pub enum Halt {
    /// The run has to be read whole after all.
    Unfit,
    Failed(Error),
}

/// The same segments of several runs, cut at the same meetings of their ranks.
pub struct Segments<'a> {
    runs: Vec<RunReader<'a>>,
    /// How many calls of a rank make a segment.
    calls: usize,
    /// How many it may have.
    most_calls: usize,
}

struct RunReader<'a> {
    folder: &'a RunFolder,
    ranks: Vec<RankReader>,
}

struct RankReader {
    stream: TraceStream,
    /// It has taken in all before `scanned`.
    ledger: Ledger,
    scanned: Place,
    /// How many meetings it has passed, and the communicator of the last.
    meetings: u64,
    met_on: CommId,
    has_ended: bool,
    worlds: FxHashSet<CommId>,
    known_communicators: usize,
    opening: Option<Opening>,
    /// The operations of earlier segments.
    sent: FxHashMap<Channel, u32>,
    received: FxHashMap<Channel, u32>,
    collectives: FxHashMap<CommId, u32>,
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// Whether segments would save memory on this run.
pub fn is_long(folder: &RunFolder) -> bool {
    folder.trace_bytes >= LEAST_BYTES.max(LEAST_BYTES_PER_RANK * folder.traces.len() as u64)
}

impl<'a> Segments<'a> {
    /// `calls` is how many calls of a rank make a segment, if not the usual.
    pub fn open(folders: &[&'a RunFolder], calls: Option<usize>) -> Result<Self, Halt> {
        let ranks: usize = folders.iter().map(|it| it.traces.len()).sum();
        let longest = folders.iter().map(|it| it.trace_bytes / it.traces.len().max(1) as u64).max().unwrap_or(0);
        let (share, is_free) = (longest / folders.len().max(1) as u64, calls.is_some() || folders.len() <= 2);
        require(is_free || share >= BYTES_PER_STREAM)?;
        let runs = folders.iter().map(|folder| RunReader::open(folder)).collect::<Result<_, _>>()?;
        let calls = calls.unwrap_or(CALLS_PER_RANK.max(CALLS_IN_HAND / ranks.max(1)));
        let most_calls = if is_free { usize::MAX } else { (2 * calls).max((2 * share / BYTES_PER_CALL) as usize) };
        Ok(Self { runs, calls, most_calls })
    }

    /// By run, its next segment unless it is over. `None` once all are.
    pub fn next_segments(&mut self) -> Result<Option<Vec<Option<Run>>>, Halt> {
        if self.runs.iter().all(|run| run.ranks.is_empty()) {
            return Ok(None);
        }
        let Self { calls, most_calls, .. } = *self;
        // The busiest rank says how far to go, so that no other has much more.
        let mut ranks = Vec::from_iter(self.runs.iter_mut().flat_map(|run| &mut run.ranks));
        let reach = ranks.par_iter_mut().map(|rank| rank.meetings_within(calls)).collect::<Result<Vec<_>, _>>()?;
        let mut meeting = reach.into_iter().min().unwrap_or(0);
        loop {
            self.runs
                .par_iter_mut()
                .flat_map(|run| &mut run.ranks)
                .try_for_each(|rank| rank.pass(meeting, most_calls))?;
            if self.runs.iter().all(|run| run.is_quiet() || run.ranks.iter().all(|rank| rank.has_ended)) {
                break;
            }
            meeting += 1;
            super::run::check_memory(
                self.runs[0].folder,
                self.runs.iter().flat_map(|run| &run.ranks).map(|it| it.scanned.events).sum(),
            )?;
        }
        self.runs.par_iter_mut().map(RunReader::take).collect::<Result<_, _>>().map(Some)
    }
}

impl<'a> RunReader<'a> {
    fn open(folder: &'a RunFolder) -> Result<Self, Halt> {
        let has_ended_well = |it: &crate::store::Manifest| {
            matches!(it.exit, Exit::Code(0) | Exit::Unobserved) && it.recorder_faults.is_empty()
        };
        let is_one_job =
            folder.traces.iter().zip(0..).all(|(name, rank)| name.job == folder.traces[0].job && name.rank.0 == rank);
        require(folder.manifest.as_ref().is_ok_and(has_ended_well) && is_one_job && !folder.traces.is_empty())?;
        let rank = |name: &racetrace_trace::TraceName| {
            let mut stream = TraceStream::open(&folder.trace_path(name)).map_err(|_| Halt::Unfit)?;
            stream.advance().map_err(|_| Halt::Unfit)?;
            let header = &stream.buffered().header;
            require((header.rank, header.world_size as usize) == (name.rank, folder.traces.len()))?;
            let (scanned, meetings, has_ended, known_communicators, opening, sent, received, collectives) =
                Default::default();
            let (ledger, worlds, met_on) =
                (Ledger::new(name.rank, 0), FxHashSet::from_iter([CommId::WORLD]), CommId::WORLD);
            Ok(RankReader {
                stream,
                ledger,
                scanned,
                meetings,
                met_on,
                has_ended,
                worlds,
                known_communicators,
                opening,
                sent,
                received,
                collectives,
            })
        };
        Ok(Self { folder, ranks: folder.traces.par_iter().map(rank).collect::<Result<_, Halt>>()? })
    }

    fn is_quiet(&self) -> bool {
        let is_idle = |rank: &RankReader| {
            !rank.has_ended && !rank.ledger.has_active_requests() && rank.met_on == self.ranks[0].met_on
        };
        self.ranks.iter().all(is_idle)
            && self.ranks.iter().map(|rank| rank.ledger.balance()).fold(0, u64::wrapping_add) == 0
    }

    fn take(&mut self) -> Result<Option<Run>, Halt> {
        let Some(is_last) = self.ranks.first().map(|rank| rank.has_ended) else { return Ok(None) };
        let processes = self.ranks.par_iter_mut().map(RankReader::take).collect::<Result<_, _>>()?;
        if is_last {
            self.ranks.clear();
        }
        Ok(Some(Run::of_jobs(self.folder, vec![Job::new(self.folder.traces[0].job.clone(), processes)], Vec::new())?))
    }
}

impl RankReader {
    /// The number of the first meeting after so many more calls, or beyond all.
    fn meetings_within(&mut self, calls: usize) -> Result<u64, Halt> {
        while self.stream.buffered().events.len() <= calls && self.read_on()? {}
        self.note_communicators();
        let trace = self.stream.buffered();
        let meetings =
            trace.events.iter().take(calls).filter(|event| self.meeting_of(&trace.call(event).operation).is_some());
        Ok(if trace.events.len() < calls { u64::MAX } else { self.meetings + 1 + meetings.count() as u64 })
    }

    /// Scans up to the end of this meeting, or of the trace.
    fn pass(&mut self, meeting: u64, most_calls: usize) -> Result<(), Halt> {
        while self.meetings < meeting && !self.has_ended {
            require(self.scanned.events <= most_calls)?;
            self.note_communicators();
            let trace = self.stream.buffered();
            // The last call may not have returned yet, or may still get notes.
            let mut events = self.scanned.events..trace.events.len().saturating_sub(1);
            let meets = |&event: &usize| self.meeting_of(&trace.call(&trace.events[event]).operation).is_some();
            let found = events.find(meets).filter(|&event| trace.outcome(&trace.events[event]) == Some(&Outcome::Done));
            if events.start > self.scanned.events {
                let end = trace.place_after(events.start - 1);
                trace.feed(&mut self.ledger, std::mem::replace(&mut self.scanned, end)..end);
            }
            if let Some(comm) = found.and_then(|event| self.meeting_of(&trace.call(&trace.events[event]).operation)) {
                (self.meetings, self.met_on) = (self.meetings + 1, comm);
            } else if events.is_empty() && !self.read_on()? {
                (self.has_ended, self.scanned) = (true, self.stream.buffered().end());
            }
        }
        Ok(())
    }

    fn read_on(&mut self) -> Result<bool, Halt> {
        let (calls, events) = (self.stream.buffered().calls.len(), self.stream.buffered().events.len());
        let has_read = self.stream.advance().map_err(|_| Halt::Unfit)?;
        let trace = self.stream.buffered();
        require(is_plain(trace, calls, events) && (has_read || trace.ending == Ending::Closed)).map(|()| has_read)
    }

    fn note_communicators(&mut self) {
        let trace = self.stream.buffered();
        let new = &trace.communicators[std::mem::replace(&mut self.known_communicators, trace.communicators.len())..];
        self.worlds.extend(new.iter().filter(|it| it.local.len() == trace.header.world_size as usize).map(|it| it.id));
    }

    /// The communicator, if no rank leaves the call before all have entered it.
    #[inline]
    fn meeting_of(&self, operation: &Operation) -> Option<CommId> {
        let Operation::Collective { collective, form: Form::Blocking } = operation else { return None };
        let needs_all = matches!(collective.kind, Barrier | Allreduce) && collective.hears_only.is_none();
        Some(collective.comm).filter(|comm| needs_all && self.worlds.contains(comm))
    }

    fn take(&mut self) -> Result<Process, Halt> {
        let whole = self.stream.buffered();
        let mut trace = whole.piece(Place::default()..self.scanned, self.opening.as_ref());
        let lasts = |(_, note): &(u32, Note)| matches!(note, Note::Overtaking(_));
        require(is_plain(&trace, 0, 0) && !trace.notes.iter().any(lasts))?;
        let opening = |last: &_| Opening {
            checkpoint: self.ledger.checkpoint(),
            time: racetrace_trace::Event::clone(last).exit,
            site: trace.call(last).site,
        };
        let is_first = std::mem::replace(&mut self.opening, trace.events.last().map(opening)).is_none();
        trace.death = whole.death.filter(|_| self.has_ended);
        self.stream.discard(std::mem::take(&mut self.scanned));
        let mut process = Process::new(trace);
        let count = |all: &mut FxHashMap<Channel, u32>, channel: &Channel, more: usize| {
            advance(all.entry(*channel).or_default(), more)
        };
        let earlier = super::process::Earlier {
            sent: process
                .outlets
                .all()
                .iter()
                .map(|it| count(&mut self.sent, it, process.outlets.on(it).len()))
                .collect(),
            received: process
                .inlets
                .all()
                .iter()
                .map(|it| count(&mut self.received, it, process.inlets.on(it).len()))
                .collect(),
            collectives: process
                .series
                .iter()
                .map(|it| advance(self.collectives.entry(it.comm).or_default(), it.parts.len()))
                .collect(),
        };
        process.earlier = (!is_first).then_some(earlier);
        Ok(process)
    }
}

/// Gives the count before.
fn advance(count: &mut u32, more: usize) -> u32 {
    std::mem::replace(count, count.wrapping_add(more as u32))
}

/// Whether all that the trace holds from these calls and events on can be judged one segment at a time.
fn is_plain(trace: &Trace, calls: usize, events: usize) -> bool {
    let spans_segments = |operation: &Operation| match *operation {
        Operation::Collective { ref collective, form } => {
            collective.kind == CreateWindow || matches!(form, Form::Persistent(_))
        }
        Operation::Send { form, .. } | Operation::Receive { form, .. } => matches!(form, Form::Partitioned(_)),
        _ => matches!(
            operation,
            Operation::Unmodelled | Operation::Io { io: Io { shared_pointer: Some(_), collective: None, .. }, .. }
        ),
    };
    trace.switches.is_empty()
        && trace.payloads.is_empty()
        && !trace.calls[calls..].iter().any(|call| spans_segments(&call.operation))
        && trace.events[events..].iter().all(|event| event.thread == ThreadId(0))
}

fn require(holds: bool) -> Result<(), Halt> {
    if holds { Ok(()) } else { Err(Halt::Unfit) }
}
