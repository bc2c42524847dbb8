//! Paints a window's first and last run side by side, at a fixed scale around the focus.

use super::event_style::{FOCUS_AT, PASSING, SHADE, SHADE_NAME};
use super::figure::Figure;
use super::figure::canvas::{BELOW_TITLE, MARGIN, Pixel};
use super::figure::palette::{GRID, faded};
use super::figure::text::Text;
use crate::view::places;
use crate::view::window::{Focus, Glyph, Overlay, Pen, Reason, RunPanel, Spot, Window};
use strum::VariantArray;

const WIDTH: f64 = 1240.0;
const GAP: f64 = 36.0;
const MOST_STEPS: f64 = 20.0;
const LANE_NAME: Text = Text { size: 14.0, ..Text::LABEL };

pub fn figure(window: &Window) -> Figure {
    let (names, pair) = (window.lane_names(), [0, window.panels.len() - 1]);
    let (panels, overlay) = (pair.map(|panel| &window.panels[panel]), Overlay::of(window, pair));
    let mut figure = Figure::titled(WIDTH, BELOW_TITLE, "Event graphs", &note(&overlay, &names));
    if window.rows.is_empty() {
        return figure;
    }
    let pens = Pen::VARIANTS.iter().map(|pen| pen.style()).map(|(name, colour, _)| (name, colour));
    let top = BELOW_TITLE + figure.legend(&Vec::from_iter(pens.chain([(SHADE_NAME, SHADE)])), BELOW_TITLE) + 52.0;
    let (pitch, name_room) = (window.pitch(), LANE_NAME.widest(names.iter().map(String::as_str)) + 10.0);
    let steps = panels.iter().flat_map(|it| it.markers()).map(|it| f64::from(it.step) + 2.0).fold(0.0, f64::max);
    let shown = steps.min(MOST_STEPS);
    let at_focus = panels.iter().filter_map(|panel| panel.marker(overlay.focus.spot)).map(|it| it.step).min();
    let first = (f64::from(at_focus.unwrap_or(0)) - FOCUS_AT * shown).min(steps - shown).max(0.0).floor() - 0.5;
    let bottom = top + (names.len() as f64 - 0.5) * pitch;
    for (side, panel) in panels.into_iter().enumerate() {
        let edge = MARGIN + side as f64 * (WIDTH - 2.0 * MARGIN + GAP) / 2.0;
        let (left, right) = (edge + name_room, edge + (WIDTH - 2.0 * MARGIN - GAP) / 2.0);
        let view = Viewport { panel, left, right, top, pitch, first, step_width: (right - left) / shown };
        let heading = Text { bold: true, ..Text::LABEL };
        figure.text(&heading.fit(&panel.name, right - edge), (edge, top - pitch / 2.0 - 8.0), heading);
        for (row, name) in names.iter().enumerate() {
            figure.text(name, (left - 8.0, view.y(row)), LANE_NAME.ending());
            view.draw_lane(&mut figure, row, overlay.forks[row]);
        }
        view.draw_markers(&mut figure, overlay.focus, &overlay.highlights[side]);
        figure.text("logical time →", ((left + right) / 2.0, bottom + 14.0), Text::NOTE.centred());
    }
    // SVG collapses plain spaces.
    let key = ["● send", "○ receive", "■ collective", "| init, finalize", "× blocked"].join(" \u{2003}");
    let part = format!("   ·   A window on runs of up to {} events.", panels[0].all_events.max(panels[1].all_events));
    let is_whole = shown == steps && overlay.is_whole;
    figure.text(&format!("{key}{}", if is_whole { "" } else { &part }), (MARGIN, bottom + 40.0), Text::NOTE);
    figure.height = bottom + 62.0;
    figure
}

fn note(Overlay { focus, call, .. }: &Overlay, names: &[String]) -> String {
    let Some(lane) = names.get(focus.spot.row) else { return "The runs have no events.".to_owned() };
    let call =
        call.as_ref().map(|it| format!(", in {} at {}", it.function, places::brief(&it.place))).unwrap_or_default();
    match focus.reason {
        Reason::Divergence | Reason::Difference => format!("The runs first differ at the ring: on {lane}{call}."),
        Reason::Stop => format!("The runs agree as far as both go. The ring is where {lane} stopped."),
        Reason::Race => format!("The runs agree, but there is a race at the ring: on {lane}{call}."),
        Reason::Start => "The runs agree. Each has a lane for each rank, and an arrow for each message.".to_owned(),
    }
}

/// Where a panel lies in the figure.
struct Viewport<'a> {
    panel: &'a RunPanel,
    left: f64,
    right: f64,
    top: f64,
    pitch: f64,
    /// The step at the left edge.
    first: f64,
    step_width: f64,
}

impl Viewport<'_> {
    fn y(&self, row: usize) -> f64 {
        self.top + (row as f64 + 0.15) * self.pitch
    }

    /// Just after the lane's last marker, if the spot is beyond it.
    fn at(&self, spot: Spot) -> Pixel {
        let after_last = || self.panel.tracks[spot.row].markers.last().map_or(0, |marker| marker.step + 1);
        let step = self.panel.marker(spot).map_or_else(after_last, |marker| marker.step);
        (self.left + (f64::from(step) - self.first) * self.step_width, self.y(spot.row))
    }

    fn shows(&self, (x, _): Pixel) -> bool {
        (self.left..=self.right).contains(&x)
    }

    fn draw_lane(&self, figure: &mut Figure, row: usize, fork: Option<usize>) {
        let y = self.y(row);
        if let Some(index) = fork {
            let from = (self.at(Spot { row, index }).0 - self.step_width / 2.0).clamp(self.left, self.right);
            figure.rectangle((from, y - 8.0), (self.right, y + 8.0), SHADE);
        }
        figure.line([(self.left, y), (self.right, y)], GRID, 1.5);
    }

    fn draw_markers(&self, figure: &mut Figure, focus: Focus, highlights: &[(Spot, Pen)]) {
        let markers = self.panel.tracks.iter().enumerate().flat_map(|(row, track)| {
            track.markers.iter().enumerate().map(move |(index, marker)| (Spot { row, index }, marker))
        });
        let arrows = markers.clone().filter_map(|(spot, marker)| Some((spot, marker.pen()?)));
        let plain = arrows.filter(|(spot, _)| highlights.iter().all(|(own, _)| own != spot));
        plain.chain(highlights.iter().copied()).for_each(|(spot, pen)| self.draw_arrow(figure, spot, pen));
        let ring = (focus.reason != Reason::Start).then_some((focus.spot, Glyph::Ring));
        let glyphs = markers.map(|(spot, marker)| (spot, marker.drawn_glyph())).chain(ring);
        glyphs.filter(|&(spot, _)| self.shows(self.at(spot))).for_each(|(spot, it)| it.draw(figure, self.at(spot)));
    }

    /// Clipped to the panel. It stops short of the glyphs at its ends.
    fn draw_arrow(&self, figure: &mut Figure, spot: Spot, pen: Pen) {
        let Some(marker) = self.panel.marker(spot) else { return };
        let here = self.at(spot);
        let stub = |direction: f64| (here.0 + direction * 0.6 * self.step_width, here.1 - 0.45 * self.pitch);
        let (from, to) = match marker.far() {
            Some(far) => (here, self.at(far)),
            None if marker.glyph == Glyph::Send => (here, stub(1.0)),
            None => (stub(-1.0), here),
        };
        let (_, mut colour, width) = pen.style();
        if matches!(pen, Pen::Ordinary | Pen::Racing) && !(self.shows(from) && self.shows(to)) {
            colour = faded(colour, PASSING * colour.3);
        }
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
