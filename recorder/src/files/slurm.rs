//! Notes what Slurm's daemons do for the command, since this library is not in them: the batch jobs that they start, and
//! the files to which they send output.

use super::{Writing, WrittenFile};
use crate::host::{keeping_errno, on_load};
use crate::{BATCH_JOB_PREFIX, JOBS_FOLDER, RUN_VARIABLE};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{env, fs, process};

on_load!(env::var_os(RUN_VARIABLE).map(|run| keeping_errno(|| {
    note_batch_script(Path::new(&run));
    note_output_patterns();
})));

fn note_batch_script(run: &Path) -> Option<()> {
    (env::var("SLURM_TASK_PID").ok()?.parse() == Ok(process::id()) && env::var_os("SLURM_STEP_ID").is_none())
        .then_some(())?;
    fs::create_dir(run.join(JOBS_FOLDER)).ok();
    fs::write(run.join(JOBS_FOLDER).join(format!("{BATCH_JOB_PREFIX}{}", env::var("SLURM_JOB_ID").ok()?)), "").ok();
    for stream in ["/proc/self/fd/1", "/proc/self/fd/2"] {
        let Some(found) = fs::metadata(stream).ok().filter(fs::Metadata::is_file) else { continue };
        let writing = if found.len() == 0 { Writing::Replace } else { Writing::Append };
        WrittenFile::note(libc::AT_FDCWD, fs::read_link(stream).ok()?.as_os_str().as_bytes(), writing);
    }
    Some(())
}

/// `srun` opens a file itself, unless its name has a task or a node in it. `racetrace` fills those in.
fn note_output_patterns() -> Option<()> {
    env::current_exe().ok().filter(|program| program.ends_with("srun"))?;
    let line = fs::read_to_string("/proc/self/cmdline").ok().filter(|line| !line.contains("append\0"))?;
    let words = Vec::from_iter(line.split('\0'));
    for pair in words.windows(2) {
        let value =
            |option: &str| pair[0].strip_prefix(option).map(|rest| if rest.is_empty() { pair[1] } else { rest });
        let name = ["--output=", "--error=", "--output", "--error", "-o", "-e"].into_iter().find_map(value);
        if let Some(pattern) = name.filter(|name| name.contains('%')) {
            WrittenFile::note(libc::AT_FDCWD, pattern.as_bytes(), Writing::Replace);
        }
    }
    Some(())
}
