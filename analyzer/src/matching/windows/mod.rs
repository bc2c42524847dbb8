//! How the accesses of a job's ranks meet in memory, and the order in which they took effect.
//!
//! MPI tells no such order, so it is worked out from the values that atomics fetched and from the times of the calls.
//! `docs/one-sided.md` gives the rules.

mod atomics;
mod clock;
mod clusters;
mod epochs;
mod files;
mod order;
mod overlay;
mod shadow;
mod touches;

pub use clusters::Clusters;
pub use epochs::Partner;
pub use overlay::Windows;
pub use shadow::{Conflict, sweep};
pub use touches::{Guard, Mode, Side, Touch};
