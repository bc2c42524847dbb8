//! `racetrace run`: records, and then analyses what it recorded.

use crate::{analyze, record};
use anyhow::Result;
use std::process::ExitCode;

#[derive(clap::Args)]
#[group(id = "run")]
pub struct Args {
    #[command(flatten)]
    record: record::Args,
    #[command(flatten)]
    comparison: analyze::Comparison,
    #[command(flatten)]
    output: analyze::Output,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let options = args.comparison.options()?;
    let folder = record::record(&args.record)?;
    let analysis = analyze::analysis(&folder, &options)?;
    args.output.show(&analysis)
}
