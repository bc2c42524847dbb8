//! All that a user reads: sentences, tables, JSON, plots, the report and exports.

mod actions;
pub mod analysis;
pub mod conclusion;
pub mod confirm;
pub mod destination;
pub mod diff;
pub mod explain;
pub mod export;
pub mod places;
pub mod plot;
pub mod progress;
pub mod replay;
pub mod report;
pub mod status;
pub mod text;
pub mod timing;
pub mod window;
