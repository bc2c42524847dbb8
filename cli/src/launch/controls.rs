//! Makes the controls that show whether a program acts on its polls, and whether its outputs differ only in timings.

use crate::launch::protect::ProtectionArgs;
use crate::launch::record::Interrupted;
use crate::launch::trial_runner::{ApprovedLaunch, TrialOptions, TrialRunner};
use crate::view::{progress, text};
use anyhow::Result;
use racetrace_analyzer::detect::AnalyzedRun;
use racetrace_analyzer::detect::prediction::lone_polling_loops;
use racetrace_analyzer::experiment::replay::{PollTrials, time_limit};
use racetrace_analyzer::experiment::settling::UnsettledOutputs;
use racetrace_analyzer::experiment::trial::{Conditions, Launcher};
use racetrace_analyzer::store::{Exit, PollFindings, RunFolder, find_runs, settings};
use racetrace_analyzer::symbols::Symbols;
use racetrace_trace::{Trace, TraceStream};
use std::path::Path;

/// For the output of one setting. Only a binary file with a timing in it takes more than a few: one for each run.
const MOST_OUTPUT_CONTROLS: u32 = 16;

/// For each setting that has some of the `new` runs, which are in the folder `out`. A control that cannot be made
/// leaves a gap and a warning.
pub fn make_for_new(new: &[RunFolder], out: &Path, ignored: &[String]) -> Result<()> {
    let (symbols, protect, progress) =
        (Symbols::new(), ProtectionArgs::default(), progress::spinner("Making control runs"));
    let runner = TrialRunner::new(TrialOptions { ignored, ..TrialOptions::new(out, &protect, &progress) }, &symbols);
    let tolerate = |result: Result<()>| match result {
        Err(error) if !error.is::<Interrupted>() => {
            runner.tell(format_args!("no control run was made: {error:#}"));
            Ok(())
        }
        result => result,
    };
    let has_succeeded = |run: &&RunFolder| run.manifest.as_ref().is_ok_and(|it| it.exit == Exit::Code(0));
    for setting in by_setting(new) {
        if let Some(model) = setting.iter().copied().find(has_succeeded).filter(|model| has_polls(model)) {
            tolerate(for_polls(model, &setting, &runner, || runner.trusting(model)))?;
        }
    }
    // The new runs are compared with earlier ones too. Only a new one is replayed, since its command was just given.
    let is_new = |run: &RunFolder| new.iter().any(|own| own.name == run.name);
    for setting in
        by_setting(&find_runs(out).unwrap_or(new.to_vec())).into_iter().filter(|it| it.iter().any(|it| is_new(it)))
    {
        tolerate(UnsettledOutputs::of(&setting, ignored).map_err(Into::into).and_then(|unsettled| match unsettled {
            Some(it) if is_new(it.model()) => {
                for_outputs(&it, runner.trusting(it.model())?, &runner, MOST_OUTPUT_CONTROLS)
            }
            _ => Ok(()),
        }))?;
    }
    Ok(())
}

/// Settles the polls of `model`, and stores the findings with each run of its `setting`.
pub fn for_polls<'a>(
    model: &RunFolder,
    setting: &[&RunFolder],
    runner: &TrialRunner<'_>,
    launch: impl Fn() -> Result<ApprovedLaunch<'a>>,
) -> Result<()> {
    let analyzed = AnalyzedRun::of(model)?;
    let mut trials = PollTrials::of(&analyzed);
    for other in setting.iter().filter(|other| other.path != model.path) {
        if trials.are_needed() {
            trials.learn_from_recorded(&AnalyzedRun::of(other)?);
        }
    }
    let mut lone_loops = Vec::new();
    while let Some(control) = trials.next_control() {
        let launch = launch()?;
        runner.tell(format_args!("making a control run to see whether {} acts on its polls", model.path.display()));
        let conditions =
            Conditions { timeout: Some(time_limit(model.duration())), ..Conditions::new(control.patience()) };
        let trial = launch.run(&conditions, |folder| control.plan(folder))?;
        let run = &trial.analyzed.run;
        lone_loops.extend(lone_polling_loops(run).into_iter().map(|stack| run.stack(stack).digest()));
        trials.learn_from(control, &trial.analyzed);
    }
    if trials.is_unsteady() {
        runner.tell("a control run in which no poll was changed differs from the recorded runs; record more runs");
    }
    let reactions = trials.conclude();
    let mut runs = setting.iter().filter(|_| !reactions.is_empty());
    Ok(runs.try_for_each(|run| PollFindings::add_to(&run.path, &reactions, &lone_loops))?)
}

pub fn for_outputs(
    unsettled: &UnsettledOutputs,
    launch: ApprovedLaunch<'_>,
    runner: &TrialRunner<'_>,
    most: u32,
) -> Result<()> {
    let model = unsettled.model().path.display();
    runner.tell(format_args!(
        "what the runs wrote or sent differs; replaying {model} a few times, as controls, to tell timings from results"
    ));
    let made = unsettled.settle(launch, most)?;
    runner.tell(format_args!("made {}; controls do not count among your runs", text::counted(made, "control run")));
    Ok(())
}

/// Those with more than one run.
fn by_setting(runs: &[RunFolder]) -> Vec<Vec<&RunFolder>> {
    let groups = settings::group(runs, false).into_iter().filter(|group| group.runs.len() > 1);
    groups.map(|group| group.runs.iter().map(|&run| &runs[run]).collect()).collect()
}

/// It only skims the traces, which is far cheaper than an analysis.
fn has_polls(run: &RunFolder) -> bool {
    run.traces.iter().any(|name| {
        let mut has_polls = false;
        let look = |trace: &Trace| has_polls |= trace.calls.iter().any(|call| call.operation.is_poll());
        TraceStream::skim(&run.trace_path(name), look).is_ok() && has_polls
    })
}
