//! Follows one rank's requests through its calls, to tell which operations each call posts and ends.

use super::channels::Channel;
use super::one_sided::WindowTracker;
use super::operands::{Operands, pattern_of};
use super::operations::{Act, Op, Part, Phase, Receive, ReceiveKind, Send, Span};
use super::process::{OwnSeries, Process};
use super::repertoire::Repertoire;
use crate::{ChannelId, EventId, PartId, ReceiveId, SendId};
use itertools::Itertools;
use racetrace_trace::{
    CommId, Completion, Form, Io, IoKind, Operation, Outcome, Outgoing, Pattern, RequestId, Sender, Status, Trace,
};
use rustc_hash::{FxHashMap, FxHashSet};

/// Only the nonblocking Sendrecv has two operations.
type Ops = [Option<Op>; 2];

#[derive(Clone, Copy, Default)]
struct Request {
    /// The call that made a persistent request, and which of its like on its channel or communicator it is.
    persistent: Option<(EventId, u32)>,
    active: Ops,
    is_cancelled: bool,
    /// Whether a call that left it active has told its status.
    is_told: bool,
}

/// What was looked up for a call when it was first made. Loops repeat a few calls many times.
#[derive(Clone, Copy, Default)]
struct Route {
    outlet: Option<ChannelId>,
    inlet: Option<ChannelId>,
    series: Option<u32>,
}

struct Tracker<'a> {
    trace: &'a Trace,
    process: Process,
    event: EventId,
    /// By call.
    routes: Vec<Route>,
    requests: FxHashMap<RequestId, Request>,
    series: FxHashMap<(CommId, u32), u32>,
    persistent_collectives: FxHashMap<CommId, u32>,
    partitioned_sends: FxHashMap<Pattern, u32>,
    partitioned_receives: FxHashMap<Pattern, u32>,
    windows: WindowTracker<'a>,
    /// The only sends, receives and parts to post, by the ids that they would have without it, and the next such ids.
    only: Option<(&'a FxHashSet<Op>, [usize; 3])>,
}

impl Process {
    pub(super) fn new(mut trace: Trace) -> Self {
        super::threads::merge_if_ordered(&mut trace);
        Self::of(Tracker::follow(&trace, None), trace)
    }

    /// The other sends, receives and collectives are taken to have no partner, as with `MPI_PROC_NULL`.
    pub(super) fn with_only(trace: Trace, staying: &FxHashSet<Op>) -> Self {
        Self::of(Tracker::follow(&trace, Some(staying)), trace)
    }

    fn of(operations: Self, trace: Trace) -> Self {
        let mut process = Self { repertoire: Repertoire::of(&trace.calls), trace, ..operations };
        process.number_sends();
        process.number_receives();
        process.find_shared_uses();
        process.mark_vertices();
        process
    }
}

impl<'a> Tracker<'a> {
    /// The result lacks only the trace itself and the ordinals on channels.
    fn follow(trace: &'a Trace, only: Option<&'a FxHashSet<Op>>) -> Process {
        let mut tracker = Self {
            trace,
            process: Process::default(),
            event: EventId::new(0),
            routes: vec![Route::default(); trace.calls.len()],
            requests: FxHashMap::default(),
            series: FxHashMap::default(),
            persistent_collectives: FxHashMap::default(),
            partitioned_sends: FxHashMap::default(),
            partitioned_receives: FxHashMap::default(),
            windows: WindowTracker::new(trace),
            only: only.map(|only| (only, [0; 3])),
        };
        tracker.process.act_starts.reserve_exact(trace.events.len() + 1);
        // Room that stays untouched costs no memory, and growing would copy.
        tracker.process.acts.reserve(2 * trace.events.len());
        tracker.process.sends.reserve(trace.events.len() / 2);
        tracker.process.receives.reserve(trace.events.len() / 2);
        tracker.process.act_starts.push(0);
        for (index, event) in trace.events.iter().enumerate() {
            tracker.event = EventId::new(index);
            tracker.call(&trace.call(event).operation, trace.outcome(event));
            tracker.process.act_starts.push(tracker.process.acts.len() as u32);
            tracker.process.threads = tracker.process.threads.max(event.thread.0 + 1);
        }
        let mut process = tracker.process;
        tracker.windows.finish(&mut process);
        let active = tracker.requests.values().filter(|it| !it.is_told).flat_map(|it| it.active).flatten();
        process.left_active = active.sorted_by_key(|&op| process.span(op).post).collect();
        process.acts.shrink_to_fit();
        process.sends.shrink_to_fit();
        process.receives.shrink_to_fit();
        process.parts.shrink_to_fit();
        process.series.shrink_to_fit();
        process
    }

    fn call(&mut self, operation: &Operation, outcome: Option<&Outcome>) {
        match *operation {
            Operation::Access { ref access, form } => {
                let (span, access) = (self.span(self.event), (outcome != Some(&Outcome::Error)).then_some(&**access));
                let active = [self.windows.post(&mut self.process, span, access), None];
                (form != Form::Blocking && access.is_some()).then(|| self.hold(active, form, outcome));
            }
            _ if matches!(outcome, Some(Outcome::Error)) => {}
            Operation::Synchronise { window, ref how } => {
                let span = self.span(self.event);
                self.windows.synchronise(&mut self.process, span, window, how);
            }
            Operation::Collective { ref collective, form: Form::Blocking } if collective.kind.is_on_window() => {
                let part = PartId::new(self.process.parts.len());
                self.create(operation, Form::Blocking, outcome);
                let has_part = outcome.is_some() && part.index() < self.process.parts.len();
                has_part.then(|| self.windows.fence(&mut self.process, self.event, collective.comm, part));
            }
            Operation::Io { io: Io { shared_pointer: Some(_), collective: None, bytes, kind, .. }, form }
                if bytes > 0 || kind == IoKind::Other =>
            {
                let span = self.span(self.event);
                let access = outcome.map(|_| self.windows.use_file_pointer(&mut self.process, span));
                self.create(operation, form, outcome);
                self.process.acts.extend(access.map(|access| Act::new(Phase::End, Op::Access(access))));
            }
            Operation::Ready { request } => {
                if let Some([Some(Op::Send(send)), _]) = self.requests.get(&request).map(|request| request.active) {
                    self.process.sends[send.index()].ready = self.event;
                }
            }
            Operation::Send { form, .. }
            | Operation::Receive { form, .. }
            | Operation::SendReceive { form, .. }
            | Operation::Collective { form, .. }
            | Operation::Io { form, .. } => self.create(operation, form, outcome),
            Operation::Probe { pattern, blocking, claim } if blocking || outcome.is_some() => {
                self.probe(&pattern, claim, outcome);
            }
            Operation::ReceiveClaimed { claim, form } => {
                let claimed = claim.and_then(|claim| self.requests.remove(&claim)).unwrap_or_default();
                self.hold(claimed.active, form, outcome);
            }
            Operation::Start { ref requests } => requests.iter().for_each(|&request| self.start(request)),
            Operation::Complete { .. } => self.complete(outcome, Phase::End),
            Operation::Peek { .. } => self.complete(outcome, Phase::Notice),
            Operation::Cancel { request } => self.cancel(request),
            Operation::Free { request } => self.free(request),
            Operation::Probe { .. }
            | Operation::Init
            | Operation::Finalize
            | Operation::Abort { .. }
            | Operation::Local
            | Operation::Unmodelled => {}
        }
    }

    fn create(&mut self, operation: &Operation, form: Form, outcome: Option<&Outcome>) {
        let (Form::Persistent(request) | Form::Partitioned(request)) = form else {
            let ops = self.post(operation, self.event, 0);
            return self.hold(ops, form, outcome);
        };
        let count = match (operation, form) {
            (Operation::Collective { collective, .. }, _) => {
                Some(self.persistent_collectives.entry(collective.comm).or_default())
            }
            (&Operation::Send { send: Outgoing { comm, to: Some(to), tag, .. }, .. }, Form::Partitioned(_)) => Some(
                self.partitioned_sends.entry(Pattern { comm, from: Sender::Rank(to), tag: Some(tag) }).or_default(),
            ),
            (Operation::Receive { pattern, .. }, Form::Partitioned(_)) => {
                Some(self.partitioned_receives.entry(*pattern).or_default())
            }
            _ => None,
        };
        let number = count.map_or(0, |count| {
            *count += 1;
            *count
        });
        self.requests.insert(request, Request { persistent: Some((self.event, number)), ..Request::default() });
    }

    fn start(&mut self, request: RequestId) {
        if let Some(&Request { persistent: persistent @ Some((origin, number)), .. }) = self.requests.get(&request) {
            let active = self.post(&self.trace.call(&self.trace.events[origin.index()]).operation, origin, number);
            self.requests.insert(request, Request { persistent, active, ..Request::default() });
        }
    }

    fn cancel(&mut self, request: RequestId) {
        let Some(request) = self.requests.get_mut(&request) else { return };
        request.is_cancelled = true;
        for op in request.active.into_iter().flatten() {
            self.process.cancelled.insert(self.event, op);
            if let Op::Receive(receive) = op {
                self.process.cancels.entry(receive).or_insert(self.event);
            } else if let Op::Send(send) = op {
                self.process.sends[send.index()].is_recalled = true;
            }
        }
    }

    fn free(&mut self, request: RequestId) {
        let cancelled = self.requests.remove(&request).filter(|request| request.is_cancelled && !request.is_told);
        for op in cancelled.into_iter().flat_map(|request| request.active).flatten() {
            if let Op::Receive(receive) = op {
                self.process.receives[receive.index()].channel = None;
                self.process.abandoned.push(receive);
            }
        }
    }

    /// Ends the operations of a blocking call, or keeps those of a nonblocking one under its request.
    fn hold(&mut self, active: Ops, form: Form, outcome: Option<&Outcome>) {
        match (form, outcome) {
            (Form::Nonblocking(request), _) => {
                self.requests.insert(request, Request { active, ..Request::default() });
            }
            (_, Some(&Outcome::Message(envelope))) => self.settle(active, Status::Message(envelope), Phase::End),
            (_, Some(_)) => self.settle(active, Status::Done, Phase::End),
            (_, None) => {}
        }
    }

    fn probe(&mut self, pattern: &Pattern, claim: Option<RequestId>, outcome: Option<&Outcome>) {
        let kind = match outcome {
            Some(Outcome::NotYet) => ReceiveKind::Miss,
            Some(Outcome::Message(_)) if claim.is_some() => ReceiveKind::Claim,
            _ => ReceiveKind::Probe,
        };
        let active = [self.post_receive(pattern, kind, self.event, 0), None];
        if let (Some(claim), Some(&Outcome::Message(envelope))) = (claim, outcome) {
            self.settle(active, Status::Message(envelope), Phase::Notice);
            self.requests.insert(claim, Request { active, ..Request::default() });
        } else {
            self.hold(active, Form::Blocking, outcome);
        }
    }

    fn complete(&mut self, outcome: Option<&Outcome>, phase: Phase) {
        let Some(Outcome::Completed(completions)) = outcome else { return };
        let mut settle = |completion: &Completion| {
            let Some(request) = self.requests.get_mut(&completion.request) else { return };
            request.is_told = true;
            let ops = if phase == Phase::End { std::mem::take(&mut request.active) } else { request.active };
            self.settle(ops, completion.status, phase);
        };
        if completions.is_sorted_by_key(|completion| completion.index) {
            completions.iter().for_each(settle);
        } else {
            let mut sorted = completions.clone();
            sorted.sort_by_key(|completion| completion.index);
            sorted.iter().for_each(&mut settle);
        }
    }

    /// `number` tells partitioned requests and persistent collectives from others on the same route.
    fn post(&mut self, operation: &Operation, origin: EventId, number: u32) -> Ops {
        let Operands { send, pattern, collective, io, .. } = Operands::of(operation);
        let send = send.and_then(|send| self.post_send(send, origin, number));
        let receive = pattern.and_then(|pattern| self.post_receive(pattern, ReceiveKind::Receive, origin, number));
        let part = collective
            .filter(|_| self.stays(2, |id| Op::Part(PartId::new(id))))
            .map(|it| self.post_part(it.comm, origin, number));
        let transfer = io.map(|_| {
            self.process.transfers.push(self.span(origin));
            self.posted(Op::Io(self.process.transfers.len() as u32 - 1))
        });
        [send.or(part).or(transfer), receive]
    }

    fn post_send(&mut self, send: &Outgoing, origin: EventId, partition: u32) -> Option<Op> {
        let (span, channel) =
            (self.span(origin), Channel { comm: send.comm, peer: send.to?, tag: send.tag, partition });
        self.stays(0, |id| Op::Send(SendId::new(id))).then_some(())?;
        let channel =
            remembered(&mut self.routes[span.call as usize].outlet, partition, || self.process.outlets.intern(channel));
        self.process.sends.push(Send { span, channel, ordinal: 0, ready: span.post, void: false, is_recalled: false });
        Some(self.posted(Op::Send(SendId::new(self.process.sends.len() - 1))))
    }

    fn post_receive(&mut self, pattern: &Pattern, kind: ReceiveKind, origin: EventId, partition: u32) -> Option<Op> {
        let span = self.span(origin);
        // Without a wildcard, a receive takes its turn on the channel even if it never completes, unless it is cancelled.
        let channel = match (pattern.from, pattern.tag) {
            (Sender::Nobody, _) => return None,
            _ if !self.stays(1, |id| Op::Receive(ReceiveId::new(id))) => return None,
            (Sender::Rank(peer), Some(tag)) if kind == ReceiveKind::Receive => {
                let intern = || self.process.inlets.intern(Channel { comm: pattern.comm, peer, tag, partition });
                Some(remembered(&mut self.routes[span.call as usize].inlet, partition, intern))
            }
            _ => None,
        };
        self.process.receives.push(Receive { span, kind, channel, ordinal: 0, bytes: 0 });
        Some(self.posted(Op::Receive(ReceiveId::new(self.process.receives.len() - 1))))
    }

    fn post_part(&mut self, comm: CommId, origin: EventId, persistent: u32) -> Op {
        let (span, id) = (self.span(origin), PartId::new(self.process.parts.len()));
        let all = &mut self.process.series;
        let series = remembered(&mut self.routes[span.call as usize].series, persistent, || {
            *self.series.entry((comm, persistent)).or_insert_with(|| {
                all.push(OwnSeries { comm, persistent, parts: Vec::new(), group_rank: None });
                all.len() as u32 - 1
            })
        });
        let parts = &mut all[series as usize].parts;
        self.process.parts.push(Part { span, series, ordinal: parts.len() as u32 });
        parts.push(id);
        self.posted(Op::Part(id))
    }

    #[inline(always)]
    fn stays(&mut self, kind: usize, op: impl FnOnce(usize) -> Op) -> bool {
        self.only.as_mut().is_none_or(|(only, next)| {
            next[kind] += 1;
            only.contains(&op(next[kind] - 1))
        })
    }

    fn span(&self, origin: EventId) -> Span {
        Span { origin, call: self.trace.events[origin.index()].call, post: self.event, end: None }
    }

    fn posted(&mut self, op: Op) -> Op {
        self.process.acts.push(Act::new(Phase::Post, op));
        op
    }

    #[inline]
    fn settle(&mut self, ops: Ops, status: Status, phase: Phase) {
        let void = matches!(status, Status::Cancelled | Status::Error);
        for op in ops.into_iter().flatten() {
            let process = &mut self.process;
            process.acts.push(Act::new(phase, op));
            let span = match op {
                Op::Send(id) => {
                    process.sends[id.index()].void = void;
                    &mut process.sends[id.index()].span
                }
                Op::Receive(id) => {
                    let receive = &mut process.receives[id.index()];
                    if let Status::Message(envelope) = status {
                        let origin = &self.trace.calls[receive.span.call as usize];
                        receive.bytes = envelope.bytes;
                        if let (None, Some(pattern)) = (receive.channel, pattern_of(&origin.operation)) {
                            let channel =
                                Channel { comm: pattern.comm, peer: envelope.from, tag: envelope.tag, partition: 0 };
                            receive.channel = Some(process.inlets.intern(channel));
                        }
                    } else if void && receive.kind == ReceiveKind::Receive {
                        (receive.kind, receive.channel) = (ReceiveKind::Void, None);
                    }
                    &mut receive.span
                }
                Op::Part(id) => &mut process.parts[id.index()].span,
                Op::Io(index) => &mut process.transfers[index as usize],
                Op::Access(id) => {
                    self.windows.end_request(process, id, self.event);
                    &mut process.accesses[id.index()].span
                }
                Op::Epoch(id) => &mut process.epochs[id.index()].span,
            };
            if phase == Phase::End {
                span.end = Some(self.event);
            }
        }
    }
}

/// Requests that are told apart by a `number` may share their call, so theirs are looked up each time.
#[inline]
fn remembered<T: Copy>(known: &mut Option<T>, number: u32, look_up: impl FnOnce() -> T) -> T {
    if number == 0 { *known.get_or_insert_with(look_up) } else { look_up() }
}
