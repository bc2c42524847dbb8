//! What the table says about an MPI function.

use super::trampoline::{ZERO, place_of};
use crate::mpi::{self, Target};
use racetrace_trace::{CollectiveKind, IoKind, Quorum, SendMode};
use std::sync::OnceLock;

/// The role of an argument. Handlers find arguments by role, so one handler serves many functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Param {
    /// Forwarded and never read.
    Other,
    SendBuffer,
    SendCount,
    SendCounts,
    SendOffsets,
    /// Offsets that are `MPI_Aint` in the plain form too.
    SendAddresses,
    SendType,
    SendTypes,
    ReceiveBuffer,
    ReceiveCount,
    ReceiveCounts,
    ReceiveOffsets,
    ReceiveAddresses,
    ReceiveType,
    ReceiveTypes,
    /// The buffer, count and type of a call that has one for both directions.
    Buffer,
    Count,
    Type,
    /// A further count, which only the large-count fallback reads.
    TargetCount,
    /// The address for a size, which only the large-count fallback writes to.
    SizePlace,
    Partitions,
    Destination,
    SendTag,
    Source,
    ReceiveTag,
    Root,
    /// The hints of a persistent collective.
    CollectiveInfo,
    Comm,
    /// The address of a communicator that the call frees.
    OldComm,
    NewComm,
    Group,
    GroupTag,
    GroupName,
    /// The address for the request of a nonblocking, a persistent or a partitioned call.
    NewRequest,
    NewPersistent,
    NewPartitioned,
    /// The address of one request, or of `Length` of them.
    Requests,
    /// One request, by value.
    Request,
    Length,
    Message,
    Flag,
    Index,
    Outcount,
    Indices,
    /// The address of one status, or of `Length` of them where each request has its own.
    Statuses,
    ErrorCode,
    File,
    /// The address of a file handle.
    FilePlace,
    Path,
    Offset,
    ElementType,
    FileType,
}

const ROLES: usize = Param::FileType as usize + 1;

/// Chooses the handler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Init,
    Finalize,
    Abort,
    Send(SendMode),
    Receive,
    SendReceive,
    Probe,
    ReceiveClaimed,
    Start,
    Wait(Quorum),
    Test(Quorum),
    Peek(Quorum),
    Arrived,
    Cancel,
    Free,
    Collective(CollectiveKind),
    /// Makes a communicator, collectively over `Comm`.
    Construct(CollectiveKind),
    /// Makes a communicator of `Group`, collectively over that group alone.
    ConstructFromGroup,
    /// Makes an intercommunicator of two groups that have no parent in common.
    Connect,
    FreeComm,
    File(IoKind, Access),
    Local,
    Unmodelled,
    Session,
}

/// Who takes part in a file operation, and which pointer places it if it has no `Offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Independent,
    Together,
    Shared,
    Ordered,
}

pub struct Function {
    /// The name in traces.
    pub name: &'static str,
    pub action: Action,
    pub arity: usize,
    places: [u8; ROLES],
}

impl Function {
    pub const fn new(name: &'static str, action: Action, shared: &[Param], own: &[Param]) -> Self {
        let arity = shared.len() + own.len();
        assert!(arity <= mpi::MOST_ARGUMENTS);
        let mut places = [ZERO as u8; ROLES];
        let mut place = 0;
        while place < arity {
            let param = if place < shared.len() { shared[place] } else { own[place - shared.len()] };
            places[param as usize] = place_of(place) as u8;
            place += 1;
        }
        Self { name, action, arity, places }
    }

    /// Where the argument lies in the trampoline's frame. One that the function lacks reads as zero.
    #[inline]
    pub(super) fn place(&self, param: Param) -> usize {
        usize::from(self.places[param as usize])
    }

    #[inline]
    pub fn has(&self, param: Param) -> bool {
        self.place(param) != ZERO
    }
}

/// One exported name of a function: `MPI_Send`, `PMPI_Send`, `MPI_Send_c` or `PMPI_Send_c`.
pub struct Symbol {
    pub function: &'static Function,
    pub name: &'static str,
    pub route: Route,
    /// Whether counts are `MPI_Count` and offsets `MPI_Aint`.
    pub large: bool,
    next: OnceLock<Next>,
}

/// How the caller came by the function's address.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    Name,
    /// By the name that starts with `PMPI`.
    ProfilingName,
    /// From `dlsym` on a library's handle.
    Handle,
}

/// Where a call goes on to.
#[derive(Clone, Copy)]
pub enum Next {
    Same(Target),
    /// The library lacks this large-count form, but has the plain one.
    Plain(Target),
    Missing,
}

impl Symbol {
    pub const fn new(function: &'static Function, name: &'static str, large: bool, route: Route) -> Self {
        Self { function, name, route, large, next: OnceLock::new() }
    }

    /// Has calls go on to `target`. `false` if they already go elsewhere.
    pub fn bind(&self, target: Target) -> bool {
        matches!(self.next.get_or_init(|| Next::Same(target)), Next::Same(bound) if bound.address() == target.address())
    }

    /// `None` until [`next`](Self::next) has found it.
    #[inline]
    pub fn known(&self) -> Option<Next> {
        self.next.get().copied()
    }

    /// The search takes the loader's lock, whose holder may be calling this very function, so it
    /// is not made inside `get_or_init`.
    pub fn next(&self) -> Next {
        if let Some(next) = self.known() {
            return next;
        }
        let plain = || mpi::find(self.name.strip_suffix("_c")?).map(Next::Plain);
        match mpi::find(self.name).map(Next::Same).or_else(plain) {
            Some(next) => *self.next.get_or_init(|| next),
            None => Next::Missing,
        }
    }
}
