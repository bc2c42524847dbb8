//! From run folders to findings: traces, matched operations, the event graph, and what they show.
//!
//! This crate is a part of the `racetrace` program. Its Rust API is not stable.

mod digest;
mod error;
mod folder;
pub mod graph;
mod ids;
pub mod job;
pub mod kernel;
mod manifest;
mod run;
mod symbols;
#[doc(hidden)]
pub mod synthetic;

pub use error::Error;
pub use folder::{RunFolder, find_runs};
pub use ids::{ChannelId, EventId, PartId, ReceiveId, SendId, StackId, VertexId};
pub use manifest::{Exit, Manifest};
pub use run::Run;
pub use symbols::{Excerpt, Module, Place, RawFrame, Stack, Symbols};
