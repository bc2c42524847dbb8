//! The windows on the event graphs, packed for the page's script. `events-model.js` unpacks them.

use super::parts::{left_out, shell_path, shortened};
use crate::view::analysis::wording;
use crate::view::places;
use crate::view::plot::event_style::{FOCUS_AT, PASSING, SHADE, SHADE_NAME};
use crate::view::plot::figure::{Figure, svg::css};
use crate::view::window::{CallLabel, Glyph, Marker, OtherEnd, Overlay, Pen, RunPanel, Track, Window};
use askama::Template;
use indexmap::IndexSet;
use racetrace_analyzer::pipeline::Analysis;
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::path::Path;
use std::rc::Rc;
use strum::VariantArray;

/// How many events the page shows. Each takes some 45 bytes.
pub const EVENT_ROOM: usize = 70_000;

type Calls = IndexSet<Rc<CallLabel>>;

#[derive(Template)]
#[template(path = "events.html")]
pub struct Events {
    data: Value,
    /// An SVG with one shape for each of [`Glyph::VARIANTS`], for the script to copy.
    glyphs: String,
    folder: String,
    left_out: Option<String>,
}

impl Events {
    /// Each window comes with the position of its setting.
    pub fn of(folder: &Path, analysis: &Analysis, windows: &[(usize, Window)]) -> Option<Self> {
        let windows = windows.iter().filter(|(_, window)| !window.rows.is_empty());
        let shown: BTreeSet<&str> = windows.clone().flat_map(|(_, it)| &it.panels).map(|it| &*it.name).collect();
        let mut calls = IndexSet::new();
        let windows: Vec<_> = windows.map(|(setting, window)| pack(analysis, *setting, window, &mut calls)).collect();
        let calls: Vec<_> = calls
            .iter()
            .map(|it| (&it.function, shortened(&places::chain(std::slice::from_ref(&it.place), false))))
            .collect();
        let mut glyphs = Figure::titled(0.0, 0.0, "", "");
        Glyph::VARIANTS.iter().for_each(|glyph| glyph.draw(&mut glyphs, (0.0, 0.0)));
        (!windows.is_empty()).then(|| Self {
            data: json!({ "style": style(), "calls": calls, "windows": windows }),
            glyphs: glyphs.svg(),
            folder: shell_path(folder),
            left_out: left_out(analysis.runs.len(), shown.len(), "run"),
        })
    }
}

fn style() -> Value {
    let pens = Pen::VARIANTS.iter().map(|pen| {
        let (name, colour, width) = pen.style();
        json!({ "id": pen, "name": name, "colour": css(colour), "opacity": colour.3, "width": width })
    });
    let shade = json!({ "name": SHADE_NAME, "colour": css(SHADE), "opacity": SHADE.3 });
    json!({ "glyphs": Glyph::VARIANTS, "pens": Vec::from_iter(pens), "shade": shade, "focusAt": FOCUS_AT, "passing": PASSING })
}

fn pack(analysis: &Analysis, setting: usize, window: &Window, calls: &mut Calls) -> Value {
    let mut track =
        |track: &Track| -> Vec<Value> { track.markers.iter().map(|marker| pack_marker(marker, calls)).collect() };
    let panel = |panel: &RunPanel| {
        json!({
            "name": panel.name,
            "pattern": analysis.runs.iter().find(|run| run.name == panel.name).map_or(0, |run| run.pattern + 1),
            "isComplete": panel.is_complete,
            "allEvents": panel.all_events,
            "allLanes": panel.all_lanes,
            "tracks": Vec::from_iter(panel.tracks.iter().map(&mut track)),
        })
    };
    let runs = Vec::from_iter(window.panels.iter().map(panel));
    let overlays = |later| Vec::from_iter((0..=later).map(|earlier| pack_overlay(window, [earlier, later], calls)));
    json!({
        "setting": shortened(&wording::setting_name(analysis, &analysis.settings[setting])),
        "lanes": window.lane_names(),
        "pitch": window.pitch(),
        "skipped": Vec::from_iter(window.rows.iter().map(|row| row.positions.start)),
        "runs": runs,
        "overlays": Vec::from_iter((0..window.panels.len()).map(overlays)),
    })
}

fn pack_marker(marker: &Marker, calls: &mut Calls) -> Value {
    let message = marker.message.as_ref().map(|message| {
        let (row, index) = match message.other_end {
            OtherEnd::At(spot) => (spot.row as isize, spot.index),
            OtherEnd::OutsideWindow => (-1, 0),
            OtherEnd::Unmatched => (-2, 0),
        };
        let (tag, bytes) = message.envelope.map(|(tag, bytes)| (tag.0, bytes)).unzip();
        let pen = marker.pen().map_or(-1, |pen| pen as i8);
        let choice = marker.choice.clone().map_or(-1, |it| calls.insert_full(it).0 as isize);
        json!([message.peer.0, tag, bytes, u8::from(message.races), row, index, pen, choice])
    });
    let [entry, exit] = marker.span;
    let call = calls.insert_full(marker.call.clone()).0;
    json!([marker.glyph as u8, call, marker.step, entry.0, exit.since(entry).0, u8::from(marker.is_blocked), message])
}

fn pack_overlay(window: &Window, pair: [usize; 2], calls: &mut Calls) -> Value {
    let Overlay { focus, call, forks, highlights, is_whole } = Overlay::of(window, pair);
    let highlights = highlights.map(|all| Vec::from_iter(all.iter().map(|&(at, pen)| (at.row, at.index, pen as u8))));
    json!([
        [focus.spot.row, focus.spot.index],
        focus.reason,
        call.map(|it| calls.insert_full(it).0),
        forks,
        highlights,
        is_whole
    ])
}
