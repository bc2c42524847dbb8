//! `racetrace timing`: where the time goes, as text, JSON or CSV.

use super::project::Project;
use super::sharing;
use crate::view::text;
use crate::view::timing::{TableKind, json, spreadsheet, summary};
use anyhow::{Result, ensure};
use racetrace_analyzer::store::find_runs;
use racetrace_analyzer::timing::{Timing, TimingOptions};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(clap::Args)]
#[group(id = "timing")]
pub struct Args {
    /// A folder of runs, or one run
    #[arg(value_name = "DIR", default_value = crate::commands::record::DEFAULT_FOLDER)]
    folder: PathBuf,
    /// Print these tables in full, in place of the summary
    #[arg(long, value_name = "TABLES", value_enum, value_delimiter = ',')]
    show: Vec<TableKind>,
    /// Print one of the tables of --show as CSV, for every run and in seconds
    #[arg(long, value_name = "TABLE", value_enum, hide_possible_values = true, conflicts_with_all = ["show", "json"])]
    csv: Option<TableKind>,
    /// Print JSON
    #[arg(long, conflicts_with = "show")]
    json: bool,
    #[command(flatten)]
    part: super::selection::SelectionArgs,
    #[command(flatten)]
    project: super::project::ProjectArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (project, folders) = (args.project.read()?, find_runs(&args.folder)?);
    let options = TimingOptions { helpers: project.helpers.clone(), selection: args.part.selection().cloned() };
    let timing = sharing::shared(|workers, progress| Timing::of_in(workers, &folders, &options, progress))?;
    let Some(timing) = timing else { return Ok(ExitCode::SUCCESS) };
    ensure!(
        options.selection.is_none() || timing.runs.iter().any(|run| run.elapsed != Default::default()),
        "no run in {} has a call in that part; steps are those that the program marks, and seconds count from MPI_Init",
        args.folder.display()
    );
    project.warn_of(&timing.unused_helpers);
    let mut out = BufWriter::new(text::Guarded::stdout(io::stdout().lock()));
    if args.json {
        serde_json::to_writer(&mut out, &json::of(&timing))?;
        writeln!(out)?;
    } else if let Some(kind) = args.csv {
        spreadsheet::write(&timing, kind, &mut out)?;
    } else {
        let words = if args.show.is_empty() { summary::of(&timing) } else { summary::in_full(&timing, &args.show) };
        out.write_all(text::printable(&words).as_bytes())?;
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

pub fn timing(folder: &Path, project: &Project) -> Result<Timing> {
    let (folders, options) = (find_runs(folder)?, TimingOptions { helpers: project.helpers.clone(), selection: None });
    let timing = sharing::alone(|workers, progress| Timing::of_in(workers, &folders, &options, progress))?;
    project.warn_of(&timing.unused_helpers);
    Ok(timing)
}
