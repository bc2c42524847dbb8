//! The critical path: back from the last rank to finish, changing to the cause at each wait.

use super::breakdown::Breakdown;
use super::cover::Cover;
use super::pieces::ThreadPieces;

/// By rank and thread, the times at which the path runs there.
pub fn path(ranks: &[Breakdown]) -> Vec<Vec<Cover>> {
    let mut path: Vec<Vec<Cover>> =
        ranks.iter().map(|rank| rank.waits.iter().map(|_| Cover::default()).collect()).collect();
    // The waits that the path has not passed yet. None is followed twice, so the walk ends.
    let mut left: Vec<Vec<_>> = ranks.iter().map(|rank| rank.waits.iter().map(Cover::intervals).collect()).collect();
    let ends = ranks.iter().enumerate().filter_map(|(rank, it)| Some((it.wall.as_ref()?.end, rank)));
    let Some((mut time, mut rank)) = ends.max() else { return path };
    let (mut thread, mut legs) = (0, Vec::new());
    loop {
        let waits = &mut left[rank][thread];
        // A thread that was at work again when the cause came has lost nothing that matters.
        let holding = waits.iter().rposition(|wait| {
            let is_known = (wait.label.thread.index()) < ranks[wait.label.rank.index()].waits.len();
            wait.end <= time && wait.end == wait.label.time && is_known
        });
        let Some(position) = holding else { break };
        let wait = waits[position];
        *waits = &waits[..position];
        legs.push((rank, thread, wait.end, time));
        (rank, thread, time) = (wait.label.rank.index(), wait.label.thread.index(), wait.end);
    }
    legs.push((rank, thread, 0, time));
    legs.into_iter().rev().for_each(|(rank, thread, start, end)| path[rank][thread].add(start, end, ()));
    path
}

/// The nanoseconds of the path in each of the lane's stretches.
pub fn on_stretches(lane: &ThreadPieces, path: &Cover) -> Vec<f64> {
    let (mut nanos, mut path) = (vec![0.0; lane.stretches.len()], path.cursor());
    lane.pieces.iter().for_each(|piece| nanos[piece.stretch as usize] += path.within(piece.start, piece.end) as f64);
    nanos
}
