//! `racetrace analyze`: the verdict, the distances and the sources, as text or JSON.

use super::comparison::ComparisonArgs;
use super::project::{Project, ProjectArgs};
use super::sharing;
use crate::view::analysis::allowances::Allowances;
use crate::view::analysis::gate::GateArgs;
use crate::view::analysis::{json, sarif, summary, tables};
use crate::view::{destination, text};
use anyhow::{Context, Result};
use racetrace_analyzer::pipeline::{Analysis, Options, Stage, analyze_in, analyze_some};
use racetrace_analyzer::store::RunFolder;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(clap::Args)]
#[group(id = "analyze")]
pub struct Args {
    /// A folder of runs, or one run; several are analysed together
    #[arg(value_name = "DIR", default_value = crate::commands::record::DEFAULT_FOLDER)]
    folders: Vec<PathBuf>,
    #[command(flatten)]
    comparison: ComparisonArgs,
    #[command(flatten)]
    project: ProjectArgs,
    #[command(flatten)]
    output: Output,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct Output {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print a table as CSV
    #[arg(long, value_name = "TABLE", conflicts_with = "json")]
    csv: Option<tables::CsvTable>,
    /// Show every source, call stack, slice and run, however long the text gets
    #[arg(long, conflicts_with_all = ["json", "csv"])]
    all: bool,
    /// Also write the findings to this file as SARIF, with paths relative to the current directory
    #[arg(long, value_name = "FILE")]
    sarif: Option<PathBuf>,
    #[command(flatten)]
    pub gate: GateArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let project = args.project.read()?;
    let options = args.output.options(&args.comparison, &project)?;
    let analysis = sharing::shared(|workers, progress| analyze_in(workers, &args.folders, &options, progress))?;
    analysis.map_or(Ok(ExitCode::SUCCESS), |analysis| args.output.show(&analysis, &project))
}

pub fn analysis(folder: &Path, options: &Options) -> Result<Analysis> {
    sharing::alone(|workers, progress| analyze_in(workers, &[folder.to_owned()], options, progress))
}

/// Of these runs of `folder`, each of which the `stages` see too.
pub fn staged(folder: &Path, runs: &[RunFolder], options: &Options, stages: &mut [&mut dyn Stage]) -> Result<Analysis> {
    sharing::alone(|workers, progress| analyze_some(workers, folder, runs, options, stages, progress))
}

impl Output {
    pub fn options(&self, comparison: &ComparisonArgs, project: &Project) -> Result<Options> {
        Ok(project.applied_to(Options { allowed: self.gate.allow.clone(), ..comparison.options()? }))
    }

    /// Whether standard output is for a program to read.
    pub fn is_data(&self) -> bool {
        self.json || self.csv.is_some()
    }

    /// Prints the analysis, and gives the exit status that it calls for.
    pub fn show(&self, analysis: &Analysis, project: &Project) -> Result<ExitCode> {
        let gate = self.gate.gate(&project.allowed);
        let objection = gate.objection(analysis);
        let printed = self.print(analysis, &gate.allowed);
        project.warn_of(analysis.unused_helpers());
        gate.allowed.unused(analysis).iter().for_each(text::warn);
        if let Some(path) = &self.sarif {
            let root = std::env::current_dir().context("cannot find the current directory")?;
            destination::write(path, |out| {
                Ok(serde_json::to_writer_pretty(out, &sarif::of(analysis, &gate.allowed, &root))?)
            })?;
        }
        // A reader that leaves early must not turn a finding into a pass.
        let Some(objection) = objection else {
            gate.reservation(analysis).iter().for_each(text::warn);
            return printed.map(|()| ExitCode::SUCCESS);
        };
        text::warn(objection);
        printed.or_else(|error| if text::is_closed_pipe(&error) { Ok(()) } else { Err(error) })?;
        Ok(ExitCode::from(1))
    }

    fn print(&self, analysis: &Analysis, allowed: &Allowances) -> Result<()> {
        let mut out = BufWriter::new(io::stdout().lock());
        if self.json {
            serde_json::to_writer(&mut out, &json::AnalysisJson::of(analysis, allowed))?;
            writeln!(out)?;
        } else if let Some(table) = self.csv {
            tables::write(analysis, allowed, table, &mut out)?;
        } else {
            out.write_all(text::printable(&summary::of(analysis, allowed, self.all)).as_bytes())?;
        }
        out.flush().context("cannot write to standard output")
    }
}
