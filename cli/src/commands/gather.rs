//! `racetrace gather`: copies what one node has recorded on its own disk to where the others put theirs.

use anyhow::{Context, Result, ensure};
use racetrace_analyzer::store::{Manifest, RunFolder, find_runs};
use racetrace_recorder::JOBS_FOLDER;
use racetrace_trace::TraceName;
use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{self, Path, PathBuf};
use std::process::ExitCode;
use tempfile::NamedTempFile;
use walkdir::WalkDir;

#[derive(clap::Args)]
#[group(id = "gather")]
pub struct Args {
    /// This node's folder of runs, or one run; it stays as it is
    #[arg(value_name = "FROM")]
    from: PathBuf,
    /// The folder of runs that all nodes share
    #[arg(value_name = "TO")]
    to: PathBuf,
}

pub fn run(args: Args) -> Result<ExitCode> {
    for run in find_runs(&args.from)? {
        let is_named = run.path == args.from && args.to.ends_with(&run.name);
        let shared = if is_named { args.to.clone() } else { args.to.join(&run.name) };
        ensure!(
            !path::absolute(&shared)?.starts_with(path::absolute(&args.from)?),
            "{} lies within {}; gather into a folder that all nodes share",
            args.to.display(),
            args.from.display()
        );
        ensure!(
            !is_another_run(&run, &shared),
            "{} holds another run, with none of this node's jobs; gather into a new folder",
            shared.display()
        );
        for entry in WalkDir::new(&run.path)
            .sort_by_key(|it| it.file_name() == Manifest::FILE_NAME)
            .into_iter()
            .filter_entry(|entry| entry.file_name() != JOBS_FOLDER)
        {
            let entry = entry?;
            let to = shared.join(entry.path().strip_prefix(&run.path)?);
            let copied = if entry.file_type().is_dir() {
                fs::create_dir_all(&to).map_err(Into::into)
            } else {
                copy(entry.path(), &to)
            };
            copied.with_context(|| format!("cannot copy {} to {}", entry.path().display(), to.display()))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn is_another_run(own: &RunFolder, shared: &Path) -> bool {
    let jobs = HashSet::<&str>::from_iter(own.traces.iter().map(TraceName::job_digest));
    let is_foreign =
        |there: &[TraceName]| !there.is_empty() && !there.iter().any(|name| jobs.contains(name.job_digest()));
    !jobs.is_empty() && RunFolder::open(shared).is_ok_and(|there| is_foreign(&there.traces))
}

/// A file appears whole or not at all, and one that is there stays. So the command can be repeated.
fn copy(from: &Path, to: &Path) -> Result<()> {
    if !to.exists() {
        let mut draft = NamedTempFile::new_in(to.with_file_name(""))?;
        io::copy(&mut File::open(from)?, &mut draft)?;
        draft.as_file().set_permissions(from.metadata()?.permissions())?;
        match draft.persist_noclobber(to) {
            Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => return Err(failure.error.into()),
            _ => {}
        }
    }
    let is_trace = from.file_name().and_then(|name| TraceName::parse(name.to_str()?)).is_some();
    ensure!(!is_trace || to.metadata()?.len() == from.metadata()?.len(), "another trace of that name is there");
    Ok(())
}
