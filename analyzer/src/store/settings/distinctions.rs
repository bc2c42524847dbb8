//! What tells settings apart where their parameters do not.

use super::Conditions;
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use std::collections::BTreeSet;
use std::hash::Hash;

/// Versions count from 1, in the order in which they were first recorded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Distinction {
    /// The file names of its executables.
    Programs(BTreeSet<String>),
    /// The sizes of its jobs.
    Ranks(Vec<u32>),
    Build(usize),
    Input {
        name: String,
        version: usize,
    },
    /// The version of the scripts and the standard input together, where they are not listed one by one.
    Scripts(usize),
    /// The version of the command and its preparation.
    Command(usize),
    /// Which of the parts that the settings record. The whole job is one too.
    Part(usize),
}

/// Takes the conditions of one run of each setting.
pub(super) fn of(settings: &[&Conditions<'_>]) -> Vec<Vec<Distinction>> {
    let mut alike: IndexMap<_, Vec<usize>> = IndexMap::new();
    for (position, setting) in settings.iter().enumerate() {
        alike.entry(setting.manifest.map(|manifest| &manifest.parameters)).or_default().push(position);
    }
    let mut all = vec![Vec::new(); settings.len()];
    for positions in alike.values() {
        let own = among(&Vec::from_iter(positions.iter().map(|&position| settings[position])));
        positions.iter().zip(own).for_each(|(&position, distinctions)| all[position] = distinctions);
    }
    all
}

fn among(settings: &[&Conditions<'_>]) -> Vec<Vec<Distinction>> {
    let mut all = vec![Vec::new(); settings.len()];
    let sizes = |it: &Conditions<'_>| BTreeSet::from_iter(it.programs.builds.iter().map(|&(_, size)| size));
    for (position, _) in versions(settings, |it| Some(sizes(it)).filter(|sizes| !sizes.is_empty())) {
        all[position].push(Distinction::Ranks(Vec::from_iter(sizes(settings[position]))));
    }
    let names = |position: usize| &settings[position].programs.names;
    for (position, _) in versions(settings, |it| Some(&it.programs.names).filter(|names| !names.is_empty())) {
        all[position].insert(0, Distinction::Programs(names(position).clone()));
    }
    for positions in (0..settings.len()).into_group_map_by(|&position| names(position)).values() {
        let alike = Vec::from_iter(positions.iter().map(|&position| settings[position]));
        for (place, version) in versions(&alike, |it| Some(it.builds()).filter(|builds| !builds.is_empty())) {
            all[positions[place]].push(Distinction::Build(version));
        }
    }
    for name in BTreeSet::from_iter(settings.iter().flat_map(|it| it.inputs.keys())) {
        for (position, version) in versions(settings, |it| it.inputs.get(name)) {
            all[position].push(Distinction::Input { name: (*name).to_owned(), version });
        }
    }
    if settings.iter().flat_map(|it| it.manifest).any(|manifest| !manifest.lists_inputs()) {
        for (position, version) in versions(settings, |it| it.manifest.map(|manifest| &manifest.scripts)) {
            all[position].push(Distinction::Scripts(version));
        }
    }
    for (position, version) in versions(settings, |it| it.manifest.map(|manifest| manifest.selection())) {
        all[position].push(Distinction::Part(version));
    }
    // The command changes with the number of ranks, which says more.
    if all.iter().enumerate().any(|(position, own)| all[..position].contains(own)) {
        for (position, version) in versions(settings, |it| it.manifest.map(|it| (&it.command, &it.prepare))) {
            all[position].push(Distinction::Command(version));
        }
    }
    all
}

/// The position and version of each setting that has a `value`. Empty if all have the same.
fn versions<'a, 'b, T: Eq + Hash>(
    settings: &[&'a Conditions<'b>],
    value: impl Fn(&'a Conditions<'b>) -> Option<T>,
) -> Vec<(usize, usize)> {
    let mut known = IndexSet::new();
    let version =
        |(position, setting): (usize, &&'a Conditions<'b>)| Some((position, known.insert_full(value(setting)?).0 + 1));
    let versions = settings.iter().enumerate().filter_map(version).collect();
    if known.len() > 1 { versions } else { Vec::new() }
}
