//! What one run shows by itself: its races, its errors, its hang, and how it ended.

pub mod actions;
mod analyzed_run;
pub mod defects;
pub mod hangs;
pub mod mismatches;
pub mod prediction;
pub mod races;
pub mod racing_messages;
pub mod termination;
mod type_signatures;

pub use analyzed_run::AnalyzedRun;
