//! The messages and the bytes from each rank to each other, side by side.

use super::figure::Figure;
use super::figure::axis::whole_ticks;
use super::figure::canvas::{Area, BELOW_TITLE, MARGIN, WIDTH};
use super::figure::palette::{GRID, ramp};
use super::figure::text::Text;
use crate::view::text::bytes;
use crate::view::text::grouped;
use racetrace_analyzer::timing::{RunTiming, Timing, Traffic};
use std::collections::BTreeMap;

/// Bounds the size of an SVG: more ranks than this are pooled with their neighbours.
const MOST_CELLS: usize = 64;
const SIDE: f64 = 310.0;
const COLOUR_STEPS: u32 = 32;

/// The typical run of the setting with the most ranks.
pub fn choose(timing: &Timing) -> &RunTiming {
    let runs = timing.settings.iter().map(|setting| timing.typical(setting));
    runs.max_by_key(|run| (run.complete, run.ranks.len())).expect("a folder of runs has a setting")
}

pub fn figure(run: &RunTiming) -> Figure {
    let pooled = run.ranks.len().div_ceil(MOST_CELLS).max(1);
    let mut note = "Point-to-point traffic. A grey cell has none.".to_owned();
    if pooled > 1 {
        note += &format!(" A cell sums {pooled} senders and {pooled} receivers.");
    }
    let title = format!("Who sends to whom in {}", super::timing::run_name(run));
    let mut figure = Figure::titled(WIDTH, BELOW_TITLE + SIDE + 150.0, &title, &note);
    let panel = |left: f64| {
        let top = BELOW_TITLE + 26.0;
        TrafficMap { run, pooled, area: Area { left, top, right: left + SIDE, bottom: top + SIDE } }
    };
    panel(MARGIN + 66.0).draw(&mut figure, "messages", |cell| cell.messages, grouped);
    panel(WIDTH - MARGIN - SIDE).draw(&mut figure, "bytes", |cell| cell.bytes, bytes);
    figure
}

struct TrafficMap<'a> {
    run: &'a RunTiming,
    pooled: usize,
    area: Area,
}

impl TrafficMap<'_> {
    fn draw(&self, figure: &mut Figure, name: &str, value: fn(&Traffic) -> u64, label: fn(u64) -> String) {
        let (area, ranks) = (self.area, self.run.ranks.len().max(1));
        let mut cells: BTreeMap<[usize; 2], u64> = BTreeMap::new();
        for traffic in self.run.matrix.iter().filter(|traffic| traffic.receiver.index() < ranks) {
            let cell =
                cells.entry([traffic.sender, traffic.receiver].map(|rank| rank.index() / self.pooled)).or_default();
            *cell = cell.saturating_add(value(traffic));
        }
        let largest = cells.values().copied().max().unwrap_or(0);
        let along = |rank: usize| SIDE * rank.min(ranks) as f64 / ranks as f64;
        figure.rectangle((area.left, area.top), (area.right, area.bottom), GRID);
        for ([row, column], sum) in cells {
            let corner = |past: usize| {
                (area.left + along((column + past) * self.pooled), area.top + along((row + past) * self.pooled))
            };
            figure.rectangle(corner(0), corner(1), ramp(sum as f64 / largest.max(1) as f64));
        }
        for rank in whole_ticks(ranks, 9) {
            let middle = along(rank).midpoint(along(rank + 1));
            figure.text(&rank.to_string(), (area.left - 6.0, area.top + middle), Text::LABEL.ending());
            figure.text(&rank.to_string(), (area.left + middle, area.bottom + 14.0), Text::LABEL.centred());
        }
        let (x, y) = area.centre();
        figure.text(name, (x, area.top - 14.0), Text { bold: true, ..Text::LABEL }.centred());
        figure.text("sender", (area.left - 56.0, y), Text::LABEL.centred().upright());
        figure.text("receiver", (x, area.bottom + 38.0), Text::LABEL.centred());
        if self.run.matrix.is_empty() {
            return figure.text("No messages", (x, y), Text::NOTE.centred());
        }
        let top = area.bottom + 62.0;
        for step in 0..COLOUR_STEPS {
            let share = f64::from(step) / f64::from(COLOUR_STEPS);
            let colour = ramp(f64::from(step) / f64::from(COLOUR_STEPS - 1));
            figure.rectangle((area.left + share * SIDE, top), (area.right, top + 14.0), colour);
        }
        figure.text("0", (area.left, top + 28.0), Text::LABEL);
        figure.text(&label(largest), (area.right, top + 28.0), Text::LABEL.ending());
    }
}
