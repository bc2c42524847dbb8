//! Records what a process asks of the world besides MPI, from its start to its end, and gives it back in a replay.
//!
//! Each process has a file of its own, with the readings by call stack. What the MPI library asks for itself is
//! left out. `docs/inputs.md` gives the rules.

mod clocks;
mod deadlines;
mod file;
mod fixed;
mod given;
mod notes;
mod owners;
mod process;
mod randomness;
mod thinning;
mod threads;

pub use clocks::ClockCall;
pub use deadlines::Deadline;
pub use fixed::{level_heap, start_thread};
pub use notes::{note, note_file, note_hidden_thread, note_join};
pub use process::{Request, Unobserved, become_rank};
pub use randomness::{RandomCall, is_random_device, note_random_device};
pub use threads::note_threads;
