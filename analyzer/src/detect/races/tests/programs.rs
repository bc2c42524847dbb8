//! Small random straight-line programs.

use proptest::array::{uniform4, uniform5};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::{bool::weighted, option};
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

#[derive(Debug)]
pub struct Program(pub [Vec<Step>; RANKS]);

impl Program {
    pub fn step(&self, (rank, place): At) -> Step {
        self.0[rank][place]
    }
}

/// A step for a rank. With an index it goes anywhere among the rank's steps so far, and else after them.
type Insertion = (usize, Step, Option<Index>);

pub fn programs() -> impl Strategy<Value = Program> {
    let rounds = |(communicators, may_cancel)| {
        vec((message(communicators, may_cancel), option::weighted(0.2, collective(communicators))), 3..9)
    };
    let rounds = (select(vec![1, 1, COMMUNICATORS.len()]), weighted(1.0 / 3.0)).prop_flat_map(rounds);
    (rounds, uniform4(vec(quorum(), 8))).prop_map(|(rounds, last_quorums)| {
        let mut steps: [Vec<Step>; RANKS] = Default::default();
        for (message, collective) in rounds {
            for (rank, step, place) in message.into_iter().chain(collective.into_iter().flatten()) {
                let length = steps[rank].len();
                steps[rank].insert(place.map_or(length, |place| place.index(length + 1)), step);
            }
        }
        for (steps, quorums) in steps.iter_mut().zip(last_quorums) {
            let requests = steps.iter().filter(|step| step.makes_request()).count();
            let wait = |quorum| Step::Complete { quorum, patience: Patience::Blocks };
            steps.extend(quorums.into_iter().cycle().take(requests).map(wait));
        }
        Program(steps)
    })
}

fn quorum() -> impl Strategy<Value = Option<Quorum>> {
    select(vec![None, None, Some(Quorum::Any), Some(Quorum::Some), Some(Quorum::All)])
}

fn patience() -> impl Strategy<Value = Patience> {
    select(vec![Patience::Blocks, Patience::Spins, Patience::PollsOnce])
}

fn completion() -> impl Strategy<Value = Step> {
    (quorum(), patience()).prop_map(|(quorum, patience)| Step::Complete { quorum, patience })
}

fn collective(communicators: usize) -> impl Strategy<Value = Vec<Insertion>> {
    use CollectiveKind::{Barrier, Broadcast, Reduce, Scan};
    (0..communicators, select(vec![Barrier, Broadcast, Reduce, Scan]), any::<Index>()).prop_map(|(comm, kind, root)| {
        let step = Step::Collective { comm, kind, root: *root.get(COMMUNICATORS[comm]) };
        COMMUNICATORS[comm].iter().map(|&rank| (rank, step, None)).collect()
    })
}

prop_compose! {
    /// A send and its receive, with the calls that may go with them.
    fn message(communicators: usize, may_cancel: bool)(
        (comm, to, sender, tag) in (0..communicators, option::of(any::<Index>()), any::<Index>(), 0..2_u32),
        (blocking, synchronous) in (weighted(0.75), weighted(1.0 / 3.0)),
        (names_sender, names_tag) in (weighted(1.0 / 3.0), weighted(2.0 / 3.0)),
        how in select(vec![How::Blocking, How::Nonblocking]),
        (send_wait, receive_wait) in (option::of(completion()), option::of(completion())),
        cancel_is_early in option::weighted(0.25, any::<bool>()),
        probe in option::weighted(0.25, patience()),
        places in uniform5(any::<Index>()),
    ) -> Vec<Insertion> {
        // Most messages go to rank 0, so that they have rivals.
        let to = to.map_or(0, |to| *to.get(COMMUNICATORS[comm]));
        let others: Vec<usize> = COMMUNICATORS[comm].iter().copied().filter(|&rank| rank != to).collect();
        let sender = *sender.get(&others);
        let (from, wanted) = (names_sender.then_some(sender), names_tag.then_some(tag));
        let receive = |how| Step::Receive { comm, from, tag: wanted, how };
        let cancel_is_early = cancel_is_early.filter(|_| may_cancel);
        // Each with whether it may come early.
        let of_receiver = [
            cancel_is_early.map(|is_early| (receive(How::Nonblocking), is_early)),
            cancel_is_early.map(|is_early| (Step::Cancel, is_early)),
            probe.map(|patience| (receive(How::Probe(patience)), patience == Patience::PollsOnce)),
            Some((receive(how), how == How::Nonblocking)),
            receive_wait.map(|step| (step, step.polls_once())),
        ];
        let of_receiver = of_receiver.into_iter().flatten().zip(places);
        let of_sender = [Some(Step::Send { comm, to, tag, synchronous, blocking }), send_wait.filter(|_| !blocking)];
        let of_sender = of_sender.into_iter().flatten().map(|step| (sender, step, None));
        of_sender.chain(of_receiver.map(|((step, is_early), place)| (to, step, is_early.then_some(place)))).collect()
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
