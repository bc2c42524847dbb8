//! `racetrace export`: one run in a format that other tools read.

use crate::view::export::{ExportFormat, write};
use crate::view::{destination, text};
use anyhow::Result;
use racetrace_analyzer::matching::Run;
use racetrace_analyzer::store::RunFolder;
use racetrace_analyzer::symbols::Symbols;
use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
#[group(id = "export")]
pub struct Args {
    /// The folder of one run
    #[arg(value_name = "RUN")]
    run: PathBuf,
    /// What to write
    #[arg(long)]
    format: ExportFormat,
    /// Write to this file, and not to standard output
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    project: super::project::ProjectArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (folder, project) = (RunFolder::open(&args.run)?, args.project.read()?);
    let symbols = Symbols::through(&project.helpers);
    symbols.load_stored(&folder.path);
    let warn = |run: &Run| {
        run.faults.iter().for_each(|fault| text::warn(format_args!("warning: {fault}")));
        project.warn_of(&symbols.unused_helpers(&run.stacks));
    };
    match &args.out {
        Some(path) => destination::write(path, |out| write(&folder, args.format, &symbols, warn, out))?,
        None => write(&folder, args.format, &symbols, warn, &mut text::Guarded::stdout(io::stdout().lock()))?,
    }
    Ok(ExitCode::SUCCESS)
}
