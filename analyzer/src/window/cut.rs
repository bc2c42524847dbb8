//! Cuts a window's rows out of one run.

use super::focus::spot;
use super::steps::{self, is_meeting};
use super::subject::Subject;
use super::{Cut, Event, Focus, Message, OtherEnd, Row, Stretch};
use crate::VertexId;
use crate::graph::Lane;
use crate::matching::Op;
use racetrace_trace::JobId;
use std::ops::Range;

pub(super) fn of(subject: &Subject<'_>, rows: &[Row], focus: Focus) -> Cut {
    let graph = &subject.analyzed.graph;
    let (mut stretches, mut meetings) = (Vec::new(), Vec::new());
    for row in rows {
        let lane = subject.lane(row.key);
        stretches.push(lane.map(|lane| stretch(subject, lane, row, rows)).unwrap_or_default());
        meetings.push(lane.map(|lane| meetings_of(subject, lane, row)).unwrap_or_default());
    }
    steps::number(&mut stretches, &meetings);
    Cut {
        name: subject.analyzed.run.folder.name.clone(),
        is_complete: subject.outline.is_complete,
        stretches,
        focus,
        all_events: graph.vertices.len(),
        all_lanes: graph.lanes.len(),
    }
}

fn vertices(lane: &Lane, row: &Row) -> Range<usize> {
    let vertex = |after: usize| lane.vertices.start + after.min(lane.vertices.len());
    vertex(row.positions.start)..vertex(row.positions.end)
}

fn stretch(subject: &Subject<'_>, lane: &Lane, row: &Row, rows: &[Row]) -> Stretch {
    let shown = vertices(lane, row);
    let goes_on = shown.end < lane.vertices.end;
    let blocked = subject.blocked_call(lane).filter(|_| !goes_on);
    Stretch {
        events: shown.clone().map(|vertex| event(subject, lane, VertexId::new(vertex), rows)).collect(),
        certain: lane.certain.saturating_sub(row.positions.start).min(shown.len()),
        blocked: blocked.map(|call| subject.call(subject.analyzed.process(lane.job, lane.rank).stack(call))),
    }
}

fn meetings_of(subject: &Subject<'_>, lane: &Lane, row: &Row) -> Vec<Option<(JobId, usize)>> {
    let (all, shown) = (&subject.analyzed.graph.vertices, vertices(lane, row));
    let mut ordinals = all[lane.vertices.start..shown.start].iter().filter(|vertex| is_meeting(vertex)).count()..;
    all[shown].iter().map(|vertex| is_meeting(vertex).then(|| (lane.job, ordinals.next().unwrap_or(0)))).collect()
}

fn event(subject: &Subject<'_>, lane: &Lane, id: VertexId, rows: &[Row]) -> Event {
    let (analyzed, vertex) = (&subject.analyzed, &subject.analyzed.graph[id]);
    let other_end = vertex.partner.map_or(OtherEnd::Unmatched, |partner| {
        spot(rows, subject.position(partner)).map_or(OtherEnd::OutsideWindow, OtherEnd::At)
    });
    let (kind, call, identity) = (vertex.kind, subject.call(vertex.stack), vertex.identity);
    let Some(process) = subject.process(lane) else {
        let peer = vertex.partner.map(|partner| analyzed.graph.lane_of(partner).rank);
        let message = peer.map(|peer| Message { peer, envelope: None, other_end, races: false });
        return Event { kind, call, identity, step: 0, span: [vertex.time; 2], message };
    };
    let message = analyzed.op_of(id).and_then(|op| {
        let (channel, bytes) = match op {
            Op::Send(send) => (&process.outlets[process[send].channel], process.outgoing(send).bytes),
            Op::Receive(receive) => (&process.inlets[process[receive].channel?], process[receive].bytes),
            Op::Part(_) | Op::Io(_) => return None,
        };
        let envelope = Some((channel.tag, bytes));
        Some(Message { peer: channel.peer, envelope, other_end, races: subject.races(lane, op) })
    });
    let timeline = &subject.timelines[lane.job.index()];
    let entry = timeline.entry(process, vertex.event);
    let exit = process.outcome(vertex.event).map_or(entry, |_| timeline.exit(process, vertex.event));
    Event { kind, call, identity, step: 0, span: [entry, exit.max(entry)], message }
}
