//! Renders a [`Figure`] with plotters.

use super::canvas::{Figure, Point, Shape};
use super::palette::INK;
use crate::view::destination;
use anyhow::{Result, bail};
use image::codecs::png::PngEncoder;
use image::{ColorType, ImageEncoder};
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{Pos, VPos};
use std::path::Path;

/// Plotters takes whole numbers, so an SVG is drawn larger and shrunk by its view box.
const SVG_SCALE: f64 = 10.0;
/// Plotters does not smooth the edges of a bitmap; this is also about 300 dots per inch.
const PNG_SCALE: f64 = 3.0;
/// Plotters centres text in a bitmap too high, by this share of its size.
const PNG_TEXT_DROP: f64 = 0.18;

#[derive(Clone, Copy, Debug)]
pub enum Format {
    Svg,
    Png,
}

impl Format {
    pub fn of(path: &Path) -> Result<Self> {
        match path.extension().map(|extension| extension.to_ascii_lowercase()) {
            Some(extension) if extension == "svg" => Ok(Self::Svg),
            Some(extension) if extension == "png" => Ok(Self::Png),
            _ => bail!("{}: the name of a figure must end in .svg or .png", path.display()),
        }
    }
}

impl Figure {
    /// An `<svg>` element for a web page: it has no background, and its ink is the page's text colour.
    pub fn svg(&self) -> String {
        let mut svg = String::new();
        let (width, height) = self.size(SVG_SCALE);
        let area = SVGBackend::with_string(&mut svg, (width, height)).into_drawing_area();
        self.draw(area, SVG_SCALE, 0.0).expect("writing to a string succeeds");
        // Quotes within text are escaped, so these patterns match attributes only.
        let shown = format!(r#"width="{:.0}" height="{:.0}""#, self.width, self.height);
        svg.replacen(&format!(r#"width="{width}" height="{height}""#), &shown, 1)
            .replace(&format!(r##""#{:02X}{:02X}{:02X}""##, INK.0, INK.1, INK.2), r#""currentColor""#)
            .replace(r#" opacity="1""#, "")
            .replace(r#" stroke="none""#, "")
    }

    /// Writes a file with a white background.
    pub fn save(&self, path: &Path, format: Format) -> Result<()> {
        destination::write(path, |out| match format {
            Format::Svg => {
                let on_white = ">\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/>";
                Ok(out.write_all(self.svg().replacen('>', on_white, 1).as_bytes())?)
            }
            Format::Png => Ok(out.write_all(&self.png()?)?),
        })
    }

    fn png(&self) -> Result<Vec<u8>> {
        let (width, height) = self.size(PNG_SCALE);
        let mut pixels = vec![u8::MAX; 3 * width as usize * height as usize];
        let area = BitMapBackend::with_buffer(&mut pixels, (width, height)).into_drawing_area();
        self.draw(area, PNG_SCALE, PNG_TEXT_DROP)?;
        let mut png = Vec::new();
        PngEncoder::new(&mut png).write_image(&pixels, width, height, ColorType::Rgb8)?;
        Ok(png)
    }

    fn size(&self, scale: f64) -> (u32, u32) {
        ((self.width.round() * scale) as u32, (self.height.round() * scale) as u32)
    }

    fn draw<B>(&self, area: DrawingArea<B, Shift>, scale: f64, text_drop: f64) -> Result<()>
    where
        B: DrawingBackend<ErrorType: 'static>,
    {
        let length = |length: f64| (length * scale).round() as i32;
        let point = |(x, y): Point| (length(x), length(y));
        let points = |points: &[Point]| {
            let mut points: Vec<_> = points.iter().copied().map(point).collect();
            points.dedup();
            points
        };
        for shape in &self.shapes {
            match shape {
                Shape::Rectangle(sides, colour) => {
                    let corners = [point((sides.left, sides.top)), point((sides.right, sides.bottom))];
                    area.draw(&Rectangle::new(corners, colour.filled()))
                }
                Shape::Polygon(corners, colour) => area.draw(&Polygon::new(points(corners), colour.filled())),
                Shape::Line { points: path, colour, width } => {
                    area.draw(&PathElement::new(points(path), colour.stroke_width(length(*width) as u32)))
                }
                Shape::Dot { centre, radius, colour } => {
                    area.draw(&Circle::new(point(*centre), length(*radius), colour.filled()))
                }
                Shape::Text { text, at: (x, y), style } => {
                    let drop = text_drop * style.size;
                    let (at, turn) = match style.upright {
                        true => ((x + drop, *y), FontTransform::Rotate270),
                        false => ((*x, y + drop), FontTransform::None),
                    };
                    let font = style.font(scale).transform(turn).color(&style.colour);
                    area.draw_text(text, &font.pos(Pos::new(style.anchor, VPos::Center)), point(at))
                }
            }?;
        }
        Ok(area.present()?)
    }
}
