//! `racetrace export`: one run in a format that other tools read.

mod dot;
mod events;
mod messages;
mod perfetto;

use crate::{destination, text};
use anyhow::Result;
use racetrace_analyzer::anacin::write_graphml;
use racetrace_analyzer::graph::EventGraph;
use racetrace_analyzer::{Place, Run, RunFolder, Symbols};
use std::io::{self, BufWriter, Write};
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
    format: Format,
    /// Write to this file, and not to standard output
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// CSV with a row per matched message
    Messages,
    /// CSV with a row per vertex of the event graph
    Events,
    /// The event graph, with ANACIN-X's attribute names
    Graphml,
    /// The event graph, for Graphviz
    Dot,
    /// A timeline of calls, regions and messages, for Perfetto
    Perfetto,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let run = Run::load(&RunFolder::open(&args.run)?)?;
    run.faults.iter().for_each(|fault| text::warn(format_args!("warning: {fault}")));
    match &args.out {
        Some(path) => destination::write(path, |out| write(run, args.format, out))?,
        None => write(run, args.format, &mut text::Guarded::stdout(io::stdout().lock()))?,
    }
    Ok(ExitCode::SUCCESS)
}

fn write(run: Run, format: Format, out: &mut dyn Write) -> Result<()> {
    let mut out = BufWriter::new(out);
    match format {
        Format::Messages => messages::write(&run, &mut out)?,
        Format::Events => events::write(&EventGraph::of(&run), &places(&run), &mut out)?,
        Format::Graphml => write_graphml(&EventGraph::of(&run), run.is_complete(), &mut out)?,
        Format::Dot => dot::write(&EventGraph::of(&run), &places(&run), &mut out)?,
        Format::Perfetto => perfetto::write(&places(&run), run, &mut out)?,
    }
    Ok(out.flush()?)
}

/// The user's line for each of the run's stacks.
fn places(run: &Run) -> Vec<Place> {
    let symbols = Symbols::new();
    symbols.load_stored(&run.folder.path);
    run.stacks.iter().map(|stack| symbols.place(stack)).collect()
}
