//! The library that racetrace preloads into an MPI program.
//!
//! It lives in someone else's process, and so it obeys these rules, which only a replay bends:
//! - It never changes what the program computes, and sends no message of its own.
//! - It lets no panic out (`host::containment`). When it cannot record, it says so once and lets the program run on.
//! - It holds no lock while the program's MPI call runs.
//! - Launchers load it too, so before `MPI_Init` it notes only `inputs` and the names of written files.
//! - It uses a heap of its own, so it can run inside the program's allocator or a signal handler.
//! - It reads no argument that MPI would ignore.
//!
//! A call comes in through `entry`, which finds its row in the table. The row names one of the
//! `handlers`, which describes the call, forwards it to the library (`mpi`) and describes the answer.
//!
//! This crate is a part of the `racetrace` program. Its Rust API is hidden, and any release may change it.

#![doc(hidden)]

pub mod files;

pub use racetrace_trace::PAYLOADS_VARIABLE;

/// The environment variable that holds the absolute path of the run's folder. Without it the
/// library records nothing.
pub const RUN_VARIABLE: &str = "RACETRACE_RUN";
/// If this variable is set, sends are delayed. Its text seeds random delays.
pub const NOISE_VARIABLE: &str = "RACETRACE_NOISE";
/// The sends to delay instead of random ones: `FROM:TO:COMM:TAG:ORDINAL:MICROSECONDS`, with commas between.
pub const HOLDS_VARIABLE: &str = "RACETRACE_HOLDS";
/// The environment variable that holds the folder of a replay's plans.
pub const PLAN_VARIABLE: &str = "RACETRACE_PLAN";
/// If set, the recorder sees no more than format 1 held, so that a replay has the calls and sites of such a run.
pub const FORMAT_1_VARIABLE: &str = "RACETRACE_FORMAT_1";
/// If this variable is set, each process runs without address space randomisation.
pub const FIXED_ADDRESSES_VARIABLE: &str = "RACETRACE_FIXED_ADDRESSES";
/// If this variable is set, each new thread runs until it ends or blocks before its creator goes on.
pub const SERIAL_THREADS_VARIABLE: &str = "RACETRACE_SERIAL_THREADS";
/// Starts the name of each list, in a run's folder, of the files that a rank's arguments name. A list holds the
/// rank's directory and then the files, with a NUL after each.
pub const NAMED_FILES_PREFIX: &str = ".named-";
/// In a run's folder, where its ranks agree on their jobs' numbers. It appears as soon as a launcher has started a rank.
pub const JOBS_FOLDER: &str = ".jobs";
/// In that folder, starts the name of a file that ends in the id of a batch job which the command has submitted.
pub const BATCH_JOB_PREFIX: &str = ".batch-";
/// Starts the one line that a process writes to standard error when it cannot record.
pub const FAULT_PREFIX: &str = "racetrace recorder: ";

cfg_if::cfg_if! {
    if #[cfg(any(feature = "preload", test))] {
        mod call;
        mod death;
        mod entry;
        mod handlers;
        mod host;
        #[cfg_attr(test, allow(unused))]
        mod inputs;
        mod mpi;
        mod noise;
        mod payloads;
        mod replay;
        mod session;
        mod stack;
        mod state;
        #[cfg_attr(test, allow(unused))]
        mod threading;

        pub use host::heap::Heap;
    }
}
