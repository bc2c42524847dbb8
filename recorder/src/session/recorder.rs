//! All that the recorder knows of its rank.

use crate::call::Function;
use crate::host::containment::{RECORDER, stop_recording};
use crate::mpi::{Library, Word};
use crate::stack::{Python, Sites};
use crate::state::{
    Comm, Communicators, CompletionBuffers, DatatypeTable, Guard, Lineage, Lock, Log, OpenFile, RequestTable,
    ThreadState, WindowTable,
};
use racetrace_trace::{Rank, ThreadId};
use rustc_hash::FxHashMap;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering;

/// Made by `MPI_Init` or the first session, and never freed.
pub struct Recorder {
    pub mpi: &'static Library,
    pub rank: Rank,
    pub world: Arc<Comm>,
    pub python: Option<Python>,
    recording: Lock<Recording>,
}

/// All that changes, under one lock.
pub struct Recording {
    pub log: Log,
    pub sites: Sites,
    pub communicators: Communicators,
    pub requests: RequestTable,
    pub datatypes: DatatypeTable,
    pub files: FxHashMap<Word, OpenFile>,
    pub windows: WindowTable,
    pub completions: CompletionBuffers,
}

impl Recorder {
    pub fn new(mpi: &'static Library, python: Option<Python>, mut log: Log) -> &'static Self {
        let (rank, size) = mpi.place_in_world();
        let mut communicators = Communicators::default();
        let own = communicators.create(&mut log, None, Lineage::Own, rank, vec![rank], Vec::new());
        communicators.bind(mpi.own, own);
        let recording = Recording {
            log,
            sites: Sites::default(),
            communicators,
            requests: RequestTable::default(),
            datatypes: DatatypeTable::new(mpi),
            files: FxHashMap::default(),
            windows: WindowTable::default(),
            completions: CompletionBuffers::default(),
        };
        let world = Arc::new(Comm::world(rank, size as usize));
        Box::leak(Box::new(Self { mpi, rank, world, python, recording: Lock::new(recording) }))
    }

    /// `None` before `MPI_Init`, after `MPI_Finalize` or a fault, and in a forked child.
    #[inline]
    pub fn active() -> Option<&'static Self> {
        // SAFETY: only `start` stores a pointer that is not null, and that comes from a `&'static Self`.
        unsafe { RECORDER.load(Ordering::Acquire).cast::<Self>().as_ref() }
    }

    pub fn start(&'static self) {
        // SAFETY: the handler only stores a word. A child shares the trace's pages, and must not write to them.
        unsafe { libc::pthread_atfork(None, None, Some(stop_recording)) };
        if self.lock().log.is_open() {
            RECORDER.store(ptr::from_ref(self).cast_mut().cast(), Ordering::Release);
        }
    }

    #[inline]
    pub fn lock(&self) -> Guard<'_, Recording> {
        self.lock_as(ThreadState::current())
    }

    /// As [`lock`](Self::lock), with the current thread at hand.
    #[inline(always)]
    pub fn lock_as(&self, thread: &ThreadState) -> Guard<'_, Recording> {
        self.recording.lock(thread)
    }

    /// Notes a call that could not be written when it was made, so that no verdict overlooks it.
    pub fn note_unmodelled(&self, thread: ThreadId, function: &'static Function, return_address: usize) {
        let Recording { log, sites, .. } = &mut *self.lock();
        let site = sites.native(log, function, vec![return_address]);
        log.unmodelled(thread, site);
    }
}
