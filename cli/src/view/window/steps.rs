//! Logical time for drawing. Unlike the kernel's, it lines up the parts of each collective over
//! all ranks, so that what follows a barrier is drawn to the right of it.

use super::{Glyph, Spot, Track};
use racetrace_analyzer::causality::{LaneStep, Lanes, schedule};
use racetrace_analyzer::graph::{Vertex, VertexKind};
use racetrace_trace::JobId;
use std::collections::HashMap;

pub(super) fn is_meeting(vertex: &Vertex) -> bool {
    vertex.is_global && matches!(vertex.kind, VertexKind::Barrier | VertexKind::Collective)
}

/// Sets each marker's `step`.
pub(super) fn number(tracks: &mut [Track]) {
    loop {
        let mut members: HashMap<_, Vec<Spot>> = HashMap::new();
        for (row, track) in tracks.iter().enumerate() {
            let parts = track.markers.iter().zip(0..).filter_map(|(marker, index)| Some((marker.meeting?, index)));
            parts.for_each(|(meeting, index)| members.entry(meeting).or_default().push(Spot { row, index }));
        }
        let cycles = schedule(&mut StepCounter { done: vec![0; tracks.len()], tracks, members });
        // A collective need not hold its members back, so a part in a cycle is one that went ahead of the others.
        // A cycle without one comes of a wrong pairing between threads.
        let ahead = cycles.iter().flatten().filter_map(|it| tracks[it.lane].markers[it.position].meeting.take());
        if ahead.count() == 0 {
            return;
        }
    }
}

struct StepCounter<'a> {
    tracks: &'a mut [Track],
    members: HashMap<(JobId, usize), Vec<Spot>>,
    /// By row, how many markers have their step.
    done: Vec<usize>,
}

impl Lanes for StepCounter<'_> {
    type Position = usize;

    fn count(&self) -> usize {
        self.tracks.len()
    }

    fn position(&self, row: usize) -> Option<usize> {
        Some(self.done[row]).filter(|&next| next < self.tracks[row].markers.len())
    }

    fn advance(&mut self, row: usize, waived: &[LaneStep<usize>]) -> Result<(), LaneStep<usize>> {
        while let Some(index) = self.position(row) {
            let (marker, own) = (&self.tracks[row].markers[index], [Spot { row, index }]);
            let parts = marker.meeting.map_or(&own[..], |meeting| &self.members[&meeting]);
            let previous = parts.iter().filter_map(|part| Some(Spot { index: part.index.checked_sub(1)?, ..*part }));
            let mut step = 0;
            for before in previous.chain(marker.far().filter(|_| marker.glyph == Glyph::Receive)) {
                let needed = LaneStep { lane: before.row, position: before.index };
                if before.index < self.done[before.row] {
                    step = step.max(self.tracks[before.row].markers[before.index].step + 1);
                } else if !waived.contains(&needed) {
                    return Err(needed);
                }
            }
            (self.tracks[row].markers[index].step, self.done[row]) = (step, index + 1);
        }
        Ok(())
    }
}
