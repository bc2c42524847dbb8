//! The errors and warnings of all runs, each once, with what `confirm` found.

use super::RunSummary;
use crate::compare::sources::{Confirmation, Effect};
use crate::detect::defects::{Defect, DefectCall, DefectKind, Detail};
use crate::experiment::effects::Effects;
use crate::store::settings::Group;
use indexmap::IndexMap;
use itertools::Itertools;
use std::collections::BTreeSet;

/// The defects of one kind whose calls are on the same lines.
#[derive(Clone, Debug)]
pub struct DefectGroup {
    /// One for each set of call stacks, a confirmed one first. It is never empty.
    pub variants: Vec<DefectVariant>,
}

#[derive(Clone, Debug)]
pub struct DefectVariant {
    /// As the first of its runs has it, with the ranks of all.
    pub defect: Defect,
    /// Positions in [`Analysis::runs`](super::Analysis::runs).
    pub runs: Vec<usize>,
    pub confirmation: Option<Confirmation>,
    /// Whether only a replay of its run shows it.
    pub is_from_replay: bool,
}

impl DefectGroup {
    pub fn first(&self) -> &DefectVariant {
        &self.variants[0]
    }

    pub fn kind(&self) -> DefectKind {
        self.first().defect.kind
    }

    pub fn runs(&self) -> BTreeSet<usize> {
        self.variants.iter().flat_map(|it| &it.runs).copied().collect()
    }

    /// One for each line.
    pub fn calls(&self) -> Vec<DefectCall> {
        let mut calls: IndexMap<_, DefectCall> = IndexMap::new();
        for call in self.variants.iter().flat_map(|it| &it.defect.calls) {
            calls.entry((&call.call, call.stack.own())).or_insert_with(|| call.clone()).ranks.extend(&call.ranks);
        }
        calls.into_values().collect()
    }

    /// Whether the program was seen to finish where a deadlock was predicted.
    pub fn is_withdrawn(&self) -> bool {
        self.first().is_withdrawn()
    }

    pub fn is_error(&self) -> bool {
        !self.kind().is_warning() && !self.is_withdrawn()
    }
}

impl DefectVariant {
    fn is_withdrawn(&self) -> bool {
        self.confirmation.as_ref().is_some_and(|it| it.effect == Effect::NoneSeen)
    }
}

/// The gravest first. `settings` are by run.
pub(super) fn gather(runs: &[RunSummary], settings: &[&Group], effects: &Effects) -> Vec<DefectGroup> {
    let mut variants: IndexMap<_, DefectVariant> = IndexMap::new();
    let own =
        runs.iter().enumerate().flat_map(|(position, run)| run.defects.iter().map(move |it| (position, it, false)));
    let position = |name: &str| runs.iter().position(|run| run.path.file_name().is_some_and(|it| it == name));
    let replayed = effects.of_replays().filter_map(|(run, defect)| Some((position(run)?, defect, true)));
    for (position, defect, is_from_replay) in own.chain(replayed) {
        let confirmation = effects.of_defect(defect, &settings[position].key);
        if is_from_replay && confirmation.is_none()
            || is_refuted(defect, settings[position].runs.iter().map(|&run| &runs[run]))
        {
            continue;
        }
        let variant = variants.entry((defect.kind, defect.digests(), confirmation.as_ref().map(|it| it.effect as u8)));
        let variant = variant.or_insert_with(|| DefectVariant {
            defect: defect.clone(),
            runs: Vec::new(),
            confirmation,
            is_from_replay,
        });
        variant.runs.extend((variant.runs.last() != Some(&position)).then_some(position));
        for call in &mut variant.defect.calls {
            call.ranks.extend(defect.calls.iter().filter(|it| it.digest == call.digest).flat_map(|it| &it.ranks));
        }
    }
    group(variants.into_values())
}

pub(super) fn group(variants: impl Iterator<Item = DefectVariant>) -> Vec<DefectGroup> {
    let mut groups: IndexMap<_, DefectGroup> = IndexMap::new();
    for variant in variants.sorted_by_key(|it| (it.defect.kind, it.confirmation.is_none())) {
        let lines =
            BTreeSet::from_iter(variant.defect.calls.iter().map(|it| (it.call.clone(), it.stack.own().clone())));
        let group = groups.entry((variant.defect.kind, variant.is_withdrawn(), lines));
        group.or_insert(DefectGroup { variants: Vec::new() }).variants.push(variant);
    }
    groups.into_values().collect()
}

/// The digests of the wildcards at which another match is predicted to end in a deadlock.
pub(super) fn starving_wildcards(groups: &[DefectGroup]) -> BTreeSet<u64> {
    let defects = groups.iter().filter(|it| it.is_error()).flat_map(|it| &it.variants).map(|it| &it.defect);
    let starves = |it: &&Defect| matches!(&it.detail, Detail::PotentialDeadlock { other_matches, .. } if !other_matches.is_empty());
    defects.filter(starves).map(|defect| defect.calls[0].digest).collect()
}

/// Whether a run of the setting that succeeded had the very match that is said to lead to a deadlock. Its own prediction tells.
fn is_refuted<'a>(defect: &Defect, runs: impl Iterator<Item = &'a RunSummary>) -> bool {
    let first_match = |defect: &Defect| match &defect.detail {
        Detail::PotentialDeadlock { other_matches, .. } => {
            other_matches.first().map(|it| ((defect.calls[0].digest, it.at.rank, it.receive), it.recorded, it.sender))
        }
        _ => None,
    };
    first_match(defect).is_some_and(|(wildcard, recorded, sender)| {
        let mut others = runs.filter(|run| run.termination.is_success()).flat_map(|run| &run.defects);
        others.any(|other| first_match(other) == Some((wildcard, sender, recorded)))
    })
}
