//! Sorts out the blocks of memory that several touches share between two meetings of all ranks.

use super::touches::{Side, Touch};
use crate::EventId;
use crate::matching::series::Series;
use crate::matching::{Op, Process};
use racetrace_trace::CollectiveKind::{Allgather, Allreduce, Alltoall, Barrier, Fence, FreeWindow};
use rayon::prelude::*;

/// One block of a touch.
#[derive(Clone, Copy)]
pub struct Piece {
    pub start: u64,
    pub end: u64,
    /// A position in the job's touches.
    pub touch: u32,
}

/// The pieces of one rank's memory, in clusters that overlap each other nowhere, and each cluster by turn.
#[derive(Default)]
pub struct Clusters {
    pieces: Vec<Piece>,
    ends: Vec<usize>,
}

impl Clusters {
    /// By owner.
    pub(super) fn of(touches: &[Touch], processes: &[Process], series: &[Series]) -> Vec<Self> {
        let is_plain = processes.iter().all(|process| process.threads <= 1);
        let meetings = Vec::from_iter(
            processes.iter().map(|it| if is_plain { meetings(it, series, processes.len()) } else { Vec::new() }),
        );
        let mut owned = vec![Vec::new(); processes.len()];
        for (touch, position) in touches.iter().zip(0..) {
            let phase =
                |rank: racetrace_trace::Rank, call| meetings[rank.index()].partition_point(|&it| it < call) as u32;
            let last = touch.end.map_or(u32::MAX, |(rank, call)| phase(rank, call));
            owned[touch.owner.index()].push((phase(touch.rank, touch.post(processes)), last, position));
        }
        owned.into_par_iter().map(|phases| Self::of_owner(phases, touches, processes)).collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = &[Piece]> {
        [0].iter().chain(&self.ends).zip(&self.ends).map(|(&start, &end)| &self.pieces[start..end])
    }

    /// `phases` has the first and the last phase of each touch, and its position.
    fn of_owner(mut phases: Vec<(u32, u32, u32)>, touches: &[Touch], processes: &[Process]) -> Self {
        let (mut clusters, mut pieces) = (Self::default(), Vec::new());
        phases.sort_unstable();
        for group in overlapping(&mut phases, |it| (it.0.into(), u64::from(it.1) + 1)) {
            pieces.clear();
            for &(.., touch) in &*group {
                pieces.extend(touches[touch as usize].ranges(processes).map(|it| Piece {
                    start: it.start,
                    end: it.end,
                    touch,
                }));
            }
            pieces.retain(|piece| piece.start < piece.end);
            pieces.sort_unstable_by_key(|piece| piece.start);
            for cluster in overlapping(&mut pieces, |piece| (piece.start, piece.end)).filter(|it| it.len() > 1) {
                let all = || cluster.iter().map(|piece| &touches[piece.touch as usize]);
                if all().any(|it| !it.is_read())
                    && all().any(|it| matches!(it.op, Op::Access(_)) || it.side == Side::OwnWindow)
                {
                    cluster
                        .sort_unstable_by_key(|piece| (touches[piece.touch as usize].turn, piece.touch, piece.start));
                    clusters.pieces.extend_from_slice(cluster);
                    clusters.ends.push(clusters.pieces.len());
                }
            }
        }
        clusters
    }
}

/// The calls that no rank leaves before all have entered theirs.
fn meetings(process: &Process, series: &[Series], ranks: usize) -> Vec<EventId> {
    let is_meeting = |&part: &crate::PartId| {
        let (own, collective) = (&process[part], process.collective(part));
        let group = process.series[own.series as usize].group_rank.map(|it| &series[it.0 as usize].group);
        matches!(collective.kind, Barrier | Allgather | Allreduce | Alltoall | Fence | FreeWindow)
            && collective.hears_only.is_none()
            && process.request(Op::Part(part)).is_none()
            && group.is_some_and(|group| group.members.len() == ranks && !group.is_inter())
    };
    process.part_ids().filter(is_meeting).map(|part| process[part].span.post).collect()
}

/// Cuts items that are sorted by their starts wherever one starts after all before it have ended.
fn overlapping<T>(mut items: &mut [T], span: impl Fn(&T) -> (u64, u64)) -> impl Iterator<Item = &mut [T]> {
    std::iter::from_fn(move || {
        let mut end = span(items.first()?).1;
        let overlaps = |item: &&T| {
            let own = span(item);
            let is_inside = own.0 < end;
            end = end.max(own.1);
            is_inside
        };
        let length = 1 + items[1..].iter().take_while(overlaps).count();
        items.split_off_mut(..length)
    })
}
