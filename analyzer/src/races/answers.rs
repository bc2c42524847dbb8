//! What MPI answered at each call site that has a choice, in a form that compares between runs.

use super::{Kind, Race};
use crate::digest::Digest;
use crate::job::{Op, Process, ReceiveKind, pattern_of};
use crate::{EventId, ReceiveId, StackId};
use racetrace_trace::{Operation, Outcome, Sender, ThreadId};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Answer {
    pub kind: Kind,
    pub call: EventId,
    pub receive: Option<ReceiveId>,
    pub value: u32,
    pub raced: bool,
}

/// One rank's answers, by thread and call stack. Failed polls that change nothing are left out.
pub(crate) struct Answers(pub FxHashMap<(ThreadId, StackId), Vec<Answer>>);

/// A site's answers, and a failure that counts only if its thread makes more vertices than it had then.
type Site = (Vec<Answer>, Option<(Answer, u32)>);

const FAILED: u32 = u32::MAX;

impl Answers {
    pub fn of(process: &Process, races: &[Race]) -> Self {
        let mut sites: FxHashMap<(ThreadId, StackId), Site> = FxHashMap::default();
        let mut vertices = vec![0; process.threads as usize];
        let mut races = races.iter().peekable();
        let mut here: Vec<&Race> = Vec::new();
        let calls = || process.trace.calls.iter().map(|call| &call.operation);
        let may_choose: Vec<bool> = calls().map(super::may_choose).collect();
        // Only failures need the count of vertices.
        let may_fail = calls().any(Operation::is_poll);
        for (call, event) in process.events().zip(&process.trace.events) {
            let thread = event.thread;
            let so_far = vertices[thread.0 as usize];
            vertices[thread.0 as usize] += u32::from(may_fail && process.makes_vertex(call));
            if !may_choose[event.call as usize] {
                continue;
            }
            here.clear();
            here.extend(std::iter::from_fn(|| races.next_if(|race| race.call == call)));
            each_answer(process, call, |kind, receive, value| {
                let raced = here.iter().any(|race| receive.is_none() || race.receive == receive);
                let answer = Answer { kind, call, receive, value, raced };
                let (answers, failure) = sites.entry((thread, process.stack(call))).or_default();
                answers.extend(failure.take().filter(|&(_, then)| then < so_far).map(|(failure, _)| failure));
                if value == FAILED && !raced {
                    *failure = Some((answer, so_far));
                } else {
                    answers.push(answer);
                }
            });
        }
        let close = |((thread, stack), (mut answers, failure)): ((ThreadId, StackId), Site)| {
            answers.extend(failure.filter(|&(_, then)| then < vertices[thread.0 as usize]).map(|(failure, _)| failure));
            ((thread, stack), answers)
        };
        Self(sites.into_iter().map(close).collect())
    }
}

impl Answer {
    /// The call from whose return on the program knew it.
    pub fn known_from(&self, process: &Process) -> EventId {
        self.receive.and_then(|receive| process[receive].answered()).unwrap_or(self.call)
    }
}

fn each_answer(process: &Process, call: EventId, mut answer: impl FnMut(Kind, Option<ReceiveId>, u32)) {
    let operation = process.operation(call);
    for op in process.posted(call) {
        let Op::Receive(id) = op else { continue };
        let is_wildcard = process.pattern(id).from == Sender::Any;
        let kind = if is_wildcard { Kind::MatchOrder } else { Kind::CompletionOrder };
        match process[id].channel {
            Some(channel) if is_wildcard => answer(kind, Some(id), process.inlets[channel].peer.0),
            Some(_) if operation.is_poll() => answer(kind, Some(id), 0),
            None if process[id].kind == ReceiveKind::Miss => answer(kind, Some(id), FAILED),
            _ => {}
        }
    }
    if !super::is_choice(operation) || pattern_of(operation).is_some() {
        return;
    }
    match (operation, process.outcome(call)) {
        (Operation::Cancel { request }, _) => {
            // Once it is freed, its id serves another request.
            let later = (call.index()..process.trace.events.len()).map(EventId::new);
            let mut alive = later.take_while(|&it| *process.operation(it) != Operation::Free { request: *request });
            let status = alive.find_map(|later| match process.outcome(later)? {
                Outcome::Completed(completed) => completed.iter().find(|it| it.request == *request).map(|it| it.status),
                _ => None,
            });
            status.into_iter().for_each(|it| {
                answer(Kind::CompletionOrder, None, u32::from(it == racetrace_trace::Status::Cancelled))
            });
        }
        (_, Some(Outcome::NotYet)) => answer(Kind::CompletionOrder, None, FAILED),
        (_, Some(Outcome::Completed(completed))) => {
            let value = Digest::of(completed.iter().map(|it| u64::from(it.index)));
            answer(Kind::CompletionOrder, None, value as u32 >> 1);
        }
        _ => {}
    }
}
