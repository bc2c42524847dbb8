//! One run in a format that other tools read.

mod dot;
mod events;
mod messages;
mod perfetto;

use anyhow::Result;
use racetrace_analyzer::graph::{EventGraph, write_graphml};
use racetrace_analyzer::matching::Run;
use racetrace_analyzer::symbols::Symbols;
use std::io::{BufWriter, Write};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum ExportFormat {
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

pub fn write(run: Run, format: ExportFormat, symbols: &Symbols, out: &mut dyn Write) -> Result<()> {
    let mut out = BufWriter::new(out);
    let places = |run: &Run| Vec::from_iter(run.stacks.iter().map(|stack| symbols.place(stack)));
    match format {
        ExportFormat::Messages => messages::write(&run, &mut out)?,
        ExportFormat::Events => events::write(&EventGraph::of(&run), &places(&run), &mut out)?,
        ExportFormat::Graphml => write_graphml(&EventGraph::of(&run), run.is_complete(), &mut out)?,
        ExportFormat::Dot => dot::write(&EventGraph::of(&run), &places(&run), &mut out)?,
        ExportFormat::Perfetto => perfetto::write(&run, &places(&run), &mut out)?,
    }
    Ok(out.flush()?)
}
