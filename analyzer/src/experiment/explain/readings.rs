//! Gives some clocks or random sources the readings that another recorded run had, and keeps all the others.

use super::culprits;
use super::explainer::Explainer;
use super::explanation::{Cause, CauseKind, Change};
use crate::experiment::readings::{self, SiteName};
use crate::experiment::replay::plan_whole;
use crate::experiment::trial::{Launcher, Trial};
use crate::store::RunInputs;
use crate::symbols::Stack;
use itertools::Itertools;
use racetrace_trace::InputKind;
use racetrace_trace::plan::SiteKey;
use rustc_hash::FxHashMap;

/// Of each kind.
const MOST_LINES: usize = 3;

/// A call stack, in whichever processes.
struct Suspect {
    key: SiteKey,
    stack: Stack,
    readings: u64,
}

impl<L: Launcher> Explainer<'_, L> {
    pub(super) fn try_random_sources(&mut self, base: &mut Trial) -> Result<(), L::Error> {
        self.try_each_lender(CauseKind::Random, |own, theirs| {
            let suspects = suspects(&base.inputs, theirs, |kind| kind == InputKind::Random);
            let test = |range: std::ops::Range<usize>| {
                own.change(base, true, |own, base| own.lend(base, theirs, &suspects[range.clone()], false))
            };
            Ok((culprits::find(suspects.len(), MOST_LINES, test)?, suspects))
        })
    }

    pub(super) fn try_clocks(&mut self, base: &mut Trial) -> Result<(), L::Error> {
        self.try_each_lender(CauseKind::Clock, |own, theirs| {
            let mut suspects = suspects(&base.inputs, theirs, |kind| matches!(kind, InputKind::Clock(_)));
            let mut culprits = culprits::Culprits { found: Vec::new(), are_joint: false };
            let trial = if suspects.is_empty() {
                return Ok((culprits, suspects));
            } else {
                own.lend(base, theirs, &suspects, false)?
            };
            if own.judge(base, &trial, true)?.is_none() {
                return Ok((culprits, suspects));
            }
            let study = own.study_timings(base)?;
            let is_seeded = study.shifted.is_none() || study.lessons.has_seeded_results();
            let loops = study.read_otherwise(base, &trial);
            let Some(change) = own.change_beyond_timings(base, &trial)? else { return Ok((culprits, suspects)) };
            // A loop that runs until a deadline shows itself by how often it reads the clock.
            let is_loop =
                |&suspect: &usize| loops.iter().any(|site| site.key == suspects[suspect].key) && trial.is_sound();
            if let Some(suspect) =
                (0..suspects.len()).filter(is_loop).max_by_key(|&it| suspects[it].readings).filter(|_| !is_seeded)
            {
                culprits.found.push((suspect, change));
                return Ok((culprits, suspects));
            }
            // A seed is read once.
            suspects.sort_by_key(|suspect| suspect.readings);
            let test = |range: std::ops::Range<usize>| {
                if range.len() == suspects.len() {
                    return Ok(Some(change.clone()));
                }
                let trial = own.lend(base, theirs, &suspects[range], !is_seeded)?;
                let study = own.study_timings(base)?;
                // A timer whose start and end come from two runs may print anything.
                let is_elsewhere = is_seeded
                    && study.shifted.is_some()
                    && !study.lessons.differs_in_clocked_results([&base.output, &trial.output])?;
                let change = own.change_beyond_timings(base, &trial)?;
                Ok::<_, L::Error>(change.filter(|it| !is_elsewhere || matches!(it, Change::Data)))
            };
            Ok((culprits::find(suspects.len(), MOST_LINES, test)?, suspects))
        })
    }

    /// Goes on to the next recorded run only if the one before showed nothing.
    fn try_each_lender(
        &mut self,
        kind: CauseKind,
        mut search: impl FnMut(&mut Self, &RunInputs) -> Result<(culprits::Culprits<Change>, Vec<Suspect>), L::Error>,
    ) -> Result<(), L::Error> {
        let mut causes = Vec::new();
        for other in self.others.clone() {
            if causes.is_empty() {
                let (culprits, suspects) = search(self, &RunInputs::read(&other.path)?)?;
                causes.extend(culprits.found.into_iter().map(|(suspect, change)| Cause {
                    lender: Some(other.name.clone()),
                    change: Some(change),
                    is_joint: culprits.are_joint,
                    ..Cause::at(kind, &suspects[suspect].stack, self.symbols)
                }));
            }
        }
        self.note(kind, causes);
        Ok(())
    }

    fn lend(
        &self,
        base: &Trial,
        theirs: &RunInputs,
        suspects: &[Suspect],
        keeps_origin: bool,
    ) -> Result<Trial, L::Error> {
        let is_chosen = |site: &SiteName| suspects.iter().any(|suspect| suspect.key == site.key);
        let inputs = readings::borrowed(&base.inputs, theirs, is_chosen, keeps_origin);
        self.replayer.run(&self.replayer.conditions, &inputs, true, |policy, folder| {
            plan_whole(&base.analyzed.run, policy, folder)
        })
    }

    /// For a trial that had other clocks. What they alone have changed is a timing, unless the shift changed it too.
    fn change_beyond_timings(&mut self, base: &Trial, trial: &Trial) -> Result<Option<Change>, L::Error> {
        let study = self.study_timings(base)?;
        let is_admissible = study.learn_from(base, trial)?;
        let is_seeded = study.lessons.differs_in_clocked_results([&base.output, &trial.output])?;
        let rules = study.rules(base)?;
        self.rules.merge(&rules);
        let change = self.judge(base, trial, true)?;
        Ok(change.filter(|it| !matches!(it, Change::Output(_)) || is_seeded || !is_admissible))
    }
}

/// The call stacks of the `wanted` kinds that had other readings in `theirs`.
fn suspects(own: &RunInputs, theirs: &RunInputs, wanted: impl Fn(InputKind) -> bool) -> Vec<Suspect> {
    let own: FxHashMap<_, _> = readings::named(own).map(|(name, _, site)| (name, &site.readings)).collect();
    let differing =
        readings::named(theirs).filter(|(name, _, site)| wanted(name.kind) && own.get(name) != Some(&&site.readings));
    let suspect = |(name, inputs, site): (SiteName, _, &racetrace_trace::InputSite)| Suspect {
        key: name.key,
        stack: Stack::of_input(inputs, site),
        readings: site.readings.count(),
    };
    differing.unique_by(|(name, ..)| name.key).map(suspect).collect()
}
