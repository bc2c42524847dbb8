//! From run folders to findings.

mod manifest;

pub use manifest::{Exit, Manifest};
