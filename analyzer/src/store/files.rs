//! The small files of a run folder, which readers and writers may use at the same time.

use crate::Error;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::fs::{self, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use tempfile::NamedTempFile;

/// A JSON object with a `format` field.
pub(crate) trait Versioned: DeserializeOwned {
    const FORMAT: u32;
}

/// The format is read first, since a newer file may not fit the type at all.
pub(crate) fn read_json<T: Versioned>(path: &Path) -> Result<T, Error> {
    #[derive(Deserialize)]
    struct Format {
        format: u32,
    }
    let unreadable = |cause: io::Error| Error::Io { path: path.to_owned(), cause };
    let bytes = fs::read(path).map_err(unreadable)?;
    match serde_json::from_slice(&bytes) {
        Ok(Format { format }) if format > T::FORMAT => Err(Error::NewerFormat { path: path.to_owned(), found: format }),
        Ok(_) => serde_json::from_slice(&bytes).map_err(|cause| unreadable(cause.into())),
        Err(cause) => Err(unreadable(cause.into())),
    }
}

/// What an experiment stored at `path`, if one did.
pub(crate) fn read_findings<T: Versioned>(path: &Path) -> Result<Option<T>, Error> {
    match read_json(path) {
        Err(Error::Io { cause, .. }) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        Err(Error::Io { path, cause }) => Err(Error::Findings { path, cause }),
        result => result.map(Some),
    }
}

pub(crate) fn write_json(path: &Path, value: &impl Serialize) -> Result<(), Error> {
    let write = || replace(path, &serde_json::to_vec_pretty(value)?);
    write().map_err(|cause| Error::Unwritable { path: path.to_owned(), cause })
}

/// A reader sees the old contents or the new, never a part.
pub fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    draft(path, contents)?.persist(path)?;
    Ok(())
}

/// Of several writers at once the first wins, and a reader never sees a part.
pub fn write_unless_present(path: &Path, contents: &[u8]) -> io::Result<()> {
    if path.exists() {
        return Ok(());
    }
    match draft(path, contents)?.persist_noclobber(path) {
        Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => Err(failure.error),
        _ => Ok(()),
    }
}

fn draft(path: &Path, contents: &[u8]) -> io::Result<NamedTempFile> {
    let folder = path.parent().unwrap_or(path);
    // The umask narrows this, as for any other new file.
    let mut draft = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    draft.as_file_mut().write_all(contents)?;
    Ok(draft)
}
