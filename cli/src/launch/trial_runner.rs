//! Makes the runs of one experiment, within its budget, and keeps those that are witnesses.

use crate::launch::protect::{self, Finished, Protection};
use crate::launch::record::{Launch, NewRun};
use crate::launch::recorded_jobs::RecordedJobs;
use crate::launch::watchdog::Watchdog;
use crate::launch::{conditions, rerun};
use crate::view::text;
use anyhow::{Context, Result};
use indicatif::ProgressBar;
use racetrace_analyzer::Error;
use racetrace_analyzer::detect::AnalyzedRun;
use racetrace_analyzer::experiment::trial::{Conditions, Launcher, Trial, TrialFailure};
use racetrace_analyzer::store::{Exit, Manifest, RunFolder, STDOUT};
use racetrace_analyzer::symbols::Symbols;
use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// In the folder of runs. An analysis of that folder does not look into it.
const WITNESSES: &str = "witnesses";

/// Its words, its preparation and its directory.
type ShownCommand = (Vec<String>, Option<String>, PathBuf);

pub struct TrialOptions<'a> {
    /// The folder of runs.
    pub folder: &'a Path,
    pub budget: Option<Duration>,
    /// When the command began, since a budget covers reading and planning too.
    pub started: Instant,
    pub result_files: &'a [PathBuf],
    /// The streams and files that are not compared.
    pub ignored: &'a [String],
    /// A shell command that judges each run.
    pub check: Option<&'a str>,
    pub protect: &'a protect::ProtectionArgs,
    /// With a budget, its position is the seconds spent.
    pub progress: &'a ProgressBar,
}

pub struct TrialRunner<'a> {
    options: TrialOptions<'a>,
    symbols: &'a Symbols,
    protection: Protection,
    /// The commands that the user has been shown, and whether each has had a yes.
    approved: RefCell<HashSet<(ShownCommand, bool)>>,
    /// The notes that the user has been shown, since each trial may give the same.
    told: RefCell<HashSet<String>>,
    /// The time that the user took to answer, which a budget does not count.
    asking: Cell<Duration>,
}

/// The command of one recorded run, which the user has approved.
pub struct ApprovedLaunch<'a> {
    runner: &'a TrialRunner<'a>,
    launch: Launch,
    recorded: RecordedJobs,
}

#[derive(Debug, thiserror::Error)]
#[error("the budget ran out")]
pub struct OutOfTime;

impl<'a> TrialOptions<'a> {
    pub fn new(folder: &'a Path, protect: &'a protect::ProtectionArgs, progress: &'a ProgressBar) -> Self {
        Self {
            folder,
            budget: None,
            started: Instant::now(),
            result_files: &[],
            ignored: &[],
            check: None,
            protect,
            progress,
        }
    }
}

impl<'a> TrialRunner<'a> {
    pub fn new(options: TrialOptions<'a>, symbols: &'a Symbols) -> Self {
        let protection = options.protect.protection(options.folder);
        Self {
            options,
            symbols,
            protection,
            approved: RefCell::default(),
            told: RefCell::default(),
            asking: Cell::default(),
        }
    }

    /// Shows the command of a run that is to be replayed, and fails if it may not or cannot safely run.
    pub fn approve(&'a self, run: &RunFolder) -> Result<ApprovedLaunch<'a>> {
        let (launch, asks) = (rerun::launch_of(run, &[])?, self.options.protect.asks_about(run));
        let command = (launch.command.clone(), launch.prepare.clone(), launch.working_directory.clone());
        if self.approved.borrow_mut().insert((command, asks)) {
            let asked = Instant::now();
            self.options.protect.approve(&launch, Some(run))?;
            self.asking.set(self.asking.get() + asked.elapsed());
        }
        self.trusting(run)
    }

    /// For a run of the command that the user has just given.
    pub fn trusting(&'a self, run: &RunFolder) -> Result<ApprovedLaunch<'a>> {
        let launch = Launch { result_files: self.options.result_files.to_vec(), ..rerun::launch_of(run, &[])? };
        self.protection.check(&launch, self.options.check.as_slice())?;
        Ok(ApprovedLaunch { runner: self, launch, recorded: RecordedJobs::of(run) })
    }

    pub fn protects_files(&self) -> bool {
        self.protection.is_on()
    }

    /// Tells the user what is being done, without harm to the progress bar.
    pub fn tell(&self, message: impl std::fmt::Display) {
        self.options.progress.suspend(|| text::warn(message));
    }

    fn is_out_of_time(&self) -> bool {
        let elapsed = self.options.started.elapsed().saturating_sub(self.asking.get());
        match self.options.budget {
            Some(_) => self.options.progress.set_position(elapsed.as_secs()),
            None => self.options.progress.tick(),
        }
        elapsed >= self.options.budget.unwrap_or(Duration::MAX)
    }

    fn check(&self, launch: &Launch, run: &Path) -> Result<Option<TrialFailure>> {
        let Some(check) = self.options.check else { return Ok(None) };
        let (status, said) = launch.run_shell(check, &[run], File::open(run.join(STDOUT))?.into())?;
        let said = String::from_utf8_lossy(&said).lines().next().map(str::to_owned);
        Ok((!status.success()).then_some(TrialFailure::Rejected { status, said }))
    }
}

impl Launcher for ApprovedLaunch<'_> {
    type Error = anyhow::Error;

    fn run(&self, conditions: &Conditions, plan: impl FnOnce(&Path) -> Result<(), Error>) -> Result<Trial> {
        let (runner, options) = (self.runner, &self.runner.options);
        anyhow::ensure!(!runner.is_out_of_time(), OutOfTime);
        let scratch = rerun::scratch_in(options.folder)?;
        plan(scratch.path())?;
        let launch = rerun::with_plans(&conditions::apply(conditions, &self.launch), scratch.path())?;
        let (mut watchdog, was_stuck, is_cut) =
            (Watchdog::new(conditions.patience), Cell::new(false), Cell::new(false));
        let mut first_header = None;
        let watch = |folder: &NewRun| {
            first_header = first_header.take().or_else(|| RunFolder::open(folder.path()).ok()?.job_headers().next());
            if first_header.as_ref().is_some_and(|header| self.recorded.has_other_build(header)) {
                return Some(Exit::TimedOut);
            }
            is_cut.set(runner.is_out_of_time());
            was_stuck.set(watchdog.is_stuck(folder.path()));
            (is_cut.get() || was_stuck.get()).then_some(Exit::TimedOut)
        };
        let inspect = |launch: &Launch, folder: &NewRun, manifest: &Manifest| {
            anyhow::ensure!(!is_cut.get(), OutOfTime);
            let folder_of_trial = RunFolder::open(folder.path())?;
            self.recorded.require_like(&folder_of_trial, &manifest.inputs)?;
            let analyzed = AnalyzedRun::of(&folder_of_trial)?;
            let failure =
                TrialFailure::of(&analyzed.run, manifest, was_stuck.get(), folder.first_complaint(), runner.symbols);
            let failure = if failure.is_some() { failure } else { runner.check(launch, folder.path())? };
            Ok((analyzed, failure))
        };
        let Finished { manifest, inspected: (analyzed, failure), notes, .. } =
            runner.protection.run(&launch, scratch.path(), watch, inspect)?;
        for note in notes.into_iter().filter(|note| runner.told.borrow_mut().insert(note.clone())) {
            runner.tell(note);
        }
        let mut trial = Trial::new(analyzed, manifest, failure, options.ignored, scratch)?;
        // Links are followed as they were when the results were listed.
        let whole = |file: &Path| {
            let path = launch.working_directory.join(file);
            let beside = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
            path.canonicalize().ok().or_else(beside).unwrap_or(path.clone())
        };
        let is_written = |file: &PathBuf| trial.output.files().any(|name| whole(Path::new(name)) == *file);
        trial.missing_result = options.result_files.iter().map(|file| whole(file)).find(|file| !is_written(file));
        Ok(trial)
    }

    fn keep(&self, trial: &Trial) -> Result<PathBuf> {
        let (witnesses, path) = (self.runner.options.folder.join(WITNESSES), trial.path());
        let place = NewRun::claim(&witnesses)?;
        let keep = || self.runner.symbols.store(path).and_then(|()| fs::rename(path, place.path()));
        keep().with_context(|| format!("cannot write {}", place.path().display()))?;
        // It has not moved, as far as `replay` is concerned.
        let run_folder = Some(place.path().to_string_lossy().into_owned());
        place.write_manifest(&Manifest { run_folder, ..trial.manifest.clone() })?;
        Ok(witnesses.join(place.name()))
    }
}
