//! The per-rank trace file: its records, its writer and its reader.
//!
//! This crate is a part of the `racetrace` program. The file format is stable. The Rust API is
//! hidden, and any release may change it.

#![doc(hidden)]

mod blocks;
mod call;
mod context;
mod death;
mod decoder;
mod error;
mod format;
mod format_1;
mod ids;
mod name;
mod outcome;
pub mod plan;
mod ranks;
mod reader;
mod symbols;
mod trace;
mod writer;

pub use call::{
    Call, Collective, CollectiveKind, Form, Io, IoKind, Operation, Outgoing, Pattern, Quorum, Requests, SendMode,
    Sender,
};
use context::Definition;
pub use context::{Communicator, Frame, Header, Mark, Module, Payload, Repeats, Site};
pub use death::{Death, DeathRecord};
pub use error::{Damage, DamageCause, ReadError};
pub use format::{MAX_RANKS, VERSION};
pub use ids::{CommId, JobId, ModuleId, NameId, Nanos, Rank, RequestId, SiteId, Tag, ThreadId};
pub use name::TraceName;
pub use outcome::{Completion, Envelope, Outcome, Status};
pub use ranks::Ranks;
pub use reader::{parse, read, read_header};
pub use trace::{Ending, Event, TimedMark, Trace};
pub use writer::Writer;

/// If this environment variable is set, a trace has a [`Payload`] for the data of each call.
pub const PAYLOADS_VARIABLE: &str = "RACETRACE_PAYLOADS";
