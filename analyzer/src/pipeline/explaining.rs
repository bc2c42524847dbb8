//! Which runs of a setting `explain` is to work with.

use super::{Analysis, Aspect, Setting};
use crate::Error;
use crate::compare::outputs::JudgedOutput;
use crate::detect::races::Kind;
use crate::store::RunFolder;
use itertools::Itertools;

/// How many runs lend their answers and readings, and among how many they are chosen.
const LENDERS: usize = 2;
const CANDIDATES: usize = 30;

pub struct ExplainedRuns {
    pub first: RunFolder,
    /// The last run that succeeded, since the files are now as it left them.
    pub model: RunFolder,
    /// Those that differ most from it.
    pub others: Vec<RunFolder>,
}

impl Analysis {
    /// Whether the setting's runs differ in more than an order of messages, of which a race is the known cause.
    pub fn needs_explaining(&self, setting: &Setting) -> bool {
        let is_the_programs = |source: &&crate::compare::sources::Source| source.kind == Kind::Program;
        let mut in_runs = self.sources.iter().filter(is_the_programs).flat_map(|source| source.observed_in());
        setting.differs_in.iter().any(|&aspect| aspect != Aspect::Pattern)
            || in_runs.any(|run| setting.runs.contains(run))
    }

    pub fn runs_to_explain(&self, setting: &Setting, ignored: &[String]) -> Result<ExplainedRuns, Error> {
        let open = |run: usize| RunFolder::open(&self.runs[run].path);
        let succeeded = |run: usize| self.runs[run].termination.is_success();
        let model = setting.runs.iter().copied().max_by_key(|&run| succeeded(run)).unwrap_or_default();
        let output = JudgedOutput::ignoring(&open(model)?, ignored)?;
        let is_named = |run: &usize| setting.outputs.sure().any(|it| it.runs.contains(run));
        let has_ended =
            |&run: &usize| run != model && (succeeded(run) || self.runs[run].termination.failure().is_some());
        let candidates =
            setting.runs.iter().copied().filter(has_ended).sorted_by_key(|run| (succeeded(*run), !is_named(run)));
        let mut ranked = Vec::new();
        for run in candidates.take(CANDIDATES) {
            let own = JudgedOutput::ignoring(&open(run)?, ignored)?;
            let is_alike = output.comparer(&own).first([&output.output, &own.output])?.is_none();
            ranked.push((succeeded(run), is_alike, self.runs[run].pattern == self.runs[model].pattern, run));
        }
        let others = ranked.into_iter().sorted().take(LENDERS).map(|(.., run)| open(run)).try_collect()?;
        Ok(ExplainedRuns { first: open(setting.runs[0])?, model: open(model)?, others })
    }
}
