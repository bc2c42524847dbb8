//! Turns the table's rows into exported symbols.
//!
//! Every argument of every wrapped function is an integer or a pointer, and takes one register or
//! one stack word. So each symbol is a stub that names its [`Symbol`](super::Symbol) and jumps to
//! one trampoline, which lays the arguments out in memory beside the return address.

use crate::mpi::Word;
use std::arch::naked_asm;

const REGISTERS: usize = if cfg!(target_arch = "x86_64") { 6 } else { 8 };
// The trampoline's frame, in words: the register arguments, a zero, and the return address. The
// caller's stack arguments follow it.
pub const ZERO: usize = REGISTERS;
const RETURN_ADDRESS: usize = FRAME_WORDS - 1;
const FRAME_WORDS: usize = if cfg!(target_arch = "x86_64") { 8 } else { 12 };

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
    /// `frame` is the live frame of the trampoline.
    #[inline]
    pub unsafe fn of(frame: *const Word) -> Self {
        // SAFETY: both places are within the frame or at its end.
        unsafe { Self { return_address: *frame.add(RETURN_ADDRESS), stack: frame.add(FRAME_WORDS).addr() } }
    }
}

#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
pub extern "C" fn trampoline() {
    naked_asm!(
        ".cfi_startproc",
        "sub rsp, 56",
        ".cfi_adjust_cfa_offset 56",
        "mov [rsp], rdi",
        "mov [rsp + 8], rsi",
        "mov [rsp + 16], rdx",
        "mov [rsp + 24], rcx",
        "mov [rsp + 32], r8",
        "mov [rsp + 40], r9",
        "mov qword ptr [rsp + 48], 0",
        "mov rdi, r11",
        "mov rsi, rsp",
        "call {dispatch}",
        "add rsp, 56",
        ".cfi_adjust_cfa_offset -56",
        "ret",
        ".cfi_endproc",
        dispatch = sym super::dispatch,
    )
}

#[cfg(target_arch = "aarch64")]
#[unsafe(naked)]
pub extern "C" fn trampoline() {
    naked_asm!(
        ".cfi_startproc",
        "stp x0, x1, [sp, #-96]!",
        ".cfi_adjust_cfa_offset 96",
        "stp x2, x3, [sp, #16]",
        "stp x4, x5, [sp, #32]",
        "stp x6, x7, [sp, #48]",
        "str xzr, [sp, #64]",
        "stp x29, x30, [sp, #80]",
        ".cfi_offset x29, -16",
        ".cfi_offset x30, -8",
        "add x29, sp, #80",
        "mov x0, x9",
        "mov x1, sp",
        "bl {dispatch}",
        "ldp x29, x30, [sp, #80]",
        "add sp, sp, #96",
        ".cfi_adjust_cfa_offset -96",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "ret",
        ".cfi_endproc",
        dispatch = sym super::dispatch,
    )
}

#[cfg(target_arch = "x86_64")]
macro_rules! stub {
    () => {
        ".cfi_startproc; lea r11, [rip + {symbol}]; jmp {trampoline}; .cfi_endproc"
    };
}

#[cfg(target_arch = "aarch64")]
macro_rules! stub {
    () => {
        ".cfi_startproc; adrp x9, {symbol}; add x9, x9, :lo12:{symbol}; b {trampoline}; .cfi_endproc"
    };
}

/// `WIDTH (leading parameters) { Name (further parameters) => action; ... }`, where `WIDTH` is
/// `large` if the functions also have a `_c` form, and else `plain`.
macro_rules! functions {
    ($($width:ident $shared:tt { $($name:ident $own:tt => $action:expr;)+ })+) => {
        $($(functions!(@row $width $name $shared $own $action);)+)+
        /// Each row's name, width, and leading and further parameters.
        #[cfg(test)]
        pub const ROWS: &[(&str, &str, &[Param], &[Param])] =
            &[$($((stringify!($name), stringify!($width), functions!(@params $shared), functions!(@params $own)),)+)+];
    };
    (@params ($($param:ident)*)) => {
        &[$(Param::$param),*]
    };
    (@row $width:ident $name:ident ($($shared:ident)*) ($($own:ident)*) $action:expr) => {
        const _: () = {
            static FUNCTION: Function = Function::new(
                concat!("MPI_", stringify!($name)), $action, &[$(Param::$shared),*], &[$(Param::$own),*],
            );
            functions!(@$width $name);
            $(functions!(@extension $own $name $width);)*
        };
    };
    (@plain $name:ident) => {
        functions!(@symbol "MPI_" $name "" false);
        functions!(@symbol "PMPI_" $name "" false);
    };
    (@large $name:ident) => {
        functions!(@plain $name);
        functions!(@symbol "MPI_" $name "_c" true);
        functions!(@symbol "PMPI_" $name "_c" true);
    };
    // Open MPI 4 has the persistent collectives as an extension.
    (@extension CollectiveInfo $name:ident $width:ident) => {
        functions!(@symbol "MPIX_" $name "" false);
        functions!(@symbol "PMPIX_" $name "" false);
    };
    (@extension $other:ident $name:ident $width:ident) => {};
    (@symbol $prefix:literal $name:ident $suffix:literal $large:literal) => {
        const _: () = {
            static SYMBOL: Symbol = Symbol::new(&FUNCTION, concat!($prefix, stringify!($name), $suffix), $large);
            #[unsafe(naked)]
            #[unsafe(export_name = concat!($prefix, stringify!($name), $suffix))]
            extern "C" fn exported() {
                std::arch::naked_asm!(stub!(), symbol = sym SYMBOL, trampoline = sym trampoline)
            }
        };
    };
}

pub(super) use {functions, stub};
