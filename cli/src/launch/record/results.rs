//! Lists the files that a run has written, with a digest of each and a copy of those that are text.

use super::kept::{Kept, WRITTEN};
use crate::launch::slurm;
use anyhow::{Context, Result};
use racetrace_analyzer::store::{ResultFile, Results};
use racetrace_recorder::files::{FileStamp, Scope, Writing, WrittenFile};
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use walkdir::WalkDir;
use xxhash_rust::xxh3::Xxh3;

/// The most that is copied of one file, and of all the files of a run.
const MOST_FILE_BYTES: u64 = 32 << 20;
const MOST_RUN_BYTES: u64 = 128 << 20;
/// Tools keep caches and profiles here, which are no results. The first run writes them and later ones do not.
const CACHES: [&str; 7] = ["__pycache__", ".cache", ".config", ".nv", ".julia", ".ssh", "gmon.out"];
const CACHE_EXTENSIONS: [&str; 3] = ["gcda", "profraw", "pyc"];

/// For a file that the user names, in case it is written where the recorder does not see.
pub fn before_the_run(path: PathBuf) -> WrittenFile {
    WrittenFile { before: path.metadata().ok().map(|found| FileStamp::of(&found)), path, writing: Writing::Update }
}

/// Call it when the run in the folder `run` has ended. It was `started` at this date, in `directory`.
pub fn store(run: &Path, directory: &Path, named: Vec<WrittenFile>, started: u64) -> Result<()> {
    let directory = &directory.canonicalize().unwrap_or(directory.to_owned());
    let (scope, kept) = (Scope::new(directory, None), Kept { run, directory });
    let mut written: BTreeMap<PathBuf, (Writing, Option<FileStamp>)> = BTreeMap::new();
    let mut appenders: BTreeMap<PathBuf, u32> = BTreeMap::new();
    let noted = WrittenFile::take_all(run).into_iter().flat_map(|file| with_fields_filled_in(file, started));
    for WrittenFile { path, writing, before } in noted.chain(named) {
        // A folder that was renamed into place brings its files.
        let depth = if writing == Writing::Replace { usize::MAX } else { 0 };
        let found = path.canonicalize().into_iter().flat_map(|path| WalkDir::new(path).max_depth(depth)).flatten();
        for path in found.filter(|it| it.file_type().is_file()).map(walkdir::DirEntry::into_path) {
            *appenders.entry(path.clone()).or_default() += u32::from(writing == Writing::Append);
            let known = written.entry(path).or_insert((writing, before));
            *known = (known.0.max(writing), known.1.min(before));
        }
    }
    written.retain(|path, _| {
        scope.covers(path) && !path.starts_with(run) && !is_cache(path.strip_prefix(directory).unwrap_or(path))
    });

    let (mut files, mut room) = (BTreeMap::new(), MOST_RUN_BYTES);
    for (path, (writing, before)) in written {
        // It may have been removed since, or be closed to its own writer.
        let Ok((now, file)) = File::open(&path).and_then(|file| Ok((FileStamp::of(&file.metadata()?), file))) else {
            continue;
        };
        // Fortran opens its input for writing too.
        if writing == Writing::Update && before == Some(now) && now.bytes > 0 {
            continue;
        }
        let is_appended = writing == Writing::Append;
        let start = before.filter(|before| is_appended && before.bytes <= now.bytes).map_or(0, |before| before.bytes);
        let (digest, is_text) =
            read(file, start).with_context(|| format!("cannot read the result {}", path.display()))?;
        let fits = is_text && now.bytes - start <= MOST_FILE_BYTES.min(room);
        // Without room for a copy, the digest still tells whether runs agree.
        let copy = fits.then(|| kept.copy(&path, start).and_then(|()| kept.place(WRITTEN, &path)).ok()).flatten();
        room -= if copy.is_some() { now.bytes - start } else { 0 };
        let copy = copy.and_then(|copy| Some(copy.strip_prefix(run).ok()?.to_str()?.into()));
        let name = path.strip_prefix(directory).unwrap_or(&path).to_string_lossy().into_owned();
        files.insert(
            name,
            ResultFile { digest, copy, is_new: before.is_none(), is_appended, is_shared: appenders[&path] > 1 },
        );
    }
    Ok(if files.is_empty() { Ok(()) } else { Results::write(run, files) }?)
}

/// Of a name that `srun` was given, the files that its daemons have written since the run `started`.
fn with_fields_filled_in(file: WrittenFile, started: u64) -> Vec<WrittenFile> {
    let Some(pattern) = file.path.to_str().filter(|name| name.contains('%') && !file.path.exists()) else {
        return vec![file];
    };
    let is_fresh = |path: &PathBuf| {
        path.metadata().is_ok_and(|found| found.is_file() && FileStamp::of(&found).date >= started as i64)
    };
    slurm::files_named(pattern).into_iter().filter(is_fresh).map(|path| WrittenFile { path, ..file.clone() }).collect()
}

fn is_cache(path: &Path) -> bool {
    path.iter().any(|part| CACHES.iter().any(|cache| part == *cache))
        || path.extension().is_some_and(|extension| CACHE_EXTENSIONS.iter().any(|it| extension == *it))
}

/// The digest of a file from byte `start` on, and whether that is text.
fn read(mut file: File, start: u64) -> io::Result<(u64, bool)> {
    file.seek(SeekFrom::Start(start))?;
    let (mut file, mut digest, mut is_text) = (BufReader::with_capacity(1 << 16, file), Xxh3::new(), true);
    while let chunk @ [_, ..] = file.fill_buf()? {
        digest.update(chunk);
        is_text = is_text && !chunk.contains(&0);
        let length = chunk.len();
        file.consume(length);
    }
    Ok((digest.digest(), is_text))
}
