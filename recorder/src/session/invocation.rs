//! One recorded call, from its handler's point of view.

use super::{Recorder, Recording};
use crate::call::{Arguments, Blocks, Family, Param};
use crate::host::contained;
use crate::mpi::{Handle, Library, Neighbors, Word};
use crate::state::{Comm, CommRef, Guard, ThreadState};
use racetrace_trace::{Call, CollectiveKind, Operation, Outcome, Rank, RequestId, SiteId, ThreadId};
use std::borrow::Cow;
use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::thread;

/// A rank's part in a collective, which decides the arguments that MPI reads.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Any rank of a collective without a root, or one that the root serves.
    Member,
    /// The root of an intracommunicator, which is a member too.
    Root,
    /// The root of an intercommunicator, which serves the other group only.
    RemoteRoot,
    /// The rest of that root's group.
    Bystander,
}

/// A handler calls [`enter`](Self::enter), `replay::forward` and [`exit`](Self::exit),
/// and holds no lock during the second.
pub struct Invocation<'a> {
    arguments: &'a mut Arguments,
    pub mpi: &'static Library,
    pub recorder: &'static Recorder,
    pub thread: &'a ThreadState,
    pub thread_id: ThreadId,
    pub site: SiteId,
    open: Cell<bool>,
}

impl<'a> Invocation<'a> {
    #[inline(always)]
    pub fn begin(
        arguments: &'a mut Arguments,
        recorder: &'static Recorder,
        thread: &'a ThreadState,
        thread_id: ThreadId,
        site: SiteId,
    ) -> Self {
        Self { arguments, mpi: recorder.mpi, recorder, thread, thread_id, site, open: Cell::new(false) }
    }

    #[inline(always)]
    pub fn lock(&self) -> Guard<'static, Recording> {
        self.recorder.lock_as(self.thread)
    }

    #[inline(always)]
    pub fn enter(&self, recording: &mut Recording, operation: Operation) {
        self.enter_borrowed(recording, &Call::new(self.site, operation));
    }

    /// As [`enter`](Self::enter), for a handler that uses the operation's memory again.
    #[inline(always)]
    pub fn enter_borrowed(&self, recording: &mut Recording, call: &Call) {
        recording.log.enter(self.thread_id, call);
        self.open.set(true);
    }

    #[inline(always)]
    pub fn exit(&self, recording: &mut Recording, outcome: &Outcome) {
        recording.log.exit(self.thread_id, outcome);
        self.open.set(false);
    }

    #[inline(always)]
    pub fn handle(&self, param: Param) -> Handle {
        self.arguments.handle(self.mpi, param)
    }

    #[inline(always)]
    pub fn handle_at(&self, param: Param, index: usize) -> Handle {
        self.arguments.handle_at(self.mpi, param, index)
    }

    /// The `Comm` argument; `None` if the trace does not describe that communicator.
    #[inline(always)]
    pub fn communicator(&self) -> Option<CommRef> {
        let handle = self.handle(Param::Comm);
        if handle == self.mpi.world {
            return Some(Cow::Borrowed(&self.recorder.world));
        }
        self.lock().communicators.get(handle).map(Cow::Owned)
    }

    /// The window of a call that takes one by value; `None` if the trace does not describe it.
    pub fn window(&self) -> Option<Arc<Comm>> {
        self.lock().windows.members(self.handle(Param::Window))
    }

    /// The handle at `index` in the call's request array, and its address.
    #[inline(always)]
    pub fn request_at(&self, index: usize) -> (Handle, Word) {
        if self.has(Param::Request) {
            return (self.handle(Param::Request), 0);
        }
        (self.handle_at(Param::Requests, index), self.word(Param::Requests) + index * self.mpi.abi.handle_bytes)
    }

    pub fn recorded_request(&self, index: usize) -> Option<RequestId> {
        let (handle, address) = self.request_at(index);
        self.lock().requests.find(handle, address)
    }

    /// The root of a collective on `comm`, and what this rank is to it.
    pub fn role(&self, comm: &Comm) -> (Option<Rank>, Role) {
        let root = self.int(Param::Root);
        match comm.peer(root) {
            _ if !self.has(Param::Root) => (None, Role::Member),
            Some(rank) if rank == self.recorder.rank => (Some(rank), Role::Root),
            Some(rank) => (Some(rank), Role::Member),
            None if comm.is_inter() && root == self.mpi.abi.root => (Some(self.recorder.rank), Role::RemoteRoot),
            None => (None, Role::Bystander),
        }
    }

    /// `comm` describes the `Comm` argument.
    pub fn neighbors<'c>(&self, comm: &'c Comm) -> &'c Neighbors {
        comm.neighbors.get_or_init(|| self.mpi.neighbors(self.handle(Param::Comm)))
    }

    /// Makes a collective's arrays readable, at the lengths that its communicator gives them.
    pub fn measure_arrays(&mut self) {
        use CollectiveKind::{NeighborAllgather, NeighborAlltoall, ReduceScatter};
        let Some(comm) = self.communicator() else { return };
        let (sent, received) = match self.function.family {
            Family::Collective(NeighborAllgather | NeighborAlltoall) => {
                let neighbors = self.neighbors(&comm);
                (neighbors.destinations.len(), neighbors.sources.len())
            }
            Family::Collective(ReduceScatter) => (0, comm.local.len()),
            _ => (comm.peers().len(), comm.peers().len()),
        };
        // SAFETY: these are MPI's rules for the call's own communicator.
        unsafe { self.arguments.set_blocks(Blocks { sent: sent as u32, received: received as u32 }) };
    }

    /// The size of the data that a count and a datatype argument describe.
    #[inline(always)]
    pub fn bytes(&self, count: Param, datatype: Param) -> u64 {
        self.mpi.bytes(self.count(count), self.handle(datatype))
    }

    #[cold]
    fn tidy(&self) {
        if !thread::panicking() {
            contained(|| self.write_loose_ends());
        }
    }

    fn write_loose_ends(&self) {
        // An error handler threw an exception.
        if self.open.get() {
            self.exit(&mut self.lock(), &Outcome::Error);
        }
        if let Some((function, return_address)) = self.thread.hidden.take() {
            self.recorder.note_unmodelled(self.thread_id, function, return_address);
        }
    }
}

impl Drop for Invocation<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.open.get() || self.thread.hidden.get().is_some() {
            self.tidy();
        }
        self.thread.inside.set(None);
    }
}

impl Deref for Invocation<'_> {
    type Target = Arguments;

    #[inline(always)]
    fn deref(&self) -> &Arguments {
        self.arguments
    }
}

impl DerefMut for Invocation<'_> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Arguments {
        self.arguments
    }
}
