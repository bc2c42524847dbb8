//! Distances and patterns among the runs of a setting, some of which may have been cut short.

use super::Options;
use crate::compare::divergence::Outline;
use crate::compare::kernel::{Distance, Kernel, Label, Labelled, Numbered};
use crate::graph::{EventGraph, Fingerprint};
use bincode::{Decode, Encode};
use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

/// As much of a run as comparing needs.
#[derive(Clone, Encode, Decode)]
pub(super) struct Sketch {
    pub outline: Outline,
    pub fingerprint: Fingerprint,
    /// With the `message` label, which tells whether runs differ.
    exact: Arc<Labelled>,
    pub labelled: Arc<Labelled>,
    /// Of `labelled`.
    pub digest: u64,
}

/// Keeps one copy of equal graphs.
#[derive(Default)]
pub(super) struct GraphInterner(Mutex<FxHashMap<u64, Arc<Labelled>>>);

impl GraphInterner {
    fn keep(&self, graph: Labelled) -> (u64, Arc<Labelled>) {
        let digest = graph.digest();
        let mut graphs = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        (digest, graphs.entry(digest).or_insert_with(|| Arc::new(graph)).clone())
    }
}

impl Sketch {
    pub fn of(
        graph: &EventGraph,
        fingerprint: Fingerprint,
        is_complete: bool,
        options: &Options,
        interner: &GraphInterner,
    ) -> Self {
        let exact = interner.keep(graph.labelled(Label::Message));
        let (digest, labelled) =
            if options.label == Label::Message { exact.clone() } else { interner.keep(graph.labelled(options.label)) };
        Self { outline: Outline::of(graph, is_complete), fingerprint, exact: exact.1, labelled, digest }
    }

    /// For a run whose graph is never whole in memory.
    pub fn of_fingerprint(fingerprint: Fingerprint) -> Self {
        let outline = Outline { lanes: Vec::new(), keys: Vec::new(), is_complete: true };
        Self { outline, fingerprint, exact: Arc::default(), labelled: Arc::default(), digest: 0 }
    }

    /// For a part of a run that begins at another place than that of any other.
    pub fn compare_with_nothing(&mut self) {
        self.outline.is_complete = false;
        self.outline.lanes.iter_mut().for_each(|lane| lane.certain = 0);
    }

    /// After this it compares only with complete runs, and only by its fingerprint.
    pub fn forget_graphs(&mut self) {
        (self.exact, self.labelled) = Default::default();
    }

    pub fn differs_from(&self, other: &Self) -> bool {
        if self.fingerprint == other.fingerprint || self.outline.is_complete && other.outline.is_complete {
            return self.fingerprint != other.fingerprint;
        }
        let (own, theirs) = (self.exact.labels(), other.exact.labels());
        self.outline
            .pairs(&other.outline)
            .iter()
            .any(|pair| pair.first_difference(|a, b| own[a] == theirs[b]).is_some())
    }

    /// The vertices of what both runs got to do, in each. `None` if those are alike.
    fn common_prefix(&self, other: &Self) -> Option<[Vec<Range<usize>>; 2]> {
        let pairs = self.differs_from(other).then(|| self.outline.pairs(&other.outline))?;
        Some([0, 1].map(|side| {
            let ranges = pairs.iter().map(|pair| pair.compared(side)).filter(|range| !range.is_empty());
            ranges.sorted_by_key(|range| range.start).collect()
        }))
    }
}

/// Takes the distances between the complete runs, and adds those of the others.
pub(super) fn with_incomplete(sketches: &[&Sketch], whole: Vec<Vec<Distance>>, kernel: Kernel) -> Vec<Vec<Distance>> {
    let count = sketches.len();
    let is_complete = |&run: &usize| sketches[run].outline.is_complete;
    let complete: Vec<usize> = (0..count).filter(is_complete).collect();
    let mut matrix = vec![vec![Distance::default(); count]; count];
    for (&a, row) in complete.iter().zip(whole) {
        complete.iter().zip(row).for_each(|(&b, distance)| matrix[a][b] = distance);
    }
    let is_needed = kernel.rounds().is_some() && complete.len() < count && count > 2;
    let numbered = is_needed.then(|| Numbered::of(sketches.iter().map(|it| &*it.labelled))).flatten();
    for a in (0..count).filter(|run| !is_complete(run)) {
        let others = (0..count).into_par_iter().filter(|b| is_complete(b) || *b < a);
        let quick = numbered.as_ref().map(|it| it.row(a)).zip(kernel.rounds());
        let distance = |b: usize, [own, theirs]: [Vec<_>; 2]| match &quick {
            Some((row, rounds)) => row.distance(b, [&own, &theirs], *rounds),
            None => {
                kernel.distances(&[&sketches[a].labelled.induced(&own), &sketches[b].labelled.induced(&theirs)])[0][1]
            }
        };
        let row: Vec<_> =
            others.filter_map(|b| Some((b, distance(b, sketches[a].common_prefix(sketches[b])?)))).collect();
        row.into_iter().for_each(|(b, distance)| (matrix[a][b], matrix[b][a]) = (distance, distance));
    }
    matrix
}

/// Numbers the runs' patterns from 0. A run that was cut short joins the first pattern all of whose runs it agrees with.
pub(super) fn patterns(
    runs: usize,
    is_complete: impl Fn(usize) -> bool,
    differ: impl Fn(usize, usize) -> bool,
) -> Vec<usize> {
    let mut numbers = vec![0; runs];
    // A complete run stands for its pattern alone.
    let mut members: Vec<Vec<usize>> = Vec::new();
    for run in (0..runs).sorted_by_key(|&run| !is_complete(run)) {
        let fitting = members.iter().position(|members| members.iter().all(|&member| !differ(member, run)));
        numbers[run] = fitting.unwrap_or(members.len());
        match fitting {
            None => members.push(vec![run]),
            Some(number) if !is_complete(members[number][0]) => members[number].push(run),
            Some(_) => {}
        }
    }
    numbers
}
