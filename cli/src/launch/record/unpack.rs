//! Puts the recorder, which this binary carries, where every rank can load it.

use anyhow::{Context, Result, ensure};
use racetrace_analyzer::store::files::{replace, write_unless_present};
use rustix::fs::{StatVfsMountFlags, statvfs};
use rustix::process::geteuid;
use std::env;
use std::fs::{self, DirBuilder};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use xxhash_rust::xxh64::xxh64;

static LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/librecorder.so"));

/// Returns the library's path. The best place is beside the runs, which every node sees; next comes
/// the user's cache, which on most clusters they see too; last is a folder that only this node has.
pub fn unpack(beside_runs: &Path) -> Result<PathBuf> {
    unpack_in(beside_runs).or_else(|error| {
        cache_folder()
            .and_then(|cache| unpack_in(&cache).ok())
            .or_else(|| unpack_in(&own_temporary_folder()?).ok())
            .ok_or(error)
            .with_context(|| format!("cannot put the recorder in {}", beside_runs.display()))
    })
}

/// It may not exist yet.
pub fn cache_folder() -> Option<PathBuf> {
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|cache| cache.is_absolute());
    Some(cache.or_else(|| Some(env::home_dir()?.join(".cache")))?.join("racetrace"))
}

fn unpack_in(folder: &Path) -> Result<PathBuf> {
    ensure!(is_plain(folder), "its path has a space or punctuation; set XDG_CACHE_HOME to a path with neither");
    fs::create_dir_all(folder)?;
    ensure!(allows_code(folder), "it is mounted noexec; set XDG_CACHE_HOME to a folder that allows execution");
    // The name depends on the contents, so another version never changes a file in use.
    let path = folder.join(format!("librecorder-{:016x}.so", xxh64(LIBRARY, 0)));
    write_unless_present(&path, LIBRARY)?;
    if fs::read(&path)? != LIBRARY {
        replace(&path, LIBRARY)?;
    }
    Ok(path)
}

/// The loader splits `LD_PRELOAD` at spaces and colons, and Open MPI hands a path to a shell unquoted.
fn is_plain(path: &Path) -> bool {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"/._-+@".contains(byte) || !byte.is_ascii();
    path.is_absolute() && path.as_os_str().as_bytes().iter().all(is_plain)
}

/// Scratch file systems are often mounted `noexec`.
fn allows_code(folder: &Path) -> bool {
    statvfs(folder).is_ok_and(|mount| !mount.f_flag.contains(StatVfsMountFlags::NOEXEC))
}

/// It may not exist, or be someone else's.
pub fn temporary_folder() -> PathBuf {
    PathBuf::from(format!("/tmp/racetrace-{}", geteuid().as_raw()))
}

/// Anyone can make a folder of this name, so it counts only if it is the user's alone.
pub fn own_temporary_folder() -> Option<PathBuf> {
    let folder = temporary_folder();
    DirBuilder::new().recursive(true).mode(0o700).create(&folder).ok()?;
    let found = fs::symlink_metadata(&folder).ok()?;
    (found.is_dir() && found.uid() == geteuid().as_raw() && found.mode() & 0o077 == 0).then_some(folder)
}
