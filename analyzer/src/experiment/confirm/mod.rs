//! Decides each race the other way, and judges what comes of it. `docs/replay.md` gives the rules.

mod baseline;
mod caller_trials;
mod completion_trials;
mod conclusion;
mod defect_trials;
mod output_trials;
#[cfg(test)]
mod tests;

pub use baseline::Baseline;
pub use caller_trials::CallerTrials;
pub use completion_trials::CompletionEffect;
pub use conclusion::{Conclusion, Consequence, ControlProblem, Observation, Remark};
pub use defect_trials::DeadlockOutcome;
