//! Runs a recorded command again without a lasting change to the user's files.
//!
//! The recorder saves the earlier state of whatever the command changes into a journal. Afterwards what
//! the command wrote moves into its run's folder, and the earlier state is put back.

mod consent;
mod obstacles;
mod pointer;
mod recovery;
mod restore;
mod session;

pub use consent::ProtectionArgs;
pub use recovery::recover;

use crate::launch::record::{self, Launch, NewRun, kept};
use anyhow::{Context, Result, bail};
use racetrace_analyzer::store::{Exit, Manifest};
use racetrace_recorder::files::{JOURNAL_VARIABLE, JOURNALS, REFUSAL};
use session::Session;
use std::path::{Path, PathBuf};

const GO_ON: &str = "to run the command anyway and let it change your files, give --unprotected";

/// Where the run in the folder `run` keeps the versions of files that were put back, if it changed any.
pub fn kept_folders(run: &Path) -> Vec<PathBuf> {
    let folders = [kept::WRITTEN.to_owned(), format!("{}-elsewhere", kept::WRITTEN)].map(|name| run.join(name));
    folders.into_iter().filter(|folder| folder.is_dir()).collect()
}

/// Makes runs. It neither prints nor asks.
pub struct Protection {
    /// Where journals go. `None` if files are not protected.
    journals: Option<PathBuf>,
}

pub struct Finished<T> {
    pub folder: NewRun,
    pub manifest: Manifest,
    pub inspected: T,
    /// For the user to read, such as that a file of the run could not be kept.
    pub notes: Vec<String>,
}

impl Protection {
    /// Keeps its journals in `runs`, a folder of runs that every node sees and that outlasts the runs.
    pub fn new(runs: &Path) -> Self {
        Self { journals: Some(runs.join(JOURNALS)) }
    }

    pub fn is_on(&self) -> bool {
        self.journals.is_some()
    }

    /// Fails if the command, or one of these further shell commands, is known to change files unseen.
    pub fn check(&self, launch: &Launch, scripts: &[&str]) -> Result<()> {
        match self.journals.as_ref().and_then(|_| obstacles::find(launch, scripts)) {
            Some(obstacle) => bail!("{REFUSAL} your files from {obstacle}; {GO_ON}"),
            None => Ok(()),
        }
    }

    /// Like [`Launch::record_into`], and then puts the files back, also after an error or Ctrl-C.
    ///
    /// `inspect` sees the files as the run left them. What it runs through the [`Launch`] that it is
    /// given is undone too.
    pub fn run<T>(
        &self,
        launch: &Launch,
        out: &Path,
        mut watch: impl FnMut(&NewRun) -> Option<Exit>,
        inspect: impl FnOnce(&Launch, &NewRun, &Manifest) -> Result<T>,
    ) -> Result<Finished<T>> {
        let Some(journals) = &self.journals else {
            let (folder, manifest) = launch.record_into(out, watch)?;
            let inspected = inspect(launch, &folder, &manifest)?;
            return Ok(Finished { folder, manifest, inspected, notes: Vec::new() });
        };
        self.check(launch, &[])?;
        let directory = launch.working_directory.canonicalize();
        let directory = directory
            .with_context(|| format!("cannot run in {}: no such folder", launch.working_directory.display()))?;
        let _turn = session::wait_for_turn(&directory);
        let mut notes = recovery::clear(journals, &directory)?;

        let deferral = record::defer()?;
        let mut session = match Session::begin(journals, &directory) {
            Ok(session) => session,
            Err(cause) => bail!("{REFUSAL} your files: cannot write in {}: {cause}; {GO_ON}", journals.display()),
        };
        let mut launch = launch.clone();
        launch.recorder_settings.insert(JOURNAL_VARIABLE.to_owned(), session.journal().folder().display().to_string());
        let recorded = launch.record_into(out, |folder| {
            session.note_run(folder.path());
            session.journal().refusal().map(|_| Exit::Interrupted).or_else(|| watch(folder))
        });
        let mut unwritten_refusal = None;
        let result = recorded.and_then(|(folder, manifest)| {
            session.note_run(folder.path());
            unwritten_refusal = manifest.recorder_faults.iter().find(|fault| fault.starts_with(REFUSAL)).cloned();
            inspect(&launch, &folder, &manifest).map(|inspected| (folder, manifest, inspected))
        });
        let refusal = session.journal().refusal().or(unwritten_refusal);
        notes.extend(session.end()?);
        deferral.check()?;
        if let Some(refusal) = refusal {
            bail!("{refusal}. The run was stopped, and your files are as they were; {GO_ON}");
        }
        result.map(|(folder, manifest, inspected)| Finished { folder, manifest, inspected, notes })
    }
}
