//! What a rank did at one point, or could have done: the facts behind the example of a finding.

use crate::detect::AnalyzedRun;
use crate::detect::races::{Alternative, Race};
use crate::graph::VertexKind;
use crate::matching::{EpochKind, Job, Op, Process, RankCall, ReceiveKind, Run};
use crate::symbols::{Place, Stack, Symbols};
use crate::{AccessId, EventId, ReceiveId, SendId, VertexId};
use bincode::{Decode, Encode};
use itertools::Itertools;
use racetrace_trace::{AccessKind, Atomic, JobId, Note, Operation, Outcome, Rank, Tag};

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
    /// It cancelled something that moves no message.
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
    Accessed {
        function: String,
        /// `None` for a file.
        target: Option<Rank>,
        bytes: u64,
        fetched: Option<Fetched>,
        /// The rank whose conflicting access a lock put before it.
        after: Option<Rank>,
    },
    /// Of a lock, with the rank that last held it for a conflicting access.
    Locked(Option<Rank>),
    /// Its place among the calls of all threads on its channel, from 0.
    TookTurn(u32),
    /// It came before or after a call of `rank`, which is at the action's place. `None` is another thread of its own.
    Ordered {
        is_first: bool,
        rank: Option<Rank>,
        function: String,
    },
    GotNeighbours(Vec<Rank>),
    /// In a topology, unless it was left out.
    GotPlace(Option<u32>),
    GotOtherPlace,
    Called(String),
    /// It made no more calls.
    Ended,
}

#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub enum Fetched {
    Integer(i64),
    Float(f64),
    FileOffset(u64),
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
        if let Some(turn) = receive.is_none().then(|| ActionKind::of_turn(&run[job], process, call)).flatten() {
            return turn.into();
        }
        let of_send =
            if let Some(Op::Send(send)) = process.cancelled_by(call) { Some(process[send].void) } else { None };
        let kind = match receive {
            None if of_send == Some(true) => ActionKind::CancelledInTime,
            None if of_send == Some(false) => ActionKind::CancelledTooLate,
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

    /// The answer that a race had.
    pub(crate) fn of_race(run: &Run, job: JobId, rank: Rank, race: &Race) -> Self {
        match race.alternative {
            Alternative::Swap(calls) => Self::of_order(run, job, (rank, race.call), calls, false),
            _ => Self::of_answer(run, job, rank, race.call, race.receive),
        }
    }

    /// The answer that a race could have had.
    pub(crate) fn of_alternative(run: &Run, job: JobId, rank: Rank, race: &Race) -> Self {
        let process = &run[job][rank];
        let kind = match race.alternative {
            Alternative::Message { from, send } => {
                let is_probe = matches!(process.operation(race.call), Operation::Probe { claim: None, .. });
                return Self::of_match(run, &run[job][from], send, is_probe);
            }
            Alternative::Swap(calls) => return Self::of_order(run, job, (rank, race.call), calls, true),
            Alternative::Places => ActionKind::GotOtherPlace,
            Alternative::Neighbours => match ActionKind::of_turn(&run[job], process, race.call) {
                Some(ActionKind::GotNeighbours(ranks)) => ActionKind::GotNeighbours(ranks.into_iter().rev().collect()),
                _ => ActionKind::GotOtherPlace,
            },
            Alternative::Request { .. } if process.cancelled_by(race.call).is_some() => ActionKind::CancelledTooLate,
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
            Some(Op::Part(_)) if process.topology(event).is_some() => {
                ActionKind::of_turn(&run[lane.job], process, event).unwrap_or(ActionKind::GotOtherPlace)
            }
            Some(Op::Part(part)) => ActionKind::Collective {
                function: process.function(process[part].span.origin).to_owned(),
                bytes: process.collective(part).bytes,
                root: process.collective(part).root,
                is_completion: analyzed.graph[vertex].kind != VertexKind::CollectivePost
                    && process.posted(event).next().is_none(),
            },
            Some(Op::Access(access)) => ActionKind::of_access(&run[lane.job], process, access),
            Some(Op::Io(_) | Op::Epoch(_)) | None => ActionKind::Called(process.function(event).to_owned()),
        };
        Self { kind, place: Some(run.stack(process.stack(event)).clone()) }
    }

    pub(crate) fn located(self, symbols: &Symbols) -> Action {
        Action { kind: self.kind, place: self.place.map(|stack| symbols.place(&stack)) }
    }

    fn of_order(run: &Run, job: JobId, own: RankCall, calls: [RankCall; 2], is_swapped: bool) -> Self {
        let (rank, call) = calls[usize::from(calls[0] == own)];
        let stack = run.stack(run[job][rank].stack(call));
        let (is_first, rank) = ((calls[0] == own) != is_swapped, Some(rank).filter(|&rank| rank != own.0));
        Self { kind: ActionKind::Ordered { is_first, rank, function: stack.call.clone() }, place: Some(stack.clone()) }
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

impl ActionKind {
    /// `None` unless the call's answer is its order among others, or the order that it gave a topology.
    fn of_turn(job: &Job, process: &Process, call: EventId) -> Option<Self> {
        let of_note = |note: &Note| match note {
            Note::Neighbours { sources, destinations } => [sources, destinations]
                .into_iter()
                .find(|it| !it.iter().all_equal())
                .map(|it| Self::GotNeighbours(it.iter().collect())),
            &Note::Place(place) => Some(Self::GotPlace(place)),
            _ => None,
        };
        let of_op = |op| match op {
            Op::Access(access) => Some(Self::of_access(job, process, access)),
            Op::Epoch(lock) if matches!(process[lock].kind, EpochKind::Lock { .. }) => {
                Some(Self::Locked(job.windows.handovers(process.rank(), lock).last().map(|it| it.rank)))
            }
            Op::Send(send) => Some(Self::TookTurn(process[send].ordinal)),
            Op::Receive(receive) => process[receive].channel.map(|_| Self::TookTurn(process[receive].ordinal)),
            Op::Part(part) => Some(Self::TookTurn(process[part].ordinal)),
            Op::Epoch(_) | Op::Io(_) => None,
        };
        process.notes(call).filter_map(of_note).last().or_else(|| process.posted(call).find_map(of_op))
    }

    fn of_access(job: &Job, process: &Process, id: AccessId) -> Self {
        let (state, access) = (&process[id], process.one_sided(id));
        let fetched = state.value.map(|bits| match access.map(|access| access.kind) {
            Some(AccessKind::Atomic(Atomic { is_float: true, element_bytes: 8, .. })) => {
                Fetched::Float(f64::from_bits(bits))
            }
            Some(AccessKind::Atomic(Atomic { is_float: true, .. })) => {
                Fetched::Float(f32::from_bits(bits as u32).into())
            }
            Some(AccessKind::Atomic(Atomic { element_bytes: 4, .. })) => Fetched::Integer((bits as i32).into()),
            Some(_) => Fetched::Integer(bits as i64),
            None => Fetched::FileOffset(bits),
        });
        Self::Accessed {
            function: process.function(state.span.post).to_owned(),
            target: access.and_then(|access| access.target),
            bytes: access.map_or_else(|| process.io(&state.span).bytes, |access| access.remote.bytes),
            fetched,
            after: state.epoch.and_then(|lock| job.windows.handovers(process.rank(), lock).last()).map(|it| it.rank),
        }
    }
}

impl AwaitedOp {
    fn of(process: &Process, op: Op) -> Self {
        match op {
            Op::Send(send) => Self::SendTo(process.outlets[process[send].channel].peer),
            Op::Receive(receive) => Self::ReceiveFrom(process[receive].channel.map(|it| process.inlets[it].peer)),
            Op::Part(_) | Op::Io(_) | Op::Access(_) | Op::Epoch(_) => {
                Self::Other(process.function(process.span(op).origin).to_owned())
            }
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
