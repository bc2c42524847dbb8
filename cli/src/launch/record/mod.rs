//! Runs a command under the recorder, and stores the run.

mod environment;
mod folder;
mod inputs;
mod interrupt;
mod job;
pub mod kept;
mod launch;
mod noise;
mod output;
mod processes;
mod queue;
mod results;
mod series;
mod standstill;
pub mod sweep;
mod unpack;

pub use environment::Environment;
pub use folder::NewRun;
pub use interrupt::{Interrupted, defer};
pub use launch::{Launch, cannot_start};
pub use noise::Noise;
pub use series::{RunSeries, why_unrecorded};
pub use unpack::{cache_folder, own_temporary_folder, temporary_folder};
