//! Completes one-sided accesses as early and as late as MPI allows. If that changes the result, the program's own
//! loads or stores race with one of them.

use super::baseline::{Baseline, Repetition};
use super::conclusion::Consequence;
use super::output_trials::OutputTrials;
use crate::EventId;
use crate::detect::defects::{self, Defect};
use crate::experiment::replay::{has_departed, plan_completions, store_completions};
use crate::experiment::trial::{Launcher, Trial, TrialFailure};
use crate::matching::{Process, Run};
use itertools::Itertools;
use racetrace_trace::plan::{CompletionTimes, ReplayPolicy, SiteKey};
use std::path::PathBuf;
use std::time::Duration;

pub struct CompletionEffect {
    pub defect: Defect,
    /// Whether the access that it names completed early.
    pub is_early: bool,
    pub consequence: Consequence,
    pub witness: PathBuf,
}

impl<L: Launcher> Baseline<'_, L> {
    /// `None` if the result is the same at all the times that were tried.
    pub fn vary_completions(&mut self) -> Result<Option<CompletionEffect>, L::Error> {
        let sites = Vec::from_iter(first_accesses(&self.analyzed.run).map(|it| it.0));
        let lead = lead(&self.analyzed.run);
        // With the first `count` sites early and the rest late.
        let times = |count: usize, lowest_leads| CompletionTimes { early: sites[..count].to_vec(), lowest_leads, lead };
        if sites.is_empty() || self.control()?.is_ok_and(|control| control.failure.is_some()) {
            return Ok(None);
        }
        // A race that strikes by itself makes the control vary, so a late run that is like it takes its place.
        let (mut late, mut model) = (None, None);
        if let Some(trial) = self.complete_at(&times(0, true))? {
            match self.consequence(&trial, None)? {
                Some(consequence) => late = Some((trial, consequence)),
                None => model = trial.failure.is_none().then(|| (trial, OutputTrials::default())),
            }
        }
        let mut effect_of = |this: &mut Self, times: CompletionTimes| {
            let Some(trial) = this.complete_at(&times)? else { return Ok(None) };
            Ok::<_, L::Error>(this.consequence(&trial, model.as_mut())?.map(|consequence| (trial, consequence)))
        };
        for lowest_leads in [true, false] {
            let early = effect_of(self, times(sites.len(), lowest_leads))?;
            if early.is_some() == late.is_some() && (lowest_leads || late.is_none()) {
                continue;
            }
            // The counts between which the effect comes or goes. If it is there at both ends, they stay.
            let (is_early, can_narrow) = (late.is_none(), early.is_some() != late.is_some());
            let (mut low, mut high, mut found) = (0, sites.len(), late.take().or(early));
            while can_narrow && high - low > 1 {
                let (middle, seen) = (low.midpoint(high), effect_of(self, times(low.midpoint(high), lowest_leads))?);
                *(if seen.is_some() == is_early { &mut high } else { &mut low }) = middle;
                found = seen.or(found);
            }
            let (run, Some((trial, consequence))) = (&self.analyzed.run, found) else { break };
            let calls = Vec::from_iter(first_accesses(run).take(high).skip(low).map(|it| it.1));
            let Some(defect) = defects::of_completion_times(run, &calls, self.symbols) else { break };
            return Ok(Some(CompletionEffect {
                defect,
                is_early,
                consequence,
                witness: self.replayer.launcher.keep(&trial)?,
            }));
        }
        Ok(None)
    }

    /// `None` if something else may have changed its result.
    fn complete_at(&self, times: &CompletionTimes) -> Result<Option<Trial>, L::Error> {
        let Some(Ok(control)) = &self.control else { return Ok(None) };
        let (conditions, run) = (&self.replayer.conditions, &self.analyzed.run);
        let mut trial = self.replayer.run(conditions, &control.inputs, false, |policy, folder| {
            plan_completions(
                run,
                times,
                ReplayPolicy { script_patience: Some(conditions.patience.script), ..policy },
                folder,
            )
        })?;
        store_completions(&trial.analyzed.run, times)?;
        if has_departed(trial.path()) {
            // Its later choices went free, and any race among them could be what changed the result.
            if trial.analyzed.races.iter().flatten().any(|races| !races.is_empty()) {
                return Ok(None);
            }
            trial = self.replayer.repeat(&trial)?;
            store_completions(&trial.analyzed.run, times)?;
        }
        Ok(Some(trial))
    }

    /// How `trial` ends or writes otherwise than `model`, or else the control, if it does so every time.
    fn consequence(
        &mut self,
        trial: &Trial,
        model: Option<&mut (Trial, OutputTrials)>,
    ) -> Result<Option<Consequence>, L::Error> {
        let consequence = match trial.failure.clone() {
            Some(TrialFailure::Overrun { .. }) => None,
            Some(failure) => {
                matches!(self.repeat_endings(trial)?, Repetition::Repeats).then_some(Consequence::Fails(failure))
            }
            None => match model {
                Some((model, outputs)) => outputs.difference(&mut self.replayer, model, trial)?.flatten(),
                None => self.changed_output(trial)?,
            }
            .map(Consequence::Output),
        };
        self.was_unverified.take();
        Ok(consequence)
    }
}

/// One for each site.
fn first_accesses(run: &Run) -> impl Iterator<Item = (SiteKey, (&Process, EventId))> {
    let of_rank = |process| {
        let process: &Process = process;
        let calls = process.access_ids().filter(|&id| process.one_sided(id).is_some()).map(|id| process[id].span.post);
        let site = |call: EventId| process.trace.call(&process[call]).site;
        calls
            .unique_by(move |&call| site(call))
            .map(move |call| (SiteKey::of(&process.trace.sites[site(call).index()]), (process, call)))
    };
    run.processes().flat_map(of_rank).unique_by(|it| it.0)
}

/// Long enough for one rank to compute up to an access before the next goes on.
fn lead(run: &Run) -> Duration {
    let pauses = first_accesses(run).filter_map(|(_, (process, call))| {
        let earlier = &process.trace.events[call.index().saturating_sub(2)..=call.index()];
        earlier.windows(2).map(|pair| pair[1].entry.since(pair[0].exit).0).max()
    });
    (2 * Duration::from_nanos(pauses.max().unwrap_or(0))).clamp(Duration::from_millis(20), Duration::from_millis(250))
}
