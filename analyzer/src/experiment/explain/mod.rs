//! Finds by experiment why the results of a setting's runs differ: holds everything fixed until the result repeats,
//! and then changes one thing at a time. `docs/explain.md` gives the rules.

mod answers;
mod culprits;
mod explainer;
mod explanation;
mod holding;
mod readings;
mod surroundings;

pub use explainer::{Abilities, Explainer};
pub use explanation::{Cause, CauseKind, Change, Explanation};
