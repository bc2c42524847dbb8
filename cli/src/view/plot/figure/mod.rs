//! Figures from plain data. Each is laid out once, as a [`Figure`], and then rendered as SVG or PNG.

pub mod axis;
pub mod bars;
pub mod canvas;
pub mod distributions;
pub mod growth;
pub mod heat_map;
pub mod palette;
mod render;
mod sample;
pub mod slices;
pub mod stacks;
pub mod svg;
#[cfg(test)]
mod tests;
pub mod text;

pub use canvas::Figure;
pub use render::ImageFormat;
