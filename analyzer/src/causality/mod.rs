//! The causal model: what each call waits for, the one scheduler that advances ranks, and the order that follows.

mod agenda;
mod edges;
mod happens_before;
mod levels;
mod nodes;
mod queues;
mod schedule;
mod search;
#[cfg(test)]
pub(crate) mod tests;
mod threads;
mod waits;

pub use happens_before::{Fold, HappensBefore};
pub use nodes::{Node, NodeMap, Point, UNKNOWN};
pub use schedule::{LaneStep, Lanes, schedule};
pub use search::Search;
pub use waits::{Contributors, Semantics, Wait, awaited_by};
