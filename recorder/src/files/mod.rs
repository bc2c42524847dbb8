//! Saves the state of each file before a replayed command changes it, so that `racetrace` can put it back.
//!
//! The library stands in for the C library's functions that change files or start programs (`entry::files`),
//! in every process of the command. Each describes what it is about to do (`calls`), and `save` writes
//! the earlier state into a [`Journal`]. A change that cannot be saved is refused.
//!
//! Without [`JOURNAL_VARIABLE`] nothing is saved. The names of written files are noted in any run (`written`).

mod journal;
mod mounts;
mod programs;
mod scope;
mod written;

cfg_if::cfg_if! {
    if #[cfg(all(feature = "preload", not(test)))] {
        pub(crate) mod calls;
        mod environment;
        mod location;
        pub(crate) mod save;
        mod slurm;
    }
}

pub use journal::{Attributes, Journal, Name, Origin, SavedState};
pub use mounts::{FileId, Mounts};
pub use programs::{find_on_path, why_unprotected};
pub use scope::Scope;
pub use written::{FileStamp, Writing, WrittenFile};

/// The environment variable that holds the absolute path of the journal's folder.
pub const JOURNAL_VARIABLE: &str = "RACETRACE_JOURNAL";
/// Starts the account of a call that was refused.
pub const REFUSAL: &str = "cannot protect";
/// The folder beside the runs that holds journals.
pub const JOURNALS: &str = ".racetrace";
/// Starts the name of a folder that holds plans, and the trials of `confirm`.
pub const SCRATCH_PREFIX: &str = ".replay-";
