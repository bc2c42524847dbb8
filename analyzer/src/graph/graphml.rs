//! Writes an event graph as GraphML that ANACIN-X's scripts read, and that imports as the same graph.

use crate::graph::NumberedGraph;
use crate::import::Attribute;
use crate::store::Sections;
use crate::symbols::Stack;
use quick_xml::escape::escape;
use std::fmt::Display;
use std::io::{self, Write};
use strum::IntoEnumIterator;

pub fn write_graphml(numbered: &NumberedGraph<'_>, out: &mut Sections<'_>) -> io::Result<()> {
    if !numbered.run.is_resumed() {
        write_head(numbered.is_complete, out.at(0, 0))?;
    }
    write_nodes(numbered, out)?;
    let edge = |out: &mut dyn Write, [source, target]: [u64; 2]| {
        writeln!(out, r#"    <edge source="n{source}" target="n{target}"/>"#)
    };
    for (place, lane) in numbered.lanes() {
        let out = out.at(2, place);
        numbered.program_edges(lane).try_for_each(|ends| edge(out, ends))?;
    }
    for (place, lane) in numbered.lanes() {
        let out = out.at(3, place);
        numbered.message_edges(lane).try_for_each(|ends| edge(out, ends))?;
    }
    if numbered.run.goes_on { Ok(()) } else { writeln!(out.at(4, 0), "  </graph>\n</graphml>") }
}

fn write_head(is_complete: bool, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(out, r#"<graphml xmlns="http://graphml.graphdrawing.org/xmlns">"#)?;
    for name in Attribute::iter() {
        let (owner, kind) = (name.owner(), name.graphml_type());
        writeln!(out, r#"  <key id="{name}" for="{owner}" attr.name="{name}" attr.type="{kind}"/>"#)?;
    }
    writeln!(out, r#"  <graph id="G" edgedefault="directed">"#)?;
    writeln!(out, r#"    <data key="{}">{is_complete}</data>"#, Attribute::Complete)
}

fn write_nodes(numbered: &NumberedGraph<'_>, out: &mut Sections<'_>) -> io::Result<()> {
    let graph = &numbered.graph;
    let frames = |stack: &Stack| stack.frames.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
    let stacks: Vec<[String; 2]> = graph.stacks.iter().map(|it| [text(&it.call), text(&frames(it))]).collect();
    for (place, lane) in numbered.lanes() {
        let (out, offset) = (out.at(1, place), numbered.run[lane.job][lane.rank].call_offset());
        for (index, number) in lane.vertices.clone().zip(numbered.number(lane.vertices.start)..) {
            let vertex = &graph.vertices[index];
            let [call, frames] = &stacks[vertex.stack.index()];
            let values: [(Attribute, &dyn Display); 12] = [
                (Attribute::EventType, &vertex.kind.name()),
                (Attribute::LogicalTime, &numbered.logical_time(index)),
                (Attribute::WallTime, &vertex.time.seconds()),
                (Attribute::ProcessId, &lane.rank),
                (Attribute::MpiFunction, call),
                (Attribute::Callstack, frames),
                (Attribute::Job, &lane.job),
                (Attribute::Thread, &lane.thread),
                (Attribute::CallNumber, &offset.wrapping_add(vertex.event.index() as u64)),
                (Attribute::MessageLabel, &format!("{:016x}", vertex.identity)),
                (Attribute::AllRanks, &vertex.is_global),
                (Attribute::Certain, &(index < lane.vertices.start + lane.certain)),
            ];
            writeln!(out, r#"    <node id="n{number}">"#)?;
            for (attribute, value) in values {
                writeln!(out, r#"      <data key="{attribute}">{value}</data>"#)?;
            }
            writeln!(out, "    </node>")?;
        }
    }
    Ok(())
}

/// XML cannot hold control characters, even as references.
fn text(text: &str) -> String {
    escape(text.replace(|it: char| it.is_control() || matches!(it, '\u{fffe}' | '\u{ffff}'), "\u{fffd}")).into_owned()
}
