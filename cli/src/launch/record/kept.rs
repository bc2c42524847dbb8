//! Where in a run's folder the files that it wrote are kept.

use std::fs::{self, File, Permissions};
use std::io::{self, Seek, SeekFrom};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// What the run wrote.
pub const WRITTEN: &str = "files";
/// The earlier state of files that the user has changed since the run was killed.
pub const EARLIER: &str = "earlier";

pub struct Kept<'a> {
    pub run: &'a Path,
    /// The directory in which the command ran.
    pub directory: &'a Path,
}

impl Kept<'_> {
    /// `KIND/RELATIVE-PATH`, or `KIND-elsewhere/ABSOLUTE-PATH` for a file outside the directory. Its folder is made.
    pub fn place(&self, kind: &str, path: &Path) -> io::Result<PathBuf> {
        let place = match path.strip_prefix(self.directory) {
            Ok(relative) => self.run.join(kind).join(relative),
            Err(_) => self.run.join(format!("{kind}-elsewhere")).join(path.strip_prefix("/").unwrap_or(path)),
        };
        place.parent().map_or(Ok(()), fs::create_dir_all).map(|()| place)
    }

    /// Moves a file that the run made.
    pub fn take(&self, path: &Path) -> io::Result<()> {
        let (place, mode) = (self.place(WRITTEN, path)?, kept_mode(path)?);
        fs::set_permissions(path, Permissions::from_mode(mode)).ok();
        fs::rename(path, place).or_else(|_| self.copy(path, 0))
    }

    /// Copies a file from byte `start` on, unless it has been kept already.
    pub fn copy(&self, path: &Path, start: u64) -> io::Result<()> {
        let place = self.place(WRITTEN, path)?;
        if place.exists() {
            return Ok(());
        }
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(start))?;
        let mut copy = File::options().write(true).create_new(true).mode(kept_mode(path)?).open(&place)?;
        io::copy(&mut file, &mut copy).map(drop).inspect_err(|_| drop(fs::remove_file(&place)))
    }
}

/// No more open to others than the file is, and such that its owner can copy the run.
fn kept_mode(path: &Path) -> io::Result<u32> {
    Ok(path.metadata()?.mode() & 0o777 | 0o600)
}
