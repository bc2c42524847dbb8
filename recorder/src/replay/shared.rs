//! What a replay keeps for the whole process.

use super::strictness::Strictness;
use crate::mpi::{Callee, Code, Handle, SUCCESS, Word, callees, out};
use crate::state::{CommRef, DepartureFlag, Directive};
use racetrace_trace::plan::{JobPlan, ReplayPolicy, Turn};
use racetrace_trace::{Rank, SiteId};
use rustc_hash::FxHashMap;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

pub struct Replay {
    pub policy: ReplayPolicy,
    pub job: JobPlan,
    /// Whether the plan bears on sends or collectives.
    pub pins_all_calls: bool,
    pub departure: DepartureFlag,
    pub library: ReplayFunctions,
    pub persistents: Persistents,
    pub windows: Mutex<Windows>,
    pub tokens: Tokens,
    pub strictness: Option<Strictness>,
}

impl Replay {
    /// A copy of a datatype that MPI has accepted. `MPI_Type_dup` would run the program's attribute callbacks.
    pub fn copy_type(&self, datatype: Word) -> Option<Word> {
        let mut copy: Word = 0;
        // SAFETY: a word holds any handle.
        let is_made = unsafe {
            self.library.type_contiguous.invoke([1, datatype, out(&mut copy)]) as Code == SUCCESS
                && self.library.type_commit.invoke([out(&mut copy)]) as Code == SUCCESS
        };
        is_made.then_some(copy)
    }
}

callees! {
    /// The functions that a replay calls besides the one that the program called.
    ReplayFunctions by find,
    iprobe: "PMPI_Iprobe",
    irecv: "PMPI_Irecv",
    start: "PMPI_Start",
    test: "PMPI_Test",
    test_all: "PMPI_Testall",
    get_status: "PMPI_Request_get_status",
    request_free: "PMPI_Request_free",
    type_contiguous: "PMPI_Type_contiguous",
    type_commit: "PMPI_Type_commit",
    type_free: "PMPI_Type_free",
    isend: "PMPI_Isend",
    recv: "PMPI_Recv",
    barrier: "PMPI_Barrier",
    comm_free: "PMPI_Comm_free",
    adjacent_graph: "PMPI_Dist_graph_create_adjacent",
    win_lock: "PMPI_Win_lock",
    win_unlock: "PMPI_Win_unlock",
    win_flush: "PMPI_Win_flush",
}

/// The tokens of turns that have reached this rank.
pub struct Tokens {
    pub rank: Rank,
    /// All ranks of the job, if they pass any to each other.
    pub comm: Option<Handle>,
    /// Each with the time from which it counts.
    pub arrived: Mutex<FxHashMap<u32, Instant>>,
    /// Whether the threads could not be kept in order, as when the one that is to wait holds a lock of the program's.
    pub are_threads_free: AtomicBool,
}

impl Tokens {
    pub fn new(rank: Rank, comm: Option<Handle>) -> Self {
        Self { rank, comm, arrived: Mutex::default(), are_threads_free: false.into() }
    }
}

#[derive(Default)]
pub struct Windows {
    pub open: FxHashMap<Handle, ReplayedWindow>,
    /// How often each site has been made to wait, and all together.
    pub pauses: FxHashMap<SiteId, u32>,
    pub all_pauses: std::time::Duration,
}

#[derive(Default)]
pub struct ReplayedWindow {
    /// Of its members, if its epochs are emulated.
    pub comm: Option<Handle>,
    /// By target, or under `None` for all.
    pub locks: FxHashMap<Option<i32>, Option<&'static Turn>>,
    pub deferred: Vec<DeferredAccess>,
    /// Those of the emulated access epoch, and those of the exposure epoch that have yet to complete.
    pub targets: Vec<Word>,
    pub origins: Vec<Word>,
}

/// An access that the program has made, and that MPI is yet to hear of.
pub struct DeferredAccess {
    pub target: i32,
    pub is_atomic: bool,
    pub directive: Directive,
    pub callee: Callee,
    pub arguments: Vec<Word>,
    /// The copies of datatypes among them.
    pub copies: Vec<Word>,
}

#[derive(Default)]
pub struct Persistents {
    /// Most programs have none, and so need not take the lock.
    pub are_in_use: AtomicBool,
    pub tables: Mutex<PersistentTables>,
}

#[derive(Default)]
pub struct PersistentTables {
    pub receives: FxHashMap<Handle, PersistentReceive>,
    /// By the program's handle.
    pub stand_ins: FxHashMap<Handle, Handle>,
}

#[derive(Clone)]
pub struct PersistentReceive {
    pub buffer: Word,
    pub count: Word,
    /// A copy, since the program may free its own.
    pub datatype: Word,
    pub tag: Word,
    pub comm: Word,
    pub members: CommRef,
}
