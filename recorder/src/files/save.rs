//! Writes into the journal what a change to a file would destroy.

use super::location::Location;
use super::scope::Scope;
use super::{Attributes, FileId, JOURNAL_VARIABLE, Journal, Mounts, Origin, REFUSAL, SavedState};
use crate::FAULT_PREFIX;
use std::env;
use std::ffi::{CString, OsString};
use std::fmt::Display;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::OnceLock;

/// What a call is about to do to a path.
#[derive(Clone, Copy, PartialEq)]
pub enum FileChange {
    /// Makes it, unless it exists.
    Create,
    /// Writes at the end of it.
    Append,
    /// Writes anywhere in it, or cuts it short.
    Overwrite,
    /// Sets its mode, owner or dates, or gives it a further name.
    Attributes,
    /// Takes this name from it, and gives it another.
    Move,
    Remove,
}

/// The call must fail. The user has been told why.
pub struct Refused;

pub struct Saver {
    journal: Journal,
    /// Read at the first change, which most processes never make.
    context: OnceLock<io::Result<SaveContext>>,
}

struct SaveContext {
    origin: Origin,
    mounts: Mounts,
    scope: Scope,
}

impl Saver {
    /// `None` outside a protected run.
    pub fn get() -> Option<&'static Self> {
        static SAVER: OnceLock<Option<Saver>> = OnceLock::new();
        let new = |folder: OsString| Self { journal: Journal::at(folder.into()), context: OnceLock::new() };
        SAVER.get_or_init(|| env::var_os(JOURNAL_VARIABLE).map(new)).as_ref()
    }

    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    pub fn before(&self, change: FileChange, location: Location<'_>) -> Result<(), Refused> {
        self.at(location, |context, path| {
            if change == FileChange::Overwrite && path.as_os_str().as_bytes().ends_with(b" (deleted)") {
                self.save_nameless(context, path, &location.spelled())?;
            }
            self.save(context, path, change)
        })
    }

    /// Whatever is beneath a folder changes its path with it.
    pub fn before_rename(&self, from: Location<'_>, to: Location<'_>) -> Result<(), Refused> {
        self.at(to, |context, to| {
            let Some(from) = from.resolve()? else { return Ok(()) };
            let Some(moved) = look_up(&from)? else { return Ok(()) };
            // Between file systems the call fails, and `mv` goes on to copy and remove.
            if to.parent().and_then(|parent| parent.metadata().ok()).is_some_and(|it| it.dev() != moved.dev())
                && moved.is_dir()
            {
                return Ok(());
            }
            let mut pairs = vec![(from, to.to_owned())];
            while let Some((from, to)) = pairs.pop() {
                // What leaves for a place that is not watched is as good as removed.
                self.save(
                    context,
                    &from,
                    if context.scope.covers(&to) { FileChange::Move } else { FileChange::Remove },
                )?;
                self.save(context, &to, FileChange::Remove)?;
                match self.is_shared(context, &to) || !context.scope.covers(&to) {
                    true => self.save(context, &to, FileChange::Create)?,
                    false => self.journal.add_remote(&to)?,
                }
                if look_up(&from)?.is_some_and(|found| found.is_dir()) {
                    for entry in fs::read_dir(&from)? {
                        let name = entry?.file_name();
                        pairs.push((from.join(&name), to.join(name)));
                    }
                }
            }
            Ok(())
        })
    }

    /// For a call that picks the name itself. `pattern` is in the folder that will hold it.
    pub fn before_unnamed(&self, pattern: Location<'_>) -> Result<(), Refused> {
        self.at(
            pattern,
            |context, path| if context.scope.covers(path) { self.save_parent(context, path) } else { Ok(()) },
        )
    }

    pub fn after_unnamed(&self, made: Location<'_>) -> Result<(), Refused> {
        self.at(made, |context, path| match context.scope.covers(path) {
            true if self.is_shared(context, path) => self.journal.add_name(path, SavedState::Absent),
            true => self.journal.add_remote(path),
            false => Ok(()),
        })
    }

    pub fn refuse(&self, account: impl Display) -> Result<(), Refused> {
        // A server that the preparation started may outlive the run and its journal.
        let folder = self.journal.folder();
        if folder.parent().is_some_and(Path::exists) && !folder.exists() {
            return Ok(());
        }
        let account = format!("{REFUSAL} {account}");
        if self.journal.add_refusal(&account).is_err() {
            // One write, so that the lines of several ranks do not mix.
            io::stderr().write_all(format!("{FAULT_PREFIX}{account}\n").as_bytes()).ok();
        }
        Err(Refused)
    }

    fn at(
        &self,
        location: Location<'_>,
        save: impl FnOnce(&SaveContext, &Path) -> io::Result<()>,
    ) -> Result<(), Refused> {
        let path = match location.resolve() {
            Ok(Some(path)) => path,
            Ok(None) => return Ok(()),
            Err(cause) => return self.refuse(format_args!("{}: {cause}", location.path.display())),
        };
        let context = self.context.get_or_init(|| {
            let origin = self.journal.origin()?;
            let scope = Scope::new(origin.directory(), Some((self.journal.clone(), origin.started)));
            Ok(SaveContext { mounts: Mounts::here()?, scope, origin })
        });
        let cause = match context {
            Ok(context) => match save(context, &path) {
                Ok(()) => return Ok(()),
                Err(cause) => cause.to_string(),
            },
            Err(_) if !Scope::new(Path::new("/"), None).covers(&path) => return Ok(()),
            Err(cause) => format!("{} cannot read {}: {cause}", Origin::this_host(), self.journal.folder().display()),
        };
        self.refuse(format_args!("{}: {cause}", path.display()))
    }

    fn save(&self, context: &SaveContext, path: &Path, change: FileChange) -> io::Result<()> {
        let takes_name = matches!(change, FileChange::Move | FileChange::Remove);
        let journal = self.journal.folder();
        if takes_name && path.starts_with(journal) || change == FileChange::Move && journal.starts_with(path) {
            return Err(io::Error::other("the command removes the folder in which its files are saved"));
        }
        if !context.scope.covers(path) {
            return Ok(());
        }
        let found = look_up(path)?;
        let is_affected = match (change, &found) {
            (FileChange::Create, found) => found.is_none(),
            (_, None) => false,
            // Fortran tries to open even its input for writing first.
            (FileChange::Append | FileChange::Overwrite, Some(found)) => found.is_file() && is_writable(path),
            (FileChange::Attributes | FileChange::Move | FileChange::Remove, Some(_)) => true,
        };
        if !is_affected {
            return Ok(());
        }
        if !self.is_shared(context, path) {
            return self.save_remote(path, change);
        }
        self.journal.mark_alive();
        if takes_name {
            self.journal.add_taken(path)?;
        }
        if takes_name || change == FileChange::Create {
            self.save_parent(context, path)?;
        }
        let Some(id) = self.save_name(context, path, found.as_ref())? else { return Ok(()) };
        match change {
            FileChange::Overwrite => self.journal.add_copy(id, path),
            // If another process has just removed it, that one has saved it.
            FileChange::Remove => {
                self.journal.add_link(id, path).or_else(|error| look_up(path)?.map_or(Ok(()), |_| Err(error)))
            }
            FileChange::Create | FileChange::Append | FileChange::Attributes | FileChange::Move => Ok(()),
        }
    }

    /// A file that has lost its name can still be changed through a descriptor, and the journal's link with it.
    fn save_nameless(&self, context: &SaveContext, last_name: &Path, descriptor: &Path) -> io::Result<()> {
        let Ok(found) = descriptor.metadata() else { return Ok(()) };
        let id = context.origin.mounts.identify(last_name, &found);
        self.journal.file(id)?.map_or(Ok(()), |_| self.journal.add_copy(id, descriptor))
    }

    /// Gives the regular file at `path`, if it is older than the command.
    fn save_name(&self, context: &SaveContext, path: &Path, found: Option<&Metadata>) -> io::Result<Option<FileId>> {
        let id = found.filter(|found| found.is_file()).map(|found| context.origin.mounts.identify(path, found));
        if self.journal.name(path)?.is_none() {
            let state = match (found.map(|found| (found, Attributes::of(found))), id) {
                (None, _) => SavedState::Absent,
                (Some((_, attributes)), Some(id)) => {
                    self.journal.add_file(id, attributes).map(|()| SavedState::File(id))?
                }
                (Some((found, attributes)), None) if found.is_dir() => SavedState::Folder(attributes),
                (Some((found, attributes)), None) if found.is_symlink() => {
                    SavedState::Symlink { target: fs::read_link(path)?.into_os_string().into_vec(), attributes }
                }
                (Some((found, attributes)), None) => SavedState::Special { device: found.rdev(), attributes },
            };
            self.journal.add_name(path, state)?;
        }
        // An older file can have come here only from a name that was saved, and so has an entry.
        let Some(id) = id else { return Ok(None) };
        Ok(self.journal.file(id)?.map(|_| id))
    }

    /// Its date changes with the names in it.
    fn save_parent(&self, context: &SaveContext, path: &Path) -> io::Result<()> {
        let Some(parent) = path.parent().filter(|parent| self.is_shared(context, parent)) else { return Ok(()) };
        self.save_name(context, parent, look_up(parent)?.as_ref()).map(drop)
    }

    fn is_shared(&self, context: &SaveContext, path: &Path) -> bool {
        context.mounts.shares(path, &context.origin.mounts, self.journal.folder())
    }

    /// `racetrace` cannot reach another node's own disk. There the command may change only what it has made.
    fn save_remote(&self, path: &Path, change: FileChange) -> io::Result<()> {
        match change {
            FileChange::Create => self.journal.add_remote(path)?,
            _ if !self.journal.has_remote(path) => {
                let host = Origin::this_host();
                return Err(io::Error::other(format!("it is on a disk of {host} that racetrace cannot reach")));
            }
            FileChange::Move | FileChange::Remove => self.journal.remove_remote(path),
            FileChange::Append | FileChange::Overwrite | FileChange::Attributes => {}
        }
        Ok(())
    }
}

/// What this process may not look at, it cannot change either.
fn look_up(path: &Path) -> io::Result<Option<Metadata>> {
    use ErrorKind::{NotADirectory, NotFound, PermissionDenied};
    match fs::symlink_metadata(path) {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory | PermissionDenied) => Ok(None),
        found => found.map(Some),
    }
}

fn is_writable(path: &Path) -> bool {
    let Ok(path) = CString::new(path.as_os_str().as_bytes()) else { return true };
    // SAFETY: `path` ends in a NUL.
    unsafe { libc::access(path.as_ptr(), libc::W_OK) == 0 }
}
