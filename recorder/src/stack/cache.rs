//! Recognises a call stack that was seen before, without unwinding it.
//!
//! The return address and the stack pointer alone would confuse two callers of one helper. So
//! the cache keeps where each outer return address lay, and checks that it lies there still.
//!
//! A frame with a variable-length array may have grown over the old return address and left it intact.
//! Such a frame has a frame pointer that tells its size, so the cache checks those too.

use crate::call::Caller;
use rustc_hash::FxHashMap;
use std::ptr;

/// The cache starts afresh past this many stacks or words, which keeps its memory flat.
const MOST_STACKS: usize = 1 << 13;
const MOST_WORDS: usize = 1 << 19;
const RECENT: usize = 1 << 10;
const WORD: usize = size_of::<usize>();
/// A function saves registers right below its return address, and there are this many that it may have to save.
const SAVED_REGISTERS: usize = 6;

/// The address of what describes the called symbol, and the return address and stack pointer of its caller.
type StackKey = [usize; 3];

struct CachedStack<T> {
    key: StackKey,
    /// If some frame's pointer was still in its register at the call.
    frame_pointer: Option<usize>,
    /// From the inside out.
    words: Box<[StackWord]>,
    value: T,
}

/// What lay at one place of the stack.
#[derive(Clone, Copy)]
struct StackWord {
    address: usize,
    value: usize,
}

pub struct StackCache<T> {
    known: Vec<CachedStack<T>>,
    words: usize,
    /// Places in `known`.
    by_key: FxHashMap<StackKey, Vec<u16>>,
    /// The place last found for the keys that share a slot.
    recent: Box<[u16; RECENT]>,
}

impl<T> Default for StackCache<T> {
    fn default() -> Self {
        Self { known: Vec::new(), words: 0, by_key: FxHashMap::default(), recent: Box::new([0; RECENT]) }
    }
}

impl<T: Copy> StackCache<T> {
    /// As [`get`](Self::get), but tries one candidate only.
    #[inline(always)]
    pub fn recent<S>(&self, symbol: &S, caller: Caller) -> Option<T> {
        self.check(self.recent[slot(caller)], key(symbol, caller), caller)
    }

    /// `caller` is a live frame of this thread.
    pub fn get<S>(&mut self, symbol: &S, caller: Caller) -> Option<T> {
        let key = key(symbol, caller);
        let mut places = self.by_key.get(&key)?.iter();
        let (place, value) = places.find_map(|&place| Some((place, self.check(place, key, caller)?)))?;
        self.recent[slot(caller)] = place;
        Some(value)
    }

    /// `callers` is this thread's live stack.
    pub fn insert<S>(&mut self, symbol: &S, callers: &[Caller], value: T) {
        // Only x86-64 keeps a return address at a fixed place, and a signal frame does not.
        let Some(&caller) = callers.first().filter(|_| cfg!(target_arch = "x86_64")) else { return };
        let Some((frame_pointer, words)) = landmarks(callers) else { return };
        if self.known.len() == MOST_STACKS || self.words > MOST_WORDS {
            *self = Self::default();
        }
        let key = key(symbol, caller);
        self.words += words.len();
        self.by_key.entry(key).or_default().push(self.known.len() as u16);
        self.known.push(CachedStack { key, frame_pointer, words: words.into(), value });
    }

    #[inline(always)]
    fn check(&self, place: u16, key: StackKey, caller: Caller) -> Option<T> {
        let known = self.known.get(usize::from(place))?;
        // A comparison of the arrays would store the key, and stall on loading it again as a vector.
        let is_same = (0..key.len()).all(|word| known.key[word] == key[word])
            && known.frame_pointer.is_none_or(|it| it == caller.frame_pointer)
            && known.words.iter().all(StackWord::is_in_place);
        is_same.then_some(known.value)
    }
}

/// What tells this live stack from others with its key. `None` if a return address or frame pointer is not found.
fn landmarks(callers: &[Caller]) -> Option<(Option<usize>, Vec<StackWord>)> {
    callers.is_sorted_by_key(|frame| frame.stack).then_some(())?;
    let (mut in_register, mut words) = (None, Vec::new());
    for (depth, (frame, outer)) in callers.iter().zip(&callers[1..]).enumerate() {
        let value = frame.frame_pointer;
        // Optimised code may keep any other pointer into its frame in that register.
        let above = || StackWord { address: value + WORD, value: outer.return_address };
        if (frame.stack..outer.stack - WORD).contains(&value) && value % WORD == 0 && above().is_in_place() {
            match callers[..depth].iter().rposition(|inner| inner.frame_pointer != value) {
                None => in_register = Some(value),
                Some(saver) => {
                    let (bottom, top) = (callers[saver].stack, callers[saver + 1].stack - WORD);
                    let pushed = (1..=SAVED_REGISTERS).map(|number| top - number * WORD);
                    // A function that aligns its frame saves the old pointer where the new one points.
                    let places = [callers[saver].frame_pointer].into_iter().chain(pushed);
                    let places = places.filter(|it| (bottom..top).contains(it) && it % WORD == 0);
                    words.push(places.map(|address| StackWord { address, value }).find(StackWord::is_in_place)?);
                }
            }
        }
        words.push(
            Some(StackWord { address: outer.stack - WORD, value: outer.return_address })
                .filter(StackWord::is_in_place)?,
        );
    }
    Some((in_register, words))
}

#[inline]
fn key<S>(symbol: &S, caller: Caller) -> StackKey {
    [ptr::from_ref(symbol).addr(), caller.return_address, caller.stack]
}

#[inline]
fn slot(caller: Caller) -> usize {
    (caller.return_address ^ caller.stack >> 4) % RECENT
}

impl StackWord {
    #[inline]
    fn is_in_place(&self) -> bool {
        // SAFETY: words are checked from the inside out. While all inner frames are as they were, the
        // next lies where it did on this thread's stack.
        unsafe { (self.address as *const usize).read_volatile() == self.value }
    }
}
