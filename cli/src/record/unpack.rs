//! Puts the recorder, which this binary carries, where every rank can load it.

use super::folder::{RunFolder, replace, write_unless_present};
use anyhow::{Context, Result};
use std::ffi::CString;
use std::fs::{self, DirBuilder};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::{env, io};
use xxhash_rust::xxh64::xxh64;

static LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/librecorder.so"));

/// A folder to unpack into. The best is beside the runs, which every node sees; next comes the
/// user's cache, which on most clusters they see too; last is a folder that only this node has.
pub fn place(run: &RunFolder) -> Result<PathBuf> {
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache")));
    let shared = [Some(run.private_folder()), cache.map(|cache| cache.join("racetrace"))];
    let usable = |folder: &PathBuf| is_plain(folder) && fs::create_dir_all(folder).is_ok() && allows_code(folder);
    shared.into_iter().flatten().find(usable).or_else(|| own_temporary_folder().filter(usable)).with_context(|| {
        format!(
            "the recorder cannot be loaded from {}: choose a folder that allows running code and has no space or \
             punctuation in its path, or set XDG_CACHE_HOME to one",
            run.private_folder().display()
        )
    })
}

/// The library's name depends on its contents, so another version never changes a file in use.
pub fn unpack_library(place: &Path) -> Result<PathBuf> {
    let path = place.join(format!("librecorder-{:016x}.so", xxh64(LIBRARY, 0)));
    let write = || -> io::Result<()> {
        write_unless_present(&path, LIBRARY)?;
        if fs::read(&path)? == LIBRARY { Ok(()) } else { replace(&path, LIBRARY) }
    };
    write().with_context(|| format!("cannot write {}", path.display()))?;
    Ok(path)
}

/// The loader splits `LD_PRELOAD` at spaces and colons, and Open MPI hands a path to a shell unquoted.
fn is_plain(path: &Path) -> bool {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"/._-+@".contains(byte) || !byte.is_ascii();
    path.is_absolute() && path.as_os_str().as_bytes().iter().all(is_plain)
}

/// Scratch file systems are often mounted `noexec`.
fn allows_code(folder: &Path) -> bool {
    let Ok(path) = CString::new(folder.as_os_str().as_bytes()) else { return false };
    let mut mount = MaybeUninit::uninit();
    // SAFETY: `path` ends in a NUL, and `mount` is read only after the call has filled it.
    unsafe {
        libc::statvfs(path.as_ptr(), mount.as_mut_ptr()) == 0 && mount.assume_init().f_flag & libc::ST_NOEXEC == 0
    }
}

/// Anyone can make a folder of this name, so it counts only if it is the user's alone.
fn own_temporary_folder() -> Option<PathBuf> {
    // SAFETY: the call has no preconditions.
    let user = unsafe { libc::geteuid() };
    let folder = PathBuf::from(format!("/tmp/racetrace-{user}"));
    DirBuilder::new().recursive(true).mode(0o700).create(&folder).ok()?;
    let found = fs::symlink_metadata(&folder).ok()?;
    (found.is_dir() && found.uid() == user && found.mode() & 0o077 == 0).then_some(folder)
}
