//! The folder of a run that is being made, and the files in it that the recorder does not write.

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use racetrace_analyzer::store::files::{replace, write_unless_present};
use racetrace_analyzer::store::{Manifest, STDERR, STDIN};
use racetrace_trace::{TraceName, read_header};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

/// Holds, beside the runs, all that is not a run.
const PRIVATE: &str = ".racetrace";
/// More than a manifest grows by when its run ends.
const MANIFEST_GROWTH: usize = 16 << 10;

#[derive(Clone, Debug)]
pub struct NewRun {
    /// Absolute.
    path: PathBuf,
}

impl NewRun {
    /// Makes the next of `run001`, `run002`, ... in `out`. Making a folder is atomic, so commands
    /// that share `out` never get the same one.
    pub fn claim(out: &Path) -> Result<Self> {
        let claim = || {
            fs::create_dir_all(out)?;
            let out = out.canonicalize()?;
            let number = |name: &OsStr| name.to_str()?.strip_prefix("run")?.parse::<u32>().ok();
            let last = fs::read_dir(&out)?.flatten().filter_map(|entry| number(&entry.file_name())).max();
            let mut next = u64::from(last.unwrap_or(0)) + 1;
            loop {
                let path = out.join(format!("run{next:03}"));
                match fs::create_dir(&path) {
                    Err(error) if error.kind() == ErrorKind::AlreadyExists => next += 1,
                    result => return result.map(|()| Self { path }),
                }
            }
        };
        ensure!(out.is_dir() || !out.exists(), "cannot record into {}: it is not a folder", out.display());
        ensure!(
            Manifest::read(out).ok().is_none_or(|manifest| manifest.command.is_empty()),
            "cannot record into {}: it is a run itself; name the folder that holds it",
            out.display()
        );
        claim().with_context(|| format!("cannot record into {}", out.display()))
    }

    /// The folder at `path`, which the ranks of one job all make at once.
    pub fn share(path: &Path) -> Result<Self> {
        let made = fs::create_dir_all(path).and_then(|()| path.canonicalize());
        Ok(Self { path: made.with_context(|| format!("cannot record into {}", path.display()))? })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn name(&self) -> &OsStr {
        self.path.file_name().unwrap_or_default()
    }

    /// The folder beside this one for files that all its runs share.
    pub fn private_folder(&self) -> PathBuf {
        self.path.with_file_name(PRIVATE)
    }

    pub fn create(&self, name: &str) -> Result<File> {
        File::create(self.path.join(name)).with_context(|| self.cannot_write(name))
    }

    /// Copies `input` into the run, and opens the copy.
    pub fn keep_input(&self, input: &Path) -> Result<File> {
        let unreadable = || format!("cannot read the input {}", input.display());
        let is_file = fs::metadata(input).with_context(unreadable)?.is_file();
        ensure!(
            is_file || input == Path::new("/dev/null"),
            "{}: every run reads it, so it must be a file",
            unreadable()
        );
        let mut original = File::open(input).with_context(unreadable)?;
        io::copy(&mut original, &mut self.create(STDIN)?).with_context(|| self.cannot_write(STDIN))?;
        Ok(File::open(self.path.join(STDIN))?)
    }

    pub fn write_manifest(&self, manifest: &Manifest) -> Result<()> {
        replace(&self.path.join(Manifest::FILE_NAME), &json(manifest)?)
            .with_context(|| self.cannot_write(Manifest::FILE_NAME))
    }

    pub fn write_manifest_unless_present(&self, manifest: &Manifest) -> Result<()> {
        write_unless_present(&self.path.join(Manifest::FILE_NAME), &json(manifest)?)
            .with_context(|| self.cannot_write(Manifest::FILE_NAME))
    }

    /// A nameless file. Dropping it frees room for the final manifest on a disk that the run filled.
    pub fn reserve_room_for(&self, manifest: &Manifest) -> Result<File> {
        let filler = vec![0xff; json(manifest)?.len() + MANIFEST_GROWTH];
        let reserve = tempfile::tempfile_in(&self.path).and_then(|mut file| file.write_all(&filler).map(|()| file));
        reserve.with_context(|| self.cannot_write(Manifest::FILE_NAME))
    }

    pub fn has_traces(&self) -> bool {
        self.traces().next().is_some()
    }

    pub fn mpi_library(&self) -> Option<String> {
        self.traces().sorted().find_map(|trace| read_header(&trace).ok()).map(|header| header.library)
    }

    /// The first line of standard error that has words in it: Open MPI starts with a rule.
    pub fn first_complaint(&self) -> Option<String> {
        let start = BufReader::new(File::open(self.path.join(STDERR)).ok()?.take(4096));
        let mut lines = start.lines().map_while(io::Result::ok).filter(|line| line.contains(char::is_alphabetic));
        let first = lines.next()?;
        // Python names its exception below the frames.
        let exception = first.starts_with("Traceback").then(|| lines.find(|line| !line.starts_with(' ')));
        let line = exception.flatten().unwrap_or(first);
        Some(line.trim().chars().take(200).collect())
    }

    /// Moves a run that recorded nothing to where analyses do not look.
    pub fn set_aside(self) -> Result<Self> {
        let set_aside = || {
            fs::create_dir_all(self.private_folder())?;
            let path = tempfile::Builder::new().prefix("unrecorded-").tempdir_in(self.private_folder())?.keep();
            fs::rename(&self.path, &path).map(|()| Self { path })
        };
        set_aside().with_context(|| format!("cannot move {} aside", self.path.display()))
    }

    /// For a run that could not start, whose own error is the one to report.
    pub fn remove(&self) {
        fs::remove_dir_all(&self.path).ok();
    }

    fn traces(&self) -> impl Iterator<Item = PathBuf> {
        let entries = fs::read_dir(&self.path).into_iter().flatten().flatten();
        entries
            .filter(|entry| entry.file_name().to_str().and_then(TraceName::parse).is_some())
            .map(|entry| entry.path())
    }

    fn cannot_write(&self, name: &str) -> String {
        format!("cannot write {}", self.path.join(name).display())
    }
}

fn json(manifest: &Manifest) -> Result<Vec<u8>> {
    let text = serde_json::to_string_pretty(manifest)
        .with_context(|| format!("cannot record in {}", manifest.working_directory.display()))?;
    Ok((text + "\n").into_bytes())
}
