//! A run's event graph for Graphviz: a row for each thread, and an arrow for each message.

use racetrace_analyzer::graph::NumberedGraph;
use racetrace_analyzer::store::Sections;
use racetrace_analyzer::symbols::Place;
use racetrace_trace::JobId;
use std::io;

/// `places` has the user's line for each of the graph's stacks.
pub fn write(numbered: &NumberedGraph<'_>, places: &[Place], out: &mut Sections<'_>) -> io::Result<()> {
    let NumberedGraph { run, graph, .. } = numbered;
    if !run.is_resumed() {
        writeln!(out.at(0, 0), "digraph events {{\n  rankdir=LR; newrank=true;\n  node [shape=box, style=rounded];")?;
    }
    let calls = graph.stacks.iter().zip(places);
    let labels: Vec<String> =
        calls.map(|(stack, place)| format!("{}\\n{}", text(&stack.call), text(&place.to_string()))).collect();
    let has_jobs = graph.lanes.last().is_some_and(|lane| lane.job > JobId(0));
    for (place, lane) in numbered.lanes() {
        if !run.is_resumed() {
            let job = if has_jobs { format!("job {}, ", lane.job) } else { String::new() };
            let thread = if lane.thread.0 > 0 { format!(", thread {}", lane.thread) } else { String::new() };
            let end = if place > 0 { "  }\n" } else { "" };
            writeln!(
                out.at(1, place),
                "{end}  subgraph cluster_{place} {{\n    label=\"{job}rank {}{thread}\";",
                lane.rank
            )?;
        }
        let out = out.at(1, place);
        for (vertex, number) in graph.vertices[lane.vertices.clone()].iter().zip(numbered.number(lane.vertices.start)..)
        {
            writeln!(out, "    n{number} [label=\"{}\"];", labels[vertex.stack.index()])?;
        }
    }
    if !run.is_resumed() && !graph.lanes.is_empty() {
        writeln!(out.at(2, 0), "  }}")?;
    }
    for (place, lane) in numbered.lanes() {
        let out = out.at(3, place);
        // The weight keeps a lane straight.
        numbered.program_edges(lane).try_for_each(|[from, to]| writeln!(out, "  n{from} -> n{to} [weight=100];"))?;
    }
    for (place, lane) in numbered.lanes() {
        let out = out.at(4, place);
        numbered
            .message_edges(lane)
            .try_for_each(|[from, to]| writeln!(out, "  n{from} -> n{to} [color=\"#0072b2\"];"))?;
    }
    if run.goes_on { Ok(()) } else { writeln!(out.at(5, 0), "}}") }
}

/// In a label, Graphviz gives a meaning to backslashes and to HTML's entities.
fn text(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}").replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}
