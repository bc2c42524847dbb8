//! One run of an experiment: how it went wrong, and whether a replay went wrong in the same way.

use super::replay::{Patience, calls_reached, has_departed};
use crate::Error;
use crate::compare::outputs::RunOutput;
use crate::detect::AnalyzedRun;
use crate::detect::hangs::{self, Blocked};
use crate::matching::Run;
use crate::store::{Exit, Manifest, RunInputs};
use crate::symbols::Symbols;
use racetrace_trace::Death;
use std::mem::discriminant;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::Duration;
use tempfile::TempDir;

/// Starts the command of one recorded run. An experiment decides what to run, and leaves the running to this.
pub trait Launcher {
    type Error: From<Error>;

    /// Runs it under the plans that `plan` writes into the folder that it is given.
    fn run(&self, conditions: &Conditions, plan: impl FnOnce(&Path) -> Result<(), Error>)
    -> Result<Trial, Self::Error>;

    /// Keeps a trial as a witness, and gives its new path.
    fn keep(&self, trial: &Trial) -> Result<PathBuf, Self::Error>;
}

/// How a trial runs, apart from its plans.
#[derive(Clone)]
pub struct Conditions {
    pub patience: Patience,
    pub timeout: Option<Duration>,
    /// Whether to hash its data, even if the recording did not.
    pub payloads: bool,
    /// OpenMP has one thread, and other threads run in turn.
    pub has_serial_threads: bool,
    pub has_fixed_addresses: bool,
    /// What new memory from `malloc` holds.
    pub heap_byte: Option<u8>,
    /// It runs in a namespace of its own, where process ids count from 1.
    pub has_own_process_ids: bool,
    /// Files that are first removed, or get the contents of another.
    pub earlier_files: Vec<(PathBuf, Option<PathBuf>)>,
}

pub struct Trial {
    pub analyzed: AnalyzedRun,
    pub manifest: Manifest,
    pub failure: Option<TrialFailure>,
    pub output: RunOutput,
    pub inputs: RunInputs,
    /// The first file of `--result` that it did not write.
    pub missing_result: Option<PathBuf>,
    /// The run is deleted with it, unless it was kept.
    pub scratch: TempDir,
}

#[derive(Clone, Debug)]
pub enum TrialFailure {
    /// All ranks waited, and none got any further. This is one of them: one that polled, if any did.
    Hang(Option<Box<Blocked>>),
    /// It ran out of time while it was still at work, so it may only be slow.
    Overrun { seconds: f64 },
    /// It ran to its end, and the user's check refused it with this first line.
    Rejected { status: ExitStatus, said: Option<String> },
    /// A signal, an abort, an error status, or an exit before MPI_Finalize, with the first line of its errors.
    Error { manifest: Box<Manifest>, said: Option<String> },
}

impl TrialFailure {
    /// `was_stuck` tells that the run was ended because it had stopped moving.
    pub fn of(
        run: &Run,
        manifest: &Manifest,
        was_stuck: bool,
        said: Option<String>,
        symbols: &Symbols,
    ) -> Option<Self> {
        match manifest.exit {
            _ if was_stuck || manifest.standstill.is_some() => {
                let blocked = hangs::find(run, symbols).into_iter().flat_map(|hang| hang.blocked);
                Some(Self::Hang(blocked.min_by_key(|it| (!it.is_polling, it.at.call == "MPI_Finalize")).map(Box::new)))
            }
            Exit::TimedOut => Some(Self::Overrun { seconds: manifest.seconds }),
            Exit::Code(0) if run.is_complete() => None,
            _ => Some(Self::Error { manifest: Box::new(manifest.clone()), said }),
        }
    }
}

impl Conditions {
    pub fn new(patience: Patience) -> Self {
        Self {
            patience,
            timeout: None,
            payloads: false,
            has_serial_threads: false,
            has_fixed_addresses: false,
            heap_byte: None,
            has_own_process_ids: false,
            earlier_files: Vec::new(),
        }
    }
}

impl Trial {
    pub fn new(
        analyzed: AnalyzedRun,
        manifest: Manifest,
        failure: Option<TrialFailure>,
        ignored: &[String],
        scratch: TempDir,
    ) -> Result<Self, Error> {
        let folder = &analyzed.run.folder;
        let (output, inputs) = (RunOutput::ignoring(folder, ignored)?, RunInputs::read(&folder.path)?);
        Ok(Self { analyzed, manifest, failure, output, inputs, missing_result: None, scratch })
    }

    /// Whether it kept to its plans, and ran to a good end.
    pub fn has_followed(&self) -> bool {
        self.is_sound() && self.failure.is_none()
    }

    pub fn path(&self) -> &Path {
        &self.analyzed.run.folder.path
    }

    /// Whether every rank kept to its script, and all that happened is on record.
    pub fn is_sound(&self) -> bool {
        !has_departed(self.path()) && self.manifest.recorder_faults.is_empty() && !self.analyzed.run.jobs.is_empty()
    }

    /// Whether this replay kept to its plans, and then succeeded or failed as `original` did.
    pub fn ends_like(&self, original: &Self) -> bool {
        let [own, theirs] = [self, original].map(|trial| calls_reached(&trial.analyzed.run));
        let is_same_place = match self.failure {
            None | Some(TrialFailure::Overrun { .. } | TrialFailure::Rejected { .. }) => true,
            Some(TrialFailure::Hang(_)) => own == theirs,
            // When one rank dies, the launcher kills the others wherever they are, and may mix their statuses.
            Some(TrialFailure::Error { .. }) => {
                let deaths = [self, original].map(deaths);
                let mut at_one_place = (0..own.len()).filter(|&rank| own.get(rank) == theirs.get(rank));
                if deaths.iter().all(|deaths| deaths.iter().any(Option::is_some)) {
                    at_one_place.any(|rank| deaths[0][rank].is_some() && deaths[0][rank] == deaths[1][rank])
                } else {
                    own == theirs || self.manifest.exit == original.manifest.exit && at_one_place.next().is_some()
                }
            }
        };
        let kind = |trial: &Self| trial.failure.as_ref().map(discriminant);
        self.is_sound() && kind(self) == kind(original) && is_same_place
    }
}

/// By rank, how it ended, if it left a record of that.
fn deaths(trial: &Trial) -> Vec<Option<Death>> {
    trial.analyzed.run.processes().map(|process| process.trace.death).collect()
}
