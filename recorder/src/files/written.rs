//! The list of the files that a run writes, each as it was just before.
//!
//! Every process appends to its node's list in the run's folder, and `racetrace` reads the lists when the run has
//! ended. An entry is `WRITING SIZE DATE PATH` and a zero, with a size of -1 for a file that did not exist.

use crate::RUN_VARIABLE;
use std::ffi::{CStr, OsStr, c_int};
use std::io::{Cursor, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::{fs, mem};
use xxhash_rust::xxh3::xxh3_64_with_seed;

const PREFIX: &str = ".written-";
const PATH_BYTES: usize = libc::PATH_MAX as usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Writing {
    Append,
    /// It may write anywhere, or nothing at all.
    Update,
    /// It empties the file, or puts another in its place.
    Replace,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FileStamp {
    /// Of its last change, in nanoseconds since 1970.
    pub date: i64,
    pub bytes: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct WrittenFile {
    /// Absolute, but perhaps through symbolic links.
    pub path: PathBuf,
    pub writing: Writing,
    pub before: Option<FileStamp>,
}

impl FileStamp {
    pub fn of(found: &fs::Metadata) -> Self {
        Self { date: found.ctime().wrapping_mul(1_000_000_000).wrapping_add(found.ctime_nsec()), bytes: found.len() }
    }
}

impl WrittenFile {
    /// All the entries in the folder `run`. The lists are removed.
    pub fn take_all(run: &Path) -> Vec<Self> {
        let lists = fs::read_dir(run).into_iter().flatten().flatten();
        let mut all = Vec::new();
        for list in lists.filter(|entry| entry.file_name().as_bytes().starts_with(PREFIX.as_bytes())) {
            all.extend(fs::read(list.path()).unwrap_or_default().split(|&byte| byte == 0).filter_map(Self::parse));
            fs::remove_file(list.path()).ok();
        }
        all
    }

    fn parse(entry: &[u8]) -> Option<Self> {
        let mut fields = entry.splitn(4, |&byte| byte == b' ');
        let mut number = || str::from_utf8(fields.next()?).ok()?.parse::<i64>().ok();
        let writing = *[Writing::Append, Writing::Update, Writing::Replace].get(number()? as usize)?;
        let (bytes, date) = (u64::try_from(number()?).ok(), number()?);
        let before = bytes.map(|bytes| FileStamp { date, bytes });
        Some(Self { path: OsStr::from_bytes(fields.next()?).into(), writing, before })
    }

    /// Adds an entry for `name` in the folder `descriptor`. A signal handler may write a file, so this takes no
    /// lock and no memory from the heap. It changes `errno`, and calls functions that this library exports.
    pub fn note(descriptor: c_int, name: &[u8], writing: Writing) -> Option<()> {
        /// The digests of recent entries, since a program may open its log for every line.
        static RECENT: [AtomicU64; 1024] = [const { AtomicU64::new(0) }; 1024];
        let mut buffer = [0; PATH_BYTES];
        // SAFETY: the name ends in a zero, and so does a value that is found.
        let run =
            unsafe { CStr::from_ptr(libc::getenv(spell(&mut buffer, &[RUN_VARIABLE.as_bytes()])?.as_ptr()).as_ref()?) };
        let path = absolute(descriptor, name, &mut buffer)?;
        let text = path.to_bytes();
        let is_in = |folder: &[u8]| text.strip_prefix(folder).is_some_and(|rest| rest.starts_with(b"/"));
        let digest = xxh3_64_with_seed(text, writing as u64);
        if is_in(b"/dev") && !is_in(b"/dev/shm")
            || is_in(run.to_bytes())
            || RECENT[digest as usize % RECENT.len()].swap(digest, Ordering::Relaxed) == digest
        {
            return None;
        }
        let (mut list, mut fields) = ([0; PATH_BYTES], Cursor::new([0; 64]));
        // SAFETY: zeros are valid for both structs, the paths end in zeros, and the lengths are those of the slices.
        unsafe {
            let (mut found, mut system): (libc::stat, libc::utsname) = (mem::zeroed(), mem::zeroed());
            let bytes = if libc::stat(path.as_ptr(), &mut found) == 0 { found.st_size } else { -1 };
            let date = found.st_ctime.wrapping_mul(1_000_000_000).wrapping_add(found.st_ctime_nsec);
            write!(fields, "{} {bytes} {date} ", writing as u8).ok()?;
            libc::uname(&mut system);
            let host = CStr::from_ptr(system.nodename.as_ptr()).to_bytes();
            let list = spell(&mut list, &[run.to_bytes(), b"/", PREFIX.as_bytes(), host])?;
            let flags = libc::O_WRONLY | libc::O_APPEND | libc::O_CREAT | libc::O_CLOEXEC;
            let file = Some(libc::open(list.as_ptr(), flags, 0o666)).filter(|&file| file >= 0)?;
            let parts = [&fields.get_ref()[..fields.position() as usize], path.to_bytes_with_nul()];
            let parts =
                parts.map(|part| libc::iovec { iov_base: part.as_ptr().cast_mut().cast(), iov_len: part.len() });
            libc::writev(file, parts.as_ptr(), 2);
            libc::close(file);
        }
        Some(())
    }
}

fn absolute<'a>(descriptor: c_int, name: &[u8], buffer: &'a mut [u8; PATH_BYTES]) -> Option<&'a CStr> {
    if name.starts_with(b"/") {
        return spell(buffer, &[name]);
    }
    let mut link = Cursor::new([0; 32]);
    if descriptor == libc::AT_FDCWD {
        write!(link, "/proc/self/cwd")
    } else {
        write!(link, "/proc/self/fd/{descriptor}")
    }
    .ok()?;
    // SAFETY: the link's name ends in a zero, and the length is that of the buffer.
    let length = unsafe { libc::readlink(link.get_ref().as_ptr().cast(), buffer.as_mut_ptr().cast(), buffer.len()) };
    let separator: &[u8] = if name.is_empty() { b"" } else { b"/" };
    spell(buffer.get_mut(usize::try_from(length).ok()?..)?, &[separator, name])?;
    CStr::from_bytes_until_nul(buffer).ok()
}

/// `None` if the parts do not fit.
fn spell<'a>(buffer: &'a mut [u8], parts: &[&[u8]]) -> Option<&'a CStr> {
    let mut rest = &mut *buffer;
    parts.iter().chain([&&[0][..]]).try_for_each(|part| rest.write_all(part)).ok()?;
    CStr::from_bytes_until_nul(buffer).ok()
}
