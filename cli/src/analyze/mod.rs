//! `racetrace analyze`: the verdict, the distances and the sources, as text or JSON.

mod data;
mod gate;
mod hang_text;
mod json;
mod source_text;
mod summary;
pub mod wording;

use crate::{progress, text};
use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use gate::Gate;
use racetrace_analyzer::graph::Label;
use racetrace_analyzer::kernel::Kernel;
use racetrace_analyzer::{Analysis, Options};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(clap::Args)]
#[group(id = "analyze")]
pub struct Args {
    /// A folder of runs, or one run
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[command(flatten)]
    comparison: Comparison,
    #[command(flatten)]
    output: Output,
}

/// How runs are compared. Every command that shows distances takes these.
#[derive(clap::Args)]
#[command(next_help_heading = "Comparison")]
pub struct Comparison {
    /// What the kernel knows of each event
    #[arg(long, value_name = "LABEL", default_value = Label::default().name(), value_parser = labels())]
    label: Label,
    /// Rounds of the Weisfeiler-Lehman kernel: how many steps around each event it looks
    #[arg(long, value_name = "H", default_value_t = 5, value_parser = clap::value_parser!(u32).range(..=1000))]
    rounds: u32,
    /// Compare runs even if their parameters, commands or builds differ
    #[arg(long)]
    pool: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct Output {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Show every source, call stack and run, however long the text gets
    #[arg(long, conflicts_with = "json")]
    all: bool,
    #[command(flatten)]
    gate: Gate,
}

pub fn run(args: Args) -> Result<ExitCode> {
    args.output.show(&analysis(&args.folder, &args.comparison.options()?)?)
}

pub fn analysis(folder: &Path, options: &Options) -> Result<Analysis> {
    Ok(progress::while_reading(|progress| racetrace_analyzer::analyze(folder, options, progress))?)
}

impl Comparison {
    pub fn options(&self) -> Result<Options> {
        Ok(Options { label: self.label, kernel: Kernel::WeisfeilerLehman { rounds: self.rounds }, pool: self.pool })
    }
}

impl Output {
    /// Prints the analysis, and gives the exit status that it calls for.
    pub fn show(&self, analysis: &Analysis) -> Result<ExitCode> {
        let objection = self.gate.objection(analysis);
        let printed = self.print(analysis);
        // A reader that leaves early must not turn a finding into a pass.
        let Some(objection) = objection else { return printed.map(|()| ExitCode::SUCCESS) };
        eprintln!("racetrace: {}", text::printable(&objection));
        Ok(ExitCode::from(1))
    }

    fn print(&self, analysis: &Analysis) -> Result<()> {
        let mut out = BufWriter::new(io::stdout().lock());
        if self.json {
            serde_json::to_writer(&mut out, &json::Document::of(analysis, &self.gate))?;
            writeln!(out)?;
        } else {
            out.write_all(text::printable(&summary::of(analysis, &self.gate, self.all)).as_bytes())?;
        }
        Ok(out.flush()?)
    }
}

fn labels() -> impl TypedValueParser<Value = Label> {
    PossibleValuesParser::new(Label::ALL.map(Label::name)).try_map(|name| name.parse::<Label>())
}
