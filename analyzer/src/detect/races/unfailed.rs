//! The polls of which a run does not show what the program does when they fail.

use crate::matching::{Poll, Process, Run, pattern_of};
use crate::{EventId, StackId};
use racetrace_trace::{JobId, Rank};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;

/// A poll that succeeded and could have failed. A run in which it fails once shows whether the program only retries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UnfailedPoll {
    pub job: JobId,
    pub rank: Rank,
    pub call: EventId,
    pub stack: StackId,
}

/// What a run shows of one call stack. Each pair is for polls that stand alone, and for those in a [`series`].
#[derive(Default)]
struct History {
    first_success: [Option<UnfailedPoll>; 2],
    has_spun: [bool; 2],
    is_given_up: bool,
}

/// For each call stack that is not among the [`spinning_polls`], seen to give up, or settled by a control, the poll to make fail.
pub fn unfailed_polls(run: &Run) -> Vec<UnfailedPoll> {
    let open = histories(run).into_values().filter(|it| !it.is_given_up && !it.spins());
    let polls = open.filter_map(|History { first_success: [alone, in_series], .. }| in_series.or(alone));
    polls.filter(|poll| run.poll_findings.reaction(run.stack(poll.stack).digest()).is_none()).collect()
}

/// The call stacks at which the program was seen to retry a failed poll until it succeeded, and never to give one up.
/// That settles them for the other runs of the setting too. A failure that was acted on is among the run's races.
pub fn spinning_polls(run: &Run) -> Vec<StackId> {
    histories(run).into_iter().filter(|(_, it)| !it.is_given_up && it.spins()).map(|(stack, _)| stack).collect()
}

impl History {
    fn spins(&self) -> bool {
        self.has_spun[usize::from(self.first_success[1].is_some())]
    }
}

fn histories(run: &Run) -> BTreeMap<StackId, History> {
    let mut histories: BTreeMap<StackId, History> = BTreeMap::new();
    for (job, process) in JobId::all().zip(&run.jobs).flat_map(|(job, it)| it.processes.iter().map(move |it| (job, it)))
    {
        let series = series(process);
        // By thread, the call stacks of the failures that its next success ends.
        let mut retried = vec![Vec::new(); process.threads as usize];
        for (call, poll) in process.polls() {
            let (stack, retried) = (process.stack(call), &mut retried[process.thread(call).0 as usize]);
            match poll {
                Poll::Retried => retried.push(stack),
                Poll::GivenUp => histories.entry(stack).or_default().is_given_up = true,
                Poll::Succeeded => {
                    let kind = usize::from(series.contains(&call));
                    let unfailed = UnfailedPoll { job, rank: process.rank(), call, stack };
                    histories.entry(stack).or_default().first_success[kind].get_or_insert(unfailed);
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
