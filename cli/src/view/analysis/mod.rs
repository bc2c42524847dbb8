//! An analysis as text, JSON and CSV.

pub mod allowances;
pub mod causes;
mod defect_wording;
pub mod defects;
pub mod gate;
mod hang_text;
pub mod headline;
pub mod json;
pub mod next_step;
pub mod notes;
pub mod outputs;
pub mod payloads;
pub mod sarif;
mod slice_json;
mod slice_text;
mod source_text;
pub mod source_wording;
pub mod summary;
pub mod tables;
pub mod wording;
