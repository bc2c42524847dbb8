//! `record --noise`: the delays of each run, aimed at the races of the runs before it.

use super::Launch;
use anyhow::Result;
use racetrace_analyzer::detect::AnalyzedRun;
use racetrace_analyzer::experiment::noise::{Hold, Planner};
use racetrace_analyzer::store::{Exit, Manifest, RunFolder, find_runs};
use racetrace_recorder::{HOLDS_VARIABLE, NOISE_VARIABLE};
use racetrace_trace::Rank;
use std::path::{Path, PathBuf};

/// How many of the runs that a folder already holds are read, the latest ones.
const EARLIER_RUNS: usize = 4;

/// The noise of one setting.
pub struct Noise {
    seed: u64,
    /// How many noisy runs the setting has.
    runs: u64,
    planner: Planner,
    unread: Vec<PathBuf>,
}

impl Noise {
    pub fn new(seed: u64, launch: &Launch, out: &Path) -> Self {
        let own = launch.manifest(Exit::Unfinished);
        // The preparation may write the scripts or the input, and has not run yet.
        let is_alike = |earlier: &Manifest| {
            earlier.has_launch_of(&own) && (own.prepare.is_some() || earlier.scripts == own.scripts)
        };
        // The folder may be empty, or not there yet.
        let mut earlier = find_runs(out).unwrap_or_default();
        earlier.retain(|run| run.manifest.as_ref().is_ok_and(is_alike));
        let runs = earlier.iter().filter(|run| setting(run, NOISE_VARIABLE).is_some()).count() as u64;
        let unread = earlier.drain(earlier.len().saturating_sub(EARLIER_RUNS)..).map(|run| run.path).collect();
        Self { seed, runs, planner: Planner::new(seed), unread }
    }

    /// `launch` with the delays of the next run.
    pub fn add_to(&mut self, launch: &Launch) -> Result<Launch> {
        for path in self.unread.drain(..) {
            let run = RunFolder::open(&path)?;
            let held = setting(&run, HOLDS_VARIABLE).into_iter().flat_map(|holds| holds.split(',')).filter_map(sender);
            self.planner.learn(&AnalyzedRun::of(&run)?, &held.collect::<Vec<_>>());
        }
        self.runs += 1;
        let (holds, mut launch) = (self.planner.plan(self.runs), launch.clone());
        launch.recorder_settings.insert(NOISE_VARIABLE.to_owned(), format!("{}/{}", self.seed, self.runs));
        if let Some(longest) = holds.iter().map(|hold| hold.delay).max() {
            let holds: Vec<String> = holds.iter().map(spelt).collect();
            launch.recorder_settings.insert(HOLDS_VARIABLE.to_owned(), holds.join(","));
            // A hold must not pass for a hang.
            launch.timeout = launch.timeout.map(|timeout| timeout.saturating_add(longest));
        }
        Ok(launch)
    }

    /// The next run's delays will take this run into account.
    pub fn note(&mut self, run: &Path) {
        self.unread.push(run.to_owned());
    }
}

fn setting<'a>(run: &'a RunFolder, name: &str) -> Option<&'a String> {
    run.manifest.as_ref().ok()?.recorder_settings.get(name)
}

fn spelt(&Hold { from, channel, ordinal, delay }: &Hold) -> String {
    format!("{from}:{}:{}:{}:{ordinal}:{}", channel.peer, channel.comm, channel.tag, delay.as_micros())
}

fn sender(hold: &str) -> Option<Rank> {
    hold.split(':').next()?.parse().ok().map(Rank)
}
