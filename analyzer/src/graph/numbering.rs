//! Gives the vertices of each segment the numbers and logical times that they have in the graph of the whole run.

use super::{EventGraph, Lane, VertexKind};
use crate::matching::{Run, segments};
use crate::store::RunFolder;
use crate::{Error, VertexId};

#[derive(Clone, Default)]
pub struct Numbering {
    /// By rank. Empty for a run that is read whole.
    ranks: Vec<LaneState>,
    is_complete: bool,
}

/// The number of a lane's next vertex, and the earliest logical time that it can have.
#[derive(Clone, Copy, Default)]
struct LaneState {
    number: u64,
    time: u64,
}

/// The graph of a run or of one of its segments.
pub struct NumberedGraph<'a> {
    pub run: &'a Run,
    pub graph: EventGraph,
    /// Of the whole run.
    pub is_complete: bool,
    /// By lane, the number of its first vertex.
    firsts: Vec<u64>,
    /// By vertex, since `earliest`.
    times: Vec<u32>,
    earliest: u64,
}

impl Numbering {
    /// It reads a long run through, to learn the lengths of its lanes.
    pub fn of(folder: &RunFolder) -> Result<Self, Error> {
        let count = |it: &mut Self, run: Run| {
            it.is_complete = run.is_complete();
            if run.goes_on || run.is_resumed() {
                it.ranks.resize(folder.traces.len(), LaneState::default());
                EventGraph::of(&run)
                    .lanes
                    .iter()
                    .for_each(|lane| it.ranks[lane.rank.index()].number += lane.vertices.len() as u64);
            }
            Ok::<_, Error>(())
        };
        let mut numbering =
            if folder.is_long() { segments::fold_one(folder, Self::default, count)? } else { Self::default() };
        numbering.ranks.iter_mut().fold(0, |before, lane| before + std::mem::replace(&mut lane.number, before));
        Ok(numbering)
    }

    /// Takes the whole run, or its segments in order.
    pub fn next<'a>(&mut self, run: &'a Run) -> NumberedGraph<'a> {
        let graph = EventGraph::of(run);
        let own = |lane: &Lane| self.ranks.get(lane.rank.index()).copied();
        let starts = graph
            .lanes
            .iter()
            .map(|lane| own(lane).unwrap_or(LaneState { number: lane.vertices.start as u64, time: 0 }));
        let (firsts, starts): (Vec<u64>, Vec<u64>) = starts.map(|it| (it.number, it.time)).unzip();
        let earliest = starts.iter().copied().min().unwrap_or(0);
        let times = graph.logical_times_after(&Vec::from_iter(starts.iter().map(|start| (start - earliest) as u32)));
        for lane in &graph.lanes {
            if let Some(state) = self.ranks.get_mut(lane.rank.index()) {
                state.number += lane.vertices.len() as u64;
                state.time = earliest + u64::from(times[lane.vertices.end - 1]) + 1;
            }
        }
        let is_complete = if self.ranks.is_empty() { run.is_complete() } else { self.is_complete };
        NumberedGraph { run, graph, is_complete, firsts, times, earliest }
    }
}

impl NumberedGraph<'_> {
    /// Each with its position among those of the whole run.
    pub fn lanes(&self) -> impl Iterator<Item = (usize, &Lane)> {
        let is_resumed = self.run.is_resumed();
        self.graph
            .lanes
            .iter()
            .enumerate()
            .map(move |(place, lane)| (if is_resumed { lane.rank.index() } else { place }, lane))
    }

    pub fn number(&self, vertex: usize) -> u64 {
        let lane = Lane::holding(&self.graph.lanes, vertex);
        self.firsts[lane] + (vertex - self.graph.lanes[lane].vertices.start) as u64
    }

    pub fn logical_time(&self, vertex: usize) -> u64 {
        self.earliest + u64::from(self.times[vertex])
    }

    /// By their numbers, to each vertex of the lane from the one before it.
    pub fn program_edges(&self, lane: &Lane) -> impl Iterator<Item = [u64; 2]> + use<> {
        let first = self.number(lane.vertices.start);
        (first + u64::from(!self.run.is_resumed())..first + lane.vertices.len() as u64).map(|to| [to - 1, to])
    }

    /// By their numbers, from each send of the lane to its receive.
    pub fn message_edges(&self, lane: &Lane) -> impl Iterator<Item = [u64; 2]> {
        let sends = lane.vertices.clone().filter(|&it| self.graph.vertices[it].kind == VertexKind::Send);
        sends.filter_map(|send| {
            Some([send, self.graph.vertices[send].partner.map(VertexId::index)?].map(|it| self.number(it)))
        })
    }
}
