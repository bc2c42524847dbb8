//! A file in the user's cache that names a journal, so that a command in any directory finds it, or misses it.

use crate::launch::record;
use racetrace_recorder::files::Origin;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// In the journal: the file that names its pointer.
const POINTER: &str = "pointer";

pub struct Pointer {
    path: PathBuf,
    pub journal: PathBuf,
    /// Where the command ran.
    directory: PathBuf,
    host: PathBuf,
}

impl Pointer {
    pub fn write(journal: &Path, directory: &Path) {
        let text = [journal.as_os_str(), directory.as_os_str(), Origin::this_host().as_ref()].join(OsStr::new("\0"));
        let write = |folder: PathBuf| {
            let pointer = folder.join(journal.file_name()?);
            fs::write(journal.join(POINTER), pointer.as_os_str().as_bytes()).ok()?;
            fs::create_dir_all(folder).and_then(|()| fs::write(pointer, text.as_bytes())).ok()
        };
        record::cache_folder().and_then(write).or_else(|| write(record::own_temporary_folder()?));
    }

    pub fn read(path: PathBuf) -> Option<Self> {
        let text = fs::read(&path).ok()?;
        let mut fields = text.split(|&byte| byte == 0).map(|field| PathBuf::from(OsStr::from_bytes(field)));
        Some(Self { path, journal: fields.next()?, directory: fields.next()?, host: fields.next()? })
    }

    /// When the files are back, and before the journal goes: a pointer that outlasts it means a loss.
    pub fn remove_for(journal: &Path) {
        if let Ok(pointer) = fs::read(journal.join(POINTER)) {
            fs::remove_file(OsStr::from_bytes(&pointer)).ok();
        }
    }

    /// Tells, once, that the journal is gone although the files were never put back.
    pub fn loss(self) -> Option<String> {
        // On another node, a journal whose whole folder is out of sight may be on a local disk.
        let is_in_sight = self.host == Path::new(&Origin::this_host()) || self.journal.parent()?.exists();
        (is_in_sight && !self.journal.try_exists().ok()? && fs::remove_file(&self.path).is_ok()).then(|| {
            format!(
                "a replay in {} did not put your files back, and their originals in {} have since been deleted or \
                 moved; files that the command writes may be half-written, so check them",
                self.directory.display(),
                self.journal.display()
            )
        })
    }
}
