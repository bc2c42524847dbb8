//! Loops that poll in vain. One trace cannot show that such a loop is endless, but another may show that it is not.

use crate::matching::{Process, Run};
use racetrace_trace::{Nanos, Outcome, ThreadId};
use rustc_hash::{FxHashMap, FxHashSet};

/// The digests of the stacks of polls that failed, after which the thread stopped polling and went on.
pub(crate) fn abandoned_polls(run: &Run) -> Vec<u64> {
    let mut abandoned = FxHashSet::default();
    for process in run.processes().filter(|process| process.trace.outcomes.contains(&Outcome::NotYet)) {
        let mut failing: FxHashMap<ThreadId, Vec<_>> = FxHashMap::default();
        for event in process.events() {
            let stacks = failing.entry(process[event].thread).or_default();
            if process.has_failed(event) {
                stacks.push(process.stack(event));
            } else if process.operation(event).is_poll() {
                stacks.clear();
            } else {
                abandoned.extend(stacks.drain(..));
            }
        }
    }
    abandoned.into_iter().map(|stack| run.stack(stack).digest()).collect()
}

/// The digests of the stacks of the polls with which the trace ends.
pub(super) fn last_polls<'a>(run: &'a Run, process: &'a Process) -> impl Iterator<Item = u64> + 'a {
    let is_vain = |&event: &_| process.has_failed(event) || process.outcome(event).is_none();
    process.events().rev().take_while(is_vain).map(|event| run.stack(process.stack(event)).digest())
}

/// By the rank's own clock, when it last repeated a poll that had failed.
pub(super) fn last_repeat(process: &Process) -> Nanos {
    process.trace.repeats.iter().map(|(_, repeats)| repeats.end).max().unwrap_or_default()
}
