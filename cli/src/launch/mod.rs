//! Starts the user's command: to record it, or to run it again without harm to their files.

pub mod conditions;
pub mod controls;
pub mod protect;
pub mod record;
pub mod recorded_jobs;
pub mod rerun;
pub mod slurm;
pub mod trial_runner;
pub mod watchdog;
