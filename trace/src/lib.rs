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

pub use format::{BLOCKS_START as PREAMBLE_BYTES, MAX_RANKS, VERSION, earlier_file};
pub use model::*;
pub use reader::{ReadError, TraceStream, parse, read, read_beginning, read_header, read_inputs, read_window};
pub use writer::{DeathRecord, InputWriter, PartialWriter, Writer};

/// If this environment variable is set, a trace has a [`Payload`] for the data of each call.
pub const PAYLOADS_VARIABLE: &str = "RACETRACE_PAYLOADS";
/// A [`Selection`], if only that is to be recorded.
pub const SELECTION_VARIABLE: &str = "RACETRACE_SELECTION";
/// The most bytes that the traces of one job may take together.
pub const SIZE_VARIABLE: &str = "RACETRACE_MAX_SIZE";
