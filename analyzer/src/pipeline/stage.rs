//! Lets further work see each run while the analysis has it in memory, so that no run is read twice.

use super::RunSummary;
use super::record::ExaminedRun;
use crate::Error;
use crate::store::RunFolder;
use crate::store::settings::Group;
use crate::symbols::Symbols;
use crate::timing::{self, RunTiming, Timing};
use crate::workers::Workers;
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::slice;

/// A fold over the runs of each setting. It borrows each run briefly, and keeps only a summary of it.
pub trait Stage {
    /// Takes in the reference run. If a damaged trace makes another run the better reference, the setting begins again.
    fn begin(&mut self, scope: &StageScope<'_>);

    /// Takes in the next few of the other runs. They come in order, whatever the number of threads.
    fn add(&mut self, scope: &StageScope<'_>, runs: &[ExaminedRun]);

    /// Runs that are too long to be read whole are shown only to a stage that can do with one segment of each: the
    /// first, and then again those in which one first hangs and in which they first differ.
    fn takes_segments(&self) -> bool {
        false
    }

    /// Lets any other stage read such runs by itself. Each comes with its position.
    fn read_long(
        &mut self,
        _workers: &dyn Workers,
        _runs: &[(usize, &RunFolder)],
        _symbols: &Symbols,
    ) -> Result<(), Error> {
        Ok(())
    }

    /// Among several workers, each shows its share of the runs to its own stages. Then member 0 begins the setting again,
    /// and reads once more each run that some stage wants next.
    fn wants(&self, _run: &RunSummary) -> bool {
        false
    }

    /// A stage that wants none joins what the workers have found.
    fn gather(&mut self, _workers: &dyn Workers) {}

    /// `largest_distance` is the normalised one between the two runs of the setting that differ most.
    fn end(&mut self, _largest_distance: f64) {}
}

/// What stays the same through one setting.
pub struct StageScope<'a> {
    /// The run that the others are compared with.
    pub reference: &'a ExaminedRun,
    /// How many runs the setting has.
    pub runs: usize,
    /// How many settings there are in all.
    pub settings: usize,
    pub symbols: &'a Symbols,
}

/// Measures each job of each run, by the run's position.
#[derive(Default)]
pub struct TimingStage(BTreeMap<usize, Vec<RunTiming>>);

impl TimingStage {
    /// `groups` are the settings of the runs. A run without durations has no jobs here, and so no setting.
    pub fn finish(self, groups: Vec<Group>) -> Timing {
        Timing::of_measured(groups, self.0.into_values())
    }
}

impl Stage for TimingStage {
    fn read_long(
        &mut self,
        workers: &dyn Workers,
        runs: &[(usize, &RunFolder)],
        symbols: &Symbols,
    ) -> Result<(), Error> {
        let measured = timing::measure_share(workers, runs, None, symbols, &|| {})?;
        self.0.extend(measured.into_iter().map(|run| (run.position, run.jobs)));
        Ok(())
    }

    fn gather(&mut self, workers: &dyn Workers) {
        let own = if workers.member() == 0 { BTreeMap::new() } else { std::mem::take(&mut self.0) };
        self.0.extend(workers.collect(Vec::from_iter(own)));
    }

    fn begin(&mut self, scope: &StageScope<'_>) {
        self.add(scope, slice::from_ref(scope.reference));
    }

    fn add(&mut self, scope: &StageScope<'_>, runs: &[ExaminedRun]) {
        let measure = |run: &ExaminedRun| match run.summary().provenance.has_durations() {
            true => timing::measure(&run.analyzed.run, run.timelines(), scope.symbols),
            false => Vec::new(),
        };
        self.0.par_extend(runs.par_iter().map(|run| (run.position(), measure(run))));
    }
}
