//! End-to-end tests: the `racetrace` binary on real MPI jobs. They fail when MPI is missing.

#[allow(dead_code)]
mod support;

mod bad_input;
mod benchmarks;
mod examples;
mod plot;
mod regions;
