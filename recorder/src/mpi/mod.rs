//! The MPI library of this process, found at run time.

mod abi;
#[cfg(test)]
mod coverage_tests;
mod datatypes;
mod failed_waitall;
mod handles;
#[cfg(test)]
mod header_tests;
mod library;
mod queries;
mod status;
mod target;

pub use datatypes::{Bounds, Datatypes, Recipe};
pub use failed_waitall::StatusEffect;
pub use handles::Handles;
pub use library::Library;
pub use queries::Neighbors;
pub use status::{StatusRef, StatusSpace};
pub(crate) use target::targets;
pub use target::{MOST_ARGUMENTS, Target, find, find_global, out};

/// An argument as it is passed: an integer in its low bits, or a pointer.
pub type Word = usize;
/// What an MPI function returns.
pub type Code = i32;

/// A communicator, datatype, group, request or message, as the library names it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Handle(pub Word);

// The same in every library.
pub const SUCCESS: Code = 0;
pub const ERR_COUNT: Code = 2;
pub const UNDEFINED: i32 = -32766;

/// The answer to a call that the library does not have.
#[cold]
pub fn unsupported() -> Code {
    Library::abi().unwrap_or(abi::STANDARD).err_unsupported
}
