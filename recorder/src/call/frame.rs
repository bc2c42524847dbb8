//! The trampoline's frame, in words: the register arguments, a zero, the library's answer, the
//! symbol, and at its end the return address. The caller's stack arguments follow it.

use crate::host::Registers;
use crate::mpi::Word;

const REGISTERS: usize = if cfg!(target_arch = "x86_64") { 6 } else { 8 };
pub const ZERO: usize = REGISTERS;
pub const ANSWER: usize = REGISTERS + 1;
pub const SYMBOL: usize = REGISTERS + 2;
const RETURN_ADDRESS: usize = FRAME_WORDS - 1;
const FRAME_WORDS: usize = if cfg!(target_arch = "x86_64") { 10 } else { 14 };

/// In the place of the answer until the library has been called. An answer takes 32 bits.
pub const NO_ANSWER: Word = Word::MAX;

/// Where in the frame argument number `position` lies.
pub const fn place_of(position: usize) -> usize {
    if position < REGISTERS { position } else { position - REGISTERS + FRAME_WORDS }
}

/// The place that a call came from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct Caller {
    pub return_address: usize,
    /// The caller's stack pointer at the call.
    pub stack: usize,
}

impl Caller {
    /// # Safety
    /// `arguments` are those that the `redirect` macro laid out, in their place.
    #[cfg_attr(test, allow(dead_code))]
    #[inline]
    pub unsafe fn of_redirected(arguments: *const Registers) -> Self {
        let words = if cfg!(target_arch = "x86_64") { 8 } else { 10 };
        // SAFETY: that frame has this many words, and the last is the return address.
        unsafe {
            let end = arguments.cast::<Word>().add(words);
            Self { return_address: *end.sub(1), stack: end.addr() }
        }
    }

    /// # Safety
    /// `frame` is the live frame of the trampoline.
    #[inline]
    pub unsafe fn of(frame: *const Word) -> Self {
        // SAFETY: both places are within the frame or at its end.
        unsafe { Self { return_address: *frame.add(RETURN_ADDRESS), stack: frame.add(FRAME_WORDS).addr() } }
    }
}
