//! Groups runs into settings: those that had the same parameters, command, input, build and number of ranks.

mod distinctions;
mod key;

pub use distinctions::Distinction;
pub use key::SettingKey;

use crate::store::{Exit, Manifest, Provenance, RunFolder};
use crate::workers::{Alone, Workers};
use bincode::{Decode, Encode};
use rayon::prelude::*;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

/// Runs that are compared with each other.
#[derive(Clone, Debug, Default)]
pub struct Group {
    /// Those that all its runs share.
    pub parameters: BTreeMap<String, String>,
    pub command: Vec<String>,
    /// What tells it from other groups with the same parameters.
    pub distinctions: Vec<Distinction>,
    /// Positions in the list of runs, in order.
    pub runs: Vec<usize>,
    /// Whether later runs of its command had another build or an edited file, so that its own cannot be made again.
    pub is_superseded: bool,
    pub key: SettingKey,
}

/// What the headers of a run's traces say.
#[derive(Clone, Debug, Encode, Decode)]
struct Programs {
    /// Each build, with the size of the job that ran it.
    builds: BTreeSet<(u64, u32)>,
    /// The file names of the executables.
    names: BTreeSet<String>,
    /// For a run of several jobs by `exec`, whose manifest has the command of whichever job came first.
    commands: Option<BTreeSet<Vec<u32>>>,
    /// Whether there can be no others.
    is_whole: bool,
    /// The ranks that got to name their input files. The manifest of an unfinished run lacks all of those.
    ranks_heard: usize,
}

/// All that decides a run's setting.
struct Conditions<'a> {
    provenance: Provenance,
    manifest: Option<&'a Manifest>,
    /// The digest of each named file that no run of the same command wrote.
    inputs: BTreeMap<&'a str, &'a str>,
    programs: Programs,
}

/// In the order of their first runs. With `pool`, all recorded runs form one group.
/// Imported runs, of which nothing more is known, always form one of their own.
pub fn group(folders: &[RunFolder], pool: bool) -> Vec<Group> {
    group_in(&Alone, folders, pool)
}

/// Each worker reads the headers of some of the runs.
pub(crate) fn group_in(workers: &dyn Workers, folders: &[RunFolder], pool: bool) -> Vec<Group> {
    let share = folders.chunks(folders.len().div_ceil(workers.size()).max(1)).nth(workers.member()).unwrap_or_default();
    let conditions = Conditions::of_all(folders, workers.share(share.par_iter().map(Programs::of).collect()));
    // A run that may lack a program or its manifest joins the nearest group that it could belong to.
    let mut by_certainty: Vec<usize> = (0..folders.len()).collect();
    by_certainty.sort_by_key(|&run| conditions[run].uncertainty());
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for run in by_certainty {
        let fits = |runs: &&mut Vec<usize>| {
            let (own, other) = (&conditions[run], &conditions[runs[0]]);
            own.provenance == other.provenance && (pool || own.could_be(other))
        };
        match groups.iter_mut().filter(fits).min_by_key(|runs| runs.iter().map(|other| other.abs_diff(run)).min()) {
            Some(runs) => runs.push(run),
            None => groups.push(vec![run]),
        }
    }
    groups.sort_by_key(|runs| runs.iter().min().copied());
    let distinctions = distinctions::of(&Vec::from_iter(groups.iter().map(|runs| &conditions[runs[0]])));
    let last_start =
        |runs: &[usize]| runs.iter().map(|&run| (conditions[run].manifest.and_then(|it| it.started), run)).max();
    let ends = Vec::from_iter(groups.iter().map(|runs| last_start(runs)));
    let group = |(runs, distinctions): (&Vec<usize>, _)| {
        let (own, own_end) = (&conditions[runs[0]], last_start(runs));
        let mut later = groups.iter().zip(&ends).filter(|&(_, &end)| end > own_end).map(|(other, _)| other);
        let is_superseded = later.any(|other| conditions[other[0]].supersedes(own));
        let key = SettingKey::of(own.manifest, &own.inputs, &own.programs.builds);
        Group { distinctions, is_superseded, key, ..describe(folders, runs.clone()) }
    };
    groups.iter().zip(distinctions).map(group).collect()
}

impl Programs {
    fn of(folder: &RunFolder) -> Self {
        let headers = folder.headers();
        let ranks: u64 =
            headers.iter().filter(|header| header.rank.0 == 0).map(|header| u64::from(header.world_size)).sum();
        let exit = folder.manifest.as_ref().map_or(Exit::Unobserved, |manifest| manifest.exit);
        Self {
            builds: headers.iter().map(|header| (header.build, header.world_size)).collect(),
            names: headers.iter().filter_map(|header| Some(header.program.rsplit('/').next()?.to_owned())).collect(),
            commands: (exit == Exit::Unobserved && folder.has_several_jobs()).then(|| {
                headers.iter().map(|header| header.command.words.clone()).filter(|it| !it.is_empty()).collect()
            }),
            is_whole: exit == Exit::Code(0) && ranks > 0 && ranks == headers.len() as u64,
            ranks_heard: if exit == Exit::Unfinished { 0 } else { headers.len() },
        }
    }
}

impl<'a> Conditions<'a> {
    fn of_all(folders: &'a [RunFolder], programs: Vec<Programs>) -> Vec<Self> {
        // A run that crashes early leaves alone a file that the others write.
        let mut written: BTreeMap<&[String], BTreeSet<&str>> = BTreeMap::new();
        for manifest in folders.iter().flat_map(|folder| &folder.manifest) {
            written.entry(&manifest.command).or_default().extend(manifest.written.iter().map(String::as_str));
        }
        let inputs = |manifest: &'a Manifest| {
            let named = manifest.inputs.iter().map(|(name, digest)| (name.as_str(), digest.as_str()));
            named.filter(|(name, _)| !written[&manifest.command[..]].contains(name)).collect()
        };
        let conditions = |(folder, programs): (&'a RunFolder, Programs)| {
            let manifest = folder.manifest.as_ref().ok();
            Self { provenance: folder.provenance, manifest, inputs: manifest.map(inputs).unwrap_or_default(), programs }
        };
        folders.iter().zip(programs).map(conditions).collect()
    }

    fn uncertainty(&self) -> impl Ord {
        let Programs { builds, is_whole, ranks_heard, .. } = &self.programs;
        (self.manifest.is_none(), !is_whole, Reverse(builds.len()), Reverse(*ranks_heard))
    }

    fn could_be(&self, other: &Self) -> bool {
        let (own, theirs) = (&self.programs.builds, &other.programs.builds);
        let same_programs = if self.programs.is_whole { own == theirs } else { own.is_subset(theirs) };
        let may_lack_inputs = self.programs.ranks_heard < other.programs.ranks_heard;
        let same_inputs = (may_lack_inputs || self.inputs.len() == other.inputs.len())
            && self.inputs.iter().all(|(name, digest)| other.inputs.get(name) == Some(digest));
        let same_launch = |(a, b): (&Manifest, &Manifest)| {
            let are_listed = a.lists_inputs() && b.lists_inputs();
            let commands = self.programs.commands.as_ref().filter(|it| !it.is_empty());
            (a.has_launch_of(b) || commands.is_some_and(|own| other.programs.commands.as_ref() == Some(own)))
                && a.selection() == b.selection()
                && if are_listed { same_inputs } else { a.scripts == b.scripts }
        };
        same_programs && self.manifest.zip(other.manifest).is_none_or(same_launch)
    }

    fn builds(&self) -> BTreeSet<u64> {
        self.programs.builds.iter().map(|&(build, _)| build).collect()
    }

    fn supersedes(&self, earlier: &Self) -> bool {
        let is_same_command =
            |(a, b): (&Manifest, &Manifest)| a.has_launch_of(b) && a.working_directory == b.working_directory;
        // A run that failed may lack a program.
        let is_rebuilt = || !self.builds().is_subset(&earlier.builds()) && !earlier.builds().is_subset(&self.builds());
        // Each run keeps a copy of its standard input.
        let mut files = self.inputs.iter().filter(|(name, _)| **name != Manifest::STANDARD_INPUT);
        self.manifest.zip(earlier.manifest).is_some_and(is_same_command)
            && (is_rebuilt() || files.any(|(name, digest)| earlier.inputs.get(name).is_some_and(|it| it != digest)))
    }
}

fn describe(folders: &[RunFolder], mut runs: Vec<usize>) -> Group {
    runs.sort_unstable();
    let mut manifests = runs.iter().filter_map(|&run| folders[run].manifest.as_ref().ok());
    let (mut parameters, command) =
        manifests.next().map(|it| (it.parameters.clone(), it.command.clone())).unwrap_or_default();
    manifests.for_each(|other| parameters.retain(|name, value| other.parameters.get(name) == Some(value)));
    Group { parameters, command, runs, ..Group::default() }
}
