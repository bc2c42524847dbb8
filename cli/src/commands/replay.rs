//! `racetrace replay`: runs a recorded command again, and gives its choices their recorded answers.

use crate::commands::record::parse_seconds;
use crate::launch::protect::{self, Finished, Protection};
use crate::launch::record::{self, Launch};
use crate::launch::rerun;
use crate::launch::watchdog::Watchdog;
use crate::view::{self, text};
use anyhow::{Context, Result, bail, ensure};
use indicatif::ProgressBar;
use racetrace_analyzer::experiment::readings;
use racetrace_analyzer::experiment::replay::{self, Departure, Recording, ReplayOutcome};
use racetrace_analyzer::store::{Exit, Manifest, RunFolder, RunInputs};
use racetrace_analyzer::symbols::PlaceName;
use racetrace_analyzer::symbols::{Stack, Symbols};
use racetrace_trace::plan::ReplayPolicy;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

pub const DEFAULT_FOLDER: &str = "racetrace-replays";

#[derive(clap::Args)]
#[group(id = "replay")]
pub struct Args {
    /// The folder of one run, such as racetrace-runs/run003
    #[arg(value_name = "RUN")]
    folder: PathBuf,
    /// How many replays to record
    #[arg(short = 'n', long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// The folder that receives the replays; runs already in it are kept
    #[arg(short, long, value_name = "DIR", default_value = DEFAULT_FOLDER)]
    out: PathBuf,
    /// Force the recorded matches only at or beneath this line or function; may be repeated
    #[arg(long, value_name = "FILE:LINE|FUNCTION")]
    only: Vec<PlaceName>,
    /// End a replay after this long, and keep what it recorded
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    timeout: Option<Duration>,
    #[command(flatten)]
    protect: protect::ProtectionArgs,
    /// A command to run here instead of the recorded one, such as a debug build or ranks under gdb
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
}

struct ReplaySeries<'a> {
    args: &'a Args,
    protection: Protection,
    recording: Recording,
    symbols: Symbols,
    progress: ProgressBar,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let recording = Recording::read(&RunFolder::open(&args.folder)?)?;
    let mut launch = rerun::launch_of(&recording.end.folder, &args.command)?;
    launch.timeout = args.timeout.or(launch.timeout);
    if let Some(fault) = recording.end.faults.first() {
        ensure!(!recording.end.jobs.is_empty(), "cannot replay: {fault}");
        text::warn(format_args!("the replay may not go as far as the run did: {fault}"));
    }
    let replayer = ReplaySeries {
        args: &args,
        protection: args.protect.protection(&args.out),
        recording,
        symbols: Symbols::new(),
        progress: view::progress::bar("Replaying", args.runs.into(), "runs, {eta} left"),
    };
    replayer.symbols.load_stored(&args.folder);
    let plans = rerun::scratch_in(&args.out)?;
    replayer.plan(plans.path())?;
    args.protect.approve(&launch, args.command.is_empty().then_some(&replayer.recording.end.folder))?;
    let launch = rerun::with_plans(&launch, plans.path())?;
    for _ in 0..args.runs {
        let outcome = replayer.replay(&launch)?;
        replayer.progress.suspend(|| writeln!(io::stdout(), "{outcome}"))?;
        replayer.progress.inc(1);
    }
    Ok(ExitCode::SUCCESS)
}

impl ReplaySeries<'_> {
    fn plan(&self, folder: &Path) -> Result<()> {
        let policy = ReplayPolicy { site_patience: self.recording.patience.site, ..ReplayPolicy::default() };
        if self.args.only.is_empty() {
            match RunInputs::read(&self.args.folder) {
                Ok(inputs) => readings::plan(&inputs, false, folder)?,
                Err(error) => text::warn(format_args!("the replay gets the real time and new random numbers: {error}")),
            }
            return Ok(self.recording.each(|run| replay::plan_whole(run, policy, folder))?);
        }
        let passes = |stack: &Stack, site: &PlaceName| site.is_on(&self.symbols.path(stack));
        let choosing = self.recording.choosing_stacks()?;
        for site in &self.args.only {
            ensure!(
                choosing.iter().any(|stack| passes(stack, site)),
                "--only: MPI had no choice at {site} in {}; `racetrace analyze` lists the sources",
                self.args.folder.display()
            );
        }
        let chosen = |stack: &Stack| self.args.only.iter().any(|site| passes(stack, site));
        Ok(self.recording.each(|run| replay::plan_only(run, chosen, policy, folder))?)
    }

    /// Makes one replay, and says how it went. It is an error if it left the recording.
    fn replay(&self, launch: &Launch) -> Result<String> {
        let (folder, manifest, was_stuck) = self.record(launch)?;
        let path = self.args.out.join(folder.name());
        if !folder.has_traces() {
            bail!("nothing was replayed: {}", record::why_unrecorded(&folder.set_aside()?, &manifest));
        }
        let (replayed, name) = (RunFolder::open(&path)?, path.display());
        self.symbols.store(&path).with_context(|| format!("cannot store the symbols of {name}"))?;
        let is_partial = !self.args.only.is_empty();
        let outcome = ReplayOutcome::of([&self.recording.end.folder, &replayed], is_partial, &self.symbols)?;
        let words = text::printable(&view::replay::outcome(&outcome, [&self.args.folder, &path], &manifest, was_stuck));
        if let (ReplayOutcome::Departs(Some(Departure::Ranks(_))), Some(advice)) =
            (&outcome, rerun::allocation_advice(&self.recording.end.folder))
        {
            bail!("{words}; {advice}");
        }
        ensure!(outcome.is_success(), words);
        Ok(words)
    }

    /// Also tells whether the job was ended because it had stopped moving.
    fn record(&self, launch: &Launch) -> Result<(record::NewRun, Manifest, bool)> {
        let (mut watchdog, mut was_stuck, mut has_warned) = (Watchdog::new(self.recording.patience), false, false);
        let watch = |folder: &record::NewRun| {
            self.progress.tick();
            if !watchdog.is_stuck(folder.path()) {
                return None;
            }
            // Under another command, a debugger may be holding a rank.
            was_stuck = self.args.command.is_empty() || replay::has_departed(folder.path());
            if !was_stuck && !std::mem::replace(&mut has_warned, true) {
                self.progress.suspend(|| text::warn("every rank is waiting in MPI; Ctrl-C ends the replay"));
            }
            was_stuck.then_some(Exit::TimedOut)
        };
        let Finished { folder, manifest, notes, .. } =
            self.protection.run(launch, &self.args.out, watch, |_, _, _| Ok(()))?;
        let kept = protect::kept_folders(&self.args.out.join(folder.name()));
        self.progress.suspend(|| notes.iter().chain(&view::replay::kept(&kept)).for_each(text::warn));
        Ok((folder, manifest, was_stuck))
    }
}
