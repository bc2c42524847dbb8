//! The operations that a rank's calls post and end. A persistent request makes one at each start.

use crate::{ChannelId, EventId, PartId, ReceiveId, SendId};
use racetrace_trace::SendMode;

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
    /// It was cancelled or it failed, and moved no message.
    pub void: bool,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Send(SendId),
    Receive(ReceiveId),
    Part(PartId),
    /// A position in [`Process::transfers`](super::Process::transfers).
    Io(u32),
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
}

impl Act {
    #[inline]
    pub(super) fn new(phase: Phase, op: Op) -> Self {
        let (table, index) = match op {
            Op::Send(id) => (OpTable::Sends, id.index()),
            Op::Receive(id) => (OpTable::Receives, id.index()),
            Op::Part(id) => (OpTable::Parts, id.index()),
            Op::Io(index) => (OpTable::Transfers, index as usize),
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
