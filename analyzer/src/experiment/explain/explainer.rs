//! The course of one explanation, and how a trial is held against the one in which everything is fixed.

use super::explanation::{Cause, CauseKind, Change, Explanation};
use crate::Error;
use crate::compare::outputs::{Comparer, OutputFindings, Rules};
use crate::compare::payloads::{Datum, Differences};
use crate::experiment::replayer::Replayer;
use crate::experiment::timings::TimingStudy;
use crate::experiment::trial::{Launcher, Trial};
use crate::matching::Run;
use crate::store::{RunFolder, RunInputs};
use crate::symbols::{Stack, Symbols};
use itertools::Itertools;
use racetrace_trace::InputKind;
use std::collections::BTreeSet;
use std::mem::discriminant;

/// What this machine and the command's options allow to be held fixed.
#[derive(Clone, Copy)]
pub struct Abilities {
    pub addresses: bool,
    pub process_ids: bool,
    /// Whether files are put back afterwards, so that they may be removed for a trial.
    pub files: bool,
}

pub struct Explainer<'a, L> {
    pub(super) replayer: Replayer<L>,
    pub(super) symbols: &'a Symbols,
    pub(super) abilities: Abilities,
    /// The run that is replayed, and its inputs.
    pub(super) recording: Run,
    pub(super) inputs: RunInputs,
    /// The setting's first run, and some whose results differ from the recording's.
    pub(super) first: RunFolder,
    pub(super) others: Vec<RunFolder>,
    /// What is known to be a timing.
    pub(super) rules: Rules,
    timing_data: BTreeSet<Datum>,
    pub(super) study: Option<TimingStudy>,
    pub(super) counts_data: bool,
    pub(super) found: Explanation,
}

impl<'a, L: Launcher> Explainer<'a, L> {
    /// `launcher` starts the command of `model`. `counts_data` tells that the runs were seen to differ in their data.
    pub fn new(
        launcher: L,
        [first, model]: [&RunFolder; 2],
        others: Vec<RunFolder>,
        counts_data: bool,
        abilities: Abilities,
        symbols: &'a Symbols,
    ) -> Result<Self, Error> {
        let (recording, findings) = (Run::load(model)?, OutputFindings::read(&model.path)?);
        Ok(Self {
            replayer: Replayer::new(launcher, &recording),
            symbols,
            abilities,
            recording,
            inputs: RunInputs::read(&model.path)?,
            first: first.clone(),
            others,
            rules: findings.rules,
            timing_data: findings.timing_data,
            study: None,
            counts_data,
            found: Explanation::default(),
        })
    }

    /// After an error, [`Self::conclude`] still gives what was found.
    pub fn search(&mut self) -> Result<(), L::Error> {
        if let Some(mut base) = self.hold_everything()? {
            self.try_answers(&mut base)?;
            self.try_random_sources(&mut base)?;
            self.try_clocks(&mut base)?;
            self.try_surroundings(&mut base)?;
            // A cause that shows only now and then, and that nothing holds fixed, may have been taken for these.
            if !self.found.causes.is_empty() {
                self.found.unsteadiness = self.change(&mut base, true, |own, base| own.replayer.repeat(base))?;
            }
            if self.found.unsteadiness.is_some() {
                self.found.suspects.append(&mut self.found.causes);
            }
        }
        self.found.is_finished = true;
        Ok(())
    }

    pub fn conclude(mut self) -> Explanation {
        let causes = self.found.causes.into_iter().unique_by(|it| (it.kind as u8, it.stack.clone(), it.file.clone()));
        self.found.causes = causes.sorted_by_key(|cause| cause.kind).collect();
        self.found.causes.extend(self.found.causes.is_empty().then(|| Cause::new(CauseKind::Unknown)));
        Explanation { runs: self.replayer.runs.get(), ..self.found }
    }

    /// How the trial that `make` makes differs from `base`. `counts_calls` tells whether other calls are a difference.
    ///
    /// If the ranks' lines turn out to mix, `base` is made anew with their streams apart, and so is the trial.
    pub(super) fn change(
        &mut self,
        base: &mut Trial,
        counts_calls: bool,
        make: impl Fn(&Self, &Trial) -> Result<Trial, L::Error>,
    ) -> Result<Option<Change>, L::Error> {
        loop {
            let trial = make(self, base)?;
            let mut change = self.judge(base, &trial, counts_calls)?;
            // The same readings give other timings where the program takes another path, or does its work in another order.
            let has_other_readings = || !counts_calls || !self.has_same_readings(base, &trial);
            if matches!(change, Some(Change::Output(_) | Change::Data))
                && self.rules.is_empty()
                && self.study.is_none()
                && has_other_readings()
            {
                self.study_timings(base)?;
                change = self.judge(base, &trial, counts_calls)?;
            }
            if !matches!(&change, Some(Change::Output(it)) if it.kind.may_be_mixing()) {
                return Ok(change);
            }
            self.replayer.splits_output = true;
            *base = self.replayer.repeat(base)?;
            // A rank that never wrote its own streams cannot have them kept apart.
            if !base.output.is_split() {
                return Ok(change);
            }
        }
    }

    pub(super) fn judge(&self, base: &Trial, trial: &Trial, counts_calls: bool) -> Result<Option<Change>, Error> {
        if base.failure.as_ref().map(discriminant) != trial.failure.as_ref().map(discriminant) {
            return Ok(Some(Change::Ending { has_failed: trial.failure.is_some() }));
        }
        // What a failed job has written and sent depends on when its ranks were ended.
        if base.failure.is_some() {
            return Ok((counts_calls && !trial.is_sound()).then_some(Change::Calls));
        }
        let output = Comparer::new(&self.rules).first([&base.output, &trial.output])?.map(Change::Output);
        let data = || {
            let mut differences = Differences::of([&base.analyzed, &trial.analyzed]).filter(|_| self.counts_data)?;
            differences.ignore(|datum| self.timing_data.contains(&datum));
            differences.first(self.symbols).map(|_| Change::Data)
        };
        let has_other_calls =
            || !trial.is_sound() || base.analyzed.graph.fingerprint() != trial.analyzed.graph.fingerprint();
        Ok(output.or_else(data).or_else(|| (counts_calls && has_other_calls()).then_some(Change::Calls)))
    }

    pub(super) fn study_timings(&mut self, base: &Trial) -> Result<&mut TimingStudy, L::Error> {
        let mut study = TimingStudy::default();
        if self.study.is_none() && base.inputs.has_clocks() {
            study.make(&self.replayer, base)?;
            self.rules.merge(&study.rules(base)?);
            self.timing_data.extend(study.timing_data(base));
        }
        Ok(self.study.get_or_insert(study))
    }

    /// The distinct call stacks at which the recording's ranks asked for this, those with a source line first.
    pub(super) fn uses_of(&self, input: InputKind, kind: CauseKind) -> Vec<Cause> {
        let sites = self.inputs.sites().filter(|(inputs, site)| site.kind == input && inputs.rank.is_some());
        let stacks = sites.map(|(inputs, site)| Stack::of_input(inputs, site)).unique();
        let causes = stacks.map(|stack| Cause::at(kind, &stack, self.symbols)).unique_by(|it| it.place().cloned());
        causes.sorted_by_key(|cause| cause.place().is_none_or(|place| place.line.is_none())).collect()
    }

    /// Notes the causes of one kind, or that there are none.
    pub(super) fn note(&mut self, kind: CauseKind, causes: Vec<Cause>) {
        self.found.ruled_out.extend(causes.is_empty().then_some(kind));
        self.found.causes.extend(causes);
    }

    fn has_same_readings(&self, base: &Trial, trial: &Trial) -> bool {
        let [own, theirs] = [base, trial].map(|it| it.inputs.sites().map(|(_, site)| &site.readings.times));
        own.filter(|it| !it.is_empty()).sorted().eq(theirs.filter(|it| !it.is_empty()).sorted())
    }
}
