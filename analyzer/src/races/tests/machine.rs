//! Small straight-line programs, and a machine that runs them by the rules of the MPI standard alone.

use crate::digest::scramble;
use racetrace_trace::CollectiveKind;
use std::collections::{BTreeMap, BTreeSet};

pub const RANKS: usize = 4;

/// A rank and a position in its program.
pub type At = (usize, usize);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Send {
        to: usize,
        tag: u32,
        synchronous: bool,
    },
    Receive {
        from: Option<usize>,
        tag: Option<u32>,
        how: How,
    },
    /// On the oldest request that is still active.
    Wait,
    /// On all active requests.
    Waitany,
    Collective {
        kind: CollectiveKind,
        root: usize,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum How {
    Blocking,
    Nonblocking,
    Probe,
}

pub struct Dice(pub u64);

impl Dice {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 += 1;
        (scramble(self.0.wrapping_mul(0x9e37_79b9_7f4a_7c15)) % bound as u64) as usize
    }

    fn chance(&mut self, one_in: usize) -> bool {
        self.below(one_in) == 0
    }
}

#[derive(Debug)]
pub struct Program(pub [Vec<Step>; RANKS]);

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct State {
    /// Each rank is inside this step, which it has posted.
    next: [usize; RANKS],
    /// For a receive or probe, its send. For a wait, the receive that it completed.
    pub answers: BTreeMap<At, At>,
}

impl Program {
    pub fn random(dice: &mut Dice) -> Self {
        let mut steps: [Vec<Step>; RANKS] = Default::default();
        for _ in 0..3 + dice.below(6) {
            // Most messages go to rank 0, so that they have rivals.
            let to = if dice.chance(2) { 0 } else { dice.below(RANKS) };
            let (sender, tag) = ((to + 1 + dice.below(RANKS - 1)) % RANKS, dice.below(2) as u32);
            steps[sender].push(Step::Send { to, tag, synchronous: dice.chance(3) });
            let (from, tag) = (dice.chance(3).then_some(sender), (!dice.chance(3)).then_some(tag));
            if dice.chance(8) {
                steps[to].push(Step::Receive { from, tag, how: How::Probe });
            }
            let how = if dice.chance(2) { How::Nonblocking } else { How::Blocking };
            let early = if how == How::Nonblocking { dice.below(steps[to].len() + 1) } else { 0 };
            steps[to].insert(steps[to].len() - early, Step::Receive { from, tag, how });
            if dice.chance(2) {
                steps[to].push(if dice.chance(2) { Step::Wait } else { Step::Waitany });
            }
            if dice.chance(5) {
                let kinds =
                    [CollectiveKind::Barrier, CollectiveKind::Broadcast, CollectiveKind::Reduce, CollectiveKind::Scan];
                let collective = Step::Collective { kind: kinds[dice.below(4)], root: dice.below(RANKS) };
                steps.iter_mut().for_each(|steps| steps.push(collective));
            }
        }
        for steps in &mut steps {
            let requests =
                steps.iter().filter(|step| matches!(step, Step::Receive { how: How::Nonblocking, .. })).count();
            steps.extend((0..requests).map(|_| if dice.chance(2) { Step::Wait } else { Step::Waitany }));
        }
        Self(steps)
    }

    pub fn step(&self, (rank, place): At) -> Step {
        self.0[rank][place]
    }

    /// The end of one random schedule, unless it deadlocks.
    pub fn run(&self, dice: &mut Dice) -> Option<State> {
        let mut state = State::default();
        while let moves @ [_, ..] = &self.moves(&state)[..] {
            state = moves[dice.below(moves.len())].0.clone();
        }
        (0..RANKS).all(|rank| state.next[rank] == self.0[rank].len()).then_some(state)
    }

    /// Walks every schedule that gives the recorded answers, and notes each other answer on offer along the way.
    pub fn other_answers(&self, recorded: &State) -> BTreeSet<(At, At)> {
        let (mut others, mut seen, mut open) = (BTreeSet::new(), BTreeSet::new(), vec![State::default()]);
        while let Some(state) = open.pop() {
            for (next, answer) in self.moves(&state) {
                match answer {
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

    /// The nonblocking receives that the rank has posted before `place` and not yet completed.
    pub fn active(&self, state: &State, (rank, place): At) -> Vec<At> {
        let is_completed = |request: At| (0..place).any(|wait| state.answers.get(&(rank, wait)) == Some(&request));
        let requests = (0..place).map(|place| (rank, place));
        requests
            .filter(|&at| matches!(self.step(at), Step::Receive { how: How::Nonblocking, .. }) && !is_completed(at))
            .collect()
    }

    fn moves(&self, state: &State) -> Vec<(State, Option<(At, At)>)> {
        let mut moves = Vec::new();
        let mut offer = |advance: Option<usize>, answer: Option<(At, At)>| {
            let mut next = state.clone();
            advance.into_iter().for_each(|rank| next.next[rank] += 1);
            next.answers.extend(answer);
            moves.push((next, answer));
        };
        for rank in 0..RANKS {
            for receive in self.posted(state, rank).filter(|&at| !state.answers.contains_key(&at)) {
                let sends = (0..RANKS).filter_map(|sender| {
                    self.posted(state, sender).find(|&send| self.fits(receive, send) && !self.is_taken(state, send))
                });
                for send in sends {
                    let is_ahead =
                        |other: At| self.takes(other) && !state.answers.contains_key(&other) && self.fits(other, send);
                    if !self.posted(state, rank).take(receive.1).any(is_ahead) {
                        offer(None, Some((receive, send)));
                    }
                }
            }
            let at = (rank, state.next[rank]);
            let Some(&step) = self.0[rank].get(at.1) else { continue };
            let may_return = match step {
                Step::Send { synchronous, .. } => !synchronous || self.is_taken(state, at),
                Step::Receive { how, .. } => how == How::Nonblocking || state.answers.contains_key(&at),
                Step::Wait | Step::Waitany => {
                    let active = self.active(state, at);
                    let awaited = active.iter().take(if step == Step::Wait { 1 } else { usize::MAX });
                    awaited
                        .filter(|request| state.answers.contains_key(request))
                        .for_each(|&it| offer(Some(rank), Some((at, it))));
                    active.is_empty()
                }
                Step::Collective { kind, root } => {
                    let entered = |rank: usize| {
                        self.posted(state, rank).filter(|&at| matches!(self.step(at), Step::Collective { .. })).count()
                    };
                    let is_needed = |other: usize| match kind {
                        CollectiveKind::Broadcast => other == root,
                        CollectiveKind::Reduce => rank == root,
                        CollectiveKind::Scan => other < rank,
                        _ => true,
                    };
                    (0..RANKS).all(|other| !is_needed(other) || entered(other) >= entered(rank))
                }
            };
            if may_return {
                offer(Some(rank), None);
            }
        }
        moves
    }

    fn posted(&self, state: &State, rank: usize) -> impl Iterator<Item = At> {
        (0..self.0[rank].len().min(state.next[rank] + 1)).map(move |place| (rank, place))
    }

    fn takes(&self, at: At) -> bool {
        matches!(self.step(at), Step::Receive { how: How::Blocking | How::Nonblocking, .. })
    }

    fn is_taken(&self, state: &State, send: At) -> bool {
        state.answers.iter().any(|(&receive, &answer)| answer == send && self.takes(receive))
    }

    fn fits(&self, receive: At, send: At) -> bool {
        let (Step::Receive { from, tag: wanted, .. }, Step::Send { to, tag, .. }) =
            (self.step(receive), self.step(send))
        else {
            return false;
        };
        to == receive.0 && from.is_none_or(|from| from == send.0) && wanted.is_none_or(|wanted| wanted == tag)
    }
}
