//! A run with what the analysis found in it, and the part of that which outlives the run.

use super::RunSummary;
use super::distances::Sketch;
use super::doubts::Doubts;
use crate::compare::kernel::Distance;
use crate::compare::slices::Sliced;
use crate::compare::sources::Evidence;
use crate::detect::AnalyzedRun;
use crate::graph::Fingerprint;
use crate::timing::{self, Timeline};
use bincode::{Decode, Encode};
use std::sync::OnceLock;

pub struct ExaminedRun {
    pub analyzed: AnalyzedRun,
    pub(super) record: RunRecord,
    timelines: OnceLock<Vec<Timeline>>,
}

/// What is kept of a run once the run itself is dropped.
#[derive(Encode, Decode)]
pub(super) struct RunRecord {
    pub position: usize,
    pub summary: RunSummary,
    /// With one lane for each rank whose calls never overlap.
    pub serial_fingerprint: Fingerprint,
    pub sketch: Sketch,
    pub sliced: Option<Sliced>,
    pub doubts: Doubts,
    pub evidence: Evidence,
    pub differing: Option<Differing>,
}

/// The runs of one setting, each in the order of their positions.
pub(super) struct ExaminedSetting {
    pub records: Vec<RunRecord>,
    pub patterns: Vec<usize>,
    pub distances: Vec<Vec<Distance>>,
}

/// Two runs that differ, and for each call stack's digest, how many of its vertices do.
type Differing = ([usize; 2], Vec<(u64, u64)>);

impl RunRecord {
    /// For a run whose graph is never whole in memory.
    pub fn of_segments(position: usize, summary: RunSummary) -> Self {
        let (serial_fingerprint, sketch) = (summary.fingerprint, Sketch::of_fingerprint(summary.fingerprint));
        let (sliced, doubts, evidence, differing) = Default::default();
        Self { position, summary, serial_fingerprint, sketch, sliced, doubts, evidence, differing }
    }
}

impl ExaminedRun {
    pub(super) fn new(analyzed: AnalyzedRun, record: RunRecord) -> Self {
        Self { analyzed, record, timelines: OnceLock::new() }
    }

    /// By job. The clocks are aligned when a stage first asks.
    pub fn timelines(&self) -> &[Timeline] {
        self.timelines.get_or_init(|| timing::timelines(&self.analyzed.run))
    }

    /// In [`Analysis::runs`](super::Analysis::runs).
    pub fn position(&self) -> usize {
        self.record.position
    }

    /// Its `pattern` is not known yet.
    pub fn summary(&self) -> &RunSummary {
        &self.record.summary
    }
}
