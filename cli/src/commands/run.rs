//! `racetrace run`: records, analyses what it recorded, and writes the report.

use super::record;
use crate::commands::analyze;
use crate::view::plot::distances::{self, Measure};
use crate::view::plot::figure::ImageFormat;
use crate::view::plot::figure::distributions::Style;
use crate::view::report::{self, ReportStages};
use crate::view::text;
use anyhow::Result;
use racetrace_analyzer::pipeline::Analysis;
use racetrace_analyzer::store::{RunFolder, find_runs};
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

#[derive(clap::Args)]
#[group(id = "run")]
pub struct Args {
    #[command(flatten)]
    record: record::Args,
    #[command(flatten)]
    comparison: super::comparison::ComparisonArgs,
    #[command(flatten)]
    project: super::project::ProjectArgs,
    #[command(flatten)]
    output: analyze::Output,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let project = args.project.read()?;
    let options = args.output.options(&args.comparison, &project)?;
    let (folder, runs) = (&args.record.out, record::record(&args.record, &options.ignored)?);
    let mut stages = ReportStages::new(&options, args.output.gate.gate(&project.allowed).allowed);
    let analysis = analyze::staged(folder, &runs, &options, &mut stages.all())?;
    // The files are written even if the reader of the text has left.
    let shown = args.output.show(&analysis, &project);
    let paths = text::printable(&(earlier_runs(folder, runs.len()) + &write_files(folder, &runs, analysis, stages)?));
    let told = if args.output.is_data() { write!(io::stderr(), "{paths}") } else { write!(io::stdout(), "\n{paths}") };
    match shown? {
        ExitCode::SUCCESS => Ok(told.map(|()| ExitCode::SUCCESS)?),
        finding => Ok(finding),
    }
}

/// They may be of a program that has since been mended, so they are not judged.
fn earlier_runs(folder: &Path, recorded: usize) -> String {
    match find_runs(folder).map_or(0, |runs| runs.len().saturating_sub(recorded)) {
        0 => String::new(),
        others => format!(
            "This leaves out {} in {}; `racetrace analyze {1}` covers all.\n",
            text::counted(others, "other run"),
            folder.display()
        ),
    }
}

/// Gives the lines that name them.
fn write_files(folder: &Path, runs: &[RunFolder], analysis: Analysis, stages: ReportStages<'_>) -> Result<String> {
    let (plot, page) = (folder.join(distances::FILE_NAME), folder.join(report::FILE_NAME));
    distances::distributions(&analysis, None, Measure::Raw)?.figure(Style::Violin).save(&plot, ImageFormat::Svg)?;
    report::write(folder, runs, analysis, stages, &page)?;
    Ok(format!("Plot:   {}\nReport: {}\n", plot.display(), page.display()))
}
