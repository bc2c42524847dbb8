//! One run in a format that other tools read.

mod dot;
mod events;
mod messages;
mod perfetto;
mod table;

use anyhow::Result;
use racetrace_analyzer::graph::{Numbering, write_graphml};
use racetrace_analyzer::matching::{Run, segments};
use racetrace_analyzer::store::{RunFolder, Sections, Spool};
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

/// What the formats carry from one segment to the next.
#[derive(Default)]
struct Carried {
    spool: Spool,
    numbering: Numbering,
    ordinals: messages::Ordinals,
    timeline: perfetto::Progress,
}

/// `look` sees the run, or its last segment, before the output has anything.
pub fn write(
    folder: &RunFolder,
    format: ExportFormat,
    symbols: &Symbols,
    look: impl Fn(&Run),
    out: &mut dyn Write,
) -> Result<()> {
    let mut out = BufWriter::new(out);
    let numbering = match format {
        ExportFormat::Events | ExportFormat::Graphml | ExportFormat::Dot => Numbering::of(folder)?,
        ExportFormat::Messages | ExportFormat::Perfetto => Numbering::default(),
    };
    let add = |Carried { spool, numbering, ordinals, timeline }: &mut Carried, run: Run| -> Result<()> {
        if !run.goes_on {
            look(&run);
        }
        let out =
            &mut if run.goes_on || run.is_resumed() { Sections::Spooled(spool) } else { Sections::Direct(&mut out) };
        let places = || Vec::from_iter(run.stacks.iter().map(|stack| symbols.place(stack)));
        match format {
            ExportFormat::Messages => messages::write(&run, ordinals, out),
            ExportFormat::Events => events::write(&numbering.next(&run), &places(), out),
            ExportFormat::Graphml => Ok(write_graphml(&numbering.next(&run), out)?),
            ExportFormat::Dot => Ok(dot::write(&numbering.next(&run), &places(), out)?),
            ExportFormat::Perfetto => perfetto::write(&run, &places(), timeline, out),
        }
    };
    let carried = segments::fold_one(folder, || Carried { numbering: numbering.clone(), ..Carried::default() }, add)?;
    carried.spool.copy_in_order(&mut out)?;
    Ok(out.flush()?)
}
