//! Random small programs on one window, each with one kind of synchronisation, and with messages beside it.

use proptest::prelude::*;

pub const RANKS: usize = 3;

/// A rank, and a place among its steps.
pub type At = (usize, usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    Put,
    Get,
    Add,
    FetchAndAdd,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// `epoch` is the place of its lock or start, and `exposure` that of the target's post or fence.
    Access {
        how: Use,
        target: usize,
        cell: u32,
        epoch: Option<usize>,
        exposure: Option<usize>,
    },
    /// By rank, the place of its part.
    Meet {
        places: [usize; RANKS],
        is_fence: bool,
    },
    Send(usize),
    Receive(At),
    Lock {
        target: usize,
        is_exclusive: bool,
    },
    Flush(usize),
    Unlock(usize),
    Post(Vec<usize>),
    Start(usize),
    Complete,
    /// For these completes.
    Wait(Vec<At>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Style {
    Fences,
    Locks,
    Posts,
}

#[derive(Debug)]
pub struct Program {
    pub style: Style,
    pub steps: [Vec<Step>; RANKS],
}

struct Draft {
    program: Program,
    /// By rank, the target and the place of its open lock or start.
    epochs: [Option<(usize, usize)>; RANKS],
    /// By rank, the place of its last fence or of its open post, and the completes that the post has had.
    exposures: [Option<usize>; RANKS],
    completes: [Vec<At>; RANKS],
}

pub fn programs() -> impl Strategy<Value = Program> {
    let style = prop::sample::select(vec![Style::Fences, Style::Locks, Style::Locks, Style::Posts]);
    let how = prop::sample::select(vec![Use::Put, Use::Get, Use::Add, Use::FetchAndAdd]);
    let wish = (0..10_u8, 0..RANKS, 1..RANKS, how, prop::array::uniform3(prop::bool::weighted(0.2)));
    (style, prop::collection::vec(wish, 3..9)).prop_map(|(style, wishes)| {
        let (steps, epochs, exposures, completes) = Default::default();
        let mut draft = Draft { program: Program { style, steps }, epochs, exposures, completes };
        draft.close_all();
        for (kind, rank, distance, how, rare) in wishes {
            let other = (rank + distance) % RANKS;
            match kind {
                0..5 => draft.access(rank, how, usize::from(rare[0]), rare[1].into(), rare[2]),
                5 | 6 => {
                    draft.finish(rank, rare[0]);
                    draft.message(rank, other);
                }
                7 => draft.message(rank, other),
                8 => draft.meet(style == Style::Fences),
                _ => draft.close_all(),
            }
        }
        draft.close_all();
        draft.program
    })
}

impl Draft {
    fn push(&mut self, rank: usize, step: Step) -> usize {
        self.program.steps[rank].push(step);
        self.program.steps[rank].len() - 1
    }

    fn access(&mut self, rank: usize, how: Use, target: usize, cell: u32, is_odd: bool) {
        if self.program.style != Style::Fences && self.epochs[rank].is_none_or(|it| it.0 != target) {
            self.close(rank);
            if self.program.style == Style::Locks {
                let is_exclusive = is_odd != matches!(how, Use::Put | Use::Get);
                self.epochs[rank] = Some((target, self.push(rank, Step::Lock { target, is_exclusive })));
            } else {
                self.expose(target, if is_odd { vec![rank] } else { vec![rank, (rank + 1) % RANKS] });
            }
        }
        let (epoch, exposure) = (self.epochs[rank].map(|it| it.1), self.exposures[target]);
        self.push(rank, Step::Access { how, target, cell, epoch, exposure });
    }

    fn expose(&mut self, target: usize, mut origins: Vec<usize>) {
        origins.sort_unstable();
        origins.iter().for_each(|&origin| self.close(origin));
        self.end_exposure(target);
        self.exposures[target] = Some(self.push(target, Step::Post(origins.clone())));
        for origin in origins {
            self.epochs[origin] = Some((target, self.push(origin, Step::Start(target))));
        }
    }

    fn finish(&mut self, rank: usize, only_flushes: bool) {
        match self.epochs[rank] {
            Some((target, _)) if only_flushes && self.program.style == Style::Locks => {
                _ = self.push(rank, Step::Flush(target))
            }
            _ => self.close(rank),
        }
    }

    fn close(&mut self, rank: usize) {
        match self.epochs[rank].take() {
            Some((target, _)) if self.program.style == Style::Locks => _ = self.push(rank, Step::Unlock(target)),
            Some((target, _)) => {
                let place = self.push(rank, Step::Complete);
                self.completes[target].push((rank, place));
            }
            None => {}
        }
    }

    fn end_exposure(&mut self, target: usize) {
        if self.exposures[target].take().is_some() {
            let origins = Vec::from_iter((0..RANKS).filter(|&rank| self.epochs[rank].is_some_and(|it| it.0 == target)));
            origins.into_iter().for_each(|origin| self.close(origin));
            let completes = std::mem::take(&mut self.completes[target]);
            self.push(target, Step::Wait(completes));
        }
    }

    fn close_all(&mut self) {
        match self.program.style {
            Style::Fences => self.meet(true),
            Style::Locks => (0..RANKS).for_each(|rank| self.close(rank)),
            Style::Posts => (0..RANKS).for_each(|rank| self.end_exposure(rank)),
        }
    }

    fn meet(&mut self, is_fence: bool) {
        let places = self.program.steps.each_ref().map(Vec::len);
        self.program.steps.iter_mut().for_each(|steps| steps.push(Step::Meet { places, is_fence }));
        if is_fence {
            self.exposures = places.map(Some);
        }
    }

    fn message(&mut self, from: usize, to: usize) {
        let place = self.push(from, Step::Send(to));
        self.push(to, Step::Receive((from, place)));
    }
}
