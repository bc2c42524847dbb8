//! The per-rank trace file: its records, its writer and its reader.
//!
//! This crate is a part of the `racetrace` program. The file format is stable. The Rust API is
//! hidden, and any release may change it.

#![doc(hidden)]

mod format;
mod model;
pub mod plan;
mod reader;
mod writer;

pub use format::{BLOCKS_START as PREAMBLE_BYTES, MAX_RANKS, VERSION};
pub use model::*;
pub use reader::{ReadError, parse, read, read_header, read_inputs};
pub use writer::{DeathRecord, InputWriter, LARGEST_WINDOW, Writer};

/// If this environment variable is set, a trace has a [`Payload`] for the data of each call.
pub const PAYLOADS_VARIABLE: &str = "RACETRACE_PAYLOADS";
