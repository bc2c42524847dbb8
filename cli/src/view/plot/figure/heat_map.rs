//! Run-by-run distances: a panel for each setting, on one colour scale.

use super::axis::Scale;
use super::canvas::{Area, BELOW_TITLE, Figure, MARGIN, WIDTH};
use super::palette::{Colour, MUTED, ramp};
use super::text::Text;
use crate::view::text::counted;
use std::cmp::Reverse;
use std::ops::Range;

/// Bounds the size of an SVG.
const LEAST_CELL: f64 = 5.5;
const MOST_SIDE: f64 = 600.0;
const COLOUR_STEPS: f64 = 64.0;
const RUN_NAME: Text = Text { size: 13.0, ..Text::LABEL };
/// Hides the seams that a browser leaves between rectangles that only touch.
const OVERLAP: f64 = 0.6;

pub struct HeatMap {
    pub title: String,
    pub scale_label: String,
    pub panels: Vec<Panel>,
}

pub struct Panel {
    pub name: String,
    pub runs: Vec<String>,
    /// How many the runs show. A coarse label may put different patterns at distance zero.
    pub pattern_count: usize,
    /// Square and symmetric, in the order of `runs`.
    pub distances: Vec<Vec<f64>>,
}

impl HeatMap {
    pub fn figure(&self) -> Figure {
        let note = "Each cell compares two runs. Equal runs are placed together, so each pattern is a dark square.";
        let mut figure = Figure::titled(WIDTH, 0.0, &self.title, note);
        let largest =
            self.panels.iter().flat_map(|panel| panel.distances.iter().flatten().copied()).fold(0.0, f64::max);
        let scale = Scale::up_to(largest);
        let bar_left = WIDTH - MARGIN - 52.0 - scale.label_width();

        let columns = if self.panels.len() == 4 { 2 } else { self.panels.len().clamp(1, 3) };
        let pitch = (bar_left - MARGIN) / columns as f64;
        let names = self.panels.iter().flat_map(|panel| panel.runs.iter().map(String::as_str));
        let name_room = RUN_NAME.widest(names).min(pitch / 4.0) + 6.0;
        let side = (pitch - name_room - 24.0).min(MOST_SIDE);
        let (first_top, row_height) = (BELOW_TITLE + 42.0, side + name_room + 58.0);
        for (index, panel) in self.panels.iter().enumerate() {
            let left = MARGIN + (index % columns) as f64 * pitch + name_room;
            let top = first_top + (index / columns) as f64 * row_height;
            panel.draw(
                &mut figure,
                Area { left, top, right: left + side, bottom: top + side },
                &scale,
                name_room - 6.0,
            );
        }
        let rows = self.panels.len().div_ceil(columns).max(1) as f64;
        let bottom = first_top + (rows - 1.0) * row_height + side;
        let bar =
            Area { left: bar_left, top: first_top, right: bar_left + 16.0, bottom: bottom.min(first_top + MOST_SIDE) };
        self.draw_colour_bar(&mut figure, bar, &scale);
        figure.height = bottom + name_room + MARGIN;
        figure
    }

    fn draw_colour_bar(&self, figure: &mut Figure, bar: Area, scale: &Scale) {
        let y = |share: f64| bar.bottom - share * (bar.bottom - bar.top);
        for step in (0..COLOUR_STEPS as u32).map(f64::from) {
            let top = (y((step + 1.0) / COLOUR_STEPS) - OVERLAP).max(bar.top);
            figure.rectangle(
                (bar.left, y(step / COLOUR_STEPS)),
                (bar.right, top),
                colour_of(step / (COLOUR_STEPS - 1.0)),
            );
        }
        for (share, tick) in scale.ticks() {
            figure.line([(bar.right, y(share)), (bar.right + 4.0, y(share))], MUTED, 1.0);
            figure.text(&tick, (bar.right + 8.0, y(share)), Text::LABEL);
        }
        let at = (WIDTH - MARGIN - 6.0, bar.centre().1);
        figure.text(
            &Text::LABEL.fit(&self.scale_label, bar.bottom - bar.top + 80.0),
            at,
            Text::LABEL.centred().upright(),
        );
    }
}

/// Leaves a gap above the colour of zero, so that a small distance does not pass for none.
fn colour_of(share: f64) -> Colour {
    if share == 0.0 { ramp(0.0) } else { ramp(0.15 + 0.85 * (share * COLOUR_STEPS).round() / COLOUR_STEPS) }
}

impl Panel {
    fn draw(&self, figure: &mut Figure, area: Area, scale: &Scale, name_room: f64) {
        let patterns = self.patterns();
        let order = patterns.concat();
        let cell = area.width() / order.len() as f64;
        let most_bands = (area.width() / LEAST_CELL) as usize;
        let averaged = patterns.len() > most_bands;
        let band_lengths: Vec<usize> = match averaged {
            true => order.chunks(order.len().div_ceil(most_bands)).map(<[usize]>::len).collect(),
            false => patterns.iter().map(Vec::len).collect(),
        };
        let ends = band_lengths.iter().scan(0, |end, length| Some(std::mem::replace(end, *end + length)..*end));
        let bands: Vec<Range<usize>> = ends.collect();

        for rows in &bands {
            let colour = |columns: &Range<usize>| self.colour(&order[rows.clone()], &order[columns.clone()], scale);
            let cells: Vec<_> = bands.iter().map(|columns| (columns, colour(columns))).collect();
            for alike in cells.chunk_by(|a, b| a.1 == b.1) {
                let (start, end) = (alike[0].0.start as f64, alike[alike.len() - 1].0.end as f64);
                let near = (area.left + start * cell, area.top + rows.start as f64 * cell);
                let far = (area.left + end * cell + OVERLAP, area.top + rows.end as f64 * cell + OVERLAP);
                figure.rectangle(near, far, alike[0].1);
            }
        }

        let every = if cell > RUN_NAME.size { 1 } else { (2.0 * RUN_NAME.size / cell).ceil() as usize };
        for (position, &run) in order.iter().enumerate().step_by(every) {
            let (name, along) = (RUN_NAME.fit(&self.runs[run], name_room), (position as f64 + 0.5) * cell);
            figure.text(&name, (area.left - 6.0, area.top + along), RUN_NAME.ending());
            figure.text(&name, (area.left + along, area.bottom + 6.0), RUN_NAME.ending().upright());
        }
        let mut counts = format!("{}, {}", counted(order.len(), "run"), counted(self.pattern_count, "pattern"));
        if patterns.len() == 1 {
            let remark = Text { colour: ramp(1.0), ..Text::LABEL }.centred();
            figure.text(if order.len() == 1 { "one run" } else { "all zero" }, area.centre(), remark);
        } else if averaged {
            counts += ", averaged";
        }
        for (text, style, rise) in [(&self.name, Text::LABEL, 32.0), (&counts, Text::NOTE, 13.0)] {
            figure.text(
                &style.fit(text, area.width() + name_room),
                (area.centre().0, area.top - rise),
                style.centred(),
            );
        }
    }

    /// Of the mean distance.
    fn colour(&self, rows: &[usize], columns: &[usize], scale: &Scale) -> Colour {
        let sum: f64 =
            rows.iter().flat_map(|&row| columns.iter().map(move |&column| self.distances[row][column])).sum();
        let mean = sum / (rows.len() * columns.len()) as f64;
        colour_of(scale.share(mean))
    }

    /// The sets of runs at distance zero: first the largest, then always the nearest to the one before.
    pub(super) fn patterns(&self) -> Vec<Vec<usize>> {
        let mut patterns: Vec<Vec<usize>> = Vec::new();
        for (run, distances) in self.distances.iter().enumerate() {
            // A run that was cut short can be at zero from two runs that differ.
            match patterns.iter_mut().find(|pattern| pattern.iter().all(|&member| distances[member] == 0.0)) {
                Some(pattern) => pattern.push(run),
                None => patterns.push(vec![run]),
            }
        }
        patterns.sort_by_key(|pattern| Reverse(pattern.len()));
        for placed in 1..patterns.len() {
            let distance = |pattern: &usize| self.distances[patterns[placed - 1][0]][patterns[*pattern][0]];
            let nearest = (placed..patterns.len()).min_by(|a, b| distance(a).total_cmp(&distance(b)));
            patterns[placed..=nearest.unwrap_or(placed)].rotate_right(1);
        }
        patterns
    }
}
