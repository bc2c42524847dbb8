//! Makes the trials of one recorded command, within limits that follow from its recording.

use super::readings;
use super::replay::{self, Patience, time_limit, working_time};
use super::trial::{Conditions, Launcher, Trial};
use crate::Error;
use crate::matching::Run;
use crate::store::RunInputs;
use racetrace_trace::plan::ReplayPolicy;
use std::cell::Cell;
use std::path::Path;

pub(super) struct Replayer<L> {
    pub launcher: L,
    pub conditions: Conditions,
    /// Whether each rank's output goes to files of its own.
    pub splits_output: bool,
    pub runs: Cell<u32>,
}

impl<L: Launcher> Replayer<L> {
    pub fn new(launcher: L, run: &Run) -> Self {
        let conditions = Conditions {
            timeout: Some(time_limit(run.folder.duration())),
            ..Conditions::new(Patience::of(run, working_time(run)))
        };
        Self { launcher, conditions, splits_output: false, runs: Cell::new(0) }
    }

    /// Gives every choice of `run` its recorded answer, and every clock and random source these `inputs`.
    pub fn replay(&self, run: &Run, inputs: &RunInputs) -> Result<Trial, L::Error> {
        self.run(&self.conditions, inputs, false, |policy, folder| replay::plan_whole(run, policy, folder))
    }

    /// Replays a trial as it was.
    pub fn repeat(&self, trial: &Trial) -> Result<Trial, L::Error> {
        self.replay(&trial.analyzed.run, &trial.inputs)
    }

    pub fn run(
        &self,
        conditions: &Conditions,
        inputs: &RunInputs,
        may_go_back: bool,
        plan: impl FnOnce(ReplayPolicy, &Path) -> Result<(), Error>,
    ) -> Result<Trial, L::Error> {
        let policy = ReplayPolicy {
            script_patience: None,
            site_patience: conditions.patience.site,
            splits_output: self.splits_output,
        };
        let trial = self.launcher.run(conditions, |folder| {
            readings::plan(inputs, may_go_back, folder).and_then(|()| plan(policy, folder))
        })?;
        self.runs.set(self.runs.get() + 1);
        Ok(trial)
    }
}
