//! Passes through a stretch of code that took far longer than usual, on one rank alone.
//!
//! A trace cannot tell the system's noise from work that the program does only now and then. So
//! a pass is left out if it is slow on most ranks, or in most runs.

use super::breakdown::Breakdown;
use super::legend::{Legend, Stretch};
use super::pieces::{Kind, Lane};
use super::{HoldUp, RunTiming, Time};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;

const FEWEST_PASSES: usize = 10;
const SHORTEST_HOLD_UP: u64 = 1_000_000;
/// In median absolute deviations: about seven standard deviations of a normal distribution.
const DEVIATIONS: u64 = 10;
/// A pass that is slow more often than once in this many is the program's habit.
const RARITY: usize = 10;
const MOST_LISTED: usize = 100;

pub struct Outlier {
    stretch: Stretch,
    pass: u64,
    start: u64,
    nanos: u64,
    usual: u64,
}

pub fn outliers(lane: &Lane) -> Vec<Outlier> {
    let computing = || lane.pieces.iter().filter(|piece| piece.kind == Kind::Compute);
    let mut passes: FxHashMap<u32, Vec<(u64, u64)>> = computing()
        .filter(|piece| piece.end - piece.start >= SHORTEST_HOLD_UP)
        .map(|piece| (piece.stretch, Vec::new()))
        .collect();
    for piece in computing() {
        passes.entry(piece.stretch).and_modify(|passes| passes.push((piece.start, piece.end - piece.start)));
    }
    let mut outliers = Vec::new();
    for (stretch, passes) in passes.into_iter().filter(|(_, passes)| passes.len() >= FEWEST_PASSES) {
        let usual = median(passes.iter().map(|&(_, nanos)| nanos));
        let deviation = median(passes.iter().map(|&(_, nanos)| nanos.abs_diff(usual)));
        let limit = usual.saturating_add(usual.max(SHORTEST_HOLD_UP).max(deviation.saturating_mul(DEVIATIONS)));
        let slow = || passes.iter().zip(1..).filter(|&(&(_, nanos), _)| nanos > limit);
        if slow().count() <= passes.len() / RARITY {
            let stretch = lane.stretches[stretch as usize];
            outliers.extend(slow().map(|(&(start, nanos), pass)| Outlier { stretch, pass, start, nanos, usual }));
        }
    }
    outliers
}

fn median(values: impl Iterator<Item = u64>) -> u64 {
    let mut values: Vec<u64> = values.collect();
    let middle = values.len() / 2;
    *values.select_nth_unstable(middle).1
}

pub fn hold_ups(ranks: &[Breakdown], legend: &Legend, start: u64) -> Vec<HoldUp> {
    let mut all: Vec<(u32, &Outlier)> =
        ranks.iter().zip(0..).flat_map(|(it, rank)| it.outliers.iter().map(move |outlier| (rank, outlier))).collect();
    let (mut runners, mut slow) = (FxHashMap::default(), FxHashMap::default());
    ranks.iter().flat_map(|rank| rank.stretches.keys()).for_each(|stretch| *runners.entry(stretch).or_insert(0) += 1);
    all.iter().for_each(|(_, it)| *slow.entry((it.stretch, it.pass)).or_insert(0) += 1);
    all.retain(|(_, it)| !is_common(slow[&(it.stretch, it.pass)], runners[&it.stretch]));
    all.sort_by_key(|&(rank, it)| (Reverse(it.nanos - it.usual), rank, it.start));
    let describe = |(rank, it): (u32, &Outlier)| HoldUp {
        rank,
        code: legend.code(it.stretch),
        pass: it.pass,
        start: Time(it.start - start),
        seconds: Time(it.nanos),
        usual: Time(it.usual),
    };
    all.into_iter().take(MOST_LISTED).map(describe).collect()
}

/// Drops the hold-ups that most of these runs of one setting have in common.
pub fn drop_recurring(runs: &mut [RunTiming], setting: &[usize]) {
    let key = |hold_up: &HoldUp| (hold_up.rank, hold_up.pass, hold_up.code.description.clone());
    let mut seen = FxHashMap::default();
    setting.iter().flat_map(|&run| &runs[run].noise).for_each(|hold_up| *seen.entry(key(hold_up)).or_insert(0) += 1);
    for &run in setting {
        runs[run].noise.retain(|hold_up| !is_common(seen[&key(hold_up)], setting.len()));
    }
}

fn is_common(cases: usize, all: usize) -> bool {
    cases > 1 && 2 * cases >= all
}
