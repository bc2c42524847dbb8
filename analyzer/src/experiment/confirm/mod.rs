//! Decides each race the other way, and judges what comes of it. `docs/replay.md` gives the rules.

mod baseline;
mod conclusion;
mod defect_trials;
mod output_trials;
mod source_trials;
#[cfg(test)]
mod tests;

pub use baseline::Baseline;
pub use conclusion::{Conclusion, Consequence, ControlProblem, Observation, Remark};
pub use defect_trials::DeadlockOutcome;
pub use source_trials::SourceTrials;
