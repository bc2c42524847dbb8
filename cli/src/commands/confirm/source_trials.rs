//! The alternatives of one source, tried one by one, and the worst that they have shown.

use super::baseline::{Baseline, Manner, Repetition};
use super::failure::Failure;
use super::trial_runner::Trial;
use crate::view::text::counted;
use anyhow::{Context, Result};
use racetrace_analyzer::compare::sources::{Confirmation, Effect, Source};
use racetrace_analyzer::detect::races::Kind;
use racetrace_analyzer::experiment::replay::{Forcing, SiteAnswers};
use std::collections::VecDeque;
use std::fs;

pub struct SourceTrials<'a> {
    source: &'a Source,
    /// A position among the analysis's runs.
    pub run: usize,
    untried: VecDeque<Forcing>,
    /// How many forced answers were given, and how many were not.
    given: u32,
    refused: u32,
    /// The first sign of an effect that could be neither verified nor dismissed.
    doubt: Option<String>,
    /// The first failure that was dismissed, since it did not come back.
    dismissed: Option<String>,
    /// Whether the next alternative is being forced again after such a failure.
    is_retry: bool,
    manner: Manner,
    worst: Option<Confirmation>,
    /// Whether `worst` came of a run in which no other source was answered differently.
    is_alone: bool,
    /// Why nothing could be tried, or what limits a finding that nothing showed.
    remark: Option<String>,
}

impl<'a> SourceTrials<'a> {
    pub fn new(source: &'a Source, run: usize, forcings: Vec<Forcing>) -> Self {
        let remark = match source.kind {
            Kind::Program => Some("MPI had no choice here, so there is no other answer to force."),
            _ if forcings.is_empty() => {
                Some("Runs answered it differently, but no run shows an answer that can be forced.")
            }
            _ => None,
        };
        let (untried, remark) = (forcings.into(), remark.map(str::to_owned));
        Self {
            source,
            run,
            untried,
            given: 0,
            refused: 0,
            doubt: None,
            dismissed: None,
            is_retry: false,
            manner: Manner::default(),
            worst: None,
            is_alone: false,
            remark,
        }
    }

    pub fn remaining(&self) -> usize {
        self.untried.len()
    }

    pub fn try_next(&mut self, baseline: &mut Baseline<'_>, sources: &[Source]) -> Result<()> {
        let Some(forcing) = self.untried.pop_front() else { return Ok(()) };
        let (usual_failure, usual_kind) = match baseline.control()? {
            Ok(control) => (control.failure.clone(), Failure::of(control)),
            Err(reason) => {
                self.untried.clear();
                self.remark = Some(reason.to_owned());
                return Ok(());
            }
        };
        let trial = baseline.force(&forcing, self.source, &mut self.manner)?;
        let was_patient = std::mem::take(&mut self.manner.is_patient);
        let was_retry = std::mem::take(&mut self.is_retry);
        let Some(trial) = trial else {
            self.refused += 1;
            return Ok(());
        };
        let recorded = baseline.analyzed.run.folder.path.clone();
        if let (Some(failure), Some(_), false) = (&usual_failure, &trial.failure, trial.analyzed.run.is_complete()) {
            self.remark = Some(format!("It fails with either answer: {} {failure}.", recorded.display()));
            return Ok(());
        }
        let others = self.others_changed(baseline, &trial, sources);
        let is_alone = others.is_empty();
        let is_news =
            |effect| self.worst.as_ref().is_none_or(|worst| (effect, !is_alone) < (worst.effect, !self.is_alone));
        let mut shown = match (&usual_failure, &trial.failure) {
            (None, Some(failure)) => Some((Effect::Fails, failure.clone())),
            (Some(failure), None) => {
                Some((Effect::Fails, format!("succeeded, whereas {} {failure}", recorded.display())))
            }
            _ => None,
        };
        if shown.is_none() && is_news(Effect::ChangesOutput) {
            shown = baseline.changed_output(&trial)?.map(|change| (Effect::ChangesOutput, change));
        }
        if shown.is_none() && is_news(Effect::ChangesData) {
            shown = baseline.changed_data(&trial)?.map(|change| (Effect::ChangesData, change));
        }
        let forced = {
            let (rank, action) = forcing.action(&baseline.analyzed.run, baseline.runner.symbols);
            format!("rank {rank} had {}", crate::view::actions::done(&action))
        };
        let (was_unverified, differed_in_times) =
            (baseline.was_unverified.take(), std::mem::take(&mut baseline.differed_in_times));
        if shown.is_none() && (was_unverified || differed_in_times) {
            let doubt = match was_unverified {
                true => "the output or data differed, but the replays to verify that failed",
                false => "the output differed, but only in numbers that look like times. Judge those with --check",
            };
            self.doubt.get_or_insert(format!("When {forced}, {doubt}."));
        }
        if shown.as_ref().is_some_and(|&(effect, _)| is_news(effect)) && !is_alone && !was_patient {
            // A pin of the other source may have given way only because its message was slow.
            (self.is_retry, self.manner.is_patient) = (was_retry, true);
            self.untried.push_front(forcing);
            return Ok(());
        }
        if let Some((Effect::Fails, change)) = shown.as_ref().filter(|&&(effect, _)| is_news(effect)) {
            let seen = format!("When {forced}, the run {change}");
            if [usual_kind, Failure::of(&trial)].contains(&Some(Failure::Overrun)) {
                self.doubt.get_or_insert(format!("{seen}. It did not hang, so it may be endless or only slow."));
                return Ok(());
            }
            match baseline.repeat_endings(&trial)? {
                Repetition::Repeats => {}
                Repetition::DoesNotRepeat if was_retry => {
                    self.doubt.get_or_insert(format!("{seen}, but a replay of it did not end in that way."));
                    return Ok(());
                }
                // It may have been ended from outside.
                Repetition::DoesNotRepeat => {
                    self.dismissed.get_or_insert(format!("{seen}, but only once, so that does not count."));
                    (self.is_retry, self.manner.is_patient) = (true, was_patient);
                    self.untried.push_front(forcing);
                    return Ok(());
                }
                Repetition::Unsteady(ending) => {
                    let name = recorded.display();
                    self.doubt = Some(format!("{seen}. But unchanged replays of {name} vary too: one {ending}."));
                    self.untried.clear();
                    return Ok(());
                }
            }
        }
        self.given += 1;
        if self.remark.is_none() && baseline.varies() {
            self.remark = Some("What varies between unchanged replays, such as timings, was not compared.".to_owned());
        }
        let Some((effect, change)) = shown.filter(|&(effect, _)| is_news(effect)) else { return Ok(()) };

        let mut account = vec![format!("When {forced}, the run {change}.")];
        if !is_alone {
            account
                .push(format!("The recording no longer applied at {}, which may share the blame.", others.join(", ")));
        }
        let is_cured = usual_failure.is_some() && trial.failure.is_none();
        let witness = if is_cured { recorded.clone() } else { baseline.runner.keep(&trial)? };
        let earlier = self.worst.replace(Confirmation { effect, alternatives: 0, account, witness: Some(witness) });
        if let Some(superseded) = earlier.and_then(|finding| finding.witness).filter(|witness| *witness != recorded) {
            fs::remove_dir_all(&superseded).with_context(|| format!("cannot remove {}", superseded.display()))?;
        }
        self.is_alone = is_alone;
        if effect == Effect::Fails && is_alone {
            self.untried.clear();
        }
        Ok(())
    }

    /// The error says why no effect can be named.
    pub fn conclude(self) -> Result<Confirmation, String> {
        if let Some(worst) = self.worst {
            return Ok(Confirmation { alternatives: self.given, ..worst });
        }
        if let Some(doubt) = self.doubt {
            return Err(doubt);
        }
        let refused = (self.refused > 0).then(|| {
            format!(
                "{} could not be forced: the program did not get there as recorded, or the other answer never came.",
                counted(self.refused, "alternative")
            )
        });
        if self.given == 0 {
            return Err(self
                .remark
                .or(refused)
                .unwrap_or_else(|| "The budget ran out before it was tried.".to_owned()));
        }
        let tried =
            format!("No effect showed in the {} tried. Others may have one.", counted(self.given, "alternative"));
        let account = [Some(tried), refused, self.dismissed, self.remark].into_iter().flatten().collect();
        Ok(Confirmation { effect: Effect::NoneSeen, alternatives: self.given, account, witness: None })
    }

    /// The places of the other sources whose answers in `trial` are not the recorded ones.
    fn others_changed(&self, baseline: &Baseline<'_>, trial: &Trial, sources: &[Source]) -> Vec<String> {
        let changed = SiteAnswers::of(&baseline.analyzed.run).contradicted_by(&SiteAnswers::of(&trial.analyzed.run));
        let is_other = |stack: &u64| changed.contains(stack) && !self.source.digests.contains(stack);
        sources.iter().filter(|other| other.digests.iter().any(is_other)).map(|other| other.place.to_string()).collect()
    }
}
