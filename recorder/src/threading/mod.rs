//! How a rank's threads order each other's calls: by starts, joins, barriers and OpenMP's regions and tasks.
//!
//! Whenever a thread meets another, its next MPI call begins a new strand. Threads hand on the latest strands that
//! they know to be over, and the trace names them at the start of a strand. Locks and condition variables are not
//! followed, since who gets one is itself a race.

mod frontier;
pub mod openmp;
mod past;
pub mod posix;
mod scope;
pub mod tasks;

pub use past::begin_strand;
pub use scope::Body;
