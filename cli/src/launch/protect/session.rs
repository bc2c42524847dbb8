//! The journal of one protected run, from its making until the files are back.

use super::pointer::Pointer;
use super::restore;
use crate::launch::record;
use anyhow::Result;
use racetrace_recorder::files::{JOURNAL_VARIABLE, Journal};
use rustix::fs::{FlockOperation, flock};
use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;
use std::{env, io, thread};
use xxhash_rust::xxh64::xxh64;

/// Starts the name of a journal's folder.
pub const PREFIX: &str = "journal-";
/// How often the journal is marked as alive.
pub const HEARTBEAT: Duration = Duration::from_millis(20);
/// In the journal: the file that its owner keeps locked, and the one that names the run's folder.
const LOCK: &str = "lock";
const RUN: &str = "run";

/// Dropping it puts the files back too, so that a panic loses nothing.
pub struct Session {
    journal: Journal,
    run: Option<PathBuf>,
    has_ended: bool,
    _heartbeat: Sender<()>,
    _lock: File,
}

impl Session {
    pub fn begin(journals: &Path, directory: &Path) -> io::Result<Self> {
        fs::create_dir_all(journals)?;
        // It will hold copies of private files.
        let private = Permissions::from_mode(0o700);
        let folder =
            tempfile::Builder::new().prefix(PREFIX).permissions(private).tempdir_in(journals.canonicalize()?)?;
        folder.path().to_str().ok_or_else(|| io::Error::other("its name is not UTF-8"))?;
        let _lock = File::create(folder.path().join(LOCK))?;
        // Where there are no locks, the heartbeat shows that the journal has an owner.
        flock(&_lock, FlockOperation::NonBlockingLockExclusive).ok();
        let journal = Journal::create(folder.path().to_owned(), directory)?;

        let (_heartbeat, stop) = mpsc::channel();
        let beating = journal.clone();
        thread::Builder::new().spawn(move || {
            while stop.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Timeout) {
                beating.mark_alive();
            }
        })?;
        Pointer::write(&folder.keep(), directory);
        Ok(Self { journal, run: None, has_ended: false, _heartbeat, _lock })
    }

    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    /// What the command writes will be kept in `run`.
    pub fn note_run(&mut self, run: &Path) {
        if self.run.is_none() {
            // Without this note, a later command keeps the files beside the journal.
            fs::write(self.journal.folder().join(RUN), run.as_os_str().as_bytes()).ok();
            self.run = Some(run.to_owned());
        }
    }

    /// Gives notes for the user. After an error the journal stays, and the next command tries again.
    pub fn end(&mut self) -> Result<Vec<String>> {
        self.has_ended = true;
        let notes = restore::restore(&self.journal, self.run.as_deref(), None);
        notes.map_err(|cause| restore::unrestored(&self.journal, cause))
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if !self.has_ended {
            self.end().ok();
        }
    }
}

pub fn run_of(journal: &Journal) -> Option<PathBuf> {
    let run = PathBuf::from(OsString::from_vec(fs::read(journal.folder().join(RUN)).ok()?));
    run.is_dir().then_some(run)
}

/// Takes the lock of a journal. The error is `WouldBlock` if its owner lives.
pub fn take_over(journal: &Journal) -> io::Result<File> {
    let file = File::options().write(true).open(journal.folder().join(LOCK))?;
    Ok(flock(&file, FlockOperation::NonBlockingLockExclusive).map(|()| file)?)
}

/// Two protected runs in one directory would each take the other's changes for the user's files.
pub fn wait_for_turn(directory: &Path) -> Option<File> {
    if is_nested() {
        return None;
    }
    let name = format!("turn-{:016x}", xxh64(directory.as_os_str().as_bytes(), 0));
    let file = File::create(record::own_temporary_folder()?.join(name)).ok()?;
    flock(&file, FlockOperation::LockExclusive).ok().map(|()| file)
}

/// Whether this process is itself a part of a protected run, as one that `--check` starts is.
pub fn is_nested() -> bool {
    env::var_os(JOURNAL_VARIABLE).is_some()
}
