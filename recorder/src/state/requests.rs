//! Gives requests and claimed messages ids of our own.
//!
//! A handle does not identify a request: operations that complete at once share one, and another
//! thread may be given a handle again before the call that freed it has told us so. So a handle
//! leads to a queue, from which a call takes the request that was stored at the same address, or
//! else the oldest that no call in progress holds.

use super::CommRef;
use crate::mpi::{Handle, Word};
use racetrace_trace::{Rank, RequestId, Tag};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::hash_map::Entry;

/// What a receive's arguments say of its message. The status tells the rest.
#[derive(Clone)]
pub struct Expected {
    /// The sender, or for a wildcard the communicator that its status refers to.
    pub from: Result<Rank, CommRef>,
    pub tag: Option<Tag>,
    pub bytes: Option<u64>,
}

#[derive(Clone, Default)]
pub struct Request {
    /// `None` unless it receives a message.
    pub expected: Option<Expected>,
    pub persistent: bool,
    /// Started and not yet completed.
    pub active: bool,
    pub cancelling: bool,
}

#[derive(Default)]
struct Slot {
    request: Request,
    /// The handle, and the address at which the program received it.
    bound: Option<(Handle, Word)>,
    held: bool,
    older: Option<RequestId>,
    newer: Option<RequestId>,
}

struct Queue {
    oldest: RequestId,
    newest: RequestId,
}

#[derive(Default)]
pub struct Requests {
    slots: Vec<Slot>,
    /// The lowest goes first, so that a loop's ids do not depend on the order of its completions.
    free: BinaryHeap<Reverse<RequestId>>,
    queues: FxHashMap<Handle, Queue>,
    /// The requests that joined a queue behind another.
    by_address: FxHashMap<Word, RequestId>,
    /// For the call that is taking hold: the last request that it took in turn from each queue.
    cursors: Vec<(Handle, RequestId)>,
    claims: FxHashMap<Handle, RequestId>,
}

impl Requests {
    #[inline]
    pub fn reserve(&mut self) -> RequestId {
        self.free.pop().map(|Reverse(id)| id).unwrap_or_else(|| {
            self.slots.push(Slot::default());
            RequestId(self.slots.len() as u32 - 1)
        })
    }

    #[inline]
    pub fn get(&mut self, id: RequestId) -> &mut Request {
        &mut self.slot(id).request
    }

    #[inline]
    pub fn handle(&mut self, id: RequestId) -> Option<Handle> {
        self.slot(id).bound.map(|(handle, _)| handle)
    }

    /// Ties a reserved id to the handle that MPI stored at `address`.
    #[inline]
    pub fn bind(&mut self, id: RequestId, handle: Handle, address: Word) {
        self.unbind(id);
        self.slot(id).bound = Some((handle, address));
        match self.queues.entry(handle) {
            Entry::Vacant(entry) => {
                entry.insert(Queue { oldest: id, newest: id });
            }
            Entry::Occupied(mut entry) => {
                let older = std::mem::replace(&mut entry.get_mut().newest, id);
                self.slot(older).newer = Some(id);
                self.slot(id).older = Some(older);
                self.by_address.insert(address, id);
            }
        }
    }

    /// Begins a call's series of [`hold`](Self::hold).
    #[inline]
    pub fn start_holding(&mut self) {
        self.cursors.clear();
    }

    /// The request that the program means by `handle` at `address`. No other call gets it until
    /// it is let go or released.
    #[inline]
    pub fn hold(&mut self, handle: Handle, address: Word) -> Option<RequestId> {
        let &Queue { oldest, newest } = self.queues.get(&handle)?;
        let id = if oldest == newest { oldest } else { self.choose(handle, address, oldest)? };
        (!std::mem::replace(&mut self.slot(id).held, true)).then_some(id)
    }

    fn choose(&mut self, handle: Handle, address: Word, oldest: RequestId) -> Option<RequestId> {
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
        unheld.or_else(|| Some(self.queues.get(&handle)?.newest))
    }

    #[inline]
    pub fn let_go(&mut self, id: RequestId) {
        self.slot(id).held = false;
    }

    /// Ends a request or a claim, or gives back an id that was not used.
    #[inline]
    pub fn release(&mut self, id: RequestId) {
        self.unbind(id);
        *self.slot(id) = Slot::default();
        self.free.push(Reverse(id));
    }

    pub fn bind_claim(&mut self, id: RequestId, message: Handle) {
        self.claims.insert(message, id);
    }

    pub fn take_claim(&mut self, message: Handle) -> Option<RequestId> {
        self.claims.remove(&message)
    }

    #[inline]
    fn unbind(&mut self, id: RequestId) {
        let slot = self.slot(id);
        let Some((handle, address)) = slot.bound.take() else { return };
        let (older, newer) = (slot.older.take(), slot.newer.take());
        if !self.by_address.is_empty() && self.by_address.get(&address) == Some(&id) {
            self.by_address.remove(&address);
        }
        let Entry::Occupied(mut queue) = self.queues.entry(handle) else { return };
        match (older, newer) {
            (None, None) => drop(queue.remove()),
            (None, Some(newer)) => queue.get_mut().oldest = newer,
            (Some(older), None) => queue.get_mut().newest = older,
            (Some(_), Some(_)) => {}
        }
        if let Some(older) = older {
            self.slot(older).newer = newer;
        }
        if let Some(newer) = newer {
            self.slot(newer).older = older;
        }
    }

    #[inline]
    fn slot(&mut self, id: RequestId) -> &mut Slot {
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
            let (mut requests, mut listed, mut address) = (Requests::default(), Listed::default(), 0);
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
