//! Counts the program's threads, since one that has never called MPI may yet end what looks like a deadlock.

use crate::host::{contained, keeping_errno};
use crate::session::Recorder;
use std::sync::atomic::{AtomicI32, Ordering};

/// A thread that waits to join another counts as gone: it goes on only once that one is. One that ends detached
/// still counts.
static THREADS: AtomicI32 = AtomicI32::new(1);

/// Stands for any number.
pub const UNKNOWN: i32 = 1 << 20;

/// The program starts or joins this many threads.
pub fn count_threads(change: i32) {
    THREADS.fetch_add(change, Ordering::Relaxed);
    if let Some(recorder) = Recorder::active().filter(|it| it.mpi.is_multithreaded()) {
        keeping_errno(|| contained(|| note_threads(recorder)));
    }
}

/// Below `MPI_THREAD_MULTIPLE`, no other thread may call MPI while one is in it.
pub fn note_threads(recorder: &Recorder) {
    let log = &mut recorder.lock().log;
    log.note_threads(if recorder.mpi.is_multithreaded() { THREADS.load(Ordering::Relaxed).max(1) as u32 } else { 1 });
}
