//! Counts the call stacks that are active in some of a run's slices.

use super::ActiveStack;
use crate::StackId;
use crate::detect::AnalyzedRun;
use crate::symbols::{Stack, Symbols};
use bincode::{Decode, Encode};
use itertools::Itertools;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

#[derive(Encode, Decode)]
pub(super) struct Calls {
    stacks: Vec<Stack>,
    of_vertices: Vec<StackId>,
    /// The racing calls that make no vertex, such as a probe or the post of a wildcard, each with
    /// the next vertex of its lane. Sorted. Without them, such a source could not be shown.
    between: Vec<(u32, StackId)>,
}

impl Calls {
    pub fn of(analyzed: &AnalyzedRun) -> Self {
        let (graph, mut between) = (&analyzed.graph, Vec::new());
        for lane in graph.lanes.iter().filter(|_| analyzed.run.folder.provenance.has_calls()) {
            let (process, vertices) = (analyzed.process(lane.job, lane.rank), &graph.vertices[lane.vertices.clone()]);
            let calls = analyzed.races[lane.job.index()][lane.rank.index()].iter().map(|race| race.call);
            let mut passed = 0;
            for call in calls.filter(|&call| process[call].thread == lane.thread && !process.makes_vertex(call)) {
                passed += vertices[passed..].iter().take_while(|vertex| vertex.event < call).count();
                let next = lane.vertices.start + passed;
                between.push((next.min(lane.vertices.end - 1) as u32, process.stack(call)));
            }
        }
        between.sort_unstable();
        let of_vertices = graph.vertices.iter().map(|vertex| vertex.stack).collect();
        Self { stacks: graph.stacks.clone(), of_vertices, between }
    }

    /// By stack, its events among these vertices. With `shares_starts`, a stretch's first vertex
    /// also closes the slice before, to which the calls ahead of it belong.
    pub fn count(&self, stretches: &[Range<usize>], shares_starts: bool) -> Vec<(&Stack, u64)> {
        let mut counts = vec![0; self.stacks.len()];
        let before = |vertex: usize| self.between.partition_point(|&(next, _)| (next as usize) < vertex);
        for stretch in stretches {
            let calls = &self.between[before(stretch.start + usize::from(shares_starts))..before(stretch.end)];
            let stacks = self.of_vertices[stretch.clone()].iter().chain(calls.iter().map(|(_, stack)| stack));
            stacks.for_each(|stack| counts[stack.index()] += 1);
        }
        self.stacks.iter().zip(counts).filter(|&(_, count)| count > 0).collect()
    }
}

/// Adds up the counts of the stacks that read alike.
pub(super) fn active_stacks<'a>(counts: impl Iterator<Item = (&'a Stack, u64)>, symbols: &Symbols) -> Vec<ActiveStack> {
    let mut by_stack: BTreeMap<&Stack, u64> = BTreeMap::new();
    counts.for_each(|(stack, count)| *by_stack.entry(stack).or_default() += count);
    let mut by_text: BTreeMap<_, (u64, Vec<u64>)> = BTreeMap::new();
    for (stack, count) in by_stack {
        let (events, digests) = by_text.entry((symbols.path(stack), stack.call.as_str())).or_default();
        *events += count;
        digests.push(stack.digest());
    }
    let active = by_text.into_iter().map(|((path, call), (events, digests))| ActiveStack {
        call: call.to_owned(),
        path,
        events,
        source: None,
        digests,
    });
    active.sorted_by_key(|stack| Reverse(stack.events)).collect()
}
