//! What the table says about an MPI function.

use super::frame::{ZERO, place_of};
use crate::mpi;
use racetrace_trace::{CollectiveKind, IoKind, Quorum, SendMode};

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
    /// What a one-sided call does at its target, and the value that a compare-and-swap expects.
    Target,
    Displacement,
    TargetCount,
    TargetType,
    CompareBuffer,
    /// The address for a size, which only the large-count fallback writes to.
    SizePlace,
    Partitions,
    Destination,
    SendTag,
    Source,
    ReceiveTag,
    Root,
    Operator,
    /// The hints of a persistent collective.
    CollectiveInfo,
    Info,
    Reorder,
    /// Those of `MPI_Dist_graph_create`, which leaves the order of neighbours to the library.
    Weights,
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
    Level,
    Window,
    /// The address of a window's handle.
    WindowPlace,
    /// A window's memory, or the address to which its address is written.
    Base,
    BasePlace,
    WindowSize,
    Unit,
    Assertion,
    LockType,
    SessionPlace,
    File,
    /// The address of a file handle.
    FilePlace,
    Path,
    Offset,
    ElementType,
    FileType,
}

const ROLES: usize = Param::FileType as usize + 1;

/// The functions of one family share a handler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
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
    Ready,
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
    SetHints,
    /// These two are not recorded.
    Control,
    FreeType,
    File(IoKind, Access),
    Window(WindowCall),
    Local,
    Unmodelled,
    OpenSession,
    CloseSession,
}

/// Those that have no `Target` are for all targets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WindowCall {
    Create,
    Free,
    Access,
    Fence,
    Post,
    Start,
    Complete,
    Wait,
    Lock,
    Unlock,
    Flush,
    FlushLocal,
    Sync,
}

/// Who takes part in a file operation, and which pointer places it if it has no `Offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Independent,
    Together,
    Shared,
    Ordered,
    /// It sets the shared pointer.
    Repositions,
}

pub struct Function {
    /// The name in traces.
    pub name: &'static str,
    pub family: Family,
    pub arity: usize,
    places: [u8; ROLES],
}

impl Function {
    pub const fn new(name: &'static str, family: Family, shared: &[Param], own: &[Param]) -> Self {
        let arity = shared.len() + own.len();
        assert!(arity <= mpi::MOST_ARGUMENTS);
        let mut places = [ZERO as u8; ROLES];
        let mut place = 0;
        while place < arity {
            let param = if place < shared.len() { shared[place] } else { own[place - shared.len()] };
            places[param as usize] = place_of(place) as u8;
            place += 1;
        }
        Self { name, family, arity, places }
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
