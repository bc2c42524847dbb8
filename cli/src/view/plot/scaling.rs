//! Speed-up over a parameter, and below it the parts of the time that explain it.

use super::figure::Figure;
use super::figure::axis::{PlotArea, Scale};
use super::figure::canvas::{BELOW_TITLE, WIDTH};
use super::figure::palette::{MUTED, PLAIN};
use super::figure::text::Text;
use super::timing::draw_parts;
use crate::view::text;
use crate::view::text::percent;
use anyhow::{Context, Result};
use racetrace_analyzer::timing::{Scaling, Timing};
use std::cmp::Reverse;

/// The first series over `against`; without that, one in which the number of ranks grows.
pub fn choose<'a>(timing: &'a Timing, against: Option<&str>) -> Result<&'a Scaling> {
    let fitting = timing.scaling.iter().filter(|series| against.is_none_or(|name| name == series.parameter));
    let best = fitting.min_by_key(|series| (series.points[0].efficiency.is_none(), Reverse(series.points.len())));
    best.with_context(|| {
        let name = against.unwrap_or("np");
        format!("no complete runs differ in {name} alone; record some with `--parameter {name} 1,2,4`")
    })
}

pub fn figure(series: &Scaling) -> Figure {
    let (points, fixed) = (&series.points, text::parameters(&series.fixed));
    let title = format!("Scaling over {}{}{fixed}", series.parameter, if fixed.is_empty() { "" } else { " at " });
    let has_ideal = points[0].efficiency.is_some();
    let note = match has_ideal {
        true => "Above: speed-up and efficiency. Below: under ideal scaling all bars would be equally long.",
        false => "Above: speed-up over the first value. Below: the parts of the time.",
    };
    let mut figure = Figure::titled(WIDTH, 0.0, &title, note);
    let ideal: Vec<f64> =
        points.iter().filter(|_| has_ideal).map(|it| it.ranks as f64 / points[0].ranks as f64).collect();
    let largest = points.iter().map(|point| point.speedup).chain(ideal.iter().copied()).fold(0.0, f64::max);
    let top = BELOW_TITLE
        + 14.0
        + figure.legend(&[("measured", PLAIN), ("ideal", MUTED)][..=usize::from(has_ideal)], BELOW_TITLE);
    let frame = PlotArea::draw(&mut figure, top, top + 240.0, Scale::up_to(largest), "speed-up");
    let pitch = frame.area.width() / points.len() as f64;
    let at = |(position, speedup): (usize, f64)| (frame.area.left + (position as f64 + 0.5) * pitch, frame.y(speedup));
    figure.line(ideal.into_iter().enumerate().map(at), MUTED, 1.0);
    figure.line(points.iter().map(|point| point.speedup).enumerate().map(at), PLAIN, 2.5);
    for (position, point) in points.iter().enumerate() {
        let (x, y) = at((position, point.speedup));
        figure.dot((x, y), 4.5, PLAIN);
        figure.text(&point.efficiency.map(percent).unwrap_or_default(), (x, y - 16.0), Text::NOTE.centred());
        frame.tick_below(&mut figure, x);
        figure.text(&Text::LABEL.fit(&point.value, pitch), (x, frame.area.bottom + 18.0), Text::LABEL.centred());
    }
    frame.label_below(&mut figure, &series.parameter, 22.0);

    let bars = points.iter().map(|point| (format!("{}={}", series.parameter, point.value), point.total));
    let below = figure.height + 10.0;
    draw_parts(&mut figure, below, "time summed over ranks", bars.collect());
    figure
}
