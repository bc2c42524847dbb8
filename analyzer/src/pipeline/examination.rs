//! Analyses the runs of a setting a few at a time, holds each against a reference run, and keeps a record of it.

use super::distances::{GraphInterner, Sketch};
use super::doubts::Doubts;
use super::record::{ExaminedRun, RunRecord};
use super::stage::{Stage, StageScope};
use super::{Divergence, Options, RunSummary};
use crate::Error;
use crate::compare::divergence::{Comparison, differing_calls};
use crate::compare::slices::Sliced;
use crate::compare::sources::Evidence;
use crate::detect::AnalyzedRun;
use crate::graph::EventGraph;
use crate::matching::Coverage;
use crate::store::{Exit, OnProgress, RunFolder, batch_length};
use crate::symbols::Symbols;
use crate::workers::Workers;
use itertools::Itertools;
use racetrace_trace::PAYLOADS_VARIABLE;
use rayon::prelude::*;
use std::cmp::Reverse;
use std::sync::atomic::{AtomicUsize, Ordering};

pub(super) struct Examiner<'a> {
    pub folders: &'a [RunFolder],
    pub options: &'a Options,
    pub symbols: Symbols,
    pub settings: usize,
    progress: OnProgress<'a>,
    done: AtomicUsize,
}

/// One pass over some runs of a setting.
struct SettingPass<'a> {
    examiner: &'a Examiner<'a>,
    setting: usize,
    /// How many the setting has.
    runs: usize,
    /// Whether a rank whose calls never overlap has one lane.
    joins_threads: bool,
    interner: GraphInterner,
    /// The first run that is known to differ from the reference. Only its differing calls are needed.
    first_differing: AtomicUsize,
}

impl<'a> Examiner<'a> {
    pub fn new(folders: &'a [RunFolder], settings: usize, options: &'a Options, progress: OnProgress<'a>) -> Self {
        Self {
            folders,
            options,
            symbols: Symbols::through(&options.helpers),
            settings,
            progress,
            done: AtomicUsize::new(0),
        }
    }

    /// The records of this member's share of `runs`.
    pub fn examine_share(
        &self,
        workers: &dyn Workers,
        setting: usize,
        runs: &[usize],
        stages: &mut [&mut dyn Stage],
    ) -> Result<Vec<RunRecord>, Error> {
        let share: Vec<usize> = runs.iter().copied().filter(|run| run % workers.size() == workers.member()).collect();
        let pass = |joins_threads| SettingPass {
            examiner: self,
            setting,
            runs: runs.len(),
            joins_threads,
            interner: GraphInterner::default(),
            first_differing: AtomicUsize::new(usize::MAX),
        };
        let guess = self.likely_reference(runs);
        let mut records = pass(false).over(&share, guess, stages)?;
        // Damage shows only on reading, so now and then a better reference turns up.
        let merits = workers.share(records.iter().map(|record| (merit(&record.summary), record.position)).collect());
        let best =
            Some(best_reference(merits, guess)).filter(|&it| self.folders[it].provenance.has_calls()).unwrap_or(guess);
        let complete = records.iter().filter(|record| record.summary.complete);
        let patterns = workers.share(complete.map(|it| (it.summary.fingerprint, it.serial_fingerprint)).collect());
        // The runs make the same calls in one order, and differ only in which threads make them.
        let joins_threads = !patterns.iter().map(|it| it.0).all_equal() && patterns.iter().map(|it| it.1).all_equal();
        if best != guess || joins_threads {
            records.clear();
            self.done.fetch_sub(share.len(), Ordering::Relaxed);
            records = pass(joins_threads).over(&share, best, stages)?;
        }
        if workers.size() > 1 && !stages.is_empty() {
            let mut summaries = workers.collect(records.iter().map(|it| (it.position, it.summary.clone())).collect());
            summaries.sort_unstable_by_key(|&(position, _)| position);
            pass(joins_threads).show_again(&summaries, best, stages)?;
        }
        Ok(records)
    }

    pub fn likely_reference(&self, runs: &[usize]) -> usize {
        runs.iter().copied().min_by_key(|&run| Reverse(promise(&self.folders[run]))).unwrap_or_default()
    }

    pub fn count_one(&self) {
        (self.progress)(self.done.fetch_add(1, Ordering::Relaxed) + 1, self.folders.len());
    }
}

/// How good a reference a run seems before it is read.
fn promise(folder: &RunFolder) -> (u8, bool, u64) {
    let Ok(manifest) = &folder.manifest else { return (0, false, folder.trace_bytes) };
    match manifest.exit {
        Exit::Code(0) | Exit::Unobserved => (2, manifest.recorder_settings.contains_key(PAYLOADS_VARIABLE), 0),
        _ => (1, false, folder.trace_bytes),
    }
}

/// The best reference is complete and has payloads. Failing that, it got furthest.
pub(super) fn merit(run: &RunSummary) -> usize {
    if run.complete { usize::MAX - usize::from(run.payloads.is_none()) } else { run.vertices }
}

/// Takes each run's merit with its position.
pub(super) fn best_reference(merits: impl IntoIterator<Item = (usize, usize)>, guess: usize) -> usize {
    merits.into_iter().min_by_key(|&(merit, run)| (Reverse(merit), run != guess, run)).map_or(guess, |it| it.1)
}

impl SettingPass<'_> {
    fn over(&self, runs: &[usize], reference: usize, stages: &mut [&mut dyn Stage]) -> Result<Vec<RunRecord>, Error> {
        if runs.is_empty() {
            return Ok(Vec::new());
        }
        let others: Vec<usize> = runs.iter().copied().filter(|&run| run != reference).collect();
        // While the reference is analysed, the other threads analyse runs that then wait for it.
        let (early, mut later) = others.split_at(self.batch_length(&others).min(rayon::current_num_threads() - 1));
        let examine_early = || early.par_iter().map(|&run| self.examine(run)).collect::<Result<Vec<_>, Error>>();
        let (model, early) = rayon::join(|| self.examine(reference), examine_early);
        let model = model?;
        let Examiner { settings, ref symbols, .. } = *self.examiner;
        let scope = StageScope { reference: &model, runs: self.runs, settings, symbols };
        stages.iter_mut().for_each(|stage| stage.begin(&scope));
        // Stages need a whole batch in memory. Without them, each run is dropped as soon as it is compared.
        let most = if stages.is_empty() { usize::MAX } else { rayon::current_num_threads() };
        let (mut waiting, mut records) = (early?, Vec::with_capacity(runs.len()));
        while !(waiting.is_empty() && later.is_empty()) {
            let batch = later.split_off(..self.batch_length(later).min(most - waiting.len())).unwrap_or_default();
            let examined = waiting.par_drain(..).map(Ok).chain(batch.par_iter().map(|&run| self.examine(run)));
            let compared = examined.with_max_len(1).map(|examined| examined.map(|run| self.compare(&model, run)));
            if stages.is_empty() {
                records.extend(compared.map(|run| Ok(run?.record)).collect::<Result<Vec<_>, Error>>()?);
            } else {
                let batch: Vec<ExaminedRun> = compared.collect::<Result<_, Error>>()?;
                stages.iter_mut().for_each(|stage| stage.add(&scope, &batch));
                records.extend(batch.into_iter().map(|run| run.record));
            }
        }
        if runs.contains(&reference) {
            self.examiner.count_one();
            records.push(model.record);
        }
        Ok(records)
    }

    /// Each worker's stages have seen its share. Those of member 0, which alone has `summaries`, now see what they want of all.
    fn show_again(
        &self,
        summaries: &[(usize, RunSummary)],
        reference: usize,
        stages: &mut [&mut dyn Stage],
    ) -> Result<(), Error> {
        if summaries.is_empty() {
            return Ok(());
        }
        let (model, Examiner { settings, symbols, .. }) = (self.examine(reference)?, self.examiner);
        let scope = StageScope { reference: &model, runs: self.runs, settings: *settings, symbols };
        stages.iter_mut().for_each(|stage| stage.begin(&scope));
        for (position, summary) in summaries.iter().filter(|it| it.0 != reference) {
            if stages.iter().any(|stage| stage.wants(summary)) {
                let run = [self.compare(&model, self.examine(*position)?)];
                stages.iter_mut().for_each(|stage| stage.add(&scope, &run));
            }
        }
        Ok(())
    }

    fn batch_length(&self, queue: &[usize]) -> usize {
        batch_length(queue.iter().map(|&run| &self.examiner.folders[run]))
    }

    fn examine(&self, position: usize) -> Result<ExaminedRun, Error> {
        let Examiner { folders, options, symbols, .. } = self.examiner;
        symbols.load_stored(&folders[position].path);
        let mut analyzed = AnalyzedRun::of(&folders[position])?;
        let serial = analyzed.serial_graph();
        let serial_fingerprint = serial.as_ref().map(EventGraph::fingerprint);
        serial.filter(|_| self.joins_threads).into_iter().for_each(|graph| analyzed.graph = graph);
        let summary = RunSummary::of(&analyzed, self.setting, symbols);
        let serial_fingerprint = serial_fingerprint.unwrap_or(summary.fingerprint);
        let mut sketch = Sketch::of(&analyzed.graph, summary.fingerprint, summary.complete, options, &self.interner);
        if analyzed.run.coverage == Coverage::Arbitrary {
            sketch.compare_with_nothing();
        }
        let (doubts, evidence) = (Doubts::of(&analyzed, position), Evidence::of_run(&analyzed, position, symbols));
        let sliced = options.slicing.as_ref().map(|slicing| Sliced::of(&analyzed, slicing));
        let record =
            RunRecord { position, summary, serial_fingerprint, sketch, sliced, doubts, evidence, differing: None };
        Ok(ExaminedRun::new(analyzed, record))
    }

    fn compare(&self, model: &ExaminedRun, mut run: ExaminedRun) -> ExaminedRun {
        let (reference, record) = (&model.record, &mut run.record);
        self.examiner.count_one();
        if !record.summary.provenance.has_calls() {
            return run;
        }
        let (symbols, runs, pair) =
            (&self.examiner.symbols, [&model.analyzed, &run.analyzed], [reference.position, record.position]);
        let allowed = &self.examiner.options.allowed;
        if let Some(compared) =
            record.summary.payloads.as_ref().and_then(|it| it.compared(runs, pair[0], allowed, symbols))
        {
            record.summary.payloads = Some(compared);
        }
        if record.sketch.differs_from(&reference.sketch)
            && let Some(comparison) = Comparison::of(runs, [&reference.sketch.outline, &record.sketch.outline])
        {
            record.summary.divergence = Some(Divergence::of(&comparison, pair[0], symbols));
            record.evidence.merge(Evidence::of_pair(&comparison, pair));
            let is_first = self.first_differing.fetch_min(pair[1], Ordering::Relaxed) > pair[1];
            record.differing = is_first.then(|| (pair, differing_calls(runs, &comparison.pairs)));
        }
        run
    }
}
