//! How the event picture's glyphs and arrows look, in a plot and in the report alike.

use super::figure::Figure;
use super::figure::canvas::Pixel;
use super::figure::palette::{Colour, INK, MARKED, MUTED, PLAIN, SERIES, faded};
use crate::view::window::{Glyph, Pen};

/// How far across its panel the focus stands.
pub const FOCUS_AT: f64 = 0.4;
/// Behind a lane, from where it differs.
pub const SHADE: Colour = faded(MARKED, 0.14);
pub const SHADE_NAME: &str = "the lane differs";
/// Long arrows that only pass through a panel would bury the others, so they keep this share of their opacity.
pub const PASSING: f64 = 0.35;

impl Glyph {
    /// Adds exactly one shape.
    pub fn draw(self, figure: &mut Figure, (x, y): Pixel) {
        match self {
            Self::Edge => figure.rectangle((x - 1.2, y - 6.0), (x + 1.2, y + 6.0), MUTED),
            Self::Send => figure.dot((x, y), 4.0, INK),
            Self::Receive => figure.ring((x, y), 3.6, INK, 1.5),
            Self::Collective => figure.rectangle((x - 4.0, y - 4.0), (x + 4.0, y + 4.0), MUTED),
            Self::Access => {
                let diamond = [(0.0, -4.6), (4.6, 0.0), (0.0, 4.6), (-4.6, 0.0), (0.0, -4.6)];
                figure.line(diamond.map(|(right, down)| (x + right, y + down)), INK, 1.5);
            }
            Self::Blocked => {
                let cross = [(-5.0, -5.0), (5.0, 5.0), (0.0, 0.0), (-5.0, 5.0), (5.0, -5.0)];
                figure.line(cross.map(|(right, down)| (x + right, y + down)), MARKED, 2.6);
            }
            Self::Ring => figure.ring((x, y), 9.5, MARKED, 2.2),
        }
    }
}

impl Pen {
    /// Its name in a legend, its colour and its width.
    pub fn style(self) -> (&'static str, Colour, f64) {
        match self {
            Self::Ordinary => ("message", faded(INK, 0.38), 1.1),
            Self::Racing => ("racing message", faded(PLAIN, 0.8), 1.2),
            Self::Taken => ("at the ring", MARKED, 2.8),
            Self::Rival => ("the other run's choice", SERIES[4], 2.4),
        }
    }
}
