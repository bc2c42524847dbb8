//! Gives the choices at some lines the answers that another recorded run had, and keeps all the others.

use super::culprits;
use super::explainer::Explainer;
use super::explanation::{Cause, CauseKind, Change};
use crate::experiment::replay::{SiteAnswers, failed_polls, plan_mixed};
use crate::experiment::trial::{Launcher, Trial};
use crate::matching::Run;
use crate::symbols::{CallPath, Place, Stack};
use itertools::Itertools;

const MOST_RACES: usize = 8;

impl<L: Launcher> Explainer<'_, L> {
    pub(super) fn try_answers(&mut self, base: &mut Trial) -> Result<(), L::Error> {
        let mut causes: Vec<Cause> = Vec::new();
        for folder in self.others.clone() {
            let other = Run::load(&folder)?;
            let mut suspects = self.answered_otherwise(&base.analyzed.run, &other);
            suspects.retain(|(place, _)| causes.iter().all(|cause| cause.place() != Some(place)));
            let culprits = culprits::find(suspects.len(), MOST_RACES, |range| {
                let is_chosen =
                    |stack: &Stack| suspects[range.clone()].iter().any(|(_, stacks)| stacks.contains(stack));
                let change = self.change(base, false, |own, base| {
                    let plan = |policy, folder: &_| plan_mixed(&base.analyzed.run, &other, is_chosen, policy, folder);
                    own.replayer.run(&own.replayer.conditions, &base.inputs, false, plan)
                })?;
                // Answers from two runs need not fit together, and a receive that is posted for the wrong sender hangs.
                Ok::<_, L::Error>(
                    change.filter(|it| !matches!(it, Change::Ending { has_failed: true }) || !other.has_succeeded()),
                )
            })?;
            causes.extend(culprits.found.into_iter().map(|(suspect, change)| Cause {
                lender: Some(folder.name.clone()),
                change: Some(change),
                is_joint: culprits.are_joint,
                ..Cause::at(CauseKind::Race, &suspects[suspect].1[0], self.symbols)
            }));
        }
        self.note(CauseKind::Race, causes);
        Ok(())
    }

    /// By line and caller, the call stacks at which `other` got other answers, or had another number of failed polls.
    fn answered_otherwise(&self, run: &Run, other: &Run) -> Vec<(Place, Vec<Stack>)> {
        let contradicted = SiteAnswers::of(run).contradicted_by(&SiteAnswers::of(other));
        let [own, theirs] = [run, other].map(failed_polls);
        let differs = |stack: &&Stack| {
            contradicted.contains(&stack.digest()) || own.get(&stack.digest()) != theirs.get(&stack.digest())
        };
        let by_place =
            other.stacks.iter().filter(differs).cloned().into_group_map_by(|stack| self.symbols.place(stack));
        let by_caller = |(place, stacks): (Place, Vec<Stack>)| {
            let paths = Vec::from_iter(stacks.iter().map(|stack| self.symbols.path(stack)));
            let groups = CallPath::parting_places(paths.iter()).into_iter().zip(stacks).into_group_map();
            Vec::from_iter(groups.into_values().map(|stacks| (place.clone(), stacks)))
        };
        by_place.into_iter().flat_map(by_caller).sorted().collect()
    }
}
