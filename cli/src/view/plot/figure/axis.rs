//! Axes that have round ticks.

use super::canvas::{Area, Figure, MARGIN};
use super::palette::{GRID, MUTED};
use super::text::Text;
use plotters::coord::ranged1d::Ranged;
use plotters::coord::types::{RangedCoordf64, RangedCoordusize};

/// Keeps marks at zero clear of the frame.
const LIFT: f64 = 12.0;

/// From zero to a round number, or from a power of ten to 1.
pub struct Scale {
    step: f64,
    steps: u32,
    /// Then `step` counts powers of ten.
    is_logarithmic: bool,
}

impl Scale {
    /// Runs to 1 if `largest` is zero.
    pub fn up_to(largest: f64) -> Self {
        let largest = if largest > 0.0 { largest } else { 1.0 };
        // Plotters gives no second tick for a range that is all but empty.
        let step = RangedCoordf64::from(0.0..largest).key_points(7).get(1).copied().unwrap_or(largest);
        Self { step, steps: (largest / step - 1e-9).ceil() as u32, is_logarithmic: false }
    }

    /// Logarithmic, from `least` or below, which lies between 0 and 1.
    pub fn powers_of_ten(least: f64) -> Self {
        let step = (-least.log10() / 9.0).ceil();
        Self { step, steps: (-least.log10() / step).ceil() as u32, is_logarithmic: true }
    }

    /// How far along the scale `value` is, from 0 to 1.
    pub fn share(&self, value: f64) -> f64 {
        let length = self.step * f64::from(self.steps);
        if self.is_logarithmic { 1.0 + value.log10() / length } else { value / length }
    }

    /// Each tick's share of the scale, and its label.
    pub fn ticks(&self) -> Vec<(f64, String)> {
        if self.is_logarithmic {
            let values = (0..=self.steps).map(|tick| 10_f64.powf(-f64::from(tick) * self.step));
            let label = |value: f64| if value < 1.0 { format!("{value:.0e}") } else { "1".to_owned() };
            return values.map(|value| (self.share(value), label(value))).collect();
        }
        let decimals = (-self.step.log10() - 1e-9).ceil().max(0.0) as usize;
        let label = |value: f64| match value {
            0.0 => "0".to_owned(),
            _ if self.step >= 1e6 => format!("{}M", value / 1e6),
            _ => format!("{value:.decimals$}"),
        };
        let values = (0..=self.steps).map(|tick| f64::from(tick) * self.step);
        values.map(|value| (self.share(value), label(value))).collect()
    }

    pub fn label_width(&self) -> f64 {
        Text::LABEL.widest(self.ticks().iter().map(|(_, label)| label.as_str()))
    }

    /// Draws the scale from left to right below `area`, with its grid, and ends the figure there. Gives a value's x.
    pub fn draw_across(self, figure: &mut Figure, area: Area, label: &str) -> impl Fn(f64) -> f64 + use<> {
        let x = move |share: f64| area.left + share * area.width();
        for (share, tick) in self.ticks() {
            figure.line([(x(share), area.top), (x(share), area.bottom)], if share == 0.0 { MUTED } else { GRID }, 1.0);
            figure.text(&tick, (x(share), area.bottom + 14.0), Text::LABEL.centred());
        }
        let label = Text::LABEL.fit(label, 2.0 * (figure.width - MARGIN - x(0.5)));
        figure.text(&label, (x(0.5), area.bottom + 40.0), Text::LABEL.centred());
        figure.height = area.bottom + 64.0;
        move |value| x(self.share(value))
    }
}

/// At most `most` round numbers below `count`.
pub fn whole_ticks(count: usize, most: usize) -> impl Iterator<Item = usize> {
    RangedCoordusize::from(0..count.max(1)).key_points(most).into_iter().filter(move |&tick| tick < count)
}

/// A plotting area with a vertical scale.
pub struct PlotArea {
    pub area: Area,
    scale: Scale,
}

impl PlotArea {
    /// Spans the figure's width between `top` and `bottom`.
    pub fn draw(figure: &mut Figure, top: f64, bottom: f64, scale: Scale, label: &str) -> Self {
        let left = MARGIN + 36.0 + scale.label_width();
        let frame = Self { area: Area { left, top, right: figure.width - MARGIN, bottom }, scale };
        let right = frame.area.right;
        for (share, tick) in frame.scale.ticks() {
            let y = frame.y_of_share(share);
            figure.line([(left, y), (right, y)], GRID, 1.0);
            figure.text(&tick, (left - 8.0, y), Text::LABEL.ending());
        }
        figure.line([(left, bottom), (right, bottom)], MUTED, 1.0);
        let at = (MARGIN + 8.0, frame.area.centre().1);
        figure.text(&Text::LABEL.fit(label, bottom - top), at, Text::LABEL.centred().upright());
        frame
    }

    pub fn y(&self, value: f64) -> f64 {
        self.y_of_share(self.scale.share(value))
    }

    fn y_of_share(&self, share: f64) -> f64 {
        let zero = self.area.bottom - LIFT;
        zero - share * (zero - self.area.top)
    }

    pub fn tick_below(&self, figure: &mut Figure, x: f64) {
        figure.line([(x, self.area.bottom), (x, self.area.bottom + 5.0)], MUTED, 1.0);
    }

    /// Names the horizontal axis, below tick labels that take `depth` pixels, and ends the figure there.
    pub fn label_below(&self, figure: &mut Figure, label: &str, depth: f64) {
        let at = (self.area.centre().0, self.area.bottom + depth + 24.0);
        figure.text(&Text::LABEL.fit(label, self.area.width()), at, Text::LABEL.centred());
        figure.height = at.1 + 24.0;
    }

    /// Explains a frame that would otherwise look broken.
    pub fn remark_if_flat(&self, figure: &mut Figure, largest_distance: Option<f64>) {
        let remark = match largest_distance {
            None => "No two runs to compare",
            Some(0.0) => "Every distance is zero",
            Some(_) => return,
        };
        figure.text(remark, (self.area.centre().0, self.y_of_share(0.5)), Text { size: 19.0, ..Text::NOTE }.centred());
    }
}
