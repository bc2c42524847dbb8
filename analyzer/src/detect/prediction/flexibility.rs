//! Whether a blocked call could end in another way than the recorded one. Then a cycle through it proves nothing.

use super::outcome::BlockedCall;
use super::progress::{Progress, call_after};
use crate::detect::AnalyzedRun;
use crate::detect::races::Race;
use crate::matching::{Job, Op, Operands, Process, Run};
use crate::{EventId, ReceiveId, SendId, StackId};
use racetrace_trace::{JobId, Outcome, Quorum, Sender};
use rustc_hash::FxHashSet;
use std::cell::OnceCell;

pub(super) struct Flexibility<'a> {
    run: &'a Run,
    job: &'a Job,
    /// By rank.
    races: &'a [Vec<Race>],
    /// By rank, the wildcards that raced and that were pending while the rank went on.
    standing: Vec<OnceCell<Vec<ReceiveId>>>,
    lone_loops: OnceCell<FxHashSet<StackId>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Way {
    /// A wildcard takes another message.
    Wildcard,
    /// A poll fails, or another request completes. What the program then does is not on record.
    Unknown,
}

impl<'a> Flexibility<'a> {
    pub fn new(analyzed: &'a AnalyzedRun, job: JobId) -> Self {
        let (run, races) = (&analyzed.run, &analyzed.races[job.index()]);
        Self { run, job: &run[job], races, standing: vec![OnceCell::new(); races.len()], lone_loops: OnceCell::new() }
    }

    pub fn way_out(&self, progress: &Progress<'_>, blocked: &BlockedCall) -> Option<Way> {
        let process = &self.job[blocked.rank];
        if process.operation(blocked.call).is_poll() && !self.only_retries(process.stack(blocked.call))
            || !self.needs_every_request(process, blocked.call)
        {
            return Some(Way::Unknown);
        }
        let has_rival = match blocked.op {
            Op::Receive(it) => {
                process.pattern(it).from == Sender::Any && self.has_raced(process, process[it].span.post)
            }
            Op::Send(send) => self.has_other_taker(progress, process, send),
            Op::Part(_) | Op::Io(_) | Op::Access(_) | Op::Epoch(_) => false,
        };
        has_rival.then_some(Way::Wildcard)
    }

    fn only_retries(&self, stack: StackId) -> bool {
        self.lone_loops.get_or_init(|| lone_polling_loops(self.run)).contains(&stack)
            || self.run.poll_findings.is_lone_loop(self.run.stack(stack).digest())
    }

    /// A loop of `MPI_Waitany` that makes no other call until its last request is done waits as `MPI_Waitall` does.
    fn needs_every_request(&self, process: &Process, call: EventId) -> bool {
        if Operands::of(process.operation(call)).array.is_none_or(|(quorum, _)| quorum == Quorum::All) {
            return true;
        }
        let calls = std::iter::successors(Some(call), |&it| Some(call_after(process, it)));
        let mut calls = calls.take_while(|&it| it != EventId::LAST && process.stack(it) == process.stack(call));
        let has_choice = |it: EventId| {
            let is_other = |race: &Race| race.alternative != crate::detect::races::Alternative::Nothing;
            self.races_at(process, it).iter().any(is_other)
        };
        calls.any(|it| !process.has_failed(it) && !has_choice(it))
    }

    fn has_other_taker(&self, progress: &Progress<'_>, sender: &Process, send: SendId) -> bool {
        let channel = sender.outlets[sender[send].channel];
        let (receiver, channel) = (&self.job[channel.peer], channel.seen_from_peer(sender.rank()));
        let is_standing = |&it: &ReceiveId| {
            receiver.pattern(it).from == Sender::Any && receiver[it].span.end != Some(receiver[it].span.post)
        };
        let raced = self.races[receiver.rank().index()].iter().filter_map(|race| race.receive);
        let standing = self.standing[receiver.rank().index()].get_or_init(|| {
            let unanswered =
                receiver.receive_ids().filter(|&it| receiver[it].takes() && receiver[it].channel.is_none());
            raced.chain(unanswered).filter(is_standing).collect()
        });
        standing.iter().any(|&it| {
            let has_its_own = |(from, send): (&Process, SendId)| progress.has_entered(from, from[send].span.post);
            progress.has_entered(receiver, receiver[it].span.post)
                && channel.fits(receiver.pattern(it))
                && !self.job.matched_send(receiver, it).is_some_and(has_its_own)
        })
    }

    fn has_raced(&self, process: &Process, call: EventId) -> bool {
        !self.races_at(process, call).is_empty()
    }

    fn races_at(&self, process: &Process, call: EventId) -> &[Race] {
        let races = &self.races[process.rank().index()];
        &races[races.partition_point(|race| race.call < call)..races.partition_point(|race| race.call <= call)]
    }
}

/// The stacks of the polls that were seen to fail, and that were then always tried again with no other call between.
pub fn lone_polling_loops(run: &Run) -> FxHashSet<StackId> {
    let (mut retried, mut mixed) = (FxHashSet::default(), FxHashSet::default());
    for process in run.processes().filter(|it| it.trace.outcomes.contains(&Outcome::NotYet)) {
        for call in process.events().filter(|&call| process.has_failed(call)) {
            match call_after(process, call) {
                EventId::LAST => {}
                next if process.stack(next) == process.stack(call) => _ = retried.insert(process.stack(call)),
                next => mixed.extend([call, next].map(|it| process.stack(it))),
            }
        }
    }
    &retried - &mixed
}
