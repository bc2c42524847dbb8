//! Logical time for drawing. Unlike the kernel's, it lines up the parts of each collective over
//! all ranks, so that what follows a barrier is drawn to the right of it.

use super::{OtherEnd, Spot, Stretch};
use crate::graph::{Vertex, VertexKind};
use racetrace_trace::JobId;

pub(super) fn is_meeting(vertex: &Vertex) -> bool {
    vertex.is_global && matches!(vertex.kind, VertexKind::Barrier | VertexKind::Collective)
}

/// Sets each event's `step`. `meetings` has, for each event that is one, its job and how many its lane had before.
pub(super) fn number(stretches: &mut [Stretch], meetings: &[Vec<Option<(JobId, usize)>>]) {
    let mut done = vec![0; stretches.len()];
    let earliest = |stretches: &[Stretch], row: usize, index: usize| {
        index.checked_sub(1).map_or(0, |previous| stretches[row].events[previous].step + 1)
    };
    loop {
        let pending: Vec<usize> = (0..stretches.len()).filter(|&row| done[row] < stretches[row].events.len()).collect();
        let Some(&first) = pending.first() else { return };
        let mut moved = false;
        for &row in &pending {
            while done[row] < stretches[row].events.len() && meetings[row][done[row]].is_none() {
                let sent = match send_of(&stretches[row], done[row]) {
                    Some(send) if send.index >= done[send.row] => break,
                    Some(send) => stretches[send.row].events[send.index].step + 1,
                    None => 0,
                };
                stretches[row].events[done[row]].step = earliest(stretches, row, done[row]).max(sent);
                (done[row], moved) = (done[row] + 1, true);
            }
        }
        if moved {
            continue;
        }
        // A collective need not hold its members back, so it goes ahead with those that have arrived.
        // Without one, the lanes wait in a cycle that only a wrong pairing between threads can make.
        let meeting = |&row: &usize| meetings[row][done[row]];
        let released: Vec<usize> = match pending.iter().filter_map(meeting).min() {
            Some(next) => pending.iter().copied().filter(|row| meeting(row) == Some(next)).collect(),
            None => vec![first],
        };
        let step = released.iter().map(|&row| earliest(stretches, row, done[row])).max().unwrap_or(0);
        for row in released {
            stretches[row].events[done[row]].step = step;
            done[row] += 1;
        }
    }
}

fn send_of(stretch: &Stretch, index: usize) -> Option<Spot> {
    let event = &stretch.events[index];
    match (event.kind, event.message.as_ref()?.other_end) {
        (VertexKind::Receive, OtherEnd::At(send)) => Some(send),
        _ => None,
    }
}
