//! Analyses the long runs of a setting side by side, one segment at a time, so that memory follows the segment.
//!
//! It gives the records that `examination` would. `docs/long-jobs.md` says which runs it takes.

use super::doubts::Doubts;
use super::examination::Examiner;
use super::record::{ExaminedRun, RunRecord};
use super::stage::{Stage, StageScope};
use super::{Divergence, RunSummary};
use crate::compare::divergence::{Comparison, DisputedSites, Outline, differing_calls};
use crate::compare::kernel::{Distance, KernelStream, Label, Slab};
use crate::compare::sources::Evidence;
use crate::detect::{AnalyzedRun, races};
use crate::graph::LaneDigests;
use crate::matching::Run;
use crate::matching::segments::{Halt, Segments, is_long};
use crate::store::RunFolder;
use crate::{Error, VertexId};
use itertools::Itertools;
use racetrace_trace::Rank;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;

/// A report has no slices of runs that are read in segments, so it takes larger ones whole.
const MOST_STAGED_BYTES: u64 = 24 << 20;

/// The records of the runs, and their distances.
type Examined = (Vec<RunRecord>, Vec<Vec<Distance>>);

/// A lane, and a position in it.
type LanePlace = (usize, usize);

/// What is known of one run so far.
#[derive(Default)]
struct Fold {
    summary: Option<RunSummary>,
    lanes: LaneDigests,
    doubts: Doubts,
    evidence: Evidence,
    /// The digests of the stacks that have polled, and of those at which a poll was given up.
    polling: FxHashSet<u64>,
    giving_up: FxHashSet<u64>,
    /// For each stack that polls in a series, whether it was seen to spin there.
    series: FxHashMap<u64, bool>,
    /// Whether a poll was given up at a stack that an earlier segment has judged without knowing that.
    is_outdated: bool,
    contrast: Contrast,
}

/// What is known of how one run differs from the reference.
#[derive(Default)]
struct Contrast {
    disputed: DisputedSites,
    /// They count only if the graphs differ too.
    disputes: Evidence,
    /// By rank, its latest dispute as the cause of a fork, and the latest of any under `None`.
    causes: BTreeMap<Option<Rank>, Evidence>,
    /// With where its vertices lie in the whole runs.
    divergence: Option<(Divergence, [Option<LanePlace>; 2])>,
    differing: FxHashMap<u64, u64>,
}

/// `None` if the runs have to be read whole.
pub(super) fn examine(
    examiner: &Examiner<'_>,
    setting: usize,
    runs: &[usize],
    stages: &mut [&mut dyn Stage],
) -> Result<Option<Examined>, Error> {
    let options = examiner.options;
    let needs_segments =
        |folder: &RunFolder| is_long(folder) && (stages.is_empty() || folder.trace_bytes > MOST_STAGED_BYTES);
    let is_worth_it = options.segment_calls.is_some() || runs.iter().any(|&run| needs_segments(&examiner.folders[run]));
    let Some(rounds) =
        options.kernel.rounds().filter(|_| is_worth_it && options.label == Label::Message && options.slicing.is_none())
    else {
        return Ok(None);
    };
    let mut folds = Vec::from_iter(runs.iter().map(|_| Fold::default()));
    loop {
        match pass(examiner, setting, runs, rounds, &mut folds, stages) {
            Ok(Some(distances)) => {
                for (stage, &run) in (0..stages.len()).cartesian_product(runs) {
                    stages[stage].read_long(run, &examiner.folders[run], &examiner.symbols)?;
                }
                return Ok(Some((records(examiner, runs, folds), distances)));
            }
            Ok(None) => {
                folds = folds.into_iter().map(|it| Fold { giving_up: it.giving_up, ..Fold::default() }).collect()
            }
            Err(Halt::Unfit) => return Ok(None),
            Err(Halt::Failed(error)) => return Err(error),
        }
    }
}

/// `None` if it must begin again with what it has learnt.
fn pass(
    examiner: &Examiner<'_>,
    setting: usize,
    runs: &[usize],
    rounds: u32,
    folds: &mut [Fold],
    stages: &mut [&mut dyn Stage],
) -> Result<Option<Vec<Vec<Distance>>>, Halt> {
    let (folders, symbols) = (Vec::from_iter(runs.iter().map(|&run| &examiner.folders[run])), &examiner.symbols);
    folders.iter().for_each(|folder| symbols.load_stored(&folder.path));
    let (mut segments, mut kernel) =
        (Segments::open(&folders, examiner.options.segment_calls)?, KernelStream::new(runs.len(), rounds));
    let unwritable = |cause| Error::Unwritable { path: std::env::temp_dir(), cause };
    // Above the causal level of any call of the segments so far.
    let mut level = 0_u32;
    while let Some(loaded) = segments.next_segments()? {
        let calls = loaded.iter().flatten().map(|run| run.processes().map(|it| it.events().len()).sum::<usize>()).max();
        let analyse = |(run, fold): (Option<Run>, &mut Fold)| Some(AnalyzedRun::of_segment(run?, &fold.giving_up));
        let analyzed: Vec<Option<AnalyzedRun>> = loaded.into_par_iter().zip(&mut *folds).map(analyse).collect();
        let (lengths, had_forked) = (folds[0].lanes.lengths(), has_forked(folds));
        let add = |((fold, own), &position): ((&mut Fold, &Option<AnalyzedRun>), &usize)| {
            let Some(own) = own else { return Slab::default() };
            if let Some(reference) = analyzed[0].as_ref().filter(|_| position != runs[0]) {
                fold.contrast.add(
                    [reference, own],
                    [runs[0], position],
                    [&lengths, &fold.lanes.lengths()],
                    level,
                    examiner,
                );
            }
            fold.add(own, setting, position, level, examiner);
            let lanes = own.graph.lanes.iter().map(|lane| lane.vertices.clone()).collect();
            if runs.len() > 1 { Slab::new(own.graph.labelled(Label::Message), lanes) } else { Slab::default() }
        };
        let slabs = folds.par_iter_mut().zip(&analyzed).zip(runs).map(add).collect();
        if folds.iter().any(|fold| fold.is_outdated) {
            return Ok(None);
        }
        let is_telling = level == 0 || !had_forked && has_forked(folds);
        show(Some(analyzed).filter(|_| is_telling && !stages.is_empty()), folds, runs, examiner, stages);
        kernel.add(slabs).map_err(unwritable)?;
        level = level.saturating_add((4 * calls.unwrap_or(0)).try_into().unwrap_or(u32::MAX));
    }
    Ok(Some(kernel.finish().map_err(unwritable)?))
}

fn has_forked(folds: &[Fold]) -> bool {
    folds.iter().any(|fold| fold.contrast.divergence.is_some())
}

fn show(
    segments: Option<Vec<Option<AnalyzedRun>>>,
    folds: &[Fold],
    runs: &[usize],
    examiner: &Examiner<'_>,
    stages: &mut [&mut dyn Stage],
) {
    let examined = |((analyzed, fold), &position): ((Option<AnalyzedRun>, &Fold), &usize)| {
        let (fingerprint, divergence) =
            (fold.lanes.fingerprint(), fold.contrast.divergence.as_ref().map(|it| it.0.clone()));
        let summary = RunSummary { fingerprint, divergence, ..fold.summary.clone()? };
        Some(ExaminedRun::new(analyzed?, RunRecord::of_segments(position, summary)))
    };
    let all = Vec::from_iter(segments.into_iter().flatten().zip(folds).zip(runs).filter_map(examined));
    let Some((reference, others)) = all.split_first() else { return };
    let scope = StageScope { reference, runs: runs.len(), settings: examiner.settings, symbols: &examiner.symbols };
    for stage in stages.iter_mut().filter(|stage| stage.takes_segments()) {
        stage.begin(&scope);
        stage.add(&scope, others);
    }
}

fn records(examiner: &Examiner<'_>, runs: &[usize], folds: Vec<Fold>) -> Vec<RunRecord> {
    let reference = folds[0].lanes.lengths();
    let record = |(fold, &position): (Fold, &usize)| {
        let Fold { summary, lanes, mut doubts, mut evidence, series, contrast, .. } = fold;
        let (fingerprint, lengths) = (lanes.fingerprint(), [&reference, &lanes.lengths()]);
        doubts.doubt_spinning(series.into_iter().filter(|&(_, has_spun)| !has_spun).map(|it| it.0));
        let divergence = contrast.divergence.map(|(mut divergence, places)| {
            let vertex = |side: usize| {
                places[side].map(|(lane, place)| VertexId::new(lengths[side][..lane].iter().sum::<usize>() + place))
            };
            divergence.site.vertices = [0, 1].map(vertex);
            evidence.merge(contrast.disputes);
            divergence
        });
        let differing = divergence.as_ref().map(|_| ([runs[0], position], contrast.differing.into_iter().collect()));
        examiner.count_one();
        let record = RunRecord::of_segments(position, RunSummary { fingerprint, divergence, ..summary? });
        Some(RunRecord { doubts, evidence, differing, ..record })
    };
    folds.into_iter().zip(runs).filter_map(record).collect()
}

impl Fold {
    fn add(&mut self, analyzed: &AnalyzedRun, setting: usize, position: usize, level: u32, examiner: &Examiner<'_>) {
        let (run, job) = (&analyzed.run, &analyzed.run.jobs[0]);
        let summary = RunSummary::of(analyzed, setting, &examiner.symbols);
        self.summary = Some(if let Some(earlier) = self.summary.take() { summary.after(earlier) } else { summary });
        self.lanes.add(&analyzed.graph);
        self.doubts.merge(Doubts::of(analyzed, position));
        self.evidence.merge(Evidence::of_run(analyzed, position, &examiner.symbols).later_by(level));
        for (stack, has_spun) in races::polls_in_series(run) {
            *self.series.entry(run.stack(stack).digest()).or_default() |= has_spun;
        }
        let polling: FxHashSet<_> = run.processes().flat_map(|it| it.polls().map(|(call, _)| it.stack(call))).collect();
        for (stack, digest) in polling.into_iter().map(|stack| (stack, run.stack(stack).digest())) {
            let is_known = !self.polling.insert(digest);
            self.is_outdated |= job.gives_up_at(stack) && self.giving_up.insert(digest) && is_known;
        }
    }
}

impl Contrast {
    /// `lengths` are those of the lanes of both runs before these segments.
    fn add(
        &mut self,
        runs: [&AnalyzedRun; 2],
        positions: [usize; 2],
        lengths: [&[usize]; 2],
        level: u32,
        examiner: &Examiner<'_>,
    ) {
        let outlines = runs.map(|run| Outline::of(&run.graph, true));
        let pairs = outlines[0].pairs(&outlines[1]);
        if let Some(comparison) = self.divergence.is_none().then(|| Comparison::of(runs, outlines.each_ref())).flatten()
        {
            let divergence = Divergence::of(&comparison, positions[0], &examiner.symbols);
            let place = |side: usize| {
                let (vertex, graph) = (divergence.site.vertices[side]?, &runs[side].graph);
                let lane = graph.lane_of(vertex);
                Some((
                    lane.rank.index(),
                    lengths[side].get(lane.rank.index()).unwrap_or(&0) + vertex.index() - lane.vertices.start,
                ))
            };
            let earlier_cause = |rank: Option<Rank>| self.causes.get(&rank).or(self.causes.get(&None)).cloned();
            self.disputes.merge(Evidence::of_roots(&comparison, positions, level, earlier_cause));
            let places = [0, 1].map(place);
            self.divergence = Some((divergence, places));
        }
        for dispute in self.disputed.new_disputes(runs, &pairs) {
            self.disputes.merge(Evidence::of_dispute(runs, positions, &dispute, false).later_by(level));
            let cause = Evidence::of_dispute(runs, positions, &dispute, true).later_by(level);
            self.causes.extend([(Some(dispute.lanes[0].rank), cause.clone()), (None, cause)]);
        }
        if self.divergence.is_some() {
            differing_calls(runs, &pairs)
                .into_iter()
                .for_each(|(digest, count)| *self.differing.entry(digest).or_default() += count);
        }
    }
}
