//! A digest of the scripts behind a command and of its input, so that an edit makes a new setting.
//!
//! Other files that a command names are left out: they may be its results, which change from run
//! to run and would put each run in a setting of its own.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::{env, iter};
use xxhash_rust::xxh64::{Xxh64, xxh64};

const EXTENSIONS: [&str; 8] = ["sh", "bash", "py", "jl", "pl", "rb", "lua", "R"];
/// How far into a script the names of other scripts are looked for.
const SEARCHED_BYTES: u64 = 64 << 10;

/// Empty when there is no script and no input. Only contents count, not paths.
pub fn digest(command: &[String], working_directory: &Path, input: Option<&Path>) -> String {
    let input = input.filter(|path| path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0));
    let scripts = find(command, working_directory);
    let script_digests: BTreeSet<_> = scripts.iter().filter_map(|script| file_digest(script)).collect();
    let bytes: Vec<_> =
        script_digests.into_iter().chain(input.and_then(file_digest)).flat_map(u64::to_le_bytes).collect();
    if bytes.is_empty() { String::new() } else { format!("{:016x}", xxh64(&bytes, 0)) }
}

/// The scripts that the command names, and those that they name in turn.
fn find(command: &[String], working_directory: &Path) -> BTreeSet<PathBuf> {
    let search_path = env::var_os("PATH").unwrap_or_default();
    let folders: Vec<_> = iter::once(working_directory.to_owned()).chain(env::split_paths(&search_path)).collect();
    let names = command.iter().flat_map(|argument| iter::once(argument.as_str()).chain(words(argument)));
    let mut candidates: Vec<_> =
        names.filter_map(|name| folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file())).collect();

    let mut scripts = BTreeSet::new();
    while let Some(candidate) = candidates.pop() {
        let Ok(path) = fs::canonicalize(candidate) else { continue };
        let Some(text) = script_text(&path).filter(|_| scripts.insert(path.clone())) else { continue };
        // As in `"$(dirname "$0")/solve.py"`, a name may be meant from the script's own folder.
        let beside = |word: &str| path.with_file_name(word.trim_start_matches('/'));
        candidates.extend(words(&text).flat_map(|word| [working_directory.join(word), beside(word)]));
    }
    scripts
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let ends_word = |c: char| c.is_whitespace() || "\"';&|<>()={}`".contains(c);
    text.split(ends_word).filter(|word| !word.is_empty()).collect::<BTreeSet<_>>().into_iter()
}

/// The start of the file, if it is a script.
fn script_text(path: &Path) -> Option<String> {
    // Reading a pipe, a device or a file of the kernel could block, or take what another is to read.
    fs::metadata(path).ok().filter(|found| found.is_file() && found.len() > 0)?;
    let mut file = BufReader::new(File::open(path).ok()?);
    let named_so = path.extension().is_some_and(|extension| EXTENSIONS.iter().any(|known| extension == *known));
    if !named_so && !file.fill_buf().ok()?.starts_with(b"#!") {
        return None;
    }
    let mut start = Vec::new();
    file.take(SEARCHED_BYTES).read_to_end(&mut start).ok()?;
    Some(String::from_utf8_lossy(&start).into_owned())
}

fn file_digest(path: &Path) -> Option<u64> {
    let (mut file, mut digest) = (BufReader::new(File::open(path).ok()?), Xxh64::new(0));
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
    fn editing_a_script_or_the_input_changes_the_digest_and_writing_a_result_does_not() {
        let folder = tempfile::tempdir().unwrap();
        let command = ["sh", "-c", "./job >result; echo done"].map(String::from);
        let after_writing = |name: &str, text: &str| {
            fs::write(folder.path().join(name), text).unwrap();
            digest(&command, folder.path(), Some(&folder.path().join("input")))
        };
        assert_eq!(after_writing("result", "1"), "");
        let digests = [
            after_writing("job", "#!/bin/sh\nmpiexec python3 \"$(dirname \"$0\")/solve.py\" ./job"),
            after_writing("solve.py", "print(1)"),
            after_writing("solve.py", "print(2)"),
            after_writing("input", "3"),
            after_writing("input", "4"),
        ];
        assert_eq!(digests.iter().collect::<BTreeSet<_>>().len(), digests.len());
        assert_eq!(after_writing("result", "2"), digests[4]);
    }
}
