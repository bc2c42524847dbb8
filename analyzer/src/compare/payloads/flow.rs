//! What differing data inherit from the differing data that they were made of.

use super::differing::Differing;
use super::hashes::Hashed;
use crate::causality::{Contributors, Semantics, Wait};
use crate::matching::{Op, Process, Run};
use racetrace_trace::{JobId, Rank};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// What is made of several parts has the highest standing among them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Standing {
    Explained,
    Allowed,
    /// It accounts for whatever its receiver sends afterwards.
    Spreading,
}

/// Is told the standing of each difference, in causal order.
pub(super) struct Flow<'a> {
    run: &'a Run,
    sent: FxHashMap<(JobId, Rank, Op), Standing>,
    /// The pairs of hashes that each rank has sent or received so far.
    held: FxHashMap<(JobId, Rank, [u64; 2]), Standing>,
    /// By series, ordinal and group ranks, so that the members of a collective do not each look at all the others.
    contributed: FxHashMap<(JobId, u32, u32, Range<u32>), Option<Standing>>,
}

impl<'a> Flow<'a> {
    /// Where the traces have a gap, a receive may come before its send. Then `guess` stands for the send.
    pub fn new(run: &'a Run, all: &[Differing], mut guess: impl FnMut(&Differing) -> Standing) -> Self {
        let sent = all.iter().filter(|it| !it.sides[0].received).map(|it| (operation(&it.sides[0]), guess(it)));
        Self { run, sent: sent.collect(), held: FxHashMap::default(), contributed: FxHashMap::default() }
    }

    /// Received data inherit from what was sent, and sent data from the same bytes earlier on their rank.
    /// `None` if there is no such difference.
    pub fn inherited(&mut self, differing: &Differing) -> Option<Standing> {
        let own = &differing.sides[0];
        if !own.received {
            return self.held.get(&contents(differing)).copied();
        }
        let (job, process) = (&self.run[own.job], own.process(self.run));
        let sent = |process: &Process, op| self.sent.get(&(own.job, process.rank(), op)).copied();
        let from_others = match Semantics::GUARANTEED.wait(job, process, own.op) {
            Wait::Message(receive) => job.matched_send(process, receive).and_then(|(by, it)| sent(by, Op::Send(it))),
            Wait::Members(instance, contributors) => {
                let highest = || {
                    let parts = contributors.group_ranks(&instance).into_iter().filter_map(|it| instance.part(it));
                    parts.filter_map(|(member, part)| sent(member, Op::Part(part))).max()
                };
                match &contributors {
                    Contributors::Range(range) => {
                        let key = (own.job, instance.series_number, instance.ordinal, range.clone());
                        *self.contributed.entry(key).or_insert_with(highest)
                    }
                    Contributors::Root(_) | Contributors::Listed(_) | Contributors::All => highest(),
                }
            }
            Wait::Nothing | Wait::Receiver(_) | Wait::FileMembers(_) | Wait::Unknown => None,
            Wait::Partners(_) | Wait::Holders(_) | Wait::Effect(_) => None,
        };
        from_others.max(sent(process, own.op))
    }

    pub fn settle(&mut self, differing: &Differing, standing: Standing) {
        let held = self.held.entry(contents(differing)).or_insert(standing);
        *held = standing.max(*held);
        if !differing.sides[0].received {
            self.sent.insert(operation(&differing.sides[0]), standing);
        }
    }
}

fn operation(hashed: &Hashed) -> (JobId, Rank, Op) {
    (hashed.job, hashed.rank, hashed.op)
}

fn contents(Differing { sides, .. }: &Differing) -> (JobId, Rank, [u64; 2]) {
    (sides[0].job, sides[0].rank, sides.map(|side| side.hash))
}

/// Marks as explained what is only made of explained data.
pub(super) fn spread_explanations(run: &Run, all: &mut [Differing]) {
    if !all.iter().any(|it| it.is_explained) {
        return;
    }
    let standing = |it: &Differing| if it.is_explained { Standing::Explained } else { Standing::Spreading };
    let mut flow = Flow::new(run, all, standing);
    for differing in all {
        differing.is_explained |= flow.inherited(differing) == Some(Standing::Explained);
        flow.settle(differing, standing(differing));
    }
}
