//! Follows each wait back to a thread that was not waiting itself, and to the code that made it late.

use super::breakdown::{Breakdown, Release, Waits};
use super::cover::{CoverCursor, partition_point_near};
use super::legend::Stretch;
use super::pieces::ThreadPieces;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// A time throughout which some thread was waiting for this one.
#[derive(Clone, Copy)]
pub struct Episode {
    start: u64,
    end: u64,
    /// The waiting that this thread's own work caused meanwhile, over all waiters.
    nanos: f64,
}

struct Account<'a> {
    own_waits: CoverCursor<'a, Release>,
    /// Latest first.
    episodes: Vec<Episode>,
    /// The waits for this thread that reach back into waits of its own: each one's start, and the
    /// bits of its weight, which is how many threads it stands for.
    reaching_back: BinaryHeap<(u64, u64)>,
    weight: f64,
}

impl<'a> Account<'a> {
    fn open(own_waits: &'a Waits) -> Self {
        Self { own_waits: own_waits.cursor(), episodes: Vec::new(), reaching_back: BinaryHeap::new(), weight: 0.0 }
    }

    /// The waiting of others that a wait of this thread passed on. Call it for the latest wait first.
    fn passed_on(&mut self, start: u64, end: u64) -> f64 {
        let mut nanos = 0.0;
        while let Some(&(from, weight)) = self.reaching_back.peek().filter(|&&(from, _)| from >= start) {
            self.reaching_back.pop();
            self.weight = if self.reaching_back.is_empty() { 0.0 } else { self.weight - f64::from_bits(weight) };
            nanos += f64::from_bits(weight) * end.saturating_sub(from) as f64;
        }
        nanos + self.weight * (end - start) as f64
    }

    fn charge(&mut self, start: u64, end: u64, weight: f64) {
        let working = self.own_waits.outside(start, end);
        if working < end - start {
            self.reaching_back.push((start, weight.to_bits()));
            self.weight += weight;
        }
        let nanos = weight * working as f64;
        match self.episodes.last_mut() {
            Some(later) if end > later.start => {
                (later.start, later.nanos) = (later.start.min(start), later.nanos + nanos)
            }
            _ => self.episodes.push(Episode { start, end, nanos }),
        }
    }
}

/// By rank and thread, latest first.
pub fn episodes(ranks: &[Breakdown]) -> Vec<Vec<Vec<Episode>>> {
    let mut order = Vec::new();
    for (breakdown, rank) in ranks.iter().zip(0_u32..) {
        for (waits, thread) in breakdown.waits.iter().zip(0_u32..) {
            let all = waits.intervals().iter().zip(0_u32..);
            order.extend(all.map(|(wait, position)| Reverse((wait.label.time, rank, thread, position))));
        }
    }
    // A wait can be passed on only to waits that end later, so those come first.
    order.par_sort_unstable();
    let mut accounts: Vec<Vec<Account>> = ranks.iter().map(|it| it.waits.iter().map(Account::open).collect()).collect();
    for Reverse((time, rank, thread, position)) in order {
        let wait = &ranks[rank as usize].waits[thread as usize].intervals()[position as usize];
        let length = wait.end - wait.start;
        let weight = 1.0 + accounts[rank as usize][thread as usize].passed_on(wait.start, wait.end) / length as f64;
        let (rank, thread) = (wait.label.rank.index(), wait.label.thread.index());
        if let Some(account) = accounts[rank].get_mut(thread) {
            account.charge(time - length, time, weight);
        }
    }
    accounts.into_iter().map(|threads| threads.into_iter().map(|account| account.episodes).collect()).collect()
}

/// What a pass through each stretch usually takes on the rank that is fastest at it. Code
/// that only one rank runs is left out, since all of it is extra.
pub fn baselines(ranks: &[Breakdown]) -> FxHashMap<Stretch, u64> {
    let mut fastest: FxHashMap<Stretch, (u64, u32)> = FxHashMap::default();
    for (&stretch, &usual) in ranks.iter().flat_map(|rank| &rank.usual) {
        let (least, runners) = fastest.entry(stretch).or_insert((u64::MAX, 0));
        *least = (*least).min(usual);
        *runners += 1;
    }
    fastest.into_iter().filter(|(_, (_, runners))| *runners > 1).map(|(stretch, (least, _))| (stretch, least)).collect()
}

/// The nanoseconds of blame for each of the lane's stretches.
///
/// The code that ran while the others waited need not be what made this thread late. So the blame
/// goes to the latest passes that exceeded their baseline, and only what these do not explain goes
/// to whatever ran during the episode.
pub fn on_stretches(
    lane: &ThreadPieces,
    waits: &Waits,
    episodes: &[Episode],
    baselines: &FxHashMap<Stretch, u64>,
) -> Vec<f64> {
    let baselines: Vec<u64> = lane.stretches.iter().map(|it| baselines.get(it).copied().unwrap_or(0)).collect();
    let mut blame = vec![0.0; lane.stretches.len()];
    let (mut waits, mut begun) = (waits.cursor(), 0);
    let earlier_ends = episodes.iter().skip(1).map(|episode| episode.end).chain([0]);
    for (episode, earlier_end) in episodes.iter().zip(earlier_ends) {
        let lateness = waits.outside(episode.start, episode.end);
        if lateness == 0 {
            continue;
        }
        begun = partition_point_near(&lane.pieces, begun, |piece| piece.start < episode.end);
        let before_end = &lane.pieces[..begun];
        let weight = episode.nanos / lateness as f64;
        let (mut unexplained, mut slack) = (lateness, 0);
        for piece in before_end.iter().rev().take_while(|piece| piece.end > earlier_end) {
            let working = waits.outside(piece.start, piece.end);
            let excess = working.saturating_sub(baselines[piece.stretch as usize]).min(unexplained);
            blame[piece.stretch as usize] += weight * excess as f64;
            unexplained -= excess;
            // Whatever made it late before it had time to spare is no longer the cause.
            slack += if piece.end <= episode.start { piece.end - piece.start - working } else { 0 };
            if unexplained == 0 || slack >= lateness {
                break;
            }
        }
        let weight = weight * unexplained as f64 / lateness as f64;
        for piece in before_end.iter().rev().take_while(|piece| unexplained > 0 && piece.end > episode.start) {
            let working = waits.outside(piece.start.max(episode.start), piece.end.min(episode.end));
            blame[piece.stretch as usize] += weight * working as f64;
        }
    }
    blame
}
