//! Tells whether a forced run writes something else than the control does, every time.

use crate::compare::outputs::{Comparer, Lessons, OutputDifference, Rules};
use crate::experiment::replayer::Replayer;
use crate::experiment::timings::TimingStudy;
use crate::experiment::trial::{Launcher, Trial};

/// How often both runs are replayed before a difference counts. A value that varies by chance seldom repeats so often.
const ROUNDS: usize = 2;

#[derive(Default)]
pub(super) struct OutputTrials {
    /// What is a timing, or varies between replays of one run.
    rules: Rules,
    has_studied_control: bool,
    /// Whether replays of one run wrote different things.
    pub varies: bool,
}

impl OutputTrials {
    /// `None` if the replays that were to verify a difference did not follow their runs.
    pub fn difference<L: Launcher>(
        &mut self,
        replayer: &mut Replayer<L>,
        control: &Trial,
        forced: &Trial,
    ) -> Result<Option<Option<OutputDifference>>, L::Error> {
        let Some(first) = Comparer::new(&self.rules).first([&control.output, &forced.output])? else {
            return Ok(Some(None));
        };
        if !first.kind.may_be_mixing() {
            let verified = self.verify(replayer, [control, forced])?;
            if !matches!(&verified, Some(Some(difference)) if difference.kind.may_be_mixing()) {
                return Ok(verified);
            }
        }
        replayer.splits_output = true;
        let verified = (|| self.verify(replayer, [&replayer.repeat(control)?, &replayer.repeat(forced)?]))();
        replayer.splits_output = false;
        verified
    }

    fn verify<L: Launcher>(
        &mut self,
        replayer: &Replayer<L>,
        trials: [&Trial; 2],
    ) -> Result<Option<Option<OutputDifference>>, L::Error> {
        let left = |rules: &Rules| Comparer::new(rules).first(trials.map(|trial| &trial.output));
        let mut rules = self.rules.clone();
        for side in [1, 0].repeat(ROUNDS) {
            if left(&rules)?.is_none() {
                return Ok(Some(None));
            }
            let (trial, again) = (trials[side], replayer.repeat(trials[side])?);
            if !trial.is_sound() || !again.is_sound() || !again.analyzed.run.is_complete() {
                return Ok(None);
            }
            let Some(varying) = Comparer::new(&rules).first([&trial.output, &again.output])? else { continue };
            let mut lessons = Lessons::default();
            lessons.learn_from_repeat([&trial.output, &again.output])?;
            rules.merge(&lessons.rules(&trial.output)?);
            if varying.kind.may_be_mixing() {
                return Ok(Some(Some(varying)));
            }
            self.varies = true;
            if side == 0 {
                self.rules.merge(&lessons.rules(&trial.output)?);
            }
            // No rule can set aside a part of a binary file, or an order that varies.
            let is_left = Comparer::new(&rules).first([&trial.output, &again.output])?.is_some();
            if is_left && left(&rules)?.is_some_and(|it| it.stream == varying.stream) {
                return Ok(None);
            }
        }
        // Both had the same readings, but another order gives them to other work.
        for (side, trial) in trials.into_iter().enumerate().filter(|(_, trial)| trial.inputs.has_clocks()) {
            if left(&rules)?.is_some() && (side == 1 || !std::mem::replace(&mut self.has_studied_control, true)) {
                let mut study = TimingStudy::default();
                study.make(replayer, trial)?;
                rules.merge(&study.rules(trial)?);
                self.rules.merge(&study.rules(trial)?);
            }
        }
        Ok(Some(left(&rules)?))
    }
}
