//! Makes the controls that show whether a program acts on its polls.

use crate::launch::protect::Protection;
use crate::launch::record::{Interrupted, NewRun};
use crate::launch::rerun;
use crate::launch::watchdog::Watchdog;
use crate::view::text;
use anyhow::Result;
use racetrace_analyzer::detect::AnalyzedRun;
use racetrace_analyzer::experiment::replay::{PollTrials, time_limit};
use racetrace_analyzer::store::{Exit, PollFindings, RunFolder, settings};
use std::path::Path;

/// For each setting among `runs`, which are in the folder `out`. A control that cannot be made leaves a gap and a warning.
pub fn make_for_new(runs: &[RunFolder], out: &Path) -> Result<()> {
    let has_succeeded = |run: &&RunFolder| run.manifest.as_ref().is_ok_and(|it| it.exit == Exit::Code(0));
    for group in settings::group(runs, false).iter().filter(|group| group.runs.len() > 1) {
        let setting: Vec<&RunFolder> = group.runs.iter().map(|&run| &runs[run]).collect();
        let Some(model) = setting.iter().copied().find(has_succeeded).filter(|model| has_polls(model)) else {
            continue;
        };
        match make(model, &setting, &Protection::new(out), out) {
            Err(error) if !error.is::<Interrupted>() => text::warn(format_args!("no control run was made: {error:#}")),
            result => result?,
        }
    }
    Ok(())
}

/// Settles the polls of `model`, and stores the findings with each run of its `setting`.
pub fn make(model: &RunFolder, setting: &[&RunFolder], protection: &Protection, out: &Path) -> Result<()> {
    let analyzed = AnalyzedRun::of(model)?;
    let mut trials = PollTrials::of(&analyzed);
    for other in setting.iter().filter(|other| other.path != model.path) {
        if trials.are_needed() {
            trials.learn_from_recorded(&AnalyzedRun::of(other)?);
        }
    }
    while let Some(control) = trials.next_control() {
        text::warn(format_args!("making a control run to see whether {} acts on its polls", model.path.display()));
        let scratch = rerun::scratch_in(out)?;
        control.plan(scratch.path())?;
        let mut launch = rerun::with_plans(&rerun::launch_of(model, &[])?, scratch.path())?;
        launch.timeout = Some(time_limit(model.duration()));
        let mut watchdog = Watchdog::new(control.patience());
        let watch = |folder: &NewRun| watchdog.is_stuck(folder.path()).then_some(Exit::TimedOut);
        let finished = protection.run(&launch, scratch.path(), watch, |_, _, _| Ok(()))?;
        finished.notes.iter().for_each(text::warn);
        trials.learn_from(control, &AnalyzedRun::of(&RunFolder::open(finished.folder.path())?)?);
    }
    if trials.is_unsteady() {
        text::warn("a control run in which no poll was changed differs from the recorded runs; record more runs");
    }
    let reactions = trials.conclude();
    let mut runs = setting.iter().filter(|_| !reactions.is_empty());
    Ok(runs.try_for_each(|run| PollFindings::add_to(&run.path, &reactions))?)
}

/// It reads one trace at a time, which is far cheaper than an analysis.
fn has_polls(run: &RunFolder) -> bool {
    let mut traces = run.traces.iter().filter_map(|name| racetrace_trace::read(&run.trace_path(name)).ok());
    traces.any(|trace| trace.calls.iter().any(|call| call.operation.is_poll()))
}
