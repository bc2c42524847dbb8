//! Races of the Wait and Test families and of Cancel.

use super::progress::Progress;
use super::{Alternative, Contrast, Found, Kind, Race};
use crate::job::{Op, Process, ReceiveKind, with_array};
use crate::order::{Node, Search, UNKNOWN, needs};
use crate::{EventId, ReceiveId};
use racetrace_trace::{Completion, Form, Operation, Outcome, Quorum, RequestId, SiteId, ThreadId};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy)]
struct Request {
    op: Op,
    /// It cannot complete until this call has returned.
    since: Option<EventId>,
    /// The latest poll that failed on it and was not repeated at once.
    passed_over: Option<EventId>,
}

struct Walk<'a, 'b> {
    search: &'a mut Search<'b>,
    process: &'a Process,
    progress: &'a Progress<'a>,
    requests: FxHashMap<RequestId, Request>,
    needed: Vec<Node>,
}

/// Returns the call that cancelled each receive.
pub(super) fn find(
    search: &mut Search<'_>,
    process: &Process,
    progress: &Progress<'_>,
    found: &mut Found<'_>,
) -> FxHashMap<ReceiveId, EventId> {
    let mut cancels = FxHashMap::default();
    let is_ours = |it: &Operation| super::is_choice(it) && crate::job::pattern_of(it).is_none();
    if !process.trace.calls.iter().any(|call| is_ours(&call.operation)) {
        return cancels;
    }
    let mut walk = Walk { search, process, progress, requests: FxHashMap::default(), needed: Vec::new() };
    let mut arrays: FxHashMap<(SiteId, ThreadId), Vec<Option<RequestId>>> = FxHashMap::default();
    for event in process.events() {
        let operation = process.operation(event);
        match *operation {
            Operation::Complete { quorum, ref requests, .. } | Operation::Peek { quorum, ref requests }
                if is_ours(operation) =>
            {
                let array =
                    arrays.entry((process.trace.call(&process[event]).site, process[event].thread)).or_default();
                with_array(array, requests, !process.has_failed(event), |array| {
                    walk.judge(event, quorum, array, found)
                });
            }
            Operation::Cancel { request } => {
                if let Some(Op::Receive(receive)) = walk.active(request, event).map(|request| request.op) {
                    cancels.insert(receive, event);
                    found.races.extend(walk.late_cancel(event, receive));
                }
            }
            _ => walk.bind(event),
        }
    }
    cancels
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
                    let request = Request { op, since: None, passed_over: None };
                    self.requests.extend(process.request(op).map(|id| (id, request)));
                }
            }
        }
    }

    fn active(&self, id: RequestId, now: EventId) -> Option<Request> {
        self.requests.get(&id).copied().filter(|request| self.process.span(request.op).end.is_none_or(|end| end >= now))
    }

    fn judge(&mut self, call: EventId, quorum: Quorum, array: &[Option<RequestId>], found: &mut Found<'_>) {
        let limit = if found.wants_all(call) { usize::MAX } else { 1 };
        let alternatives = match self.process.outcome(call) {
            Some(Outcome::NotYet) if !self.is_repeated_at_once(call) => self.failure(call, quorum, array, limit),
            Some(Outcome::Completed(completed)) if !completed.is_empty() => {
                self.success(call, quorum, array, completed, limit)
            }
            _ => return,
        };
        found.races.extend(alternatives.into_iter().take(limit).map(|alternative| race(call, None, alternative)));
    }

    fn is_repeated_at_once(&self, poll: EventId) -> bool {
        let process = self.process;
        let next = (poll.index() + 1..process.trace.events.len())
            .map(EventId::new)
            .find(|&it| process[it].thread == process[poll].thread);
        next.is_some_and(|next| process.trace.call(&process[next]) == process.trace.call(&process[poll]))
    }

    /// A failed poll races if the thread went on to other events, and it could have succeeded before them.
    fn failure(
        &mut self,
        call: EventId,
        quorum: Quorum,
        array: &[Option<RequestId>],
        limit: usize,
    ) -> Vec<Alternative> {
        let mut alternatives = Vec::new();
        let mut are_all_ready = true;
        for (id, index) in array.iter().zip(0..) {
            let Some((id, request)) = id.and_then(|id| Some((id, self.active(id, call)?))) else { continue };
            self.requests.insert(id, Request { passed_over: Some(call), ..request });
            let is_wanted =
                alternatives.len() < limit && self.progress.has_vertex_between(call, self.process.span(request.op).end);
            if is_wanted || quorum == Quorum::All && are_all_ready {
                let is_ready = self.could_be_ready(id, call);
                are_all_ready &= is_ready;
                alternatives.extend((is_ready && is_wanted).then_some(Alternative::Request { index, op: request.op }));
            }
        }
        alternatives.truncate(if quorum == Quorum::All { usize::from(are_all_ready) } else { limit });
        alternatives
    }

    fn success(
        &mut self,
        call: EventId,
        quorum: Quorum,
        array: &[Option<RequestId>],
        completed: &[Completion],
        limit: usize,
    ) -> Vec<Alternative> {
        let process = self.process;
        let mut alternatives = Vec::new();
        let mut ended: Vec<(u32, Request)> =
            completed.iter().filter_map(|it| Some((it.index, self.active(it.request, call)?))).collect();
        let could_fail = ended.iter().filter_map(|(_, request)| request.passed_over).any(|poll| {
            process.stack(poll) == process.stack(call) && self.progress.has_vertex_between(poll, Some(call))
        });
        if quorum != Quorum::All {
            ended.retain(|(_, request)| ends_in_vertex(process, request.op));
            ended.sort_by_key(|&(index, _)| index);
            // Of several that came together, a later one could have come alone and first.
            alternatives
                .extend(ended.iter().skip(1).map(|&(index, request)| Alternative::Request { index, op: request.op }));
            // Requests tend to complete in or against the order of the array, so the live ones are near.
            let (middle, length) = (completed[0].index as usize, array.len());
            let outwards =
                (1..length).flat_map(|step| [middle + step, middle.wrapping_sub(step)]).filter(|&it| it < length);
            for index in outwards {
                if alternatives.len() >= limit {
                    break;
                }
                let Some((id, request)) = array[index].and_then(|id| Some((id, self.active(id, call)?))) else {
                    continue;
                };
                let end = process.span(request.op).end;
                // A program that asks for the first of its sends, and waits for the rest elsewhere, has a use for the answer.
                let reorders = !ended.is_empty() && ends_in_vertex(process, request.op)
                    || end.is_some_and(|end| {
                        process.stack(end) != process.stack(call) && self.progress.goes_on_after(end)
                    })
                    || self.progress.has_vertex_between(call, end);
                if reorders && completed.iter().all(|it| it.request != id) && self.could_be_ready(id, call) {
                    alternatives.push(Alternative::Request { index: index as u32, op: request.op });
                }
            }
        }
        alternatives.extend(could_fail.then_some(Alternative::Nothing));
        alternatives
    }

    /// Whether the request could have completed by the time that `call` returned.
    fn could_be_ready(&mut self, id: RequestId, call: EventId) -> bool {
        let (process, job) = (self.process, self.search.job);
        let Some(request) = self.requests.get_mut(&id).filter(|request| request.since < Some(call)) else {
            return false;
        };
        self.needed.clear();
        let is_void = matches!(request.op, Op::Receive(receive) if process[receive].kind == ReceiveKind::Void);
        if is_void || !needs(job, process, request.op, &mut self.needed) {
            return false;
        }
        let blocker =
            self.needed.iter().find_map(|&node| self.search.follows(node, Node::exit(process, call), Some(call)));
        request.since = blocker.flatten().filter(|_| process.threads == 1);
        blocker.is_none()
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
    Race { kind: Kind::CompletionOrder, call, receive, alternative, contrast: Contrast::default() }
}

fn ends_in_vertex(process: &Process, op: Op) -> bool {
    match op {
        Op::Receive(receive) => process[receive].takes(),
        Op::Part(_) => true,
        Op::Send(_) | Op::Io(_) => false,
    }
}
