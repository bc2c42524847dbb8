//! How runs differ: by how much, from which call on, in which data, and which lines are to blame.

pub mod divergence;
pub mod kernel;
pub mod payloads;
pub mod policy;
pub mod slices;
pub mod sources;
