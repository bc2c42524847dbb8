//! Figures from plain data. Each is laid out once, as a [`Figure`], and then rendered as SVG or PNG.

pub mod axis;
#[cfg_attr(not(test), expect(dead_code, reason = "no command draws it yet"))]
pub mod bars;
pub mod canvas;
pub mod distributions;
pub mod heat_map;
pub mod palette;
mod render;
#[cfg_attr(not(test), expect(dead_code, reason = "no command draws it yet"))]
pub mod slices;
mod spread;
pub mod stacks;
#[cfg(test)]
mod tests;
pub mod text;

pub use canvas::Figure;
pub use render::Format;
