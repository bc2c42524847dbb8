//! From run folders to findings.

mod manifest;
mod symbols;

pub use manifest::{Exit, Manifest};
pub use symbols::{Excerpt, Module, Place, RawFrame, Stack, Symbols};
