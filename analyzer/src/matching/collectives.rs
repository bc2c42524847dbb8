//! Joins the ranks' parts into collectives, and tells whose data reaches whom in each.
//!
//! All members post the collectives of a communicator in one order. Persistent collectives may be
//! started in any order, so each is a series of its own.

use super::{Job, Process};
use crate::PartId;
use racetrace_trace::{Collective, CollectiveKind, CommId, Rank, Ranks};
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::Arc;

/// The members of a communicator. Each has a group rank: its local rank, counted on through the second
/// group of an intercommunicator.
pub struct Group {
    pub members: Vec<Rank>,
    /// The size of the first group.
    split: u32,
    group_ranks: FxHashMap<Rank, u32>,
}

pub(super) struct Series {
    group: Arc<Group>,
    /// By group rank, a position in that process's `series`.
    own: Vec<Option<u32>>,
}

/// One rank's side of a series.
pub(super) struct OwnSeries {
    pub comm: CommId,
    /// Zero, or k for the communicator's k-th persistent collective.
    pub persistent: u32,
    pub parts: Vec<PartId>,
    /// The job's series and this rank's group rank there. `None` if no trace defines the communicator.
    pub group_rank: Option<(u32, u32)>,
}

/// One collective, as one of its members sees it.
#[derive(Clone, Copy)]
pub struct Instance<'a> {
    job: &'a Job,
    series: &'a Series,
    /// With `ordinal`, names the collective within the job.
    pub series_number: u32,
    pub ordinal: u32,
    pub group_rank: u32,
    /// That member's arguments.
    collective: &'a Collective,
}

/// The group ranks whose posts a part cannot complete without.
pub enum Contributors<'a> {
    /// Always starts at the first group rank of a group. It may be empty.
    Range(Range<u32>),
    Root(u32),
    Listed(&'a Ranks),
}

impl Group {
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
    fn opposite(&self, group_rank: u32) -> Range<u32> {
        let is_inter = (self.split as usize) < self.members.len();
        self.side(if is_inter && group_rank < self.split { self.split } else { 0 })
    }
}

impl Job {
    /// `None` if the communicator is unknown.
    #[inline(always)]
    pub fn instance(&self, process: &Process, part: PartId) -> Option<Instance<'_>> {
        let (series_number, group_rank) = process.series[process[part].series as usize].group_rank?;
        let series = &self.series[series_number as usize];
        let (ordinal, collective) = (process[part].ordinal, self[process.rank()].collective(part));
        Some(Instance { job: self, series, series_number, ordinal, group_rank, collective })
    }
}

impl Process {
    /// Zero, or k if the part is a start of its communicator's k-th persistent collective.
    pub fn persistent_number(&self, part: PartId) -> u32 {
        self.series[self[part].series as usize].persistent
    }
}

impl<'a> Instance<'a> {
    pub fn group(&self) -> &'a Group {
        &self.series.group
    }

    /// `None` if that member never posted its part, as far as its trace tells.
    #[inline]
    pub fn part(&self, group_rank: u32) -> Option<(&'a Process, PartId)> {
        let own = self.series.own[group_rank as usize]?;
        let process = &self.job[self.group().members[group_rank as usize]];
        Some((process, *process.series[own as usize].parts.get(self.ordinal as usize)?))
    }

    /// Follows the flow of data alone: MPI does not promise that a collective synchronises more.
    #[inline]
    pub fn contributors(&self) -> Contributors<'a> {
        use CollectiveKind::*;
        let nobody = Contributors::Range(0..0);
        let (collective, group) = (self.collective, self.group());
        let is_root = collective.root.is_some_and(|root| root == group.members[self.group_rank as usize]);
        if let Some(ranks) = &collective.hears_only {
            return Contributors::Listed(ranks);
        }
        match collective.kind {
            Barrier | Allgather | Allreduce | Alltoall | ReduceScatter | SplitCommunicator => {
                Contributors::Range(group.opposite(self.group_rank))
            }
            Gather | Reduce if is_root => Contributors::Range(group.opposite(self.group_rank)),
            Broadcast | Scatter if !is_root => {
                collective.root.and_then(|root| group.group_rank(root)).map_or(nobody, Contributors::Root)
            }
            Scan | Exscan => Contributors::Range(group.side(self.group_rank).start..self.group_rank),
            _ => nobody,
        }
    }

    /// [`Self::contributors`], spelt out. It takes time in proportion to the group.
    pub fn contributing_ranks(&self) -> Vec<u32> {
        match self.contributors() {
            Contributors::Range(group_ranks) => group_ranks.collect(),
            Contributors::Root(group_rank) => vec![group_rank],
            Contributors::Listed(ranks) => ranks.iter().filter_map(|rank| self.group().group_rank(rank)).collect(),
        }
    }
}

pub(super) fn join(processes: &mut [Process]) -> Vec<Series> {
    let world = Group::new((0..processes.len() as u32).map(Rank), std::iter::empty());
    let mut groups = FxHashMap::from_iter([(CommId::WORLD, Arc::new(world))]);
    for defined in processes.iter().flat_map(|process| &process.trace.communicators) {
        groups.entry(defined.id).or_insert_with(|| Arc::new(Group::new(defined.local.iter(), defined.remote.iter())));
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
