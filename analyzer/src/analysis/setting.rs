//! Analyses the runs of one setting a few at a time, holding each against a reference run.

use super::distances::{self, Shelf, Sketch};
use super::doubts::Doubts;
use super::{Options, Parting, RunSummary, Setting, Verdict};
use crate::parting::Comparison;
use crate::settings::Group;
use crate::slices::{self, Sliced, Slices, Subject};
use crate::sources::Evidence;
use crate::{Downstream, Error, RunFolder, Stack, Study, Symbols};
use rayon::prelude::*;
use std::sync::atomic::{AtomicUsize, Ordering};

/// The traces that each thread has in hand at a time. In memory they take some forty times as much.
const BATCH_BYTES_PER_THREAD: u64 = 8 << 20;

pub(super) struct Context<'a> {
    folders: &'a [RunFolder],
    options: &'a Options,
    progress: &'a (dyn Fn(usize, usize) + Sync),
    done: AtomicUsize,
    pub symbols: Symbols,
}

pub(super) struct Findings {
    pub setting: Setting,
    pub runs: Vec<RunSummary>,
    pub evidence: Evidence,
}

/// What is kept of a run once its study is dropped.
struct Record {
    position: usize,
    summary: RunSummary,
    sketch: Sketch,
    sliced: Option<Sliced>,
    doubts: Doubts,
    evidence: Evidence,
}

impl<'a> Context<'a> {
    pub fn new(folders: &'a [RunFolder], options: &'a Options, progress: &'a (dyn Fn(usize, usize) + Sync)) -> Self {
        Self { folders, options, progress, done: AtomicUsize::new(0), symbols: Symbols::new() }
    }

    pub fn analyze(&self, number: usize, group: Group) -> Result<Findings, Error> {
        let (mut records, differing) = self.examine_all(number, &group.runs)?;
        records.sort_by_key(|record| record.position);
        let (mut runs, mut sketches, mut doubts, mut evidence) =
            (Vec::new(), Vec::new(), Doubts::default(), Evidence::default());
        let sliced: Vec<Sliced> = records.iter_mut().filter_map(|record| record.sliced.take()).collect();
        for record in records {
            runs.push(record.summary);
            sketches.push(record.sketch);
            doubts.merge(record.doubts);
            evidence.merge(record.evidence);
        }
        runs.iter_mut().zip(distances::patterns(&sketches)).for_each(|(run, pattern)| run.pattern = pattern);
        let patterns = runs.iter().map(|run| run.pattern + 1).max().unwrap_or(0);
        let doubts = doubts.list(runs.iter().filter(|run| run.complete).count());
        let verdict = match () {
            () if patterns > 1 => Verdict::NonDeterministic,
            () if !evidence.is_empty() => Verdict::Latent,
            () if !doubts.is_empty() => Verdict::Inconclusive,
            () => Verdict::Deterministic,
        };
        let downstream = differing.map(|(runs, mut counts)| {
            counts.retain(|(stack, _)| !evidence.blames(stack));
            Downstream { runs, calls: counts.iter().map(|(_, count)| count).sum(), call_stacks: counts.len() }
        });
        let distances = distances::distances(&sketches, self.options.kernel);
        let slices = self.compare_slices(&sketches, sliced)?;
        let Group { parameters, command, runs: positions } = group;
        let setting =
            Setting { parameters, command, runs: positions, verdict, patterns, distances, doubts, downstream, slices };
        Ok(Findings { setting, runs, evidence })
    }

    fn compare_slices(&self, sketches: &[Sketch], sliced: Vec<Sliced>) -> Result<Slices, Error> {
        let Some(slicing) = &self.options.slicing else { return Ok(Slices::default()) };
        let runs = sketches.iter().zip(sliced);
        let runs = runs.map(|(sketch, sliced)| Subject { graph: &sketch.labelled, outline: &sketch.outline, sliced });
        let differ = |a: usize, b: usize| sketches[a].differs_from(&sketches[b]);
        slices::compare(runs.collect(), differ, slicing, (self.options.kernel, self.options.label), &self.symbols)
    }

    fn examine_all(&self, setting: usize, runs: &[usize]) -> Result<(Vec<Record>, Option<Differing>), Error> {
        // Runs that finished go first, so that the reference is one of them.
        let mut queue = runs.to_vec();
        queue.sort_by_key(|&run| !self.folders[run].manifest.as_ref().is_ok_and(|it| it.exit == crate::Exit::Code(0)));
        let (shelf, mut records, mut differing) = (Shelf::default(), Vec::<Record>::new(), None);
        // Its study, and its place in `records`.
        let mut reference: Option<(Study, usize)> = None;
        for batch in self.batches(&queue) {
            let examined = batch.par_iter().map(|&run| self.examine(setting, run, &shelf));
            let (studies, fresh): (Vec<Study>, Vec<Record>) = examined.collect::<Result<_, Error>>()?;
            let mut studies: Vec<(Study, usize)> = studies.into_iter().zip(records.len()..).collect();
            records.extend(fresh);
            // Without traces, nothing can be told of why runs part.
            if self.folders[batch[0]].is_imported {
                continue;
            }
            studies.splice(0..0, reference.take());
            let merit = |&(_, place): &(Study, usize)| match &records[place].summary {
                summary if summary.complete => usize::MAX - usize::from(summary.payloads.is_none()),
                summary => summary.vertices,
            };
            let best = (0..studies.len()).rev().max_by_key(|&index| merit(&studies[index])).unwrap_or(0);
            let (model, model_place) = &*reference.insert(studies.remove(best));
            let model_record = &records[*model_place];
            let is_different = |place: usize| records[place].sketch.differs_from(&model_record.sketch);
            let counted =
                studies.iter().map(|&(_, place)| place).find(|&place| differing.is_none() && is_different(place));
            let compare_data = |(study, place): &(Study, usize)| {
                let own = records[*place].summary.payloads.as_ref()?;
                Some((*place, own.compared([model, study], model_record.position, &self.symbols)?))
            };
            let data: Vec<_> = studies.par_iter().filter_map(compare_data).collect();
            let compare = |(study, place): (Study, usize)| {
                let outlines = [&model_record.sketch.outline, &records[place].sketch.outline];
                let comparison = Comparison::of([model, &study], outlines).filter(|_| is_different(place))?;
                let pair = [model_record.position, records[place].position];
                let counts = (counted == Some(place)).then(|| (pair, comparison.differing_calls()));
                Some((
                    place,
                    Parting::of(&comparison, pair[0], &self.symbols),
                    Evidence::of_pair(&comparison, pair),
                    counts,
                ))
            };
            for (place, parting, evidence, counts) in studies.into_par_iter().filter_map(compare).collect::<Vec<_>>() {
                records[place].summary.parting = Some(parting);
                records[place].evidence.merge(evidence);
                differing = differing.or(counts);
            }
            data.into_iter().for_each(|(place, payloads)| records[place].summary.payloads = Some(payloads));
        }
        Ok((records, differing))
    }

    fn examine(&self, setting: usize, position: usize, shelf: &Shelf) -> Result<(Study, Record), Error> {
        let folder = &self.folders[position];
        self.symbols.load_stored(&folder.path);
        let study = Study::of(folder)?;
        let summary = RunSummary::of(&study, setting, &self.symbols);
        let sketch = Sketch::of(&study.graph, summary.fingerprint, summary.complete, self.options, shelf);
        let (doubts, evidence) = (Doubts::of(&study.run), Evidence::of_run(&study, position));
        let sliced = self.options.slicing.as_ref().map(|slicing| Sliced::of(&study, slicing));
        (self.progress)(self.done.fetch_add(1, Ordering::Relaxed) + 1, self.folders.len());
        Ok((study, Record { position, summary, sketch, sliced, doubts, evidence }))
    }

    fn batches<'q>(&self, mut queue: &'q [usize]) -> impl Iterator<Item = &'q [usize]> {
        let budget = BATCH_BYTES_PER_THREAD * rayon::current_num_threads() as u64;
        std::iter::from_fn(move || {
            let mut bytes = 0;
            let fitting = queue.iter().take_while(|&&run| {
                bytes += self.folders[run].trace_bytes;
                bytes <= budget
            });
            let length = fitting.count().max(1);
            queue.split_off(..length)
        })
    }
}

/// Two runs that differ, and how many vertices of each call stack do.
type Differing = ([usize; 2], Vec<(Stack, u64)>);
