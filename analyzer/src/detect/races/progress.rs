//! Running counts along each thread, to tell at once what lies between two of its calls.

use crate::EventId;
use crate::matching::{Op, Process};
use racetrace_trace::Mark;

#[derive(Clone, Copy, Default)]
struct Counts {
    sends: u32,
    /// Collectives and steps of the time loop.
    cuts: u32,
}

pub(super) struct Progress<'a> {
    process: &'a Process,
    /// By event, the counts on its thread before it.
    before: Vec<Counts>,
    /// By thread.
    totals: Vec<Counts>,
}

impl<'a> Progress<'a> {
    pub fn of(process: &'a Process) -> Self {
        let mut totals = vec![Counts::default(); process.threads as usize];
        let mut steps = process.trace.marks.iter().filter(|mark| matches!(mark.mark, Mark::Step(_))).peekable();
        let mut count = |event: EventId| {
            while let Some(step) = steps.next_if(|step| step.events_before as usize <= event.index()) {
                totals.get_mut(step.thread.index()).into_iter().for_each(|counts| counts.cuts += 1);
            }
            let counts = &mut totals[process.thread(event).0 as usize];
            let before = *counts;
            for op in process.posted(event) {
                counts.sends += u32::from(matches!(op, Op::Send(_)));
                counts.cuts += u32::from(matches!(op, Op::Part(_)));
            }
            before
        };
        Self { process, before: process.events().map(&mut count).collect(), totals }
    }

    #[inline]
    pub fn has_send_between(&self, first: EventId, last: EventId) -> bool {
        self.at(first, last).sends > self.before[first.index()].sends
    }

    #[inline]
    pub fn has_cut_between(&self, first: EventId, last: EventId) -> bool {
        self.at(first, last).cuts > self.before[first.index()].cuts
    }

    /// The counts on the thread of `first` before `last`, or at its end if `last` is on another.
    #[inline]
    fn at(&self, first: EventId, last: EventId) -> Counts {
        let thread = self.process.thread(first);
        if self.process.thread(last) == thread { self.before[last.index()] } else { self.totals[thread.index()] }
    }
}
