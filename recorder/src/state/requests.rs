//! Gives requests and claimed messages ids of our own.
//!
//! A handle does not identify a request: operations that complete at once share one, and another
//! thread may be given a handle again before the call that freed it has told us so. So a handle
//! leads to a queue, from which a call takes the request that was stored at the same address, or
//! else the oldest that no call in progress holds.

use super::CommRef;
use crate::mpi::{Handle, Word};
use racetrace_trace::{Completion, Rank, RequestId, Tag};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// What a receive's arguments say of its message. The status tells the rest.
#[derive(Clone)]
pub struct Expected {
    pub from: ExpectedSender,
    pub tag: Option<Tag>,
    pub bytes: Option<u64>,
}

#[derive(Clone)]
pub enum ExpectedSender {
    Rank(Rank),
    /// A wildcard, whose status names a rank of this communicator.
    AnyOf(CommRef),
}

#[derive(Clone, Default)]
pub struct RequestState {
    /// `None` unless it receives a message.
    pub expected: Option<Expected>,
    pub persistent: bool,
    /// Started and not yet completed.
    pub active: bool,
    pub cancelling: bool,
}

#[derive(Default)]
struct RequestSlot {
    request: RequestState,
    /// The handle, and the address at which the program received it.
    bound: Option<(Handle, Word)>,
    /// The handle's place in `queues`, while it is bound.
    queue: usize,
    held: bool,
    /// Whether another request with its handle was stored at its address too, as in a variable of a language binding.
    shares_address: bool,
    /// Its place in the standing array, or in an earlier one.
    place: Option<u32>,
    older: Option<RequestId>,
    newer: Option<RequestId>,
}

#[derive(Clone, Copy, Default)]
struct HandleQueue {
    oldest: Option<RequestId>,
    newest: Option<RequestId>,
}

/// Libraries give the same handles out again, so empty queues are kept, up to about this many.
const SPARE_QUEUES: usize = 1 << 12;

#[derive(Default)]
pub struct RequestTable {
    slots: Vec<RequestSlot>,
    /// The lowest goes first, so that a loop's ids do not depend on the order of its completions.
    free: BinaryHeap<Reverse<RequestId>>,
    queues: Vec<HandleQueue>,
    by_handle: FxHashMap<Handle, usize>,
    /// The entry of `by_handle` that was last bound to.
    latest: Option<(Handle, usize)>,
    /// The requests that joined a queue behind another.
    by_address: FxHashMap<Word, RequestId>,
    /// For the call that is taking hold: the last request that it took in turn from each queue.
    cursors: Vec<(Handle, RequestId)>,
    /// The queues from which that call took a request that its address did not tell.
    guessed: Vec<usize>,
    claims: FxHashMap<Handle, RequestId>,
    /// The places of the requests that have ended since the standing array was last read.
    pub vacated: Vec<u32>,
}

impl RequestTable {
    #[inline(always)]
    pub fn reserve(&mut self) -> RequestId {
        self.free.pop().map(|Reverse(id)| id).unwrap_or_else(|| {
            self.slots.push(RequestSlot::default());
            RequestId(self.slots.len() as u32 - 1)
        })
    }

    #[inline(always)]
    pub fn get(&mut self, id: RequestId) -> &mut RequestState {
        &mut self.slot(id).request
    }

    #[inline(always)]
    pub fn handle(&mut self, id: RequestId) -> Option<Handle> {
        self.slot(id).bound.map(|(handle, _)| handle)
    }

    /// Ties a reserved id to the handle that MPI stored at `address`.
    #[inline(always)]
    pub fn bind(&mut self, id: RequestId, handle: Handle, address: Word) {
        if self.slot(id).bound.is_some() {
            self.unbind(id);
        }
        let queue = self.queue(handle).unwrap_or_else(|| self.add_queue(handle));
        self.latest = Some((handle, queue));
        let older = self.queues[queue].newest.replace(id);
        let slot = self.slot(id);
        (slot.bound, slot.queue, slot.older, slot.shares_address) = (Some((handle, address)), queue, older, false);
        match older {
            None => self.queues[queue].oldest = Some(id),
            Some(older) => self.line_up(id, older, address),
        }
    }

    #[inline(never)]
    fn line_up(&mut self, id: RequestId, older: RequestId, address: Word) {
        self.slot(older).newer = Some(id);
        let (bound, oldest) = (self.slot(id).bound, self.queues[self.slots[id.index()].queue].oldest);
        for other in self.by_address.insert(address, id).into_iter().chain(oldest).filter(|&other| other != id) {
            if self.slot(other).bound == bound {
                (self.slot(other).shares_address, self.slot(id).shares_address) = (true, true);
            }
        }
    }

    #[inline(always)]
    fn queue(&self, handle: Handle) -> Option<usize> {
        match self.latest {
            Some((latest, queue)) if latest == handle => Some(queue),
            _ => self.by_handle.get(&handle).copied(),
        }
    }

    #[cold]
    fn add_queue(&mut self, handle: Handle) -> usize {
        if self.queues.len() >= 2 * self.slots.len() + SPARE_QUEUES {
            let old = std::mem::take(&mut self.queues);
            self.by_handle.clear();
            for slot in &mut self.slots {
                let Some((handle, _)) = slot.bound else { continue };
                slot.queue = *self.by_handle.entry(handle).or_insert_with(|| {
                    self.queues.push(old[slot.queue]);
                    self.queues.len() - 1
                });
            }
        }
        self.by_handle.insert(handle, self.queues.len());
        self.queues.push(HandleQueue::default());
        self.queues.len() - 1
    }

    /// Begins a call's series of [`hold`](Self::hold).
    #[inline(always)]
    pub fn start_holding(&mut self) {
        self.cursors.clear();
        self.guessed.clear();
    }

    /// The request that the program means by `handle` at `address`. No other call gets it until
    /// it is let go or released.
    #[inline(always)]
    pub fn hold(&mut self, handle: Handle, address: Word) -> Option<RequestId> {
        let HandleQueue { oldest, newest } = self.queues[self.queue(handle)?];
        let id = if oldest == newest { oldest? } else { self.choose(handle, address, oldest?)? };
        (!std::mem::replace(&mut self.slot(id).held, true)).then_some(id)
    }

    #[inline(never)]
    fn choose(&mut self, handle: Handle, address: Word, oldest: RequestId) -> Option<RequestId> {
        let id = self.likeliest(handle, address, oldest)?;
        let RequestSlot { bound, shares_address, queue, .. } = *self.slot(id);
        if (bound != Some((handle, address)) || shares_address) && !self.guessed.contains(&queue) {
            self.guessed.push(queue);
        }
        Some(id)
    }

    /// Whether the last call that took hold had to guess among more requests than it has completed.
    #[inline(always)]
    pub fn may_be_others(&self, completions: &[Completion]) -> bool {
        self.guessed.iter().any(|&queue| {
            let completed = completions.iter().filter(|it| self.slots[it.request.index()].queue == queue).count();
            completed > 0 && self.members(queue).nth(completed).is_some()
        })
    }

    /// All that the call may have meant.
    pub fn candidates(&self) -> impl Iterator<Item = RequestId> {
        self.guessed.iter().flat_map(|&queue| self.members(queue))
    }

    fn members(&self, queue: usize) -> impl Iterator<Item = RequestId> {
        std::iter::successors(self.queues.get(queue).and_then(|it| it.oldest), |id| self.slots[id.index()].newer)
    }

    fn likeliest(&mut self, handle: Handle, address: Word, oldest: RequestId) -> Option<RequestId> {
        if let Some(&id) = self.by_address.get(&address)
            && self.slot(id).bound == Some((handle, address))
            && !self.slot(id).held
        {
            return Some(id);
        }
        let cursor = self.cursors.iter().position(|&(queue, _)| queue == handle);
        let mut id = cursor.map_or(oldest, |place| self.cursors.swap_remove(place).1);
        while self.slot(id).held {
            id = self.slot(id).newer?;
        }
        self.cursors.push((handle, id));
        Some(id)
    }

    /// As [`hold`](Self::hold), for a call that may be made while another thread waits on the request.
    pub fn find(&mut self, handle: Handle, address: Word) -> Option<RequestId> {
        self.start_holding();
        let unheld = self.hold(handle, address).inspect(|&id| self.let_go(id));
        unheld.or_else(|| self.queues[self.queue(handle)?].newest)
    }

    #[inline(always)]
    pub fn let_go(&mut self, id: RequestId) {
        self.slot(id).held = false;
    }

    /// Ends a request or a claim, or gives back an id that was not used.
    #[inline(always)]
    pub fn release(&mut self, id: RequestId) {
        self.unbind(id);
        let slot = self.slot(id);
        (slot.request, slot.held) = (RequestState::default(), false);
        if let Some(place) = slot.place.take() {
            self.vacated.push(place);
        }
        self.free.push(Reverse(id));
    }

    pub fn place(&mut self, id: RequestId, place: Option<u32>) {
        self.slot(id).place = place;
    }

    /// The request with this handle, if it has one alone, and that is not persistent.
    pub fn only_one(&self, handle: Handle) -> Option<RequestId> {
        let HandleQueue { oldest, newest } = self.queues[self.queue(handle)?];
        oldest.filter(|id| oldest == newest && !self.slots[id.index()].request.persistent)
    }

    /// Whether the last call that took hold was sure of each request.
    pub fn was_sure(&self) -> bool {
        self.guessed.is_empty()
    }

    pub fn bind_claim(&mut self, id: RequestId, message: Handle) {
        self.claims.insert(message, id);
    }

    pub fn take_claim(&mut self, message: Handle) -> Option<RequestId> {
        self.claims.remove(&message)
    }

    #[inline(always)]
    fn unbind(&mut self, id: RequestId) {
        let slot = self.slot(id);
        let Some((_, address)) = slot.bound.take() else { return };
        let (queue, older, newer) = (slot.queue, slot.older.take(), slot.newer.take());
        match older {
            None => self.queues[queue].oldest = newer,
            Some(older) => self.slot(older).newer = newer,
        }
        match newer {
            None => self.queues[queue].newest = older,
            Some(newer) => self.slot(newer).older = older,
        }
        if !self.by_address.is_empty() {
            self.forget_address(id, address);
        }
    }

    #[inline(never)]
    fn forget_address(&mut self, id: RequestId, address: Word) {
        if self.by_address.get(&address) == Some(&id) {
            self.by_address.remove(&address);
        }
    }

    #[inline(always)]
    fn slot(&mut self, id: RequestId) -> &mut RequestSlot {
        &mut self.slots[id.0 as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    /// The obvious form: all live requests in the order of their making.
    #[derive(Default)]
    struct Listed(Vec<(RequestId, Handle, Word)>);

    impl Listed {
        fn take(&mut self, handle: Handle, address: Word) -> Option<RequestId> {
            let same_place = self.0.iter().position(|&(_, own, place)| (own, place) == (handle, address));
            let position = same_place.or_else(|| self.0.iter().position(|&(_, own, _)| own == handle))?;
            Some(self.0.remove(position).0)
        }
    }

    #[test]
    fn live_requests_outlast_the_clearing_of_empty_queues() {
        let mut requests = RequestTable::default();
        let mut post = |handle, keep: bool| {
            let id = requests.reserve();
            requests.bind(id, Handle(handle), 0);
            if !keep {
                requests.release(id);
            }
            id
        };
        post(1, false);
        let kept = [post(0, true), post(0, true)];
        for handle in 1..3 * SPARE_QUEUES {
            post(handle, false);
        }
        assert!(requests.queues.len() < 2 * SPARE_QUEUES);
        assert_eq!([(); 2].map(|()| requests.hold(Handle(0), 8)), kept.map(Some));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        /// Each round posts on a few shared handles, and then completes some in one call: in place, or through a copy.
        #[test]
        fn a_shared_handle_means_the_request_at_its_address_and_else_the_oldest(
            rounds in prop::collection::vec(
                (prop::collection::vec(0..3_usize, 0..6), prop::collection::vec((0..3_usize, 0..40_usize), 0..6)),
                0..12,
            ),
        ) {
            let (mut requests, mut listed, mut address) = (RequestTable::default(), Listed::default(), 0);
            for (posts, completions) in rounds {
                for handle in posts {
                    let id = requests.reserve();
                    let lowest = (0..).map(RequestId).find(|&id| listed.0.iter().all(|live| live.0 != id));
                    prop_assert_eq!(Some(id), lowest);
                    address += 1;
                    requests.bind(id, Handle(handle), address);
                    listed.0.push((id, Handle(handle), address));
                }
                requests.start_holding();
                let mut held = Vec::new();
                for (handle, address) in completions {
                    let id = requests.hold(Handle(handle), address);
                    prop_assert_eq!(id, listed.take(Handle(handle), address));
                    held.extend(id);
                }
                held.into_iter().for_each(|id| requests.release(id));
            }
        }
    }
}
