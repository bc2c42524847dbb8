//! The code that all exported MPI functions share.
//!
//! Every argument of every wrapped function is an integer or a pointer, and takes one register or
//! one stack word. So each symbol is a stub that names its [`Symbol`] and jumps to one trampoline,
//! which lays the arguments out in memory beside the return address.

use super::dispatch::dispatch;
use crate::call::frame::{ANSWER, NO_ANSWER, SYMBOL};
use crate::call::{Arguments, Symbol};
use crate::host::containment;
use crate::mpi::{self, Code, Word};
use std::ffi::c_void;

#[cfg(target_arch = "x86_64")]
macro_rules! instructions {
    () => {
        "push rbp; .cfi_adjust_cfa_offset 8
        push rbp; .cfi_adjust_cfa_offset 8
        push r11; .cfi_adjust_cfa_offset 8
        push -1; .cfi_adjust_cfa_offset 8
        push 0; .cfi_adjust_cfa_offset 8
        push r9; .cfi_adjust_cfa_offset 8
        push r8; .cfi_adjust_cfa_offset 8
        push rcx; .cfi_adjust_cfa_offset 8
        push rdx; .cfi_adjust_cfa_offset 8
        push rsi; .cfi_adjust_cfa_offset 8
        push rdi; .cfi_adjust_cfa_offset 8
        mov rdi, r11
        mov rsi, rsp
        call {dispatch}
        .cfi_remember_state
        add rsp, 88; .cfi_adjust_cfa_offset -88
        ret
        .cfi_restore_state
        .Lafter_panic_{number}:
        mov rdi, rax
        mov rsi, rsp
        call {recover}
        add rsp, 88; .cfi_def_cfa_offset 8
        ret"
    };
}

#[cfg(target_arch = "aarch64")]
macro_rules! instructions {
    () => {
        "stp x0, x1, [sp, #-112]!
        .cfi_adjust_cfa_offset 112
        stp x2, x3, [sp, #16]
        stp x4, x5, [sp, #32]
        stp x6, x7, [sp, #48]
        mov x10, #-1
        stp xzr, x10, [sp, #64]
        str x9, [sp, #80]
        stp x29, x30, [sp, #96]
        .cfi_offset x29, -16
        .cfi_offset x30, -8
        add x29, sp, #96
        mov x0, x9
        mov x1, sp
        bl {dispatch}
        b 2f
        .Lafter_panic_{number}:
        mov x1, sp
        bl {recover}
        2:
        ldp x29, x30, [sp, #96]
        add sp, sp, #112
        .cfi_adjust_cfa_offset -112
        .cfi_restore x29
        .cfi_restore x30
        ret"
    };
}

/// A trampoline to `$dispatch`. Each has a `$number` of its own, for its label.
macro_rules! trampoline {
    ($dispatch:path, $number:literal) => {
        #[unsafe(naked)]
        pub extern "C" fn trampoline() {
            std::arch::naked_asm!(
                ".cfi_startproc",
                // Both addresses are stored as 32-bit offsets from their place.
                ".cfi_personality 0x1b, {personality}",
                ".cfi_lsda 0x1b, .Lafter_panic_{number}",
                instructions!(),
                ".cfi_endproc",
                dispatch = sym $dispatch,
                personality = sym containment::personality,
                recover = sym recover,
                number = const $number,
            )
        }
    };
}

trampoline!(dispatch, 0);

/// Ends a call whose recording has panicked: with the library's answer, asking for it if need be.
///
/// # Safety
/// Only the trampoline calls it.
unsafe extern "C-unwind" fn recover(panic: *mut c_void, frame: *mut Word) -> Code {
    // SAFETY: the trampoline passes the panic that was stopped, and its own frame.
    let (arguments, answer) = unsafe {
        containment::end_panic(panic);
        (Arguments::new(frame.add(SYMBOL).cast::<&'static Symbol>().read(), frame), *frame.add(ANSWER))
    };
    if answer != NO_ANSWER {
        return answer as Code;
    }
    // If forwarding is what panics, the next time here is the last.
    arguments.note_answer(mpi::unsupported());
    arguments.call_library()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::call::{Family, Function, Linkage, Param};
    use crate::host::stub;
    use crate::mpi::Callee;
    use std::sync::Mutex;
    use std::{mem, thread};

    const BEFORE: Word = 1;
    const AFTER: Word = 2;

    static FUNCTION: Function = Function::new("", Family::Local, &[Param::Root], &[Param::Other; 8]);
    static SYMBOL: Symbol = Symbol::new(&FUNCTION, "", false, Linkage::Handle);
    static CALLS: Mutex<Vec<[Word; 9]>> = Mutex::new(Vec::new());

    extern "C" fn library(a: Word, b: Word, c: Word, d: Word, e: Word, f: Word, g: Word, h: Word, i: Word) -> Code {
        CALLS.lock().unwrap().push([a, b, c, d, e, f, g, h, i]);
        -1
    }

    /// Panics where its first argument says.
    unsafe extern "C-unwind" fn dispatch(symbol: &'static Symbol, frame: *mut Word) -> Code {
        // SAFETY: the trampoline passes its own frame.
        let arguments = unsafe { Arguments::new(symbol, frame) };
        assert_ne!(arguments.word(Param::Root), BEFORE);
        let code = arguments.call_library();
        assert_ne!(arguments.word(Param::Root), AFTER);
        code
    }

    trampoline!(dispatch, 1);

    #[unsafe(naked)]
    extern "C" fn exported() {
        std::arch::naked_asm!(stub!(), symbol = sym SYMBOL, trampoline = sym trampoline)
    }

    #[test]
    fn the_call_is_made_once_and_answered_wherever_the_recorder_panics() {
        type Nine = extern "C" fn(Word, Word, Word, Word, Word, Word, Word, Word, Word) -> Code;
        assert!(SYMBOL.bind(Callee(library as *const () as usize)));
        // SAFETY: the stub takes what the library's function does.
        let call = unsafe { mem::transmute::<extern "C" fn(), Nine>(exported) };
        for place in [0, BEFORE, AFTER] {
            assert_eq!(call(place, 11, 12, 13, 14, 15, 16, 17, 18), -1);
            assert_eq!(mem::take(&mut *CALLS.lock().unwrap()), [[place, 11, 12, 13, 14, 15, 16, 17, 18]]);
            assert!(!thread::panicking());
        }
    }
}
