//! `racetrace record`: runs a command several times under the recorder.

use anyhow::{Result, bail};
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
#[group(id = "record")]
pub struct Args {
    /// How many runs to record of each setting
    #[arg(short = 'n', long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    pub runs: u32,
    /// The folder that receives the runs; those already in it are kept
    #[arg(short, long, value_name = "DIR", default_value = "racetrace-runs")]
    pub out: PathBuf,
    /// The launcher or script, with its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    pub command: Vec<String>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    record(&args).map(|_| ExitCode::SUCCESS)
}

/// Records the runs, and returns the folder that holds them.
pub fn record(args: &Args) -> Result<PathBuf> {
    bail!("cannot record {} runs of {} into {}: no recorder yet", args.runs, args.command[0], args.out.display())
}
