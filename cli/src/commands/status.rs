//! `racetrace status`: where the ranks of a running job are.

use crate::view::{status, text};
use anyhow::{Result, bail};
use racetrace_analyzer::pipeline::status::status;
use racetrace_analyzer::store::find_runs;
use racetrace_analyzer::symbols::Symbols;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, SystemTime};

#[derive(clap::Args)]
#[group(id = "status")]
pub struct Args {
    /// A folder of runs, of which the last is shown, or one run
    #[arg(value_name = "DIR", default_value = crate::commands::record::DEFAULT_FOLDER)]
    folder: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    project: super::project::ProjectArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let Some(run) = find_runs(&args.folder)?.pop().filter(|run| !run.traces.is_empty()) else {
        bail!("no rank of the last run in {} has started MPI yet", args.folder.display());
    };
    let ended = run.manifest.as_ref().ok().filter(|manifest| manifest.seconds > 0.0);
    let end = ended.map(|it| {
        it.started
            .map_or_else(SystemTime::now, |start| SystemTime::UNIX_EPOCH + Duration::from_nanos(start) + run.duration())
    });
    let groups = status(&run, end, &Symbols::through(&args.project.read()?.helpers))?;
    let words = if args.json {
        format!("{}\n", status::json(&run, ended, &groups))
    } else {
        status::summary(&run, ended, &groups)
    };
    text::Guarded::stdout(io::stdout().lock()).write_all(words.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
