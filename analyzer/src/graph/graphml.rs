//! Writes an event graph as GraphML that ANACIN-X's scripts read, and that imports as the same graph.

use crate::graph::EventGraph;
use crate::import::Attribute;
use crate::symbols::Stack;
use quick_xml::escape::escape;
use std::fmt::Display;
use std::io::{self, Write};
use strum::IntoEnumIterator;

pub fn write_graphml(graph: &EventGraph, is_complete: bool, mut out: impl Write) -> io::Result<()> {
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(out, r#"<graphml xmlns="http://graphml.graphdrawing.org/xmlns">"#)?;
    for name in Attribute::iter() {
        let (owner, kind) = (name.owner(), name.graphml_type());
        writeln!(out, r#"  <key id="{name}" for="{owner}" attr.name="{name}" attr.type="{kind}"/>"#)?;
    }
    writeln!(out, r#"  <graph id="G" edgedefault="directed">"#)?;
    writeln!(out, r#"    <data key="{}">{is_complete}</data>"#, Attribute::Complete)?;
    let frames = |stack: &Stack| stack.frames.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
    let stacks: Vec<[String; 2]> = graph.stacks.iter().map(|it| [text(&it.call), text(&frames(it))]).collect();
    let times = graph.logical_times();
    for lane in &graph.lanes {
        for index in lane.vertices.clone() {
            let vertex = &graph.vertices[index];
            let [call, frames] = &stacks[vertex.stack.index()];
            let values: [(Attribute, &dyn Display); 12] = [
                (Attribute::EventType, &vertex.kind.name()),
                (Attribute::LogicalTime, &times[index]),
                (Attribute::WallTime, &vertex.time.seconds()),
                (Attribute::ProcessId, &lane.rank),
                (Attribute::MpiFunction, call),
                (Attribute::Callstack, frames),
                (Attribute::Job, &lane.job),
                (Attribute::Thread, &lane.thread),
                (Attribute::CallNumber, &vertex.event.index()),
                (Attribute::MessageLabel, &format!("{:016x}", vertex.identity)),
                (Attribute::AllRanks, &vertex.is_global),
                (Attribute::Certain, &(index < lane.vertices.start + lane.certain)),
            ];
            writeln!(out, r#"    <node id="n{index}">"#)?;
            for (attribute, value) in values {
                writeln!(out, r#"      <data key="{attribute}">{value}</data>"#)?;
            }
            writeln!(out, "    </node>")?;
        }
    }
    for (source, target) in graph.program_edges().chain(graph.message_edges()) {
        writeln!(out, r#"    <edge source="n{source}" target="n{target}"/>"#)?;
    }
    writeln!(out, "  </graph>\n</graphml>")
}

/// XML cannot hold control characters, even as references.
fn text(text: &str) -> String {
    escape(text.replace(|it: char| it.is_control() || matches!(it, '\u{fffe}' | '\u{ffff}'), "\u{fffd}")).into_owned()
}
