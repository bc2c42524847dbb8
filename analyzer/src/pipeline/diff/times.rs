//! The times that changed by more than they vary between runs.

use super::calls::{Judge, Pair};
use super::significance;
use crate::pipeline::RunSummary;
use crate::symbols::Place;
use crate::timing::Spread;
use racetrace_trace::Nanos;

/// Two runs can agree closely by luck, and then say nothing of the spread.
pub const LEAST_TIMED_RUNS: usize = 3;
/// Runs that are recorded together share the state of the machine, so their spread is too small
/// a measure. A change must also be this share of the time itself, this share of the run, and this long.
const LEAST_SHARE: f64 = 0.1;
const LEAST_SHARE_OF_RUN: f64 = 0.05;
const LEAST_SECONDS: f64 = 0.02;

/// All but `Elapsed` are means over the ranks.
#[derive(Clone, Debug, PartialEq)]
pub enum Measure {
    /// From MPI_Init to MPI_Finalize, on the slowest rank.
    Elapsed,
    Compute,
    Mpi,
    Inside(String, Place),
    /// The computation that leads up to a call.
    Before(String, Place),
}

#[derive(Clone, Debug)]
pub struct TimeChange {
    pub measure: Measure,
    /// Before and after.
    pub seconds: [Spread; 2],
}

/// The elapsed, compute and MPI seconds of one run.
pub(super) type Totals = [f64; 3];

pub(super) fn totals(elapsed: f64, summary: &RunSummary) -> Totals {
    let mean = |sum: Nanos| sum.seconds() / summary.ranks.max(1) as f64;
    [elapsed, mean(summary.compute), mean(summary.inside_mpi)]
}

/// The totals, and then the sites with the largest change first. `totals` are by side and run.
pub(super) fn changes(judge: &Judge<'_>, pairs: &[Pair<'_>], totals: [&[Totals]; 2], ranks: usize) -> Vec<TimeChange> {
    let total = |which: usize| totals.map(|runs| Vec::from_iter(runs.iter().map(|run| run[which])));
    let elapsed = Spread::of(total(0).into_iter().flatten()).median;
    let change = |measure: Measure, samples: [Vec<f64>; 2]| {
        let seconds = samples.each_ref().map(|sample| Spread::of(sample.iter().copied()));
        let change = TimeChange { measure, seconds };
        let least = LEAST_SECONDS.max(LEAST_SHARE * seconds[0].median).max(LEAST_SHARE_OF_RUN * elapsed);
        (change.growth().abs() >= least && significance::differ(&samples)).then_some(change)
    };
    let measures = [Measure::Elapsed, Measure::Compute, Measure::Mpi].into_iter().enumerate();
    let mut changes = Vec::from_iter(measures.filter_map(|(which, measure)| change(measure, total(which))));
    let compute = changes.iter().find(|change| change.measure == Measure::Compute).map_or(0.0, TimeChange::growth);
    let mut of_sites = Vec::new();
    for pair in pairs.iter().filter(|_| judge.same_ranks) {
        let (site, ranks) = (pair.shown(), ranks.max(1) as f64);
        let inside = judge.samples(pair, |tally| tally.inside.seconds() / ranks);
        of_sites.extend(change(Measure::Inside(site.call.clone(), site.place.clone()), inside));
        // A new call cuts the same computation elsewhere, which is no change of its own.
        let before = judge.samples(pair, |tally| tally.before.seconds() / ranks);
        let before = change(Measure::Before(site.call.clone(), site.place.clone()), before);
        of_sites.extend(before.filter(|change| change.growth() * compute > 0.0));
    }
    of_sites.sort_by(|a, b| b.growth().abs().total_cmp(&a.growth().abs()));
    changes.extend(of_sites);
    changes
}

impl TimeChange {
    /// In seconds, between the medians.
    pub fn growth(&self) -> f64 {
        self.seconds[1].median - self.seconds[0].median
    }
}
