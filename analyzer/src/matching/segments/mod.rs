//! Reads long runs one segment at a time. A segment ends where all ranks have met and nothing is in flight.
//!
//! Among several workers, each reads the traces of some ranks, and in each turn gets one segment with all its ranks.

mod counts;
mod folding;
mod rank_reader;
mod reader;

pub use folding::{fold, fold_one, last};
pub use reader::{Halt, Segments};
