//! Lamport's clock on the event graph.

use super::{EventGraph, Lane, VertexKind};
use crate::causality::{LaneStep, Lanes, schedule};

const UNSET: u32 = u32::MAX;

impl EventGraph {
    /// By vertex. A lane starts at 0, a receive follows its send, and each vertex takes one tick.
    pub fn logical_times(&self) -> Vec<u32> {
        self.annex.as_ref().map_or_else(|| self.logical_times_after(&[]), |annex| annex.logical_times.clone())
    }

    /// For a segment. `starts` has, by lane, the earliest time of its first vertex.
    pub(super) fn logical_times_after(&self, starts: &[u32]) -> Vec<u32> {
        let next = self.lanes.iter().map(|lane| lane.vertices.start).collect();
        let mut clock = LamportClock { graph: self, starts, times: vec![UNSET; self.vertices.len()], next };
        // A cycle here is one of happens-before too, which reports it. Its last receive ignores its send.
        let _cycles = schedule(&mut clock);
        clock.times
    }
}

struct LamportClock<'a> {
    graph: &'a EventGraph,
    starts: &'a [u32],
    times: Vec<u32>,
    /// By lane, its first vertex that has no time.
    next: Vec<usize>,
}

impl Lanes for LamportClock<'_> {
    type Position = usize;

    fn count(&self) -> usize {
        self.next.len()
    }

    fn position(&self, lane: usize) -> Option<usize> {
        Some(self.next[lane]).filter(|&next| next < self.graph.lanes[lane].vertices.end)
    }

    fn advance(&mut self, lane: usize, waived: &[LaneStep<usize>]) -> Result<(), LaneStep<usize>> {
        let (lanes, times) = (&self.graph.lanes, &mut self.times);
        for at in self.next[lane]..lanes[lane].vertices.end {
            let vertex = &self.graph.vertices[at];
            let send = vertex.partner.filter(|_| vertex.kind == VertexKind::Receive).map(|send| send.index());
            let send = send.filter(|&send| waived.iter().all(|waived| waived.position != send));
            if let Some(send) = send.filter(|&send| times[send] == UNSET) {
                return Err(LaneStep { lane: Lane::holding(lanes, send), position: send });
            }
            let previous = (at > lanes[lane].vertices.start).then(|| times[at - 1]);
            times[at] = previous.max(send.map(|send| times[send])).map_or(0, |time| time + 1);
            times[at] = times[at].max(self.starts.get(lane).copied().unwrap_or(0));
            self.next[lane] = at + 1;
        }
        Ok(())
    }
}
