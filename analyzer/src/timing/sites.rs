//! The times of a run by call site, by the callers of each, and as a tree of functions.

use super::breakdown::{Breakdown, Counted};
use super::legend::{LineId, Lines};
use super::tables::tallies;
use super::{CallerTiming, FunctionTiming, SiteTiming};
use crate::StackId;
use crate::ids::FxIndexMap;
use crate::matching::Job;
use crate::symbols::{CallPath, Place};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// The sites with the most time in MPI first, and the call tree.
pub fn of(job: &Job, ranks: &[Breakdown], lines: &Lines) -> (Vec<SiteTiming>, Vec<FunctionTiming>) {
    let (mut stacks, mut by_rank) = (BTreeMap::<StackId, Counted>::new(), Vec::new());
    for (process, breakdown) in job.processes.iter().zip(ranks) {
        let mut own: FxHashMap<LineId, Counted> = FxHashMap::default();
        for (&stack, counted) in process.stacks.iter().zip(&breakdown.sites).filter(|it| it.1.count > 0) {
            *own.entry(lines.of_stack(stack)).or_default() += counted;
            *stacks.entry(stack).or_default() += counted;
        }
        by_rank.push(own);
    }
    let by_line = stacks.iter().map(|(&stack, counted)| (lines.of_stack(stack), (lines.path(stack), counted)));
    let by_line = by_line.into_group_map();
    let site = |(line, tally)| SiteTiming { site: lines.site(line), tally, callers: callers(&by_line[&line]) };
    let sites = tallies(by_rank.iter()).into_iter().map(site).sorted_by_key(|it| Reverse(it.tally.times.in_mpi()));
    (sites.collect(), tree(&stacks, lines))
}

fn callers(stacks: &[(&CallPath, &Counted)]) -> Vec<CallerTiming> {
    let mut callers: BTreeMap<&Place, (Counted, &CallPath)> = BTreeMap::new();
    let places = CallPath::parting_places(stacks.iter().map(|it| it.0));
    for (place, &(path, counted)) in places.into_iter().zip(stacks).sorted_by_key(|it| Reverse(it.1.1.times.in_mpi())) {
        callers.entry(place).or_insert((Counted::default(), path)).0 += counted;
    }
    let caller = |(place, (Counted { count, times }, path)): (&Place, (_, &CallPath))| CallerTiming {
        place: place.clone(),
        stack: path.clone(),
        count,
        times,
    };
    callers.into_iter().map(caller).sorted_by_key(|it| Reverse(it.times.in_mpi())).collect()
}

/// Each function comes before those that it calls, and of these the one with the most time in MPI comes first.
fn tree(stacks: &BTreeMap<StackId, Counted>, lines: &Lines) -> Vec<FunctionTiming> {
    let mut nodes: FxIndexMap<(Option<usize>, String), Counted> = FxIndexMap::default();
    for (&stack, counted) in stacks {
        // A stripped module names no functions, and its frames are taken together. So are those of a recursion.
        let name = |place: &Place| place.plain_function().or_else(|| place.module.clone());
        let functions = lines.path(stack).without_wrappers().iter().rev().filter_map(name).dedup();
        let mut parent = None;
        for function in functions.chain([lines.site(lines.of_stack(stack)).call]) {
            let node = nodes.entry((parent, function));
            parent = Some(node.index());
            *node.or_default() += counted;
        }
    }
    let lightest_first = nodes.iter().enumerate().rev().sorted_by_key(|(_, (_, counted))| counted.times.in_mpi());
    let mut children = lightest_first.map(|(node, (key, _))| (key.0, node)).into_group_map();
    let mut below = |parent, depth| children.remove(&parent).into_iter().flatten().map(move |node| (node, depth));
    let (mut pending, mut rows) = (Vec::from_iter(below(None, 0)), Vec::new());
    while let Some((node, depth)) = pending.pop() {
        let ((_, function), &Counted { count, times }) = nodes.get_index(node).expect("it was numbered here");
        rows.push(FunctionTiming { function: function.clone(), depth, count, times });
        pending.extend(below(Some(node), depth + 1));
    }
    rows
}
