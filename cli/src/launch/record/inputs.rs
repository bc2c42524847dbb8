//! The scripts and data files that a command names. An edit to one makes a new setting, unless the runs write it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::{env, iter};
use xxhash_rust::xxh64::{Xxh64, xxh64};

const EXTENSIONS: [&str; 8] = ["sh", "bash", "py", "jl", "pl", "rb", "lua", "R"];
/// How far into a script the names of other files are looked for.
const SEARCHED_BYTES: u64 = 64 << 10;
/// The name under which `--input` is listed.
const STANDARD_INPUT: &str = "--input";

/// A large input is read once for all runs, and a large result not again once a run has written it.
static DIGESTS: Mutex<BTreeMap<PathBuf, (Stamp, Option<u64>)>> = Mutex::new(BTreeMap::new());

/// The files as they were at one moment.
pub struct Inputs {
    command: Vec<String>,
    working_directory: PathBuf,
    files: BTreeMap<PathBuf, (InputKind, Stamp)>,
    standard_input: Option<u64>,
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
        Self { command: command.to_vec(), working_directory, files, standard_input }
    }

    /// For a run whose end nobody sees. Then a data file cannot be told from a result.
    pub fn without_data(mut self) -> Self {
        self.files.retain(|_, (kind, _)| *kind == InputKind::Script);
        self
    }

    /// By name.
    pub fn digests(&self) -> BTreeMap<String, String> {
        let files = self.files.iter().filter_map(|(path, (_, stamp))| Some((self.name(path), digest(path, *stamp)?)));
        let all = files.chain(self.standard_input.map(|digest| (STANDARD_INPUT.to_owned(), digest)));
        all.map(|(name, digest)| (name, format!("{digest:016x}"))).collect()
    }

    /// Of the contents of the scripts and the standard input. Empty when there are none.
    pub fn digest_of_scripts(&self) -> String {
        let scripts = self.files.iter().filter(|(_, (kind, _))| *kind == InputKind::Script);
        let digests: BTreeSet<u64> = scripts.filter_map(|(path, _)| read_digest(path)).collect();
        let bytes: Vec<_> = digests.into_iter().chain(self.standard_input).flat_map(u64::to_le_bytes).collect();
        if bytes.is_empty() { String::new() } else { format!("{:016x}", xxh64(&bytes, 0)) }
    }

    /// The names of the files that have since been made, changed or removed.
    pub fn written_since(&self) -> BTreeSet<String> {
        let now = find(&self.command, &self.working_directory);
        let mut digests = DIGESTS.lock().unwrap_or_else(PoisonError::into_inner);
        let written = || self.files.keys().chain(now.keys()).filter(|&path| self.files.get(path) != now.get(path));
        digests.extend(written().filter_map(|path| Some((path.clone(), (now.get(path)?.1, None)))));
        written().map(|path| self.name(path)).collect()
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
    let names = command.iter().flat_map(|argument| iter::once(argument.as_str()).chain(words(argument)));
    let mut candidates: Vec<_> =
        names.filter_map(|name| folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file())).collect();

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
            let beside = |word: &str| path.with_file_name(word.trim_start_matches('/'));
            let text = String::from_utf8_lossy(&start);
            // A comment may name a log that the scheduler writes, as in `#SBATCH --output`.
            let code = text.lines().filter(|line| !line.trim_start().starts_with('#'));
            let named = BTreeSet::from_iter(code.flat_map(words));
            candidates.extend(named.into_iter().flat_map(|word| [working_directory.join(word), beside(word)]));
        }
        files.insert(path, (if is_script { InputKind::Script } else { InputKind::Data }, stamp));
    }
    files
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| it.is_whitespace() || "\"';&|<>()={}`,".contains(it)).filter(|word| !word.is_empty())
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
    loop {
        let chunk = file.fill_buf().ok()?;
        let length = chunk.len();
        if length == 0 {
            return Some(digest.digest());
        }
        digest.update(chunk);
        file.consume(length);
    }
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
        assert_eq!(Vec::from_iter(inputs.written_since()), ["result", "scratch"]);
        write("deck", "22");
        let after = Inputs::find(&command, folder.path(), None).digests();
        assert!(after["deck"] != before["deck"] && after["mesh.dat"] == before["mesh.dat"]);
    }
}
