//! Adds up the findings of a run's segments, in their order.

use super::findings::{Contrast, Findings, Fork};
use crate::VertexId;
use crate::compare::divergence::DisputedSites;
use crate::compare::sources::Evidence;
use crate::graph::{Fingerprint, LaneDigests};
use crate::pipeline::doubts::Doubts;
use crate::pipeline::record::RunRecord;
use crate::pipeline::{Divergence, RunSummary};
use racetrace_trace::Rank;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::{BTreeMap, BTreeSet};

/// A lane, and a position on it.
type LanePlace = (usize, usize);

/// What is known of one run so far.
#[derive(Default)]
pub(super) struct Fold {
    summary: Option<RunSummary>,
    doubts: Doubts,
    evidence: Evidence,
    /// As in [`Findings`].
    pub lanes: Vec<[usize; 2]>,
    pub unlike: BTreeSet<usize>,
    series: FxHashMap<u64, bool>,
    /// Of the ranks that this worker reads.
    pub digests: LaneDigests,
    /// The digests of the stacks at which a poll was given up, and of those that some segment took never to be.
    pub giving_up: FxHashSet<u64>,
    persisting: FxHashSet<u64>,
    pub disputed: DisputedSites,
    /// They count only if the graphs differ too.
    disputes: Evidence,
    /// By rank, its latest dispute as the cause of a fork, and the latest of any under `None`.
    causes: BTreeMap<Option<Rank>, Evidence>,
    /// With where its vertices lie in the lanes of the whole runs.
    divergence: Option<(Divergence, [Option<LanePlace>; 2])>,
    differing: FxHashMap<u64, u64>,
}

impl Fold {
    /// For another pass, which knows from the start where polls are given up.
    pub fn afresh(self) -> Self {
        Self { giving_up: self.giving_up, ..Self::default() }
    }

    pub fn is_outdated(&self) -> bool {
        !self.giving_up.is_disjoint(&self.persisting)
    }

    pub fn has_forked(&self) -> bool {
        self.divergence.is_some()
    }

    pub fn has_hung(&self) -> bool {
        self.summary.as_ref().is_some_and(|it| !it.hangs.is_empty())
    }

    /// The segment begins at this causal level. `reference` has the lanes of that run before it.
    pub fn add(&mut self, findings: Findings, level: u32, reference: &[[usize; 2]]) {
        self.add_contrast(findings.contrast, level, reference);
        self.summary = Some(findings.summary.after(self.summary.take()));
        self.doubts.merge(findings.doubts);
        self.evidence.merge(findings.evidence.later_by(level));
        self.lanes.resize(findings.lanes.len(), [0; 2]);
        self.lanes.iter_mut().zip(findings.lanes).for_each(|(sum, more)| *sum = [sum[0] + more[0], sum[1] + more[1]]);
        self.unlike.extend(findings.unlike);
        findings.series.into_iter().for_each(|(digest, has_spun)| *self.series.entry(digest).or_default() |= has_spun);
        for (digest, gives_up) in findings.polls {
            if gives_up { &mut self.giving_up } else { &mut self.persisting }.insert(digest);
        }
    }

    /// Its divergence lies in the latest segment, if it has one. Its fingerprint is that of this segment.
    pub fn summary_so_far(&self) -> Option<RunSummary> {
        Some(RunSummary { divergence: self.divergence.as_ref().map(|it| it.0.clone()), ..self.summary.clone()? })
    }

    /// `positions` are those of the reference and of this run.
    pub fn into_record(
        self,
        positions: [usize; 2],
        fingerprint: Fingerprint,
        reference: &[[usize; 2]],
    ) -> Option<RunRecord> {
        let Self { summary, mut doubts, mut evidence, lanes, series, disputes, divergence, differing, .. } = self;
        doubts.doubt_spinning(series.into_iter().filter(|&(_, has_spun)| !has_spun).map(|it| it.0));
        let divergence = divergence.map(|(mut divergence, places)| {
            let start =
                |side: usize, rank: usize| [reference, &lanes][side][..rank].iter().map(|it| it[0]).sum::<usize>();
            divergence.site.vertices =
                [0, 1].map(|side| places[side].map(|(rank, place)| VertexId::new(start(side, rank) + place)));
            evidence.merge(disputes);
            divergence
        });
        let differing = divergence.as_ref().map(|_| (positions, differing.into_iter().collect()));
        let record = RunRecord::of_segments(positions[1], RunSummary { fingerprint, divergence, ..summary? });
        Some(RunRecord { doubts, evidence, differing, ..record })
    }

    fn add_contrast(&mut self, contrast: Contrast, level: u32, reference: &[[usize; 2]]) {
        if let Some(Fork { divergence, places, chosen, unexplained }) = contrast.fork.filter(|_| !self.has_forked()) {
            self.disputes.merge(chosen.later_by(level));
            for (rank, own) in unexplained {
                let earlier = self.causes.get(&rank).or(self.causes.get(&None)).cloned();
                self.disputes.merge(earlier.unwrap_or_else(|| own.later_by(level)));
            }
            let before = |side: usize, rank: usize| [reference, &self.lanes][side].get(rank).map_or(0, |it| it[0]);
            let places = [0, 1].map(|side| places[side].map(|(rank, place)| (rank, before(side, rank) + place)));
            self.divergence = Some((divergence, places));
        }
        for (site, evidence) in contrast.disputes.into_iter().filter(|(site, _)| !self.disputed.0.contains(site)) {
            let [observed, cause] = evidence.map(|it| it.later_by(level));
            self.disputes.merge(observed);
            self.causes.extend([(Some(site.1), cause.clone()), (None, cause)]);
        }
        self.disputed.0.extend(contrast.disputed.0);
        contrast.differing.into_iter().for_each(|(digest, count)| *self.differing.entry(digest).or_default() += count);
    }
}
