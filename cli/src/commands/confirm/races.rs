//! Gives each caller of each source its turns at being forced.

use super::Baselines;
use crate::launch::trial_runner::TrialRunner;
use crate::view::{self, text};
use anyhow::{Result, bail};
use indicatif::ProgressBar;
use racetrace_analyzer::compare::sources::{self, Caller, Effect, Source};
use racetrace_analyzer::detect::AnalyzedRun;
use racetrace_analyzer::detect::races::Kind;
use racetrace_analyzer::experiment::confirm::{Baseline, CallerTrials};
use racetrace_analyzer::experiment::replay::Forcing;
use racetrace_analyzer::pipeline::Analysis;
use racetrace_analyzer::store::{Exit, RunFolder};
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

/// How many alternatives of a caller are tried without a budget. A source with many callers shares
/// `TRIES_OF_SOURCE` among them, and a caller with many call stacks may have that many.
const MOST_TRIES: usize = 8;
const LEAST_TRIES: usize = 2;
const TRIES_OF_SOURCE: usize = 64;
const TRIES_WITH_BUDGET: usize = 1000;

pub(super) struct RaceTrials {
    /// The first callers of all sources come before the second.
    turns: Vec<Turn>,
    has_budget: bool,
}

struct Turn {
    /// Positions in the analysis.
    source: usize,
    caller: usize,
    run: usize,
    trials: CallerTrials,
}

impl RaceTrials {
    pub fn new<'a>(
        analysis: &'a Analysis,
        has_budget: bool,
        runner: &'a TrialRunner<'a>,
        baselines: &mut Baselines<'a>,
    ) -> Result<Self> {
        let mut turns = Vec::new();
        for (number, source) in analysis.sources.iter().enumerate() {
            let share = (TRIES_OF_SOURCE / source.callers.len()).clamp(LEAST_TRIES, MOST_TRIES);
            for (position, caller) in source.callers.iter().enumerate() {
                let limit =
                    if has_budget { TRIES_WITH_BUDGET } else { caller.digests.len().clamp(share, TRIES_OF_SOURCE) };
                let (run, forcings) = choose_run(analysis, (source, caller), limit, runner, baselines)?;
                turns.push(Turn {
                    source: number,
                    caller: position,
                    run,
                    trials: CallerTrials::new(source.kind, forcings),
                });
            }
        }
        turns.sort_by_key(|turn| turn.caller);
        Ok(Self { turns, has_budget })
    }

    /// Tries one alternative of each caller in turn, so that a budget is shared fairly.
    pub fn take_turns(
        &mut self,
        analysis: &Analysis,
        baselines: &mut Baselines<'_>,
        progress: &ProgressBar,
    ) -> Result<()> {
        while self.remaining() > 0 {
            for position in 0..self.turns.len() {
                let remaining = self.remaining();
                let Turn { source, caller, run, trials } = &mut self.turns[position];
                let Some(baseline) = baselines.get_mut(run).filter(|_| trials.remaining() > 0) else { continue };
                if !self.has_budget {
                    progress.inc(u64::from(progress.length() != Some(0)));
                    progress.set_length(progress.position() + remaining as u64);
                }
                let source = &analysis.sources[*source];
                let caller = &source.callers[*caller];
                progress.set_message(text::printable(&format!("{} at {}", source.call, caller.line())));
                match baseline.control()? {
                    Err(problem) if problem.is_fatal() => {
                        bail!(view::conclusion::problem(problem, &analysis.runs[*run].path))
                    }
                    _ => trials.try_next(baseline, caller, &analysis.sources)?,
                }
            }
        }
        Ok(())
    }

    /// Gives the callers their findings. By kind and first digest, it tells why it has none for some.
    pub fn conclude(self, analysis: &mut Analysis) -> BTreeMap<(Kind, u64), String> {
        let mut reasons = BTreeMap::new();
        for Turn { source, caller, run, trials } in self.turns {
            let source = &mut analysis.sources[source];
            let caller = &mut source.callers[caller];
            let reason = match view::conclusion::of(trials.conclude(), &analysis.runs[run].path) {
                // A witness stays true, so a try that was shorter and found less does not overrule it.
                Ok(found) if caller.confirmation.as_ref().is_some_and(|earlier| earlier.outweighs(&found)) => {
                    view::conclusion::overruled(&found)
                }
                Ok(found) => {
                    source
                        .joint_confirmation
                        .take_if(|joint| joint.effect == Effect::NoneSeen || found.effect <= joint.effect);
                    caller.confirmation = Some(found);
                    continue;
                }
                Err(reason) => reason,
            };
            reasons.insert((source.kind, caller.digests[0]), reason);
        }
        sources::rank(&mut analysis.sources);
        reasons
    }

    fn remaining(&self) -> usize {
        self.turns.iter().map(|turn| turn.trials.remaining()).sum()
    }
}

/// The run in which to force a caller, and its alternatives there. Runs that succeeded are
/// preferred, and then those already chosen, since each costs a control.
fn choose_run<'a>(
    analysis: &'a Analysis,
    (source, caller): (&Source, &Caller),
    limit: usize,
    runner: &'a TrialRunner<'a>,
    baselines: &mut Baselines<'a>,
) -> Result<(usize, Vec<Forcing>)> {
    let mut runs = if source.kind == Kind::Program || caller.races == 0 { Vec::new() } else { caller.runs.clone() };
    let summaries = &analysis.runs;
    runs.sort_by_key(|run| {
        (summaries[*run].exit != Exit::Code(0), !summaries[*run].complete, !baselines.contains_key(run))
    });
    for run in runs {
        let forcings = match baselines.entry(run) {
            Entry::Occupied(baseline) => Forcing::candidates(&baseline.get().analyzed, source.kind, caller, limit),
            Entry::Vacant(place) => {
                let analyzed = AnalyzedRun::of(&RunFolder::open(&summaries[run].path)?)?;
                let forcings = Forcing::candidates(&analyzed, source.kind, caller, limit);
                if !forcings.is_empty() {
                    place.insert(Baseline::new(runner.approve(&analyzed.run.folder)?, analyzed, &analysis.symbols));
                }
                forcings
            }
        };
        if !forcings.is_empty() {
            return Ok((run, forcings));
        }
    }
    Ok((0, Vec::new()))
}
