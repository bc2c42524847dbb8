//! Turns the ways in which a call names a file into one absolute path.

use std::ffi::{OsStr, c_int};
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// The kernel gives up after as many.
const MOST_LINKS: usize = 40;

#[derive(Clone, Copy)]
pub struct Location<'a> {
    /// What a relative path starts from, or `AT_FDCWD`.
    pub descriptor: c_int,
    /// If it is empty, the descriptor's own file is meant.
    pub path: &'a OsStr,
    /// Whether a symbolic link at the end stands for its target.
    pub follows: bool,
}

impl Location<'_> {
    /// The path as it would be given without a descriptor.
    pub fn spelled(self) -> PathBuf {
        let start = || PathBuf::from(format!("/proc/self/fd/{}", self.descriptor));
        match self.descriptor {
            libc::AT_FDCWD => self.path.into(),
            _ if self.path.is_empty() => start(),
            _ => start().join(self.path),
        }
    }

    /// The path with no symbolic link before its last part, or `None` if the call cannot reach it either.
    pub fn resolve(self) -> io::Result<Option<PathBuf>> {
        let text = self.path.as_bytes();
        let follows = self.follows || text.is_empty() || text.ends_with(b"/") || text.ends_with(b"/.");
        let mut path = self.spelled();
        for _ in 0..MOST_LINKS {
            let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else { return canonical(&path) };
            let Some(parent) = canonical(&Path::new(".").join(parent))? else { return Ok(None) };
            let whole = parent.join(name);
            match fs::read_link(&whole) {
                Ok(target) if follows => path = parent.join(target),
                // A name that is too long for its file system fails by itself, unlike a path that we made long.
                Err(error) if error.kind() == ErrorKind::InvalidFilename && name.len() > 255 => return Ok(None),
                _ => return Ok(Some(whole)),
            }
        }
        Ok(None)
    }
}

fn canonical(folder: &Path) -> io::Result<Option<PathBuf>> {
    // A folder that has been removed can still be reached, but nothing can be made in it.
    let is_reachable = || !folder.as_os_str().is_empty() && folder.join(".").exists();
    match folder.canonicalize() {
        Ok(path) => Ok(Some(path)),
        Err(error) if error.kind() != ErrorKind::NotFound && is_reachable() => Err(error),
        Err(_) => Ok(None),
    }
}
