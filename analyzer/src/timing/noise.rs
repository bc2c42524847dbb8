//! Passes through a stretch of code that took far longer than usual, on one rank alone.
//!
//! A trace cannot tell the system's noise from work that the program does only now and then. So
//! a pass is left out if it is slow on most ranks, or in most runs.

use super::breakdown::Breakdown;
use super::legend::{Legend, Stretch};
use super::pieces::{Piece, ThreadPieces};
use super::{Code, HoldUp, NoiseTotal, RunTiming, Time};
use racetrace_trace::Rank;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;

const FEWEST_PASSES: usize = 10;
const SHORTEST_HOLD_UP: u64 = 1_000_000;
/// In median absolute deviations: about seven standard deviations of a normal distribution.
const DEVIATIONS: u64 = 10;
/// A pass that is slow more often than once in this many is the program's habit.
const RARITY: usize = 10;
const MOST_LISTED: usize = 100;

#[derive(Clone, Copy, Debug)]
pub struct Outlier {
    stretch: Stretch,
    pass: u64,
    start: u64,
    nanos: u64,
    usual: u64,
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

/// All the hold-ups of a run, until those of the setting's other runs are known.
#[derive(Clone, Debug, Default)]
pub struct HoldUps {
    /// Each with its rank; the longest first.
    all: Vec<(Rank, Outlier)>,
    codes: FxHashMap<Stretch, Code>,
    start: u64,
}

impl HoldUps {
    pub fn of(ranks: &[Breakdown], legend: &Legend, start: u64) -> Self {
        let mut all: Vec<(Rank, Outlier)> = ranks
            .iter()
            .zip(Rank::all())
            .flat_map(|(it, rank)| it.outliers.iter().map(move |&outlier| (rank, outlier)))
            .collect();
        let (mut runners, mut slow, mut codes) = (FxHashMap::default(), FxHashMap::default(), FxHashMap::default());
        ranks.iter().flat_map(|rank| rank.usual.keys()).for_each(|stretch| *runners.entry(stretch).or_insert(0) += 1);
        all.iter().for_each(|(_, it)| *slow.entry((it.stretch, it.pass)).or_insert(0) += 1);
        all.retain(|(_, it)| !is_common(slow[&(it.stretch, it.pass)], runners[&it.stretch]));
        all.sort_by_key(|&(rank, it)| (Reverse(it.nanos - it.usual), rank, it.start));
        for (_, it) in &all {
            codes.entry(it.stretch).or_insert_with(|| legend.code(it.stretch));
        }
        Self { all, codes, start }
    }

    /// The same for one pass in all runs of a setting.
    fn key(&self, &(rank, it): &(Rank, Outlier)) -> (Rank, u64, &str) {
        (rank, it.pass, &self.codes[&it.stretch].description)
    }

    fn describe(&self, &(rank, it): &(Rank, Outlier)) -> HoldUp {
        HoldUp {
            rank,
            code: self.codes[&it.stretch].clone(),
            pass: it.pass,
            start: Time(it.start - self.start),
            seconds: Time(it.nanos),
            usual: Time(it.usual),
        }
    }
}

/// Gives each of these runs of one setting its noise: the hold-ups that most of them do not have in common.
pub fn settle(runs: &mut [RunTiming], setting: &[usize]) {
    let found: Vec<HoldUps> = setting.iter().map(|&run| std::mem::take(&mut runs[run].hold_ups)).collect();
    let mut seen = FxHashMap::default();
    for hold_ups in &found {
        hold_ups.all.iter().for_each(|it| *seen.entry(hold_ups.key(it)).or_insert(0) += 1);
    }
    for (&run, hold_ups) in setting.iter().zip(&found) {
        let own = || hold_ups.all.iter().filter(|it| !is_common(seen[&hold_ups.key(it)], setting.len()));
        let seconds = own().map(|(_, it)| Time(it.nanos - it.usual)).sum();
        runs[run].noise_total = NoiseTotal { count: own().count() as u64, seconds };
        runs[run].noise = own().take(MOST_LISTED).map(|it| hold_ups.describe(it)).collect();
    }
}

fn is_common(cases: usize, all: usize) -> bool {
    cases > 1 && 2 * cases >= all
}
