//! The MPI library of this process, found at run time.

pub mod abi;
mod datatypes;
mod failed_waitall;
mod handles;
mod library;
mod queries;
mod status;
mod target;

pub use abi::{Code, ERR_COUNT, Handle, SUCCESS, StatusEffect, UNDEFINED, Word};
pub use datatypes::{Datatypes, Recipe, TypeExtent};
pub use handles::Handles;
pub use library::{Library, unsupported};
pub use queries::Neighbors;
pub use status::{StatusRef, StatusSpace};
pub(crate) use target::targets;
pub use target::{MOST_ARGUMENTS, Target, find, find_global, out};
