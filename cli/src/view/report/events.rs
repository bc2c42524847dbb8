//! The windows on the event graphs, packed for the page's script. `events-model.js` unpacks them.

use super::parts::{left_out, shell_path, shortened};
use crate::view::analysis::wording;
use crate::view::plot::events::lane_names;
use anyhow::Result;
use askama::Template;
use racetrace_analyzer::graph::VertexKind;
use racetrace_analyzer::pipeline::Analysis;
use racetrace_analyzer::window::{self, Budget, Call, Cut, Event, OtherEnd, Reason, Window};
use serde::Serialize;
use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;
use std::path::Path;

/// An event takes some 45 bytes of the page.
const BUDGET: Budget = Budget { shown: 70_000, read: 25_000_000 };

#[derive(Template)]
#[template(path = "events.html")]
pub struct Events {
    data: Data,
    folder: String,
    left_out: Option<String>,
}

#[derive(Serialize)]
struct Data {
    /// The MPI function and its place.
    calls: Vec<(String, String)>,
    windows: Vec<PackedWindow>,
}

#[derive(Serialize)]
struct PackedWindow {
    setting: String,
    lanes: Vec<String>,
    /// How many events of each lane come before the window.
    skipped: Vec<usize>,
    cuts: Vec<PackedCut>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PackedCut {
    name: String,
    pattern: usize,
    is_complete: bool,
    all_events: usize,
    all_lanes: usize,
    focus: (usize, usize),
    reason: Reason,
    stretches: Vec<PackedStretch>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PackedStretch {
    certain: usize,
    blocked: Option<usize>,
    events: Vec<PackedEvent>,
}

/// Its kind, call, identity and step, its start and length in nanoseconds, and its message.
#[derive(Serialize)]
struct PackedEvent(u8, usize, usize, u32, u64, u64, Option<PackedMessage>);

/// Its peer, tag and bytes, 1 if it races, and the row and index of its other end. The row is -1
/// if that is outside the window, and -2 if there is none.
#[derive(Serialize)]
struct PackedMessage(u32, Option<u32>, Option<u64>, u8, isize, usize);

/// Numbers values in the order in which they are first seen.
struct Numbering<T>(HashMap<T, usize>);

impl Events {
    pub fn of(folder: &Path, analysis: &Analysis) -> Result<Option<Self>> {
        let settings = window::around_findings(analysis, BUDGET)?;
        let (mut calls, mut windows) = (Numbering(HashMap::new()), Vec::new());
        for (position, own) in &settings {
            let name = shortened(&wording::setting_name(analysis, &analysis.settings[*position]));
            let with_events = own.iter().filter(|window| !window.rows.is_empty());
            windows.extend(with_events.map(|window| pack(analysis, &name, window, &mut calls)));
        }
        let shown: BTreeSet<&str> = windows.iter().flat_map(|it| &it.cuts).map(|cut| &*cut.name).collect();
        let left_out = left_out(analysis.runs.len(), shown.len(), "run");
        let mut calls: Vec<(&Call, usize)> = calls.0.into_iter().collect();
        calls.sort_by_key(|&(_, number)| number);
        let calls = calls.iter().map(|(call, _)| (call.function.clone(), shortened(&wording::place(&call.place))));
        let data = Data { calls: calls.collect(), windows };
        Ok((!data.windows.is_empty()).then(|| Self { data, folder: shell_path(folder), left_out }))
    }
}

fn pack<'a>(analysis: &Analysis, setting: &str, window: &'a Window, calls: &mut Numbering<&'a Call>) -> PackedWindow {
    let mut identities = Numbering(HashMap::new());
    let mut pack_cut = |cut: &'a Cut| {
        let mut stretches = Vec::new();
        for stretch in &cut.stretches {
            let pack = |it: &'a Event| pack_event(it, calls.number(&it.call), identities.number(it.identity));
            let events = stretch.events.iter().map(pack).collect();
            let blocked = stretch.blocked.as_deref().map(|call| calls.number(call));
            stretches.push(PackedStretch { certain: stretch.certain, blocked, events });
        }
        PackedCut {
            name: cut.name.clone(),
            pattern: analysis.runs.iter().find(|run| run.name == cut.name).map_or(0, |run| run.pattern + 1),
            is_complete: cut.is_complete,
            all_events: cut.all_events,
            all_lanes: cut.all_lanes,
            focus: (cut.focus.spot.row, cut.focus.spot.index),
            reason: cut.focus.reason,
            stretches,
        }
    };
    PackedWindow {
        setting: setting.to_owned(),
        lanes: lane_names(window),
        skipped: window.rows.iter().map(|row| row.positions.start).collect(),
        cuts: window.cuts.iter().map(&mut pack_cut).collect(),
    }
}

fn pack_event(event: &Event, call: usize, identity: usize) -> PackedEvent {
    let kind = match event.kind {
        VertexKind::Init | VertexKind::Finalize => 0,
        VertexKind::Send => 1,
        VertexKind::Receive => 2,
        VertexKind::Barrier | VertexKind::Collective | VertexKind::CollectivePost => 3,
    };
    let message = event.message.as_ref().map(|message| {
        let (row, index) = match message.other_end {
            OtherEnd::At(spot) => (spot.row as isize, spot.index),
            OtherEnd::OutsideWindow => (-1, 0),
            OtherEnd::Unmatched => (-2, 0),
        };
        let (tag, bytes) = message.envelope.map(|(tag, bytes)| (tag.0, bytes)).unzip();
        PackedMessage(message.peer.0, tag, bytes, message.races.into(), row, index)
    });
    let [entry, exit] = event.span;
    PackedEvent(kind, call, identity, event.step, entry.0, exit.since(entry).0, message)
}

impl<T: Hash + Eq> Numbering<T> {
    fn number(&mut self, value: T) -> usize {
        let next = self.0.len();
        *self.0.entry(value).or_insert(next)
    }
}
