//! Puts back the files of a protected run whose `racetrace` was killed.

use super::pointer::Pointer;
use super::restore::{restore, unrestored};
use super::session::{self, HEARTBEAT, PREFIX};
use crate::launch::record;
use crate::view::text::counted;
use anyhow::{Error, Result, anyhow};
use racetrace_recorder::files::{JOURNAL_VARIABLE, JOURNALS, Journal, Origin};
use rustix::process::geteuid;
use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, thread};

/// A launcher takes a few seconds to end its ranks.
const PATIENCE: Duration = Duration::from_secs(10);
/// Where no lock can show it, an owner that has been silent for this long is dead.
const SILENCE: Duration = Duration::from_secs(60);
/// The command may have gone on writing for this long after its last sign of life.
const UNSEEN: Duration = HEARTBEAT.saturating_mul(5);

#[derive(Default)]
pub struct Recovery {
    pub notes: Vec<String>,
    /// The directories of runs whose files are not back yet, each with the reason.
    pending: Vec<(PathBuf, Error)>,
    /// Those of runs that another `racetrace` is making.
    busy: Vec<PathBuf>,
}

/// Deals with every journal that the cache names, or that lies in or beside one of `folders`.
pub fn recover(folders: impl IntoIterator<Item = PathBuf>) -> Recovery {
    let mut recovery = Recovery::default();
    if session::is_nested() {
        return recovery;
    }
    let places = folders.into_iter().flat_map(|folder| [folder.join(JOURNALS), folder.join("..").join(JOURNALS)]);
    let mut journals: BTreeSet<_> = places.flat_map(|place| listed(&place)).flat_map(fs::canonicalize).collect();
    let caches = record::cache_folder().into_iter().chain([record::temporary_folder()]);
    let pointers = caches.flat_map(|cache| listed(&cache)).filter(|pointer| pointer.is_file());
    let pointers: Vec<_> = pointers.filter_map(Pointer::read).collect();
    journals.extend(pointers.iter().map(|pointer| pointer.journal.clone()));
    journals.into_iter().for_each(|journal| recovery.attend(&Journal::at(journal)));
    recovery.notes.extend(pointers.into_iter().filter_map(Pointer::loss));
    recovery
}

/// Before a protected run in `directory`: it is an error if the files there are still another run's.
pub fn clear(journals: &Path, directory: &Path) -> Result<Vec<String>> {
    let mut recovery = recover(journals.parent().map(Path::to_owned));
    recovery.require_idle(directory)?;
    Ok(recovery.notes)
}

impl Recovery {
    /// Fails if a new run in `directory` would start from another run's files, and lose its own with them.
    pub fn require_idle(&mut self, directory: &Path) -> Result<()> {
        if let Some(index) = self.pending.iter().position(|(pending, _)| pending == directory) {
            return Err(self.pending.swap_remove(index).1);
        }
        match self.busy.iter().any(|busy| busy == directory) {
            true => Err(anyhow!("another racetrace is replaying in {}; wait until it ends", directory.display())),
            false => Ok(()),
        }
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.pending.iter().map(|(_, reason)| format!("{reason:#}"))
    }

    fn attend(&mut self, journal: &Journal) {
        let Some(origin) = journal.origin().ok().filter(|origin| is_own_original(journal, origin)) else { return };
        let directory = origin.directory().to_owned();
        let is_silent = || journal.last_alive().is_ok_and(|last| last.elapsed().is_ok_and(|age| age > SILENCE));
        let lock = session::take_over(journal);
        let is_orphan = match &lock {
            Err(error) if error.kind() == ErrorKind::WouldBlock => false,
            Ok(_) if origin.host == Origin::this_host() => true,
            // Locks may not reach from one node to another.
            _ => is_silent(),
        };
        if !is_orphan {
            return self.busy.push(directory);
        }
        // Its owner may have finished before the lock was free.
        if journal.origin().is_ok() {
            match put_back(journal, &origin) {
                Ok(notes) => self.notes.extend(notes),
                Err(reason) => self.pending.push((directory, reason)),
            }
        }
    }
}

fn put_back(journal: &Journal, origin: &Origin) -> Result<Vec<String>> {
    let (directory, started) = (origin.directory().display(), Instant::now());
    while let ids @ [_, ..] = &processes_of(journal)[..] {
        if started.elapsed() > PATIENCE {
            return Err(anyhow!(
                "a replay in {directory} was killed, and your files cannot be put back while its job still runs; end \
                 its {} ({}), and then run any racetrace command",
                counted(ids.len(), "program"),
                ids.join(" ")
            ));
        }
        thread::sleep(HEARTBEAT);
    }
    let run = session::run_of(journal).unwrap_or_else(|| journal.folder().with_extension("kept"));
    let notes =
        journal.last_alive().map_err(Error::from).and_then(|last| restore(journal, Some(&run), Some(last + UNSEEN)));
    let done = format!("a replay in {directory} was killed; the files that it had changed are now put back");
    Ok([vec![done], notes.map_err(|cause| unrestored(journal, cause))?].concat())
}

/// A journal is a list of files to overwrite, so a copy of one, or another user's, must not count.
fn is_own_original(journal: &Journal, origin: &Origin) -> bool {
    let found = fs::symlink_metadata(journal.folder());
    origin.journal() == journal.folder()
        && found.is_ok_and(|found| found.uid() == geteuid().as_raw() && found.ino() == origin.inode)
}

/// The ids of those on this node.
fn processes_of(journal: &Journal) -> Vec<String> {
    let setting = [JOURNAL_VARIABLE.as_bytes(), b"=", journal.folder().as_os_str().as_bytes()].concat();
    let has_setting = |id: &String| {
        fs::read(format!("/proc/{id}/environ")).is_ok_and(|all| all.split(|&byte| byte == 0).any(|it| it == setting))
    };
    let names = fs::read_dir("/proc").into_iter().flatten().flatten().flat_map(|it| it.file_name().into_string());
    names.filter(|name| name.parse::<u32>().is_ok()).filter(has_setting).collect()
}

fn listed(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_name().as_bytes().starts_with(PREFIX.as_bytes())).map(|it| it.path()).collect()
}
