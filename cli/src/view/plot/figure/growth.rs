//! The size of a difference along the run, on a logarithmic scale.

use super::axis::{PlotArea, Scale};
use super::canvas::{BELOW_TITLE, Figure, MARGIN, WIDTH};
use super::palette::{MUTED, SERIES, faded};
use super::text::Text;
use racetrace_analyzer::compare::payloads::GrowthPoint;

/// Sizes beyond these, such as zero and infinity, are drawn at them.
const LEAST: f64 = 1e-30;
const GREATEST: f64 = 1.0;
const KEY: &str = "Line: the median among the buffers that differ. Dots: the largest. Upright lines: origins.";

pub struct GrowthChart {
    pub title: String,
    pub note: String,
    /// The name and points of each. There are colours for six.
    pub curves: Vec<(String, Vec<GrowthPoint>)>,
    /// How far along the run each is. They are numbered from 1.
    pub origins: Vec<f64>,
}

impl GrowthChart {
    pub fn figure(&self) -> Figure {
        let mut figure = Figure::titled(WIDTH, 0.0, &self.title, &self.note);
        let legend = Vec::from_iter(self.curves.iter().map(|(name, _)| name.as_str()).zip(SERIES));
        figure.text(KEY, (MARGIN, BELOW_TITLE - 4.0), Text::NOTE);
        let top = BELOW_TITLE + 48.0 + figure.legend(&legend, BELOW_TITLE + 24.0);
        let sizes = self.curves.iter().flat_map(|(_, points)| points).map(|point| point.median);
        let least = sizes.filter(|&size| size > 0.0).fold(f64::EPSILON, f64::min).max(LEAST);
        let frame = PlotArea::draw(&mut figure, top, top + 300.0, Scale::powers_of_ten(least), "Relative difference");
        let x = |progress: f64| frame.area.left + 10.0 + progress * (frame.area.width() - 30.0);
        let at = |progress, size: f64| (x(progress), frame.y(size.clamp(least, GREATEST)));
        for (earlier, &progress) in self.origins.iter().enumerate() {
            figure.line([(x(progress), top - 8.0), (x(progress), frame.area.bottom)], MUTED, 1.0);
            if self.origins[..earlier].iter().all(|&other| (x(other) - x(progress)).abs() > 10.0) {
                figure.text(&(earlier + 1).to_string(), (x(progress), top - 18.0), Text::LABEL.centred());
            }
        }
        for ((_, points), colour) in self.curves.iter().zip(SERIES) {
            points.iter().for_each(|it| figure.dot(at(it.progress, it.largest), 2.0, faded(colour, 0.4)));
            figure.line(points.iter().map(|it| at(it.progress, it.median)), colour, 1.5);
        }
        for percent in (0..=100).step_by(20) {
            let x = x(f64::from(percent) / 100.0);
            frame.tick_below(&mut figure, x);
            figure.text(&format!("{percent}%"), (x, frame.area.bottom + 18.0), Text::LABEL.centred());
        }
        frame.label_below(&mut figure, "Share of the rank's MPI calls made", 22.0);
        figure
    }
}
