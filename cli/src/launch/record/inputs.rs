//! The scripts and data files that a command or its ranks name. An edit to one makes a new setting, unless the runs
//! write it.

use racetrace_analyzer::store::Manifest;
use racetrace_recorder::NAMED_FILES_PREFIX;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::{env, iter};
use xxhash_rust::xxh64::{Xxh64, xxh64};

const EXTENSIONS: [&str; 8] = ["sh", "bash", "py", "jl", "pl", "rb", "lua", "R"];
/// How far into a script the names of other files are looked for.
const SEARCHED_BYTES: u64 = 64 << 10;

/// A large input is read once for all runs, and a large result not again once a run has written it.
static DIGESTS: Mutex<BTreeMap<PathBuf, (Stamp, Option<u64>)>> = Mutex::new(BTreeMap::new());

/// The files as they were at one moment.
pub struct Inputs {
    command: Vec<String>,
    working_directory: PathBuf,
    files: BTreeMap<PathBuf, (InputKind, Stamp)>,
    standard_input: Option<u64>,
    /// The files of earlier runs, among them those that only ranks named.
    known: BTreeMap<PathBuf, Option<Stamp>>,
}

/// What a run has shown of its files, by name.
pub struct FileUse {
    /// The digests of the files that only its ranks named.
    pub further_inputs: BTreeMap<String, String>,
    /// The files that it made, changed or removed.
    pub written: BTreeSet<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum InputKind {
    Script,
    Data,
}

/// Any write changes it.
#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    inode: u64,
    bytes: u64,
    changed: (i64, i64),
}

impl Inputs {
    pub fn find(command: &[String], working_directory: &Path, input: Option<&Path>) -> Self {
        let working_directory = working_directory.canonicalize().unwrap_or(working_directory.to_owned());
        let input = input.filter(|path| Stamp::of(path).is_some_and(|stamp| stamp.bytes > 0));
        let (files, standard_input) = (find(command, &working_directory), input.and_then(read_digest));
        let digests = DIGESTS.lock().unwrap_or_else(PoisonError::into_inner);
        let known = digests.keys().map(|path| (path.clone(), Stamp::of(path))).collect();
        Self { command: command.to_vec(), working_directory, files, standard_input, known }
    }

    /// For a run whose end nobody sees. Then a data file cannot be told from a result.
    pub fn without_data(mut self) -> Self {
        self.files.retain(|_, (kind, _)| *kind == InputKind::Script);
        self
    }

    /// By name.
    pub fn digests(&self) -> BTreeMap<String, String> {
        let mut digests = self.digests_of(&self.files);
        digests
            .extend(self.standard_input.map(|digest| (Manifest::STANDARD_INPUT.to_owned(), format!("{digest:016x}"))));
        digests
    }

    /// Of the contents of the scripts and the standard input. Empty when there are none.
    pub fn digest_of_scripts(&self) -> String {
        let scripts = self.files.iter().filter(|(_, (kind, _))| *kind == InputKind::Script);
        let digests: BTreeSet<u64> = scripts.filter_map(|(path, _)| read_digest(path)).collect();
        let bytes: Vec<_> = digests.into_iter().chain(self.standard_input).flat_map(u64::to_le_bytes).collect();
        if bytes.is_empty() { String::new() } else { format!("{:016x}", xxh64(&bytes, 0)) }
    }

    /// Call it when the run in the folder `run` has ended, before its first manifest is replaced.
    pub fn after_run(&self, run: &Path) -> FileUse {
        let mut now = find(&self.command, &self.working_directory);
        let named = self.files.keys().chain(now.keys());
        let mut written = BTreeSet::from_iter(named.filter(|&path| self.files.get(path) != now.get(path)).cloned());

        let mut further = BTreeMap::new();
        for (directory, files) in take_lists(run) {
            written.extend(files.iter().filter(|path| !path.exists()).map(|path| canonical_place(path)));
            further.extend(follow(files, &directory));
        }
        further.retain(|path, _| !now.contains_key(path) && !path.starts_with(run));
        // The date is that of a file, since a file server's clock may differ from this one.
        let start = Stamp::of(&run.join(Manifest::FILE_NAME)).map(|stamp| stamp.changed);
        let is_written = |path: &PathBuf, stamp: Stamp| match self.known.get(path) {
            Some(&before) => before != Some(stamp),
            None => start.is_some_and(|start| stamp.changed > start),
        };
        written.extend(further.iter().filter(|(path, it)| is_written(path, it.1)).map(|(path, _)| path.clone()));
        now.extend(further.clone());

        let results = written.iter().filter_map(|path| Some((path.clone(), (now.get(path)?.1, None))));
        DIGESTS.lock().unwrap_or_else(PoisonError::into_inner).extend(results);
        let written = written.iter().map(|path| self.name(path)).collect();
        FileUse { further_inputs: self.digests_of(&further), written }
    }

    fn digests_of(&self, files: &BTreeMap<PathBuf, (InputKind, Stamp)>) -> BTreeMap<String, String> {
        files.iter().filter_map(|(path, it)| Some((self.name(path), format!("{:016x}", digest(path, it.1)?)))).collect()
    }

    fn name(&self, path: &Path) -> String {
        path.strip_prefix(&self.working_directory).unwrap_or(path).to_string_lossy().into_owned()
    }
}

impl Stamp {
    /// `None` for all but ordinary files. Reading a pipe or a device could block, or take what another is to read.
    fn of(path: &Path) -> Option<Self> {
        let found = fs::metadata(path).ok().filter(|found| found.is_file())?;
        let is_live =
            ["/proc", "/sys", "/dev"].iter().any(|top| path.starts_with(top)) && !path.starts_with("/dev/shm");
        (!is_live).then(|| Self {
            inode: found.ino(),
            bytes: found.len(),
            changed: (found.ctime(), found.ctime_nsec()),
        })
    }
}

/// The files that the command names, and those that its scripts name in turn. Compiled code is left
/// out: the traces identify it, and they see through launchers.
fn find(command: &[String], working_directory: &Path) -> BTreeMap<PathBuf, (InputKind, Stamp)> {
    let search_path = env::var_os("PATH").unwrap_or_default();
    let folders: Vec<_> = iter::once(working_directory.to_owned()).chain(env::split_paths(&search_path)).collect();
    let names = command.iter().flat_map(|argument| iter::once(argument.into()).chain(possible_names(argument)));
    let found = names.filter_map(|name| folders.iter().map(|folder| folder.join(&name)).find(|path| path.is_file()));
    follow(found.collect(), working_directory)
}

/// The `candidates` that are scripts or data, and what those scripts name.
fn follow(mut candidates: Vec<PathBuf>, working_directory: &Path) -> BTreeMap<PathBuf, (InputKind, Stamp)> {
    let mut files = BTreeMap::new();
    while let Some(candidate) = candidates.pop() {
        // Such as /dev/stdout, which may lead to the log of this very command.
        let Some(path) = Stamp::of(&candidate).and_then(|_| fs::canonicalize(&candidate).ok()) else { continue };
        let Some(stamp) = Stamp::of(&path).filter(|_| !files.contains_key(&path)) else { continue };
        let Some(start) = read_start(&path).filter(|start| !start.starts_with(b"\x7fELF")) else { continue };
        let named_so = path.extension().is_some_and(|extension| EXTENSIONS.iter().any(|known| extension == *known));
        let is_script = stamp.bytes > 0 && (named_so || start.starts_with(b"#!"));
        if is_script {
            // As in `"$(dirname "$0")/solve.py"`, a name may be meant from the script's own folder.
            let beside = |name: &Path| path.with_file_name(name.strip_prefix("/").unwrap_or(name));
            let text = String::from_utf8_lossy(&start);
            // A comment may name a log that the scheduler writes, as in `#SBATCH --output`.
            let code = text.lines().filter(|line| !line.trim_start().starts_with('#'));
            let named = possible_names(&Vec::from_iter(code).join("\n"));
            candidates.extend(named.iter().flat_map(|name| [working_directory.join(name), beside(name)]));
        }
        files.insert(path, (if is_script { InputKind::Script } else { InputKind::Data }, stamp));
    }
    files
}

/// The words of shell text, also without a leading variable as in `$PWD/deck`, and also from where `cd` has led.
fn possible_names(text: &str) -> BTreeSet<PathBuf> {
    let words = text.split(|it: char| it.is_whitespace() || "\"';&|<>()={}`,".contains(it));
    let (mut names, mut folder, mut previous) = (BTreeSet::new(), PathBuf::new(), "");
    for word in words.filter(|word| !word.is_empty()) {
        let plain = word.split_once('/').filter(|_| word.starts_with('$')).map_or(word, |(_, rest)| rest);
        names.extend([word.into(), plain.into(), folder.join(plain)]);
        if previous == "cd" {
            folder = plain.into();
        }
        previous = word;
    }
    names
}

/// The directory and the files of each list that the ranks left in `run`. The lists are removed.
fn take_lists(run: &Path) -> Vec<(PathBuf, Vec<PathBuf>)> {
    let take = |entry: fs::DirEntry| {
        entry.file_name().as_bytes().starts_with(NAMED_FILES_PREFIX.as_bytes()).then_some(())?;
        let list = fs::read(entry.path()).ok()?;
        fs::remove_file(entry.path()).ok();
        let mut names = list.split(|&byte| byte == 0).filter(|name| !name.is_empty()).map(OsStr::from_bytes);
        let directory = PathBuf::from(names.next()?);
        let files = names.map(|name| directory.join(name)).collect();
        Some((directory, files))
    };
    fs::read_dir(run).into_iter().flatten().flatten().filter_map(take).collect()
}

/// For a file that is gone.
fn canonical_place(path: &Path) -> PathBuf {
    let place = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    place().unwrap_or(path.to_owned())
}

fn read_start(path: &Path) -> Option<Vec<u8>> {
    let mut start = Vec::new();
    File::open(path).ok()?.take(SEARCHED_BYTES).read_to_end(&mut start).ok().map(|_| start)
}

/// `None` if it cannot be read, or is as a run wrote it.
fn digest(path: &Path, stamp: Stamp) -> Option<u64> {
    let mut digests = DIGESTS.lock().unwrap_or_else(PoisonError::into_inner);
    if digests.get(path).is_none_or(|(known, _)| *known != stamp) {
        digests.insert(path.to_owned(), (stamp, read_digest(path)));
    }
    digests[path].1
}

fn read_digest(path: &Path) -> Option<u64> {
    let (mut file, mut digest) = (BufReader::with_capacity(1 << 20, File::open(path).ok()?), Xxh64::new(0));
    io::copy(&mut file, &mut digest).ok().map(|_| digest.digest())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_found_through_scripts_and_those_that_change_are_named() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
        write("job", "#!/bin/sh\n#SBATCH -o log\nmpiexec python3 \"$(dirname \"$0\")/solve.py\" --mesh=mesh.dat");
        write("solve.py", "open('deck')");
        ["mesh.dat", "deck", "log", "unnamed", "scratch"].iter().for_each(|name| write(name, "1"));
        let command = ["/bin/sh", "-c", "./job >result; rm scratch"].map(String::from);
        let inputs = Inputs::find(&command, folder.path(), Some(&folder.path().join("unnamed")));
        let before = inputs.digests();
        assert_eq!(Vec::from_iter(before.keys()), ["--input", "deck", "job", "mesh.dat", "scratch", "solve.py"]);

        write("result", "2");
        fs::remove_file(folder.path().join("scratch")).unwrap();
        let run = tempfile::tempdir().unwrap();
        assert_eq!(Vec::from_iter(inputs.after_run(run.path()).written), ["result", "scratch"]);
        write("deck", "22");
        let after = Inputs::find(&command, folder.path(), None).digests();
        assert!(after["deck"] != before["deck"] && after["mesh.dat"] == before["mesh.dat"]);
    }
}
