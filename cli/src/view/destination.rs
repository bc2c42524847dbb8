//! Writes a report, export or figure to the path that the user named: whole, or not at all.

use crate::view::text;
use anyhow::{Context, Result};
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind, IsTerminal, Seek, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{self, Path, PathBuf};

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

/// If `contents` fails or the process dies, a file at `path` stays as it was. A pipe or device gets the bytes as they come.
pub fn write(path: &Path, contents: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let write = || {
        if let Some(file) = regular_file(path)? {
            return replace(&file, contents);
        }
        // Appending keeps what a shell's `>>` has left behind /dev/stdout.
        let mut stream = File::options().append(true).open(path)?;
        let is_terminal = stream.is_terminal();
        contents(&mut text::Guarded::new(&mut stream, is_terminal))
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Prints the path of what was written, unless that went to standard output itself.
pub fn announce(path: &Path) -> io::Result<()> {
    let identity = |metadata: io::Result<Metadata>| metadata.ok().map(|it| (it.dev(), it.ino()));
    let stdout = io::stdout().as_fd().try_clone_to_owned().and_then(|stdout| File::from(stdout).metadata());
    if identity(stdout).is_some_and(|stdout| Some(stdout) == identity(fs::metadata(path))) {
        return Ok(());
    }
    writeln!(io::stdout(), "{}", text::printable(&path.to_string_lossy()))
}

/// Where the links at `path` lead, if that is a regular file or nothing yet. `None` for a file that is
/// named by its descriptor, as by /dev/stdout: whoever opened it would not see a new one.
fn regular_file(path: &Path) -> io::Result<Option<PathBuf>> {
    let mut path = path::absolute(path)?;
    for _ in 0..MOST_LINKS {
        let folder = path.parent().unwrap_or(&path).canonicalize()?;
        match fs::symlink_metadata(&path) {
            Ok(found) if found.is_symlink() && !folder.starts_with("/proc") => path = folder.join(path.read_link()?),
            Ok(found) => return Ok(found.is_file().then_some(path)),
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Some(path)),
            Err(error) => return Err(error),
        }
    }
    Err(io::Error::from_raw_os_error(libc::ELOOP))
}

fn replace(path: &Path, contents: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    // A rename alone would replace a file that is write-protected.
    let existing = match File::options().write(true).open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        opened => Some(opened?),
    };
    let folder = path.parent().unwrap_or(path);
    // A file without a name leaves nothing behind, however the process ends.
    let mut spool = match tempfile::tempfile_in(folder) {
        Err(error) if existing.is_some() && is_fixed_in_place(&error) => tempfile::tempfile()?,
        made => made?,
    };
    contents(&mut spool)?;
    match (rename_copy(&mut spool, path, existing.as_ref()), existing) {
        (Err(error), Some(mut existing)) if is_fixed_in_place(&error) => {
            spool.rewind()?;
            let length = io::copy(&mut spool, &mut existing)?;
            Ok(existing.set_len(length)?)
        }
        (renamed, _) => Ok(renamed?),
    }
}

fn rename_copy(spool: &mut File, path: &Path, existing: Option<&File>) -> io::Result<()> {
    let mut builder = tempfile::Builder::new();
    // The umask narrows this, as for any other new file.
    let mut draft = builder.permissions(Permissions::from_mode(0o666)).tempfile_in(path.parent().unwrap_or(path))?;
    if let Some(old) = existing.map(File::metadata).transpose()? {
        // Only root may give a file away, and some file systems have no owners or modes.
        fchown(&draft, Some(old.uid()), Some(old.gid())).or_else(|_| fchown(&draft, None, Some(old.gid()))).ok();
        draft.as_file().set_permissions(old.permissions()).ok();
    }
    spool.rewind()?;
    io::copy(spool, draft.as_file_mut())?;
    // A network file system may tell of a full disk only now.
    draft.as_file().sync_data()?;
    draft.persist(path)?;
    Ok(())
}

/// The file may be written but not replaced: its folder is protected, or it is a mount of its own.
fn is_fixed_in_place(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem | ErrorKind::ResourceBusy)
}

#[cfg(test)]
mod tests {
    use super::*;
    use anyhow::bail;
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::symlink;

    fn put(path: &Path, text: &str) {
        write(path, |out| Ok(out.write_all(text.as_bytes())?)).unwrap();
    }

    #[test]
    fn a_failure_keeps_the_old_file_and_leaves_no_draft() {
        let folder = tempfile::tempdir().unwrap();
        put(&folder.path().join("old"), "kept");
        for name in ["old", "new"] {
            let failed = write(&folder.path().join(name), |out| {
                out.write_all(b"half")?;
                bail!("the disk is full")
            });
            assert!(format!("{:#}", failed.unwrap_err()).ends_with(&format!("{name}: the disk is full")));
        }
        assert_eq!(fs::read_to_string(folder.path().join("old")).unwrap(), "kept");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }

    #[test]
    fn a_link_stays_a_link_and_its_file_keeps_its_mode() {
        let folder = tempfile::tempdir().unwrap();
        let [link, file] = ["link", "file"].map(|name| folder.path().join(name));
        symlink("file", &link).unwrap();
        put(&link, "the first");
        fs::set_permissions(&file, Permissions::from_mode(0o640)).unwrap();
        put(&link, "second");
        assert!(link.is_symlink());
        assert_eq!(fs::read_to_string(&file).unwrap(), "second");
        assert_eq!(file.metadata().unwrap().mode() & 0o777, 0o640);
    }

    #[test]
    fn a_file_that_is_named_by_its_descriptor_is_added_to() {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(b"log, ").unwrap();
        put(Path::new(&format!("/dev/fd/{}", file.as_raw_fd())), "export");
        file.rewind().unwrap();
        assert_eq!(io::read_to_string(file).unwrap(), "log, export");
    }
}
