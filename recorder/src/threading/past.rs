//! What each thread knows to be over.

use super::frontier::Frontier;
use crate::host::{lock_anyway, replays_format_1};
use crate::session::Recorder;
use crate::state::ThreadState;
use racetrace_trace::ThreadId;
use rustc_hash::FxHashMap;
use std::cell::Cell;
use std::sync::{Arc, LazyLock, Mutex};

pub type SharedPast = Arc<Mutex<Past>>;

/// By handle. An entry lasts until the handle serves another thread.
pub static PASTS: LazyLock<Mutex<FxHashMap<libc::pthread_t, SharedPast>>> = LazyLock::new(Mutex::default);

thread_local! {
    /// It has no destructor, so it still works in an exit handler.
    static OWN: Cell<Option<&'static SharedPast>> = const { Cell::new(None) };
}

#[derive(Default)]
pub struct Past {
    pub frontier: Frontier,
    /// The same for this thread in every run.
    pub lineage: u64,
    pub children: u64,
    /// A thread that it has begun to join. By the time of its next step, it has.
    pub joined: Option<SharedPast>,
    /// Grows with each change of its own to the frontier.
    pub changes: u64,
    strands: u32,
}

impl Past {
    pub fn of_new_thread(frontier: Frontier, lineage: u64) -> SharedPast {
        Arc::new(Mutex::new(Self { frontier, lineage, ..Self::default() }))
    }

    pub fn own() -> &'static SharedPast {
        OWN.get().unwrap_or_else(|| {
            // SAFETY: it has no preconditions.
            let past = lock_anyway(&PASTS).entry(unsafe { libc::pthread_self() }).or_default().clone();
            let past = &*Box::leak(Box::new(past));
            OWN.set(Some(past));
            past
        })
    }

    /// The current thread meets another, which ends its strand.
    pub fn meet<T>(work: impl FnOnce(&mut Self) -> T) -> T {
        ThreadState::current().id_in_strand.set(None);
        Self::settled(Self::own(), work)
    }

    /// All that a thread which has ended, or stands still, knows.
    pub fn frontier_of(past: &SharedPast) -> Frontier {
        Self::settled(past, |past| past.frontier.clone())
    }

    pub fn absorb(&mut self, frontier: &Frontier) {
        self.frontier.absorb(frontier);
        self.changes += 1;
    }

    fn settled<T>(past: &SharedPast, work: impl FnOnce(&mut Self) -> T) -> T {
        let joined = lock_anyway(past).joined.take().map(|other| Self::frontier_of(&other));
        let past = &mut *lock_anyway(past);
        joined.iter().for_each(|frontier| past.absorb(frontier));
        work(past)
    }
}

/// The current thread is about to make its first call since it met another.
#[cold]
pub fn begin_strand(recorder: &Recorder, thread: &ThreadState) -> ThreadId {
    let id = thread.id();
    Past::meet(|past| {
        let is_alone = past.strands > 0 && recorder.mpi.is_funneled() && ThreadState::count() == 1;
        if !is_alone && !replays_format_1() {
            let mut follows = past.frontier.strands();
            follows.retain(|strand| strand.0 != id);
            recorder.lock().log.strand(id, (past.strands == 0).then_some(past.lineage), &follows);
            past.frontier.advance_to((id, past.strands));
            past.strands = past.strands.saturating_add(1);
            past.changes += 1;
        }
    });
    thread.id_in_strand.set(Some(id));
    id
}
