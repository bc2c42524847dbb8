//! A recorded run in which races are forced, and what its unchanged replays have shown.
//!
//! A failure or a difference counts only if it comes back whenever the forced run is replayed, and never when
//! the recorded one is.

use super::conclusion::ControlProblem;
use super::output_trials::OutputTrials;
use crate::compare::outputs::OutputDifference;
use crate::compare::payloads::{Datum, Difference, Differences};
use crate::compare::sources::Caller;
use crate::detect::AnalyzedRun;
use crate::experiment::replay::{FirmPins, Forcing, Patience, time_limit, working_time};
use crate::experiment::replayer::Replayer;
use crate::experiment::timings::TimingStudy;
use crate::experiment::trial::{Launcher, Trial, TrialFailure};
use crate::store::{Exit, RunInputs};
use crate::symbols::Symbols;
use racetrace_trace::plan::ReplayPolicy;
use std::cell::Cell;
use std::collections::{BTreeSet, HashSet};

/// How often both runs are replayed before a difference in data counts, if replays of one run vary at all.
const ROUNDS: usize = 3;
/// How often both runs are replayed before a failure counts. A hang is slow to show, and gets one round.
const FAILURE_ROUNDS: usize = 2;

pub struct Baseline<'a, L> {
    pub(super) replayer: Replayer<L>,
    pub(super) symbols: &'a Symbols,
    pub analyzed: AnalyzedRun,
    /// Made when it is first needed.
    pub(super) control: Option<Result<Trial, ControlProblem>>,
    outputs: OutputTrials,
    varying_data: HashSet<Datum>,
    timing_data: Option<BTreeSet<Datum>>,
    /// Whether a replay that was to verify a difference has failed to follow its run.
    pub(super) was_unverified: Cell<bool>,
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

impl<'a, L: Launcher> Baseline<'a, L> {
    pub fn new(launcher: L, analyzed: AnalyzedRun, symbols: &'a Symbols) -> Self {
        let run = &analyzed.run;
        let mut replayer = Replayer::new(launcher, run);
        replayer.conditions.payloads = true;
        // Only the watchdog can tell a run that hung from one that was ended while it worked.
        replayer.conditions.timeout.take_if(|_| !matches!(run.exit(), Exit::TimedOut | Exit::Interrupted));
        Self {
            replayer,
            symbols,
            analyzed,
            control: None,
            outputs: OutputTrials::default(),
            varying_data: HashSet::new(),
            timing_data: None,
            was_unverified: Cell::new(false),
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
        caller: &Caller,
        pinning: &mut Pinning,
    ) -> Result<Option<Trial>, L::Error> {
        let Some(Ok(control)) = &self.control else { return Ok(None) };
        let mut conditions = self.replayer.conditions.clone();
        let Patience { script, site } = &mut conditions.patience;
        *site = if pinning.is_patient { (*script).max(*site) } else { *site };
        let script_patience = Some(*script);
        loop {
            let mut has_firm_pins = false;
            let trial = self.replayer.run(&conditions, &control.inputs, false, |policy, folder| {
                let policy = ReplayPolicy { script_patience, ..policy };
                has_firm_pins = forcing.plan(&self.analyzed, caller, &pinning.firm_pins, policy, folder)?;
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
            if !self.replayer.repeat(trial)?.ends_like(trial) {
                return Ok(Repetition::DoesNotRepeat);
            }
            let unchanged = self.replayer.replay(&self.analyzed.run, &control.inputs)?;
            if !unchanged.ends_like(control) {
                self.unsteady_ending = Some(unchanged.failure);
            }
        }
        Ok(self.unsteady_ending.clone().map_or(Repetition::Repeats, Repetition::Unsteady))
    }

    /// How the output or the results of `trial` differ from the recorded run's, if they do.
    pub(super) fn changed_output(&mut self, trial: &Trial) -> Result<Option<OutputDifference>, L::Error> {
        let Some(Ok(control)) = &self.control else { return Ok(None) };
        let verified = self.outputs.difference(&mut self.replayer, control, trial)?;
        self.was_unverified.set(self.was_unverified.get() || verified.is_none());
        Ok(verified.flatten())
    }

    /// Where `trial` first moves other data than the recorded run, if it does.
    pub(super) fn changed_data(&mut self, trial: &Trial) -> Result<Option<Difference>, L::Error> {
        let Some(Ok(control)) = &self.control else { return Ok(None) };
        let Some(mut differences) = Differences::of([&trial.analyzed, &control.analyzed]) else { return Ok(None) };
        // Both had the same readings, but another order gives them to other work.
        if differences.data().len() > 0 && control.inputs.has_clocks() && self.timing_data.is_none() {
            let mut study = TimingStudy::default();
            study.make(&self.replayer, control)?;
            self.timing_data = Some(study.timing_data(control));
        }
        differences.ignore(|datum| self.timing_data.as_ref().is_some_and(|timings| timings.contains(&datum)));
        for round in 0..ROUNDS {
            differences.ignore(|datum| self.varying_data.contains(&datum));
            if differences.data().len() == 0 || round > 0 && self.varying_data.is_empty() {
                break;
            }
            for original in [trial, control] {
                let Some(again) = self.repeat(original)? else { return Ok(None) };
                self.varying_data
                    .extend(Differences::of([&original.analyzed, &again.analyzed]).iter().flat_map(Differences::data));
            }
        }
        differences.ignore(|datum| self.varying_data.contains(&datum));
        Ok(differences.first(self.symbols))
    }

    /// Whether unchanged replays printed or sent different things, which were then set aside.
    pub(super) fn varies(&self) -> bool {
        !self.varying_data.is_empty() || self.outputs.varies
    }

    fn make_control(&mut self) -> Result<Result<Trial, ControlProblem>, L::Error> {
        let recording = &self.analyzed.run;
        let control = self.replayer.replay(recording, &RunInputs::read(&recording.folder.path)?)?;
        if let Some(problem) = ControlProblem::of(recording, &control, self.symbols) {
            return Ok(Err(problem));
        }
        let run = &control.analyzed.run;
        self.replayer.conditions.patience = Patience::of(run, working_time(run).max(working_time(recording)));
        self.replayer.conditions.timeout = Some(time_limit(run.folder.duration().max(recording.folder.duration())));
        Ok(Ok(control))
    }

    /// `None` if the replay did not follow the trial to its end.
    fn repeat(&self, trial: &Trial) -> Result<Option<Trial>, L::Error> {
        let again = self.replayer.repeat(trial)?;
        let has_followed = again.is_sound() && again.analyzed.run.is_complete();
        self.was_unverified.set(self.was_unverified.get() || !has_followed);
        Ok(has_followed.then_some(again))
    }
}
