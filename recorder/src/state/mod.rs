//! What the recorder remembers between calls.

mod clock;
mod communicators;
mod completions;
mod datatypes;
mod files;
mod job;
mod launch;
mod lock;
mod log;
mod named_files;
mod plan_cursor;
mod requests;
mod thread;

pub use clock::MonotonicClock;
pub use communicators::{Comm, CommRef, Communicators, Lineage};
pub use completions::{CompletionBuffers, Scratch};
pub use datatypes::DatatypeTable;
pub use files::{FileView, OpenFile};
pub use launch::LauncherClaim;
pub use lock::{Guard, Lock, allow_bias};
pub use log::Log;
pub use plan_cursor::{DepartureFlag, Directive, PlanCursor};
pub use requests::{Expected, ExpectedSender, RequestTable};
pub use thread::ThreadState;
