//! Pairs the lanes of two runs, and finds where each pair first differs.

use crate::digest::Digest;
use crate::graph::{EventGraph, Lane};
use bincode::{Decode, Encode};
use rustc_hash::FxHashMap;

/// A run's lanes, each with a key that its counterpart in another run shares. Thread numbers
/// follow timing, so a lane is known by its lineage or its first vertex.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Outline {
    pub lanes: Vec<Lane>,
    pub keys: Vec<u64>,
    pub is_complete: bool,
}

/// Two lanes that stand for the same thread. One is absent if its run has no such thread.
#[derive(Clone, Copy, Debug)]
pub struct Pair<'a> {
    pub lanes: [Option<&'a Lane>; 2],
    /// How many vertices of each can be compared: all, unless a run was cut short.
    pub lengths: [usize; 2],
}

impl Outline {
    pub fn of(graph: &EventGraph, is_complete: bool) -> Self {
        let mut seen: FxHashMap<u64, u64> = FxHashMap::default();
        let key = |lane: &Lane| {
            let by_lineage = lane.lineage.map(|lineage| Digest(lineage).with(lane.rank.0));
            let first = by_lineage.unwrap_or(Digest(graph.vertices[lane.vertices.start].identity)).with(lane.job.0);
            let twins = seen.entry(first.0).or_default();
            *twins += 1;
            first.with(*twins).0
        };
        Self { keys: graph.lanes.iter().map(key).collect(), lanes: graph.lanes.clone(), is_complete }
    }

    /// For a segment, which has at most one lane for each rank.
    pub(crate) fn by_rank(graph: &EventGraph, is_complete: bool) -> Self {
        Self {
            keys: graph.lanes.iter().map(|lane| lane.rank.0.into()).collect(),
            lanes: graph.lanes.clone(),
            is_complete,
        }
    }

    pub fn pairs<'a>(&'a self, other: &'a Self) -> Vec<Pair<'a>> {
        let mut theirs: FxHashMap<u64, &Lane> = other.keys.iter().copied().zip(&other.lanes).collect();
        let mut lanes: Vec<_> =
            self.keys.iter().zip(&self.lanes).map(|(key, own)| [Some(own), theirs.remove(key)]).collect();
        for &lane in other.keys.iter().filter_map(|key| theirs.get(key)) {
            // Threads of one rank that are left over have differed from their first vertex on.
            let is_fellow =
                |own: &Lane| (own.job, own.rank) == (lane.job, lane.rank) && self.is_complete && other.is_complete;
            let rank_starts = self.lanes.partition_point(|own| (own.job, own.rank) < (lane.job, lane.rank));
            let mut fellows = lanes[rank_starts..].iter_mut().take_while(|pair| pair[0].is_some_and(is_fellow));
            match fellows.find(|pair| pair[1].is_none()) {
                Some(pair) => pair[1] = Some(lane),
                None => lanes.push([None, Some(lane)]),
            }
        }
        let pair = |lanes: [Option<&'a Lane>; 2]| {
            let [own, theirs] = lanes.map(|lane| lane.map_or(0, |lane| lane.certain));
            let whole = lanes.map(|lane| lane.map_or(0, |lane| lane.vertices.len()));
            Pair { lanes, lengths: if self.is_complete && other.is_complete { whole } else { [own.min(theirs); 2] } }
        };
        lanes.into_iter().map(pair).collect()
    }
}

impl Pair<'_> {
    /// The vertices of one side that can be compared.
    pub fn compared(&self, side: usize) -> std::ops::Range<usize> {
        let start = self.lanes[side].map_or(0, |lane| lane.vertices.start);
        start..start + self.lengths[side]
    }

    /// How many vertices the lanes share before they differ, if they do.
    pub fn first_difference(&self, is_same: impl Fn(usize, usize) -> bool) -> Option<usize> {
        let shared = self.compared(0).zip(self.compared(1)).take_while(|&(own, theirs)| is_same(own, theirs)).count();
        (shared < self.lengths[0].max(self.lengths[1])).then_some(shared)
    }
}
