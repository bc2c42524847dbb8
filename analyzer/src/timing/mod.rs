//! Where the time goes: each rank's breakdown, who made whom wait, and how that changes between
//! runs and settings. `docs/timing.md` defines the figures.

mod activity;
mod arrivals;
mod barriers;
mod blame;
mod breakdown;
mod causes;
mod clocks;
mod cover;
mod critical;
mod findings;
mod io;
mod last_steps;
mod legend;
mod measure;
mod noise;
mod notes;
mod outliers;
mod pieces;
mod regions;
mod result;
mod scaling;
mod setting;
mod share;
mod sites;
mod spread;
mod sums;
mod tables;
#[cfg(test)]
mod tests;
mod timeline;
mod times;
mod unfinished;

pub use findings::{TimingFinding, Topic};
pub use measure::{compute_and_mpi, measure, timelines};
pub use result::*;
pub use scaling::{Scaling, ScalingPoint};
pub use setting::{NamedSpread, SettingTiming};
pub use spread::Spread;
pub use timeline::Timeline;
pub use times::{Category, Time, Times};

pub(crate) use share::measure_share;

use crate::Error;
use crate::store::settings::Group;
use crate::store::{OnProgress, RunFolder, settings};
use crate::symbols::{HelperName, Symbols};
use crate::workers::{Alone, Workers};
use racetrace_trace::Selection;
use std::sync::atomic::{AtomicUsize, Ordering};

#[derive(Clone, Debug)]
pub struct Timing {
    pub settings: Vec<SettingTiming>,
    pub scaling: Vec<Scaling>,
    pub runs: Vec<RunTiming>,
    /// The helpers that [`Timing::of`] was given, and that name no frame of any run.
    pub unused_helpers: Vec<HelperName>,
}

#[derive(Clone, Debug, Default)]
pub struct TimingOptions {
    pub helpers: Vec<HelperName>,
    /// The part of each run that is measured.
    pub selection: Option<Selection>,
}

impl Timing {
    pub fn of(folders: &[RunFolder], options: &TimingOptions, progress: OnProgress<'_>) -> Result<Self, Error> {
        Ok(Self::of_in(&Alone, folders, options, progress)?.expect("the first worker gets the result"))
    }

    /// Member 0 gets the result, which does not depend on the number of workers.
    pub fn of_in(
        workers: &dyn Workers,
        folders: &[RunFolder],
        options: &TimingOptions,
        progress: OnProgress<'_>,
    ) -> Result<Option<Self>, Error> {
        let (helpers, done, runs) = (&options.helpers, AtomicUsize::new(0), Vec::from_iter(folders.iter().enumerate()));
        progress(0, folders.len());
        let count_one = || progress(done.fetch_add(1, Ordering::Relaxed) + 1, folders.len());
        let own = measure_share(workers, &runs, options.selection.as_ref(), &Symbols::through(helpers), &count_one)?;
        let mut measured = workers.collect(own);
        measured.sort_unstable_by_key(|run| run.position);
        let is_unused = |helper: &&HelperName| measured.iter().all(|run| run.unused_helpers.contains(helper));
        let unused_helpers = helpers.iter().filter(is_unused).cloned().collect();
        Ok((workers.member() == 0).then(|| Self {
            unused_helpers,
            ..Self::of_measured(settings::group(folders, false), measured.into_iter().map(|it| it.jobs))
        }))
    }

    /// Takes what [`measure`] gave for each run, and the runs' settings.
    pub(crate) fn of_measured(groups: Vec<Group>, measured: impl IntoIterator<Item = Vec<RunTiming>>) -> Self {
        let (mut runs, mut jobs_of_folder) = (Vec::new(), Vec::new());
        for jobs in measured {
            jobs_of_folder.push(runs.len()..runs.len() + jobs.len());
            runs.extend(jobs);
        }
        let mut settings = Vec::new();
        for group in groups {
            for job in 0..group.runs.iter().map(|&folder| jobs_of_folder[folder].len()).max().unwrap_or(0) {
                let own: Vec<usize> = group.runs.iter().filter_map(|&it| jobs_of_folder[it].clone().nth(job)).collect();
                noise::settle(&mut runs, &own);
                settings.push(SettingTiming::of(&group, own, &runs));
            }
        }
        Self { scaling: scaling::series(&settings, &runs), settings, runs, unused_helpers: Vec::new() }
    }

    /// The run whose tables stand for the setting.
    pub fn typical(&self, setting: &SettingTiming) -> &RunTiming {
        &self.runs[setting.typical_run]
    }
}

/// The entry at `index`, made if need be.
#[inline(always)]
fn grown<T: Default>(table: &mut Vec<T>, index: usize) -> &mut T {
    if index >= table.len() {
        table.resize_with(index + 1, T::default);
    }
    &mut table[index]
}
