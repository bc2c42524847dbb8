//! The distances along the run, for the setting whose runs differ most.

use super::parts::{Plate, shortened};
use crate::view::analysis::notes;
use crate::view::analysis::wording;
use crate::view::plot::distances::Measure;
use crate::view::plot::slices;
use crate::view::progress;
use crate::view::text::counted;
use anyhow::Result;
use racetrace_analyzer::compare::slices::{SliceRule, Slicing};
use racetrace_analyzer::detect::AnalyzedRun;
use racetrace_analyzer::graph::VertexKind;
use racetrace_analyzer::pipeline::{Analysis, Options, Setting};
use racetrace_analyzer::store::RunFolder;
use racetrace_trace::Mark;
use std::ops::RangeInclusive;

/// Without `--slice`, runs are read again to be sliced: at most this many, with this many events together.
const MOST_RUNS: usize = 30;
const MOST_EVENTS: usize = 10_000_000;
/// Steps, barriers or collectives make the slices if there are this many.
const READABLE: RangeInclusive<usize> = 3..=180;
const MOST_WINDOWS: usize = 40;
const EVENTS_PER_WINDOW: usize = 3;

const SLICES: &str = "The run is cut into slices, from its start on the left. \
    Where the bars leave zero, the runs differ; the tallest are where they differ most.";
const STACKS: &str = "The MPI calls that were made in the slices marked above, and how often.";

/// The figures, and sentences on what they cover.
pub fn of(analysis: &Analysis, options: &Options) -> Result<(Vec<Plate>, Vec<String>)> {
    let setting = slices::furthest_apart(analysis);
    if options.slicing.is_some() {
        return Ok((plates(analysis, setting), Vec::new()));
    }
    let sample = sample(analysis, setting);
    let open = |&run: &usize| RunFolder::open(&analysis.runs[run].path);
    let folders: Vec<RunFolder> = sample.iter().map(open).collect::<Result<_, _>>()?;
    let (cut, how) = suitable_cut(&AnalyzedRun::of(&folders[0])?);
    let options = Options { pool: true, slicing: Some(Slicing::by(cut)), ..options.clone() };
    let sliced =
        progress::while_reading(|progress| racetrace_analyzer::pipeline::analyze_runs(&folders, &options, progress))?;
    let mut scope = counted(setting.runs.len(), "run");
    if sample.len() < setting.runs.len() {
        scope = format!("{} of the {scope}", sample.len());
    }
    if analysis.settings.len() > 1 {
        scope += &format!(" of {}", shortened(&wording::setting_name(analysis, setting)));
    }
    let note = format!("The slices cover {scope}, cut {how}. The option --slice chooses another cut, of all runs.");
    let setting = &sliced.settings[0];
    Ok((
        plates(&sliced, setting),
        [note].into_iter().chain(setting.slices.notes.iter().map(notes::on_slices)).collect(),
    ))
}

fn plates(analysis: &Analysis, setting: &Setting) -> Vec<Plate> {
    let along = || Plate::new("slices", &slices::along_the_run(analysis, setting, Measure::Raw).figure(), SLICES);
    let stacks = || Plate::new("stacks", &slices::stacks(analysis, setting).figure(), STACKS);
    let both = [(!setting.slices.list.is_empty()).then(along), (!setting.slices.stacks.is_empty()).then(stacks)];
    both.into_iter().flatten().collect()
}

/// The first runs, complete ones before the others, and among them two that differ.
fn sample(analysis: &Analysis, setting: &Setting) -> Vec<usize> {
    let mut runs = setting.runs.clone();
    runs.sort_by_key(|&run| !analysis.runs[run].complete);
    let first = &analysis.runs[runs[0]];
    if let Some(place) = runs.iter().position(|&run| analysis.runs[run].pattern != first.pattern) {
        runs.swap(1, place);
    }
    runs.truncate((MOST_EVENTS / first.vertices.max(1)).clamp(2, MOST_RUNS));
    runs
}

fn suitable_cut(analyzed: &AnalyzedRun) -> (SliceRule, &'static str) {
    let graph = &analyzed.graph;
    let first_lane = graph.lanes.iter().take(1).flat_map(|lane| &graph.vertices[lane.vertices.clone()]);
    let global = |kind| first_lane.clone().filter(|vertex| vertex.is_global && vertex.kind == kind).count();
    let marks = analyzed.run.processes().take(1).flat_map(|process| &process.trace.marks);
    let cuts = [
        (
            marks.filter(|it| matches!(it.mark, Mark::Step(_))).count(),
            SliceRule::Steps,
            "at the steps of the time loop",
        ),
        (global(VertexKind::Barrier), SliceRule::Barriers, "at barriers"),
        (global(VertexKind::Barrier) + global(VertexKind::Collective), SliceRule::Collectives, "at collectives"),
    ];
    let longest = graph.lanes.iter().map(|lane| lane.vertices.len()).max().unwrap_or(0);
    let windows = SliceRule::Count((longest / EVENTS_PER_WINDOW).clamp(*READABLE.start(), MOST_WINDOWS) as u32);
    let natural = cuts.into_iter().find(|(count, ..)| READABLE.contains(count));
    natural.map_or((windows, "into equal windows of logical time"), |(_, cut, how)| (cut, how))
}
