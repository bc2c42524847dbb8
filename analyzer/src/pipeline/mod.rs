//! The whole analysis of a folder, as plain data.

mod defects;
pub mod diff;
mod distances;
mod doubts;
mod examination;
mod explaining;
#[cfg(test)]
mod import_tests;
mod outputs;
mod payloads;
mod record;
mod segmented;
mod setting;
mod slice_sample;
mod stage;
pub mod status;
mod summary;

pub use defects::{DefectGroup, DefectVariant};
pub use doubts::{Doubt, lone_ranks};
pub use explaining::ExplainedRuns;
pub use outputs::{DifferingOutput, OutputSummary};
pub use payloads::{PayloadSummary, SharedOrigin};
pub use record::ExaminedRun;
pub use slice_sample::{SliceSample, SliceStage};
pub use stage::{Stage, StageScope, TimingStage};
pub use summary::{Divergence, RunSummary};

use crate::Error;
use crate::compare::kernel::{Distance, Kernel, Label};
use crate::compare::slices::{Slices, Slicing};
use crate::compare::sources::{self, Downstream, Evidence, Source};
use crate::experiment::effects::{self, Effects, StoredDefect};
use crate::experiment::explain::Explanation;
use crate::store::settings::{self, Distinction, Group};
use crate::store::{OnProgress, RunFolder, find_runs_in_all};
use crate::symbols::{HelperName, PlaceName, Symbols};
use crate::workers::{Alone, Workers};
use serde::Serialize;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub label: Label,
    pub kernel: Kernel,
    /// Compare all runs with each other, whatever their settings.
    pub pool: bool,
    pub slicing: Option<Slicing>,
    /// The search for differing data goes on past these.
    pub allowed: Vec<PlaceName>,
    /// Their callers are shown in their place.
    pub helpers: Vec<HelperName>,
    /// The streams and files that are left out when outputs are compared.
    pub ignored: Vec<String>,
}

/// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Deterministic,
    Inconclusive,
    Latent,
    NonDeterministic,
}

/// A respect in which runs may differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Aspect {
    Pattern,
    Ending,
    Output,
    Result,
    Data,
}

pub struct Analysis {
    /// The worst of the settings'.
    pub verdict: Verdict,
    pub settings: Vec<Setting>,
    pub runs: Vec<RunSummary>,
    pub sources: Vec<Source>,
    /// Errors and warnings, and the errors that were withdrawn.
    pub defects: Vec<DefectGroup>,
    /// Those of [`Options::ignored`] that name nothing which a run wrote.
    pub ignored_in_vain: Vec<String>,
    /// Knows the call stacks of all the runs.
    pub symbols: Symbols,
}

#[derive(Clone, Debug)]
pub struct Setting {
    pub parameters: BTreeMap<String, String>,
    pub command: Vec<String>,
    pub distinctions: Vec<Distinction>,
    /// Positions in [`Analysis::runs`].
    pub runs: Vec<usize>,
    /// See [`settings::Group::is_superseded`].
    pub is_superseded: bool,
    pub key: settings::SettingKey,
    pub verdict: Verdict,
    pub differs_in: Vec<Aspect>,
    /// How many distinct patterns of communication its runs show.
    pub patterns: usize,
    /// Between its runs, in the order of `runs`.
    pub distances: Vec<Vec<Distance>>,
    /// Why the verdict may not be the whole truth.
    pub doubts: Vec<Doubt>,
    /// Then the program may use memory in ways that no trace holds.
    pub has_windows: bool,
    pub downstream: Option<Downstream>,
    pub outputs: OutputSummary,
    /// What `explain` found.
    pub explanation: Option<Explanation>,
    /// Empty unless [`Options::slicing`] asks for them.
    pub slices: Slices,
}

/// Analyses the runs in `paths`, with what `confirm` found there.
pub fn analyze(paths: &[impl AsRef<Path>], options: &Options, progress: OnProgress<'_>) -> Result<Analysis, Error> {
    let paths: Vec<PathBuf> = paths.iter().map(|path| path.as_ref().to_owned()).collect();
    analyze_in(&Alone, &paths, options, progress).map(|analysis| analysis.expect(FIRST_MEMBER))
}

/// Shares the runs of all `paths` and the kernel's work among the workers. Member 0 gets the result, which
/// does not depend on their number. A member that gets an error must end the others.
pub fn analyze_in(
    workers: &dyn Workers,
    paths: &[PathBuf],
    options: &Options,
    progress: OnProgress<'_>,
) -> Result<Option<Analysis>, Error> {
    analyze_runs_in(workers, &find_runs_in_all(paths)?, &Effects::read(paths)?, options, &mut [], progress)
}

/// Analyses some of the runs of `folder`, with what `confirm` found there, and shows each to the `stages`.
/// There must be a run. Member 0 gets the result.
pub fn analyze_some(
    workers: &dyn Workers,
    folder: &Path,
    runs: &[RunFolder],
    options: &Options,
    stages: &mut [&mut dyn Stage],
    progress: OnProgress<'_>,
) -> Result<Option<Analysis>, Error> {
    analyze_runs_in(workers, runs, &Effects::read(&[folder.to_owned()])?, options, stages, progress)
}

const FIRST_MEMBER: &str = "the first worker gets the result";

fn analyze_runs_in(
    workers: &dyn Workers,
    folders: &[RunFolder],
    effects: &Effects,
    options: &Options,
    stages: &mut [&mut dyn Stage],
    progress: OnProgress<'_>,
) -> Result<Option<Analysis>, Error> {
    progress(0, folders.len());
    let groups = settings::group_in(workers, folders, options.pool);
    let examiner = examination::Examiner::new(folders, groups.len(), options, progress);
    let (mut runs, mut settings, mut evidence) = (Vec::new(), Vec::new(), Evidence::default());
    for (number, group) in groups.into_iter().enumerate() {
        let Some(findings) = setting::analyze(workers, &examiner, number, group, stages)? else { continue };
        stages.iter_mut().for_each(|stage| stage.end(findings.setting.largest_distance()));
        runs.extend(findings.setting.runs.iter().copied().zip(findings.runs));
        evidence.merge(findings.evidence);
        settings.push(findings.setting);
    }
    if workers.member() != 0 {
        return Ok(None);
    }
    runs.sort_unstable_by_key(|&(position, _)| position);
    let runs = Vec::from_iter(runs.into_iter().map(|(_, summary)| summary));
    // Findings belong to the settings as they are without pooling.
    let groups =
        if options.pool { settings::group(folders, false) } else { settings.iter().map(Setting::group).collect() };
    let of_runs = groups.iter().flat_map(|group| group.runs.iter().map(move |&run| (run, group)));
    let groups = Vec::from_iter(BTreeMap::from_iter(of_runs).into_values());
    let defects = defects::gather(&runs, &groups, effects);
    for run in defects.iter().filter(|it| it.is_error() && !it.kind().is_failure()).flat_map(DefectGroup::runs) {
        // Runs that all fail alike are inconclusive.
        let setting = &mut settings[runs[run].setting];
        if setting.runs.iter().any(|&run| runs[run].termination.is_success()) {
            setting.verdict = setting.verdict.max(Verdict::Latent);
        }
    }
    let symbols = examiner.symbols;
    let mut sources = evidence.into_sources(&symbols, folders);
    effects.attach(&mut sources, &groups);
    let starving = defects::starving_wildcards(&defects);
    for caller in sources.iter_mut().flat_map(|source| &mut source.callers) {
        caller.starves = caller.digests.iter().any(|digest| starving.contains(digest));
    }
    sources::rank(&mut sources);
    settings.iter_mut().for_each(|setting| setting.slices.mark_sources(&sources));
    let is_vain = |name: &&String| settings.iter().all(|it| !it.outputs.left_out.contains(*name));
    Ok(Some(Analysis {
        ignored_in_vain: options.ignored.iter().filter(is_vain).cloned().collect(),
        verdict: settings.iter().map(|setting| setting.verdict).max().unwrap_or(Verdict::Inconclusive),
        settings,
        runs,
        defects,
        sources,
        symbols,
    }))
}

impl Analysis {
    pub fn errors(&self) -> impl Iterator<Item = &DefectGroup> {
        self.defects.iter().filter(|group| group.is_error())
    }

    /// Those of [`Options::helpers`] that name no frame of any run.
    pub fn unused_helpers(&self) -> impl Iterator<Item = &HelperName> {
        let of_first = self.runs.iter().take(1).flat_map(|run| &run.unused_helpers);
        of_first.filter(|helper| self.runs.iter().all(|run| run.unused_helpers.contains(helper)))
    }

    /// Takes in what `confirm` has found of the defects, and stores all its findings in `folder`. It must be an analysis
    /// of one setting.
    pub fn store_findings(&mut self, folder: &Path, defects: Vec<DefectGroup>) -> Result<(), Error> {
        self.defects = defects::group(defects.into_iter().flat_map(|group| group.variants));
        let confirmed = self.defects.iter().flat_map(|group| &group.variants).filter_map(|it| {
            let replayed = self.runs[it.runs[0]].path.file_name().filter(|_| it.is_from_replay);
            Some(StoredDefect::new(
                &it.defect,
                it.confirmation.clone()?,
                replayed.map(|name| name.to_string_lossy().into()),
            ))
        });
        effects::store(folder, &self.settings[0].key, &self.sources, confirmed.collect())
    }

    /// Between two of [`Self::runs`]; `None` if their settings differ, or they were not compared.
    pub fn distance(&self, a: usize, b: usize) -> Option<Distance> {
        let setting = &self.settings[self.runs[a].setting];
        let place = |run| setting.runs.binary_search(&run).ok();
        Some(setting.distances[place(a)?][place(b)?]).filter(|_| setting.is_compared())
    }
}

impl Setting {
    pub fn group(&self) -> Group {
        let Self { parameters, command, distinctions, runs, is_superseded, key, .. } = self;
        Group {
            parameters: parameters.clone(),
            command: command.clone(),
            distinctions: distinctions.clone(),
            runs: runs.clone(),
            is_superseded: *is_superseded,
            key: key.clone(),
        }
    }

    /// Whether its runs hold the same part of their job, so that their patterns and distances mean something.
    pub fn is_compared(&self) -> bool {
        !self.doubts.contains(&Doubt::Partial(crate::matching::Coverage::Arbitrary))
    }

    /// The distance of each pair of its runs, once.
    pub fn pair_distances(&self) -> impl Iterator<Item = Distance> + '_ {
        self.distances
            .iter()
            .enumerate()
            .filter(|_| self.is_compared())
            .flat_map(|(place, row)| row[..place].iter().copied())
    }

    /// Normalised, so that settings compare.
    pub fn largest_distance(&self) -> f64 {
        self.pair_distances().map(|distance| distance.normalised).fold(0.0, f64::max)
    }
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Deterministic => "deterministic",
            Self::Inconclusive => "inconclusive",
            Self::Latent => "latent",
            Self::NonDeterministic => "non-deterministic",
        }
    }
}
