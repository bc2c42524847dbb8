//! Joins the ranks' parts into series of collectives.
//!
//! All members post the collectives of a communicator in one order. Persistent collectives may be
//! started in any order, so each is a series of its own.

use super::process::Process;
use racetrace_trace::{CommId, Rank};
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::Arc;

/// The members of a communicator. Each has a group rank: its local rank, counted on through the second
/// group of an intercommunicator.
pub struct CommGroup {
    pub members: Vec<Rank>,
    /// The size of the first group.
    split: u32,
    group_ranks: FxHashMap<Rank, u32>,
}

pub(super) struct Series {
    pub group: Arc<CommGroup>,
    /// By group rank, a position in that process's `series`.
    pub own: Vec<Option<u32>>,
}

impl CommGroup {
    fn new(first: impl Iterator<Item = Rank>, second: impl Iterator<Item = Rank>) -> Self {
        let mut members: Vec<Rank> = first.collect();
        let split = members.len() as u32;
        members.extend(second);
        Self { group_ranks: members.iter().copied().zip(0..).collect(), members, split }
    }

    pub fn group_rank(&self, rank: Rank) -> Option<u32> {
        self.group_ranks.get(&rank).copied()
    }

    /// The group ranks of the group that holds `group_rank`.
    pub fn side(&self, group_rank: u32) -> Range<u32> {
        if group_rank < self.split { 0..self.split } else { self.split..self.members.len() as u32 }
    }

    /// The group ranks that send to `group_rank`: the other group, if there is one.
    pub fn opposite(&self, group_rank: u32) -> Range<u32> {
        self.side(if self.is_inter() && group_rank < self.split { self.split } else { 0 })
    }

    pub fn is_inter(&self) -> bool {
        (self.split as usize) < self.members.len()
    }
}

pub(super) fn join(processes: &mut [Process]) -> Vec<Series> {
    let world = CommGroup::new((0..processes.len() as u32).map(Rank), std::iter::empty());
    let mut groups = FxHashMap::from_iter([(CommId::WORLD, Arc::new(world))]);
    for defined in processes.iter().flat_map(|process| &process.trace.communicators) {
        groups
            .entry(defined.id)
            .or_insert_with(|| Arc::new(CommGroup::new(defined.local.iter(), defined.remote.iter())));
    }
    let (mut all, mut numbers) = (Vec::<Series>::new(), FxHashMap::default());
    for process in processes {
        let rank = process.rank();
        for (own, position) in process.series.iter_mut().zip(0..) {
            let Some((group, group_rank)) =
                groups.get(&own.comm).and_then(|group| Some((group, group.group_rank(rank)?)))
            else {
                continue;
            };
            let number = *numbers.entry((own.comm, own.persistent)).or_insert_with(|| {
                all.push(Series { group: group.clone(), own: vec![None; group.members.len()] });
                all.len() as u32 - 1
            });
            all[number as usize].own[group_rank as usize] = Some(position);
            own.group_rank = Some((number, group_rank));
        }
    }
    all
}
