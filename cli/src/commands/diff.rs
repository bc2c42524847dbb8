//! `racetrace diff`: what changed from one folder of runs to another.

use crate::view::diff::gate::DiffGate;
use crate::view::diff::{json, page, summary};
use crate::view::{destination, progress, text};
use anyhow::{Context, Result, bail};
use racetrace_analyzer::pipeline::diff::Diff;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Args)]
#[group(id = "diff")]
pub struct Args {
    /// The earlier runs, or the baseline: a folder of runs, or one run
    #[arg(value_name = "A")]
    before: PathBuf,
    /// The later runs
    #[arg(value_name = "B")]
    after: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Show every change, however long the text gets
    #[arg(long, conflicts_with = "json")]
    all: bool,
    /// Also write the changes into one HTML file that opens offline
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    gate: DiffGate,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let folders = [&*args.before, &*args.after];
    let mut diff = progress::while_reading(|progress| Diff::of(folders, &args.gate.allow, progress))?;
    if diff.settings.is_empty() {
        bail!(summary::nothing_in_common(folders, &diff));
    }
    let objection = args.gate.objection(&diff);
    let warning = objection.clone().or_else(|| args.gate.reservation(&diff));
    let words = match args.json {
        true => json::of(folders, &diff).to_string() + "\n",
        false => text::printable(&summary::of(folders, &diff, args.all)),
    };
    let printed = io::stdout().write_all(words.as_bytes()).context("cannot write to standard output");
    if let Some(path) = &args.html {
        let page = page::render(folders, &mut diff)?;
        destination::write(path, |out| Ok(out.write_all(page.as_bytes())?))?;
    }
    warning.iter().for_each(text::warn);
    match printed {
        // A reader that leaves early must not turn a finding into a pass.
        Err(error) if !text::is_closed_pipe(&error) => Err(error),
        _ => Ok(ExitCode::from(u8::from(objection.is_some()))),
    }
}
