//! Lists the files that the rank's arguments name. Only here are shell variables expanded and the directory known.

use crate::NAMED_FILES_PREFIX;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{env, iter};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// Of the ranks with the same arguments and directory, the first writes the list, and the others get an error.
pub fn write_list(run: &Path) -> io::Result<()> {
    let (directory, arguments) = (env::current_dir()?, fs::read("/proc/self/cmdline")?);
    let directory = directory.as_os_str().as_bytes();
    let key = xxh3_64_with_seed(&arguments, xxh3_64_with_seed(directory, 0));
    let mut list = File::create_new(run.join(format!("{NAMED_FILES_PREFIX}{key:016x}")))?;
    let names = arguments.split(|&byte| byte == 0).flat_map(possible_names);
    let files = names.filter(|name| Path::new(OsStr::from_bytes(name)).is_file());
    list.write_all(&Vec::from_iter(
        iter::once(directory).chain(files).flat_map(|name| name.iter().chain(&[0])).copied(),
    ))
}

/// As in `FILE`, `--mesh=FILE`, `FILE,FILE`, `@FILE`, `-iFILE` and `-inFILE`.
fn possible_names(argument: &[u8]) -> impl Iterator<Item = &[u8]> {
    let parts = argument.split(|byte| b"=,:@".contains(byte));
    let option_letters =
        argument.strip_prefix(b"-").unwrap_or_default().iter().take_while(|it| it.is_ascii_alphabetic());
    iter::once(argument).chain(parts).chain((0..option_letters.count()).map(|letter| &argument[letter + 2..]))
}
