//! Makes the runs of one experiment, within its budget, and keeps those that are witnesses.

use crate::launch::protect::{self, Finished, Protection};
use crate::launch::record::{Launch, NewRun};
use crate::launch::rerun;
use crate::launch::watchdog::Watchdog;
use crate::view::text;
use anyhow::{Context, Result};
use indicatif::ProgressBar;
use racetrace_analyzer::Error;
use racetrace_analyzer::compare::outputs::ResultFiles;
use racetrace_analyzer::detect::AnalyzedRun;
use racetrace_analyzer::experiment::replay::Patience;
use racetrace_analyzer::experiment::trial::{Launcher, Trial, TrialFailure};
use racetrace_analyzer::store::{Exit, Manifest, RunFolder, STDOUT};
use racetrace_analyzer::symbols::Symbols;
use racetrace_recorder::PAYLOADS_VARIABLE;
use std::cell::{Cell, OnceCell, RefCell};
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
    pub result_files: &'a [PathBuf],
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
    /// The budget starts with the first run, and not while the user reads a question.
    started: OnceCell<Instant>,
}

/// The command of one recorded run, which the user has approved.
pub struct ApprovedLaunch<'a> {
    runner: &'a TrialRunner<'a>,
    launch: Launch,
}

#[derive(Debug, thiserror::Error)]
#[error("the budget ran out")]
pub struct OutOfTime;

impl<'a> TrialRunner<'a> {
    pub fn new(options: TrialOptions<'a>, symbols: &'a Symbols) -> Self {
        let protection = options.protect.protection(options.folder);
        Self {
            options,
            symbols,
            protection,
            approved: RefCell::default(),
            told: RefCell::default(),
            started: OnceCell::new(),
        }
    }

    /// Shows the command of a run that is to be replayed, and fails if it may not or cannot safely run.
    pub fn approve(&'a self, run: &RunFolder) -> Result<ApprovedLaunch<'a>> {
        let (mut launch, asks) = (rerun::launch_of(run, &[])?, self.options.protect.asks_about(run));
        let command = (launch.command.clone(), launch.prepare.clone(), launch.working_directory.clone());
        if self.approved.borrow_mut().insert((command, asks)) {
            self.options.protect.approve(&launch, Some(run))?;
        }
        self.protection.check(&launch, self.options.check.as_slice())?;
        launch.recorder_settings.insert(PAYLOADS_VARIABLE.to_owned(), "1".to_owned());
        Ok(ApprovedLaunch { runner: self, launch })
    }

    fn is_out_of_time(&self) -> bool {
        let elapsed = self.started.get_or_init(Instant::now).elapsed();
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

    fn run(
        &self,
        patience: Patience,
        timeout: Option<Duration>,
        plan: impl FnOnce(&Path) -> Result<(), Error>,
    ) -> Result<Trial> {
        let (runner, options) = (self.runner, &self.runner.options);
        anyhow::ensure!(!runner.is_out_of_time(), OutOfTime);
        let scratch = rerun::scratch_in(options.folder)?;
        plan(scratch.path())?;
        let launch = Launch { timeout, ..rerun::with_plans(&self.launch, scratch.path())? };
        let result_files = ResultFiles::before_a_run(&launch.working_directory, options.result_files);
        let (mut watchdog, was_stuck, is_cut) = (Watchdog::new(patience), Cell::new(false), Cell::new(false));
        let watch = |folder: &NewRun| {
            is_cut.set(runner.is_out_of_time());
            was_stuck.set(watchdog.is_stuck(folder.path()));
            (is_cut.get() || was_stuck.get()).then_some(Exit::TimedOut)
        };
        let inspect = |launch: &Launch, folder: &NewRun, manifest: &Manifest| {
            anyhow::ensure!(!is_cut.get(), OutOfTime);
            let (analyzed, results) = (AnalyzedRun::of(&RunFolder::open(folder.path())?)?, result_files.written());
            let failure =
                TrialFailure::of(&analyzed.run, manifest, was_stuck.get(), folder.first_complaint(), runner.symbols);
            let failure = if failure.is_some() { failure } else { runner.check(launch, folder.path())? };
            Ok((analyzed, failure, results))
        };
        let Finished { manifest, inspected: (analyzed, failure, results), notes, .. } =
            runner.protection.run(&launch, scratch.path(), watch, inspect)?;
        for note in notes.into_iter().filter(|note| runner.told.borrow_mut().insert(note.clone())) {
            options.progress.suspend(|| text::warn(note));
        }
        let missing_result = options.result_files.iter().find(|file| !results.has_file(file));
        let missing_result = missing_result.map(|file| launch.working_directory.join(file));
        Ok(Trial { analyzed, manifest, failure, results, missing_result, scratch })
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
