//! `diff --settle`: makes controls of B as if A's last run were one of its own.

use crate::launch::protect::ProtectionArgs;
use crate::launch::recorded_jobs::Outdated;
use crate::launch::trial_runner::{TrialOptions, TrialRunner};
use crate::view::progress;
use anyhow::Result;
use itertools::Itertools;
use racetrace_analyzer::compare::outputs::OutputFindings;
use racetrace_analyzer::experiment::settling::UnsettledOutputs;
use racetrace_analyzer::pipeline::diff::OutputDiff;
use racetrace_analyzer::store::RunFolder;
use racetrace_analyzer::symbols::Symbols;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

/// Settling writes findings to every run. A baseline must stay as it is, and so must B if its program has been
/// changed since. So it works on stand-ins, and only findings that settle B are kept.
pub fn settle(output: &OutputDiff, folder: &Path, ignored: &[String], protect: &ProtectionArgs) -> Result<()> {
    let ([.., earlier], [others @ .., model]) = (&output.runs[0][..], &output.runs[1][..]) else { return Ok(()) };
    let scratch = tempfile::tempdir()?;
    let runs = Vec::from_iter(others.iter().chain([earlier, model]));
    let place = |number: usize| scratch.path().join(number.to_string());
    let stand_ins: Vec<_> = runs.iter().enumerate().map(|(number, run)| stand_in(run, &place(number))).try_collect()?;
    let Some(unsettled) = UnsettledOutputs::of(&Vec::from_iter(&stand_ins), ignored)? else { return Ok(()) };

    let (symbols, progress) = (Symbols::new(), progress::spinner("Making control runs"));
    let runner = TrialRunner::new(TrialOptions { ignored, ..TrialOptions::new(folder, protect, &progress) }, &symbols);
    let launch = progress.suspend(|| runner.approve(model))?;
    runner.tell(format_args!(
        "replaying {} a few times, as controls, to tell timings from results",
        model.path.display()
    ));
    unsettled.settle(launch, u32::MAX).or_else(|error| error.downcast().map(|_: Outdated| 0))?;
    if OutputFindings::read(&unsettled.model().path)?.series.is_none() {
        runner.tell("that settled nothing: the run does not repeat, or its program or input has changed since");
        return Ok(());
    }
    for (_, (run, stand_in)) in runs.iter().zip(&stand_ins).enumerate().filter(|it| it.0 != others.len()) {
        OutputFindings::read(&stand_in.path)?.write(&run.path)?;
    }
    Ok(())
}

/// A folder of links to all of the run but its findings on output.
fn stand_in(run: &RunFolder, place: &Path) -> Result<RunFolder> {
    fs::create_dir(place)?;
    for entry in fs::read_dir(run.path.canonicalize()?)? {
        let entry = entry?;
        if entry.file_name() != "outputs.json" {
            symlink(entry.path(), place.join(entry.file_name()))?;
        }
    }
    Ok(RunFolder::open(place)?)
}
