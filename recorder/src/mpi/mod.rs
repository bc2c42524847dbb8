//! The MPI library of this process, found at run time.

pub mod abi;
mod blocks;
mod callee;
mod datatypes;
mod failed_waitall;
mod handles;
mod library;
mod queries;
pub mod sessions;
mod signatures;
mod status;

pub use abi::{Code, ERR_COUNT, Handle, SUCCESS, StatusEffect, UNDEFINED, Word};
pub(crate) use callee::callees;
#[cfg(not(test))]
pub use callee::find_from;
pub use callee::{Callee, MOST_ARGUMENTS, find, find_global, out};
pub use datatypes::{Datatypes, Recipe, TypeExtent};
pub use handles::Handles;
pub use library::{Library, unsupported};
pub use queries::Neighbors;
pub use status::{StatusRef, StatusSpace};
