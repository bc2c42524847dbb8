//! From run folders to findings: traces, matched operations, the event graph, and what they show.
//!
//! This crate is a part of the `racetrace` program. Its Rust API is hidden, and any release may change it.

#![doc(hidden)]

pub mod anacin;
mod analysis;
pub mod data;
mod deeds;
mod digest;
pub mod effects;
mod error;
pub mod files;
mod folder;
pub mod graph;
pub mod hangs;
mod ids;
pub mod job;
pub mod kernel;
mod manifest;
mod median;
mod names;
pub mod noise;
mod order;
mod parting;
mod poll_findings;
pub mod races;
pub mod replay;
mod run;
pub mod settings;
pub mod slices;
mod sources;
mod study;
mod symbols;
pub mod synthetic;
mod team;
pub mod termination;
pub mod timing;
pub mod window;
pub mod words;

pub use analysis::{
    Analysis, Aspect, Doubt, Options, Parting, Payloads, Progress, RunSummary, Setting, Verdict, analyze, analyze_in,
    analyze_runs, analyze_some, lone_ranks,
};
pub use error::Error;
pub use folder::{RunFolder, find_runs};
pub use ids::{ChannelId, EventId, PartId, ReceiveId, SendId, StackId, VertexId};
pub use manifest::{Exit, Manifest};
pub use median::median;
pub use poll_findings::PollFindings;
pub use run::Run;
pub use sources::{Downstream, Effect, Finding, Source};
pub use study::Study;
pub use symbols::{Excerpt, Module, Place, RawFrame, Stack, Symbols};
pub use team::{Alone, Team};
