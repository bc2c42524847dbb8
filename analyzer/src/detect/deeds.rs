//! What a rank did at one point, in words, for the examples that explain a finding.

use crate::detect::AnalyzedRun;
use crate::detect::races::{Alternative, Race};
use crate::graph::{Lane, VertexKind};
use crate::matching::{Op, Process, ReceiveKind, Run};
use crate::symbols::{Stack, Symbols};
use crate::words::counted;
use crate::{EventId, ReceiveId, SendId, VertexId};
use bincode::{Decode, Encode};
use racetrace_trace::{JobId, Operation, Outcome};

/// A phrase that follows "rank 3", and perhaps a place that ends it.
#[derive(Clone, Debug, Encode, Decode)]
pub(crate) struct Deed {
    words: String,
    place: Option<Stack>,
}

impl Deed {
    pub fn tell(&self, symbols: &Symbols) -> String {
        match &self.place {
            Some(stack) => format!("{} at {}", self.words, symbols.place(stack)),
            None => self.words.clone(),
        }
    }

    fn plain(words: impl Into<String>) -> Self {
        Self { words: words.into(), place: None }
    }
}

/// Describes the calls of one rank.
#[derive(Clone, Copy)]
pub(crate) struct Narrator<'a> {
    pub run: &'a Run,
    pub job: JobId,
    pub process: &'a Process,
}

impl Narrator<'_> {
    /// The answer that a choice got.
    pub fn answer(&self, call: EventId, receive: Option<ReceiveId>) -> Deed {
        let process = self.process;
        match (process.operation(call), receive, process.outcome(call)) {
            (Operation::Cancel { .. }, Some(receive), _) if process[receive].is_delivered() => {
                Deed::plain("cancelled too late")
            }
            (Operation::Cancel { .. }, Some(_), _) => Deed::plain("cancelled the receive in time"),
            (Operation::Cancel { .. }, None, _) => Deed::plain("had another outcome of its cancel"),
            (_, _, Some(Outcome::NotYet)) => Deed::plain("found nothing yet and went on"),
            (_, Some(receive), _) => {
                self.receipt(if process[receive].kind == ReceiveKind::Probe { "found" } else { "took" }, receive)
            }
            _ => {
                let ended: Vec<String> = process.acts(call).iter().map(|act| self.operation(act.op())).collect();
                Deed::plain(match &ended[..] {
                    [] => "completed a request".to_owned(),
                    [one] => format!("completed {one}"),
                    [first, second] => format!("completed {first} together with {second}"),
                    [first, rest @ ..] => format!("completed {first} together with {} more requests", rest.len()),
                })
            }
        }
    }

    /// The answer that a race could have had. It follows "could have".
    pub fn alternative(&self, race: &Race) -> Deed {
        match race.alternative {
            Alternative::Message { from, send } => {
                let is_probe = matches!(self.process.operation(race.call), Operation::Probe { claim: None, .. });
                self.message(if is_probe { "found" } else { "taken" }, &self.run[self.job][from], send)
            }
            Alternative::Request { op, .. } if self.process.has_failed(race.call) => {
                Deed::plain(format!("completed {}", self.operation(op)))
            }
            Alternative::Request { op, .. } => Deed::plain(format!("completed {} first", self.operation(op))),
            Alternative::Nothing if self.process.operation(race.call).is_poll() => Deed::plain("found nothing yet"),
            Alternative::Nothing => Deed::plain("cancelled it in time"),
        }
    }

    fn receipt(&self, verb: &str, receive: ReceiveId) -> Deed {
        match (self.run[self.job].matched_send(self.process, receive), self.process[receive].channel) {
            (Some((sender, send)), _) => self.message(verb, sender, send),
            (None, Some(channel)) => {
                Deed::plain(format!("{verb} rank {}'s message", self.process.inlets[channel].peer))
            }
            (None, None) => Deed::plain("got no message"),
        }
    }

    fn message(&self, verb: &str, sender: &Process, send: SendId) -> Deed {
        let outgoing = sender.outgoing(send);
        Deed {
            words: format!(
                "{verb} rank {}'s message (tag {}, {}), sent",
                sender.rank(),
                outgoing.tag,
                counted(outgoing.bytes, "byte")
            ),
            place: Some(self.run.stack(sender.stack(sender[send].span.post)).clone()),
        }
    }

    fn operation(&self, op: Op) -> String {
        let process = self.process;
        match op {
            Op::Send(send) => format!("the send to rank {}", process.outlets[process[send].channel].peer),
            Op::Receive(receive) => match process[receive].channel {
                Some(channel) => format!("the receive from rank {}", process.inlets[channel].peer),
                None => "a receive".to_owned(),
            },
            Op::Part(_) | Op::Io(_) => format!("its {}", process.function(process.span(op).origin)),
        }
    }
}

impl AnalyzedRun {
    pub(crate) fn narrator(&self, lane: &Lane) -> Narrator<'_> {
        Narrator { run: &self.run, job: lane.job, process: self.process(lane.job, lane.rank) }
    }

    /// The operation behind a vertex. Init and finalize have none.
    pub fn op_of(&self, vertex: VertexId) -> Option<Op> {
        let (lane, event) = (self.graph.lane_of(vertex), self.graph[vertex].event);
        let process = self.process(lane.job, lane.rank);
        let siblings = self.graph.vertices[lane.vertices.start..vertex.index()].iter().rev();
        let earlier = siblings.take_while(|other| other.event == event).count();
        process.acts(event).iter().filter(|act| act.vertex.is_some()).nth(earlier).map(|act| act.op())
    }

    /// What a vertex stands for, in words that show why it differs from another.
    pub(crate) fn deed_of(&self, vertex: VertexId) -> Deed {
        let narrator = self.narrator(self.graph.lane_of(vertex));
        let (process, event) = (narrator.process, self.graph[vertex].event);
        let words = match self.op_of(vertex) {
            Some(Op::Receive(receive)) => return narrator.receipt("took", receive),
            Some(Op::Send(send)) => {
                let (outgoing, to) = (process.outgoing(send), process.outlets[process[send].channel].peer);
                format!("sent {} to rank {to} with tag {}", counted(outgoing.bytes, "byte"), outgoing.tag)
            }
            Some(Op::Part(part)) => {
                let (collective, span) = (process.collective(part), process[part].span);
                let is_end =
                    self.graph[vertex].kind != VertexKind::CollectivePost && process.posted(event).next().is_none();
                let root = collective.root.map(|root| format!(" and root {root}")).unwrap_or_default();
                let verb = if is_end { "completed" } else { "called" };
                format!("{verb} {} with {}{root}", process.function(span.origin), counted(collective.bytes, "byte"))
            }
            _ => format!("called {}", process.function(event)),
        };
        Deed { words, place: Some(self.run.stack(process.stack(event)).clone()) }
    }

    pub(crate) fn deed_or_end(&self, vertex: Option<VertexId>) -> Deed {
        vertex.map_or_else(|| Deed::plain("did nothing more"), |vertex| self.deed_of(vertex))
    }
}
