//! Races of the Wait and Test families, and of cancels.

use super::candidates::{Candidates, Prospect};
use super::matches::Missed;
use super::{Alternative, Found, Kind, Race};
use crate::causality::{Node, Search, UNKNOWN};
use crate::matching::{Op, Poll, Process, ReceiveKind, is_completion_choice, pattern_of, with_array};
use crate::{EventId, ReceiveId, SendId};
use racetrace_trace::{Completion, Form, Operation, Outcome, Quorum, RequestId, Requests, SendMode, SiteId, ThreadId};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy)]
struct ActiveRequest {
    op: Op,
    /// It cannot complete until this call has returned.
    since: Option<EventId>,
}

struct Walk<'a, 'b> {
    search: &'a mut Search<'b>,
    process: &'a Process,
    missed: &'a Missed,
    requests: FxHashMap<RequestId, ActiveRequest>,
    needed: Vec<Node>,
}

/// The array that a site's next call may edit.
#[derive(Default)]
struct SiteArray {
    base: Vec<Option<RequestId>>,
    candidates: Candidates,
}

/// A call with its request array.
struct Question<'a> {
    call: EventId,
    quorum: Quorum,
    array: &'a [Option<RequestId>],
    candidates: &'a mut Candidates,
    /// How many other answers are wanted.
    limit: usize,
}

pub(super) fn find(search: &mut Search<'_>, process: &Process, missed: &Missed, found: &mut Found<'_>) {
    if !process.repertoire.completion_choices {
        return;
    }
    let mut walk = Walk { search, process, missed, requests: FxHashMap::default(), needed: Vec::new() };
    let mut sites: FxHashMap<(SiteId, ThreadId), SiteArray> = FxHashMap::default();
    for call in process.events() {
        let operation = process.operation(call);
        match *operation {
            Operation::Complete { quorum, ref requests, .. } | Operation::Peek { quorum, ref requests }
                if is_completion_choice(operation) =>
            {
                let site = (process.trace.call(&process[call]).site, process[call].thread);
                let SiteArray { base, candidates } = sites.entry(site).or_default();
                let limit = if found.wants_all(call) { usize::MAX } else { 1 };
                let renew = |candidates: &mut Candidates, length| match requests {
                    Requests::Listed(_) => candidates.reset(length),
                    Requests::Edited(edits) => edits.iter().for_each(|&(place, _)| candidates.wake(place)),
                };
                with_array(base, requests, !process.has_failed(call), |array| {
                    renew(candidates, array.len());
                    let alternatives = walk.judge(Question { call, quorum, array, candidates, limit });
                    found.races.extend(alternatives.into_iter().take(limit).map(|other| race(call, None, other)));
                });
                if process.has_failed(call) {
                    renew(candidates, base.len());
                }
            }
            Operation::Cancel { .. } => found.races.extend(match process.cancelled_by(call) {
                Some(Op::Receive(receive)) => walk.late_cancel(call, receive),
                Some(Op::Send(send)) => walk.cancelled_send(call, send),
                Some(Op::Part(_) | Op::Io(_) | Op::Access(_) | Op::Epoch(_)) | None => None,
            }),
            Operation::Synchronise { .. } if is_completion_choice(operation) => {
                found.races.extend(walk.window_test(call))
            }
            _ => walk.bind(call),
        }
    }
}

impl Walk<'_, '_> {
    /// Notes the requests that a call makes active.
    fn bind(&mut self, event: EventId) {
        let process = self.process;
        match *process.operation(event) {
            Operation::Free { request } => drop(self.requests.remove(&request)),
            Operation::ReceiveClaimed { claim: Some(claim), form: Form::Nonblocking(request) } => {
                let claimed = self.requests.remove(&claim);
                self.requests.extend(claimed.map(|claimed| (request, claimed)));
            }
            _ => {
                for op in process.posted(event) {
                    self.requests.extend(process.request(op).map(|id| (id, ActiveRequest { op, since: None })));
                }
            }
        }
    }

    fn active(&self, id: RequestId, now: EventId) -> Option<Op> {
        self.requests.get(&id).map(|it| it.op).filter(|&op| self.process.span(op).end.is_none_or(|end| end >= now))
    }

    fn judge(&mut self, question: Question<'_>) -> Vec<Alternative> {
        let (process, call) = (self.process, question.call);
        let mut alternatives = match (process.outcome(call), question.quorum) {
            (Some(Outcome::NotYet), _) if !process.poll(call).is_some_and(Poll::is_acted_on) => Vec::new(),
            (Some(Outcome::NotYet), Quorum::All) => self.all_ready(&question).into_iter().collect(),
            (Some(Outcome::NotYet), Quorum::Any | Quorum::Some) => self.others_ready(question, &[]),
            (Some(Outcome::Completed(completed)), Quorum::Any | Quorum::Some) if !completed.is_empty() => {
                self.others_ready(question, completed)
            }
            _ => Vec::new(),
        };
        alternatives.extend(super::could_be_given_up(self.search.job, process, call).then_some(Alternative::Nothing));
        alternatives
    }

    /// The success of a Test or Testall that failed, if it was possible.
    fn all_ready(&mut self, &Question { call, array, .. }: &Question<'_>) -> Option<Alternative> {
        // Nothing is known of a request that crosses the edge of a part.
        if self.process.judged.is_some() && array.iter().flatten().any(|&id| self.active(id, call).is_none()) {
            return None;
        }
        let mut first = None;
        for (id, index) in array.iter().zip(0..) {
            let Some((id, op)) = id.and_then(|id| Some((id, self.active(id, call)?))) else { continue };
            if !self.could_be_ready(id, call) {
                return None;
            }
            first.get_or_insert(Alternative::Request { index, op });
        }
        first
    }

    /// The requests that the call could have reported alone, instead of `completed`.
    fn others_ready(&mut self, question: Question<'_>, completed: &[Completion]) -> Vec<Alternative> {
        let Question { call, array, candidates, limit, .. } = question;
        let mut together: Vec<(u32, RequestId)> = completed.iter().map(|it| (it.index, it.request)).collect();
        together.sort_unstable_by_key(|&(index, _)| index);
        // Of several that came together, each could have come alone. The first changes the least.
        let alone = together.iter().cycle().skip(1).take(if together.len() > 1 { together.len() } else { 0 });
        let mut alternatives: Vec<_> =
            alone.filter_map(|&(index, id)| Some(Alternative::Request { index, op: self.active(id, call)? })).collect();
        candidates.visit(call, |index| {
            if alternatives.len() >= limit {
                return Prospect::Enough;
            }
            let Some(id) = array[index as usize] else { return Prospect::Empty };
            let is_other = together.binary_search_by_key(&index, |&(index, _)| index).is_err();
            let Some(op) = self.active(id, call).filter(|_| is_other) else { return Prospect::Open };
            if self.could_be_ready(id, call) {
                alternatives.push(Alternative::Request { index, op });
                return Prospect::Open;
            }
            // Once it has ended, its id may come back to this place without an edit.
            let until = self.requests[&id].since.zip(self.process.span(op).end);
            until.map_or(Prospect::Open, |(since, end)| Prospect::After(since.min(end)))
        });
        alternatives
    }

    /// Whether the request could have completed by the time that `call` returned.
    fn could_be_ready(&mut self, id: RequestId, call: EventId) -> bool {
        let (process, job) = (self.process, self.search.job);
        let Some(request) = self.requests.get_mut(&id).filter(|request| request.since < Some(call)) else {
            return false;
        };
        let order = self.search.order;
        let mut follows = |&node| self.search.follows(node, Node::exit(process, call), Some(call));
        if let Op::Receive(receive) = request.op
            && process[receive].kind == ReceiveKind::Void
        {
            let Some(cancel) = process.cancel_of(receive) else { return false };
            let messages = self.missed.get(&receive).map_or(&[][..], Vec::as_slice);
            request.since = (messages.is_empty() && cancel > call).then_some(cancel);
            return cancel < call || messages.iter().any(|sent| follows(sent).is_none());
        }
        self.needed.clear();
        if !order.edges.needs(job, process, request.op, &mut self.needed) {
            request.since = Some(EventId::LAST);
            return false;
        }
        let blocker = self.needed.iter().find_map(follows);
        request.since = blocker.flatten().filter(|_| process.threads == 1);
        blocker.is_none()
    }

    /// MPI may refuse to cancel any send that it can buffer. It may cancel any that is not sure to have been received.
    fn cancelled_send(&mut self, call: EventId, send: SendId) -> Option<Race> {
        let (process, job) = (self.process, self.search.job);
        if process[send].void {
            let channel = process.outlets[process[send].channel];
            let patterns =
                job.processes.get(channel.peer.index())?.trace.calls.iter().filter_map(|it| pattern_of(&it.operation));
            let could_go = process.outgoing(send).mode != SendMode::Synchronous
                || patterns.into_iter().any(|pattern| channel.seen_from_peer(process.rank()).fits(pattern));
            return could_go.then(|| race(call, None, Alternative::Request { index: 0, op: Op::Send(send) }));
        }
        let matched = job.matched_receive(process, send).map(|(receiver, receive)| Node::matched(receiver, receive));
        let was_received =
            matched.is_some_and(|it| self.search.follows(Node::enter(process, call), it, None).is_some());
        (!was_received).then(|| race(call, None, Alternative::Nothing))
    }

    fn window_test(&mut self, call: EventId) -> Option<Race> {
        let (process, job) = (self.process, self.search.job);
        if super::could_be_given_up(job, process, call) {
            return Some(race(call, None, Alternative::Nothing));
        }
        let op =
            Op::Epoch(*process.unanswered.get(&call).filter(|_| process.poll(call).is_some_and(Poll::is_acted_on))?);
        self.needed.clear();
        let could_succeed = self.search.order.edges.needs(job, process, op, &mut self.needed)
            && self
                .needed
                .iter()
                .all(|&node| self.search.follows(node, Node::exit(process, call), Some(call)).is_none());
        could_succeed.then(|| race(call, None, Alternative::Request { index: 0, op }))
    }

    /// A cancel that came too late races unless the receive was sure to have matched by then.
    fn late_cancel(&mut self, call: EventId, receive: ReceiveId) -> Option<Race> {
        let matched = Node::matched(self.process, receive);
        let is_late = self.process[receive].is_delivered() && self.search.order.level(matched) != UNKNOWN;
        (is_late && self.search.follows(Node::enter(self.process, call), matched, None).is_none())
            .then(|| race(call, Some(receive), Alternative::Nothing))
    }
}

fn race(call: EventId, receive: Option<ReceiveId>, alternative: Alternative) -> Race {
    Race { receive, ..Race::plain(Kind::CompletionOrder, call, alternative) }
}
