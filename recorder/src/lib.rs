//! The library that racetrace preloads into an MPI program.

/// The environment variable that holds the absolute path of the run's folder. Without it the
/// library records nothing.
pub const RUN_VARIABLE: &str = "RACETRACE_RUN";
/// Starts the one line that a process writes to standard error when it cannot record.
pub const FAULT_PREFIX: &str = "racetrace recorder: ";
