//! Runs a window program by the standard's rules, and knows nothing of the analysis.
//!
//! An access takes effect, and a lock is granted, in a move of its own.

use super::programs::{At, Program, RANKS, Step, Use};
use itertools::Itertools;
use rustc_hash::FxHashSet;
use std::collections::BTreeSet;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct State {
    /// By rank, the step that it has entered.
    places: [usize; RANKS],
    /// By rank, one bit for each step that has happened.
    happened: [u64; RANKS],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    Return(At),
    Happen(At),
}

/// What all schedules together show of accesses that conflict.
#[derive(Default)]
pub struct Behaviour {
    /// Pairs of which the first can take effect, or get its lock, before the second, even if a deadlock follows.
    pub orders: BTreeSet<[At; 2]>,
    /// Sorted pairs that can be under way at once, and are not both atomic.
    pub races: BTreeSet<[At; 2]>,
}

impl State {
    fn has_entered(&self, (rank, place): At) -> bool {
        self.places[rank] >= place
    }

    fn has_happened(&self, (rank, place): At) -> bool {
        self.happened[rank] >> place & 1 == 1
    }

    fn after(mut self, next: Move) -> Self {
        match next {
            Move::Return((rank, _)) => self.places[rank] += 1,
            Move::Happen((rank, place)) => self.happened[rank] |= 1 << place,
        }
        self
    }
}

impl Program {
    pub fn step(&self, (rank, place): At) -> &Step {
        &self.steps[rank][place]
    }

    /// `None` if this schedule ends in a deadlock. Win_lock waits for its lock here.
    pub fn run(&self, schedule: &[usize]) -> Option<Vec<Move>> {
        let (mut state, mut moves) = (State::default(), Vec::new());
        for choice in schedule.iter().cycle() {
            let open = self.moves(&state, true);
            let Some(&next) = open.get(choice % open.len().max(1)) else { break };
            moves.push(next);
            state = state.after(next);
        }
        (state.places == self.steps.each_ref().map(Vec::len)).then_some(moves)
    }

    pub fn behaviour(&self) -> Behaviour {
        let (mut all, mut seen, mut open) = (Behaviour::default(), FxHashSet::default(), vec![State::default()]);
        let conflicts = Vec::from_iter(
            self.all().cartesian_product(Vec::from_iter(self.all())).filter(|&(a, b)| self.conflict(a, b)),
        );
        while let Some(state) = open.pop() {
            let moves = self.moves(&state, false);
            for &(a, b) in &conflicts {
                let [first, second] = self.rival_locks(a, b).unwrap_or([a, b]);
                all.orders.extend((state.has_happened(first) && !state.has_happened(second)).then_some([a, b]));
                let are_open = [a, b].iter().all(|&it| moves.contains(&Move::Happen(it)));
                all.races.extend((a < b && are_open && !(self.is_atomic(a) && self.is_atomic(b))).then_some([a, b]));
            }
            open.extend(moves.into_iter().map(|next| state.after(next)).filter(|&next| seen.insert(next)));
        }
        all
    }

    /// Its kind, and its target and cell.
    pub fn access(&self, at: At) -> Option<(Use, (usize, u32))> {
        if let &Step::Access { how, target, cell, .. } = self.step(at) { Some((how, (target, cell))) } else { None }
    }

    fn all(&self) -> impl Iterator<Item = At> {
        (0..RANKS).flat_map(|rank| (0..self.steps[rank].len()).map(move |place| (rank, place)))
    }

    fn rival_locks(&self, a: At, b: At) -> Option<[At; 2]> {
        let lock = |at: At| if let &Step::Access { epoch, .. } = self.step(at) { Some((at.0, epoch?)) } else { None };
        let locks = [lock(a)?, lock(b)?];
        let is_exclusive = |&it: &At| matches!(self.step(it), Step::Lock { is_exclusive: true, .. });
        (a.0 != b.0 && locks.iter().any(is_exclusive)).then_some(locks)
    }

    fn is_atomic(&self, at: At) -> bool {
        matches!(self.access(at), Some((Use::Add | Use::FetchAndAdd, _)))
    }

    fn conflict(&self, a: At, b: At) -> bool {
        let pair = self.access(a).zip(self.access(b)).filter(|(own, other)| a != b && own.1 == other.1);
        pair.is_some_and(|(own, other)| !matches!((own.0, other.0), (Use::Get, Use::Get) | (Use::Add, Use::Add)))
    }

    fn moves(&self, state: &State, locks_wait: bool) -> Vec<Move> {
        let may_return = |&at: &At| at.1 < self.steps[at.0].len() && self.may_return(state, at, locks_wait);
        let happenings =
            self.all().filter(|&at| state.has_entered(at) && !state.has_happened(at) && self.may_happen(state, at));
        (0..RANKS).zip(state.places).filter(may_return).map(Move::Return).chain(happenings.map(Move::Happen)).collect()
    }

    fn may_return(&self, state: &State, at @ (rank, _): At, locks_wait: bool) -> bool {
        let pending = |(rank, end): At| {
            (0..end)
                .map(move |place| (rank, place))
                .filter(|&it| !state.has_happened(it))
                .filter_map(|it| self.access(it))
        };
        match self.step(at) {
            Step::Access { .. } | Step::Send(_) | Step::Post(_) | Step::Start(_) => true,
            Step::Receive(send) => state.has_entered(*send),
            Step::Lock { target, .. } => state.has_happened(at) || !locks_wait && *target != rank,
            Step::Flush(_) | Step::Unlock(_) => pending(at).next().is_none(),
            Step::Complete => pending(at).all(|it| matches!(it.0, Use::Put | Use::Add)),
            Step::Wait(completes) => {
                completes.iter().all(|&it| state.has_entered(it) && pending(it).all(|it| it.1.0 != rank))
            }
            Step::Meet { places, is_fence } => (0..RANKS).zip(*places).all(|part| {
                state.has_entered(part) && (!is_fence || pending(part).all(|it| part.0 != rank && it.1.0 != rank))
            }),
        }
    }

    fn may_happen(&self, state: &State, at @ (rank, place): At) -> bool {
        match *self.step(at) {
            Step::Access { target, cell, epoch, exposure, .. } => {
                let is_lock = |&epoch: &usize| matches!(self.step((rank, epoch)), Step::Lock { .. });
                let goes_first = |&it: &At| self.is_atomic(at) && self.is_atomic(it) && self.access(it).unwrap().1 == (target, cell);
                // A fence opens the window once all that came before it has arrived there.
                let is_open = |exposure: usize| match self.step((target, exposure)) {
                    Step::Meet { places, .. } => self.all().filter(|it| it.1 < places[it.0]).all(|it| {
                        state.has_happened(it) || self.access(it).is_none_or(|it| it.1.0 != target)
                    }),
                    _ => true,
                };
                exposure.is_none_or(|it| state.has_entered((target, it)) && is_open(it))
                    && epoch.filter(is_lock).is_none_or(|lock| state.has_happened((rank, lock)))
                    && (0..place).map(|it| (rank, it)).filter(goes_first).all(|it| state.has_happened(it))
            }
            Step::Lock { target, is_exclusive } => !self.all().any(|other| {
                let is_released = || self.steps[other.0][other.1..state.places[other.0]].contains(&Step::Unlock(target));
                matches!(*self.step(other), Step::Lock { target: theirs, is_exclusive: it } if theirs == target && (it || is_exclusive))
                    && state.has_happened(other)
                    && !is_released()
            }),
            _ => false,
        }
    }
}
