//! What the recorder remembers between calls.

mod clock;
mod communicators;
mod files;
mod job;
mod launch;
mod lock;
mod log;
mod requests;
mod thread;

pub use clock::Clock;
pub use communicators::{Comm, CommRef, Lineage};
pub use files::{OpenFile, View};
pub use launch::Launch;
pub use lock::{Guard, allow_bias, lock_anyway};
pub use log::{Log, report_fault};
pub use requests::{Expected, Origin};
pub use thread::Thread;

use crate::handlers::Spare;
use crate::intercept::Function;
use crate::mpi::{Library, Word};
use crate::noise::Noise;
use crate::payloads::Payloads;
use crate::stack::{Python, Sites};
use communicators::Communicators;
use lock::Lock;
use racetrace_trace::{Call, Operation, Outcome, Rank, ThreadId};
use requests::Requests;
use rustc_hash::FxHashMap;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, Ordering};

/// Null unless calls are being recorded.
static RECORDING: AtomicPtr<Process> = AtomicPtr::new(ptr::null_mut());

/// Made by `MPI_Init`, and never freed.
pub struct Process {
    pub mpi: &'static Library,
    pub rank: Rank,
    pub world: Arc<Comm>,
    pub python: Option<Python>,
    pub noise: Option<Box<Noise>>,
    recording: Lock<Recording>,
}

/// All that changes, under one lock.
pub struct Recording {
    pub log: Log,
    pub sites: Sites,
    pub communicators: Communicators,
    pub requests: Requests,
    pub files: FxHashMap<Word, OpenFile>,
    pub spare: Spare,
    pub payloads: Option<Box<Payloads>>,
}

impl Process {
    pub fn new(mpi: &'static Library, python: Option<Python>, mut log: Log) -> &'static Self {
        let rank = Rank(mpi.rank(mpi.world) as u32);
        let mut communicators = Communicators::default();
        let own = communicators.create(&mut log, None, Lineage::Own, rank, vec![rank], Vec::new());
        communicators.bind(mpi.own, own);
        let recording = Recording {
            log,
            sites: Sites::default(),
            communicators,
            requests: Requests::default(),
            files: FxHashMap::default(),
            spare: Spare::default(),
            payloads: Payloads::if_wanted(mpi),
        };
        let world = Arc::new(Comm::world(rank, mpi.size(mpi.world)));
        Box::leak(Box::new(Self {
            mpi,
            rank,
            world,
            python,
            noise: Noise::if_wanted(rank),
            recording: Lock::new(recording),
        }))
    }

    /// `None` before `MPI_Init`, after `MPI_Finalize` or a fault, and in a forked child.
    #[inline]
    pub fn recording() -> Option<&'static Self> {
        // SAFETY: the pointer is null or comes from a `&'static`.
        unsafe { RECORDING.load(Ordering::Acquire).as_ref() }
    }

    pub fn start(&'static self) {
        // SAFETY: the handler only stores a word. A child shares the trace's pages, and must not write to them.
        unsafe { libc::pthread_atfork(None, None, Some(Self::stop)) };
        if self.lock().log.is_open() {
            RECORDING.store(ptr::from_ref(self).cast_mut(), Ordering::Release);
        }
    }

    /// Calls in progress still reach their handlers' ends.
    pub extern "C" fn stop() {
        RECORDING.store(ptr::null_mut(), Ordering::Release);
    }

    #[inline]
    pub fn lock(&self) -> Guard<'_, Recording> {
        self.lock_as(Thread::current())
    }

    /// As [`lock`](Self::lock), with the current thread at hand.
    #[inline(always)]
    pub fn lock_as(&self, thread: &Thread) -> Guard<'_, Recording> {
        self.recording.lock(thread)
    }

    /// Notes a call that could not be written when it was made, so that no verdict overlooks it.
    pub fn note_unmodelled(&self, thread: ThreadId, function: &'static Function, return_address: usize) {
        let Recording { log, sites, .. } = &mut *self.lock();
        let site = sites.native(log, function, vec![return_address]);
        log.enter(thread, &Call { site, operation: Operation::Unmodelled });
        log.exit(thread, &Outcome::Done);
    }
}
