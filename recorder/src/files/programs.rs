//! Tells the programs that would not load this library, and so would change files unseen.

use std::env;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

/// The starts of the names of the system's own helpers, which `ldd`, Python's `ctypes` and `ssh` run.
const HARMLESS: [&str; 4] = ["ldconfig", "ld-linux", "ld-2.", "ssh-keysign"];
/// The kernel follows this many `#!` lines.
const MOST_INTERPRETERS: usize = 4;

/// In words that follow the program's name. A file that cannot be run has no reason.
pub fn why_unprotected(program: &Path) -> Option<&'static str> {
    let mut program = program.to_owned();
    for _ in 0..=MOST_INTERPRETERS {
        let found = fs::metadata(&program).ok().filter(|found| found.is_file() && found.mode() & 0o111 != 0)?;
        if HARMLESS.iter().any(|name| program.file_name().is_some_and(|it| it.as_bytes().starts_with(name.as_bytes())))
        {
            return None;
        }
        let (file, mut start) = (File::open(&program).ok(), [0; 256]);
        file.as_ref().and_then(|file| file.read_at(&mut start, 0).ok());
        if let Some(line) = start.strip_prefix(b"#!") {
            let interpreter = line.trim_ascii_start().split(|byte| byte.is_ascii_whitespace() || *byte == 0).next()?;
            program = OsStr::from_bytes(interpreter).into();
            continue;
        }
        // SAFETY: the calls have no preconditions.
        let (user, group) = unsafe { (libc::getuid(), libc::getgid()) };
        let sets = |bit| found.mode() & bit != 0;
        if sets(libc::S_ISUID) && found.uid() != user || sets(libc::S_ISGID) && found.gid() != group {
            return Some("runs as another user or group");
        }
        return match start {
            [0x7f, b'E', b'L', b'F', libc::ELFCLASS32, ..] => Some("is a 32-bit program"),
            [0x7f, b'E', b'L', b'F', ..] => is_static(&file?, &start)?.then_some("is statically linked"),
            _ => None,
        };
    }
    None
}

/// A program that names no loader is static. A library names none either, but has no entry point.
fn is_static(file: &File, header: &[u8; 256]) -> Option<bool> {
    let word = |at: usize| header.get(at..)?.first_chunk().copied().map(u64::from_ne_bytes);
    let half = |at: usize| header.get(at..)?.first_chunk().copied().map(u16::from_ne_bytes).map(u64::from);
    let (entry_point, table, entry_size, entries) = (word(24)?, word(32)?, half(54)?, half(56)?);
    for index in 0..entries {
        let mut kind = [0; 4];
        file.read_exact_at(&mut kind, table.checked_add(index * entry_size)?).ok()?;
        if u32::from_ne_bytes(kind) == libc::PT_INTERP {
            return Some(false);
        }
    }
    Some(entry_point != 0)
}

/// The file that `execvp` would run in `directory`.
pub fn find_on_path(name: &Path, directory: &Path) -> Option<PathBuf> {
    if name.as_os_str().as_bytes().contains(&b'/') {
        return Some(directory.join(name));
    }
    let folders = env::var_os("PATH").unwrap_or("/bin:/usr/bin".into());
    let mut candidates = env::split_paths(&folders).map(|folder| directory.join(folder).join(name));
    candidates.find(|path| path.metadata().is_ok_and(|found| found.is_file() && found.mode() & 0o111 != 0))
}
