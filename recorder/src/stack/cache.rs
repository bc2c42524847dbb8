//! Recognises a call stack that was seen before, without unwinding it.
//!
//! The return address and the stack pointer alone would confuse two callers of one helper. So
//! the cache keeps where each outer return address lay, and checks that it lies there still.

use crate::call::Caller;
use rustc_hash::FxHashMap;
use std::ptr;

/// The cache starts afresh past this many stacks, which keeps its memory flat.
const MOST_STACKS: usize = 1 << 13;
const RECENT: usize = 1 << 10;

/// The address of what describes the called symbol, and its immediate caller.
type StackKey = (usize, Caller);

struct CachedStack<T> {
    key: StackKey,
    outer: Box<[Caller]>,
    value: T,
}

pub struct StackCache<T> {
    known: Vec<CachedStack<T>>,
    /// Places in `known`.
    by_key: FxHashMap<StackKey, Vec<u16>>,
    /// The place last found for the keys that share a slot.
    recent: Box<[u16; RECENT]>,
}

impl<T> Default for StackCache<T> {
    fn default() -> Self {
        Self { known: Vec::new(), by_key: FxHashMap::default(), recent: Box::new([0; RECENT]) }
    }
}

impl<T: Copy> StackCache<T> {
    /// As [`get`](Self::get), but tries one candidate only.
    #[inline(always)]
    pub fn recent<S>(&self, symbol: &S, caller: Caller) -> Option<T> {
        self.check(self.recent[slot(caller)], key(symbol, caller))
    }

    /// `caller` is a live frame of this thread.
    pub fn get<S>(&mut self, symbol: &S, caller: Caller) -> Option<T> {
        let key = key(symbol, caller);
        let (place, value) = self.by_key.get(&key)?.iter().find_map(|&place| Some((place, self.check(place, key)?)))?;
        self.recent[slot(caller)] = place;
        Some(value)
    }

    /// `callers` is this thread's live stack.
    pub fn insert<S>(&mut self, symbol: &S, callers: &[Caller], value: T) {
        // Only x86-64 keeps a return address at a fixed place, and a signal frame does not.
        let Some((&caller, outer)) = callers.split_first().filter(|_| cfg!(target_arch = "x86_64")) else { return };
        if !callers.is_sorted_by_key(|frame| frame.stack) || !outer.iter().all(is_in_place) {
            return;
        }
        if self.known.len() == MOST_STACKS {
            *self = Self::default();
        }
        let key = key(symbol, caller);
        self.by_key.entry(key).or_default().push(self.known.len() as u16);
        self.known.push(CachedStack { key, outer: outer.into(), value });
    }

    #[inline(always)]
    fn check(&self, place: u16, key: StackKey) -> Option<T> {
        let known = self.known.get(usize::from(place))?;
        (known.key == key && known.outer.iter().all(is_in_place)).then_some(known.value)
    }
}

#[inline]
fn key<S>(symbol: &S, caller: Caller) -> StackKey {
    (ptr::from_ref(symbol).addr(), caller)
}

#[inline]
fn slot(caller: Caller) -> usize {
    (caller.return_address ^ caller.stack >> 4) % RECENT
}

#[inline]
fn is_in_place(frame: &Caller) -> bool {
    // SAFETY: frames are checked from the inside out. While all inner ones are as they were, the
    // next lies where it did on this thread's stack.
    unsafe { (frame.stack as *const usize).sub(1).read_volatile() == frame.return_address }
}
