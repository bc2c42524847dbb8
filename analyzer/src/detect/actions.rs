//! What a rank did at one point, or could have done: the facts behind the example of a finding.

use crate::detect::AnalyzedRun;
use crate::detect::races::{Alternative, Race};
use crate::graph::VertexKind;
use crate::matching::{Op, Process, ReceiveKind, Run};
use crate::symbols::{Place, Stack, Symbols};
use crate::{EventId, ReceiveId, SendId, VertexId};
use bincode::{Decode, Encode};
use racetrace_trace::{JobId, Operation, Outcome, Rank, Tag};

/// Symbols are slow to look up, so an action that may never be shown keeps a [`Stack`] for its place.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct Action<P = Place> {
    pub kind: ActionKind,
    /// Of the call, or of the send whose message it matched.
    pub place: Option<P>,
}

#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub enum ActionKind {
    /// `sent` is the message's tag and size, if its send is on record.
    Matched {
        from: Rank,
        sent: Option<(Tag, u64)>,
        is_probe: bool,
    },
    Unmatched,
    PollFailed,
    CancelledInTime,
    CancelledTooLate,
    /// It cancelled something other than a receive.
    Cancelled,
    Completed(Vec<AwaitedOp>),
    /// Before the request that did complete.
    CompletedFirst(AwaitedOp),
    Sent {
        to: Rank,
        tag: Tag,
        bytes: u64,
    },
    Collective {
        function: String,
        bytes: u64,
        root: Option<Rank>,
        is_completion: bool,
    },
    Called(String),
    /// It made no more calls.
    Ended,
}

/// The operation behind a request.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub enum AwaitedOp {
    SendTo(Rank),
    ReceiveFrom(Option<Rank>),
    /// A collective or I/O, by the function that started it.
    Other(String),
}

impl From<ActionKind> for Action<Stack> {
    fn from(kind: ActionKind) -> Self {
        Self { kind, place: None }
    }
}

impl Action<Stack> {
    /// The answer that a choice got.
    pub(crate) fn of_answer(run: &Run, job: JobId, rank: Rank, call: EventId, receive: Option<ReceiveId>) -> Self {
        let process = &run[job][rank];
        let is_cancel = matches!(process.operation(call), Operation::Cancel { .. });
        let kind = match receive {
            Some(receive) if is_cancel && process[receive].is_delivered() => ActionKind::CancelledTooLate,
            Some(_) if is_cancel => ActionKind::CancelledInTime,
            None if is_cancel => ActionKind::Cancelled,
            _ if matches!(process.outcome(call), Some(Outcome::NotYet)) => ActionKind::PollFailed,
            Some(it) => return Self::of_receive(run, job, process, it, process[it].kind == ReceiveKind::Probe),
            None => {
                ActionKind::Completed(process.acts(call).iter().map(|it| AwaitedOp::of(process, it.op())).collect())
            }
        };
        kind.into()
    }

    /// The answer that a race could have had.
    pub(crate) fn of_alternative(run: &Run, job: JobId, rank: Rank, race: &Race) -> Self {
        let process = &run[job][rank];
        let kind = match race.alternative {
            Alternative::Message { from, send } => {
                let is_probe = matches!(process.operation(race.call), Operation::Probe { claim: None, .. });
                return Self::of_match(run, &run[job][from], send, is_probe);
            }
            Alternative::Request { op, .. } if process.has_failed(race.call) => {
                ActionKind::Completed(vec![AwaitedOp::of(process, op)])
            }
            Alternative::Request { op, .. } => ActionKind::CompletedFirst(AwaitedOp::of(process, op)),
            Alternative::Nothing if process.operation(race.call).is_poll() => ActionKind::PollFailed,
            Alternative::Nothing => ActionKind::CancelledInTime,
        };
        kind.into()
    }

    /// What a vertex stands for, with the facts that can tell it from another. `None` is the end of a lane.
    pub(crate) fn of_vertex(analyzed: &AnalyzedRun, vertex: Option<VertexId>) -> Self {
        let Some(vertex) = vertex else { return ActionKind::Ended.into() };
        let (run, lane, event) = (&analyzed.run, analyzed.graph.lane_of(vertex), analyzed.graph[vertex].event);
        let process = analyzed.process(lane.job, lane.rank);
        let kind = match analyzed.op_of(vertex) {
            Some(Op::Receive(receive)) => return Self::of_receive(run, lane.job, process, receive, false),
            Some(Op::Send(send)) => {
                let (outgoing, to) = (process.outgoing(send), process.outlets[process[send].channel].peer);
                ActionKind::Sent { to, tag: outgoing.tag, bytes: outgoing.bytes }
            }
            Some(Op::Part(part)) => ActionKind::Collective {
                function: process.function(process[part].span.origin).to_owned(),
                bytes: process.collective(part).bytes,
                root: process.collective(part).root,
                is_completion: analyzed.graph[vertex].kind != VertexKind::CollectivePost
                    && process.posted(event).next().is_none(),
            },
            Some(Op::Io(_)) | None => ActionKind::Called(process.function(event).to_owned()),
        };
        Self { kind, place: Some(run.stack(process.stack(event)).clone()) }
    }

    pub(crate) fn located(self, symbols: &Symbols) -> Action {
        Action { kind: self.kind, place: self.place.map(|stack| symbols.place(&stack)) }
    }

    fn of_receive(run: &Run, job: JobId, process: &Process, receive: ReceiveId, is_probe: bool) -> Self {
        match (run[job].matched_send(process, receive), process[receive].channel) {
            (Some((sender, send)), _) => Self::of_match(run, sender, send, is_probe),
            (None, Some(inlet)) => {
                ActionKind::Matched { from: process.inlets[inlet].peer, sent: None, is_probe }.into()
            }
            (None, None) => ActionKind::Unmatched.into(),
        }
    }

    fn of_match(run: &Run, sender: &Process, send: SendId, is_probe: bool) -> Self {
        let outgoing = sender.outgoing(send);
        Self {
            kind: ActionKind::Matched { from: sender.rank(), sent: Some((outgoing.tag, outgoing.bytes)), is_probe },
            place: Some(run.stack(sender.stack(sender[send].span.post)).clone()),
        }
    }
}

impl AwaitedOp {
    fn of(process: &Process, op: Op) -> Self {
        match op {
            Op::Send(send) => Self::SendTo(process.outlets[process[send].channel].peer),
            Op::Receive(receive) => Self::ReceiveFrom(process[receive].channel.map(|it| process.inlets[it].peer)),
            Op::Part(_) | Op::Io(_) => Self::Other(process.function(process.span(op).origin).to_owned()),
        }
    }
}

impl AnalyzedRun {
    /// The operation behind a vertex. Init and finalize have none.
    pub fn op_of(&self, vertex: VertexId) -> Option<Op> {
        let (lane, event) = (self.graph.lane_of(vertex), self.graph[vertex].event);
        let process = self.process(lane.job, lane.rank);
        let siblings = self.graph.vertices[lane.vertices.start..vertex.index()].iter().rev();
        let earlier = siblings.take_while(|other| other.event == event).count();
        process.acts(event).iter().filter(|act| act.vertex.is_some()).nth(earlier).map(|act| act.op())
    }
}
