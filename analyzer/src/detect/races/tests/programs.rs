//! Small random straight-line programs.

use crate::digest::scramble;
use racetrace_trace::{CollectiveKind, Quorum};

pub const RANKS: usize = 4;

/// The members of each communicator, in the order of their ranks in it. The first is the world.
pub const COMMUNICATORS: [&[usize]; 3] = [&[0, 1, 2, 3], &[3, 0, 2], &[1, 0]];

/// A rank and a position in its program.
pub type At = (usize, usize);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Send {
        comm: usize,
        to: usize,
        tag: u32,
        synchronous: bool,
        blocking: bool,
    },
    Receive {
        comm: usize,
        from: Option<usize>,
        tag: Option<u32>,
        how: How,
    },
    /// On the oldest request that is still active if `quorum` is `None`, and else on all.
    Complete {
        quorum: Option<Quorum>,
        patience: Patience,
    },
    /// Of the latest active receive, unless that has been cancelled.
    Cancel,
    Collective {
        comm: usize,
        kind: CollectiveKind,
        root: usize,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum How {
    Blocking,
    Nonblocking,
    Probe(Patience),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Patience {
    Blocks,
    /// It polls until it succeeds, which to the machine is the same as blocking.
    Spins,
    PollsOnce,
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

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}

#[derive(Debug)]
pub struct Program(pub [Vec<Step>; RANKS]);

const QUORUMS: [Option<Quorum>; 5] = [None, None, Some(Quorum::Any), Some(Quorum::Some), Some(Quorum::All)];

impl Program {
    pub fn random(dice: &mut Dice) -> Self {
        let mut steps: [Vec<Step>; RANKS] = Default::default();
        let (communicators, may_cancel) = (dice.pick(&[1, 1, COMMUNICATORS.len()]), dice.chance(3));
        for _ in 0..3 + dice.below(6) {
            let comm = dice.below(communicators);
            add_message(&mut steps, dice, comm, may_cancel);
            if dice.chance(5) {
                use CollectiveKind::{Barrier, Broadcast, Reduce, Scan};
                let (comm, kind) = (dice.below(communicators), dice.pick(&[Barrier, Broadcast, Reduce, Scan]));
                let collective = Step::Collective { comm, kind, root: dice.pick(COMMUNICATORS[comm]) };
                COMMUNICATORS[comm].iter().for_each(|&rank| steps[rank].push(collective));
            }
        }
        for steps in &mut steps {
            let requests = steps.iter().filter(|step| step.makes_request()).count();
            let wait = |_| Step::Complete { quorum: dice.pick(&QUORUMS), patience: Patience::Blocks };
            steps.extend((0..requests).map(wait));
        }
        Self(steps)
    }

    pub fn step(&self, (rank, place): At) -> Step {
        self.0[rank][place]
    }
}

fn add_message(steps: &mut [Vec<Step>; RANKS], dice: &mut Dice, comm: usize, may_cancel: bool) {
    let patience = |dice: &mut Dice| dice.pick(&[Patience::Blocks, Patience::Spins, Patience::PollsOnce]);
    let complete = |dice: &mut Dice| Step::Complete { quorum: dice.pick(&QUORUMS), patience: patience(dice) };
    // Most messages go to rank 0, so that they have rivals.
    let to = if dice.chance(2) { 0 } else { dice.pick(COMMUNICATORS[comm]) };
    let others: Vec<usize> = COMMUNICATORS[comm].iter().copied().filter(|&rank| rank != to).collect();
    let (sender, tag, blocking) = (dice.pick(&others), dice.below(2) as u32, !dice.chance(4));
    let (from, wanted) = (dice.chance(3).then_some(sender), (!dice.chance(3)).then_some(tag));
    let receive = |how| Step::Receive { comm, from, tag: wanted, how };
    let mut insert = |dice: &mut Dice, rank: usize, step: Step, may_come_early: bool| {
        let early = if may_come_early { dice.below(steps[rank].len() + 1) } else { 0 };
        steps[rank].insert(steps[rank].len() - early, step);
    };
    let send = Step::Send { comm, to, tag, synchronous: dice.chance(3), blocking };
    insert(dice, sender, send, false);
    if !blocking && dice.chance(2) {
        let step = complete(dice);
        insert(dice, sender, step, false);
    }
    if may_cancel && dice.chance(4) {
        let is_early = dice.chance(2);
        insert(dice, to, receive(How::Nonblocking), is_early);
        insert(dice, to, Step::Cancel, is_early);
    }
    if dice.chance(4) {
        let patience = patience(dice);
        insert(dice, to, receive(How::Probe(patience)), patience == Patience::PollsOnce);
    }
    let how = dice.pick(&[How::Blocking, How::Nonblocking]);
    insert(dice, to, receive(how), how == How::Nonblocking);
    if dice.chance(2) {
        let step = complete(dice);
        insert(dice, to, step, step.polls_once());
    }
}

impl Step {
    pub fn makes_request(self) -> bool {
        matches!(self, Self::Receive { how: How::Nonblocking, .. } | Self::Send { blocking: false, .. })
    }

    pub fn polls_once(self) -> bool {
        matches!(
            self,
            Self::Receive { how: How::Probe(Patience::PollsOnce), .. }
                | Self::Complete { patience: Patience::PollsOnce, .. }
        )
    }
}
