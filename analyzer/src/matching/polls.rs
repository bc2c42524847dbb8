//! What became of each poll: whether the program tried again after a failure, or acted on it.

use super::{Job, Op, Operands, Phase, Poll, Process, pattern_of};
use crate::{EventId, StackId};
use racetrace_trace::{Operation, Outcome, Quorum, Requests, Synchronisation};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

impl Job {
    /// `is_one_loop` tells whether a poll at the second call stack repeats one that failed at the first.
    /// At the stacks of `giving_up`, another run has shown that the program acts on a failure.
    pub(crate) fn follow_polls(
        &mut self,
        is_one_loop: &(impl Fn(StackId, StackId) -> bool + Sync),
        giving_up: &[StackId],
    ) {
        let pollers = self.processes_mut().par_iter_mut().filter(|it| it.repertoire.polls);
        let follow = |process: &mut Process| {
            process.polls = vec![None; process.trace.events.len()];
            process.follow_successes();
            process.follow_failures(is_one_loop, giving_up)
        };
        self.giving_up = pollers.flat_map_iter(follow).collect();
        self.giving_up.extend(giving_up);
    }

    /// Other segments of the run have shown that.
    pub(crate) fn give_up_at(&mut self, stacks: impl Iterator<Item = StackId>) {
        self.giving_up.extend(stacks);
    }

    /// Whether some rank went on after a poll with this call stack had failed.
    pub fn gives_up_at(&self, stack: StackId) -> bool {
        self.giving_up.contains(&stack)
    }
}

impl Process {
    /// `None` if the call is no poll, or has no answer that concerns a recorded operation.
    #[inline]
    pub fn poll(&self, event: EventId) -> Option<Poll> {
        self.polls.get(event.index()).copied().flatten()
    }

    pub fn polls(&self) -> impl Iterator<Item = (EventId, Poll)> {
        self.events().zip(&self.polls).filter_map(|(event, &poll)| Some((event, poll?)))
    }

    fn follow_successes(&mut self) {
        let (mut found, mut noticed) = (FxHashMap::default(), FxHashSet::default());
        for event in self.events() {
            let (operation, acts) = (self.operation(event), self.acts(event));
            let is_news = match (operation, self.outcome(event)) {
                (Operation::Probe { .. }, Some(Outcome::Message(_))) => {
                    let Some(Op::Receive(probe)) = self.posted(event).next() else { continue };
                    found.insert(self[probe].channel, self[probe].ordinal) != Some(self[probe].ordinal)
                }
                // Only Parrived succeeds on a recorded request and does not report it.
                (Operation::Peek { requests: Requests::Listed(array), .. }, Some(Outcome::Completed(completed)))
                    if completed.is_empty() && array.iter().any(Option::is_some) =>
                {
                    true
                }
                (Operation::Complete { .. } | Operation::Peek { .. } | Operation::Synchronise { .. }, _)
                    if !acts.is_empty() =>
                {
                    acts.iter().fold(false, |is_news, act| match act.phase {
                        Phase::Notice => noticed.insert(act.op()) || is_news,
                        Phase::Post | Phase::End => !noticed.remove(&act.op()) || is_news,
                    })
                }
                _ => continue,
            };
            if operation.is_poll() {
                self.polls[event.index()] = Some(if is_news { Poll::Succeeded } else { Poll::Foregone });
            }
        }
    }

    /// Returns the call stacks at which a poll was given up.
    fn follow_failures(
        &mut self,
        is_one_loop: impl Fn(StackId, StackId) -> bool,
        acted_on: &[StackId],
    ) -> FxHashSet<StackId> {
        let (mut loops, mut giving_up) = (FxHashMap::default(), FxHashSet::default());
        // By thread, its next call that does more than fail, and the first failure before that.
        let mut sequels: Vec<[Option<EventId>; 2]> = vec![[None; 2]; self.threads as usize];
        for event in self.events().rev() {
            let [sequel, failure] = &mut sequels[self.thread(event).0 as usize];
            if !self.has_failed(event) {
                if !self.does_nothing(event) {
                    (*sequel, *failure) = (Some(event), None);
                }
                continue;
            }
            let retry = failure.replace(event).filter(|&next| self.asks_the_same(event, next));
            let stack = self.stack(event);
            let mut is_same_loop =
                |next| next == stack || *loops.entry((stack, next)).or_insert_with(|| is_one_loop(stack, next));
            let mut is_repeated_by = |next| {
                self.asks_the_same(event, next)
                    && retry.into_iter().chain([next]).all(|it| is_same_loop(self.stack(it)))
            };
            let poll = match *sequel {
                None if self.has_finished() => Poll::GivenUp,
                None => Poll::Waiting,
                Some(next) if !self.operation(next).is_poll() => Poll::GivenUp,
                Some(next) if self.outcome(next).is_none() => Poll::Waiting,
                Some(next) if is_repeated_by(next) && !acted_on.contains(&stack) => Poll::Retried,
                Some(_) => Poll::Overtaken,
            };
            giving_up.extend((poll == Poll::GivenUp).then_some(stack));
            self.polls[event.index()] = Some(poll);
        }
        giving_up
    }

    fn does_nothing(&self, event: EventId) -> bool {
        let is_empty_wait = matches!(self.operation(event), Operation::Complete { blocking: true, .. })
            && self.outcome(event).is_some()
            && self.acts(event).is_empty();
        is_empty_wait
            || matches!(
                self.operation(event),
                Operation::Local
                    | Operation::Ready { .. }
                    | Operation::Synchronise { how: Synchronisation::Flush { .. } | Synchronisation::Memory, .. }
            )
    }

    /// Whether two polls, with nothing between them, are about the same messages or requests.
    fn asks_the_same(&self, first: EventId, second: EventId) -> bool {
        let array = |event| Operands::of(self.operation(event)).array;
        match (array(first), array(second)) {
            (Some((_, first @ Requests::Listed(_))), Some((_, second @ Requests::Listed(_)))) => first == second,
            // Edits compare only within one site. Between two, it is for the loop to be the same.
            (Some((Quorum::Any | Quorum::Some, _)), Some(_)) if self.stack(first) != self.stack(second) => true,
            (Some(first), Some(second)) => first == second,
            _ => pattern_of(self.operation(first)) == pattern_of(self.operation(second)),
        }
    }
}
