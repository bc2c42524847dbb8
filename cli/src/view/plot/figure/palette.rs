//! Colours that colour-blind readers can tell apart, on a light page or a dark one.

use plotters::style::{RGBAColor, RGBColor};

pub type Colour = RGBAColor;

/// Text and axes. An embedded SVG takes this from its page.
pub const INK: Colour = RGBAColor(0x1b, 0x1f, 0x24, 1.0);
pub const MUTED: Colour = faded(INK, 0.68);
pub const GRID: Colour = faded(INK, 0.12);

/// From Okabe and Ito's palette, without its black and its yellow.
pub const SERIES: [Colour; 6] = [
    RGBAColor(0x00, 0x72, 0xb2, 1.0),
    RGBAColor(0xd5, 0x5e, 0x00, 1.0),
    RGBAColor(0x00, 0x9e, 0x73, 1.0),
    RGBAColor(0xcc, 0x79, 0xa7, 1.0),
    RGBAColor(0xe6, 0x9f, 0x00, 1.0),
    RGBAColor(0x56, 0xb4, 0xe9, 1.0),
];
pub const PLAIN: Colour = SERIES[0];
pub const MARKED: Colour = SERIES[1];

pub const fn faded(RGBAColor(red, green, blue, _): Colour, opacity: f64) -> Colour {
    RGBAColor(red, green, blue, opacity)
}

/// Viridis, for a share from 0 to 1. Its lightness rises evenly, so it reads in grey too.
pub fn ramp(share: f64) -> Colour {
    let RGBColor(red, green, blue) = plotters::style::colors::colormaps::ViridisRGB::get_color(share.clamp(0.0, 1.0));
    RGBAColor(red, green, blue, 1.0)
}
