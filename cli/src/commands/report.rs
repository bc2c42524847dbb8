//! `racetrace report`: one HTML file that opens offline.

use super::sharing;
use crate::view::analysis::allowances::Allowances;
use crate::view::destination;
use crate::view::report::{FILE_NAME, ReportStages, write};
use anyhow::Result;
use racetrace_analyzer::pipeline::analyze_some;
use racetrace_analyzer::store::find_runs;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
#[group(id = "report")]
pub struct Args {
    /// A folder of runs, or one run
    #[arg(value_name = "DIR", default_value = crate::commands::record::DEFAULT_FOLDER)]
    folder: PathBuf,
    /// The file to write [default: DIR/report.html]
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    comparison: super::comparison::ComparisonArgs,
    #[command(flatten)]
    project: super::project::ProjectArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let out = args.out.unwrap_or_else(|| args.folder.join(FILE_NAME));
    let project = args.project.read()?;
    let options = project.applied_to(args.comparison.options()?);
    let (runs, mut stages) =
        (find_runs(&args.folder)?, ReportStages::new(&options, Allowances(project.allowed.clone())));
    let analysis = sharing::shared(|workers, progress| {
        analyze_some(workers, &args.folder, &runs, &options, &mut stages.all(), progress)
    })?;
    let Some(analysis) = analysis else { return Ok(ExitCode::SUCCESS) };
    project.warn_of(analysis.unused_helpers());
    write(&args.folder, &runs, analysis, stages, &out)?;
    destination::announce(&out)?;
    Ok(ExitCode::SUCCESS)
}
