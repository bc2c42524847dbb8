//! Groups runs into settings: those that had the same parameters, command and build.

use crate::{Alone, Exit, RunFolder, Team};
use rayon::prelude::*;
use std::collections::{BTreeMap, BTreeSet};

/// Runs that are compared with each other.
#[derive(Clone, Debug, Default)]
pub struct Group {
    /// Those that all its runs share.
    pub parameters: BTreeMap<String, String>,
    pub command: Vec<String>,
    /// Positions in the list of runs, in order.
    pub runs: Vec<usize>,
}

/// In the order of their first runs. With `pool`, all recorded runs form one group.
/// Imported runs, of which nothing more is known, always form one of their own.
pub fn group(folders: &[RunFolder], pool: bool) -> Vec<Group> {
    group_in(&Alone, folders, pool)
}

/// Each member of the team reads the headers of some of the runs.
pub(crate) fn group_in(team: &dyn Team, folders: &[RunFolder], pool: bool) -> Vec<Group> {
    let share = folders.chunks(folders.len().div_ceil(team.size()).max(1)).nth(team.member()).unwrap_or_default();
    let builds: Vec<(BTreeSet<u64>, bool)> = team.share(share.par_iter().map(builds).collect());
    // A run that may lack a program or its manifest joins the nearest group that it could belong to.
    let mut by_certainty: Vec<usize> = (0..folders.len()).collect();
    by_certainty.sort_by_key(|&run| (folders[run].manifest.is_err(), !builds[run].1, usize::MAX - builds[run].0.len()));
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for run in by_certainty {
        let (own, is_whole) = &builds[run];
        let fits = |runs: &&mut Vec<usize>| {
            let other = &builds[runs[0]].0;
            let same_build = if *is_whole { own == other } else { own.is_subset(other) };
            folders[run].is_imported == folders[runs[0]].is_imported
                && (pool || same_launch(&folders[run], &folders[runs[0]]) && same_build)
        };
        match groups.iter_mut().filter(fits).min_by_key(|runs| runs.iter().map(|other| other.abs_diff(run)).min()) {
            Some(runs) => runs.push(run),
            None => groups.push(vec![run]),
        }
    }
    groups.iter_mut().for_each(|runs| runs.sort_unstable());
    groups.sort();
    groups.into_iter().map(|runs| describe(folders, runs)).collect()
}

/// The builds of the programs that a run started, and whether there can be no others.
fn builds(folder: &RunFolder) -> (BTreeSet<u64>, bool) {
    let read = |name| racetrace_trace::read_header(&folder.trace_path(name)).ok();
    let headers: Vec<_> = folder.traces.par_iter().filter_map(read).collect();
    let ranks: u64 =
        headers.iter().filter(|header| header.rank.0 == 0).map(|header| u64::from(header.world_size)).sum();
    let succeeded = folder.manifest.as_ref().is_ok_and(|manifest| manifest.exit == Exit::Code(0));
    (headers.iter().map(|header| header.build).collect(), succeeded && ranks > 0 && ranks == headers.len() as u64)
}

fn same_launch(a: &RunFolder, b: &RunFolder) -> bool {
    let (Ok(a), Ok(b)) = (&a.manifest, &b.manifest) else { return true };
    a.has_launch_of(b)
}

fn describe(folders: &[RunFolder], runs: Vec<usize>) -> Group {
    let mut manifests = runs.iter().filter_map(|&run| folders[run].manifest.as_ref().ok());
    let (mut parameters, command) =
        manifests.next().map(|it| (it.parameters.clone(), it.command.clone())).unwrap_or_default();
    manifests.for_each(|other| parameters.retain(|name, value| other.parameters.get(name) == Some(value)));
    Group { parameters, command, runs }
}
