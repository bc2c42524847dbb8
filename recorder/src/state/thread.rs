//! What the recorder keeps per thread.

use super::FileWatch;
use crate::call::Function;
use crate::mpi::StatusSpace;
use racetrace_trace::ThreadId;
use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering};

/// It has no destructor, so it still works when an exit handler calls `MPI_Finalize`.
pub struct ThreadState {
    id: Cell<Option<ThreadId>>,
    /// The id, unless the thread has met another since its last call, and so must begin a strand.
    pub id_in_strand: Cell<Option<ThreadId>>,
    /// While it is in a call that moves a shared file pointer.
    pub file_watch: Cell<Option<FileWatch>>,
    /// The wrapped call that the thread is in.
    pub inside: Cell<Option<&'static Function>>,
    /// A call that a callback made inside that one, and its return address.
    pub hidden: Cell<Option<(&'static Function, usize)>>,
    /// Where MPI writes a status that the program ignores. It stays valid if a handler panics.
    pub status: Cell<StatusSpace>,
}

static THREADS: AtomicU32 = AtomicU32::new(0);

thread_local! {
    static THREAD: ThreadState = const { ThreadState { id: Cell::new(None), id_in_strand: Cell::new(None), file_watch: Cell::new(None), inside: Cell::new(None), hidden: Cell::new(None), status: Cell::new([0; 4]) } };
}

impl ThreadState {
    #[inline]
    pub fn current() -> &'static Self {
        // SAFETY: the value lives as long as its thread, and the reference cannot leave the thread.
        THREAD.with(|thread| unsafe { &*std::ptr::from_ref(thread) })
    }

    /// How many threads have an id.
    pub fn count() -> u32 {
        THREADS.load(Ordering::Relaxed)
    }

    #[inline]
    pub fn id(&self) -> ThreadId {
        self.id.get().unwrap_or_else(|| {
            let id = ThreadId(THREADS.fetch_add(1, Ordering::Relaxed));
            self.id.set(Some(id));
            id
        })
    }
}
