//! From run folders to findings. `docs/architecture.md` is the map.
//!
//! This crate is a part of the `racetrace` program. Its Rust API is hidden, and any release may change it.

#![doc(hidden)]

mod digest;
mod error;
mod ids;
pub mod median;
mod names;
pub mod workers;

pub mod causality;
pub mod compare;
pub mod detect;
pub mod experiment;
pub mod graph;
mod import;
pub mod matching;
pub mod pipeline;
pub mod store;
pub mod symbols;
pub mod timing;

pub use error::Error;
pub use ids::{AccessId, ChannelId, EpochId, EventId, PartId, ReceiveId, SendId, StackId, VertexId};
