//! Makes the runs of one `confirm`, within its budget, and keeps those that are witnesses.

use super::Args;
use super::output::{Output, ResultFiles};
use crate::launch::protect::{Finished, Protection};
use crate::launch::record::{self, Launch, NewRun, STDOUT};
use crate::launch::rerun;
use crate::launch::watchdog::{Patience, Watchdog};
use crate::view::analysis::wording;
use crate::view::text::{self, saying};
use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use racetrace_analyzer::compare::sources::Source;
use racetrace_analyzer::detect::{AnalyzedRun, hangs};
use racetrace_analyzer::store::{Exit, Manifest, RunFolder};
use racetrace_analyzer::symbols::Symbols;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashSet;
use std::fmt;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use tempfile::TempDir;

/// In the folder of runs. An analysis of that folder does not look into it.
const WITNESSES: &str = "witnesses";

/// Its words, its preparation and its directory.
type ShownCommand = (Vec<String>, Option<String>, PathBuf);

pub struct TrialRunner<'a> {
    pub args: &'a Args,
    pub symbols: &'a Symbols,
    protection: Protection,
    /// The commands that the user has been shown, and whether each has had a yes.
    approved: RefCell<HashSet<(ShownCommand, bool)>>,
    /// The notes that the user has been shown, since each trial may give the same.
    told: RefCell<HashSet<String>>,
    /// The budget starts with the first run, and not while the user reads a question.
    started: OnceCell<Instant>,
    progress: ProgressBar,
}

/// A run that is deleted unless it is kept.
pub struct Trial {
    pub analyzed: AnalyzedRun,
    pub manifest: Manifest,
    /// How it went wrong, in words that follow "the run".
    pub failure: Option<String>,
    /// The files of `--result`, as it left them.
    pub results: Output,
    _scratch: TempDir,
}

#[derive(Debug)]
pub struct OutOfTime;

impl<'a> TrialRunner<'a> {
    pub fn new(args: &'a Args, symbols: &'a Symbols) -> Result<Self> {
        let amount = if args.budget.is_some() { "{pos}/{len} s" } else { "{pos}/{len} alternatives" };
        let style = ProgressStyle::with_template(&format!("Confirming {{bar:30}} {amount}  {{wide_msg}}"))?;
        let progress = ProgressBar::new(args.budget.map_or(0, |budget| budget.as_secs())).with_style(style);
        Ok(Self {
            args,
            symbols,
            protection: args.protect.protection(&args.folder),
            approved: RefCell::default(),
            told: RefCell::default(),
            started: OnceCell::new(),
            progress: progress.with_finish(ProgressFinish::AndClear),
        })
    }

    /// Shows the command of a run that is to be replayed, and fails if it may not or cannot safely run.
    pub fn approve(&self, run: &RunFolder) -> Result<()> {
        let (launch, asks) = (rerun::launch_of(run, &[])?, self.args.protect.asks_about(run));
        let command = (launch.command.clone(), launch.prepare.clone(), launch.working_directory.clone());
        if self.approved.borrow_mut().insert((command, asks)) {
            self.args.protect.approve(&launch, Some(run))?;
        }
        self.protection.check(&launch, self.args.check.as_deref().as_slice())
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
        let (mut watchdog, was_stuck, is_cut) = (Watchdog::new(patience), Cell::new(false), Cell::new(false));
        let watch = |folder: &NewRun| {
            is_cut.set(self.is_out_of_time());
            was_stuck.set(watchdog.is_stuck(folder.path()));
            (is_cut.get() || was_stuck.get()).then_some(Exit::TimedOut)
        };
        let judge = |launch: &Launch, folder: &NewRun, manifest: &Manifest| {
            if is_cut.get() {
                return Err(OutOfTime.into());
            }
            let analyzed = AnalyzedRun::of(&RunFolder::open(folder.path())?)?;
            let results = result_files.written();
            let failure = match manifest.exit {
                _ if was_stuck.get() => Some(self.hang(&analyzed)),
                Exit::TimedOut => Some(format!("was still going after {}", text::duration(manifest.seconds))),
                Exit::Code(0) if analyzed.run.is_complete() => self.check(launch, folder.path())?,
                Exit::Code(0) => Some("ended before MPI_Finalize".to_owned()),
                _ => Some(record::ending(manifest) + &saying(folder.first_complaint().as_deref())),
            };
            Ok((analyzed, failure, results))
        };
        let Finished { manifest, inspected: (analyzed, failure, results), notes, .. } =
            self.protection.run(&rerun::with_plans(launch, scratch.path())?, scratch.path(), watch, judge)?;
        for note in notes.into_iter().filter(|note| self.told.borrow_mut().insert(note.clone())) {
            self.progress.suspend(|| text::warn(note));
        }
        Ok(Trial { analyzed, manifest, failure, results, _scratch: scratch })
    }

    /// Moves a run among the witnesses, and gives its new path.
    pub fn keep(&self, trial: &Trial) -> Result<PathBuf> {
        let (witnesses, path) = (self.args.folder.join(WITNESSES), trial.path());
        let place = record::NewRun::claim(&witnesses)?;
        let keep = || self.symbols.store(path).and_then(|()| fs::rename(path, place.path()));
        keep().with_context(|| format!("cannot write {}", place.path().display()))?;
        // It has not moved, as far as `replay` is concerned.
        let run_folder = Some(place.path().to_string_lossy().into_owned());
        place.write_manifest(&Manifest { run_folder, ..trial.manifest.clone() })?;
        Ok(witnesses.join(place.name()))
    }

    fn is_out_of_time(&self) -> bool {
        let elapsed = self.started.get_or_init(Instant::now).elapsed();
        match self.args.budget {
            Some(_) => self.progress.set_position(elapsed.as_secs()),
            None => self.progress.tick(),
        }
        elapsed >= self.args.budget.unwrap_or(Duration::MAX)
    }

    fn hang(&self, analyzed: &AnalyzedRun) -> String {
        let hangs = hangs::find(&analyzed.run, self.symbols);
        let blocked = hangs.iter().flat_map(|hang| &hang.blocked).min_by_key(|it| it.at.call == "MPI_Finalize");
        let state = blocked.map(|blocked| format!(", with rank {} {}", blocked.at.rank, wording::blockage(blocked)));
        format!("hung{}", state.unwrap_or_default())
    }

    fn check(&self, launch: &Launch, run: &Path) -> Result<Option<String>> {
        let Some(check) = &self.args.check else { return Ok(None) };
        let (status, said) = launch.run_shell(check, &[run], File::open(run.join(STDOUT))?.into())?;
        let said = saying(String::from_utf8_lossy(&said).lines().next());
        Ok((!status.success()).then(|| format!("was rejected by --check ({status}){said}")))
    }
}

impl Trial {
    pub fn path(&self) -> &Path {
        &self.analyzed.run.folder.path
    }

    /// Whether every rank kept to its script, and all that happened is on record.
    pub fn is_sound(&self) -> bool {
        !rerun::has_departed(self.path())
            && self.manifest.recorder_faults.is_empty()
            && !self.analyzed.run.jobs.is_empty()
    }
}

impl fmt::Display for OutOfTime {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("the budget ran out")
    }
}

impl std::error::Error for OutOfTime {}
