//! The vertices of a run's event graph as CSV.

use crate::view::text::spreadsheet_cell as cell;
use anyhow::Result;
use racetrace_analyzer::VertexId;
use racetrace_analyzer::graph::EventGraph;
use racetrace_analyzer::symbols::Place;
use std::io::Write;

const COLUMNS: [&str; 13] = [
    "event",
    "job",
    "rank",
    "thread",
    "type",
    "logical_time",
    "seconds",
    "partner",
    "partner_rank",
    "call",
    "function",
    "file",
    "line",
];

/// `places` has the user's line for each of the graph's stacks.
pub fn write(graph: &EventGraph, places: &[Place], out: impl Write) -> Result<()> {
    let (mut table, times) = (csv::Writer::from_writer(out), graph.logical_times());
    table.write_record(COLUMNS)?;
    for lane in &graph.lanes {
        for index in lane.vertices.clone() {
            let vertex = &graph.vertices[index];
            let (call, place) = (&graph.stacks[vertex.stack.index()].call, &places[vertex.stack.index()]);
            table.serialize((
                (index, lane.job, lane.rank.0, lane.thread.0, vertex.kind.name(), times[index], vertex.time.seconds()),
                (vertex.partner.map(VertexId::index), vertex.partner.map(|partner| graph.lane_of(partner).rank.0)),
                (cell(call), place.function.as_deref().map(cell), place.file.as_deref().map(cell), place.line),
            ))?;
        }
    }
    Ok(table.flush()?)
}
