//! The vertices of a run's event graph as CSV.

use super::table::write_rows;
use crate::view::text::spreadsheet_cell as cell;
use anyhow::Result;
use racetrace_analyzer::graph::NumberedGraph;
use racetrace_analyzer::store::Sections;
use racetrace_analyzer::symbols::Place;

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
pub fn write(numbered: &NumberedGraph<'_>, places: &[Place], out: &mut Sections<'_>) -> Result<()> {
    let graph = &numbered.graph;
    write_rows(out.at(0, 0), (!numbered.run.is_resumed()).then_some(COLUMNS).into_iter())?;
    numbered.lanes().try_for_each(|(place, lane)| {
        let row = |(index, number): (usize, u64)| {
            let (vertex, time) = (&graph.vertices[index], numbered.logical_time(index));
            let (call, place) = (&graph.stacks[vertex.stack.index()].call, &places[vertex.stack.index()]);
            (
                (number, lane.job, lane.rank.0, lane.thread.0, vertex.kind.name(), time, vertex.time.seconds()),
                (
                    vertex.partner.map(|it| numbered.number(it.index())),
                    vertex.partner.map(|it| graph.lane_of(it).rank.0),
                ),
                (cell(call), place.function.as_deref().map(cell), place.file.as_deref().map(cell), place.line),
            )
        };
        write_rows(out.at(1, place), lane.vertices.clone().zip(numbered.number(lane.vertices.start)..).map(row))
    })
}
