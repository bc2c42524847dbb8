//! Saves a [`Figure`] as SVG, or with plotters as PNG.

use super::canvas::{Figure, Pixel, Shape};
use super::svg;
use crate::view::destination;
use anyhow::{Result, bail};
use image::codecs::png::PngEncoder;
use image::{ColorType, ImageEncoder};
use plotters::prelude::*;
use plotters::style::text_anchor::{Pos, VPos};
use std::path::Path;

/// Plotters does not smooth the edges of a bitmap; this is also about 300 dots per inch.
const PNG_SCALE: f64 = 3.0;
/// Plotters centres text in a bitmap too high, by this share of its size.
const PNG_TEXT_DROP: f64 = 0.18;

#[derive(Clone, Copy, Debug)]
pub enum ImageFormat {
    Svg,
    Png,
}

impl ImageFormat {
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
        svg::document(self, None)
    }

    /// Writes a file with a white background.
    pub fn save(&self, path: &Path, format: ImageFormat) -> Result<()> {
        let bytes = match format {
            ImageFormat::Svg => svg::document(self, Some("white")).into_bytes(),
            ImageFormat::Png => self.png()?,
        };
        destination::write(path, |out| Ok(out.write_all(&bytes)?))
    }

    fn png(&self) -> Result<Vec<u8>> {
        let [width, height] = [self.width, self.height].map(|side| (side.round() * PNG_SCALE) as u32);
        let mut pixels = vec![u8::MAX; 3 * width as usize * height as usize];
        self.draw(BitMapBackend::with_buffer(&mut pixels, (width, height)))?;
        let mut png = Vec::new();
        PngEncoder::new(&mut png).write_image(&pixels, width, height, ColorType::Rgb8)?;
        Ok(png)
    }

    fn draw(&self, bitmap: BitMapBackend<'_>) -> Result<()> {
        let area = bitmap.into_drawing_area();
        let length = |length: f64| (length * PNG_SCALE).round() as i32;
        let point = |(x, y): Pixel| (length(x), length(y));
        let points = |points: &[Pixel]| {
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
                Shape::Ring { centre, radius, colour, width } => {
                    area.draw(&Circle::new(point(*centre), length(*radius), colour.stroke_width(length(*width) as u32)))
                }
                Shape::Text { text, at: (x, y), style } => {
                    let drop = PNG_TEXT_DROP * style.size;
                    let (at, turn) = match style.upright {
                        true => ((x + drop, *y), FontTransform::Rotate270),
                        false => ((*x, y + drop), FontTransform::None),
                    };
                    let font = style.font(PNG_SCALE).transform(turn).color(&style.colour);
                    area.draw_text(text, &font.pos(Pos::new(style.anchor, VPos::Center)), point(at))
                }
            }?;
        }
        Ok(area.present()?)
    }
}
