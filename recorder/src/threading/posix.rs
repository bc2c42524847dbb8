//! The starts, joins and barriers of POSIX threads.

use super::frontier::Frontier;
use super::past::{PASTS, Past};
use crate::host::lock_anyway;
use rustc_hash::FxHashMap;
use std::sync::{Arc, LazyLock, Mutex};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// By the address of a barrier, what the threads that are waiting there know.
static BARRIERS: LazyLock<Mutex<FxHashMap<usize, Arc<Mutex<Frontier>>>>> = LazyLock::new(Mutex::default);

/// `start` starts a thread, and gives its handle if it did.
pub fn start_thread(start: impl FnOnce() -> Option<libc::pthread_t>) {
    let past = Past::meet(|parent| {
        parent.children += 1;
        Past::of_new_thread(parent.frontier.clone(), xxh3_64_with_seed(&parent.children.to_le_bytes(), parent.lineage))
    });
    // Under the lock, so that the thread cannot look for its past before it is there.
    let pasts = &mut lock_anyway(&PASTS);
    pasts.extend(start().map(|handle| (handle, past)));
}

/// The current thread is about to join this one.
pub fn join_thread(handle: libc::pthread_t) {
    let other = lock_anyway(&PASTS).get(&handle).cloned();
    Past::meet(|past| past.joined = other.filter(|other| !Arc::ptr_eq(other, Past::own())));
}

pub fn barrier<T>(address: usize, wait: impl FnOnce() -> T) -> T {
    let round = lock_anyway(&BARRIERS).entry(address).or_default().clone();
    Past::meet(|past| lock_anyway(&round).absorb(&past.frontier));
    let result = wait();
    {
        // The first to leave ends the round.
        let barriers = &mut lock_anyway(&BARRIERS);
        if barriers.get(&address).is_some_and(|open| Arc::ptr_eq(open, &round)) {
            barriers.remove(&address);
        }
    }
    Past::meet(|past| past.absorb(&lock_anyway(&round)));
    result
}
