//! The answers that one rank's calls got, as pins.

use crate::matching::{Op, Process, ReceiveKind};
use crate::{EventId, ReceiveId};
use racetrace_trace::plan::{Pin, PinnedMessage, Signature};
use racetrace_trace::{Note, Operation, Outcome, Quorum, Sender, ThreadId};
use rustc_hash::{FxHashMap, FxHashSet};

/// `None` if a receive gets no message.
pub(super) type MatchedSender = Option<PinnedMessage>;

pub(super) struct Pins<'a> {
    pub process: &'a Process,
    /// The operation that each cancel was aimed at.
    targets: FxHashMap<EventId, Op>,
    cancels: FxHashMap<ReceiveId, EventId>,
    /// The posts of the sends that were cancelled in time.
    withheld: FxHashSet<EventId>,
}

impl<'a> Pins<'a> {
    pub fn of(process: &'a Process) -> Self {
        let mut pins = Self {
            process,
            targets: FxHashMap::default(),
            cancels: FxHashMap::default(),
            withheld: FxHashSet::default(),
        };
        if !process.trace.calls.iter().any(|call| matches!(call.operation, Operation::Cancel { .. })) {
            return pins;
        }
        let mut latest = FxHashMap::default();
        for event in process.events() {
            latest.extend(process.posted(event).filter_map(|op| Some((process.request(op)?, op))));
            if let Operation::Cancel { request } = process.operation(event)
                && let Some(&op) = latest.get(request).filter(|&&op| process.span(op).end.is_none_or(|end| end > event))
            {
                pins.targets.insert(event, op);
                if let Op::Receive(receive) = op {
                    pins.cancels.insert(receive, event);
                } else if matches!(op, Op::Send(send) if process[send].void) {
                    pins.withheld.insert(process.span(op).post);
                }
            }
        }
        pins
    }

    pub fn cancel_of(&self, receive: ReceiveId) -> Option<EventId> {
        self.cancels.get(&receive).copied()
    }

    /// `None` if the receive had no choice, or never told its answer.
    pub fn matched_sender(&self, id: ReceiveId) -> Option<MatchedSender> {
        let (process, receive) = (self.process, &self.process[id]);
        let is_plain = matches!(process.origin(&receive.span).operation, Operation::Receive { .. });
        if receive.kind == ReceiveKind::Void {
            return (is_plain && self.cancels.contains_key(&id)).then_some(None);
        }
        let chooses_tag = process.chooses_tag(id);
        let channel =
            process.inlets[receive.channel.filter(|_| process.pattern(id).from == Sender::Any || chooses_tag)?];
        Some(Some(PinnedMessage { from: channel.peer, tag: chooses_tag.then_some(channel.tag) }))
    }

    pub fn recorded(&self, event: EventId) -> Pin {
        self.pin(event, |receive| self.matched_sender(receive), |_| true)
    }

    /// The pin of a call that did not answer "not yet". `matched_sender` decides for the receives that it
    /// posts, and `holds` whether a cancelled receive keeps its recorded fate.
    pub fn pin(
        &self,
        event: EventId,
        matched_sender: impl Fn(ReceiveId) -> Option<MatchedSender>,
        holds: impl Fn(ReceiveId) -> bool,
    ) -> Pin {
        let (process, operation) = (self.process, self.process.operation(event));
        let mut sends = process.posted(event).filter_map(|op| match op {
            Op::Receive(receive) => Some((op, matched_sender(receive)?)),
            Op::Send(_) | Op::Part(_) | Op::Io(_) | Op::Access(_) | Op::Epoch(_) => None,
        });
        match (operation, process.outcome(event)) {
            (Operation::Start { requests }, _) => {
                let mut places = requests.iter().zip(0..);
                let mut place = |op| places.find(|&(&request, _)| Some(request) == process.request(op));
                let senders: Vec<_> =
                    sends.filter_map(|(op, matched_sender)| Some((place(op)?.1, matched_sender))).collect();
                if senders.is_empty() { Pin::Free } else { Pin::Senders(senders) }
            }
            (Operation::Cancel { .. }, _) => match self.targets.get(&event) {
                Some(&Op::Receive(receive)) if process[receive].is_delivered() && holds(receive) => Pin::NoCancel,
                Some(&Op::Send(send)) if process[send].span.end.is_some() && !process[send].void => Pin::NoCancel,
                _ => Pin::Free,
            },
            (
                Operation::Complete { quorum, .. } | Operation::Peek { quorum, .. },
                Some(Outcome::Completed(completed)),
            ) if operation.is_choice() => {
                let mut places: Vec<u32> = completed.iter().map(|completion| completion.index).collect();
                places.sort_unstable();
                match quorum {
                    Quorum::All => Pin::Success,
                    _ if places.is_empty() => Pin::Free,
                    _ => Pin::Requests(places),
                }
            }
            (Operation::Synchronise { .. }, Some(Outcome::Done)) if operation.is_poll() => Pin::Success,
            (Operation::Collective { collective, .. }, _) if collective.kind.is_constructor() => {
                topology(process, event)
            }
            (Operation::Send { .. }, _) if self.withheld.contains(&event) => Pin::Withheld,
            (_, outcome) => match sends.next() {
                Some((_, matched_sender)) => Pin::Sender(matched_sender),
                None if operation.is_poll() && matches!(outcome, Some(Outcome::Message(_))) => Pin::Success,
                None => Pin::Free,
            },
        }
    }
}

/// The key of a rank that its topology leaves out.
pub(super) const LEFT_OUT: u32 = u32::MAX;

fn topology(process: &Process, call: EventId) -> Pin {
    let (mut key, mut neighbours) = (None, None);
    for note in process.notes(call) {
        if let Note::Place(place) = note {
            key = Some(place.unwrap_or(LEFT_OUT));
        } else if let Note::Neighbours { sources, destinations } = note {
            neighbours = Some(Box::new([sources.clone(), destinations.clone()]));
        }
    }
    if key.is_none() && neighbours.is_none() { Pin::Free } else { Pin::Topology { key, neighbours } }
}

/// A thread's calls that plans know of, failed polls included.
pub(super) fn planned_calls(process: &Process, thread: ThreadId) -> impl Iterator<Item = EventId> + Clone {
    (0..process.trace.events.len())
        .map(EventId::new)
        .filter(move |&event| process[event].thread == thread && Signature::of(process.operation(event)).is_some())
}

pub(super) fn threads(process: &Process) -> impl Iterator<Item = ThreadId> + use<> {
    (0..process.threads).map(ThreadId)
}
