//! The operations that a rank's calls post and end. A persistent request makes one at each start.

use crate::{AccessId, ChannelId, EpochId, EventId, PartId, ReceiveId, SendId};
use racetrace_trace::{CommId, Rank, SendMode};

/// The calls between which an operation is outstanding. A blocking call is all three.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// The call that holds the arguments: `post`, unless the request is persistent.
    pub origin: EventId,
    /// The origin's position in the trace's calls, which spares a look at its event.
    pub(crate) call: u32,
    pub post: EventId,
    /// `None` if the request was freed or the run was cut short.
    pub end: Option<EventId>,
}

/// A send to a real rank.
#[derive(Clone, Copy, Debug)]
pub struct Send {
    pub span: Span,
    pub channel: ChannelId,
    /// How many messages went before it on its channel.
    pub ordinal: u32,
    /// The call from whose entry on the whole message is there: the post, or the last Pready.
    pub ready: EventId,
    /// It was cancelled or it failed, and moved no message.
    pub void: bool,
    /// Whether the program tried to cancel it, in time or not.
    pub is_recalled: bool,
}

/// A receive or probe from a real rank or from any.
#[derive(Clone, Copy, Debug)]
pub struct Receive {
    pub span: Span,
    pub kind: ReceiveKind,
    /// `None` if it has no message, or is a wildcard or cancelled and the program never saw its status.
    pub channel: Option<ChannelId>,
    /// How many messages went before its own on the channel.
    pub ordinal: u32,
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReceiveKind {
    Receive,
    /// A matched probe, which ends with the receive of its message.
    Claim,
    /// A probe that found a message, or is still waiting for one, and leaves it there.
    Probe,
    /// A nonblocking probe that found nothing.
    Miss,
    /// A receive that was cancelled or failed.
    Void,
}

impl Receive {
    /// Whether it keeps a message from later receives.
    #[inline]
    pub fn takes(&self) -> bool {
        matches!(self.kind, ReceiveKind::Receive | ReceiveKind::Claim)
    }

    /// Whether it is known to have found or taken nothing.
    #[inline]
    pub fn has_no_message(&self) -> bool {
        matches!(self.kind, ReceiveKind::Miss | ReceiveKind::Void)
    }

    /// Whether the program got a message from it.
    #[inline]
    pub fn is_delivered(&self) -> bool {
        self.takes() && self.span.end.is_some() && self.channel.is_some()
    }

    /// The call in which the program learnt its answer.
    #[inline]
    pub fn answered(&self) -> Option<EventId> {
        if self.kind == ReceiveKind::Claim { self.channel.map(|_| self.span.post) } else { self.span.end }
    }
}

/// One rank's part in a collective.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    pub span: Span,
    /// Which of the rank's series of collectives it belongs to.
    pub(super) series: u32,
    /// How many went before it in that series.
    pub ordinal: u32,
}

/// A one-sided access to a real rank, or a use of a shared file pointer.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    /// It ends with its request, if it has one.
    pub span: Span,
    /// The first calls that complete it at its origin, and at its target.
    pub local_end: Option<EventId>,
    pub remote_end: Option<EventId>,
    /// The lock or the start that it was made under, or else the fence.
    pub epoch: Option<EpochId>,
    pub fence: Option<PartId>,
    /// The bits of the one number that it fetched, or its offset in the file.
    pub value: Option<u64>,
    /// Whether its thread's call before it, synchronisation aside, was the same access.
    pub is_repeat: bool,
    /// Whether it changed nothing, and was then repeated.
    pub is_retried: bool,
    /// A digest of what it shows of the order of accesses by several origins.
    pub seen: u64,
}

/// A stretch of time on a window, between two calls that synchronise it.
#[derive(Clone, Copy, Debug)]
pub struct Epoch {
    pub span: Span,
    pub window: CommId,
    pub kind: EpochKind,
    /// The call that was to end it, even if that never returned.
    pub closed_by: Option<EventId>,
    /// The first call by whose return a lock is surely held. MPI may put off taking it until it must complete an access.
    pub held_from: Option<EventId>,
    pub has_accesses: bool,
    /// As for its accesses.
    pub is_retried: bool,
    pub seen: u64,
}

/// `None` stands for all targets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EpochKind {
    /// From Win_post to Win_wait.
    Exposure,
    /// From Win_start to Win_complete.
    Start,
    /// The call of Win_lock alone. The next epoch is its lock.
    LockRequest,
    Lock {
        target: Option<Rank>,
        is_exclusive: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Send(SendId),
    Receive(ReceiveId),
    Part(PartId),
    /// A position in [`Process::transfers`](super::Process::transfers).
    Io(u32),
    Access(AccessId),
    Epoch(EpochId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// On entry to the call.
    Post,
    /// On exit, the program knows that the operation has matched, but it goes on.
    Notice,
    /// On exit.
    End,
}

/// What a vertex of the event graph stands for. In exports, the first five have the names of ANACIN-X's event types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum VertexKind {
    Init,
    Finalize,
    Send,
    #[strum(serialize = "recv")]
    Receive,
    /// A blocking barrier, or the completion of a nonblocking one.
    Barrier,
    /// The same for any other collective.
    Collective,
    /// The post of a nonblocking collective.
    CollectivePost,
    Access,
}

impl VertexKind {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Stored fingerprints rest on these numbers, so they never change.
    #[inline]
    pub(crate) fn code(self) -> u64 {
        match self {
            Self::Init => 0,
            Self::Finalize => 1,
            Self::Send => 2,
            Self::Receive => 3,
            Self::Barrier => 4,
            Self::Collective => 5,
            Self::CollectivePost => 6,
            Self::Access => 7,
        }
    }
}

/// What a call does to one operation. There are more of these than of anything, so it is packed.
#[derive(Clone, Copy, Debug)]
pub struct Act {
    pub phase: Phase,
    /// The vertex that it makes.
    pub vertex: Option<VertexKind>,
    /// The mode, if the operation is a send. Most sends wait for nothing, and this spares a look at them.
    pub send_mode: Option<SendMode>,
    table: OpTable,
    index: u32,
}

#[derive(Clone, Copy, Debug)]
enum OpTable {
    Sends,
    Receives,
    Parts,
    Transfers,
    Accesses,
    Epochs,
}

impl Act {
    #[inline]
    pub(super) fn new(phase: Phase, op: Op) -> Self {
        let (table, index) = match op {
            Op::Send(id) => (OpTable::Sends, id.index()),
            Op::Receive(id) => (OpTable::Receives, id.index()),
            Op::Part(id) => (OpTable::Parts, id.index()),
            Op::Io(index) => (OpTable::Transfers, index as usize),
            Op::Access(id) => (OpTable::Accesses, id.index()),
            Op::Epoch(id) => (OpTable::Epochs, id.index()),
        };
        Self { phase, vertex: None, send_mode: None, table, index: index as u32 }
    }

    #[inline]
    pub fn op(self) -> Op {
        match self.table {
            OpTable::Sends => Op::Send(SendId::new(self.index as usize)),
            OpTable::Receives => Op::Receive(ReceiveId::new(self.index as usize)),
            OpTable::Parts => Op::Part(PartId::new(self.index as usize)),
            OpTable::Transfers => Op::Io(self.index),
            OpTable::Accesses => Op::Access(AccessId::new(self.index as usize)),
            OpTable::Epochs => Op::Epoch(EpochId::new(self.index as usize)),
        }
    }
}

/// What became of a poll.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Poll {
    /// It failed, and the thread only polled until the same loop got an answer to the same question.
    Retried,
    /// It failed, and the thread only polled until its trace was cut.
    Waiting,
    /// It failed, and the next poll to succeed was another one, or the program is known to remember a failure there.
    Overtaken,
    /// It failed, and the thread went on to a call that is no poll.
    GivenUp,
    /// MPI could have answered "not yet" instead.
    Succeeded,
    /// It could not fail: an earlier call had told the same.
    Foregone,
}

impl Poll {
    /// Whether it failed, and the thread's next steps would have been others had it not.
    pub fn is_acted_on(self) -> bool {
        matches!(self, Self::Overtaken | Self::GivenUp)
    }
}
