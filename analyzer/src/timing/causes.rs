//! What a call was waiting for: the entries of other ranks to their calls.

use super::Category;
use super::arrivals::{Arrivals, Entry};
use crate::EventId;
use crate::matching::{Instance, Job, Op, Phase, Process};
use racetrace_trace::{CollectiveKind, SendMode};

#[derive(Clone, Copy)]
pub struct Cause<'a> {
    pub category: Category,
    pub entry: Entry,
    /// Whether MPI forbids the call to return before `entry`. If not, as for a standard send, the
    /// call waited only if it was still blocked by then.
    pub is_binding: bool,
    /// The collective to which `entry` is the last of several.
    pub instance: Option<Instance<'a>>,
}

pub struct Causes<'a> {
    pub job: &'a Job,
    pub arrivals: Arrivals,
}

impl<'a> Causes<'a> {
    pub fn of(job: &'a Job) -> Self {
        Self { job, arrivals: Arrivals::of(job) }
    }

    #[inline]
    pub fn of_call(&self, process: &'a Process, event: EventId) -> impl Iterator<Item = Cause<'a>> {
        let ended = process.acts(event).iter().filter(|act| act.phase != Phase::Post);
        ended.filter_map(move |act| self.of_operation(process, act.op()))
    }

    /// The latest entry that held the call up, for each of [`Category::WAITS`]. None is after the call's exit.
    pub fn releases(&self, process: &'a Process, event: EventId) -> [Option<Entry>; 3] {
        let (mut latest, exit) = ([None; 3], process[event].exit.0);
        for cause in self.of_call(process, event).filter(|cause| cause.is_binding || cause.entry.time <= exit) {
            let slot = &mut latest[cause.category as usize - Category::LateSender as usize];
            *slot = Some(Entry { time: cause.entry.time.min(exit), ..cause.entry }).max(*slot);
        }
        latest
    }

    #[inline]
    fn of_operation(&self, process: &Process, op: Op) -> Option<Cause<'a>> {
        let cause = |category, entry, is_binding| Some(Cause { category, entry, is_binding, instance: None });
        match op {
            Op::Receive(receive) => {
                let (sender, send) = self.job.matched_send(process, receive)?;
                cause(Category::LateSender, Entry::of(sender, sender[send].span.post), true)
            }
            Op::Send(send) => {
                let mode = process.outgoing(send).mode;
                let (receiver, receive) =
                    self.job.matched_receive(process, send).filter(|_| mode != SendMode::Buffered)?;
                let entry = Entry::of(receiver, receiver[receive].span.post);
                cause(Category::LateReceiver, entry, mode == SendMode::Synchronous)
            }
            Op::Part(part) => {
                let (instance, collective) = (self.job.instance(process, part)?, process.collective(part));
                // MPI does not promise that Comm_dup and its like synchronise, but libraries do.
                if collective.kind == CollectiveKind::CreateCommunicator {
                    return cause(Category::CollectiveWait, self.arrivals.last(&instance)?, false);
                }
                let entry = self.arrivals.last_heard(&instance, collective.kind)?;
                // A library may skip a collective that has no data.
                let is_binding = collective.bytes > 0
                    || matches!(collective.kind, CollectiveKind::Barrier | CollectiveKind::SplitCommunicator);
                Some(Cause { category: Category::CollectiveWait, entry, is_binding, instance: Some(instance) })
            }
            Op::Io(transfer) => cause(Category::CollectiveWait, self.arrivals.last_at_file(process, transfer)?, false),
        }
    }
}
