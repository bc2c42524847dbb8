//! The part of `confirm` that forces predicted deadlocks, and that looks for overwritten buffers and for
//! loads and stores that race with accesses.

use super::Baselines;
use crate::launch::trial_runner::{ApprovedLaunch, TrialRunner};
use crate::view;
use anyhow::{Result, bail};
use racetrace_analyzer::compare::sources::{Confirmation, Effect};
use racetrace_analyzer::detect::AnalyzedRun;
use racetrace_analyzer::detect::defects::{Defect, Detail};
use racetrace_analyzer::experiment::confirm::Baseline;
use racetrace_analyzer::pipeline::{Analysis, DefectGroup, DefectVariant};
use racetrace_analyzer::store::{Exit, RunFolder};
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

/// The most call stacks at which the deadlock of some lines is forced, as long as none hangs.
const TRIES: usize = 4;

/// What is known of the defects, as it grows.
pub struct DefectTrials {
    pub groups: Vec<DefectGroup>,
    /// By the digests of a defect, why nothing was decided.
    pub reasons: BTreeMap<Vec<u64>, String>,
}

impl DefectTrials {
    pub fn force_deadlocks<'a>(
        &mut self,
        analysis: &'a Analysis,
        runner: &'a TrialRunner<'a>,
        baselines: &mut Baselines<'a>,
    ) -> Result<()> {
        for group in &mut self.groups {
            for variant in group.variants.iter_mut().take(TRIES) {
                let Detail::PotentialDeadlock { prediction, .. } = variant.defect.detail else { break };
                let run = variant.runs[0];
                let outcome = baseline(analysis, run, runner, baselines)?.force_deadlock(prediction)?;
                match view::conclusion::of_deadlock(outcome, &analysis.runs[run].path) {
                    Ok(found) => variant.confirmation = Some(found),
                    Err(reason) => drop(self.reasons.insert(variant.defect.digests(), reason)),
                }
                if variant.confirmation.as_ref().is_some_and(|it| it.effect == Effect::Fails) {
                    break;
                }
            }
        }
        Ok(())
    }

    /// In one run of each setting that was recorded without hashes, and that has requests.
    pub fn check_buffers<'a>(
        &mut self,
        analysis: &'a Analysis,
        runner: &'a TrialRunner<'a>,
        baselines: &mut Baselines<'a>,
    ) -> Result<()> {
        for setting in
            analysis.settings.iter().filter(|it| it.runs.iter().all(|&run| analysis.runs[run].payloads.is_none()))
        {
            let is_fit = |&run: &usize| analysis.runs[run].exit == Exit::Code(0) && analysis.runs[run].has_requests;
            let Some(run) = setting.runs.iter().copied().filter(is_fit).min_by_key(|it| !baselines.contains_key(it))
            else {
                continue;
            };
            let Some((defects, witness)) = baseline(analysis, run, runner, baselines)?.overwritten_buffers()? else {
                continue;
            };
            for defect in defects {
                self.add(defect, run, view::conclusion::of_overwrite(witness.clone()));
            }
        }
        Ok(())
    }

    /// In one run of each setting that has windows.
    pub fn vary_completions<'a>(
        &mut self,
        analysis: &'a Analysis,
        runner: &'a TrialRunner<'a>,
        baselines: &mut Baselines<'a>,
    ) -> Result<()> {
        for setting in analysis.settings.iter().filter(|it| it.has_windows) {
            let fit = setting.runs.iter().copied().filter(|&run| analysis.runs[run].exit == Exit::Code(0));
            let Some(run) = fit.min_by_key(|it| !baselines.contains_key(it)) else { continue };
            let Some(found) = baseline(analysis, run, runner, baselines)?.vary_completions()? else { continue };
            let confirmation = view::conclusion::of_completion(&found, &analysis.runs[run].path);
            // The traces may already show the race of that access.
            let is_known = |it: &&mut DefectVariant| {
                let has_access = it.defect.calls.iter().any(|call| call.digest == found.defect.calls[0].digest);
                it.defect.kind == found.defect.kind && has_access && !it.is_from_replay
            };
            match self.groups.iter_mut().flat_map(|group| &mut group.variants).find(is_known) {
                Some(known) => known.confirmation = Some(confirmation),
                None => self.add(found.defect, run, confirmation),
            }
        }
        Ok(())
    }

    /// For one that only a replay of `run` shows.
    fn add(&mut self, defect: Defect, run: usize, confirmation: Confirmation) {
        self.groups.retain(|it| (it.kind(), it.first().defect.digests()) != (defect.kind, defect.digests()));
        let variant = DefectVariant { defect, runs: vec![run], confirmation: Some(confirmation), is_from_replay: true };
        self.groups.push(DefectGroup { variants: vec![variant] });
    }
}

/// With its control made. It is an error if the user must first mend something.
fn baseline<'a, 'b>(
    analysis: &'a Analysis,
    run: usize,
    runner: &'a TrialRunner<'a>,
    baselines: &'b mut Baselines<'a>,
) -> Result<&'b mut Baseline<'a, ApprovedLaunch<'a>>> {
    let baseline = match baselines.entry(run) {
        Entry::Occupied(known) => known.into_mut(),
        Entry::Vacant(place) => {
            let analyzed = AnalyzedRun::of(&RunFolder::open(&analysis.runs[run].path)?)?;
            place.insert(Baseline::new(runner.approve(&analyzed.run.folder)?, analyzed, &analysis.symbols))
        }
    };
    match baseline.control()? {
        Err(problem) if problem.is_fatal() => bail!(view::conclusion::problem(problem, &analysis.runs[run].path)),
        _ => Ok(baseline),
    }
}
