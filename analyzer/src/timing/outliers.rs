//! The passes through a stretch of code that took one thread far longer than usual.

use super::legend::Stretch;
use super::pieces::{Piece, ThreadPieces};
use bincode::{Decode, Encode};

const FEWEST_PASSES: usize = 10;
const SHORTEST_HOLD_UP: u64 = 1_000_000;
/// In median absolute deviations: about seven standard deviations of a normal distribution.
const DEVIATIONS: u64 = 10;
/// A pass that is slow more often than once in this many is the program's habit.
const RARITY: usize = 10;

#[derive(Clone, Copy, Debug, Encode, Decode)]
pub struct Outlier {
    pub stretch: Stretch,
    pub pass: u64,
    pub start: u64,
    pub nanos: u64,
    pub usual: u64,
}

/// The longest that a pass through one stretch may take without being an outlier.
pub struct Limit {
    usual: u64,
    most: u64,
}

impl Limit {
    /// `None` if the stretch has no outliers.
    pub fn of(passes: &[u64], usual: u64) -> Option<Self> {
        if passes.len() < FEWEST_PASSES || passes.iter().all(|&nanos| nanos < SHORTEST_HOLD_UP) {
            return None;
        }
        let deviation = low_median(&mut passes.iter().map(|nanos| nanos.abs_diff(usual)).collect::<Vec<_>>());
        let most = usual.saturating_add(usual.max(SHORTEST_HOLD_UP).max(deviation.saturating_mul(DEVIATIONS)));
        let slow = passes.iter().filter(|&&nanos| nanos > most).count();
        (1..=passes.len() / RARITY).contains(&slow).then_some(Self { usual, most })
    }
}

/// `limits` is by stretch.
pub fn outliers(lane: &ThreadPieces, limits: &[Option<Limit>]) -> Vec<Outlier> {
    let mut passes = vec![0; limits.len()];
    let outlier = |piece: &Piece| {
        let (number, nanos) = (piece.stretch as usize, piece.end - piece.start);
        let &Limit { usual, most } = limits[number].as_ref()?;
        passes[number] += 1;
        let (stretch, pass) = (lane.stretches[number], passes[number]);
        (nanos > most).then_some(Outlier { stretch, pass, start: piece.start, nanos, usual })
    };
    lane.pieces.iter().filter_map(outlier).collect()
}

/// The lower of two middle values. It reorders `values`, which must not be empty.
pub fn low_median(values: &mut [u64]) -> u64 {
    *values.select_nth_unstable((values.len() - 1) / 2).1
}
