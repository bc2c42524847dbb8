//! Finds the file that describes a module, in the places where GDB looks.

use super::stack::{Module, hexadecimal};
use memmap2::{Mmap, MmapOptions};
use object::Object;
use std::env;
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

pub(super) struct DebugFolders {
    /// Where debug packages install.
    system: PathBuf,
    /// Where debuginfod's clients keep what they have downloaded.
    downloads: Option<PathBuf>,
}

impl DebugFolders {
    pub fn of_this_machine() -> Self {
        let named = |variable: &str| env::var_os(variable).filter(|it| !it.is_empty()).map(PathBuf::from);
        let cache = || named("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
        let downloads = named("DEBUGINFOD_CACHE_PATH").or_else(|| Some(cache()?.join("debuginfod_client")));
        Self { system: "/usr/lib/debug".into(), downloads }
    }

    /// Where the debug file of a build may be.
    fn paths(&self, build_id: &[u8]) -> impl Iterator<Item = PathBuf> {
        let name = hexadecimal(build_id);
        let installed =
            name.split_at_checked(2).map(|(first, rest)| self.system.join(format!(".build-id/{first}/{rest}.debug")));
        installed.into_iter().chain(self.downloads.iter().map(move |folder| folder.join(&name).join("debuginfo")))
    }
}

/// A module itself or its separate debug file, known to be of the build that ran.
pub(super) struct DebugFile {
    pub path: PathBuf,
    /// Without lines, there are only symbol tables.
    pub has_lines: bool,
    /// Holds what `dwz` moved out of several debug files.
    pub supplement: Option<PathBuf>,
    pub modified: SystemTime,
}

impl DebugFile {
    /// A module without a build id counts as the one that ran unless it changed after `run_start`.
    pub fn find(module: &Module, run_start: SystemTime, folders: &DebugFolders) -> Option<Self> {
        let open = |path: &Path| Elf::open(path).filter(|elf| elf.build_id == module.build_id);
        let itself = open(Path::new(&module.path)).filter(|elf| !elf.build_id.is_empty() || elf.modified <= run_start);
        let separate = || {
            let by_id = folders.paths(&module.build_id).filter_map(|path| open(&path)).find(|elf| elf.has_lines);
            by_id.or_else(|| itself.as_ref()?.follow_debug_link(&folders.system))
        };
        let separate = if itself.as_ref().is_some_and(|elf| elf.has_lines) { None } else { separate() };
        let elf = separate.or(itself)?;
        let supplement = elf.find_supplement(folders);
        Some(Self { path: elf.path, has_lines: elf.has_lines, supplement, modified: elf.modified })
    }
}

struct Elf {
    path: PathBuf,
    bytes: Mmap,
    modified: SystemTime,
    build_id: Vec<u8>,
    has_lines: bool,
    /// A file name and the CRC-32 of that file.
    debug_link: Option<(PathBuf, u32)>,
    /// A path and a build id.
    supplement_link: Option<(PathBuf, Vec<u8>)>,
}

impl Elf {
    fn open(path: &Path) -> Option<Self> {
        // Opening a pipe would block.
        let modified = path.metadata().ok().filter(|metadata| metadata.is_file())?.modified().ok()?;
        // SAFETY: the map is only read, and briefly. Linkers replace a file and do not write into it.
        let bytes = unsafe { MmapOptions::new().map_copy_read_only(&File::open(path).ok()?) }.ok()?;
        let object = object::File::parse(&*bytes).ok()?;
        let as_path = |name| PathBuf::from(OsStr::from_bytes(name));
        let build_id = object.build_id().ok()?.unwrap_or_default().to_vec();
        let has_lines = object.section_by_name(".debug_line").is_some();
        let debug_link = object.gnu_debuglink().ok().flatten().map(|(name, crc)| (as_path(name), crc));
        let supplement_link = object.gnu_debugaltlink().ok().flatten().map(|(name, id)| (as_path(name), id.to_vec()));
        Some(Self {
            path: path.canonicalize().ok()?,
            bytes,
            modified,
            build_id,
            has_lines,
            debug_link,
            supplement_link,
        })
    }

    fn follow_debug_link(&self, debug_folder: &Path) -> Option<Self> {
        let (name, crc) = self.debug_link.as_ref()?;
        let folder = self.path.parent()?;
        let same_build = |elf: &Self| {
            if self.build_id.is_empty() { crc32fast::hash(&elf.bytes) == *crc } else { elf.build_id == self.build_id }
        };
        [folder.to_owned(), folder.join(".debug"), debug_folder.join(folder.strip_prefix("/").ok()?)]
            .iter()
            .filter_map(|folder| Self::open(&folder.join(name)))
            .find(|elf| elf.has_lines && same_build(elf))
    }

    fn find_supplement(&self, folders: &DebugFolders) -> Option<PathBuf> {
        let (path, build_id) = self.supplement_link.as_ref()?;
        [self.path.parent()?.join(path)]
            .into_iter()
            .chain(folders.paths(build_id))
            .find(|path| Self::open(path).is_some_and(|elf| elf.build_id == *build_id))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::process::Command;

    #[test]
    fn a_debug_file_is_found_by_build_id_even_when_its_module_is_gone() {
        let folder = tempfile::tempdir().unwrap();
        let script = "mkdir -p .build-id/ab; echo 'int main() {}' > app.c
                      gcc -g -Wl,--build-id=0xabcdef01 app.c -o .build-id/ab/cdef01.debug
                      cp .build-id/ab/cdef01.debug .build-id/ab/cdef02.debug
                      mkdir abcdef03; gcc -g -Wl,--build-id=0xabcdef03 app.c -o abcdef03/debuginfo";
        assert!(Command::new("sh").args(["-ec", script]).current_dir(&folder).status().unwrap().success());
        let find = |last| {
            let module = racetrace_trace::Module { path: "gone".to_owned(), build_id: vec![0xab, 0xcd, 0xef, last] };
            let folders = DebugFolders { system: folder.path().into(), downloads: Some(folder.path().into()) };
            DebugFile::find(&Module::new(&module, 0), SystemTime::now(), &folders)
        };
        assert!(find(1).unwrap().has_lines && find(3).unwrap().has_lines);
        assert!(find(2).is_none());
    }
}
