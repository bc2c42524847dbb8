//! Runs a recorded command again under a set of plans.

use crate::launch::record::Launch;
use crate::launch::slurm;
use anyhow::{Context, Result, anyhow, bail, ensure};
use racetrace_analyzer::store::{Exit, RunFolder, STDIN, Standstill};
use racetrace_recorder::files::SCRATCH_PREFIX;
use racetrace_recorder::{FORMAT_1_VARIABLE, PAYLOADS_VARIABLE, PLAN_VARIABLE};
use std::fs;
use std::path::{self, Path};
use std::time::Duration;
use tempfile::TempDir;

/// The launch that repeats a run, with `command` in place of the recorded one unless it is empty.
pub fn launch_of(run: &RunFolder, command: &[String]) -> Result<Launch> {
    let manifest = run.manifest.as_ref().map_err(|cause| anyhow!("{cause}"))?;
    let input = Some(path::absolute(run.path.join(STDIN))?).filter(|input| input.is_file());
    let (parameters, mut recorder_settings) = (manifest.parameters.clone(), manifest.recorder_settings.clone());
    // The plans stand for whatever steered the run itself: noise, or plans of its own.
    recorder_settings.retain(|name, _| name == PAYLOADS_VARIABLE || name == FORMAT_1_VARIABLE);
    recorder_settings.extend((manifest.format == 1).then(|| (FORMAT_1_VARIABLE.to_owned(), "1".to_owned())));
    let job_order = run.job_order();
    if !command.is_empty() {
        return Ok(Launch { parameters, input, recorder_settings, job_order, ..Launch::here(command.to_vec())? });
    }
    ensure!(
        manifest.exit != Exit::Unobserved && !manifest.command.is_empty(),
        "{} was recorded from inside its launcher, so the launcher's command is unknown; replay it once with \
         `racetrace replay {0} -- COMMAND`",
        run.path.display()
    );
    if let Some(advice) =
        slurm::advice(&manifest.allocation).filter(|_| slurm::takes_size_from_allocation(&manifest.command))
    {
        bail!("cannot replay {} here: {advice}", run.path.display());
    }
    let was_ended = matches!(manifest.exit, Exit::TimedOut | Exit::Interrupted)
        && manifest.standstill != Some(Standstill::Deadlock);
    Ok(Launch {
        command: manifest.command.clone(),
        working_directory: manifest.working_directory.clone(),
        parameters,
        prepare: manifest.prepare.clone(),
        input,
        recorder_settings,
        job_order,
        ends_deadlocks: true,
        timeout: was_ended.then(|| Duration::from_secs(run.duration().as_secs().saturating_add(2))),
        ..Launch::default()
    })
}

/// How to get the allocation in which `run` was recorded, unless this is one like it.
pub fn allocation_advice(run: &RunFolder) -> Option<String> {
    slurm::advice(&run.manifest.as_ref().ok()?.allocation)
}

/// A new hidden folder in `parent`, which every node sees as it does the runs.
pub fn scratch_in(parent: &Path) -> Result<TempDir> {
    let make = || {
        fs::create_dir_all(parent)?;
        tempfile::Builder::new().prefix(SCRATCH_PREFIX).tempdir_in(parent.canonicalize()?)
    };
    make().with_context(|| format!("cannot write in {}", parent.display()))
}

pub fn with_plans(launch: &Launch, plans: &Path) -> Result<Launch> {
    let folder =
        plans.to_str().with_context(|| format!("cannot replay in {}: its name is not UTF-8", plans.display()))?;
    let mut launch = launch.clone();
    launch.recorder_settings.insert(PLAN_VARIABLE.to_owned(), folder.to_owned());
    Ok(launch)
}
