//! Notes in the trace how the process ends. All but [`watch`] is async-signal-safe.

mod dispositions;
mod exits;
mod sigaction;
mod signals;
mod watched;

use racetrace_trace::DeathRecord;
use watched::{WATCHED, Watched};

/// From now until the process ends.
pub fn watch(record: DeathRecord) {
    // SAFETY: neither call can fail or touches memory.
    let (process, thread) = unsafe { (libc::getpid(), libc::pthread_self()) };
    if WATCHED.set(Watched { record, process, thread }).is_ok() {
        exits::watch();
        signals::watch();
    }
}

/// The trace goes on in the file of `writer`.
pub fn follow(writer: &racetrace_trace::Writer) -> std::io::Result<()> {
    WATCHED.get().map_or(Ok(()), |watched| writer.adopt(&watched.record))
}
