//! Follows a rank's calls, so that it can give a [`Checkpoint`] at any point.

use crate::{
    Call, Checkpoint, CommId, Communicator, Completion, Envelope, Form, Mark, Operation, Outcome, Outgoing, Rank,
    RequestId, Requests, Route, Sender, SiteId, Status, ThreadId,
};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Ledger {
    counts: Counts,
    collectives: FxHashMap<CommId, u64>,
    /// What a collective on each communicator adds to the balance.
    weights: FxHashMap<CommId, u64>,
    requests: FxHashMap<RequestId, Live>,
    /// How many of them are active.
    active: usize,
    made: u64,
    arrays: FxHashMap<(SiteId, ThreadId), Vec<Option<RequestId>>>,
    marks: Vec<Mark>,
}

#[derive(Default)]
struct Counts {
    /// Of sends, and of receives.
    routes: [FxHashMap<Route, u64>; 2],
    most_routes: usize,
    lacks_routes: bool,
    has_synchronous_sends: bool,
    rank: u32,
    balance: u64,
}

struct Live {
    call: Call,
    /// When it was made and when it was started, by the count of such events.
    made: u64,
    started: Option<u64>,
    is_cancelled: bool,
    /// What a look at its status has shown since it was started.
    seen: Option<Status>,
}

const SENT: usize = 0;
const RECEIVED: usize = 1;

impl Ledger {
    /// It counts the messages of so many routes in each direction.
    pub fn new(rank: Rank, most_routes: usize) -> Self {
        Self { counts: Counts { most_routes, rank: rank.0, ..Counts::default() }, ..Self::default() }
    }

    /// Goes on from the counts of `earlier`.
    pub fn count_from(&mut self, earlier: &Checkpoint) {
        self.counts.routes = [&earlier.sent, &earlier.received].map(|counts| counts.iter().copied().collect());
        self.counts.lacks_routes = earlier.lacks_routes;
        self.counts.has_synchronous_sends = earlier.has_synchronous_sends;
        self.collectives = earlier.collectives.iter().copied().collect();
    }

    pub fn has_active_requests(&self) -> bool {
        self.active > 0
    }

    /// Has the collectives on this communicator count in the balance.
    pub fn weigh(&mut self, Communicator { id, local, remote }: &Communicator) {
        let leader = local.iter().next().into_iter().chain(remote.iter().next()).min();
        self.weigh_members(*id, leader, local.iter().chain(remote.iter()));
    }

    pub fn weigh_world(&mut self, size: u32) {
        self.weigh_members(CommId::WORLD, Some(Rank(0)), (0..size).map(Rank));
    }

    /// The leader's weight cancels those of the others.
    fn weigh_members(&mut self, comm: CommId, leader: Option<Rank>, members: impl Iterator<Item = Rank>) {
        let (own, weight) = (Rank(self.counts.rank), |rank: Rank| hash([comm.0, rank.0.into(), u64::MAX]));
        let others = || members.filter(|&it| it != own).map(weight).fold(0, u64::wrapping_add);
        self.weights.insert(comm, if leader == Some(own) { others().wrapping_neg() } else { weight(own) });
    }

    /// A hash whose sum over all ranks is zero when each message that was sent has been received, and the members of
    /// each communicator have made equally many collectives.
    pub fn balance(&self) -> u64 {
        self.counts.balance
    }

    /// Takes in a call that has returned.
    #[inline]
    pub fn call(&mut self, thread: ThreadId, call: &Call, outcome: &Outcome) {
        let status = match *outcome {
            Outcome::Error | Outcome::NotYet => return,
            Outcome::Message(envelope) => Status::Message(envelope),
            Outcome::Done | Outcome::Completed(_) => Status::Done,
        };
        match call.operation {
            Operation::Send { form, .. }
            | Operation::Receive { form, .. }
            | Operation::SendReceive { form, .. }
            | Operation::Io { form, .. }
            | Operation::Access { form, .. } => self.make(call, form, status),
            Operation::Collective { ref collective, form } => {
                if matches!(form, Form::Blocking | Form::Nonblocking(_)) {
                    *self.collectives.entry(collective.comm).or_default() += 1;
                    let weight = self.weights.get(&collective.comm).copied().unwrap_or(0);
                    self.counts.balance = self.counts.balance.wrapping_add(weight);
                }
                self.make(call, form, status);
            }
            Operation::Probe { pattern, claim: Some(claim), .. } => {
                self.counts.receive(pattern.comm, status);
                self.make(&Call::new(call.site, Operation::Local), Form::Nonblocking(claim), status);
            }
            Operation::ReceiveClaimed { claim, form } => {
                claim.into_iter().for_each(|claim| self.free(claim));
                self.make(call, form, status);
            }
            Operation::Start { ref requests } => requests.iter().for_each(|&request| self.start(request)),
            Operation::Complete { quorum, ref requests, .. } | Operation::Peek { quorum, ref requests } => {
                if quorum != crate::Quorum::All {
                    self.remember_array((call.site, thread), requests);
                }
                let Outcome::Completed(completions) = outcome else { return };
                for &Completion { request, status, .. } in completions {
                    match call.operation {
                        Operation::Complete { .. } => self.end(request, status),
                        _ => self.requests.get_mut(&request).into_iter().for_each(|it| it.seen = Some(status)),
                    }
                }
            }
            Operation::Cancel { request } => {
                self.requests.get_mut(&request).into_iter().for_each(|it| it.is_cancelled = true)
            }
            Operation::Free { request } => self.free(request),
            Operation::Probe { .. }
            | Operation::Init
            | Operation::Finalize
            | Operation::Abort { .. }
            | Operation::Synchronise { .. }
            | Operation::Ready { .. }
            | Operation::Local
            | Operation::Unmodelled => {}
        }
    }

    pub fn mark(&mut self, thread: ThreadId, mark: Mark) {
        /// Marks that are never ended must not fill the memory.
        const MOST_OPEN: usize = 256;
        match mark {
            _ if thread != ThreadId(0) => {}
            Mark::End => {
                self.marks.truncate(self.marks.iter().rposition(|it| matches!(it, Mark::Begin(_))).unwrap_or(0))
            }
            Mark::Begin(_) => self.marks.extend((self.marks.len() < MOST_OPEN).then_some(mark)),
            Mark::Step(_) => {
                self.marks.retain(|it| matches!(it, Mark::Begin(_)));
                self.marks.push(mark);
            }
        }
    }

    /// Collectives that are under way are left out, since they have been counted.
    pub fn checkpoint(&self) -> Checkpoint {
        let mut live = Vec::new();
        for (&request, Live { call, made, started, .. }) in &self.requests {
            if matches!(
                call.operation,
                Operation::Send { .. } | Operation::Receive { .. } | Operation::SendReceive { .. }
            ) {
                live.push((*made, call.clone()));
                let start = Call::new(call.site, Operation::Start { requests: vec![request] });
                live.extend(started.filter(|started| started != made).map(|started| (started, start)));
            }
        }
        live.sort_by_key(|&(order, _)| order);
        let [sent, received] =
            self.counts.routes.each_ref().map(|it| it.iter().map(|(&route, &count)| (route, count)).collect());
        Checkpoint {
            sent,
            received,
            collectives: self.collectives.iter().map(|(&comm, &count)| (comm, count)).collect(),
            lacks_routes: self.counts.lacks_routes,
            has_synchronous_sends: self.counts.has_synchronous_sends,
            live: live.into_iter().map(|(_, call)| call).collect(),
            arrays: self.arrays.iter().map(|(&(site, thread), array)| (site, thread, array.clone())).collect(),
            marks: self.marks.clone(),
        }
    }

    #[inline]
    fn make(&mut self, call: &Call, form: Form, status: Status) {
        let (Form::Nonblocking(request) | Form::Persistent(request) | Form::Partitioned(request)) = form else {
            return self.counts.end(&call.operation, status);
        };
        self.made += 1;
        let started = matches!(form, Form::Nonblocking(_)).then_some(self.made);
        let former = self
            .requests
            .insert(request, Live { call: call.clone(), made: self.made, started, is_cancelled: false, seen: None });
        self.active += usize::from(started.is_some());
        self.active -= usize::from(former.is_some_and(|it| it.started.is_some()));
    }

    fn start(&mut self, request: RequestId) {
        self.made += 1;
        let was_idle = self.requests.get_mut(&request).is_some_and(|it| it.started.replace(self.made).is_none());
        self.active += usize::from(was_idle);
    }

    #[inline]
    fn end(&mut self, request: RequestId, status: Status) {
        let Some(live) = self.requests.get_mut(&request) else { return };
        let Some(started) = live.started.take() else { return };
        (self.active, live.is_cancelled, live.seen) = (self.active - 1, false, None);
        self.counts.end(&live.call.operation, status);
        if started == live.made {
            self.requests.remove(&request);
        }
    }

    fn free(&mut self, request: RequestId) {
        let live = self.requests.get(&request).filter(|it| it.started.is_some());
        let status = live.map_or(Some(Status::Done), Live::status_if_freed);
        // When a freed receive takes its message is never told, so it stays active.
        let is_lost = live.is_some_and(|it| matches!(it.call.operation, Operation::Receive { .. }));
        if status.is_none() {
            (self.counts.routes[RECEIVED], self.counts.lacks_routes) = (FxHashMap::default(), true);
        }
        self.end(request, status.unwrap_or(Status::Done));
        self.requests.remove(&request);
        self.active += usize::from(is_lost);
    }

    fn remember_array(&mut self, key: (SiteId, ThreadId), requests: &Requests) {
        requests.apply_to(self.arrays.entry(key).or_default());
    }
}

impl Live {
    /// `None` if it is unknown which message a receive takes.
    fn status_if_freed(&self) -> Option<Status> {
        let Operation::Receive { pattern, .. } = self.call.operation else { return self.seen.or(Some(Status::Done)) };
        self.seen.or(match (pattern.from, pattern.tag) {
            (Sender::Nobody, _) => Some(Status::Done),
            (Sender::Rank(from), Some(tag)) if !self.is_cancelled => {
                Some(Status::Message(Envelope { from, tag, bytes: 0 }))
            }
            (Sender::Rank(_) | Sender::Any, _) => None,
        })
    }
}

fn hash(words: [u64; 3]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(words.map(u64::to_le_bytes).as_flattened())
}

impl Counts {
    #[inline]
    fn end(&mut self, operation: &Operation, status: Status) {
        if let Operation::Send { send, .. } | Operation::SendReceive { send, .. } = operation
            && let &Outgoing { comm, to: Some(peer), tag, .. } = send
            && !matches!(status, Status::Cancelled | Status::Error)
        {
            self.has_synchronous_sends |= send.mode == crate::SendMode::Synchronous;
            self.add(SENT, Route { comm, peer, tag });
        }
        if let Operation::Receive { pattern, .. } | Operation::SendReceive { pattern, .. } = operation {
            self.receive(pattern.comm, status);
        }
    }

    #[inline]
    fn receive(&mut self, comm: CommId, status: Status) {
        if let Status::Message(envelope) = status {
            self.add(RECEIVED, Route { comm, peer: envelope.from, tag: envelope.tag });
        }
    }

    #[inline]
    fn add(&mut self, side: usize, route: Route) {
        let (from, to) = if side == SENT { (self.rank, route.peer.0) } else { (route.peer.0, self.rank) };
        let hash = hash([route.comm.0, u64::from(from) << 32 | u64::from(to), route.tag.0.into()]);
        self.balance = self.balance.wrapping_add(if side == SENT { hash } else { hash.wrapping_neg() });
        let routes = &mut self.routes[side];
        if routes.len() < self.most_routes && !self.lacks_routes || routes.contains_key(&route) {
            *routes.entry(route).or_default() += 1;
        } else {
            self.lacks_routes = true;
        }
    }
}

impl Requests {
    /// Makes `base`, the last array at the call's site, this one.
    pub fn apply_to(&self, base: &mut Vec<Option<RequestId>>) {
        match self {
            Self::Listed(array) => base.clone_from(array),
            Self::Edited(edits) => {
                edits.iter().for_each(|&(place, id)| base.get_mut(place as usize).into_iter().for_each(|it| *it = id))
            }
        }
    }
}
