//! Saves the state of each file before a replayed command changes it, so that `racetrace` can put it back.
//!
//! The library stands in for the C library's functions that change files or start programs (`entry`),
//! in every process of the command. Each describes what it is about to do (`calls`), and `save` writes
//! the earlier state into a [`Journal`]. A change that cannot be saved is refused.
//!
//! Without [`JOURNAL_VARIABLE`], every call goes straight on to the C library.

mod journal;
mod mounts;
mod programs;

cfg_if::cfg_if! {
    if #[cfg(feature = "preload")] {
        mod calls;
        mod entry;
        mod environment;
        mod location;
        mod save;
        mod scope;
    }
}

pub use journal::{Attributes, Journal, Name, Origin, SavedState};
pub use mounts::{FileId, Mounts};
pub use programs::{find_on_path, why_unprotected};

/// The environment variable that holds the absolute path of the journal's folder.
pub const JOURNAL_VARIABLE: &str = "RACETRACE_JOURNAL";
/// Starts the account of a call that was refused.
pub const REFUSAL: &str = "cannot protect";
/// The folder beside the runs that holds journals.
pub const JOURNALS: &str = ".racetrace";
/// Starts the name of a folder that holds plans, and the trials of `confirm`.
pub const SCRATCH_PREFIX: &str = ".replay-";
