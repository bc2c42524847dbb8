//! The recording of this process from `MPI_Init` on, and each call's hold on it.

mod call_sites;
mod invocation;
mod recorder;

pub use invocation::{Invocation, Role};
pub use recorder::{Recorder, Recording};
