//! Passes through a stretch of code that took far longer than usual, on one rank alone.
//!
//! A trace cannot tell the system's noise from work that the program does only now and then. So
//! a pass is left out if it is slow on most ranks, or in most runs.

use super::breakdown::Breakdown;
use super::legend::Legend;
use super::outliers::Outlier;
use super::{CodeSection, HoldUp, NoiseTotal, RunTiming, Time};
use racetrace_trace::Rank;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;

const MOST_LISTED: usize = 100;

/// All the hold-ups of a run, the longest first. [`settle`] then compares them with those of the other runs.
pub fn hold_ups(ranks: &[Breakdown], legend: &Legend, start: u64) -> Vec<HoldUp> {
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
    let describe = |(rank, it): (Rank, Outlier)| HoldUp {
        rank,
        code: codes.entry(it.stretch).or_insert_with(|| legend.code(it.stretch)).clone(),
        pass: it.pass,
        start: Time(it.start.saturating_sub(start)),
        seconds: Time(it.nanos),
        usual: Time(it.usual),
    };
    all.into_iter().map(describe).collect()
}

/// The same for one pass in all runs of a setting.
fn key(hold_up: &HoldUp) -> (Rank, u64, &CodeSection) {
    (hold_up.rank, hold_up.pass, &hold_up.code)
}

/// Gives each of these runs of one setting its noise: the hold-ups that most of them do not have in common.
pub fn settle(runs: &mut [RunTiming], setting: &[usize]) {
    let found: Vec<Vec<HoldUp>> = setting.iter().map(|&run| std::mem::take(&mut runs[run].hold_ups)).collect();
    let mut seen = FxHashMap::default();
    found.iter().flatten().for_each(|it| *seen.entry(key(it)).or_insert(0) += 1);
    for (&run, hold_ups) in setting.iter().zip(&found) {
        let own = || hold_ups.iter().filter(|it| !is_common(seen[&key(it)], setting.len()));
        let seconds = own().map(|it| Time(it.seconds.0 - it.usual.0)).sum();
        runs[run].noise_total = NoiseTotal { count: own().count() as u64, seconds };
        runs[run].noise = own().take(MOST_LISTED).cloned().collect();
    }
}

fn is_common(cases: usize, all: usize) -> bool {
    cases > 1 && 2 * cases >= all
}
