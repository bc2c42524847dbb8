//! Recognises a call stack that was seen before, without unwinding it.
//!
//! The return address and the stack pointer alone would confuse two callers of one helper. So
//! the cache keeps where each outer return address lay, and checks that it lies there still.

use crate::intercept::{Caller, Function};
use rustc_hash::FxHashMap;
use std::ptr;

/// The cache starts afresh past this many stacks, which keeps its memory flat.
const MOST_STACKS: usize = 1 << 13;

struct Known<T> {
    outer: Box<[Caller]>,
    value: T,
}

pub struct StackCache<T> {
    known: FxHashMap<(usize, Caller), Vec<Known<T>>>,
    stacks: usize,
}

impl<T> Default for StackCache<T> {
    fn default() -> Self {
        Self { known: FxHashMap::default(), stacks: 0 }
    }
}

impl<T: Copy> StackCache<T> {
    /// `caller` is a live frame of this thread.
    #[inline]
    pub fn get(&self, function: &Function, caller: Caller) -> Option<T> {
        let candidates = self.known.get(&(ptr::from_ref(function).addr(), caller))?;
        candidates.iter().find(|known| known.outer.iter().all(is_in_place)).map(|known| known.value)
    }

    /// `callers` is this thread's live stack.
    pub fn insert(&mut self, function: &Function, callers: &[Caller], value: T) {
        // Only x86-64 keeps a return address at a fixed place, and a signal frame does not.
        let Some((&caller, outer)) = callers.split_first().filter(|_| cfg!(target_arch = "x86_64")) else { return };
        if !callers.is_sorted_by_key(|frame| frame.stack) || !outer.iter().all(is_in_place) {
            return;
        }
        if self.stacks == MOST_STACKS {
            *self = Self::default();
        }
        self.stacks += 1;
        let known = Known { outer: outer.into(), value };
        self.known.entry((ptr::from_ref(function).addr(), caller)).or_default().push(known);
    }
}

#[inline]
fn is_in_place(frame: &Caller) -> bool {
    // SAFETY: frames are checked from the inside out. While all inner ones are as they were, the
    // next lies where it did on this thread's stack.
    unsafe { (frame.stack as *const usize).sub(1).read_volatile() == frame.return_address }
}
