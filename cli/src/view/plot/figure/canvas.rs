//! Shapes at positions in pixels from the top left, not yet rendered.

use super::palette::Colour;
use super::text::{Text, printable};

pub type Pixel = (f64, f64);

pub const MARGIN: f64 = 20.0;
pub const WIDTH: f64 = 820.0;
/// Where the content starts below [`Figure::titled`]'s two lines.
pub const BELOW_TITLE: f64 = 76.0;

#[derive(Clone, Copy, Debug)]
pub struct Area {
    pub left: f64,
    pub top: f64,
    pub right: f64,
    pub bottom: f64,
}

impl Area {
    pub fn width(&self) -> f64 {
        self.right - self.left
    }

    pub fn centre(&self) -> Pixel {
        ((self.left + self.right) / 2.0, (self.top + self.bottom) / 2.0)
    }
}

pub(super) enum Shape {
    Rectangle(Area, Colour),
    Polygon(Vec<Pixel>, Colour),
    Line { points: Vec<Pixel>, colour: Colour, width: f64 },
    Dot { centre: Pixel, radius: f64, colour: Colour },
    Ring { centre: Pixel, radius: f64, colour: Colour, width: f64 },
    Text { text: String, at: Pixel, style: Text },
}

pub struct Figure {
    pub width: f64,
    pub height: f64,
    pub(super) shapes: Vec<Shape>,
}

impl Figure {
    /// `note` says in one line how to read the figure.
    pub fn titled(width: f64, height: f64, title: &str, note: &str) -> Self {
        let mut figure = Self { width, height, shapes: Vec::new() };
        let room = width - 2.0 * MARGIN;
        figure.text(&Text::TITLE.fit(title, room), (MARGIN, 26.0), Text::TITLE);
        figure.text(&Text::NOTE.fit(note, room), (MARGIN, 50.0), Text::NOTE);
        figure
    }

    /// Takes any two opposite corners.
    pub fn rectangle(&mut self, (x0, y0): Pixel, (x1, y1): Pixel, colour: Colour) {
        let area = Area { left: x0.min(x1), top: y0.min(y1), right: x0.max(x1), bottom: y0.max(y1) };
        self.shapes.push(Shape::Rectangle(area, colour));
    }

    pub fn polygon(&mut self, corners: impl IntoIterator<Item = Pixel>, colour: Colour) {
        self.shapes.push(Shape::Polygon(corners.into_iter().collect(), colour));
    }

    pub fn line(&mut self, points: impl IntoIterator<Item = Pixel>, colour: Colour, width: f64) {
        self.shapes.push(Shape::Line { points: points.into_iter().collect(), colour, width });
    }

    /// A line with a head at its last point.
    pub fn arrow(&mut self, mut points: Vec<Pixel>, colour: Colour, width: f64) {
        let [.., (x0, y0), (x, y)] = points[..] else { return };
        let (length, head) = ((x - x0).hypot(y - y0), 4.0 + 2.2 * width);
        let (back_x, back_y) = ((x0 - x) / length * head, (y0 - y) / length * head);
        let wing = |side: f64| (x + back_x + side * back_y, y + back_y - side * back_x);
        self.polygon([(x, y), wing(0.42), wing(-0.42)], colour);
        points.retain(|point| (point.0 - x).hypot(point.1 - y) > head);
        points.push(wing(0.0));
        self.line(points, colour, width);
    }

    pub fn dot(&mut self, centre: Pixel, radius: f64, colour: Colour) {
        self.shapes.push(Shape::Dot { centre, radius, colour });
    }

    pub fn ring(&mut self, centre: Pixel, radius: f64, colour: Colour, width: f64) {
        self.shapes.push(Shape::Ring { centre, radius, colour, width });
    }

    /// `at` is halfway up the line of text.
    pub fn text(&mut self, text: &str, at: Pixel, style: Text) {
        if !text.is_empty() {
            self.shapes.push(Shape::Text { text: printable(text), at, style });
        }
    }

    /// Swatches and their names, in rows from `top` on. Returns the height taken.
    pub fn legend(&mut self, entries: &[(&str, Colour)], top: f64) -> f64 {
        const ROW: f64 = 22.0;
        let (mut x, mut rows) = (MARGIN, 1.0);
        for &(name, colour) in entries {
            let name = Text::LABEL.fit(name, 340.0);
            let width = 18.0 + Text::LABEL.width(&name);
            if x + width > self.width - MARGIN {
                (x, rows) = (MARGIN, rows + 1.0);
            }
            let y = top + (rows - 1.0) * ROW;
            self.rectangle((x, y - 6.0), (x + 12.0, y + 6.0), colour);
            self.text(&name, (x + 18.0, y), Text::LABEL);
            x += width + 20.0;
        }
        if entries.is_empty() { 0.0 } else { rows * ROW }
    }
}
