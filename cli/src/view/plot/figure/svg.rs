//! Renders a [`Figure`] as SVG. Plotters' own SVG has whole pixels only, and no ink that follows a page's theme.

use super::canvas::{Figure, Pixel, Shape};
use super::palette::{Colour, INK};
use plotters::style::RGBAColor;
use plotters::style::text_anchor::HPos;
use svg::node::element::{Circle, Element, Polygon, Polyline, Rectangle, Text};
use svg::{Document, Node};

/// The height of a line over the size of its font.
const LINE_SPACING: f64 = 1.24;

/// Without a `background`, the ink is the text colour of the page that holds it.
pub(super) fn document(figure: &Figure, background: Option<&str>) -> String {
    let (width, height) = (figure.width.round(), figure.height.round());
    let mut document = Document::new().set("width", width).set("height", height).set("viewBox", (0, 0, width, height));
    document.assign("font-family", "sans-serif");
    if let Some(background) = background {
        document.append(Rectangle::new().set("width", "100%").set("height", "100%").set("fill", background));
    }
    figure.shapes.iter().for_each(|shape| document.append(element(shape)));
    document.to_string()
}

fn element(shape: &Shape) -> Element {
    let (mut element, paint, colour): (Element, _, _) = match shape {
        Shape::Rectangle(area, colour) => {
            let corner = Rectangle::new().set("x", tenths(area.left)).set("y", tenths(area.top));
            let sized = corner.set("width", tenths(area.width())).set("height", tenths(area.bottom - area.top));
            (sized.into(), "fill", colour)
        }
        Shape::Polygon(corners, colour) => (Polygon::new().set("points", list(corners)).into(), "fill", colour),
        Shape::Line { points, colour, width } => {
            let line = Polyline::new().set("points", list(points)).set("stroke-width", *width).set("fill", "none");
            (line.into(), "stroke", colour)
        }
        Shape::Dot { centre, radius, colour } => (circle(*centre, *radius).into(), "fill", colour),
        Shape::Ring { centre, radius, colour, width } => {
            (circle(*centre, *radius).set("stroke-width", *width).set("fill", "none").into(), "stroke", colour)
        }
        Shape::Text { text, at, style } => {
            let (x, y, size) = (tenths(at.0), tenths(at.1), tenths(style.size / LINE_SPACING));
            let mut text = Text::new(text).set("x", x).set("y", y).set("dy", "0.5ex").set("font-size", size);
            match style.anchor {
                HPos::Left => {}
                HPos::Center => text.assign("text-anchor", "middle"),
                HPos::Right => text.assign("text-anchor", "end"),
            }
            if style.bold {
                text.assign("font-weight", "bold");
            }
            if style.upright {
                text.assign("transform", format!("rotate(270 {x} {y})"));
            }
            (text.into(), "fill", &style.colour)
        }
    };
    element.assign(paint, css(*colour));
    if colour.3 < 1.0 {
        element.assign("opacity", colour.3);
    }
    element
}

/// Without its opacity.
pub fn css(RGBAColor(red, green, blue, _): Colour) -> String {
    let is_ink = (red, green, blue) == (INK.0, INK.1, INK.2);
    if is_ink { "currentColor".to_owned() } else { format!("#{red:02x}{green:02x}{blue:02x}") }
}

fn circle((x, y): Pixel, radius: f64) -> Circle {
    Circle::new().set("cx", tenths(x)).set("cy", tenths(y)).set("r", radius)
}

fn list(points: &[Pixel]) -> Vec<f64> {
    points.iter().flat_map(|&(x, y)| [tenths(x), tenths(y)]).collect()
}

fn tenths(pixels: f64) -> f64 {
    (pixels * 10.0).round() / 10.0
}
