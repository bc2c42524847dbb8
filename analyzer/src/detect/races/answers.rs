//! What MPI answered at each call site that has a choice, in a form that compares between runs.

use super::{Kind, Race};
use crate::digest::Digest;
use crate::matching::{Channel, EpochKind, Op, Poll, Process, ReceiveKind, is_completion_choice};
use crate::{EventId, ReceiveId, StackId};
use racetrace_trace::{Operation, Outcome, Sender, ThreadId};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Answer {
    pub kind: Kind,
    pub call: EventId,
    pub receive: Option<ReceiveId>,
    pub value: u32,
    pub raced: bool,
}

/// One rank's answers, by thread and call stack. Failed polls that were not acted on are left out.
pub(crate) struct Answers(pub FxHashMap<(ThreadId, StackId), Vec<Answer>>);

const FAILED: u32 = u32::MAX;

impl Answers {
    pub fn of(process: &Process, races: &[Race]) -> Self {
        let mut sites: FxHashMap<(ThreadId, StackId), Vec<Answer>> = FxHashMap::default();
        let mut races = races.iter().peekable();
        let mut here: Vec<&Race> = Vec::new();
        let may_choose: Vec<bool> = process.trace.calls.iter().map(|call| super::may_choose(&call.operation)).collect();
        let shared: FxHashSet<EventId> =
            process.shared_uses.iter().flatten().map(|&op| process.span(op).post).collect();
        for (call, event) in process.events().zip(&process.trace.events) {
            let is_shared = !shared.is_empty() && shared.contains(&call);
            if !(may_choose[event.call as usize] || is_shared)
                || matches!(process.poll(call), Some(Poll::Retried | Poll::Waiting))
            {
                continue;
            }
            here.clear();
            here.extend(
                std::iter::from_fn(|| races.next_if(|race| race.call <= call)).filter(|race| race.call == call),
            );
            each_answer(process, call, is_shared, |kind, receive, value| {
                let raced = here.iter().any(|race| receive.is_none() || race.receive == receive);
                let answers = sites.entry((event.thread, process.stack(call))).or_default();
                // How often a loop polls in vain for one thing, while it waits for another, is only timing.
                if value != FAILED || raced || process.poll(call) == Some(Poll::GivenUp) {
                    answers.push(Answer { kind, call, receive, value, raced });
                }
            });
        }
        Self(sites)
    }
}

impl Answer {
    /// The call from whose return on the program knew it.
    pub fn known_from(&self, process: &Process) -> EventId {
        self.receive.and_then(|receive| process[receive].answered()).unwrap_or(self.call)
    }
}

/// `is_shared` tells that another thread uses the call's channel.
fn each_answer(
    process: &Process,
    call: EventId,
    is_shared: bool,
    mut answer: impl FnMut(Kind, Option<ReceiveId>, u32),
) {
    let operation = process.operation(call);
    for op in process.posted(call) {
        if let Some((kind, value)) = turn_of(process, op, is_shared) {
            answer(kind, None, value as u32 >> 1);
        }
        let Op::Receive(id) = op else { continue };
        let is_wildcard = process.pattern(id).from == Sender::Any;
        let kind = if is_wildcard { Kind::MatchOrder } else { Kind::CompletionOrder };
        match process[id].channel {
            Some(channel) if process.chooses_tag(id) => {
                let Channel { peer, tag, .. } = process.inlets[channel];
                answer(Kind::MatchOrder, Some(id), Digest::default().with(peer.0).with(tag.0).0 as u32 >> 1);
            }
            Some(channel) if is_wildcard => answer(kind, Some(id), process.inlets[channel].peer.0),
            Some(_) if operation.is_poll() => answer(kind, Some(id), 0),
            None if process[id].kind == ReceiveKind::Miss => answer(kind, Some(id), FAILED),
            _ => {}
        }
    }
    if !is_completion_choice(operation) {
        return;
    }
    match (operation, process.outcome(call)) {
        (Operation::Cancel { .. }, _) => {
            let was_in_time = match process.cancelled_by(call).filter(|&op| process.span(op).end.is_some()) {
                Some(Op::Receive(receive)) => process[receive].kind == ReceiveKind::Void,
                Some(Op::Send(send)) => process[send].void,
                Some(Op::Part(_) | Op::Io(_) | Op::Access(_) | Op::Epoch(_)) | None => return,
            };
            answer(Kind::CompletionOrder, None, u32::from(was_in_time));
        }
        (_, Some(Outcome::NotYet)) => answer(Kind::CompletionOrder, None, FAILED),
        (Operation::Synchronise { .. }, Some(Outcome::Done)) => answer(Kind::CompletionOrder, None, 0),
        (_, Some(Outcome::Completed(completed))) => {
            let value = Digest::of(completed.iter().map(|it| u64::from(it.index)));
            answer(Kind::CompletionOrder, None, value as u32 >> 1);
        }
        _ => {}
    }
}

/// What tells in which order the operation came among others, or how a constructor ordered things.
fn turn_of(process: &Process, op: Op, is_shared: bool) -> Option<(Kind, u64)> {
    let place = |ordinal: u32| is_shared.then_some((Kind::MatchOrder, 2 * u64::from(ordinal)));
    match op {
        Op::Send(send) => place(process[send].ordinal),
        Op::Receive(receive) => place(process[receive].ordinal),
        Op::Part(part) => {
            process.topology(process[part].span.post).map(|it| (Kind::Topology, it)).or(place(process[part].ordinal))
        }
        Op::Access(id) if !process[id].is_retried => {
            Some((Kind::AccessOrder, Digest::default().with(process[id].seen).0))
        }
        Op::Epoch(id) if matches!(process[id].kind, EpochKind::Lock { .. }) && !process[id].is_retried => {
            Some((Kind::AccessOrder, process[id].seen))
        }
        Op::Access(_) | Op::Epoch(_) | Op::Io(_) => None,
    }
}
