//! The runs of one `record` command: their progress, and what the user is told about them.

use super::{Launch, NewRun, Noise};
use crate::view::{progress, text};
use anyhow::{Result, bail};
use indicatif::ProgressBar;
use racetrace_analyzer::pipeline::lone_ranks;
use racetrace_analyzer::store::{Exit, Manifest, RunFolder, find_runs};
use racetrace_analyzer::symbols::Symbols;
use racetrace_trace::JobOrder;
use std::cell::LazyCell;
use std::path::{Path, PathBuf};

/// A setting is given up when this many runs have failed before MPI and none has reached it.
const ATTEMPTS: usize = 3;

pub struct RunSeries<'a> {
    out: &'a Path,
    runs_per_setting: u32,
    progress: ProgressBar,
    recorded: Vec<PathBuf>,
    /// Why each setting that left no trace did not.
    unrecorded: Vec<String>,
    told_of_fault: bool,
    /// The runs in the folder that have several jobs.
    with_several_jobs: Vec<RunFolder>,
    symbols: Symbols,
}

impl<'a> RunSeries<'a> {
    pub fn new(out: &'a Path, runs_per_setting: u32, settings: usize) -> Self {
        let progress =
            progress::bar("Recording", u64::from(runs_per_setting) * settings as u64, "runs{left}  {wide_msg}");
        Self {
            out,
            runs_per_setting,
            progress,
            recorded: Vec::new(),
            unrecorded: Vec::new(),
            told_of_fault: false,
            with_several_jobs: find_runs(out).into_iter().flatten().filter(RunFolder::has_several_jobs).collect(),
            symbols: Symbols::new(),
        }
    }

    pub fn record_setting(&mut self, launch: &Launch, mut noise: Option<Noise>) -> Result<()> {
        let values = text::parameters(&launch.parameters);
        self.progress.set_message(text::printable(&values));
        // Until one run reaches MPI, a run without traces may mean that the command never will.
        let mut doubtful = Vec::new();
        let mut reached_mpi = false;
        let launch = &mut Launch { job_order: self.earlier_job_order(launch), ..launch.clone() };
        for run in 1..=self.runs_per_setting {
            let noisy = noise.as_mut().map(|noise| noise.add_to(launch)).transpose()?;
            let (folder, manifest) = self.record_run(noisy.as_ref().unwrap_or(launch))?;
            let stored = RunFolder::open(folder.path())?;
            let folder = refuse_lone_ranks(folder, &stored, &manifest)?;
            if launch.job_order.0.is_empty() {
                launch.job_order = stored.job_order();
            }
            noise.iter_mut().for_each(|noise| noise.note(folder.path()));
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
        let setting = if values.is_empty() { String::new() } else { format!(" with {values}") };
        self.unrecorded.extend(reason.map(|reason| format!("nothing was recorded{setting}: {reason}")));
        Ok(())
    }

    /// Gives the folders of the runs.
    pub fn finish(self) -> Result<Vec<PathBuf>> {
        if let (0, Some(reason)) = (self.recorded.len(), self.unrecorded.first()) {
            bail!("{reason}");
        }
        self.unrecorded.iter().for_each(|reason| self.warn(reason));
        Ok(self.recorded)
    }

    fn earlier_job_order(&self, launch: &Launch) -> JobOrder {
        let own = LazyCell::new(|| launch.manifest(Exit::Unfinished));
        let is_alike = |run: &&RunFolder| {
            run.manifest.as_ref().is_ok_and(|it| it.has_launch_of(&own) && it.scripts == own.scripts)
        };
        self.with_several_jobs.iter().find(is_alike).map(RunFolder::job_order).unwrap_or_default()
    }

    fn record_run(&mut self, launch: &Launch) -> Result<(NewRun, Manifest)> {
        let mut running = None;
        let result = launch.record_into(self.out, |folder| {
            running.get_or_insert_with(|| folder.clone());
            self.progress.tick();
            None
        });
        running.take_if(|folder| !folder.path().exists());
        if let (Err(_), Some(folder)) = (&result, &running) {
            self.store_symbols(folder);
        }
        self.progress.inc(1);
        let has_runs = !self.recorded.is_empty() || running.is_some();
        result.map_err(|error| match has_runs {
            true => error.context(format!("recording stopped, and the runs so far are kept in {}", self.out.display())),
            false => error,
        })
    }

    fn store_symbols(&mut self, folder: &NewRun) {
        if let Err(error) = self.symbols.store(folder.path()) {
            let run = self.out.join(folder.name());
            self.warn(&format!(
                "cannot store the symbols of {}, so it will show no source lines after a rebuild: {error}",
                run.display()
            ));
        }
    }

    fn keep(&mut self, folder: &NewRun, manifest: &Manifest) {
        // On a full disk this would be a second warning of the same cause.
        if manifest.recorder_faults.is_empty() {
            self.store_symbols(folder);
        } else {
            self.symbols.store(folder.path()).ok();
        }
        let run = self.out.join(folder.name());
        self.recorded.push(run.clone());
        if manifest.exit != Exit::Code(0) {
            self.warn(&format!(
                "{} {}; the run is kept, with its stdout and stderr",
                run.display(),
                text::ending(manifest)
            ));
        } else if manifest.recorder_faults.is_empty() && !folder.has_traces() {
            self.warn(&format!("{} never started MPI; the run is kept, with its stdout and stderr", run.display()));
        }
        if let (false, Some(fault)) = (self.told_of_fault, manifest.recorder_faults.first()) {
            self.warn(&format!("{} is incomplete: {fault}", run.display()));
            self.told_of_fault = true;
        }
    }

    fn warn(&self, message: &str) {
        self.progress.suspend(|| text::warn(message));
    }
}

/// Such runs would agree with each other, and say nothing about the program.
fn refuse_lone_ranks(folder: NewRun, stored: &RunFolder, manifest: &Manifest) -> Result<NewRun> {
    let headers = stored.headers();
    let Some((header, ranks)) = headers.iter().find_map(|header| Some((header, lone_ranks(header)?))) else {
        return Ok(folder);
    };
    bail!(
        "`{}` started {ranks} ranks, and each ran alone as a job of one rank. The program uses {}: start it with that \
         library's own mpiexec, or give srun the --mpi option that fits it (its output is in {})",
        manifest.command[0],
        header.library.split(',').next().unwrap_or_default(),
        folder.set_aside()?.path().display()
    )
}

pub fn why_unrecorded(folder: &NewRun, manifest: &Manifest) -> String {
    let command = &manifest.command[0];
    let cause = match (manifest.recorder_faults.first(), manifest.exit) {
        (Some(fault), _) => fault.clone(),
        (None, Exit::Code(0)) if Path::new(command).ends_with("sbatch") => format!(
            "`{command}` ended before its job had started MPI, or the job did not get the environment; put racetrace \
             inside the batch script, in front of srun"
        ),
        (None, Exit::Code(0)) => format!(
            "`{command}` never started MPI, or the recorder could not reach it: a statically linked MPI cannot be \
             recorded, and a launcher that clears the environment needs `racetrace exec`"
        ),
        (None, _) => {
            let said = text::saying(folder.first_complaint().as_deref());
            let hint = match () {
                () if said.contains("not enough slots") => "; with more ranks than cores, add --oversubscribe",
                // Under Slurm, Open MPI throws away what its daemons say.
                () if said.contains("daemon") => {
                    "; that is also what Open MPI says if another node does not see the output folder"
                }
                () => "",
            };
            format!("`{command}` {} before MPI started{said}{hint}", text::ending(manifest))
        }
    };
    format!("{cause} (its output is in {})", folder.path().display())
}
