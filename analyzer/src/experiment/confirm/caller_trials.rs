//! The alternatives of one caller of a source, tried one by one, and the worst that they have shown.

use super::baseline::{Baseline, Pinning, Repetition};
use super::conclusion::{Conclusion, Consequence, Observation, Remark};
use crate::Error;
use crate::compare::sources::{Caller, Effect, Source};
use crate::detect::races::Kind;
use crate::experiment::replay::{Forcing, SiteAnswers};
use crate::experiment::trial::{Launcher, Trial, TrialFailure};
use crate::matching::Run;
use crate::symbols::Place;
use std::collections::VecDeque;
use std::fs;
use std::mem::take;
use std::path::PathBuf;

#[derive(Default)]
pub struct CallerTrials {
    untried: VecDeque<Forcing>,
    /// How many forced answers were given, and how many were not.
    given: u32,
    refused: u32,
    /// The first sign of an effect that could be neither verified nor dismissed.
    doubt: Option<Remark>,
    /// The first failure that was dismissed, since it did not come back.
    dismissed: Option<Remark>,
    /// Whether the next alternative is being forced again after such a failure.
    is_retry: bool,
    pinning: Pinning,
    /// With the other callers that were answered differently in its run, and its witness.
    worst: Option<(Observation, Vec<Place>, PathBuf)>,
    /// Why nothing could be tried, or what limits a finding that nothing showed.
    remark: Option<Remark>,
}

impl CallerTrials {
    pub fn new(kind: Kind, forcings: Vec<Forcing>) -> Self {
        let remark = if kind == Kind::Program { Remark::NoChoice } else { Remark::NoAlternative };
        Self { remark: forcings.is_empty().then_some(remark), untried: forcings.into(), ..Self::default() }
    }

    pub fn remaining(&self) -> usize {
        self.untried.len()
    }

    /// `caller` is the one that it was made for, and belongs to one of `sources`.
    pub fn try_next<L: Launcher>(
        &mut self,
        baseline: &mut Baseline<'_, L>,
        caller: &Caller,
        sources: &[Source],
    ) -> Result<(), L::Error> {
        let Some(forcing) = self.untried.pop_front() else { return Ok(()) };
        let usual_failure = match baseline.control()? {
            Ok(control) => control.failure.clone(),
            Err(problem) => {
                self.untried.clear();
                self.remark = Some(Remark::NoControl(problem.clone()));
                return Ok(());
            }
        };
        let trial = baseline.force(&forcing, caller, &mut self.pinning)?;
        let (was_patient, was_retry) = (take(&mut self.pinning.is_patient), take(&mut self.is_retry));
        let Some(trial) = trial else {
            self.refused += 1;
            return Ok(());
        };
        let others = others_changed(&baseline.analyzed.run, &trial, caller, sources);
        let mut consequence = match (usual_failure, trial.failure.clone()) {
            (Some(failure), Some(_)) if !trial.analyzed.run.is_complete() => {
                self.remark = Some(Remark::FailsEitherWay(failure));
                return Ok(());
            }
            (None, Some(failure)) => Some(Consequence::Fails(failure)),
            (Some(failure), None) => Some(Consequence::Succeeds(failure)),
            _ => None,
        };
        if consequence.is_none() && self.is_news(Effect::ChangesOutput, &others) {
            consequence = baseline.changed_output(&trial)?.map(Consequence::Output);
        }
        if consequence.is_none() && self.is_news(Effect::ChangesData, &others) {
            consequence = baseline.changed_data(&trial)?.map(|difference| Consequence::Data(difference.into()));
        }
        let (rank, forced) = forcing.action(&baseline.analyzed.run, baseline.symbols);
        if baseline.was_unverified.take() && consequence.is_none() {
            self.doubt.get_or_insert(Remark::Unverified(rank, forced.clone()));
        }
        if let Some(consequence) = consequence.filter(|it| self.is_news(it.effect(), &others)) {
            if !others.is_empty() && !was_patient {
                // A pin of the other caller may have given way only because its message was slow.
                self.try_again(forcing, was_retry, true);
                return Ok(());
            }
            let seen = Observation { rank, forced, stack: forcing.stack(&baseline.analyzed.run), consequence };
            match seen.consequence {
                Consequence::Output(_) | Consequence::Data(_) => {}
                Consequence::Fails(TrialFailure::Overrun { .. })
                | Consequence::Succeeds(TrialFailure::Overrun { .. }) => {
                    self.doubt.get_or_insert(Remark::Overrun(seen));
                    return Ok(());
                }
                Consequence::Fails(_) | Consequence::Succeeds(_) => match baseline.repeat_endings(&trial)? {
                    Repetition::Repeats => {}
                    Repetition::DoesNotRepeat if was_retry => {
                        self.doubt.get_or_insert(Remark::NotRepeated(seen));
                        return Ok(());
                    }
                    // It may have been ended from outside.
                    Repetition::DoesNotRepeat => {
                        self.dismissed.get_or_insert(Remark::Dismissed(seen));
                        self.try_again(forcing, true, was_patient);
                        return Ok(());
                    }
                    Repetition::Unsteady(ending) => {
                        self.doubt = Some(Remark::Unsteady(seen, ending));
                        self.untried.clear();
                        return Ok(());
                    }
                },
            }
            self.keep_as_worst(seen, others, &trial, baseline)?;
        }
        self.given += 1;
        self.remark = self.remark.take().or(baseline.varies().then_some(Remark::VariationIgnored));
        Ok(())
    }

    pub fn conclude(self) -> Conclusion {
        let refused = (self.refused > 0).then_some(Remark::NotForced(self.refused));
        let forced_stack = self.worst.as_ref().map(|(seen, ..)| seen.stack);
        let (effect, remarks, witness) = match self.worst {
            Some((seen, others, witness)) => {
                let shared = (!others.is_empty()).then_some(Remark::SharedWith(others));
                (Some(seen.consequence.effect()), vec![Some(Remark::Shown(seen)), shared], Some(witness))
            }
            None if self.doubt.is_some() => (None, vec![self.doubt], None),
            None if self.given == 0 => (None, vec![self.remark.or(refused).or(Some(Remark::Untried))], None),
            None => (Some(Effect::NoneSeen), vec![refused, self.dismissed, self.remark], None),
        };
        Conclusion {
            effect,
            alternatives: self.given,
            remarks: remarks.into_iter().flatten().collect(),
            witness,
            forced_stack,
        }
    }

    /// Whether an effect is worse than the worst so far, or as bad and with no `others` to share the blame.
    fn is_news(&self, effect: Effect, others: &[Place]) -> bool {
        let worst = self.worst.as_ref().map(|(seen, others, _)| (seen.consequence.effect(), !others.is_empty()));
        worst.is_none_or(|worst| (effect, !others.is_empty()) < worst)
    }

    fn try_again(&mut self, forcing: Forcing, is_retry: bool, is_patient: bool) {
        (self.is_retry, self.pinning.is_patient) = (is_retry, is_patient);
        self.untried.push_front(forcing);
    }

    fn keep_as_worst<L: Launcher>(
        &mut self,
        seen: Observation,
        others: Vec<Place>,
        trial: &Trial,
        baseline: &Baseline<'_, L>,
    ) -> Result<(), L::Error> {
        if seen.consequence.effect() == Effect::Fails && others.is_empty() {
            self.untried.clear();
        }
        let recorded = &baseline.analyzed.run.folder.path;
        let is_cured = matches!(seen.consequence, Consequence::Succeeds(_));
        let witness = if is_cured { recorded.clone() } else { baseline.replayer.launcher.keep(trial)? };
        if let Some((.., path)) = self.worst.replace((seen, others, witness)).filter(|(.., path)| path != recorded) {
            fs::remove_dir_all(&path).map_err(|cause| Error::Unwritable { path, cause })?;
        }
        Ok(())
    }
}

/// The places of the other callers whose answers in `trial` are not the recorded ones.
fn others_changed(recording: &Run, trial: &Trial, caller: &Caller, sources: &[Source]) -> Vec<Place> {
    let changed = SiteAnswers::of(recording).contradicted_by(&SiteAnswers::of(&trial.analyzed.run));
    let is_other = |stack: &u64| changed.contains(stack) && !caller.digests.contains(stack);
    let others = sources.iter().flat_map(|source| &source.callers).filter(|other| other.digests.iter().any(is_other));
    others.map(|other| other.place.clone()).collect()
}
