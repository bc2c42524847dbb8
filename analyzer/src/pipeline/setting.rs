//! From the records of a setting's runs to its verdict, distances and evidence.

use super::distances::{self, Sketch};
use super::doubts::{Doubt, Doubts};
use super::examination::Examiner;
use super::record::ExaminedSetting;
use super::stage::Stage;
use super::{Aspect, Options, OutputSummary, RunSummary, Setting, Verdict};
use crate::Error;
use crate::compare::slices::{self, Sliced, SlicedRun, Slices, Slicing};
use crate::compare::sources::{Downstream, Evidence};
use crate::detect::termination::Termination;
use crate::experiment::explain::Explanation;
use crate::store::settings::{self, Group};
use crate::symbols::Symbols;
use crate::workers::Workers;
use itertools::Itertools;

pub(super) struct SettingResult {
    pub setting: Setting,
    pub runs: Vec<RunSummary>,
    pub evidence: Evidence,
}

/// `None` for all workers but the first.
pub(super) fn analyze(
    workers: &dyn Workers,
    examiner: &Examiner<'_>,
    number: usize,
    group: Group,
    stages: &mut [&mut dyn Stage],
) -> Result<Option<SettingResult>, Error> {
    let examined = match super::segmented::examine(workers, examiner, number, &group.runs, stages)? {
        Some(examined) => Some(examined).filter(|_| workers.member() == 0),
        None => examine_whole(workers, examiner, number, &group, stages)?,
    };
    stages.iter_mut().for_each(|stage| stage.gather(workers));
    examined.map(|examined| conclude(examiner, group, examined)).transpose()
}

fn examine_whole(
    workers: &dyn Workers,
    examiner: &Examiner<'_>,
    number: usize,
    group: &Group,
    stages: &mut [&mut dyn Stage],
) -> Result<Option<ExaminedSetting>, Error> {
    let mut own = examiner.examine_share(workers, number, &group.runs, stages)?;
    let complete = own.iter().filter(|record| record.sketch.outline.is_complete);
    let graphs: Vec<_> =
        complete.map(|record| (record.position, record.sketch.digest, &*record.sketch.labelled)).collect();
    let whole = examiner.options.kernel.distances_in(workers, &graphs);
    // Only slices and runs that were cut short need the graphs in one place.
    if workers.share(vec![graphs.len()]).iter().sum::<usize>() == group.runs.len() && examiner.options.slicing.is_none()
    {
        own.iter_mut().for_each(|record| record.sketch.forget_graphs());
    }
    let mut records = workers.collect(own);
    if workers.member() != 0 {
        return Ok(None);
    }
    if workers.size() > 1 {
        group.runs.iter().for_each(|&run| examiner.symbols.load_stored(&examiner.folders[run].path));
    }
    records.sort_unstable_by_key(|record| record.position);
    let sketches = Vec::from_iter(records.iter().map(|record| &record.sketch));
    let is_complete = |run: usize| sketches[run].outline.is_complete;
    let patterns = distances::patterns(sketches.len(), is_complete, |a, b| sketches[a].differs_from(sketches[b]));
    let distances = distances::with_incomplete(&sketches, whole, examiner.options.kernel);
    Ok(Some(ExaminedSetting { records, patterns, distances }))
}

fn conclude(examiner: &Examiner<'_>, group: Group, examined: ExaminedSetting) -> Result<SettingResult, Error> {
    let ExaminedSetting { records, patterns, distances } = examined;
    let (mut runs, mut sketches, mut sliced, mut differing) = (Vec::new(), Vec::new(), Vec::new(), None);
    let (mut doubts, mut evidence) = (Doubts::default(), Evidence::default());
    for record in records {
        runs.push(record.summary);
        sketches.push(record.sketch);
        sliced.extend(record.sliced);
        differing = differing.or(record.differing);
        doubts.merge(record.doubts);
        evidence.merge(record.evidence);
    }
    runs.iter_mut().zip(patterns).for_each(|(run, pattern)| run.pattern = pattern);
    let patterns = runs.iter().map(|run| run.pattern + 1).max().unwrap_or(0);
    let abandoned = Vec::from_iter(runs.iter().flat_map(|run| run.abandoned_polls.iter().copied()));
    runs.iter_mut().for_each(|run| run.termination.excuse_polls(&abandoned));
    evidence.excuse_waits();
    let has_windows = doubts.has_windows;
    let mut doubts = doubts.list(&runs, &evidence, &examiner.symbols);
    let outputs = compare_outputs(examiner, &group, &runs)?;
    doubts.extend(outputs.differences.iter().any(|it| !it.is_sure).then_some(Doubt::UnsettledOutput));
    let stored = group.runs.iter().rev().map(|&run| Explanation::read(&examiner.folders[run].path));
    let explanation = stored.flatten_ok().next().transpose()?;
    let differs_in_stream = |is_result| outputs.sure().any(|it| it.difference.stream.is_result() == is_result);
    let endings_differ = Termination::any_differ(runs.iter().map(|run| &run.termination));
    let data_differ = runs.iter().any(|run| run.payloads.as_ref().is_some_and(|it| it.differs()));
    let differs_in: Vec<Aspect> = [
        (patterns > 1).then_some(Aspect::Pattern),
        endings_differ.then_some(Aspect::Ending),
        differs_in_stream(false).then_some(Aspect::Output),
        differs_in_stream(true).then_some(Aspect::Result),
        data_differ.then_some(Aspect::Data),
    ]
    .into_iter()
    .flatten()
    .collect();
    let verdict = match () {
        () if !differs_in.is_empty() => Verdict::NonDeterministic,
        () if !evidence.is_empty() => Verdict::Latent,
        () if !doubts.is_empty() => Verdict::Inconclusive,
        () => Verdict::Deterministic,
    };
    let downstream = differing.map(|(runs, mut counts)| {
        counts.retain(|&(digest, _)| !evidence.blames(digest));
        Downstream { runs, calls: counts.iter().map(|(_, count)| count).sum(), call_stacks: counts.len() }
    });
    let slices = match &examiner.options.slicing {
        Some(slicing) => compare_slices(&sketches, sliced, slicing, examiner.options, &examiner.symbols)?,
        None => Slices::default(),
    };
    let Group { parameters, command, distinctions, runs: positions, is_superseded, key } = group;
    let setting = Setting {
        parameters,
        command,
        distinctions,
        runs: positions,
        is_superseded,
        key,
        verdict,
        differs_in,
        patterns,
        distances,
        doubts,
        has_windows,
        downstream,
        outputs,
        explanation,
        slices,
    };
    Ok(SettingResult { setting, runs, evidence })
}

/// Runs that are only pooled are meant to have other results, so each is compared within its own setting.
fn compare_outputs(examiner: &Examiner<'_>, group: &Group, summaries: &[RunSummary]) -> Result<OutputSummary, Error> {
    let runs = Vec::from_iter(group.runs.iter().zip(summaries).map(|(&run, it)| (run, &examiner.folders[run], it)));
    if !examiner.options.pool {
        return OutputSummary::of(&runs, &examiner.options.ignored);
    }
    let mut all = OutputSummary::default();
    for own in settings::group(&Vec::from_iter(runs.iter().map(|it| it.1.clone())), false) {
        all.merge(OutputSummary::of(
            &Vec::from_iter(own.runs.iter().map(|&place| runs[place])),
            &examiner.options.ignored,
        )?);
    }
    Ok(all)
}

pub(super) fn compare_slices(
    sketches: &[Sketch],
    sliced: Vec<Sliced>,
    slicing: &Slicing,
    options: &Options,
    symbols: &Symbols,
) -> Result<Slices, Error> {
    let runs = sketches.iter().zip(sliced);
    let runs = runs.map(|(sketch, sliced)| SlicedRun { graph: &sketch.labelled, outline: &sketch.outline, sliced });
    let differ = |a: usize, b: usize| sketches[a].differs_from(&sketches[b]);
    slices::compare(runs.collect(), differ, slicing, (options.kernel, options.label), symbols)
}
