//! All that a user reads: sentences, tables, JSON, plots, the report and exports.

pub mod actions;
pub mod analysis;
pub mod confirm;
pub mod destination;
pub mod export;
pub mod plot;
pub mod progress;
pub mod replay;
pub mod report;
pub mod text;
pub mod timing;
