//! Two runs' event graphs side by side, where they first part. The report's script draws the same picture.

use super::figure::Figure;
use super::figure::canvas::{BELOW_TITLE, MARGIN, Pixel};
use super::figure::palette::{Colour, GRID, INK, MARKED, MUTED, PLAIN, SERIES, faded};
use super::figure::text::Text;
use plotters::style::RGBAColor;
use racetrace_analyzer::graph::VertexKind;
use racetrace_analyzer::window::{self, Cut, Event, OtherEnd, Reason, Spot, Window};
use racetrace_trace::JobId;

const WIDTH: f64 = 1240.0;
const GAP: f64 = 36.0;
const MOST_STEPS: f64 = 20.0;
/// How far across the picture the focus stands.
const FOCUS_AT: f64 = 0.4;
const ORDINARY: Colour = faded(INK, 0.4);
const RIVAL: Colour = SERIES[4];
const SHADE: Colour = faded(MARKED, 0.13);
const LANE_NAME: Text = Text { size: 14.0, ..Text::LABEL };

/// "rank 3", with the job and the thread where there are several.
pub fn lane_names(window: &Window) -> Vec<String> {
    let has_jobs = window.rows.iter().any(|row| row.job > JobId(0));
    let name = |row: &window::Row| {
        let job = if has_jobs { format!("job {} ", row.job) } else { String::new() };
        let thread = if row.thread.0 > 0 { format!(" thread {}", row.thread.0) } else { String::new() };
        format!("{job}rank {}{thread}", row.rank)
    };
    window.rows.iter().map(name).collect()
}

pub fn figure(window: &Window) -> Figure {
    let (names, cut) = (lane_names(window), &window.cuts[1]);
    let mut figure = Figure::titled(WIDTH, BELOW_TITLE, "Event graphs", &note(window, &names));
    if window.rows.is_empty() {
        return figure;
    }
    let legend = [
        ("message", ORDINARY),
        ("racing message", PLAIN),
        ("at the ring", MARKED),
        ("the other run's choice", RIVAL),
        ("the lane differs", SHADE),
    ];
    let top = BELOW_TITLE + figure.legend(&legend, BELOW_TITLE) + 52.0;
    let pitch = (380.0 / names.len() as f64).clamp(20.0, 60.0);
    let name_room = LANE_NAME.widest(names.iter().map(String::as_str)) + 10.0;
    let steps = window.cuts.iter().flat_map(Cut::events).map(|event| f64::from(event.step) + 2.0).fold(0.0, f64::max);
    let shown = steps.min(MOST_STEPS);
    let at_focus = window.cuts.iter().filter_map(|it| it.event(cut.focus.spot)).map(|event| event.step).min();
    let first = (f64::from(at_focus.unwrap_or(0)) - FOCUS_AT * shown).min(steps - shown).max(0.0).floor() - 0.5;
    let bottom = top + (names.len() as f64 - 0.5) * pitch;
    for side in 0..2 {
        let edge = MARGIN + side as f64 * (WIDTH - 2.0 * MARGIN + GAP) / 2.0;
        let (left, right) = (edge + name_room, edge + (WIDTH - 2.0 * MARGIN - GAP) / 2.0);
        let (own, other) = (&window.cuts[side], &window.cuts[1 - side]);
        let panel = Panel { own, other, left, right, top, pitch, first, step_width: (right - left) / shown };
        let heading = Text { bold: true, ..Text::LABEL };
        figure.text(&heading.fit(&own.name, right - edge), (edge, top - pitch / 2.0 - 8.0), heading);
        for (row, name) in names.iter().enumerate() {
            figure.text(name, (left - 8.0, panel.y(row)), LANE_NAME.ending());
            panel.draw_lane(&mut figure, row);
        }
        panel.draw_events(&mut figure, (cut.focus.reason != Reason::Start).then_some(cut.focus.spot));
        figure.text("logical time →", ((left + right) / 2.0, bottom + 14.0), Text::NOTE.centred());
    }
    // SVG collapses plain spaces.
    let key = ["● send", "○ receive", "■ collective", "| init, finalize", "× blocked"].join(" \u{2003}");
    let part = format!("   ·   A window on runs of up to {} events.", cut.all_events.max(window.cuts[0].all_events));
    let is_whole = shown == steps && window.cuts.iter().all(|cut| cut.events().count() == cut.all_events);
    figure.text(&format!("{key}{}", if is_whole { "" } else { &part }), (MARGIN, bottom + 40.0), Text::NOTE);
    figure.height = bottom + 62.0;
    figure
}

fn note(window: &Window, names: &[String]) -> String {
    let focus = window.cuts[1].focus;
    let Some(lane) = names.get(focus.spot.row) else { return "The runs have no events.".to_owned() };
    let call = window.cuts.iter().find_map(|cut| cut.event(focus.spot)).map(|event| &event.call);
    let call = call.map(|call| format!(", in {} at {}", call.function, call.place)).unwrap_or_default();
    match focus.reason {
        Reason::Divergence => format!("The runs first part at the ring: on {lane}{call}."),
        Reason::Stop => format!("The runs agree as far as both go. The ring is where {lane} stopped."),
        Reason::Race => format!("The runs agree, but there is a race at the ring: on {lane}{call}."),
        Reason::Start => "The runs agree. Each has a lane for each rank, and an arrow for each message.".to_owned(),
    }
}

struct Panel<'a> {
    own: &'a Cut,
    other: &'a Cut,
    left: f64,
    right: f64,
    top: f64,
    pitch: f64,
    /// The step at the left edge.
    first: f64,
    step_width: f64,
}

impl Panel<'_> {
    fn y(&self, row: usize) -> f64 {
        self.top + (row as f64 + 0.15) * self.pitch
    }

    fn x(&self, step: u32) -> f64 {
        self.left + (f64::from(step) - self.first) * self.step_width
    }

    /// Just after the lane's last event, if the spot is beyond it.
    fn at(&self, spot: Spot) -> Pixel {
        let after_last = || self.own.stretches[spot.row].events.last().map_or(0, |event| event.step + 1);
        (self.x(self.own.event(spot).map_or_else(after_last, |event| event.step)), self.y(spot.row))
    }

    fn shows(&self, (x, _): Pixel) -> bool {
        (self.left..=self.right).contains(&x)
    }

    fn draw_lane(&self, figure: &mut Figure, row: usize) {
        let y = self.y(row);
        if let Some(index) = self.own.first_difference(self.other, row) {
            let from = (self.at(Spot { row, index }).0 - self.step_width / 2.0).clamp(self.left, self.right);
            figure.rectangle((from, y - 8.0), (self.right, y + 8.0), SHADE);
        }
        figure.line([(self.left, y), (self.right, y)], GRID, 1.5);
    }

    fn draw_events(&self, figure: &mut Figure, focus: Option<Spot>) {
        let stretches = self.own.stretches.iter().enumerate();
        let spots = stretches
            .flat_map(|(row, it)| it.events.iter().zip(0..).map(move |(event, index)| (event, Spot { row, index })));
        if let Some(at) = focus.map(|spot| self.at(spot)).filter(|&at| self.shows(at)) {
            draw_ring(figure, at, 10.5, 2.2, MARKED);
        }
        let (rival, mut on_top) = (focus.and_then(|focus| self.rival(focus)), Vec::new());
        for (event, spot) in spots.clone() {
            let Some(message) = &event.message else { continue };
            let (here, is_send) = (self.at(spot), event.kind == VertexKind::Send);
            let stub = (0.6 * self.step_width, 0.45 * self.pitch);
            let (from, to, far) = match message.other_end {
                OtherEnd::At(far) if is_send => (here, self.at(far), Some(far)),
                OtherEnd::At(_) => continue,
                _ if is_send => (here, (here.0 + stub.0, here.1 - stub.1), None),
                _ => ((here.0 - stub.0, here.1 - stub.1), here, None),
            };
            let colour = if message.races { PLAIN } else { ORDINARY };
            if focus.is_some() && (focus == Some(spot) || focus == far) {
                on_top.push((from, to, MARKED));
            } else if rival == Some(spot) {
                on_top.insert(0, (from, to, RIVAL));
            } else {
                // Long arrows that only pass through would bury the others.
                let strength = if self.shows(from) && self.shows(to) { 0.8 } else { 0.28 };
                self.draw_arrow(figure, from, to, faded(colour, strength * colour.3), 1.1);
            }
        }
        on_top.into_iter().for_each(|(from, to, colour)| self.draw_arrow(figure, from, to, colour, 2.6));
        for (event, at) in spots.map(|(event, spot)| (event, self.at(spot))).filter(|&(_, at)| self.shows(at)) {
            draw_event(figure, event, at);
        }
        for (row, stretch) in self.own.stretches.iter().enumerate() {
            let (x, y) = self.at(Spot { row, index: stretch.events.len() });
            if stretch.blocked.is_some() && self.shows((x, y)) {
                [-5.0, 5.0].into_iter().for_each(|dy| figure.line([(x - 5.0, y - dy), (x + 5.0, y + dy)], MARKED, 2.5));
            }
        }
    }

    /// The send of the message that the other run received at the focus.
    fn rival(&self, focus: Spot) -> Option<Spot> {
        let theirs = self.other.event(focus).filter(|event| event.kind == VertexKind::Receive)?;
        let OtherEnd::At(send) = theirs.message.as_ref()?.other_end else { return None };
        (self.own.event(send)?.identity == self.other.event(send)?.identity).then_some(send)
    }

    /// Clipped to the panel. It stops short of the marks at its ends.
    fn draw_arrow(&self, figure: &mut Figure, from: Pixel, to: Pixel, colour: Colour, width: f64) {
        let (run, fall) = (to.0 - from.0, to.1 - from.1);
        let margin = 5.0 / run.hypot(fall);
        let (start, end) = (((self.left - from.0) / run).max(margin), ((self.right - from.0) / run).min(1.0 - margin));
        let ends = [start, end].map(|share| (from.0 + share * run, from.1 + share * fall));
        match (start < end, self.shows(to)) {
            (true, true) => figure.arrow(ends.to_vec(), colour, width),
            (true, false) => figure.line(ends, colour, width),
            (false, _) => {}
        }
    }
}

fn draw_event(figure: &mut Figure, event: &Event, (x, y): Pixel) {
    match event.kind {
        VertexKind::Send => figure.dot((x, y), 4.0, INK),
        VertexKind::Receive => draw_ring(figure, (x, y), 4.3, 1.5, INK),
        VertexKind::Init | VertexKind::Finalize => figure.rectangle((x - 1.2, y - 6.0), (x + 1.2, y + 6.0), MUTED),
        _ => figure.rectangle((x - 4.0, y - 4.0), (x + 4.0, y + 4.0), MUTED),
    }
}

/// The picture is only ever saved on white.
fn draw_ring(figure: &mut Figure, centre: Pixel, radius: f64, width: f64, colour: Colour) {
    figure.dot(centre, radius, colour);
    figure.dot(centre, radius - width, RGBAColor(0xff, 0xff, 0xff, 1.0));
}
