//! The runs of one `record` command: their progress, and what the user is told about them.

use super::{Interrupted, Launch, RunFolder};
use anyhow::{Result, anyhow, bail};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use racetrace_analyzer::{Exit, Manifest, Symbols};
use std::path::Path;

/// A setting is given up when this many runs have failed before MPI and none has reached it.
const ATTEMPTS: usize = 3;

pub struct Series<'a> {
    out: &'a Path,
    runs_per_setting: u32,
    progress: ProgressBar,
    recorded: u64,
    /// Why each setting that left no trace did not.
    unrecorded: Vec<String>,
    told_of_fault: bool,
    symbols: Symbols,
}

impl<'a> Series<'a> {
    pub fn new(out: &'a Path, runs_per_setting: u32, settings: usize) -> Self {
        let style = ProgressStyle::with_template("Recording {bar:30} {pos}/{len} runs, {eta} left  {wide_msg}");
        let progress = ProgressBar::new(u64::from(runs_per_setting) * settings as u64)
            .with_style(style.expect("the template is valid"))
            .with_finish(ProgressFinish::AndClear);
        Self {
            out,
            runs_per_setting,
            progress,
            recorded: 0,
            unrecorded: Vec::new(),
            told_of_fault: false,
            symbols: Symbols::new(),
        }
    }

    pub fn record_setting(&mut self, launch: &Launch) -> Result<()> {
        let values: Vec<_> = launch.parameters.iter().map(|(name, value)| format!("{name}={value}")).collect();
        self.progress.set_message(values.join(" "));
        // Until one run reaches MPI, a run without traces may mean that the command never will.
        let mut doubtful = Vec::new();
        let mut reached_mpi = false;
        for run in 1..=self.runs_per_setting {
            let (folder, manifest) = self.record_run(launch)?;
            reached_mpi |= folder.has_traces();
            let hopeless = manifest.exit == Exit::Code(0) || doubtful.len() + 1 == ATTEMPTS;
            doubtful.push((folder, manifest));
            if reached_mpi {
                doubtful.drain(..).for_each(|(folder, manifest)| self.keep(&folder, &manifest));
            } else if hopeless {
                self.progress.dec_length((self.runs_per_setting - run).into());
                break;
            }
        }
        let mut reason = None;
        for (folder, manifest) in doubtful {
            reason = Some(why_unrecorded(&folder.set_aside()?, &manifest));
        }
        let setting = if values.is_empty() { String::new() } else { format!(" with {}", values.join(" ")) };
        self.unrecorded.extend(reason.map(|reason| format!("nothing was recorded{setting}: {reason}")));
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        if let (0, Some(reason)) = (self.recorded, self.unrecorded.first()) {
            bail!("{reason}");
        }
        self.unrecorded.iter().for_each(|reason| self.warn(reason));
        Ok(())
    }

    fn record_run(&self, launch: &Launch) -> Result<(RunFolder, Manifest)> {
        let tick = |_: &RunFolder| {
            self.progress.tick();
            None
        };
        let run = launch.record_into(self.out, tick).map_err(|error| match error.downcast_ref::<Interrupted>() {
            Some(&interrupted) => anyhow!("what was recorded is kept in {}", self.out.display()).context(interrupted),
            None => error,
        })?;
        self.progress.inc(1);
        Ok(run)
    }

    fn keep(&mut self, folder: &RunFolder, manifest: &Manifest) {
        self.recorded += 1;
        let run = self.out.join(folder.name());
        if let Err(error) = self.symbols.store(folder.path()) {
            self.warn(&format!(
                "{} will name no lines after a rebuild: cannot store its symbols: {error}",
                run.display()
            ));
        }
        if manifest.exit != Exit::Code(0) {
            self.warn(&format!("{} {}; the run is kept, with its stdout and stderr", run.display(), ending(manifest)));
        } else if manifest.recorder_faults.is_empty() && !folder.has_traces() {
            self.warn(&format!("{} never started MPI; the run is kept, with its stdout and stderr", run.display()));
        }
        if let (false, Some(fault)) = (self.told_of_fault, manifest.recorder_faults.first()) {
            self.warn(&format!("{} is incomplete: {fault}", run.display()));
            self.told_of_fault = true;
        }
    }

    fn warn(&self, message: &str) {
        self.progress.suspend(|| eprintln!("racetrace: {message}"));
    }
}

fn why_unrecorded(folder: &RunFolder, manifest: &Manifest) -> String {
    let command = &manifest.command[0];
    let cause = match (manifest.recorder_faults.first(), manifest.exit) {
        (Some(fault), _) => fault.clone(),
        (None, Exit::Code(0)) => format!(
            "`{command}` never started MPI, or the recorder could not reach it: a statically linked MPI cannot be \
             recorded, and a launcher that clears the environment needs `racetrace exec`"
        ),
        (None, _) => {
            let said = folder.first_complaint().map(|line| format!(", saying {line:?}")).unwrap_or_default();
            format!("`{command}` {} before MPI started{said}", ending(manifest))
        }
    };
    format!("{cause} (its output is in {})", folder.path().display())
}

fn ending(manifest: &Manifest) -> String {
    match manifest.exit {
        Exit::Code(code) => format!("failed with exit status {code}"),
        Exit::Signal(signal) => match signal_hook::low_level::signal_name(signal) {
            Some(name) => format!("was ended by {name}"),
            None => format!("was ended by signal {signal}"),
        },
        Exit::TimedOut => format!("timed out after {} s", manifest.timeout.unwrap_or(manifest.seconds)),
        Exit::Interrupted | Exit::Unfinished | Exit::Unobserved => "did not finish".to_owned(),
    }
}
