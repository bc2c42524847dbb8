//! Makes the runs of one `confirm`, within its budget, and keeps those that are witnesses.

use super::Args;
use super::output::{Output, ResultFiles};
use crate::analyze::wording;
use crate::record::{self, Launch, STDOUT, cannot_start};
use crate::replay::rerun;
use crate::replay::watchdog::{Patience, Watchdog};
use crate::text::{self, saying};
use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use racetrace_analyzer::{Exit, Manifest, RunFolder, Source, Study, Symbols, hangs};
use std::fmt;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use tempfile::TempDir;

/// In the folder of runs. An analysis of that folder does not look into it.
const WITNESSES: &str = "witnesses";

pub struct Bench<'a> {
    pub args: &'a Args,
    pub symbols: &'a Symbols,
    started: Instant,
    progress: ProgressBar,
}

/// A run that is deleted unless it is kept.
pub struct Trial {
    pub study: Study,
    pub manifest: Manifest,
    /// How it went wrong, in words that follow "the run".
    pub failure: Option<String>,
    /// The files of `--result`, as it left them.
    pub results: Output,
    _scratch: TempDir,
}

#[derive(Debug)]
pub struct OutOfTime;

impl<'a> Bench<'a> {
    pub fn new(args: &'a Args, symbols: &'a Symbols) -> Result<Self> {
        let amount = if args.budget.is_some() { "{pos}/{len} s" } else { "{pos}/{len} alternatives" };
        let style = ProgressStyle::with_template(&format!("Confirming {{bar:30}} {amount}  {{wide_msg}}"))?;
        let progress = ProgressBar::new(args.budget.map_or(0, |budget| budget.as_secs())).with_style(style);
        Ok(Self { args, symbols, started: Instant::now(), progress: progress.with_finish(ProgressFinish::AndClear) })
    }

    /// `remaining` counts the alternative that is about to be tried.
    pub fn announce(&self, source: &Source, remaining: usize) {
        if self.args.budget.is_none() {
            self.progress.inc(u64::from(self.progress.length() != Some(0)));
            self.progress.set_length(self.progress.position() + remaining as u64);
        }
        self.progress.set_message(text::printable(&format!("{} at {}", source.call, source.place)));
    }

    /// Runs `launch` under the plans that `plan` writes into the folder that it is given.
    pub fn run(&self, launch: &Launch, patience: Patience, plan: impl FnOnce(&Path) -> Result<()>) -> Result<Trial> {
        if self.is_out_of_time() {
            return Err(OutOfTime.into());
        }
        let scratch = rerun::scratch_in(&self.args.folder)?;
        plan(scratch.path())?;
        let result_files = ResultFiles::before_a_run(&launch.working_directory, &self.args.result);
        let (mut watchdog, mut was_stuck, mut is_cut) = (Watchdog::new(patience), false, false);
        let (folder, manifest) = rerun::with_plans(launch, scratch.path())?.record_into(scratch.path(), |folder| {
            (is_cut, was_stuck) = (self.is_out_of_time(), watchdog.is_stuck(folder.path()));
            (is_cut || was_stuck).then_some(Exit::TimedOut)
        })?;
        if is_cut {
            return Err(OutOfTime.into());
        }
        let study = Study::of(&RunFolder::open(folder.path())?)?;
        let results = result_files.written();
        let failure = match manifest.exit {
            _ if was_stuck => Some(self.hang(&study)),
            Exit::TimedOut => Some(format!("was still going after {}", text::duration(manifest.seconds))),
            Exit::Code(0) if study.run.is_complete() => self.check(launch, folder.path())?,
            Exit::Code(0) => Some("ended before MPI_Finalize".to_owned()),
            _ => Some(record::ending(&manifest) + &saying(folder.first_complaint().as_deref())),
        };
        Ok(Trial { study, manifest, failure, results, _scratch: scratch })
    }

    /// Moves a run among the witnesses, and gives its new path.
    pub fn keep(&self, trial: &Trial) -> Result<PathBuf> {
        let (witnesses, path) = (self.args.folder.join(WITNESSES), trial.path());
        let place = record::NewRun::claim(&witnesses)?;
        let keep = || self.symbols.store(path).and_then(|()| fs::rename(path, place.path()));
        keep().with_context(|| format!("cannot write {}", place.path().display()))?;
        Ok(witnesses.join(place.name()))
    }

    fn is_out_of_time(&self) -> bool {
        let elapsed = self.started.elapsed();
        match self.args.budget {
            Some(_) => self.progress.set_position(elapsed.as_secs()),
            None => self.progress.tick(),
        }
        elapsed >= self.args.budget.unwrap_or(Duration::MAX)
    }

    fn hang(&self, study: &Study) -> String {
        let hangs = hangs::find(&study.run, self.symbols);
        let blocked = hangs.iter().flat_map(|hang| &hang.blocked).min_by_key(|it| it.at.call == "MPI_Finalize");
        let state = blocked.map(|blocked| format!(", with rank {} {}", blocked.at.rank, wording::blockage(blocked)));
        format!("hung{}", state.unwrap_or_default())
    }

    fn check(&self, launch: &Launch, run: &Path) -> Result<Option<String>> {
        let Some(check) = &self.args.check else { return Ok(None) };
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", check, "sh"]).arg(run).current_dir(&launch.working_directory);
        shell.stdin(File::open(run.join(STDOUT))?).stdout(Stdio::null());
        let ran = shell.output().map_err(|error| cannot_start("/bin/sh", error))?;
        let said = saying(String::from_utf8_lossy(&ran.stderr).lines().next());
        Ok((!ran.status.success()).then(|| format!("was rejected by --check ({}){said}", ran.status)))
    }
}

impl Trial {
    pub fn path(&self) -> &Path {
        &self.study.run.folder.path
    }

    /// Whether every rank kept to its script, and all that happened is on record.
    pub fn is_sound(&self) -> bool {
        !rerun::has_departed(self.path()) && self.manifest.recorder_faults.is_empty() && !self.study.run.jobs.is_empty()
    }
}

impl fmt::Display for OutOfTime {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("the budget ran out")
    }
}

impl std::error::Error for OutOfTime {}
