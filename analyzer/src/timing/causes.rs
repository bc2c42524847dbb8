//! What a call was waiting for: the entries of other ranks to their calls.

use super::Category;
use super::arrivals::{Arrivals, Entry};
use super::timeline::Timeline;
use crate::EventId;
use crate::causality::{Contributors, Semantics, Wait};
use crate::matching::{Instance, Job, Op, Process};
use racetrace_trace::CollectiveKind;

pub struct Cause<'a> {
    pub category: Category,
    pub entry: Entry,
    /// The members of a collective among which `entry` is the last.
    pub members: Option<(Instance<'a>, Contributors<'a>)>,
}

pub struct Causes<'a> {
    pub job: &'a Job,
    pub timeline: &'a Timeline,
    pub arrivals: Arrivals<'a>,
}

impl<'a> Causes<'a> {
    pub fn of(job: &'a Job, timeline: &'a Timeline) -> Self {
        Self { job, timeline, arrivals: Arrivals::of(job, timeline) }
    }

    /// The entries that MPI forbids the call to return before.
    #[inline]
    pub fn binding(&self, process: &'a Process, event: EventId) -> impl Iterator<Item = Cause<'a>> {
        Semantics::GUARANTEED.completed_by(process, event).filter_map(move |op| self.binding_on(process, op))
    }

    /// The latest entry that held the call up, for each of [`Category::WAITS`]. None is after the call's exit.
    pub fn releases(&self, process: &'a Process, event: EventId) -> [Option<Entry>; 3] {
        let (mut latest, exit) = ([None; 3], self.timeline.exit(process, event).0);
        for op in Semantics::COMMON.completed_by(process, event) {
            // What may return sooner, such as a standard send, waited only if it was still blocked by then.
            if let Some(Cause { category, entry, .. }) = self.of_operation(Semantics::COMMON, process, op)
                && (entry.time <= exit || self.binding_on(process, op).is_some())
            {
                let slot = &mut latest[category as usize - Category::LateSender as usize];
                *slot = Some(Entry { time: entry.time.min(exit), ..entry }).max(*slot);
            }
        }
        latest
    }

    #[inline(always)]
    fn binding_on(&self, process: &Process, op: Op) -> Option<Cause<'a>> {
        // A library may skip a collective that has no data.
        let is_skippable = |(Instance { collective, .. }, _): &(Instance, _)| {
            collective.bytes == 0
                && !matches!(collective.kind, CollectiveKind::Barrier | CollectiveKind::SplitCommunicator)
        };
        self.of_operation(Semantics::GUARANTEED, process, op)
            .filter(|it| !it.members.as_ref().is_some_and(is_skippable))
    }

    #[inline(always)]
    fn of_operation(&self, semantics: Semantics, process: &Process, op: Op) -> Option<Cause<'a>> {
        let (category, entry, members) = match semantics.wait(self.job, process, op) {
            Wait::Message(receive) => {
                self.job.prefetch_sends_after(process, receive, |it, send| prefetch_event(it, send.ready));
                let (sender, send) = self.job.matched_send(process, receive)?;
                (Category::LateSender, self.arrivals.entry(sender, sender[send].ready), None)
            }
            Wait::Receiver(send) => {
                self.job.prefetch_receives_after(process, send, |it, receive| prefetch_event(it, receive.span.post));
                let (receiver, receive) = self.job.matched_receive(process, send)?;
                (Category::LateReceiver, self.arrivals.entry(receiver, receiver[receive].span.post), None)
            }
            Wait::Members(instance, members) => {
                (Category::CollectiveWait, self.arrivals.last_among(&instance, &members)?, Some((instance, members)))
            }
            Wait::FileMembers(io) => (Category::CollectiveWait, self.arrivals.last_at_file(process, io)?, None),
            // Who held a lock first was worked out from the clocks, so it must not set them.
            Wait::Holders(_) if semantics == Semantics::GUARANTEED => return None,
            Wait::Partners(partners) | Wait::Holders(partners) => {
                let entries = partners.iter().filter_map(|it| Some(self.arrivals.entry(&self.job[it.rank], it.call?)));
                (Category::CollectiveWait, entries.max()?, None)
            }
            Wait::Nothing | Wait::Effect(_) | Wait::Unknown => return None,
        };
        Some(Cause { category, entry, members })
    }
}

#[inline]
fn prefetch_event(process: &Process, event: EventId) {
    prefetch_index::prefetch_index(&process.trace.events, event.index());
}
