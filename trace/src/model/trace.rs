//! One rank's trace in memory.

use crate::{
    Call, Communicator, Datatype, Death, Ending, Header, Layout, Mark, Module, Nanos, Note, Outcome, Payload, Prelude,
    Repeats, RequestId, Site, ThreadId, TimedSwitch,
};

/// Every site, module, name and datatype id in it is defined.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    pub header: Header,
    pub modules: Vec<Module>,
    pub sites: Vec<Site>,
    pub names: Vec<String>,
    pub communicators: Vec<Communicator>,
    pub datatypes: Vec<Datatype>,
    pub layouts: Vec<Layout>,
    /// Shared between the events that repeat them.
    pub calls: Vec<Call>,
    pub outcomes: Vec<Outcome>,
    /// In the order of entry.
    pub events: Vec<Event>,
    /// Each with the position in `events` of the failed poll that it follows; sorted by that.
    pub repeats: Vec<(u32, Repeats)>,
    /// Each with the position of its call in `events`; sorted by that.
    pub payloads: Vec<(u32, Payload)>,
    /// The calls that completed a request whose data had changed since it was posted, as positions in `events`.
    pub overwrites: Vec<(u32, RequestId)>,
    /// Sends that complete at once share a handle. These calls completed some of them, and the recorder could only
    /// guess which. They are positions in `events`, and sorted.
    pub guesses: Vec<u32>,
    /// Each with the position of its call in `events`; sorted by that.
    pub notes: Vec<(u32, Note)>,
    /// Pairs of a call and one of another thread that had to return before it, as positions in `events`; sorted.
    pub handovers: Vec<(u32, u32)>,
    /// By thread, a number that tells which thread started it, and as its how-manyth. Empty if the trace does not tell
    /// how threads order each other.
    pub lineages: Vec<u64>,
    /// How many threads could be in MPI at once where the trace ends, at most. Format 1 does not tell.
    pub live_threads: Option<u32>,
    pub marks: Vec<TimedMark>,
    /// Where it leaves calls out. Empty if it has them all.
    pub switches: Vec<TimedSwitch>,
    pub prelude: Prelude,
    pub ending: Ending,
    pub death: Option<Death>,
}

/// One call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event {
    /// A position in [`Trace::calls`].
    pub call: u32,
    pub(crate) outcome: u32,
    pub thread: ThreadId,
    pub entry: Nanos,
    /// Equal to `entry` if the call never returned.
    pub exit: Nanos,
}

impl Event {
    pub(crate) const IN_PROGRESS: u32 = u32::MAX;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimedMark {
    pub mark: Mark,
    pub thread: ThreadId,
    pub time: Nanos,
    /// How many of the rank's events were entered before it.
    pub events_before: u32,
}

impl Trace {
    #[inline]
    pub fn call(&self, event: &Event) -> &Call {
        &self.calls[event.call as usize]
    }

    /// `None` if the call never returned.
    #[inline]
    pub fn outcome(&self, event: &Event) -> Option<&Outcome> {
        self.outcomes.get(event.outcome as usize)
    }

    /// Whether a thread whose last call this is still waits: it has not returned, or is a poll that failed.
    pub fn is_waiting_in(&self, last: &Event) -> bool {
        matches!(self.outcome(last), None | Some(Outcome::NotYet))
    }

    /// The positions of the calls that threads were still waiting in where the trace ends, the latest first.
    pub fn blocked_calls(&self) -> impl Iterator<Item = usize> {
        let mut threads = rustc_hash::FxHashSet::default();
        let unfinished = if self.ending == Ending::Closed { &[] } else { self.events.as_slice() };
        let lasts = unfinished.iter().enumerate().rev().filter(move |(_, event)| threads.insert(event.thread));
        lasts.filter(|(_, event)| self.is_waiting_in(event)).map(|(position, _)| position)
    }

    pub fn notes_on(&self, position: usize) -> impl Iterator<Item = &Note> {
        let from_here = &self.notes[self.notes.partition_point(|&(call, _)| (call as usize) < position)..];
        from_here.iter().take_while(move |&&(call, _)| call as usize == position).map(|(_, note)| note)
    }

    /// The failed polls that follow the event at `position` and were only counted.
    pub fn repeats_after(&self, position: u32) -> Option<&Repeats> {
        let found = self.repeats.binary_search_by_key(&position, |&(after, _)| after).ok()?;
        Some(&self.repeats[found].1)
    }
}
