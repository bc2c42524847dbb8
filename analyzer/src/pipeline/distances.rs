//! Distances and patterns among the runs of a setting, some of which may have been cut short.

use super::Options;
use crate::compare::divergence::Outline;
use crate::compare::kernel::{Distance, Kernel, Label, Labelled};
use crate::graph::{EventGraph, Fingerprint};
use bincode::{Decode, Encode};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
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

    /// Between what both runs got to do.
    fn distance_on_common_prefix(&self, other: &Self, kernel: Kernel) -> Distance {
        if !self.differs_from(other) {
            return Distance::default();
        }
        let pairs = self.outline.pairs(&other.outline);
        let [own, theirs] = [(0, self), (1, other)].map(|(side, sketch)| {
            let mut ranges: Vec<_> =
                pairs.iter().map(|pair| pair.compared(side)).filter(|range| !range.is_empty()).collect();
            ranges.sort_by_key(|range| range.start);
            sketch.labelled.induced(&ranges)
        });
        kernel.distances(&[&own, &theirs])[0][1]
    }
}

/// Takes the distances between the complete runs, and adds those of the others.
pub(super) fn with_incomplete(sketches: &[Sketch], whole: Vec<Vec<Distance>>, kernel: Kernel) -> Vec<Vec<Distance>> {
    let count = sketches.len();
    let is_complete = |&run: &usize| sketches[run].outline.is_complete;
    let complete: Vec<usize> = (0..count).filter(is_complete).collect();
    let mut matrix = vec![vec![Distance::default(); count]; count];
    for (&a, row) in complete.iter().zip(whole) {
        complete.iter().zip(row).for_each(|(&b, distance)| matrix[a][b] = distance);
    }
    for a in (0..count).filter(|run| !is_complete(run)) {
        let others = (0..count).into_par_iter().filter(|b| is_complete(b) || *b < a);
        let row: Vec<_> = others.map(|b| (b, sketches[a].distance_on_common_prefix(&sketches[b], kernel))).collect();
        row.into_iter().for_each(|(b, distance)| (matrix[a][b], matrix[b][a]) = (distance, distance));
    }
    matrix
}

/// Numbers the runs' patterns from 0. A run that was cut short joins the first pattern all of whose runs it agrees with.
pub(super) fn patterns(sketches: &[Sketch]) -> Vec<usize> {
    let mut by_completeness: Vec<usize> = (0..sketches.len()).collect();
    by_completeness.sort_by_key(|&run| !sketches[run].outline.is_complete);
    let mut numbers = vec![0; sketches.len()];
    // A complete run stands for its pattern alone.
    let mut members: Vec<Vec<&Sketch>> = Vec::new();
    for run in by_completeness {
        let sketch = &sketches[run];
        let fitting = members.iter().position(|members| members.iter().all(|member| !member.differs_from(sketch)));
        numbers[run] = fitting.unwrap_or(members.len());
        match fitting {
            None => members.push(vec![sketch]),
            Some(number) if !members[number][0].outline.is_complete => members[number].push(sketch),
            Some(_) => {}
        }
    }
    numbers
}
