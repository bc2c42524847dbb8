//! The distribution of distances along the run.

use super::axis::{PlotArea, Scale, whole_ticks};
use super::canvas::{BELOW_TITLE, Figure, WIDTH};
use super::palette::{INK, MARKED, PLAIN, faded};
use super::sample::Sample;
use super::text::Text;

/// More slices than this are pooled with their neighbours.
const MOST_COLUMNS: usize = 180;

pub struct SliceChart {
    pub title: String,
    pub x_label: String,
    pub y_label: String,
    /// Numbered from 1 on the axis, as in their names.
    pub slices: Vec<SliceColumn>,
}

pub struct SliceColumn {
    /// One for each pair of runs.
    pub distances: Vec<f64>,
    pub stands_out: bool,
}

impl SliceChart {
    pub fn figure(&self) -> Figure {
        let pooled = self.slices.len().div_ceil(MOST_COLUMNS).max(1);
        let mut note = "Faint: all pairs of runs. Solid: the middle half. Bar across: the median.".to_owned();
        if pooled > 1 {
            note += &format!(" Each column pools {pooled} slices.");
        }
        let mut figure = Figure::titled(WIDTH, 0.0, &self.title, &note);
        let mut top = BELOW_TITLE + 6.0;
        if self.slices.iter().any(|slice| slice.stands_out) {
            top += 10.0 + figure.legend(&[("stands out (▼)", MARKED), ("other slices", PLAIN)], BELOW_TITLE);
        }
        let sample = |slices: &[SliceColumn]| Sample::of(slices.iter().flat_map(|slice| &slice.distances).copied());
        let samples: Vec<_> = self.slices.chunks(pooled).map(sample).collect();
        let largest = samples.iter().flatten().map(Sample::greatest).reduce(f64::max);
        let frame = PlotArea::draw(&mut figure, top, top + 300.0, Scale::up_to(largest.unwrap_or(0.0)), &self.y_label);
        frame.remark_if_flat(&mut figure, largest);

        let pitch = frame.area.width() / samples.len().max(1) as f64;
        let x_of_slice = |slice: f64| frame.area.left + (slice + 0.5) / pooled as f64 * pitch;
        let reach = if pitch < 6.0 { pitch / 2.0 } else { (0.4 * pitch).min(22.0) };
        for (column, (sample, slices)) in samples.iter().zip(self.slices.chunks(pooled)).enumerate() {
            let Some(sample) = sample else { continue };
            let x = frame.area.left + (column as f64 + 0.5) * pitch;
            let stands_out = slices.iter().any(|slice| slice.stands_out);
            let colour = if stands_out { MARKED } else { PLAIN };
            let [lower, median, upper] = sample.quartiles();
            for (low, high, colour) in
                [(sample.least(), sample.greatest(), faded(colour, 0.3)), (lower, upper, colour), (median, median, INK)]
            {
                figure.rectangle((x - reach, frame.y(low) + 1.0), (x + reach, frame.y(high) - 1.0), colour);
            }
            if stands_out {
                let tip = frame.y(sample.greatest()) - 5.0;
                figure.polygon([(x, tip), (x - 5.0, tip - 9.0), (x + 5.0, tip - 9.0)], MARKED);
            }
        }

        for slice in
            [1].into_iter().chain(whole_ticks(self.slices.len() + 1, 13).filter(|&it| it > 1)).take(self.slices.len())
        {
            let x = x_of_slice(slice as f64 - 1.0);
            frame.tick_below(&mut figure, x);
            figure.text(&slice.to_string(), (x, frame.area.bottom + 18.0), Text::LABEL.centred());
        }
        frame.label_below(&mut figure, &self.x_label, 22.0);
        figure
    }
}
