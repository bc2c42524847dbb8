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
    /// Whether MPI forbids the call to return before `entry`. If not, as for a standard send, the
    /// call waited only if it was still blocked by then.
    pub is_binding: bool,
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

    #[inline]
    pub fn of_call(&self, process: &'a Process, event: EventId) -> impl Iterator<Item = Cause<'a>> {
        Semantics::COMMON.completed_by(process, event).filter_map(move |op| self.of_operation(process, op))
    }

    /// The latest entry that held the call up, for each of [`Category::WAITS`]. None is after the call's exit.
    pub fn releases(&self, process: &'a Process, event: EventId) -> [Option<Entry>; 3] {
        let (mut latest, exit) = ([None; 3], self.timeline.exit(process, event).0);
        for cause in self.of_call(process, event).filter(|cause| cause.is_binding || cause.entry.time <= exit) {
            let slot = &mut latest[cause.category as usize - Category::LateSender as usize];
            *slot = Some(Entry { time: cause.entry.time.min(exit), ..cause.entry }).max(*slot);
        }
        latest
    }

    #[inline]
    fn of_operation(&self, process: &Process, op: Op) -> Option<Cause<'a>> {
        let is_guaranteed = || !matches!(Semantics::GUARANTEED.wait(self.job, process, op), Wait::Nothing);
        let cause = |category, entry| Some(Cause { category, entry, is_binding: is_guaranteed(), members: None });
        match Semantics::COMMON.wait(self.job, process, op) {
            Wait::Message(receive) => {
                let (sender, send) = self.job.matched_send(process, receive)?;
                cause(Category::LateSender, self.arrivals.entry(sender, sender[send].span.post))
            }
            Wait::Receiver(send) => {
                let (receiver, receive) = self.job.matched_receive(process, send)?;
                cause(Category::LateReceiver, self.arrivals.entry(receiver, receiver[receive].span.post))
            }
            Wait::Members(instance, members) => {
                let (entry, collective) = (self.arrivals.last_among(&instance, &members)?, instance.collective);
                // A library may skip a collective that has no data.
                let is_skippable = collective.bytes == 0
                    && !matches!(collective.kind, CollectiveKind::Barrier | CollectiveKind::SplitCommunicator);
                let (is_binding, members) = (!is_skippable && is_guaranteed(), Some((instance, members)));
                Some(Cause { category: Category::CollectiveWait, entry, is_binding, members })
            }
            Wait::FileMembers(transfer) => {
                cause(Category::CollectiveWait, self.arrivals.last_at_file(process, transfer)?)
            }
            Wait::Nothing | Wait::Unknown => None,
        }
    }
}
