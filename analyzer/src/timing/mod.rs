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
mod sites;
mod spread;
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

use crate::Error;
use crate::matching::Run;
use crate::matching::segments::{Halt, is_long};
use crate::store::settings::Group;
use crate::store::{OnProgress, RunFolder, batch_length, settings};
use crate::symbols::{HelperName, Symbols};
use racetrace_trace::Selection;
use rayon::prelude::*;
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
    /// Reads even short runs in segments, of about so many calls of a rank.
    pub segment_calls: Option<usize>,
}

impl Timing {
    pub fn of(folders: &[RunFolder], options: &TimingOptions, progress: OnProgress<'_>) -> Result<Self, Error> {
        let helpers = &options.helpers;
        let done = AtomicUsize::new(0);
        let symbols = Symbols::through(helpers);
        progress(0, folders.len());
        let measure = |folder: &RunFolder| {
            symbols.load_stored(&folder.path);
            let (jobs, run) = measure_folder(folder, options, &symbols)?;
            progress(done.fetch_add(1, Ordering::Relaxed) + 1, folders.len());
            Ok((jobs, symbols.unused_helpers(&run.stacks)))
        };
        let (mut measured, mut rest) = (Vec::new(), folders);
        while !rest.is_empty() {
            let batch = rest.split_off(..batch_length(rest.iter())).unwrap_or_default();
            measured.extend(batch.par_iter().map(measure).collect::<Result<Vec<_>, Error>>()?);
        }
        let unused_helpers =
            helpers.iter().filter(|it| measured.iter().all(|run| run.1.contains(it))).cloned().collect();
        Ok(Self {
            unused_helpers,
            ..Self::of_measured(settings::group(folders, false), measured.into_iter().map(|it| it.0))
        })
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

/// One result for each job, and the run or its last segment.
pub(crate) fn measure_folder(
    folder: &RunFolder,
    options: &TimingOptions,
    symbols: &Symbols,
) -> Result<(Vec<RunTiming>, Run), Error> {
    let has_segments = options.selection.is_none() && (options.segment_calls.is_some() || is_long(folder));
    match has_segments.then(|| measure::measure_in_segments(folder, options.segment_calls, symbols)) {
        Some(Ok((job, last))) => Ok((vec![job], last)),
        Some(Err(Halt::Failed(error))) => Err(error),
        Some(Err(Halt::Unfit)) | None => {
            let run = Run::load_selected(folder, options.selection.as_ref())?;
            Ok((measure::measure(&run, &timelines(&run), symbols), run))
        }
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
