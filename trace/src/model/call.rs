//! What a program asked of MPI: all that is known on entry to a call.

use crate::{Access, CommId, DataArguments, NameId, Rank, Ranks, RequestId, SiteId, Synchronisation, Tag};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    pub site: SiteId,
    pub operation: Operation,
    pub data: DataArguments,
}

impl Call {
    /// One without data arguments.
    #[inline(always)]
    pub fn new(site: SiteId, operation: Operation) -> Self {
        Self { site, operation, data: DataArguments::default() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    Init,
    Finalize,
    Abort {
        code: i32,
    },
    Send {
        send: Outgoing,
        form: Form,
    },
    Receive {
        pattern: Pattern,
        form: Form,
    },
    /// Sendrecv and its replace and nonblocking forms.
    SendReceive {
        send: Outgoing,
        pattern: Pattern,
        form: Form,
    },
    /// Any probe. A matched probe that succeeds holds its message under the id `claim`.
    Probe {
        pattern: Pattern,
        blocking: bool,
        claim: Option<RequestId>,
    },
    /// Mrecv and Imrecv. `claim` is `None` for `MPI_MESSAGE_NO_PROC`.
    ReceiveClaimed {
        claim: Option<RequestId>,
        form: Form,
    },
    /// Start and Startall.
    Start {
        requests: Vec<RequestId>,
    },
    /// The Wait and Test families.
    Complete {
        quorum: Quorum,
        blocking: bool,
        requests: Requests,
    },
    /// Request_get_status and its array forms: a test that leaves the requests alive. Each
    /// completion that it reports is reported again by the call that ends the request.
    Peek {
        quorum: Quorum,
        requests: Requests,
    },
    Cancel {
        request: RequestId,
    },
    Free {
        request: RequestId,
    },
    Collective {
        collective: Collective,
        form: Form,
    },
    Io {
        io: Io,
        form: Form,
    },
    /// Without a request its form is `Blocking`, though only a later call completes it.
    Access {
        access: Box<Access>,
        form: Form,
    },
    Synchronise {
        window: CommId,
        how: Synchronisation,
    },
    /// Pready in any form.
    Ready {
        request: RequestId,
    },
    /// A call that takes time but orders nothing, such as Comm_free.
    Local,
    /// A call whose communication the trace does not describe, such as Comm_spawn.
    Unmodelled,
}

impl Operation {
    /// Whether the call may answer [`Outcome::NotYet`](crate::Outcome::NotYet).
    pub fn is_poll(&self) -> bool {
        matches!(
            self,
            Self::Probe { blocking: false, .. }
                | Self::Complete { blocking: false, .. }
                | Self::Peek { .. }
                | Self::Synchronise { how: Synchronisation::Wait { blocking: false }, .. }
        )
    }

    /// Whether MPI may answer such a call in more than one way.
    pub fn is_choice(&self) -> bool {
        match self {
            Self::Complete { quorum: Quorum::Any | Quorum::Some, .. } | Self::Cancel { .. } => true,
            Self::Complete { quorum: Quorum::All, .. } | Self::Peek { .. } => self.is_poll(),
            Self::Receive { pattern, .. } | Self::SendReceive { pattern, .. } => pattern.from == Sender::Any,
            Self::Probe { pattern, blocking, .. } => !blocking || pattern.from == Sender::Any,
            Self::Synchronise { how, .. } => *how == Synchronisation::Wait { blocking: false },
            Self::Init
            | Self::Access { .. }
            | Self::Ready { .. }
            | Self::Finalize
            | Self::Abort { .. }
            | Self::Send { .. }
            | Self::ReceiveClaimed { .. }
            | Self::Start { .. }
            | Self::Free { .. }
            | Self::Collective { .. }
            | Self::Io { .. }
            | Self::Local
            | Self::Unmodelled => false,
        }
    }
}

/// When an operation starts and ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    Blocking,
    Nonblocking(RequestId),
    /// Starts at each [`Operation::Start`].
    Persistent(RequestId),
    /// Persistent, and paired once with the peer's partitioned request, in the order of creation.
    Partitioned(RequestId),
}

/// The arguments of a send.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Outgoing {
    pub comm: CommId,
    /// `None` for `MPI_PROC_NULL`.
    pub to: Option<Rank>,
    pub tag: Tag,
    pub bytes: u64,
    pub mode: SendMode,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SendMode {
    Standard,
    Synchronous,
    Buffered,
    Ready,
}

/// The messages that a receive or probe accepts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pattern {
    pub comm: CommId,
    pub from: Sender,
    /// `None` for `MPI_ANY_TAG`.
    pub tag: Option<Tag>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sender {
    Rank(Rank),
    Any,
    /// `MPI_PROC_NULL`.
    Nobody,
}

/// How many of its requests a completion call needs. Wait and Test are `All` of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Quorum {
    All,
    Any,
    Some,
}

/// The request array of a completion call. `None` stands for a null or unrecorded request.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Requests {
    Listed(Vec<Option<RequestId>>),
    /// The array of the last call at this site and on this thread that did not answer `NotYet`,
    /// with these places changed. It keeps n calls of Waitany on n requests linear in size.
    Edited(Vec<(u32, Option<RequestId>)>),
}

/// One rank's part in a collective.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Collective {
    pub kind: CollectiveKind,
    pub comm: CommId,
    /// `None` without a root, and on the ranks of an intercommunicator that pass `MPI_PROC_NULL`.
    pub root: Option<Rank>,
    /// What this rank contributes; for a broadcast or scatter, what it holds afterwards.
    pub bytes: u64,
    /// The ranks whose data reaches this one, where `kind` alone does not tell: the in-neighbours
    /// of a neighbourhood collective, or those left when some counts are zero.
    pub hears_only: Option<Ranks>,
}

/// The vector and typed forms (Gatherv, Alltoallw) share the kind of the plain form.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CollectiveKind {
    Barrier,
    Broadcast,
    Scatter,
    Gather,
    Reduce,
    Allgather,
    Allreduce,
    Alltoall,
    ReduceScatter,
    Scan,
    Exscan,
    NeighborAllgather,
    NeighborAlltoall,
    /// A constructor whose result depends on every rank's arguments: Comm_split and its like.
    SplitCommunicator,
    /// Any other constructor. MPI does not promise that it synchronises.
    CreateCommunicator,
    CreateWindow,
    FreeWindow,
    Fence,
    /// A fence with `MPI_MODE_NOPRECEDE`, which need not wait for anyone.
    OpeningFence,
}

impl CollectiveKind {
    pub fn is_constructor(self) -> bool {
        matches!(self, Self::SplitCommunicator | Self::CreateCommunicator | Self::CreateWindow)
    }

    /// Whether its `comm` is a window.
    pub fn is_on_window(self) -> bool {
        matches!(self, Self::FreeWindow | Self::Fence | Self::OpeningFence)
    }
}

/// An MPI-IO call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Io {
    pub kind: IoKind,
    pub path: NameId,
    /// The communicator that opened the file, if the call is collective.
    pub collective: Option<CommId>,
    pub bytes: u64,
    /// Whether the bytes form one stretch of the file.
    pub contiguous: bool,
    /// The communicator that opened the file, if the call moves or sets its shared pointer.
    pub shared_pointer: Option<CommId>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum IoKind {
    Open,
    Close,
    SetView,
    Read,
    Write,
    /// Sync, resize, delete, or the end of a split collective.
    #[default]
    Other,
}
