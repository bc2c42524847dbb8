//! One-sided calls on one window of the world, which holds 8-byte integers.

use crate::Script;
use racetrace_trace::{
    Access, AccessKind, Atomic, Collective, CollectiveKind, CommId, Communicator, Form, Note, Operation, Outcome, Rank,
    Region, Synchronisation, Update, Window,
};

const WINDOW: CommId = CommId(77);
const CELL_BYTES: u64 = 8;
const BASE: u64 = 1 << 40;
/// Each access has an origin buffer and a result buffer of its own, from here on.
const BUFFERS: u64 = 1 << 20;

impl Script {
    pub fn create_window(&mut self, ranks: u32) {
        self.collective("MPI_Win_create", CollectiveKind::CreateWindow, None);
        let members = Communicator { id: WINDOW, local: (0..ranks).map(Rank).collect(), remote: Default::default() };
        self.writer.define_communicator(members).unwrap();
        self.note(Note::Window(Window { id: WINDOW, base: BASE, bytes: BASE, unit: CELL_BYTES, is_dynamic: false }));
        self.integer = self.name("MPI_LONG");
    }

    pub fn fence(&mut self) {
        let collective =
            Collective { kind: CollectiveKind::Fence, comm: WINDOW, root: None, bytes: 0, hears_only: None };
        self.call("MPI_Win_fence", Operation::Collective { collective, form: Form::Blocking }, Outcome::Done);
    }

    pub fn synchronise(&mut self, how: Synchronisation) {
        let function = match how {
            Synchronisation::Post(_) => "MPI_Win_post",
            Synchronisation::Start(_) => "MPI_Win_start",
            Synchronisation::Complete => "MPI_Win_complete",
            Synchronisation::Wait { .. } => "MPI_Win_wait",
            Synchronisation::Lock { .. } => "MPI_Win_lock",
            Synchronisation::Unlock(_) => "MPI_Win_unlock",
            Synchronisation::Flush { .. } => "MPI_Win_flush",
            Synchronisation::Memory => "MPI_Win_sync",
        };
        self.call(function, Operation::Synchronise { window: WINDOW, how }, Outcome::Done);
    }

    pub fn put(&mut self, target: u32, cell: u32) {
        self.access("MPI_Put", AccessKind::Put, target, cell);
    }

    pub fn get(&mut self, target: u32, cell: u32) {
        self.access("MPI_Get", AccessKind::Get, target, cell);
    }

    /// Adds one, and gives the number of the access.
    pub fn increment(&mut self, target: u32, cell: u32, fetches: bool) -> u32 {
        let (element, element_bytes) = (self.integer, CELL_BYTES as u32);
        let atomic = Atomic { update: Update::Sum, fetches, element, element_bytes, is_float: false, operand: Some(1) };
        self.access(
            if fetches { "MPI_Fetch_and_op" } else { "MPI_Accumulate" },
            AccessKind::Atomic(atomic),
            target,
            cell,
        );
        self.accesses - 1
    }

    pub fn note(&mut self, note: Note) {
        self.writer.note(self.thread, note).unwrap();
    }

    fn access(&mut self, function: &'static str, kind: AccessKind, target: u32, cell: u32) {
        let buffer = |side: u64, is_used: bool| {
            let start = (BUFFERS + (2 * u64::from(self.accesses) + side) * CELL_BYTES) as i64;
            if is_used { Region { start, bytes: CELL_BYTES, layout: None } } else { Region::default() }
        };
        let has_result = kind == AccessKind::Get || matches!(kind, AccessKind::Atomic(it) if it.fetches);
        let access = Access {
            window: WINDOW,
            target: Some(Rank(target)),
            displacement: cell.into(),
            remote: Region { bytes: CELL_BYTES, ..Region::default() },
            origin: buffer(0, kind != AccessKind::Get),
            result: buffer(1, has_result),
            kind,
        };
        self.accesses += 1;
        self.call(function, Operation::Access { access: Box::new(access), form: Form::Blocking }, Outcome::Done);
    }
}
