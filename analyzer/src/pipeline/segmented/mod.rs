//! Analyses the long runs of a setting side by side, one segment at a time, so that memory follows the segment.
//!
//! It gives the records that `examination` would. Workers analyse different segments, and each adds up the findings
//! of all. `docs/long-jobs.md` says which runs it takes.

mod findings;
mod fold;
mod prefixes;

use super::distances;
use super::examination::{Examiner, best_reference, merit};
use super::record::{ExaminedRun, ExaminedSetting, RunRecord};
use super::stage::{Stage, StageScope};
use crate::Error;
use crate::compare::divergence::Outline;
use crate::compare::kernel::{Distance, KernelStream, Label, Slab};
use crate::detect::AnalyzedRun;
use crate::graph::Fingerprint;
use crate::matching::Run;
use crate::matching::segments::{Halt, Segments};
use crate::store::RunFolder;
use crate::workers::Workers;
use findings::{Findings, Row};
use fold::Fold;
use itertools::Itertools;
use rayon::prelude::*;

/// A report has no slices of runs that are read in segments, so it takes larger ones whole.
const MOST_STAGED_BYTES: u64 = 24 << 20;

struct Pass<'a> {
    workers: &'a dyn Workers,
    examiner: &'a Examiner<'a>,
    setting: usize,
    rounds: u32,
    /// The positions of the runs, with the reference first.
    runs: Vec<usize>,
}

/// `None` if the runs have to be read whole. The distances are known to member 0 alone.
pub(super) fn examine(
    workers: &dyn Workers,
    examiner: &Examiner<'_>,
    setting: usize,
    runs: &[usize],
    stages: &mut [&mut dyn Stage],
) -> Result<Option<ExaminedSetting>, Error> {
    let (options, folders) = (examiner.options, Vec::from_iter(runs.iter().map(|&run| (run, &examiner.folders[run]))));
    let needs_segments = |folder: &RunFolder| {
        folder.is_long()
            && (stages.is_empty() || folder.trace_bytes > MOST_STAGED_BYTES || folder.segment_calls.is_some())
    };
    let is_fit =
        folders.iter().any(|it| needs_segments(it.1)) && options.label == Label::Message && options.slicing.is_none();
    let Some(rounds) = options.kernel.rounds().filter(|_| is_fit) else { return Ok(None) };
    folders.iter().for_each(|(_, folder)| examiner.symbols.load_stored(&folder.path));
    let mut with_reference = |reference: usize| {
        let runs = runs.iter().copied().sorted_by_key(|&run| run != reference).collect();
        Pass { workers, examiner, setting, rounds, runs }.examine(stages)
    };
    let guess = examiner.likely_reference(runs);
    let examined = with_reference(guess).and_then(|examined| {
        let best = best_reference(examined.records.iter().map(|it| (merit(&it.summary), it.position)), guess);
        if best == guess { Ok(examined) } else { with_reference(best) }
    });
    match examined {
        Ok(examined) => {
            stages.iter_mut().try_for_each(|stage| stage.read_long(workers, &folders, &examiner.symbols))?;
            runs.iter().for_each(|_| examiner.count_one());
            Ok(Some(examined))
        }
        Err(Halt::Unfit) => Ok(None),
        Err(Halt::Failed(error)) => Err(error),
    }
}

impl Pass<'_> {
    fn examine(&self, stages: &mut [&mut dyn Stage]) -> Result<ExaminedSetting, Halt> {
        let mut folds = Vec::from_iter(self.runs.iter().map(|_| Fold::default()));
        loop {
            match self.read(&mut folds, stages)? {
                Some(distances) => return self.conclude(folds, distances),
                None => folds = folds.into_iter().map(Fold::afresh).collect(),
            }
        }
    }

    fn folders(&self) -> Vec<&RunFolder> {
        self.runs.iter().map(|&run| &self.examiner.folders[run]).collect()
    }

    /// Gives the distances between the whole runs, or `None` if it must begin again with what it has learnt.
    fn read(&self, folds: &mut [Fold], stages: &mut [&mut dyn Stage]) -> Result<Option<Vec<Vec<Distance>>>, Halt> {
        let mut segments = Segments::open(self.workers, &self.folders())?;
        let mut kernel = KernelStream::new(self.workers, self.runs.len(), self.rounds);
        // Above the causal level of any call of the segments so far.
        let mut level = 0_u32;
        while let Some(loaded) = segments.next_segments()? {
            let mut analyzed = analyse(loaded, folds);
            let (findings, (slabs, identities)): (Vec<_>, (Vec<_>, Vec<_>)) =
                self.look_at(&analyzed, folds).into_iter().unzip();
            for runs in self.workers.split_rows(identities) {
                folds.par_iter_mut().zip(runs).for_each(|(fold, lanes)| fold.digests.add(lanes));
            }
            for (member, findings) in self.workers.share(vec![findings]).into_iter().enumerate() {
                let (earlier_interest, reference) = (interest(folds), folds[0].lanes.clone());
                let calls = findings.iter().flatten().map(|it| it.calls).max().unwrap_or(0);
                for (fold, findings) in folds.iter_mut().zip(findings) {
                    findings.into_iter().for_each(|findings| fold.add(findings, level, &reference));
                }
                let is_telling = level == 0 || interest(folds) > earlier_interest;
                if is_telling && !stages.is_empty() {
                    let shown = if member == 0 && self.workers.member() == 0 {
                        std::mem::take(&mut analyzed)
                    } else if member == 0 {
                        Vec::new()
                    } else {
                        let own = Vec::from_iter(analyzed.iter().map(|it| it.as_ref().map(|it| &it.run)));
                        analyse(segments.copy_to_first(member, &own)?, folds)
                    };
                    self.show(shown, folds, stages);
                }
                level = level.saturating_add((4 * calls).try_into().unwrap_or(u32::MAX));
            }
            if folds.iter().any(Fold::is_outdated) {
                return Ok(None);
            }
            kernel.add(slabs).map_err(Error::in_temporary_folder)?;
        }
        Ok(Some(kernel.finish().map_err(Error::in_temporary_folder)?))
    }

    /// By run, with what the kernel and the fingerprint need.
    fn look_at(&self, analyzed: &[Option<AnalyzedRun>], folds: &[Fold]) -> Vec<(Option<Findings>, GraphParts)> {
        let outlined =
            analyzed.iter().map(|it| it.as_ref().map(|it| (it, Outline::by_rank(&it.graph, it.run.is_complete()))));
        let row = Row {
            segments: outlined.collect(),
            positions: &self.runs,
            setting: self.setting,
            symbols: &self.examiner.symbols,
        };
        let parts = |AnalyzedRun { run, graph, .. }: &AnalyzedRun| {
            let ranks = run.processes().count();
            let slab =
                (analyzed.len() > 1).then(|| Slab::new(graph.labelled(Label::Message), graph.lanes_by_rank(ranks)));
            (slab.unwrap_or_default(), graph.identities_by_rank(ranks))
        };
        let of_run = |(place, (own, fold)): (usize, (&Option<AnalyzedRun>, &Fold))| {
            rayon::join(
                || row.findings(place, &fold.disputed, fold.has_forked()),
                || own.as_ref().map(parts).unwrap_or_default(),
            )
        };
        analyzed.par_iter().zip(folds).enumerate().map(of_run).collect()
    }

    fn show(&self, segments: Vec<Option<AnalyzedRun>>, folds: &[Fold], stages: &mut [&mut dyn Stage]) {
        let examined = |((analyzed, fold), &position): ((Option<AnalyzedRun>, &Fold), &usize)| {
            Some(ExaminedRun::new(analyzed?, RunRecord::of_segments(position, fold.summary_so_far()?)))
        };
        let all = Vec::from_iter(segments.into_iter().zip(folds).zip(&self.runs).filter_map(examined));
        let Some((reference, others)) = all.split_first() else { return };
        let Examiner { settings, ref symbols, .. } = *self.examiner;
        let scope = StageScope { reference, runs: self.runs.len(), settings, symbols };
        for stage in stages.iter_mut().filter(|stage| stage.takes_segments()) {
            stage.begin(&scope);
            stage.add(&scope, others);
        }
    }

    fn conclude(&self, folds: Vec<Fold>, mut matrix: Vec<Vec<Distance>>) -> Result<ExaminedSetting, Halt> {
        let is_complete = Vec::from_iter(folds.iter().map(|fold| fold.summary_so_far().is_some_and(|it| it.complete)));
        let differ = |a: usize, b: usize| folds[a.max(b)].unlike.contains(&a.min(b));
        let with_cut = (0..folds.len()).tuple_combinations().filter(|&(a, b)| !is_complete[a] || !is_complete[b]);
        let mut pairs = Vec::new();
        for (a, b) in with_cut {
            (matrix[a][b], matrix[b][a]) = Default::default();
            let shared = folds[a].lanes.iter().zip(&folds[b].lanes).map(|(own, theirs)| own[1].min(theirs[1]));
            pairs.extend(differ(a, b).then(|| ([a, b], shared.collect())));
        }
        for (&([a, b], _), distance) in
            pairs.iter().zip(prefixes::distances(self.workers, &self.folders(), &pairs, self.rounds)?)
        {
            (matrix[a][b], matrix[b][a]) = (distance, distance);
        }
        let order = Vec::from_iter((0..folds.len()).sorted_by_key(|&place| self.runs[place]));
        let patterns =
            distances::patterns(order.len(), |run| is_complete[order[run]], |a, b| differ(order[a], order[b]));
        let distances = order.iter().map(|&a| order.iter().map(|&b| matrix[a][b]).collect()).collect();
        let sums = self.workers.share(vec![Vec::from_iter(folds.iter().map(|fold| fold.digests.sum()))]);
        let reference = folds[0].lanes.clone();
        let record = |(place, fold): (usize, Fold)| {
            let fingerprint = Fingerprint::of_sums(sums.iter().map(|own| own[place]));
            fold.into_record([self.runs[0], self.runs[place]], fingerprint, &reference)
        };
        let records = folds.into_iter().enumerate().filter_map(record).sorted_by_key(|it| it.position).collect();
        Ok(ExaminedSetting { records, patterns, distances })
    }
}

/// The slab of a segment, and the identities of its vertices by rank.
type GraphParts = (Slab, Vec<Vec<u64>>);

/// It grows with the first run that hangs, unless runs have forked, and with the first that forks.
fn interest(folds: &[Fold]) -> u8 {
    if folds.iter().any(Fold::has_forked) { 2 } else { u8::from(folds.iter().any(Fold::has_hung)) }
}

fn analyse(segments: Vec<Option<Run>>, folds: &[Fold]) -> Vec<Option<AnalyzedRun>> {
    segments
        .into_par_iter()
        .zip(folds)
        .map(|(run, fold)| Some(AnalyzedRun::of_segment(run?, &fold.giving_up)))
        .collect()
}
