//! The process whose death is to be noted.

use racetrace_trace::DeathRecord;
use std::sync::OnceLock;

pub struct Watched {
    pub record: DeathRecord,
    pub process: libc::pid_t,
    /// The thread that initialised MPI.
    pub thread: libc::pthread_t,
}

pub static WATCHED: OnceLock<Watched> = OnceLock::new();

/// `None` in a child, which shares the trace's pages and after `vfork` all memory.
pub fn watched() -> Option<&'static Watched> {
    // SAFETY: the call cannot fail and touches no memory.
    WATCHED.get().filter(|watched| watched.process == unsafe { libc::getpid() })
}
