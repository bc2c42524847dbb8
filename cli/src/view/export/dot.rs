//! A run's event graph for Graphviz: a row for each thread, and an arrow for each message.

use racetrace_analyzer::graph::EventGraph;
use racetrace_analyzer::symbols::Place;
use racetrace_trace::JobId;
use std::io::{self, Write};

/// `places` has the user's line for each of the graph's stacks.
pub fn write(graph: &EventGraph, places: &[Place], mut out: impl Write) -> io::Result<()> {
    writeln!(out, "digraph events {{\n  rankdir=LR; newrank=true;\n  node [shape=box, style=rounded];")?;
    let calls = graph.stacks.iter().zip(places);
    let labels: Vec<String> =
        calls.map(|(stack, place)| format!("{}\\n{}", text(&stack.call), text(&place.to_string()))).collect();
    let has_jobs = graph.lanes.last().is_some_and(|lane| lane.job > JobId(0));
    for (number, lane) in graph.lanes.iter().enumerate() {
        let job = if has_jobs { format!("job {}, ", lane.job) } else { String::new() };
        let thread = if lane.thread.0 > 0 { format!(", thread {}", lane.thread) } else { String::new() };
        writeln!(out, "  subgraph cluster_{number} {{\n    label=\"{job}rank {}{thread}\";", lane.rank)?;
        for index in lane.vertices.clone() {
            writeln!(out, "    n{index} [label=\"{}\"];", labels[graph.vertices[index].stack.index()])?;
        }
        writeln!(out, "  }}")?;
    }
    // The weight keeps a lane straight.
    graph.program_edges().try_for_each(|(from, to)| writeln!(out, "  n{from} -> n{to} [weight=100];"))?;
    graph.message_edges().try_for_each(|(from, to)| writeln!(out, "  n{from} -> n{to} [color=\"#0072b2\"];"))?;
    writeln!(out, "}}")
}

/// In a label, Graphviz gives a meaning to backslashes and to HTML's entities.
fn text(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}").replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}
