//! An analysis as text, JSON and CSV.

pub mod causes;
pub mod gate;
mod hang_text;
pub mod headline;
pub mod json;
pub mod notes;
pub mod outputs;
pub mod payloads;
mod slice_json;
mod slice_text;
mod source_text;
pub mod summary;
pub mod tables;
pub mod wording;
