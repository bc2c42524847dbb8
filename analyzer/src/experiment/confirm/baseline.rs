//! A recorded run in which races are forced, and what its unchanged replays have shown.
//!
//! A failure or a difference counts only if it comes back whenever the forced run is replayed, and never when
//! the recorded one is.

use super::conclusion::ControlProblem;
use crate::compare::outputs::{self, OutputDifference, RunOutput};
use crate::compare::payloads::{Datum, Difference, Differences};
use crate::compare::sources::Source;
use crate::detect::AnalyzedRun;
use crate::experiment::replay::{self, FirmPins, Forcing, Patience, time_limit, working_time};
use crate::experiment::trial::{Launcher, Trial, TrialFailure};
use crate::matching::Run;
use crate::store::Exit;
use crate::symbols::Symbols;
use racetrace_trace::plan::ReplayPolicy;
use std::cell::Cell;
use std::collections::HashSet;
use std::time::Duration;

/// How often both runs are replayed before a difference counts, if replays of one run vary at all.
/// A coarse timing repeats itself by chance now and then, but seldom so often.
const ROUNDS: usize = 3;
/// How often both runs are replayed before a failure counts. A hang is slow to show, and gets one round.
const FAILURE_ROUNDS: usize = 2;

pub struct Baseline<'a, L> {
    pub(super) launcher: L,
    pub(super) symbols: &'a Symbols,
    pub analyzed: AnalyzedRun,
    patience: Patience,
    timeout: Option<Duration>,
    /// Made when it is first needed.
    control: Option<Result<Trial, ControlProblem>>,
    /// Of unchanged replays, by [`OutputView`].
    usual: [Vec<RunOutput>; 3],
    varying_data: HashSet<Datum>,
    /// Whether a replay that was to verify a difference has failed to follow its run.
    pub(super) was_unverified: Cell<bool>,
    /// Whether a forced run has lastingly differed in numbers that were set aside only for looking like times.
    pub(super) differed_in_times: bool,
    /// How an unchanged replay ended, if one did not end as the control.
    unsteady_ending: Option<Option<TrialFailure>>,
}

/// What replays say of a forced run that ended otherwise than the control.
pub enum Repetition {
    Repeats,
    DoesNotRepeat,
    /// Unchanged replays end in different ways too, of which this is one. `None` is a success.
    Unsteady(Option<TrialFailure>),
}

/// How the choices after a forced race are pinned.
#[derive(Default)]
pub struct Pinning {
    pub firm_pins: FirmPins,
    /// Each pin waits as long as a whole run may take.
    pub is_patient: bool,
}

/// A way to look at what a run wrote.
#[derive(Clone, Copy, PartialEq)]
enum OutputView {
    /// As the launcher passed it on, with the lines of all ranks mixed by chance.
    Mixed,
    ByRank,
    Results,
}

impl<'a, L: Launcher> Baseline<'a, L> {
    pub fn new(launcher: L, analyzed: AnalyzedRun, symbols: &'a Symbols) -> Self {
        let run = &analyzed.run;
        // Only the watchdog can tell a run that hung from one that was ended while it worked.
        let timeout =
            matches!(run.exit(), Exit::TimedOut | Exit::Interrupted).then(|| time_limit(run.folder.duration()));
        let patience = Patience::of(run, working_time(run));
        let recorded = Vec::from_iter((run.exit() == Exit::Code(0)).then(|| RunOutput::of_run(run)));
        let usual = [recorded, Vec::new(), Vec::new()];
        Self {
            launcher,
            symbols,
            analyzed,
            patience,
            timeout,
            control: None,
            usual,
            varying_data: HashSet::new(),
            was_unverified: Cell::new(false),
            differed_in_times: false,
            unsteady_ending: None,
        }
    }

    /// The run replayed unchanged, or why that does not work.
    pub fn control(&mut self) -> Result<Result<&Trial, &ControlProblem>, L::Error> {
        let control = match self.control.take() {
            Some(control) => control,
            None => self.make_control()?,
        };
        Ok(self.control.insert(control).as_ref())
    }

    /// `None` if the forced answer was not given. The result has only answers that MPI could have given.
    pub(super) fn force(
        &self,
        forcing: &Forcing,
        source: &Source,
        pinning: &mut Pinning,
    ) -> Result<Option<Trial>, L::Error> {
        let Patience { script, site } = self.patience;
        let patience = Patience { script, site: if pinning.is_patient { script.max(site) } else { site } };
        let policy = ReplayPolicy { script_patience: Some(script), site_patience: patience.site, splits_output: false };
        loop {
            let mut has_firm_pins = false;
            let trial = self.launcher.run(patience, self.timeout, |folder| {
                has_firm_pins = forcing.plan(&self.analyzed, source, &pinning.firm_pins, policy, folder)?;
                Ok(())
            })?;
            if !has_firm_pins || pinning.firm_pins.accepts(&trial.analyzed) {
                return Ok((trial.is_sound() && forcing.verify(&self.analyzed, &trial.analyzed.run)?).then_some(trial));
            }
        }
    }

    /// Replays `trial` and the recorded run in turn, to see whether each ends as it did. Of `trial` and the
    /// control, one has failed.
    pub(super) fn repeat_endings(&mut self, trial: &Trial) -> Result<Repetition, L::Error> {
        let Some(Ok(control)) = &self.control else { return Ok(Repetition::DoesNotRepeat) };
        let has_hung = [trial, control].into_iter().any(|it| matches!(it.failure, Some(TrialFailure::Hang(_))));
        for _ in 0..if has_hung { 1 } else { FAILURE_ROUNDS } {
            if self.unsteady_ending.is_some() {
                break;
            }
            if !self.replay_anyhow(&trial.analyzed.run, false)?.ends_like(trial) {
                return Ok(Repetition::DoesNotRepeat);
            }
            let unchanged = self.replay_anyhow(&self.analyzed.run, false)?;
            if !unchanged.ends_like(control) {
                self.unsteady_ending = Some(unchanged.failure);
            }
        }
        Ok(self.unsteady_ending.clone().map_or(Repetition::Repeats, Repetition::Unsteady))
    }

    /// How the output or the results of `trial` differ from the recorded run's, if they do.
    pub(super) fn changed_output(&mut self, trial: &Trial) -> Result<Option<OutputDifference>, L::Error> {
        for (glance, view) in [(OutputView::Results, OutputView::Results), (OutputView::Mixed, OutputView::ByRank)] {
            if !outputs::is_unusual(&self.usual[glance as usize], &glance.of(trial)) {
                self.differed_in_times |= self.differs_lastingly_in_times(trial, glance)?;
            } else if let Some(difference) = self.lasting_difference(trial, view)? {
                return Ok(Some(difference));
            }
        }
        Ok(None)
    }

    /// Where `trial` first moves other data than the recorded run, if it does.
    pub(super) fn changed_data(&mut self, trial: &Trial) -> Result<Option<Difference>, L::Error> {
        let Some(Ok(control)) = &self.control else { return Ok(None) };
        let Some(mut differences) = Differences::of([&trial.analyzed, &control.analyzed]) else { return Ok(None) };
        for round in 0..ROUNDS {
            differences.ignore(|datum| self.varying_data.contains(&datum));
            if differences.data().len() == 0 || round > 0 && self.varying_data.is_empty() {
                break;
            }
            for original in [trial, control] {
                let Some(again) = self.replay(&original.analyzed.run, false)? else { return Ok(None) };
                self.varying_data
                    .extend(Differences::of([&original.analyzed, &again.analyzed]).iter().flat_map(Differences::data));
            }
        }
        differences.ignore(|datum| self.varying_data.contains(&datum));
        Ok(differences.first(self.symbols))
    }

    /// Whether unchanged replays printed or sent different things, which were then set aside.
    pub(super) fn varies(&self) -> bool {
        !self.varying_data.is_empty() || self.usual.iter().any(|it| outputs::varies(it))
    }

    fn make_control(&mut self) -> Result<Result<Trial, ControlProblem>, L::Error> {
        let recording = &self.analyzed.run;
        let control = self.replay_anyhow(recording, false)?;
        if let Some(problem) = ControlProblem::of(recording, &control, self.symbols) {
            return Ok(Err(problem));
        }
        let run = &control.analyzed.run;
        self.patience = Patience::of(run, working_time(run).max(working_time(recording)));
        self.timeout = Some(time_limit(run.folder.duration().max(recording.folder.duration())));
        self.learn(&control, false);
        Ok(Ok(control))
    }

    /// Replays `trial` between unchanged replays, so that a clock that differs in it differs between them too.
    fn lasting_difference(&mut self, trial: &Trial, view: OutputView) -> Result<Option<OutputDifference>, L::Error> {
        let splits = view == OutputView::ByRank;
        if self.usual[view as usize].is_empty() && !self.replay_unchanged(splits)? {
            return Ok(None);
        }
        let mut forced = Vec::from_iter((!splits).then(|| view.of(trial)));
        for round in 1..=ROUNDS {
            let Some(again) = self.replay(&trial.analyzed.run, splits)? else { break };
            forced.push(view.of(&again));
            if outputs::difference(&self.usual[view as usize], &forced).is_none() || !self.replay_unchanged(splits)? {
                break;
            }
            let usual = &self.usual[view as usize];
            let difference = outputs::difference(usual, &forced);
            if difference.is_none() || round == ROUNDS || !(outputs::varies(usual) || outputs::varies(&forced)) {
                return Ok(difference);
            }
        }
        Ok(None)
    }

    /// For a `trial` that is usual but for its times: whether each of the two runs always writes the very same.
    /// Such a number may be a simulated time, or a coarse timing that the forced order changes.
    fn differs_lastingly_in_times(&mut self, trial: &Trial, view: OutputView) -> Result<bool, L::Error> {
        let forced = view.of(trial);
        for _ in 0..ROUNDS {
            let usual = &self.usual[view as usize];
            if outputs::varies(usual) || usual.contains(&forced) {
                return Ok(false);
            }
            let is_repeated = self.replay(&trial.analyzed.run, false)?.is_some_and(|again| view.of(&again) == forced);
            if !is_repeated || !self.replay_unchanged(false)? {
                return Ok(false);
            }
        }
        Ok(!outputs::varies(&self.usual[view as usize]))
    }

    fn replay_unchanged(&mut self, splits: bool) -> Result<bool, L::Error> {
        Ok(self.replay(&self.analyzed.run, splits)?.inspect(|again| self.learn(again, splits)).is_some())
    }

    fn learn(&mut self, unchanged: &Trial, was_split: bool) {
        let views: &[OutputView] =
            if was_split { &[OutputView::ByRank] } else { &[OutputView::Mixed, OutputView::Results] };
        views.iter().for_each(|&view| self.usual[view as usize].push(view.of(unchanged)));
    }

    /// `None` if the replay did not follow the run to its end.
    fn replay(&self, run: &Run, splits_output: bool) -> Result<Option<Trial>, L::Error> {
        let again = self.replay_anyhow(run, splits_output)?;
        let has_followed = again.is_sound() && again.analyzed.run.is_complete();
        self.was_unverified.set(self.was_unverified.get() || !has_followed);
        Ok(has_followed.then_some(again))
    }

    fn replay_anyhow(&self, run: &Run, splits_output: bool) -> Result<Trial, L::Error> {
        let policy = ReplayPolicy { script_patience: None, site_patience: self.patience.site, splits_output };
        self.launcher.run(self.patience, self.timeout, |folder| replay::plan_whole(run, policy, folder))
    }
}

impl OutputView {
    fn of(self, trial: &Trial) -> RunOutput {
        match self {
            Self::Mixed | Self::ByRank => RunOutput::of_run(&trial.analyzed.run),
            Self::Results => trial.results.clone(),
        }
    }
}
