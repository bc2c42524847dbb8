//! Horizontal bars with long names, such as call stacks.

use super::axis::Scale;
use super::canvas::{Area, BELOW_TITLE, Figure, MARGIN, WIDTH};
use super::palette::{MARKED, PLAIN};
use super::text::Text;
use std::cmp::Reverse;

const MOST_BARS: usize = 15;
const MOST_NAME_WIDTH: f64 = 400.0;
const ROW_HEIGHT: f64 = 40.0;
const DETAIL: Text = Text { size: 13.5, ..Text::NOTE };

pub struct Bars {
    pub title: String,
    /// How to read the figure.
    pub note: String,
    pub x_label: String,
    /// Written beside each marked bar, such as "source".
    pub mark: String,
    pub bars: Vec<Bar>,
}

pub struct Bar {
    /// Such as the call and its line.
    pub name: String,
    /// A smaller second line, such as the callers.
    pub detail: String,
    pub value: f64,
    pub marked: bool,
}

impl Bars {
    /// Draws the longest bars, and the marked ones however short they are.
    pub fn figure(&self) -> Figure {
        let mut shown: Vec<&Bar> = self.bars.iter().collect();
        let longest_first = |a: &&Bar, b: &&Bar| b.value.total_cmp(&a.value);
        shown.sort_by(longest_first);
        shown.sort_by_key(|bar| Reverse(bar.marked));
        shown.truncate(MOST_BARS);
        shown.sort_by(longest_first);

        let mut figure = Figure::titled(WIDTH, 0.0, &self.title, &self.note);
        let widths = shown.iter().map(|bar| Text::LABEL.width(&bar.name).max(DETAIL.width(&bar.detail)));
        let name_room = widths.fold(0.0, f64::max).min(MOST_NAME_WIDTH);
        let mark_style = Text { bold: true, colour: MARKED, ..Text::NOTE };
        let mark = mark_style.fit(&format!("◀ {}", self.mark), 120.0);
        let (left, right) = (MARGIN + name_room + 10.0, WIDTH - MARGIN - mark_style.width(&mark) - 6.0);
        let bottom = BELOW_TITLE + shown.len().max(1) as f64 * ROW_HEIGHT;
        let scale = Scale::up_to(shown.first().map_or(0.0, |bar| bar.value));
        let area = Area { left, top: BELOW_TITLE, right, bottom };
        let x = scale.draw_across(&mut figure, area, &self.x_label);

        for (row, bar) in shown.iter().enumerate() {
            let (y, end) = (BELOW_TITLE + (row as f64 + 0.5) * ROW_HEIGHT, x(bar.value));
            figure.rectangle((left, y - 11.0), (end, y + 11.0), if bar.marked { MARKED } else { PLAIN });
            let rise = if bar.detail.is_empty() { 0.0 } else { 8.0 };
            figure.text(&Text::LABEL.fit(&bar.name, name_room), (left - 10.0, y - rise), Text::LABEL.ending());
            figure.text(&DETAIL.fit(&bar.detail, name_room), (left - 10.0, y + rise), DETAIL.ending());
            if bar.marked {
                figure.text(&mark, (end + 6.0, y), mark_style);
            }
        }
        match self.bars.len() - shown.len() {
            0 if shown.is_empty() => figure.text("Nothing to show", area.centre(), Text::NOTE.centred()),
            0 => {}
            more => figure.text(&format!("{more} more left out"), (MARGIN, bottom + 14.0), Text::NOTE),
        }
        figure
    }
}
