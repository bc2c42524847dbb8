//! The open windows, and the accesses to them that are yet to be completed.

use super::Comm;
use crate::mpi::Handle;
use racetrace_trace::{CommId, Rank, Region, RequestId, SiteId, ThreadId};
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::Arc;

/// So many origin buffers of each site are watched, and then one whenever the count has doubled.
const WATCHED_AT_FIRST: u32 = 16;

/// An access whose buffers are looked at when it completes.
#[derive(Clone, Copy)]
pub struct Watched {
    /// Among the rank's accesses.
    pub number: u32,
    pub thread: ThreadId,
    /// Where the one number that it fetches goes.
    pub result: Option<Region>,
    /// With its hash.
    pub origin: Option<(Region, u64)>,
    /// Another thread has flushed it, so the program may be using its buffers again.
    pub may_be_over: bool,
}

#[derive(Default)]
pub struct WindowTable {
    /// With this rank's memory in it.
    open: FxHashMap<Handle, (Arc<Comm>, Range<u64>)>,
    accesses: u32,
    per_site: FxHashMap<SiteId, u32>,
    /// It has an entry for each window and target with an access under way.
    pending: FxHashMap<(CommId, Rank), Vec<Watched>>,
    /// Those that have a request, each with its window and target.
    requests: FxHashMap<RequestId, ((CommId, Rank), Watched)>,
}

impl WindowTable {
    #[inline(always)]
    pub fn is_in_use(&self) -> bool {
        !self.open.is_empty()
    }

    pub fn bind(&mut self, handle: Handle, members: Arc<Comm>, memory: Range<u64>) {
        self.open.insert(handle, (members, memory));
    }

    pub fn unbind(&mut self, handle: Handle) -> Option<(Arc<Comm>, Range<u64>)> {
        self.open.remove(&handle)
    }

    pub fn members(&self, handle: Handle) -> Option<Arc<Comm>> {
        self.open.get(&handle).map(|window| window.0.clone())
    }

    /// Whether an access may be using this memory.
    pub fn may_use(&self, region: &Region) -> bool {
        let (start, end) = (region.start as u64, (region.start as u64).saturating_add(region.bytes));
        !self.pending.is_empty() || self.open.values().any(|(_, memory)| start < memory.end && memory.start < end)
    }

    pub fn next_number(&mut self) -> u32 {
        self.accesses = self.accesses.wrapping_add(1);
        self.accesses.wrapping_sub(1)
    }

    pub fn is_sampled(&mut self, site: SiteId) -> bool {
        let count = self.per_site.entry(site).or_default();
        *count = count.saturating_add(1);
        *count <= WATCHED_AT_FIRST || count.is_power_of_two()
    }

    pub fn add(&mut self, key: (CommId, Rank), request: Option<RequestId>, access: Watched) {
        let (pending, has_buffers) =
            (self.pending.entry(key).or_default(), access.result.is_some() || access.origin.is_some());
        match request.filter(|_| has_buffers) {
            Some(request) => drop(self.requests.insert(request, (key, access))),
            None => pending.extend(has_buffers.then_some(access)),
        }
    }

    pub fn take_request(&mut self, request: RequestId) -> Option<Watched> {
        self.requests.remove(&request).map(|(_, access)| access).filter(|access| !access.may_be_over)
    }

    /// Those that a call of `thread` is about to complete. A flush may overlook an access that another thread is
    /// just making, so that stays until its own thread flushes it or its epoch ends.
    pub fn take(&mut self, window: CommId, target: Option<Rank>, thread: ThreadId, ends_epoch: bool) -> Vec<Watched> {
        let is_meant = |key: &(CommId, Rank)| key.0 == window && target.is_none_or(|target| target == key.1);
        let keys = match target {
            Some(target) => vec![(window, target)],
            None => self.pending.keys().copied().filter(is_meant).collect(),
        };
        let with_requests = self.requests.extract_if(|_, (key, _)| is_meant(key)).map(|(_, (_, access))| access);
        let mut taken = Vec::from_iter(with_requests.filter(|access| access.thread == thread));
        for key in keys {
            let mut others = self.pending.remove(&key).unwrap_or_default();
            taken.extend(others.extract_if(.., |access| access.thread == thread || ends_epoch && !access.may_be_over));
            if !ends_epoch && !others.is_empty() {
                others.iter_mut().for_each(|access| access.may_be_over = true);
                self.pending.insert(key, others);
            }
        }
        taken
    }
}
