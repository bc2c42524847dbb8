//! What one run shows by itself: its races, its hang, and how it ended.

pub mod actions;
mod analyzed_run;
pub mod hangs;
pub mod races;
pub mod racing_messages;
pub mod termination;

pub use analyzed_run::AnalyzedRun;
