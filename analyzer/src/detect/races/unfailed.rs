//! The polls of which a run does not show whether the program acts on their failure.

use crate::matching::{Poll, Process, Run, pattern_of};
use crate::{EventId, StackId};
use racetrace_trace::{JobId, Rank};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;

/// One pass through a polling loop: its failed tries, if any, and a success that could have been one more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PollPass {
    pub job: JobId,
    pub rank: Rank,
    /// The first try, and its call stack.
    pub call: EventId,
    pub stack: StackId,
    pub success: EventId,
}

/// What a run shows of one call stack. Each pair is for polls that stand alone, and for those in a [`series`].
#[derive(Default)]
struct History {
    first_pass: [Option<PollPass>; 2],
    has_spun: [bool; 2],
    is_given_up: bool,
}

/// For each call stack that is not seen to give up, nor settled by a control, the pass to make fail.
pub fn unsettled_polls(run: &Run) -> Vec<PollPass> {
    unsettled(run).map(|(pass, _)| pass).collect()
}

/// The [`unsettled_polls`] that are not among the [`spinning_polls`].
pub fn unfailed_polls(run: &Run) -> Vec<PollPass> {
    unsettled(run).filter(|(_, history)| !history.spins()).map(|(pass, _)| pass).collect()
}

fn unsettled(run: &Run) -> impl Iterator<Item = (PollPass, History)> {
    let open = histories(run).into_values().filter(|it| !it.is_given_up);
    let passes = open.filter_map(|it| Some((it.first_pass[1].or(it.first_pass[0])?, it)));
    passes.filter(|(pass, _)| run.poll_findings.reaction(run.stack(pass.stack).digest()).is_none())
}

/// In the order of their successes.
pub fn poll_passes(job: JobId, process: &Process) -> impl Iterator<Item = PollPass> {
    let mut first_tries = vec![None; process.threads as usize];
    process.polls().filter_map(move |(success, poll)| {
        let first_try = &mut first_tries[process.thread(success).index()];
        let call = first_try.unwrap_or(success);
        match poll {
            Poll::Retried => *first_try = Some(call),
            Poll::Succeeded | Poll::Foregone => *first_try = None,
            Poll::GivenUp | Poll::Waiting | Poll::Overtaken => {}
        }
        (poll == Poll::Succeeded).then(|| PollPass {
            job,
            rank: process.rank(),
            call,
            stack: process.stack(call),
            success,
        })
    })
}

/// The call stacks at which the program was seen to retry a failed poll until it succeeded, and never to give one up.
/// They are then no gap in the other runs of the setting either. A failure that was acted on is among the run's races.
pub fn spinning_polls(run: &Run) -> Vec<StackId> {
    histories(run).into_iter().filter(|(_, it)| !it.is_given_up && it.spins()).map(|(stack, _)| stack).collect()
}

/// The call stacks that poll in a series, each with whether it was seen to spin there.
pub fn polls_in_series(run: &Run) -> impl Iterator<Item = (StackId, bool)> {
    histories(run).into_iter().filter(|(_, it)| it.first_pass[1].is_some()).map(|(stack, it)| (stack, it.has_spun[1]))
}

impl History {
    fn spins(&self) -> bool {
        self.has_spun[1] || self.has_spun[0] && self.first_pass[1].is_none()
    }
}

fn histories(run: &Run) -> BTreeMap<StackId, History> {
    let mut histories: BTreeMap<StackId, History> = BTreeMap::new();
    for (job, process) in JobId::all().zip(&run.jobs).flat_map(|(job, it)| it.processes.iter().map(move |it| (job, it)))
    {
        let series = series(process);
        for pass in poll_passes(job, process) {
            let kind = usize::from(series.contains(&pass.success));
            histories.entry(pass.stack).or_default().first_pass[kind].get_or_insert(pass);
        }
        // By thread, the call stacks of the failures that its next success ends.
        let mut retried = vec![Vec::new(); process.threads as usize];
        for (call, poll) in process.polls() {
            let (stack, retried) = (process.stack(call), &mut retried[process.thread(call).0 as usize]);
            match poll {
                Poll::Retried => retried.push(stack),
                Poll::GivenUp => histories.entry(stack).or_default().is_given_up = true,
                Poll::Succeeded => {
                    let kind = usize::from(series.contains(&call));
                    retried.extend((!retried.is_empty()).then_some(stack));
                    retried.drain(..).for_each(|stack| histories.entry(stack).or_default().has_spun[kind] = true);
                }
                Poll::Foregone => retried.clear(),
                Poll::Waiting | Poll::Overtaken => {}
            }
        }
    }
    histories
}

/// The successes after which the same call stack asked for something else that it could have had first.
///
/// A loop that polls several things in turn spins on the last that is left, like one that takes them in a
/// fixed order. Only a failure before the last tells the two apart.
fn series(process: &Process) -> FxHashSet<EventId> {
    let mut by_stack: FxHashMap<_, Vec<EventId>> = FxHashMap::default();
    for (call, _) in process.polls().filter(|&(_, poll)| poll == Poll::Succeeded) {
        by_stack.entry((process.thread(call), process.stack(call))).or_default().push(call);
    }
    let mut series = FxHashSet::default();
    for calls in by_stack.values() {
        let pattern = |call: EventId| pattern_of(process.operation(call));
        // Any probe could have come first, but the one that opens the series is never the last that is left.
        let is_in_series = |&(call, next): &(EventId, EventId)| match pattern(call) {
            Some(own) => Some(own) == pattern(calls[0]) && Some(own) != pattern(next),
            None => process.acts(next).iter().any(|act| process.span(act.op()).post < call),
        };
        series.extend(calls.windows(2).map(|pair| (pair[0], pair[1])).filter(is_in_series).map(|(call, _)| call));
    }
    series
}
