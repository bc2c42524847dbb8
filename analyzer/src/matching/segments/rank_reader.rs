//! Reads one rank's trace up to a meeting of all ranks, and cuts it there.

use crate::store::RunFolder;
use bincode::{Decode, Encode};
use racetrace_trace::CollectiveKind::*;
use racetrace_trace::{
    CommId, Ending, Event, Form, Io, Ledger, Note, Opening, Operation, Outcome, Place, ThreadId, Trace, TraceName,
    TraceStream,
};
use rustc_hash::FxHashSet;
use std::collections::BTreeSet;

/// A method gives `None` if the run has to be read whole.
pub(super) struct RankReader {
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
}

/// How far some ranks of one run have got.
#[derive(Clone, Default, Encode, Decode)]
pub(super) struct Standing {
    /// Whether any has not ended, and whether any has or has active requests.
    pub goes_on: bool,
    is_busy: bool,
    met_on: BTreeSet<CommId>,
    balance: u64,
    pub calls: usize,
}

impl Standing {
    pub fn plus(mut self, other: Self) -> Self {
        self.met_on.extend(other.met_on);
        Self {
            goes_on: self.goes_on || other.goes_on,
            is_busy: self.is_busy || other.is_busy,
            met_on: self.met_on,
            balance: self.balance.wrapping_add(other.balance),
            calls: self.calls + other.calls,
        }
    }

    /// For all ranks.
    pub fn allows_cut(&self) -> bool {
        !self.goes_on || !self.is_busy && self.met_on.len() == 1 && self.balance == 0
    }
}

impl RankReader {
    pub fn open(folder: &RunFolder, name: &TraceName) -> Option<Self> {
        let (scanned, meetings, has_ended, known_communicators, opening) = Default::default();
        let (ledger, worlds, met_on) =
            (Ledger::new(name.rank, 0), FxHashSet::from_iter([CommId::WORLD]), CommId::WORLD);
        let stream = TraceStream::open(&folder.trace_path(name)).ok()?;
        let mut reader =
            Self { stream, ledger, scanned, meetings, met_on, has_ended, worlds, known_communicators, opening };
        reader.read_on()?;
        let Trace { header, events, .. } = reader.stream.buffered();
        reader.ledger.weigh_world(header.world_size);
        ((header.rank, header.world_size as usize) == (name.rank, folder.traces.len()) && !events.is_empty())
            .then_some(reader)
    }

    pub fn standing(&self) -> Standing {
        Standing {
            goes_on: !self.has_ended,
            is_busy: self.has_ended || self.ledger.has_active_requests(),
            met_on: [self.met_on].into(),
            balance: self.ledger.balance(),
            calls: self.scanned.events,
        }
    }

    /// The number of the first meeting after so many more calls, or beyond all.
    pub fn meetings_within(&mut self, calls: usize) -> Option<u64> {
        while self.stream.buffered().events.len() <= calls && self.read_on()? {}
        self.note_communicators();
        let trace = self.stream.buffered();
        let meetings =
            trace.events.iter().take(calls).filter(|event| self.meeting_of(&trace.call(event).operation).is_some());
        Some(if trace.events.len() < calls { u64::MAX } else { self.meetings + 1 + meetings.count() as u64 })
    }

    /// Scans up to the end of this meeting, or of the trace.
    pub fn pass(&mut self, meeting: u64, most_calls: usize) -> Option<()> {
        while self.meetings < meeting && !self.has_ended {
            (self.scanned.events <= most_calls).then_some(())?;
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
        Some(())
    }

    /// All that has been scanned.
    pub fn take(&mut self) -> Trace {
        let whole = self.stream.buffered();
        let mut trace = whole.piece(Place::default()..self.scanned, self.opening.as_ref());
        let opening = |last: &Event| Opening {
            checkpoint: self.ledger.checkpoint(),
            time: last.exit,
            site: trace.call(last).site,
        };
        self.opening = trace.events.last().map(opening);
        if self.has_ended {
            (trace.ending, trace.death) = (whole.ending.clone(), whole.death);
        }
        self.stream.discard(std::mem::take(&mut self.scanned));
        trace
    }

    /// Tells whether there was more.
    fn read_on(&mut self) -> Option<bool> {
        let (calls, events) = (self.stream.buffered().calls.len(), self.stream.buffered().events.len());
        self.stream.advance().ok().filter(|_| is_plain(self.stream.buffered(), calls, events))
    }

    fn note_communicators(&mut self) {
        let trace = self.stream.buffered();
        let new = &trace.communicators[std::mem::replace(&mut self.known_communicators, trace.communicators.len())..];
        self.worlds.extend(new.iter().filter(|it| it.local.len() == trace.header.world_size as usize).map(|it| it.id));
        new.iter().for_each(|communicator| self.ledger.weigh(communicator));
    }

    /// The communicator, if no rank leaves the call before all have entered it.
    #[inline]
    fn meeting_of(&self, operation: &Operation) -> Option<CommId> {
        let Operation::Collective { collective, form: Form::Blocking } = operation else { return None };
        let needs_all = matches!(collective.kind, Barrier | Allreduce) && collective.hears_only.is_none();
        Some(collective.comm).filter(|comm| needs_all && self.worlds.contains(comm))
    }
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
        && !matches!(trace.ending, Ending::Damaged(_))
        && !trace.notes.iter().any(|(_, note)| matches!(note, Note::Overtaking(_)))
        && !trace.calls[calls..].iter().any(|call| spans_segments(&call.operation))
        && trace.events[events..].iter().all(|event| event.thread == ThreadId(0))
}
