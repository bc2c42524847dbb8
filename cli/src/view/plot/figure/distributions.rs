//! Distributions side by side, as violins or boxes.

use super::axis::{PlotArea, Scale};
use super::canvas::{BELOW_TITLE, Figure, WIDTH};
use super::palette::{Colour, INK, SERIES, faded};
use super::sample::Sample;
use super::text::Text;

const PLOT_HEIGHT: f64 = 330.0;
const MOST_WIDTH: f64 = 2400.0;
const LINE_HEIGHT: f64 = 18.0;
/// A larger sample would hide its violin under its dots.
const MOST_DOTS: usize = 66;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Violin,
    Box,
}

pub struct Distributions {
    pub title: String,
    pub x_label: String,
    pub y_label: String,
    /// If all are numbers, in rising order, they are spaced by value and their medians joined.
    pub columns: Vec<String>,
    /// At most as many as [`SERIES`] has colours. A single one gets no legend.
    pub series: Vec<DistributionSeries>,
}

pub struct DistributionSeries {
    pub name: String,
    /// One for each column: `None` where the series has no runs, empty where it has no pair of them.
    pub samples: Vec<Option<Vec<f64>>>,
}

/// Where one distribution is drawn.
struct Column<'a> {
    frame: &'a PlotArea,
    x: f64,
    half_width: f64,
    colour: Colour,
}

impl Distributions {
    pub fn figure(&self, style: Style) -> Figure {
        let note = match style {
            Style::Violin => {
                "A violin is wide where many pairs of runs lie. The bar across it is the median. Equal runs are at zero."
            }
            Style::Box => {
                "A box holds the middle half of the pairs of runs. The bar across it is the median. Equal runs are at zero."
            }
        };
        let width = (120.0 + 24.0 * (self.columns.len() * self.series.len()) as f64).clamp(WIDTH, MOST_WIDTH);
        let mut figure = Figure::titled(width, 0.0, &self.title, note);
        let legend: Vec<_> = self.series.iter().map(|series| series.name.as_str()).zip(SERIES).collect();
        let top = BELOW_TITLE + 6.0 + figure.legend(if legend.len() > 1 { &legend } else { &[] }, BELOW_TITLE);

        let values = self.series.iter().flat_map(|series| series.samples.iter().flatten().flatten());
        let largest = values.copied().filter(|value| value.is_finite()).reduce(f64::max);
        let scale = Scale::up_to(largest.unwrap_or(0.0));
        let frame = PlotArea::draw(&mut figure, top, top + PLOT_HEIGHT, scale, &self.y_label);
        frame.remark_if_flat(&mut figure, largest);

        let numbers = self.rising_numbers();
        let (centres, room) = column_centres(&frame, self.columns.len(), numbers.as_deref());
        let pitch = (0.86 * room / self.series.len() as f64).min(120.0);
        for (index, (series, colour)) in self.series.iter().zip(SERIES).enumerate() {
            let shift = (index as f64 - (self.series.len() - 1) as f64 / 2.0) * pitch;
            let mut medians = Vec::new();
            for (sample, centre) in series.samples.iter().zip(&centres) {
                let Some(sample) = sample else { continue };
                let slot = Column { frame: &frame, x: centre + shift, half_width: 0.46 * pitch, colour };
                medians.extend(slot.draw(&mut figure, sample, style).map(|median| (slot.x, frame.y(median))));
            }
            for ends in medians.windows(2).filter(|_| numbers.is_some()) {
                figure.line(ends.iter().copied(), faded(colour, 0.6), 1.5);
            }
        }
        let depth = self.label_columns(&mut figure, &frame, &centres, room);
        frame.label_below(&mut figure, &self.x_label, depth);
        figure
    }

    fn rising_numbers(&self) -> Option<Vec<f64>> {
        let number = |column: &String| column.parse().ok().filter(|number: &f64| number.is_finite());
        let numbers: Vec<f64> = self.columns.iter().map(number).collect::<Option<_>>()?;
        (numbers.len() > 1 && numbers.is_sorted_by(|a, b| a < b)).then_some(numbers)
    }

    /// Returns the height that the labels take.
    fn label_columns(&self, figure: &mut Figure, frame: &PlotArea, centres: &[f64], room: f64) -> f64 {
        let words = self.columns.iter().flat_map(|column| column.split_whitespace());
        let upright = room < 110.0 && Text::LABEL.widest(words) > room - 8.0;
        let (top, mut depth) = (frame.area.bottom + 9.0, LINE_HEIGHT);
        let every = (LINE_HEIGHT / room).ceil() as usize;
        for (column, &x) in self.columns.iter().zip(centres).step_by(every) {
            frame.tick_below(figure, x);
            if upright {
                let label = Text::LABEL.fit(column, 190.0);
                figure.text(&label, (x, top), Text::LABEL.ending().upright());
                depth = depth.max(Text::LABEL.width(&label));
            } else {
                for (row, line) in Text::LABEL.wrap(column, room - 8.0, 3).iter().enumerate() {
                    figure.text(line, (x, top + (row as f64 + 0.5) * LINE_HEIGHT), Text::LABEL.centred());
                    depth = depth.max((row + 1) as f64 * LINE_HEIGHT);
                }
            }
        }
        depth + 4.0
    }
}

/// The centres, and the room around each. Numbers that would crowd, such as 1, 10, 100, are spaced evenly.
fn column_centres(frame: &PlotArea, count: usize, numbers: Option<&[f64]>) -> (Vec<f64>, f64) {
    let in_least_gaps = numbers.map(|numbers| {
        let gap = numbers.windows(2).map(|pair| pair[1] - pair[0]).fold(f64::INFINITY, f64::min);
        numbers.iter().map(|number| (number - numbers[0]) / gap).collect::<Vec<_>>()
    });
    let positions = in_least_gaps
        .filter(|positions| positions[count - 1] < 2.1 * count as f64)
        .unwrap_or_else(|| (0..count).map(|column| column as f64).collect());
    let room = frame.area.width() / (positions.last().unwrap_or(&0.0) + 1.0);
    (positions.iter().map(|position| frame.area.left + (position + 0.5) * room).collect(), room)
}

impl Column<'_> {
    /// Returns the median.
    fn draw(&self, figure: &mut Figure, values: &[f64], style: Style) -> Option<f64> {
        let Some(sample) = Sample::of(values.iter().copied()) else {
            figure.text("no pair of runs", (self.x, self.frame.y(0.0) - 6.0), Text::NOTE.upright());
            return None;
        };
        let median = sample.quantile(0.5);
        if self.frame.y(sample.least()) - self.frame.y(sample.greatest()) < 1.0 {
            self.bar(figure, median, 0.7, self.colour, 7.0);
        } else if style == Style::Violin {
            self.violin(figure, &sample);
        } else {
            self.box_and_whiskers(figure, &sample);
        }
        self.bar(figure, median, if style == Style::Violin { 0.5 } else { 0.7 }, INK, 2.5);
        Some(median)
    }

    fn bar(&self, figure: &mut Figure, value: f64, share_of_width: f64, colour: Colour, thickness: f64) {
        let (reach, y) = (share_of_width * self.half_width, self.frame.y(value));
        figure.rectangle((self.x - reach, y - thickness / 2.0), (self.x + reach, y + thickness / 2.0), colour);
    }

    fn violin(&self, figure: &mut Figure, sample: &Sample) {
        let height = self.frame.y(sample.least()) - self.frame.y(sample.greatest());
        let density = sample.density((height / 2.0).ceil() as usize);
        let side = |sign: f64| {
            move |&(value, density): &(f64, f64)| (self.x + sign * density * self.half_width, self.frame.y(value))
        };
        let outline: Vec<_> = density.iter().map(side(1.0)).chain(density.iter().rev().map(side(-1.0))).collect();
        figure.polygon(outline.iter().copied(), faded(self.colour, 0.3));
        figure.line(outline.iter().chain(outline.first()).copied(), self.colour, 1.3);
        if sample.values().len() <= MOST_DOTS {
            self.dots(figure, sample.values());
        }
    }

    fn box_and_whiskers(&self, figure: &mut Figure, sample: &Sample) {
        let ([lower, _, upper], [low, high]) = (sample.quartiles(), sample.whiskers());
        let (left, right) = (self.x - 0.7 * self.half_width, self.x + 0.7 * self.half_width);
        let (top, bottom) = (self.frame.y(upper), self.frame.y(lower));
        figure.rectangle((left, top), (right, bottom), faded(self.colour, 0.3));
        for (edge, end) in [(upper, high), (lower, low)] {
            figure.line([(self.x, self.frame.y(edge)), (self.x, self.frame.y(end))], self.colour, 1.3);
            self.bar(figure, edge, 0.7, self.colour, 1.3);
            self.bar(figure, end, 0.3, self.colour, 1.3);
        }
        for x in [left, right] {
            figure.line([(x, top), (x, bottom)], self.colour, 1.3);
        }
        let mut outliers: Vec<f64> = sample.values().iter().copied().filter(|v| !(low..=high).contains(v)).collect();
        if outliers.len() > MOST_DOTS {
            outliers.dedup_by_key(|value| self.frame.y(*value).round());
        }
        self.dots(figure, &outliers);
    }

    /// Values that would cover each other stand side by side.
    fn dots(&self, figure: &mut Figure, sorted: &[f64]) {
        let row = |value: &f64| (self.frame.y(*value) / 4.0).round();
        for values in sorted.chunk_by(|a, b| row(a) == row(b)) {
            let pitch = (1.5 * self.half_width / values.len() as f64).min(5.5);
            for (index, &value) in values.iter().enumerate() {
                let shift = (index as f64 - (values.len() - 1) as f64 / 2.0) * pitch;
                figure.dot((self.x + shift, self.frame.y(value)), 2.0, self.colour);
            }
        }
    }
}
