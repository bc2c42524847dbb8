//! Makes a predicted deadlock happen, and looks for overwritten buffers in a replay that hashes its data.

use super::baseline::Baseline;
use super::conclusion::ControlProblem;
use crate::detect::defects::{self, Defect, DefectKind};
use crate::detect::mismatches::CollectiveChecks;
use crate::detect::prediction::predict;
use crate::detect::termination::Termination;
use crate::experiment::replay::ForcedDeadlock;
use crate::experiment::trial::{Conditions, Launcher, TrialFailure};
use racetrace_trace::JobId;
use racetrace_trace::plan::ReplayPolicy;
use std::path::PathBuf;

pub enum DeadlockOutcome {
    /// It hung, or else it failed on the way there. With the witness.
    Fails(TrialFailure, PathBuf),
    /// The program took another path, and finished.
    Finishes,
    /// One of the calls cannot be made to wait.
    Unforceable,
    /// The wildcard did not get the other message.
    Disobeyed,
    /// It left the recording, and then did not finish.
    Strayed(TrialFailure),
    NoControl(ControlProblem),
}

impl<L: Launcher> Baseline<'_, L> {
    /// `prediction` is that of a defect of the baseline's run.
    pub fn force_deadlock(&mut self, (job, place): (JobId, usize)) -> Result<DeadlockOutcome, L::Error> {
        let (inputs, fails_anyway) = match self.control()? {
            Ok(control) => (control.inputs.clone(), control.failure.is_some()),
            Err(problem) => return Ok(DeadlockOutcome::NoControl(problem.clone())),
        };
        let run = &self.analyzed.run;
        let predictions = predict(&self.analyzed, job, &CollectiveChecks::of(&run[job]).mismatches);
        let Some(forced) = predictions.get(place).and_then(|it| ForcedDeadlock::of(run, job, it)) else {
            return Ok(DeadlockOutcome::Unforceable);
        };
        let conditions = Conditions { payloads: false, ..self.replayer.conditions.clone() };
        let script_patience = Some(conditions.patience.script);
        let trial = self.replayer.run(&conditions, &inputs, false, |policy, folder| {
            forced.plan(ReplayPolicy { script_patience, ..policy }, folder)
        })?;
        let (tried, is_blamed) = (&trial.analyzed.run, trial.is_sound() && !fails_anyway);
        let failure = match trial.failure.clone() {
            None if forced.was_obeyed(tried) => return Ok(DeadlockOutcome::Finishes),
            None => return Ok(DeadlockOutcome::Disobeyed),
            Some(hang @ TrialFailure::Hang(_)) if forced.has_come_true(tried) || is_blamed => hang,
            Some(error @ TrialFailure::Error { .. }) if !fails_anyway && forced.was_obeyed(tried) => error,
            Some(failure) => return Ok(DeadlockOutcome::Strayed(failure)),
        };
        forced.store_with(tried)?;
        Ok(DeadlockOutcome::Fails(failure, self.replayer.launcher.keep(&trial)?))
    }

    /// Those of the unchanged replay, with a witness if there are any.
    pub fn overwritten_buffers(&mut self) -> Result<Option<(Vec<Defect>, PathBuf)>, L::Error> {
        let symbols = self.symbols;
        let Ok(control) = self.control()? else { return Ok(None) };
        let mut found = defects::find(&control.analyzed, &[], &Termination::Success, symbols);
        found.retain(|defect| defect.kind == DefectKind::BufferOverwritten);
        if found.is_empty() {
            return Ok(None);
        }
        // Keeping a trial moves it, so the control is made anew when it is next needed.
        let Some(Ok(control)) = self.control.take() else { return Ok(None) };
        Ok(Some((found, self.replayer.launcher.keep(&control)?)))
    }
}
