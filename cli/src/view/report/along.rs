//! The distances along the run, for the setting whose runs differ most.

use super::parts::{Plate, shortened};
use crate::view::analysis::{notes, wording};
use crate::view::plot::distances::Measure;
use crate::view::plot::slices;
use crate::view::text::counted;
use racetrace_analyzer::compare::slices::SliceRule;
use racetrace_analyzer::pipeline::{Analysis, Setting, SliceSample};

const SLICES: &str = "The run is cut into slices, from its start on the left. \
    Where the bars leave zero, the runs differ; the tallest are where they differ most.";
const STACKS: &str = "The MPI calls that were made in the slices marked above, and how often.";

/// The figures, and sentences on what they cover. Without a `sample`, they show the slices that `--slice` asked for.
pub fn of(analysis: &Analysis, sample: Option<SliceSample>) -> (Vec<Plate>, Vec<String>) {
    let Some(sample) = sample else { return (plates(analysis, slices::furthest_apart(analysis)), Vec::new()) };
    let setting = &Setting { slices: sample.slices, ..analysis.settings[sample.setting].clone() };
    let how = match sample.cut {
        SliceRule::Steps => "at the steps of the time loop",
        SliceRule::Barriers => "at barriers",
        SliceRule::Collectives => "at collectives",
        _ => "into equal windows of logical time",
    };
    let mut scope = counted(setting.runs.len(), "run");
    if sample.runs < setting.runs.len() {
        scope = format!("{} of the {scope}", sample.runs);
    }
    if analysis.settings.len() > 1 {
        scope += &format!(" of {}", shortened(&wording::setting_name(analysis, setting)));
    }
    let note = format!("The slices cover {scope}, cut {how}. The option --slice chooses another cut, of all runs.");
    (plates(analysis, setting), [note].into_iter().chain(setting.slices.notes.iter().map(notes::on_slices)).collect())
}

fn plates(analysis: &Analysis, setting: &Setting) -> Vec<Plate> {
    let along = || Plate::new("slices", &slices::along_the_run(analysis, setting, Measure::Raw).figure(), SLICES);
    let stacks = || Plate::new("stacks", &slices::stacks(analysis, setting).figure(), STACKS);
    let both = [(!setting.slices.list.is_empty()).then(along), (!setting.slices.stacks.is_empty()).then(stacks)];
    both.into_iter().flatten().collect()
}
