//! Compares what runs wrote: their output and their result files. `docs/results.md` gives the rules.
//!
//! Nothing is guessed from words or units. `learning` finds the timings and dates in the output of control runs,
//! and turns them into `rules`, which `comparer` follows.

mod baseline;
mod comparer;
mod dates;
mod difference;
mod edits;
mod findings;
mod learning;
mod lines;
mod mixing;
mod pairing;
mod reassembly;
mod responses;
mod rules;
mod streams;
#[cfg(test)]
mod tests;
mod tokens;
mod variation;

pub use baseline::{Departure, StreamComparison, StreamVersions};
pub use comparer::Comparer;
pub use dates::ClockShift;
pub use difference::{DifferenceKind, NumericChange, OutputDifference};
pub use findings::{JudgedOutput, OutputFindings};
pub use learning::Lessons;
pub use mixing::Mixing;
pub use rules::Rules;
pub use streams::{RunOutput, StreamName};
pub use variation::Novelty;
