//! Makes an event graph of the nodes and edges in a file.

use super::{Annex, EventGraph, Lane, Vertex, VertexKind};
use crate::Error;
use crate::digest::Digest;
use crate::ids::FxIndexSet;
use crate::import::{self, Document, FileNode, quoted};
use crate::matching::Run;
use crate::store::{GRAPH_FILE, RunFolder};
use crate::symbols::{RawFrame, Stack};
use crate::{EventId, StackId, VertexId};
use racetrace_trace::{JobId, Rank, ThreadId};
use rustc_hash::FxHashMap;
use std::fs::File;
use std::io::BufReader;

/// The run has no jobs, since there are no traces.
pub(crate) fn import(folder: &RunFolder) -> Result<(Run, EventGraph), Error> {
    let path = folder.path.join(GRAPH_FILE);
    let file = File::open(&path).map_err(|cause| Error::Io { path: path.clone(), cause })?;
    let assembled = import::read(BufReader::with_capacity(1 << 16, file)).and_then(assemble);
    let (graph, gap) = assembled.map_err(|cause| Error::Malformed { path: path.clone(), cause })?;
    let faults = gap.map(|gap| format!("{} is incomplete: {gap}", path.display())).into_iter().collect();
    Ok((Run { stacks: graph.stacks.clone(), faults, ..Run::without_jobs(folder) }, graph))
}

/// The graph, and why it is not that of a whole run, if it is not. The error is the cause, as a phrase.
fn assemble(mut document: Document) -> Result<(EventGraph, Option<String>), String> {
    let mut nodes = std::mem::take(&mut document.nodes);
    let (ids, texts) = (document.ids.by_number(), document.texts.by_number());
    check_attributes(&nodes, &ids)?;
    // Stable, since igraph rounds large times to six digits and the file is in program order.
    nodes.sort_by_key(|node| (lane_key(node), node.logical_time));
    let mut graph = without_edges(&nodes, &texts);
    let other_edges = join(&mut graph, &nodes, &document.edges, &ids)?;
    let text_digests: Vec<u64> = texts.iter().map(|text| Digest::of(text.bytes().map(u64::from))).collect();
    let annex = Annex {
        logical_times: nodes.iter().filter_map(|node| node.logical_time).collect(),
        event_types: nodes.iter().filter_map(|node| Some(text_digests[node.event_type? as usize])).collect(),
        other_edges,
    };
    let operation = |node: &FileNode| {
        Digest::of([node.event_type, node.function].into_iter().flatten().map(|it| text_digests[it as usize]))
    };
    let operations: Vec<u64> = nodes.iter().map(operation).collect();
    find_global_collectives(&mut graph, &nodes, &operations);
    identify(&mut graph, &nodes, &operations, &annex.other_edges);
    graph.annex = Some(annex);
    let gap = gap(&graph).or(document.is_cut_short.then(|| "its run was cut short".to_owned()));
    Ok((graph, gap))
}

fn lane_key(node: &FileNode) -> (JobId, Rank, ThreadId) {
    (node.job, node.rank.unwrap_or_default(), node.thread)
}

fn check_attributes(nodes: &[FileNode], ids: &[&str]) -> Result<(), String> {
    for node in nodes {
        let has = [node.event_type.is_some(), node.rank.is_some(), node.logical_time.is_some()];
        if let Some((name, _)) = ["event_type", "process_id", "logical_time"].iter().zip(has).find(|(_, has)| !has) {
            return Err(format!("the node {} has no {name}", quoted(ids[node.id as usize])));
        }
    }
    if nodes.is_empty() { Err("its graph has no nodes".to_owned()) } else { Ok(()) }
}

fn without_edges(nodes: &[FileNode], texts: &[&str]) -> EventGraph {
    let (mut graph, mut stacks) = (EventGraph::default(), FxIndexSet::default());
    let text = |number: Option<u32>| number.map_or("", |number| texts[number as usize]);
    for lane in nodes.chunk_by(|a, b| lane_key(a) == lane_key(b)) {
        let (start, mut event) = (graph.vertices.len(), 0);
        for (node, position) in lane.iter().zip(0..) {
            let stack = StackId::new(stacks.insert_full((node.function.or(node.event_type), node.callstack)).0);
            event = node.call_number.unwrap_or(position).max(event);
            graph.vertices.push(Vertex {
                kind: text(node.event_type).parse().unwrap_or(VertexKind::Collective),
                is_global: false,
                event: EventId::new(event as usize),
                stack,
                partner: None,
                time: node.wall_time,
                identity: 0,
            });
        }
        let (job, rank, thread) = lane_key(&lane[0]);
        let certain = lane.iter().take_while(|node| !node.is_uncertain).count();
        let vertices = start..graph.vertices.len();
        graph.lanes.push(Lane { job, rank, thread, vertices, certain, lineage: None });
    }
    EventGraph { stacks: stacks.into_iter().map(|(call, frames)| stack(text(call), text(frames))).collect(), ..graph }
}

/// A frame is only a name: ANACIN-X stores addresses, without the program that would explain them.
fn stack(call: &str, callstack: &str) -> Stack {
    let names = callstack.split(',').map(str::trim).filter(|name| !name.is_empty());
    let frame = |name: &str| RawFrame::Interpreted { function: name.to_owned(), file: String::new(), line: 0 };
    Stack::new(call.to_owned(), names.map(frame).collect())
}

/// Pairs the ends of messages, and gives the edges that are neither those nor program order.
/// Directions are ignored, as the kernel ignores them.
fn join(
    graph: &mut EventGraph,
    nodes: &[FileNode],
    edges: &[(u32, u32)],
    ids: &[&str],
) -> Result<Vec<(u32, u32)>, String> {
    let name = |vertex: usize| quoted(ids[nodes[vertex].id as usize]);
    let mut vertex_of = vec![None; ids.len()];
    for (vertex, node) in nodes.iter().enumerate() {
        if vertex_of[node.id as usize].replace(VertexId::new(vertex)).is_some() {
            return Err(format!("two nodes have the id {}", name(vertex)));
        }
    }
    let vertex = |id: u32| {
        let missing = || format!("an edge ends at {}, which is not a node", quoted(ids[id as usize]));
        vertex_of[id as usize].map(VertexId::index).ok_or_else(missing)
    };
    let follows = |vertex: usize| vertex > 0 && lane_key(&nodes[vertex - 1]) == lane_key(&nodes[vertex]);
    let (mut is_joined, mut others) = (vec![false; nodes.len()], Vec::new());
    for &(source, target) in edges {
        let (source, target) = (vertex(source)?, vertex(target)?);
        let (low, high) = (source.min(target), source.max(target));
        let ends = [low, high].map(|end| &graph.vertices[end]);
        let has = |kind| ends.iter().any(|end| end.kind == kind && end.partner.is_none());
        let is_beside = low + 1 == high && follows(high);
        if is_beside && !is_joined[high] {
            is_joined[high] = true;
        } else if has(VertexKind::Send) && has(VertexKind::Receive) {
            graph.vertices[low].partner = Some(VertexId::new(high));
            graph.vertices[high].partner = Some(VertexId::new(low));
        } else if !is_beside && ends[0].partner != Some(VertexId::new(high)) {
            others.push((low as u32, high as u32));
        }
    }
    if let Some(loose) = (0..nodes.len()).find(|&vertex| follows(vertex) && !is_joined[vertex]) {
        let (before, after, rank) = (name(loose - 1), name(loose), lane_key(&nodes[loose]).1);
        return Err(format!("no edge joins {before} and {after}, which follow each other on rank {rank}"));
    }
    others.sort_unstable();
    others.dedup();
    Ok(others)
}

/// ANACIN-X stores no communicators. An operation is taken to be over all ranks if each does it equally often.
fn find_global_collectives(graph: &mut EventGraph, nodes: &[FileNode], operations: &[u64]) {
    let is_collective = |vertex: &Vertex| {
        // Some of its settings make a vertex of a failed test.
        let is_test = graph.stacks[vertex.stack.index()].call.to_ascii_lowercase().contains("test");
        matches!(vertex.kind, VertexKind::Barrier | VertexKind::Collective) && !is_test
    };
    let mut counts: FxHashMap<u64, FxHashMap<usize, usize>> = FxHashMap::default();
    for (number, lane) in graph.lanes.iter().enumerate() {
        for vertex in lane.vertices.clone().filter(|&vertex| is_collective(&graph.vertices[vertex])) {
            *counts.entry(operations[vertex]).or_default().entry(number).or_default() += 1;
        }
    }
    counts.retain(|_, counts| counts.len() == graph.lanes.len() && counts.values().min() == counts.values().max());
    for ((vertex, node), operation) in graph.vertices.iter_mut().zip(nodes).zip(operations) {
        vertex.is_global = node.all_ranks.unwrap_or(counts.contains_key(operation));
    }
}

/// Gives the `message` label from what a graph can tell: there are no tags, communicators or sizes.
fn identify(graph: &mut EventGraph, nodes: &[FileNode], operations: &[u64], other_edges: &[(u32, u32)]) {
    let rank = |vertex: usize| u64::from(lane_key(&nodes[vertex]).1.0);
    let mut counts: FxHashMap<u64, u64> = FxHashMap::default();
    let plain = |(index, vertex): (usize, &Vertex)| {
        let route = match vertex.kind {
            VertexKind::Send | VertexKind::Receive => vertex.partner.map_or(u64::MAX, |other| rank(other.index())),
            VertexKind::Init
            | VertexKind::Finalize
            | VertexKind::Barrier
            | VertexKind::Collective
            | VertexKind::Access
            | VertexKind::CollectivePost => operations[index],
        };
        let series = Digest::of([rank(index), vertex.kind.code(), route]);
        let ordinal = counts.entry(series).or_default();
        *ordinal += 1;
        Digest(series).with(*ordinal).0
    };
    let mut labels: Vec<u64> = graph.vertices.iter().enumerate().map(plain).collect();
    // A receive is known by its message, in whatever order one sender's messages were completed.
    for (index, vertex) in graph.vertices.iter().enumerate().filter(|(_, it)| it.kind == VertexKind::Receive) {
        if let Some(send) = vertex.partner {
            labels[index] = Digest(labels[send.index()]).with(vertex.kind.code()).0;
        }
    }
    // The other edges show the root and the members of a collective.
    for (end, other) in other_edges.iter().flat_map(|&(a, b)| [(a, b), (b, a)]) {
        labels[end as usize] = labels[end as usize].wrapping_add(Digest::of([rank(other as usize)]));
    }
    for ((vertex, node), label) in graph.vertices.iter_mut().zip(nodes).zip(labels) {
        vertex.identity = node.label.unwrap_or(label);
    }
}

fn gap(graph: &EventGraph) -> Option<String> {
    let finalizes = |lane: &Lane| graph.vertices[lane.vertices.end - 1].kind == VertexKind::Finalize;
    let jobs = graph.lanes.chunk_by(|a, b| a.job == b.job);
    jobs.flat_map(|job| job.chunk_by(|a, b| a.rank == b.rank).zip(0..)).find_map(|(lanes, rank)| {
        if lanes[0].rank != Rank(rank) {
            Some(format!("rank {rank} has no events"))
        } else {
            (!lanes.iter().any(finalizes)).then(|| format!("rank {rank} does not end with finalize"))
        }
    })
}
