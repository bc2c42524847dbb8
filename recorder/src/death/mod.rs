//! Notes in the trace how the process ends. All but [`watch`] is async-signal-safe.

mod dispositions;
mod exits;
mod signals;

use racetrace_trace::DeathRecord;
use std::sync::OnceLock;

struct Watched {
    record: DeathRecord,
    process: libc::pid_t,
    /// The thread that initialised MPI.
    thread: libc::pthread_t,
}

static WATCHED: OnceLock<Watched> = OnceLock::new();

/// From now until the process ends.
pub fn watch(record: DeathRecord) {
    // SAFETY: neither call can fail or touches memory.
    let (process, thread) = unsafe { (libc::getpid(), libc::pthread_self()) };
    if WATCHED.set(Watched { record, process, thread }).is_ok() {
        exits::watch();
        signals::watch();
    }
}

/// `None` in a child, which shares the trace's pages and after `vfork` all memory.
fn watched() -> Option<&'static Watched> {
    // SAFETY: the call cannot fail and touches no memory.
    WATCHED.get().filter(|watched| watched.process == unsafe { libc::getpid() })
}
