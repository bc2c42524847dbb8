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
mod regions;
mod requests;
mod standing;
mod thread;
mod windows;

pub use clock::MonotonicClock;
pub use communicators::{Comm, CommRef, Communicators, Lineage};
pub use completions::{CompletionBuffers, Scratch};
pub use datatypes::DatatypeTable;
pub use files::{FileView, FileWatch, OpenFile};
pub use launch::LauncherClaim;
pub use lock::{Guard, Lock, allow_bias};
pub use log::Log;
pub use plan_cursor::{DepartureFlag, Directive, PlanCursor};
pub use regions::Element;
pub use requests::{Expected, ExpectedSender, RequestTable};
pub use standing::StandingArray;
pub use thread::ThreadState;
pub use windows::{Watched, WindowTable};
