//! What a replay keeps for the whole process.

use super::strictness::Strictness;
use crate::mpi::{Handle, Word, callees};
use crate::state::{CommRef, DepartureFlag};
use racetrace_trace::plan::ReplayPolicy;
use rustc_hash::FxHashMap;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;

pub struct Replay {
    pub policy: ReplayPolicy,
    pub departure: DepartureFlag,
    pub library: ReplayFunctions,
    pub persistents: Persistents,
    pub strictness: Option<Strictness>,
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
