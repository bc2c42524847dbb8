//! A folder that holds the state of names and files from before a command first changed them.
//!
//! ```text
//! origin        the machine and the directory from which the command was started
//! refusal       why a call was refused, or zeros; it is there from the start, in case the disk fills up
//! alive         its date is the last moment at which the command was known to run
//! HASH.name     what a path led to
//! HASH.taken    the command has removed that name, or put something else in its place
//! HASH.remote   a path that the command made on a disk which only another node has; HASH.gone once it is removed
//! ID.file       the attributes and length of a regular file, under whichever names
//! ID.copy       its contents, if they were to be overwritten
//! ID.link       the file itself, if it was to lose a name
//! ```
//!
//! An entry appears whole, and the first to be written stays. No process changes a file before its entry
//! exists, so the first entry always shows the earlier state, however many ranks race for it.

use super::{FileId, Mounts};
use bincode::config::standard;
use bincode::{Decode, Encode};
use std::ffi::OsStr;
use std::fs::{self, File, Metadata};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{process, ptr};
use xxhash_rust::xxh3::xxh3_128;

const REFUSAL_BYTES: usize = 4096;

#[derive(Clone)]
pub struct Journal {
    folder: PathBuf,
}

#[derive(Encode, Decode)]
pub struct Origin {
    pub mounts: Mounts,
    pub host: String,
    pub started: SystemTime,
    /// The journal's own inode, which a copy of it does not have.
    pub inode: u64,
    journal: Vec<u8>,
    directory: Vec<u8>,
}

#[derive(Encode, Decode)]
pub struct Name {
    path: Vec<u8>,
    pub state: SavedState,
}

#[derive(Encode, Decode)]
pub enum SavedState {
    Absent,
    File(FileId),
    Folder(Attributes),
    Symlink {
        target: Vec<u8>,
        attributes: Attributes,
    },
    /// A named pipe, a socket or a device.
    Special {
        device: u64,
        attributes: Attributes,
    },
}

#[derive(Clone, Copy, Encode, Decode)]
pub struct Attributes {
    pub mode: u32,
    pub owner: (u32, u32),
    pub length: u64,
    /// In seconds and nanoseconds.
    pub modified: (i64, i64),
}

impl Journal {
    pub fn at(folder: PathBuf) -> Self {
        Self { folder }
    }

    /// Starts a journal in an empty folder, for a command that runs in `directory`. Both paths are canonical.
    pub fn create(folder: PathBuf, directory: &Path) -> io::Result<Self> {
        let journal = Self { folder };
        fs::write(journal.folder.join("refusal"), [0; REFUSAL_BYTES])?;
        fs::write(journal.folder.join("alive"), [])?;
        let origin = Origin {
            mounts: Mounts::here()?,
            host: Origin::this_host(),
            started: SystemTime::now(),
            inode: journal.folder.metadata()?.ino(),
            journal: bytes(&journal.folder),
            directory: bytes(directory),
        };
        journal.add(&journal.folder.join("origin"), &origin)?;
        Ok(journal)
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn origin(&self) -> io::Result<Origin> {
        read(&self.folder.join("origin"))?.ok_or(ErrorKind::NotFound.into())
    }

    /// The journal stops counting at once, even if removing the rest takes long or is cut short.
    pub fn remove(&self) -> io::Result<()> {
        fs::remove_file(self.folder.join("origin"))?;
        fs::remove_dir_all(&self.folder)
    }

    pub fn name(&self, path: &Path) -> io::Result<Option<Name>> {
        read(&self.name_entry(path))
    }

    pub fn add_name(&self, path: &Path, state: SavedState) -> io::Result<()> {
        self.add(&self.name_entry(path), &Name { path: bytes(path), state })
    }

    pub fn is_taken(&self, path: &Path) -> bool {
        self.name_entry(path).with_extension("taken").exists()
    }

    pub fn add_taken(&self, path: &Path) -> io::Result<()> {
        File::create(self.name_entry(path).with_extension("taken")).map(drop)
    }

    /// A folder comes before what it holds.
    pub fn names(&self) -> io::Result<Vec<Name>> {
        let mut names: Vec<Name> = self.entries("name")?;
        names.sort_by(|a, b| a.path().cmp(b.path()));
        Ok(names)
    }

    pub fn file(&self, id: FileId) -> io::Result<Option<Attributes>> {
        read(&self.file_entry(id, "file"))
    }

    pub fn add_file(&self, id: FileId, attributes: Attributes) -> io::Result<()> {
        self.add(&self.file_entry(id, "file"), &attributes)
    }

    /// A copy may have more than the file's earlier length, if the command had appended to it.
    pub fn copy_of(&self, id: FileId) -> PathBuf {
        self.file_entry(id, "copy")
    }

    pub fn link_to(&self, id: FileId) -> PathBuf {
        self.file_entry(id, "link")
    }

    pub fn add_copy(&self, id: FileId, path: &Path) -> io::Result<()> {
        let entry = self.copy_of(id);
        if entry.exists() {
            return Ok(());
        }
        let mut file = File::open(path)?;
        if file.metadata()?.ino() != id.inode {
            // Another process has just put a file in its place, and so has saved it.
            return Ok(());
        }
        // All ranks may open one large file at once. The lock only spares them a copy each, so it may fail.
        let turn = File::options().write(true).open(self.file_entry(id, "file"))?;
        // SAFETY: the descriptor is open.
        let lock = |operation| unsafe { libc::flock(turn.as_raw_fd(), operation) };
        lock(libc::LOCK_EX);
        // On Linux this is `copy_file_range`, which shares blocks where the file system can.
        let copied = publish(&entry, |copy| io::copy(&mut file, copy).map(drop));
        // A child that another thread has forked meanwhile would keep the lock alive.
        lock(libc::LOCK_UN);
        copied
    }

    /// Keeps the file at `path` alive. From another file system, that takes a copy.
    pub fn add_link(&self, id: FileId, path: &Path) -> io::Result<()> {
        let entry = self.link_to(id);
        fs::hard_link(path, &entry).or_else(|_| if entry.exists() { Ok(()) } else { self.add_copy(id, path) })
    }

    /// Whether the command has made `path` on this node's own disk.
    pub fn has_remote(&self, path: &Path) -> bool {
        ["remote", "gone"].iter().any(|kind| self.remote_entry(path, kind).exists())
    }

    pub fn add_remote(&self, path: &Path) -> io::Result<()> {
        self.add(&self.remote_entry(path, "remote"), &format!("{}:{}", Origin::this_host(), path.display()))
    }

    pub fn remove_remote(&self, path: &Path) {
        fs::rename(self.remote_entry(path, "remote"), self.remote_entry(path, "gone")).ok();
    }

    /// Those that are still there, each as `HOST:PATH`.
    pub fn remotes(&self) -> io::Result<Vec<String>> {
        self.entries("remote")
    }

    pub fn refusal(&self) -> Option<String> {
        let bytes = fs::read(self.folder.join("refusal")).ok()?;
        let text = bytes.split(|&byte| byte == 0).next().filter(|text| !text.is_empty())?;
        Some(String::from_utf8_lossy(text).into_owned())
    }

    pub fn add_refusal(&self, account: &str) -> io::Result<()> {
        if self.refusal().is_some() {
            return Ok(());
        }
        let mut text = account.as_bytes().to_vec();
        text.resize(REFUSAL_BYTES, 0);
        File::options().write(true).open(self.folder.join("refusal"))?.write_all_at(&text, 0)
    }

    /// The date comes from the file system's clock, as those of the files that it is compared with do.
    pub fn mark_alive(&self) {
        if let Ok(file) = File::options().write(true).open(self.folder.join("alive")) {
            // SAFETY: the descriptor is open, and null stands for the present.
            unsafe { libc::futimens(file.as_raw_fd(), ptr::null()) };
        }
    }

    pub fn last_alive(&self) -> io::Result<SystemTime> {
        File::open(self.folder.join("alive"))?.metadata()?.modified()
    }

    fn name_entry(&self, path: &Path) -> PathBuf {
        self.folder.join(format!("{:032x}.name", xxh3_128(path.as_os_str().as_bytes())))
    }

    fn remote_entry(&self, path: &Path, kind: &str) -> PathBuf {
        self.folder.join(format!("{:032x}.{kind}", xxh3_128(&[Origin::this_host().into_bytes(), bytes(path)].concat())))
    }

    fn file_entry(&self, id: FileId, kind: &str) -> PathBuf {
        self.folder.join(format!("{:x}-{}.{kind}", id.file_system, id.inode))
    }

    fn add(&self, entry: &Path, value: &impl Encode) -> io::Result<()> {
        publish(entry, |file| file.write_all(&bincode::encode_to_vec(value, standard()).map_err(io::Error::other)?))
    }

    fn entries<T: Decode<()>>(&self, kind: &str) -> io::Result<Vec<T>> {
        let mut found = Vec::new();
        for entry in fs::read_dir(&self.folder)? {
            let entry = entry?.path();
            if entry.extension() == Some(kind.as_ref()) {
                found.extend(read(&entry)?);
            }
        }
        Ok(found)
    }
}

impl Origin {
    pub fn this_host() -> String {
        fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default().trim().to_owned()
    }

    /// Where the journal was made.
    pub fn journal(&self) -> &Path {
        OsStr::from_bytes(&self.journal).as_ref()
    }

    pub fn directory(&self) -> &Path {
        OsStr::from_bytes(&self.directory).as_ref()
    }
}

impl Name {
    /// Absolute, with no symbolic link before its last part.
    pub fn path(&self) -> &Path {
        OsStr::from_bytes(&self.path).as_ref()
    }
}

impl Attributes {
    pub fn of(found: &Metadata) -> Self {
        let (owner, modified) = ((found.uid(), found.gid()), (found.mtime(), found.mtime_nsec()));
        Self { mode: found.mode(), owner, length: found.len(), modified }
    }
}

fn bytes(path: &Path) -> Vec<u8> {
    path.as_os_str().as_bytes().to_vec()
}

fn read<T: Decode<()>>(entry: &Path) -> io::Result<Option<T>> {
    const LARGEST: usize = 64 << 20;
    let damaged = |_| io::Error::other(format!("{} is damaged", entry.display()));
    match fs::read(entry) {
        Ok(bytes) => {
            Ok(Some(bincode::decode_from_slice(&bytes, standard().with_limit::<LARGEST>()).map_err(damaged)?.0))
        }
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

/// Makes `entry` unless it exists. Making a link is atomic, on NFS too.
fn publish(entry: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    if entry.exists() {
        return Ok(());
    }
    let draft = entry.with_extension(format!("{:x}.draft", RandomState::new().hash_one(process::id())));
    let published = File::create_new(&draft).and_then(|mut file| fill(&mut file));
    let published = published.and_then(|()| fs::hard_link(&draft, entry));
    fs::remove_file(&draft).ok();
    published.or_else(|error| if entry.exists() { Ok(()) } else { Err(error) })
}
