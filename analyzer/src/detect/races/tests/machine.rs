//! A machine that runs a program by the rules of the MPI standard alone.

use super::programs::{At, COMMUNICATORS, How, Program, RANKS, Step};
use proptest::prelude::*;
use proptest::sample::Index;
use racetrace_trace::{CollectiveKind, Quorum};
use std::collections::{BTreeMap, BTreeSet};

/// For a receive or probe, its send. For a wait or test, the requests that it completed. For a cancel that
/// came too late, its receive. Empty if a poll failed, or a cancel came in time.
pub type Answer = Vec<At>;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct State {
    /// Each rank is inside this step, which it has posted.
    next: [usize; RANKS],
    pub answers: BTreeMap<At, Answer>,
    /// The Cancel of each receive that has had one.
    pub cancels: BTreeMap<At, At>,
}

type Move = (State, Option<(At, Answer)>);

/// Which of the moves on offer is made at each turn. A longer run starts over.
pub fn schedules() -> impl Strategy<Value = Vec<Index>> {
    proptest::collection::vec(any::<Index>(), 100)
}

impl Program {
    /// The end of one schedule, unless it deadlocks.
    pub fn run(&self, schedule: &[Index]) -> Option<State> {
        let (mut state, mut choices) = (State::default(), schedule.iter().cycle());
        while let moves @ [_, ..] = &self.moves(&state)[..] {
            state = choices.next()?.get(moves).0.clone();
        }
        (0..RANKS).all(|rank| state.next[rank] == self.0[rank].len()).then_some(state)
    }

    /// Walks every schedule that gives the recorded answers, and notes each other answer on offer along the way.
    pub fn other_answers(&self, recorded: &State) -> BTreeSet<(At, Answer)> {
        let (mut others, mut seen, mut open) = (BTreeSet::new(), BTreeSet::new(), vec![State::default()]);
        while let Some(state) = open.pop() {
            let mut moves = self.moves(&state);
            // A step that makes no choice takes no answer away, so it may as well go first.
            if let Some(plain) = moves.iter().position(|(_, answer)| answer.is_none()) {
                moves = vec![moves.swap_remove(plain)];
            }
            for (next, answer) in moves {
                match answer {
                    // A receive that was cancelled in time has no answer. Its message is one for the Cancel.
                    Some((receive, send)) if !recorded.answers.contains_key(&receive) => {
                        others.insert((recorded.cancels[&receive], send));
                    }
                    Some((choice, answer)) if recorded.answers[&choice] != answer => {
                        others.insert((choice, answer));
                    }
                    _ if seen.insert(next.clone()) => open.push(next),
                    _ => {}
                }
            }
        }
        others
    }

    /// The requests that a wait or test is about.
    pub fn array(&self, state: &State, at: At) -> Vec<At> {
        let is_single = matches!(self.step(at), Step::Complete { quorum: None, .. });
        self.active(state, at).take(if is_single { 1 } else { usize::MAX }).collect()
    }

    /// The requests that the rank has made before `place` and not yet completed.
    fn active(&self, state: &State, (rank, place): At) -> impl Iterator<Item = At> {
        let earlier = (0..place).map(move |place| (rank, place));
        let waits = earlier.clone().filter(|&at| matches!(self.step(at), Step::Complete { .. }));
        let completed: Vec<At> = waits.filter_map(|at| state.answers.get(&at)).flatten().copied().collect();
        earlier.filter(move |at| self.step(*at).makes_request() && !completed.contains(at))
    }

    fn moves(&self, state: &State) -> Vec<Move> {
        let mut moves = Vec::new();
        for rank in 0..RANKS {
            let pending = self.posted(state, rank).filter(|&at| !self.step(at).polls_once() && !has_ended(state, at));
            for (receive, send) in pending.flat_map(|at| self.available(state, at).map(move |send| (at, send))) {
                let mut next = state.clone();
                next.answers.insert(receive, vec![send]);
                moves.push((next, Some((receive, vec![send]))));
            }
            let at = (rank, state.next[rank]);
            for answer in if at.1 < self.0[rank].len() { self.returns(state, at) } else { Vec::new() } {
                let mut next = state.clone();
                next.next[rank] += 1;
                next.answers.extend(answer.clone().map(|answer| (at, answer)));
                next.cancels.extend(self.target(state, at).map(|receive| (receive, at)));
                moves.push((next, answer.map(|answer| (at, answer))));
            }
        }
        moves
    }

    /// The ways in which a step can return now, each with its answer if that is a choice.
    fn returns(&self, state: &State, at: At) -> Vec<Option<Answer>> {
        let step = self.step(at);
        let plainly = |may_return: bool| if may_return { vec![None] } else { Vec::new() };
        let choose =
            |answers: Vec<Answer>| answers.into_iter().chain(step.polls_once().then(Vec::new)).map(Some).collect();
        match step {
            Step::Receive { .. } if step.polls_once() => choose(self.available(state, at).map(|it| vec![it]).collect()),
            Step::Send { .. } | Step::Receive { .. } => plainly(step.makes_request() || self.is_ready(state, at)),
            Step::Complete { quorum, .. } => {
                let array = self.array(state, at);
                let ready: Vec<At> = array.iter().copied().filter(|&it| self.is_ready(state, it)).collect();
                let subset =
                    |mask: usize| (0..ready.len()).filter(|bit| mask >> bit & 1 == 1).map(|it| ready[it]).collect();
                match quorum {
                    _ if array.is_empty() => plainly(true),
                    None | Some(Quorum::All) => choose((ready == array).then_some(array).into_iter().collect()),
                    Some(Quorum::Any) => choose(ready.iter().map(|&it| vec![it]).collect()),
                    Some(Quorum::Some) => choose((1..1 << ready.len()).map(subset).collect()),
                }
            }
            Step::Cancel => {
                vec![
                    self.target(state, at)
                        .map(|it| state.answers.contains_key(&it).then_some(it).into_iter().collect()),
                ]
            }
            Step::Collective { comm, kind, root } => {
                let is_on_comm =
                    |at: &At| matches!(self.step(*at), Step::Collective { comm: other, .. } if other == comm);
                let entered = |rank: usize| self.posted(state, rank).filter(is_on_comm).count();
                let local = |rank: usize| COMMUNICATORS[comm].iter().position(|&member| member == rank);
                let is_needed = |other: usize| match kind {
                    CollectiveKind::Broadcast => other == root,
                    CollectiveKind::Reduce => at.0 == root,
                    CollectiveKind::Scan => local(other) < local(at.0),
                    _ => true,
                };
                plainly(COMMUNICATORS[comm].iter().all(|&other| !is_needed(other) || entered(other) >= entered(at.0)))
            }
        }
    }

    /// The receive that a step cancels.
    fn target(&self, state: &State, at: At) -> Option<At> {
        let latest =
            (self.step(at) == Step::Cancel).then(|| self.active(state, at).filter(|&it| self.takes(it)).last());
        latest.flatten().filter(|receive| !state.cancels.contains_key(receive))
    }

    /// Each sender's oldest message that fits, unless a receive that was posted earlier would take it.
    fn available(&self, state: &State, receive: At) -> impl Iterator<Item = At> {
        let oldest = (0..RANKS).filter_map(move |sender| {
            self.posted(state, sender).find(|&send| self.fits(receive, send) && !self.is_taken(state, send))
        });
        oldest.filter(move |&send| {
            let is_ahead = |other: At| self.takes(other) && !has_ended(state, other) && self.fits(other, send);
            !self.posted(state, receive.0).take(receive.1).any(is_ahead)
        })
    }

    fn is_ready(&self, state: &State, at: At) -> bool {
        match self.step(at) {
            Step::Send { synchronous, .. } => !synchronous || self.is_taken(state, at),
            _ => has_ended(state, at),
        }
    }

    fn posted(&self, state: &State, rank: usize) -> impl Iterator<Item = At> {
        (0..self.0[rank].len().min(state.next[rank] + 1)).map(move |place| (rank, place))
    }

    fn takes(&self, at: At) -> bool {
        matches!(self.step(at), Step::Receive { how: How::Blocking | How::Nonblocking, .. })
    }

    fn is_taken(&self, state: &State, send: At) -> bool {
        state.answers.iter().any(|(&receive, answer)| *answer == [send] && self.takes(receive))
    }

    fn fits(&self, receive: At, send: At) -> bool {
        let (Step::Receive { comm, from, tag: wanted, .. }, Step::Send { comm: sent_on, to, tag, .. }) =
            (self.step(receive), self.step(send))
        else {
            return false;
        };
        (comm, receive.0) == (sent_on, to) && from.is_none_or(|it| it == send.0) && wanted.is_none_or(|it| it == tag)
    }
}

/// Whether a receive or probe has its answer, or has been cancelled.
fn has_ended(state: &State, receive: At) -> bool {
    state.answers.contains_key(&receive) || state.cancels.contains_key(&receive)
}
