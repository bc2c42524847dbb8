//! Horizontal bars that are each divided into the same parts.

use super::axis::Scale;
use super::canvas::{Area, Figure, MARGIN, WIDTH};
use super::palette::Colour;
use super::text::Text;

const MOST_NAME_WIDTH: f64 = 260.0;
const MOST_ROW_HEIGHT: f64 = 32.0;
const LEAST_ROW_HEIGHT: f64 = 18.0;

/// Each bar has its name, and a value for each part. It ends the figure below them.
pub fn draw(figure: &mut Figure, top: f64, x_label: &str, parts: &[(&str, Colour)], bars: &[(String, Vec<f64>)]) {
    let is_used = |&(part, _): &(usize, _)| bars.iter().any(|(_, values)| values[part] > 0.0);
    let used: Vec<_> = parts.iter().enumerate().filter(is_used).map(|(_, &part)| part).collect();
    let top = top + figure.legend(&used, top);
    let name_room = Text::LABEL.widest(bars.iter().map(|(name, _)| name.as_str())).min(MOST_NAME_WIDTH);
    let (left, right) = (MARGIN + name_room + 10.0, WIDTH - 2.0 * MARGIN);
    let pitch = (480.0 / bars.len() as f64).clamp(LEAST_ROW_HEIGHT, MOST_ROW_HEIGHT);
    let bottom = top + bars.len().max(1) as f64 * pitch;
    let scale = Scale::up_to(bars.iter().map(|(_, values)| values.iter().sum()).fold(0.0, f64::max));
    let x = scale.draw_across(figure, Area { left, top, right, bottom }, x_label);
    for (row, (name, values)) in bars.iter().enumerate() {
        let (y, mut start) = (top + (row as f64 + 0.5) * pitch, 0.0);
        figure.text(&Text::LABEL.fit(name, name_room), (left - 10.0, y), Text::LABEL.ending());
        for (value, &(_, colour)) in values.iter().zip(parts).filter(|(value, _)| **value > 0.0) {
            figure.rectangle((x(start), y - 0.4 * pitch), (x(start + value), y + 0.4 * pitch), colour);
            start += value;
        }
    }
}
