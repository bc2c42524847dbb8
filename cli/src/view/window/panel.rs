//! Takes a window's rows out of one run.

use super::focus::spot;
use super::keyed_run::KeyedRun;
use super::steps::{self, is_meeting};
use super::{CallLabel, Focus, Glyph, Marker, MessageEnd, OtherEnd, Row, RunPanel, Track};
use racetrace_analyzer::detect::racing_messages::RacingMessages;
use racetrace_analyzer::graph::{Lane, VertexKind};
use racetrace_analyzer::matching::{Op, ReceiveKind};
use racetrace_analyzer::{EventId, ReceiveId, VertexId};
use racetrace_trace::{JobId, Nanos, Sender};
use std::ops::Range;
use std::rc::Rc;

struct PanelMaker<'a> {
    run: &'a KeyedRun<'a>,
    rows: &'a [Row],
    racing: RacingMessages<'a>,
}

pub(super) fn of(run: &KeyedRun<'_>, rows: &[Row], focus: Focus, focus_choice: Option<Rc<CallLabel>>) -> RunPanel {
    let maker = PanelMaker { run, rows, racing: RacingMessages::of(run.analyzed) };
    let track = |row: &Row| run.lane(row.key).map(|lane| maker.track(lane, row)).unwrap_or_default();
    let mut tracks: Vec<Track> = rows.iter().map(track).collect();
    steps::number(&mut tracks);
    RunPanel {
        name: run.analyzed.run.folder.name.clone(),
        is_complete: run.outline.is_complete,
        tracks,
        focus,
        focus_choice,
        all_events: run.analyzed.graph.vertices.len(),
        all_lanes: run.analyzed.graph.lanes.len(),
    }
}

fn vertices(lane: &Lane, row: &Row) -> Range<usize> {
    let vertex = |after: usize| lane.vertices.start + after.min(lane.vertices.len());
    vertex(row.positions.start)..vertex(row.positions.end)
}

impl PanelMaker<'_> {
    fn track(&self, lane: &Lane, row: &Row) -> Track {
        let shown = vertices(lane, row);
        let blocked = self
            .run
            .blocked_call(lane)
            .filter(|&it| shown.end == lane.vertices.end && !self.run.ends_with(lane, it))
            .map(|event| {
                let call = self.run.call(self.run.analyzed.process(lane.job, lane.rank).stack(event));
                let span = self.span(lane, event, true);
                Marker {
                    glyph: Glyph::Blocked,
                    call,
                    choice: None,
                    is_blocked: true,
                    identity: 0,
                    step: 0,
                    span,
                    meeting: None,
                    message: None,
                }
            });
        let all = &self.run.analyzed.graph.vertices;
        let mut ordinals = all[lane.vertices.start..shown.start].iter().filter(|vertex| is_meeting(vertex)).count()..;
        let marker = |vertex: usize| {
            let ordinal = if is_meeting(&all[vertex]) { ordinals.next() } else { None };
            self.marker(lane, VertexId::new(vertex), ordinal.map(|ordinal| (lane.job, ordinal)))
        };
        Track {
            certain: lane.certain.saturating_sub(row.positions.start).min(shown.len()),
            markers: shown.map(marker).chain(blocked).collect(),
        }
    }

    fn marker(&self, lane: &Lane, id: VertexId, meeting: Option<(JobId, usize)>) -> Marker {
        let vertex = &self.run.analyzed.graph[id];
        let glyph = match vertex.kind {
            VertexKind::Init | VertexKind::Finalize => Glyph::Edge,
            VertexKind::Send => Glyph::Send,
            VertexKind::Receive => Glyph::Receive,
            VertexKind::Barrier | VertexKind::Collective | VertexKind::CollectivePost => Glyph::Collective,
            VertexKind::Access => Glyph::Access,
        };
        let is_blocked = id.index() + 1 == lane.vertices.end && self.run.blocked_call(lane) == Some(vertex.event);
        let span =
            if self.run.process(lane).is_some() { self.span(lane, vertex.event, is_blocked) } else { [vertex.time; 2] };
        let (call, message) = (self.run.call(vertex.stack), self.message(lane, id));
        Marker {
            glyph,
            call,
            choice: self.choice(lane, id),
            is_blocked,
            identity: vertex.identity,
            step: 0,
            span,
            meeting,
            message,
        }
    }

    fn choice(&self, lane: &Lane, id: VertexId) -> Option<Rc<CallLabel>> {
        let process = self.run.process(lane)?;
        let Op::Receive(receive) = self.run.analyzed.op_of(id)? else { return None };
        let own = &process[receive];
        let found_it = |&it: &ReceiveId| {
            process[it].kind == ReceiveKind::Probe
                && (process[it].channel, process[it].ordinal) == (own.channel, own.ordinal)
        };
        let probe = receive.index().checked_sub(1).map(ReceiveId::new).filter(found_it);
        let chooser = Some(receive).filter(|&it| process.pattern(it).from == Sender::Any).or(probe)?;
        let call = Some(process[chooser].span.post).filter(|&it| Some(it) != own.span.end)?;
        Some(self.run.call(process.stack(call)))
    }

    fn span(&self, lane: &Lane, event: EventId, is_blocked: bool) -> [Nanos; 2] {
        let (process, timeline) =
            (self.run.analyzed.process(lane.job, lane.rank), &self.run.timelines[lane.job.index()]);
        let entry = timeline.entry(process, event);
        [entry, if is_blocked { timeline.end_of(process) } else { timeline.exit(process, event) }.max(entry)]
    }

    fn message(&self, lane: &Lane, id: VertexId) -> Option<MessageEnd> {
        let (analyzed, partner) = (self.run.analyzed, self.run.analyzed.graph[id].partner);
        let other_end = partner.map_or(OtherEnd::Unmatched, |partner| {
            spot(self.rows, self.run.position(partner)).map_or(OtherEnd::OutsideWindow, OtherEnd::At)
        });
        let Some(process) = self.run.process(lane) else {
            let peer = analyzed.graph.lane_of(partner?).rank;
            return Some(MessageEnd { peer, envelope: None, other_end, races: false });
        };
        let op = analyzed.op_of(id)?;
        let (channel, bytes) = match op {
            Op::Send(send) => (&process.outlets[process[send].channel], process.outgoing(send).bytes),
            Op::Receive(receive) => (&process.inlets[process[receive].channel?], process[receive].bytes),
            Op::Part(_) | Op::Io(_) | Op::Access(_) | Op::Epoch(_) => return None,
        };
        let envelope = Some((channel.tag, bytes));
        Some(MessageEnd { peer: channel.peer, envelope, other_end, races: self.racing.include(lane, op) })
    }
}
