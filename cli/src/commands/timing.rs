//! `racetrace timing`: where the time goes, as text, JSON or CSV.

use super::project::Project;
use crate::view::timing::{TableKind, json, spreadsheet, summary};
use crate::view::{progress, text};
use anyhow::{Result, ensure};
use racetrace_analyzer::store::find_runs;
use racetrace_analyzer::timing::{Timing, TimingOptions};
use racetrace_trace::Selection;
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
    let timing = timing(&args.folder, &args.project.read()?, args.part.selection().cloned())?;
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

pub fn timing(folder: &Path, project: &Project, selection: Option<Selection>) -> Result<Timing> {
    let folders = find_runs(folder)?;
    let options = TimingOptions { helpers: project.helpers.clone(), selection, ..TimingOptions::default() };
    let timing = progress::while_reading(|progress| Timing::of(&folders, &options, progress))?;
    let is_empty = timing.runs.iter().all(|run| run.elapsed == Default::default());
    ensure!(
        !(is_empty && options.selection.is_some()),
        "no run in {} has a call in that part; steps are those that the program marks, and seconds count from MPI_Init",
        folder.display()
    );
    project.warn_of(&timing.unused_helpers);
    Ok(timing)
}
