//! `racetrace export`: one run in a format that other tools read.

mod messages;

use anyhow::{Context, Result};
use racetrace_analyzer::{Run, RunFolder};
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
#[group(id = "export")]
pub struct Args {
    /// The folder of one run
    #[arg(value_name = "RUN")]
    run: PathBuf,
    #[arg(long)]
    format: Format,
    /// Write to this file, and not to standard output
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// CSV with a row per matched message
    Messages,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let run = Run::load(&RunFolder::open(&args.run)?)?;
    run.faults.iter().for_each(|fault| eprintln!("racetrace: warning: {}", crate::text::printable(fault)));
    let mut out: BufWriter<Box<dyn Write>> = BufWriter::new(match &args.out {
        Some(path) => Box::new(File::create(path).with_context(|| format!("cannot write {}", path.display()))?),
        None => Box::new(io::stdout().lock()),
    });
    match args.format {
        Format::Messages => messages::write(&run, &mut out)?,
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}
