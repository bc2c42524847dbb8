//! How runs differ: by how much, from which call on, in which output and data, and which lines are to blame.

pub mod divergence;
pub mod kernel;
pub mod outputs;
pub mod payloads;
pub mod policy;
pub mod slices;
pub mod sources;
