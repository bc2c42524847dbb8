//! Running counts along each thread, to tell at once what lies between two of its calls.

use crate::EventId;
use crate::job::{Op, Process};
use racetrace_trace::Mark;

#[derive(Clone, Copy, Default)]
struct Counts {
    /// Calls that make a vertex.
    vertices: u32,
    sends: u32,
    /// Collectives and steps of the time loop.
    cuts: u32,
}

pub(super) struct Progress<'a> {
    process: &'a Process,
    /// By event, the counts on its thread before it, and whether it makes a vertex.
    before: Vec<(Counts, bool)>,
    /// By thread.
    totals: Vec<Counts>,
}

impl<'a> Progress<'a> {
    pub fn of(process: &'a Process) -> Self {
        let mut totals = vec![Counts::default(); process.threads as usize];
        let mut steps = process.trace.marks.iter().filter(|mark| matches!(mark.mark, Mark::Step(_))).peekable();
        let mut count = |event: EventId| {
            while let Some(step) = steps.next_if(|step| step.events_before as usize <= event.index()) {
                totals.get_mut(step.thread.0 as usize).into_iter().for_each(|counts| counts.cuts += 1);
            }
            let counts = &mut totals[process.thread(event).0 as usize];
            let before = (*counts, process.makes_vertex(event));
            counts.vertices += u32::from(before.1);
            for op in process.posted(event) {
                counts.sends += u32::from(matches!(op, Op::Send(_)));
                counts.cuts += u32::from(matches!(op, Op::Part(_)));
            }
            before
        };
        Self { process, before: process.events().map(&mut count).collect(), totals }
    }

    /// Whether the thread of `first` makes a vertex after it and before `last`. `None` is the thread's end.
    #[inline]
    pub fn has_vertex_between(&self, first: EventId, last: Option<EventId>) -> bool {
        let (before, makes_vertex) = self.before[first.index()];
        self.at(first, last).vertices > before.vertices + u32::from(makes_vertex)
    }

    /// Whether its thread does more than finalize after `call`.
    pub fn goes_on_after(&self, call: EventId) -> bool {
        let (before, makes_vertex) = self.before[call.index()];
        self.at(call, None).vertices > before.vertices + u32::from(makes_vertex) + 1
    }

    #[inline]
    pub fn has_send_between(&self, first: EventId, last: EventId) -> bool {
        self.at(first, Some(last)).sends > self.before[first.index()].0.sends
    }

    #[inline]
    pub fn has_cut_between(&self, first: EventId, last: EventId) -> bool {
        self.at(first, Some(last)).cuts > self.before[first.index()].0.cuts
    }

    #[inline]
    fn at(&self, first: EventId, last: Option<EventId>) -> Counts {
        let thread = self.process.thread(first);
        let last = last.filter(|&last| self.process.thread(last) == thread);
        last.map_or(self.totals[thread.0 as usize], |last| self.before[last.index()].0)
    }
}
