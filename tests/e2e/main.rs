//! End-to-end tests: the `racetrace` binary on real MPI jobs. They fail when MPI is missing.

mod support;

mod bad_input;
mod benchmarks;
mod browser;
mod callers;
mod choices;
#[cfg(feature = "cluster")]
mod cluster;
mod completions;
mod confirm;
mod controls;
mod diff;
mod endings;
mod errors;
mod examples;
mod export;
mod gate;
mod inputs;
mod known_answers;
mod lab;
mod launchers;
mod long_jobs;
mod noise;
mod pairing;
mod payloads;
mod plot;
mod polls;
mod project_file;
mod promises;
mod protection;
mod rebuilds;
mod recorder_calls;
mod recorder_host;
mod regions;
mod replay;
mod report;
mod report_guidance;
mod results;
mod segments;
mod settings;
mod slices;
mod slurm;
mod timing;
mod tutorial;
