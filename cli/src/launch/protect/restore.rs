//! Makes every path in a journal what it was. If this is cut short, it can be done again.

use super::pointer::Pointer;
use crate::launch::record::kept::{EARLIER, Kept, WRITTEN};
use crate::view::text::counted;
use anyhow::{Context, Error, Result, anyhow};
use racetrace_recorder::files::{Attributes, FileId, Journal, Name, Origin, SavedState};
use rustix::fs::{AtFlags, CWD, FileType, Timespec, Timestamps, UTIME_OMIT, mknodat, utimensat};
use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, lchown, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// A path of the journal, and what is there now.
struct JournalEntry {
    name: Name,
    found: Option<Metadata>,
    /// The regular file that is there, if it is older than the run.
    original: Option<FileId>,
    /// The user has changed it since the run ended, and so it stays.
    is_edited: bool,
}

/// A regular file that is older than the run.
struct Original {
    attributes: Attributes,
    /// Where it can be reached, if it still exists.
    path: Option<PathBuf>,
    is_edited: bool,
    is_restored: bool,
}

struct Restoration<'a> {
    journal: &'a Journal,
    kept: Option<Kept<'a>>,
    originals: HashMap<FileId, Original>,
    notes: Vec<String>,
}

/// Keeps what the command wrote in `run`, puts the files back, removes the journal, and gives notes for the
/// user. What has changed since `ended` is the user's own work, and is left alone.
pub fn restore(journal: &Journal, run: Option<&Path>, ended: Option<SystemTime>) -> Result<Vec<String>> {
    let unreadable = || format!("cannot read {}", journal.folder().display());
    let origin = journal.origin().with_context(unreadable)?;
    let kept = run.map(|run| Kept { run, directory: origin.directory() });
    let mut restoration = Restoration { journal, kept, originals: HashMap::new(), notes: Vec::new() };
    let entries = restoration.survey(&origin, ended).with_context(unreadable)?;
    restoration.keep_saved_meanwhile(&entries, origin.directory())?;
    restoration.keep_written(&entries);

    let failed = |entry: &JournalEntry| format!("cannot put back {}", entry.name.path().display());
    for entry in &entries {
        restoration.secure(entry).with_context(|| failed(entry))?;
    }
    // From here on nothing can be lost, so one failure does not keep the other files from coming back.
    let mut results = Vec::new();
    results.extend(entries.iter().rev().map(|entry| entry.clear().with_context(|| failed(entry))));
    results.extend(entries.iter().map(|entry| restoration.put_back(entry).with_context(|| failed(entry))));
    results.extend(entries.iter().rev().map(|entry| entry.put_back_attributes().with_context(|| failed(entry))));
    results.into_iter().collect::<Result<()>>()?;

    if let remotes @ [first, ..] = &journal.remotes().with_context(unreadable)?[..] {
        let count = counted(remotes.len(), "new file");
        restoration.notes.push(format!("the run left {count} on other nodes' local disks, such as {first}"));
    }
    Pointer::remove_for(journal.folder());
    // A network file system may hold on to the files that are still open, and they do no harm.
    journal.remove().ok();
    Ok(restoration.notes)
}

impl Restoration<'_> {
    fn survey(&mut self, origin: &Origin, ended: Option<SystemTime>) -> io::Result<Vec<JournalEntry>> {
        let mut entries = Vec::new();
        for name in self.journal.names()? {
            let (path, found) = (name.path(), look_up(name.path()));
            if let Some(folder) = found.as_ref().filter(|found| found.is_dir() && found.mode() & 0o700 != 0o700) {
                fs::set_permissions(path, Permissions::from_mode(folder.mode() | 0o700)).ok();
            }
            if let SavedState::File(id) = name.state {
                let attributes = self.journal.file(id)?.ok_or(ErrorKind::NotFound)?;
                let link = Some(self.journal.link_to(id)).filter(|link| link.exists());
                self.originals.insert(id, Original { attributes, path: link, is_edited: false, is_restored: false });
            }
            let is_edited = found.as_ref().zip(ended).is_some_and(|(found, ended)| changed(found) > ended);
            let original = found.as_ref().filter(|found| found.is_file()).map(|it| origin.mounts.identify(path, it));
            entries.push(JournalEntry { name, found, original, is_edited });
        }
        for entry in &mut entries {
            entry.original = entry.original.filter(|id| self.originals.contains_key(id));
            self.locate(entry);
        }
        // Some file systems renumber a file. One that the run never removed is still under its name.
        for entry in &mut entries {
            if let (SavedState::File(id), None, false) = (&entry.name.state, entry.original, entry.is_edited)
                && entry.found.as_ref().is_some_and(Metadata::is_file)
                && self.originals[id].path.is_none()
                && !self.journal.copy_of(*id).exists()
            {
                entry.original = Some(*id);
                self.locate(entry);
            }
        }
        Ok(entries)
    }

    /// A file is best reached by a name that it will keep.
    fn locate(&mut self, entry: &JournalEntry) {
        let Some(original) = entry.original.and_then(|id| self.originals.get_mut(&id)) else { return };
        original.is_edited |= entry.is_edited;
        if original.path.is_none() || entry.is_in_place() {
            original.path = Some(entry.name.path().to_owned());
        }
    }

    /// An editor saves by putting a new file in the place of the old, so such a file is not the run's unless the run
    /// took that name. It goes beside the journal, since the folder of a trial is deleted.
    fn keep_saved_meanwhile(&mut self, entries: &[JournalEntry], directory: &Path) -> Result<()> {
        let folder = self.journal.folder().with_extension("kept");
        let kept = Kept { run: &folder, directory };
        for entry in entries.iter().filter(|entry| !entry.is_edited && entry.original.is_none()) {
            let (path, was_a_file) = (entry.name.path(), matches!(entry.name.state, SavedState::File(_)));
            if was_a_file && entry.found.as_ref().is_some_and(Metadata::is_file) && !self.journal.is_taken(path) {
                let place = kept.copy(path, 0).and_then(|()| kept.place(WRITTEN, path));
                let place = place.with_context(|| format!("cannot keep the new {}", path.display()))?;
                self.notes.push(format!(
                    "another program saved {} during the run; it is put back as it was before, and that version is in {}",
                    path.display(),
                    place.display()
                ));
            }
        }
        Ok(())
    }

    /// The user's files matter more than these, so a failure is only noted.
    fn keep_written(&mut self, entries: &[JournalEntry]) {
        let Some(kept) = &self.kept else { return };
        let keep = |entry: &JournalEntry| {
            let Some(found) = entry.found.as_ref().filter(|found| found.is_file()) else { return Ok(()) };
            let Some(id) = entry.original else { return kept.take(entry.name.path()) };
            let (path, copy, before) = (entry.name.path(), self.journal.copy_of(id), self.originals[&id].attributes);
            if !copy.exists() {
                return if found.len() > before.length { kept.copy(path, before.length) } else { Ok(()) };
            }
            let now = Attributes::of(found);
            let is_untouched = (now.length, now.modified) == (before.length, before.modified);
            if is_untouched && starts_alike(path, &copy, before.length)? { Ok(()) } else { kept.copy(path, 0) }
        };
        let failures = entries.iter().filter(|entry| !entry.is_edited).filter_map(|entry| {
            let cause = keep(entry).err()?;
            Some(format!("cannot keep what the run wrote to {}: {cause}", entry.name.path().display()))
        });
        let first = failures.reduce(|first, _| first);
        self.notes.extend(first);
    }

    /// Takes an original into the journal if it can be reached only by a name that is about to be cleared.
    fn secure(&mut self, entry: &JournalEntry) -> io::Result<()> {
        let Some((id, original)) = entry.original.and_then(|id| Some((id, self.originals.get_mut(&id)?))) else {
            return Ok(());
        };
        if original.path.as_deref() == Some(entry.name.path()) && !entry.is_in_place() && !entry.is_edited {
            self.journal.add_link(id, entry.name.path())?;
            original.path = Some(self.journal.link_to(id)).filter(|link| link.exists());
        }
        Ok(())
    }

    fn put_back(&mut self, entry: &JournalEntry) -> io::Result<()> {
        let path = entry.name.path();
        if entry.is_edited {
            return self.keep_earlier(entry);
        }
        let is_missing = look_up(path).is_none();
        if is_missing && !matches!(entry.name.state, SavedState::Absent) {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
        }
        match &entry.name.state {
            SavedState::File(id) => self.put_back_file(*id, path, entry.is_in_place()),
            SavedState::Absent => Ok(()),
            SavedState::Folder(_) | SavedState::Symlink { .. } | SavedState::Special { .. } if !is_missing => Ok(()),
            SavedState::Folder(_) => fs::create_dir(path),
            SavedState::Symlink { target, .. } => symlink(OsStr::from_bytes(target), path),
            SavedState::Special { device, attributes } => {
                Ok(mknodat(CWD, path, FileType::from_raw_mode(attributes.mode), attributes.mode.into(), *device)?)
            }
        }
    }

    fn put_back_file(&mut self, id: FileId, path: &Path, is_in_place: bool) -> io::Result<()> {
        let original = &self.originals[&id];
        let is_linked =
            || !original.is_edited && original.path.as_ref().is_some_and(|it| fs::hard_link(it, path).is_ok());
        if is_in_place || is_linked() {
            if !original.is_restored {
                put_back_contents(path, &self.journal.copy_of(id), original.attributes)?;
            }
        } else if !self.write_earlier(id, path)? {
            self.notes
                .push(format!("{} cannot be put back: something other than the run has removed it", path.display()));
            return Ok(());
        }
        let attributes = self.originals[&id].attributes;
        self.originals
            .insert(id, Original { attributes, path: Some(path.to_owned()), is_edited: false, is_restored: true });
        set_attributes(path, attributes)
    }

    /// Makes a new file with an original's earlier contents, and tells whether they were to be had.
    fn write_earlier(&self, id: FileId, path: &Path) -> io::Result<bool> {
        let original = &self.originals[&id];
        let Some(source) = Some(self.journal.copy_of(id)).filter(|copy| copy.exists()).or(original.path.clone()) else {
            return Ok(false);
        };
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
        io::copy(&mut File::open(source)?.take(original.attributes.length), &mut file).map(|_| true)
    }

    fn keep_earlier(&mut self, entry: &JournalEntry) -> io::Result<()> {
        let (path, is_folder) = (entry.name.path(), entry.found.as_ref().is_some_and(Metadata::is_dir));
        let mut note = format!("{} has changed since then, and is left as it is", path.display());
        match (&entry.name.state, &self.kept) {
            (SavedState::File(id), Some(kept)) => {
                let place = kept.place(EARLIER, path)?;
                fs::remove_file(&place).ok();
                if self.write_earlier(*id, &place)? {
                    note += &format!("; what it held before the replay is in {}", place.display());
                }
            }
            _ if is_folder => return Ok(()),
            _ => {}
        }
        self.notes.push(note);
        Ok(())
    }
}

impl JournalEntry {
    /// Whether the path leads to what it did before, whatever its contents and attributes are now.
    fn is_in_place(&self) -> bool {
        let Some(found) = &self.found else { return false };
        match &self.name.state {
            SavedState::Absent => false,
            SavedState::File(id) => self.original == Some(*id),
            SavedState::Folder(_) => found.is_dir(),
            SavedState::Symlink { target, .. } => {
                fs::read_link(self.name.path()).is_ok_and(|now| now.as_os_str().as_bytes() == target)
            }
            SavedState::Special { attributes, .. } => (found.mode() ^ attributes.mode) & libc::S_IFMT == 0,
        }
    }

    /// Removes what the run put here. A folder in which someone else has put a file stays.
    fn clear(&self) -> io::Result<()> {
        let Some(found) = self.found.as_ref().filter(|_| !self.is_in_place() && !self.is_edited) else { return Ok(()) };
        match if found.is_dir() { fs::remove_dir(self.name.path()) } else { fs::remove_file(self.name.path()) } {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::DirectoryNotEmpty) => Ok(()),
            result => result,
        }
    }

    /// A folder gets its date last, since it changes with every name in it.
    fn put_back_attributes(&self) -> io::Result<()> {
        match self.name.state {
            SavedState::Absent | SavedState::File(_) => Ok(()),
            _ if self.is_edited => Ok(()),
            SavedState::Folder(attributes)
            | SavedState::Symlink { attributes, .. }
            | SavedState::Special { attributes, .. } => set_attributes(self.name.path(), attributes),
        }
    }
}

/// `None` also if the run has put a symbolic link in the place of a folder above it, which leads elsewhere.
fn look_up(path: &Path) -> Option<Metadata> {
    let is_direct = path.parent().is_none_or(|parent| parent.canonicalize().is_ok_and(|real| real == parent));
    fs::symlink_metadata(path).ok().filter(|_| is_direct)
}

/// Unlike the date of modification, no program can set this one.
fn changed(found: &Metadata) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::new(found.ctime().max(0) as u64, found.ctime_nsec() as u32)
}

/// Writes in place, so that the file keeps its other names, its owner and its access control list.
fn put_back_contents(path: &Path, copy: &Path, before: Attributes) -> io::Result<()> {
    let found = path.metadata()?;
    let is_overwritten = copy.exists() && !starts_alike(path, copy, before.length).unwrap_or(false);
    if !is_overwritten && found.len() <= before.length {
        return Ok(());
    }
    fs::set_permissions(path, Permissions::from_mode(found.mode() | 0o200)).ok();
    let mut file = File::options().write(true).open(path)?;
    if is_overwritten {
        io::copy(&mut File::open(copy)?.take(before.length), &mut file)?;
    }
    file.set_len(before.length)
}

/// Whether two files agree in their first `length` bytes.
fn starts_alike(a: &Path, b: &Path, length: u64) -> io::Result<bool> {
    let open = |path| File::open(path).map(|file| BufReader::with_capacity(1 << 20, file.take(length)));
    let (mut a, mut b) = (open(a)?, open(b)?);
    loop {
        let (left, right) = (a.fill_buf()?, b.fill_buf()?);
        let common = left.len().min(right.len());
        if common == 0 || left[..common] != right[..common] {
            return Ok(left.is_empty() && right.is_empty());
        }
        a.consume(common);
        b.consume(common);
    }
}

/// Only its owner may set a file's attributes, so those of a shared folder such as `/tmp` stay as they are.
fn set_attributes(path: &Path, before: Attributes) -> io::Result<()> {
    let unless_denied = |result: io::Result<()>| match result {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(()),
        result => result,
    };
    let found = fs::symlink_metadata(path)?;
    let now = Attributes::of(&found);
    if now.owner != before.owner {
        unless_denied(lchown(path, Some(before.owner.0), Some(before.owner.1)))?;
    }
    if (now.mode, now.owner) != (before.mode, before.owner) && !found.is_symlink() {
        unless_denied(fs::set_permissions(path, Permissions::from_mode(before.mode)))?;
    }
    if now.modified == before.modified {
        return Ok(());
    }
    let [last_access, last_modification] =
        [(0, UTIME_OMIT), before.modified].map(|(tv_sec, tv_nsec)| Timespec { tv_sec, tv_nsec });
    let times = Timestamps { last_access, last_modification };
    unless_denied(utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW).map_err(io::Error::from))
}

pub fn unrestored(journal: &Journal, cause: Error) -> Error {
    anyhow!(
        "{cause:#}. Your original files are saved in {}, and the next racetrace command will try again to put them \
         back; to discard them, delete that folder",
        journal.folder().display()
    )
}
