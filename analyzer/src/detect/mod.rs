//! What one run shows by itself: its races, its hang, and how it ended.

mod analyzed_run;
pub(crate) mod deeds;
pub mod hangs;
pub mod races;
pub mod termination;

pub use analyzed_run::AnalyzedRun;
