//! Lets further work see each run while the analysis has it in memory, so that no run is read twice.

use super::record::ExaminedRun;
use crate::Error;
use crate::store::RunFolder;
use crate::store::settings::Group;
use crate::symbols::Symbols;
use crate::timing::{self, RunTiming, Timing};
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
    /// first, and then again that in which they first differ.
    fn takes_segments(&self) -> bool {
        false
    }

    /// Lets any other stage read such a run by itself.
    fn read_long(&mut self, _position: usize, _folder: &RunFolder, _symbols: &Symbols) -> Result<(), Error> {
        Ok(())
    }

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
    fn read_long(&mut self, position: usize, folder: &RunFolder, symbols: &Symbols) -> Result<(), Error> {
        self.0.insert(position, timing::measure_folder(folder, &Default::default(), symbols)?.0);
        Ok(())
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
