//! What it takes to live in someone else's process, whatever that does with MPI.

pub mod containment;
pub mod heap;
mod interposed;
pub mod memory;
pub mod modules;

pub use containment::{contained, lock_anyway, report_fault};
pub use interposed::{Jump, NextDefinition, Registers, keeping_errno, next_dlsym};
pub(crate) use interposed::{on_load, redirect, stub};

pub fn replays_format_1() -> bool {
    static IS_SET: std::sync::LazyLock<bool> =
        std::sync::LazyLock::new(|| std::env::var_os(crate::FORMAT_1_VARIABLE).is_some());
    *IS_SET
}
