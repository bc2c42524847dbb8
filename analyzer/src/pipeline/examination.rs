//! Analyses the runs of a setting a few at a time, holds each against a reference run, and keeps a record of it.

use super::distances::{GraphInterner, Sketch};
use super::doubts::Doubts;
use super::{Divergence, Options, RunSummary};
use crate::Error;
use crate::compare::divergence::Comparison;
use crate::compare::slices::Sliced;
use crate::compare::sources::Evidence;
use crate::detect::AnalyzedRun;
use crate::store::{Exit, OnProgress, RunFolder, batch_length};
use crate::symbols::Symbols;
use crate::workers::Workers;
use bincode::{Decode, Encode};
use racetrace_trace::PAYLOADS_VARIABLE;
use rayon::prelude::*;
use std::cmp::Reverse;
use std::sync::atomic::{AtomicUsize, Ordering};

pub(super) struct Context<'a> {
    pub folders: &'a [RunFolder],
    pub options: &'a Options,
    pub symbols: Symbols,
    progress: OnProgress<'a>,
    done: AtomicUsize,
}

/// What is kept of a run once the run itself is dropped.
#[derive(Encode, Decode)]
pub(super) struct Record {
    pub position: usize,
    pub summary: RunSummary,
    pub sketch: Sketch,
    pub sliced: Option<Sliced>,
    pub doubts: Doubts,
    pub evidence: Evidence,
    pub differing: Option<Differing>,
}

/// Two runs that differ, and for each call stack's digest, how many of its vertices do.
type Differing = ([usize; 2], Vec<(u64, u64)>);

/// One pass over some runs of a setting.
struct Pass<'a> {
    context: &'a Context<'a>,
    setting: usize,
    interner: GraphInterner,
    /// The first run that is known to differ from the reference. Only its differing calls are needed.
    first_differing: AtomicUsize,
}

impl<'a> Context<'a> {
    pub fn new(folders: &'a [RunFolder], options: &'a Options, progress: OnProgress<'a>) -> Self {
        Self { folders, options, symbols: Symbols::new(), progress, done: AtomicUsize::new(0) }
    }

    /// The records of this member's share of `runs`.
    pub fn examine_share(&self, workers: &dyn Workers, setting: usize, runs: &[usize]) -> Result<Vec<Record>, Error> {
        let share: Vec<usize> = runs.iter().copied().filter(|run| run % workers.size() == workers.member()).collect();
        let pass = |reference| {
            Pass {
                context: self,
                setting,
                interner: GraphInterner::default(),
                first_differing: AtomicUsize::new(usize::MAX),
            }
            .over(&share, reference)
        };
        let guess = runs.iter().copied().min_by_key(|&run| Reverse(promise(&self.folders[run]))).unwrap_or_default();
        let records = pass(guess)?;
        // Damage shows only on reading, so now and then a better reference turns up.
        let merits = workers.share(records.iter().map(|record| (merit(&record.summary), record.position)).collect());
        match merits.into_iter().min_by_key(|&(merit, run)| (Reverse(merit), run != guess, run)) {
            Some((_, best)) if best != guess && self.folders[best].provenance.has_calls() => {
                drop(records);
                self.done.fetch_sub(share.len(), Ordering::Relaxed);
                pass(best)
            }
            _ => Ok(records),
        }
    }

    fn count_one(&self) {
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
fn merit(run: &RunSummary) -> usize {
    if run.complete { usize::MAX - usize::from(run.payloads.is_none()) } else { run.vertices }
}

impl Pass<'_> {
    fn over(&self, runs: &[usize], reference: usize) -> Result<Vec<Record>, Error> {
        if runs.is_empty() {
            return Ok(Vec::new());
        }
        let others: Vec<usize> = runs.iter().copied().filter(|&run| run != reference).collect();
        // While the reference is analysed, the other threads analyse runs that then wait for it.
        let (early, mut later) = others.split_at(self.batch_length(&others).min(rayon::current_num_threads() - 1));
        let examine_early = || early.par_iter().map(|&run| self.examine(run)).collect::<Result<Vec<_>, Error>>();
        let (model, early) = rayon::join(|| self.examine(reference), examine_early);
        let model = model?;
        let (mut waiting, mut records) = (early?, Vec::with_capacity(runs.len()));
        while !(waiting.is_empty() && later.is_empty()) {
            let batch = later.split_off(..self.batch_length(later)).unwrap_or_default();
            let examined = waiting.par_drain(..).map(Ok).chain(batch.par_iter().map(|&run| self.examine(run)));
            let compared = examined.with_max_len(1).map(|examined| Ok(self.compare(&model, examined?)));
            records.extend(compared.collect::<Result<Vec<_>, Error>>()?);
        }
        if runs.contains(&reference) {
            self.context.count_one();
            records.push(model.1);
        }
        Ok(records)
    }

    fn batch_length(&self, queue: &[usize]) -> usize {
        batch_length(queue.iter().map(|&run| &self.context.folders[run]))
    }

    fn examine(&self, position: usize) -> Result<(AnalyzedRun, Record), Error> {
        let Context { folders, options, symbols, .. } = self.context;
        symbols.load_stored(&folders[position].path);
        let analyzed = AnalyzedRun::of(&folders[position])?;
        let summary = RunSummary::of(&analyzed, self.setting, symbols);
        let sketch = Sketch::of(&analyzed.graph, summary.fingerprint, summary.complete, options, &self.interner);
        let (doubts, evidence) = (Doubts::of(&analyzed, position), Evidence::of_run(&analyzed, position));
        let sliced = options.slicing.as_ref().map(|slicing| Sliced::of(&analyzed, slicing));
        Ok((analyzed, Record { position, summary, sketch, sliced, doubts, evidence, differing: None }))
    }

    fn compare(
        &self,
        (model, reference): &(AnalyzedRun, Record),
        (analyzed, mut record): (AnalyzedRun, Record),
    ) -> Record {
        self.context.count_one();
        if !record.summary.provenance.has_calls() {
            return record;
        }
        let (symbols, runs, pair) = (&self.context.symbols, [model, &analyzed], [reference.position, record.position]);
        if let Some(compared) = record.summary.payloads.as_ref().and_then(|it| it.compared(runs, pair[0], symbols)) {
            record.summary.payloads = Some(compared);
        }
        if record.sketch.differs_from(&reference.sketch)
            && let Some(comparison) = Comparison::of(runs, [&reference.sketch.outline, &record.sketch.outline])
        {
            record.summary.divergence = Some(Divergence::of(&comparison, pair[0], symbols));
            record.evidence.merge(Evidence::of_pair(&comparison, pair));
            let is_first = self.first_differing.fetch_min(pair[1], Ordering::Relaxed) > pair[1];
            record.differing = is_first.then(|| (pair, comparison.differing_calls()));
        }
        record
    }
}
