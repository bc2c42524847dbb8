//! Slices some runs of the setting whose runs differ most, with a cut that suits the program.

use super::distances::Sketch;
use super::record::ExaminedRun;
use super::stage::{Stage, StageScope};
use super::{Analysis, Options, RunSummary, setting};
use crate::Error;
use crate::compare::slices::{SliceRule, Sliced, Slices, Slicing};
use crate::detect::AnalyzedRun;
use crate::graph::VertexKind;
use racetrace_trace::Mark;
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::slice;

/// A sample has at most this many runs, with this many events together.
const MOST_RUNS: usize = 30;
const MOST_EVENTS: usize = 10_000_000;
/// Steps, barriers or collectives make the slices if there are this many.
const READABLE: RangeInclusive<usize> = 3..=180;
const MOST_WINDOWS: usize = 40;
const EVENTS_PER_WINDOW: usize = 3;

#[derive(Default)]
pub struct SliceStage {
    current: Option<SampledRuns>,
    /// With its largest distance, which is above zero.
    furthest_apart: Option<(f64, SampledRuns)>,
}

pub struct SliceSample {
    /// A position in [`Analysis::settings`].
    pub setting: usize,
    /// How many of its runs the slices cover.
    pub runs: usize,
    pub cut: SliceRule,
    pub slices: Slices,
}

struct SampledRuns {
    setting: usize,
    slicing: Slicing,
    room: usize,
    /// By priority and position.
    runs: BTreeMap<(Priority, usize), (Sketch, Sliced)>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Priority {
    Reference,
    FirstToDiffer,
    Complete,
    CutShort,
}

impl SliceStage {
    /// `None` if every distance is zero.
    pub fn finish(self, analysis: &Analysis, options: &Options) -> Result<Option<SliceSample>, Error> {
        let Some((_, SampledRuns { setting, slicing, runs, .. })) = self.furthest_apart else { return Ok(None) };
        let (sketches, sliced): (Vec<_>, _) = runs.into_values().unzip();
        let mut slices = setting::compare_slices(&sketches, sliced, &slicing, options, &analysis.symbols)?;
        slices.mark_sources(&analysis.sources);
        Ok(Some(SliceSample { setting, runs: sketches.len(), cut: slicing.cut, slices }))
    }
}

impl Stage for SliceStage {
    fn begin(&mut self, scope: &StageScope<'_>) {
        let summary = scope.reference.summary();
        self.current = Some(SampledRuns {
            setting: summary.setting,
            slicing: Slicing::by(suitable_cut(&scope.reference.analyzed)),
            room: (MOST_EVENTS / summary.vertices.max(1)).clamp(2, MOST_RUNS),
            runs: BTreeMap::new(),
        });
        self.add(scope, slice::from_ref(scope.reference));
    }

    fn add(&mut self, scope: &StageScope<'_>, runs: &[ExaminedRun]) {
        let Some(SampledRuns { slicing, room, runs: kept, .. }) = &mut self.current else { return };
        // Most runs of a large setting find no room, and are not sliced.
        let has_room = kept.len() + runs.len() <= *room;
        let sliced: Vec<_> = runs.par_iter().map(|run| has_room.then(|| Sliced::of(&run.analyzed, slicing))).collect();
        for (run, sliced) in runs.iter().zip(sliced) {
            let (sketch, all_agree) = (&run.record.sketch, kept.keys().all(|key| key.0 != Priority::FirstToDiffer));
            let priority = match () {
                () if kept.is_empty() => Priority::Reference,
                () if all_agree && sketch.differs_from(&scope.reference.record.sketch) => Priority::FirstToDiffer,
                () if run.summary().complete => Priority::Complete,
                () => Priority::CutShort,
            };
            let key = (priority, run.position());
            if kept.range(..key).count() < *room {
                kept.insert(key, (sketch.clone(), sliced.unwrap_or_else(|| Sliced::of(&run.analyzed, slicing))));
            }
            if kept.len() > *room {
                kept.pop_last();
            }
        }
    }

    fn wants(&self, run: &RunSummary) -> bool {
        self.current.as_ref().is_some_and(|SampledRuns { room, runs: kept, .. }| {
            let priority = if run.complete { Priority::Complete } else { Priority::CutShort };
            let may_differ = run.divergence.is_some() || !run.provenance.has_calls();
            may_differ && kept.keys().all(|key| key.0 != Priority::FirstToDiffer)
                || kept.keys().filter(|key| key.0 <= priority).count() < *room
        })
    }

    fn end(&mut self, largest_distance: f64) {
        let sample = self.current.take();
        if largest_distance > self.furthest_apart.as_ref().map_or(0.0, |&(distance, _)| distance) {
            self.furthest_apart = sample.map(|sample| (largest_distance, sample));
        }
    }
}

fn suitable_cut(analyzed: &AnalyzedRun) -> SliceRule {
    let graph = &analyzed.graph;
    let first_lane = graph.lanes.iter().take(1).flat_map(|lane| &graph.vertices[lane.vertices.clone()]);
    let global = |kind| first_lane.clone().filter(|vertex| vertex.is_global && vertex.kind == kind).count();
    let marks = analyzed.run.processes().take(1).flat_map(|process| &process.trace.marks);
    let cuts = [
        (marks.filter(|it| matches!(it.mark, Mark::Step(_))).count(), SliceRule::Steps),
        (global(VertexKind::Barrier), SliceRule::Barriers),
        (global(VertexKind::Barrier) + global(VertexKind::Collective), SliceRule::Collectives),
    ];
    let longest = graph.lanes.iter().map(|lane| lane.vertices.len()).max().unwrap_or(0);
    let windows = SliceRule::Count((longest / EVENTS_PER_WINDOW).clamp(*READABLE.start(), MOST_WINDOWS) as u32);
    cuts.into_iter().find(|(count, _)| READABLE.contains(count)).map_or(windows, |(_, cut)| cut)
}
