//! The trampoline's frame, in words: the register arguments, a zero, the library's answer, the
//! symbol, the caller's frame pointer, and at its end the return address. The caller's stack arguments follow it.

use crate::host::Registers;
use crate::mpi::Word;

const REGISTERS: usize = if cfg!(target_arch = "x86_64") { 6 } else { 8 };
pub const ZERO: usize = REGISTERS;
pub const ANSWER: usize = REGISTERS + 1;
pub const SYMBOL: usize = REGISTERS + 2;
const FRAME_WORDS: usize = if cfg!(target_arch = "x86_64") { 12 } else { 14 };

/// In the place of the answer until the library has been called. An answer takes 32 bits.
pub const NO_ANSWER: Word = Word::MAX;

/// Where in the frame argument number `position` lies.
pub const fn place_of(position: usize) -> usize {
    if position < REGISTERS { position } else { position - REGISTERS + FRAME_WORDS }
}

/// The place that a call came from.
#[derive(Clone, Copy)]
pub struct Caller {
    pub return_address: usize,
    /// The caller's stack pointer at the call.
    pub stack: usize,
    /// The value of that register at the call. Optimised code may use it for anything.
    pub frame_pointer: usize,
}

impl Caller {
    /// # Safety
    /// `arguments` are those that the `redirect` macro laid out, in their place.
    #[cfg_attr(test, allow(dead_code))]
    #[inline]
    pub unsafe fn of_redirected(arguments: *const Registers) -> Self {
        // SAFETY: that frame has ten words, and ends as the trampoline's does.
        unsafe { Self::below(arguments.cast::<Word>().add(10)) }
    }

    /// # Safety
    /// `frame` is the live frame of the trampoline.
    #[inline]
    pub unsafe fn of(frame: *const Word) -> Self {
        // SAFETY: the frame has this many words.
        unsafe { Self::below(frame.add(FRAME_WORDS)) }
    }

    /// # Safety
    /// The frame pointer and the return address lie right below `stack`.
    #[inline]
    unsafe fn below(stack: *const Word) -> Self {
        // SAFETY: the caller promises it.
        unsafe { Self { return_address: *stack.sub(1), stack: stack.addr(), frame_pointer: *stack.sub(2) } }
    }
}
