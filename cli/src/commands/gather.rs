//! `racetrace gather`: copies what one node has recorded on its own disk to where the others put theirs.

use crate::view::text;
use anyhow::{Context, Result, ensure};
use racetrace_analyzer::Error;
use racetrace_analyzer::store::{Manifest, RunFolder, digest_of, find_runs};
use racetrace_recorder::JOBS_FOLDER;
use racetrace_trace::{TraceName, read_header};
use std::collections::HashSet;
use std::env;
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
    let runs = match find_runs(&args.from) {
        Err(Error::NoRuns { .. }) => Vec::new(),
        Err(Error::Io { path, cause }) if path == args.from && cause.kind() == ErrorKind::NotFound => Vec::new(),
        found => found?,
    };
    if runs.is_empty() {
        let nothing =
            format!("{} holds no runs on this node; `racetrace exec --out {0}/RUN` records one", args.from.display());
        // Some nodes of an allocation may have had no rank.
        ensure!(env::var("SLURM_STEP_NUM_NODES").is_ok_and(|nodes| nodes != "1"), nothing);
        text::warn(nothing);
    }
    for run in runs {
        let is_named = run.path == args.from && args.to.ends_with(&run.name);
        let shared = if is_named { args.to.clone() } else { args.to.join(&run.name) };
        ensure!(
            !path::absolute(&shared)?.starts_with(path::absolute(&args.from)?),
            "{} lies within {}; gather into a folder that all nodes share",
            args.to.display(),
            args.from.display()
        );
        let origin = origin_mark(&run).map(|name| shared.join(name));
        ensure!(
            !has_only_other_jobs(&run, &shared) || origin.as_ref().is_some_and(|it| it.exists()),
            "{} holds another run, with none of this node's jobs; gather into a new folder",
            shared.display()
        );
        if let Some(origin) = origin {
            fs::create_dir_all(&shared)
                .and_then(|()| fs::write(origin, ""))
                .with_context(|| format!("cannot write in {}", shared.display()))?;
        }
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

/// The jobs of one run may have no node in common. Its parts then know each other by their batch job and their path.
fn origin_mark(run: &RunFolder) -> Option<String> {
    let header = run.job_headers().next()?;
    let batch_job = Some(header.batch_job_without_step()).filter(|id| !id.is_empty())?;
    let origin = format!("{batch_job} {}", path::absolute(&run.path).ok()?.display());
    Some(format!(".gathered-{:016x}", digest_of(origin.as_bytes())))
}

fn has_only_other_jobs(own: &RunFolder, shared: &Path) -> bool {
    let jobs = HashSet::<&str>::from_iter(own.traces.iter().map(TraceName::job_digest));
    let is_foreign =
        |there: &[TraceName]| !there.is_empty() && !there.iter().any(|name| jobs.contains(name.job_digest()));
    !jobs.is_empty() && RunFolder::open(shared).is_ok_and(|there| is_foreign(&there.traces))
}

/// A file appears whole or not at all. It replaces an earlier copy, which may have been made while the run went on.
fn copy(from: &Path, to: &Path) -> Result<()> {
    let name = from.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    // Each job's first rank writes one.
    if name == Manifest::FILE_NAME && to.exists() {
        return Ok(());
    }
    if let (Some(_), Ok(own), Ok(there)) = (TraceName::parse(name), read_header(from), read_header(to)) {
        ensure!(own == there, "another trace of that name is there");
    }
    let mut draft = NamedTempFile::new_in(to.with_file_name(""))?;
    io::copy(&mut File::open(from)?, &mut draft)?;
    draft.as_file().set_permissions(from.metadata()?.permissions())?;
    draft.persist(to)?;
    Ok(())
}
