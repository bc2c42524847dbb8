//! Exports C functions in the place of others, and finds the definitions that they hide.

use std::ffi::{CStr, c_char, c_void};
use std::mem;
use std::sync::atomic::{AtomicUsize, Ordering};

type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> *mut c_void;

/// The first version of `dlsym`, which every glibc has.
const DLSYM_VERSION: &CStr = if cfg!(target_arch = "x86_64") { c"GLIBC_2.2.5" } else { c"GLIBC_2.17" };

/// The `dlsym` that the program would reach without this library.
pub fn next_dlsym() -> Dlsym {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    // SAFETY: the names end in zeros, and both searches find a `dlsym`.
    unsafe {
        if NEXT.load(Ordering::Relaxed) == 0 {
            let name = c"dlsym".as_ptr();
            let glibcs =
                mem::transmute::<*mut c_void, Dlsym>(libc::dlvsym(libc::RTLD_NEXT, name, DLSYM_VERSION.as_ptr()));
            // Another tool's has no version, so only this search finds it.
            NEXT.store(glibcs(libc::RTLD_NEXT, name).addr(), Ordering::Relaxed);
        }
        mem::transmute::<usize, Dlsym>(NEXT.load(Ordering::Relaxed))
    }
}

/// The arguments that [`redirect`] lays out in memory. No function needs more of them read.
pub type Registers = [usize; 6];

/// Returned in two registers.
#[repr(C)]
pub struct Jump {
    /// The function to jump to. If it is zero, the call returns `result`, as an integer or the bits of a `double`.
    pub function: usize,
    pub result: usize,
}

pub struct NextDefinition {
    name: &'static str,
    address: AtomicUsize,
}

impl NextDefinition {
    /// `name` is a function of the C library, and ends in a zero.
    pub const fn new(name: &'static str) -> Self {
        assert!(matches!(name.as_bytes(), [.., 0]));
        Self { name, address: AtomicUsize::new(0) }
    }

    pub fn name(&self) -> &'static str {
        self.name.trim_end_matches('\0')
    }

    /// Zero if the C library is too old to have it. Otherwise async-signal-safe from the second call on.
    pub fn address(&self) -> usize {
        if self.address.load(Ordering::Relaxed) == 0 {
            // SAFETY: the names end in zeros.
            let address = unsafe {
                let name = self.name.as_ptr().cast();
                match self.name {
                    // Before glibc 2.36, `dlsym` gives a version for another layout of condition variables.
                    "pthread_cond_timedwait\0" if cfg!(target_arch = "x86_64") => {
                        libc::dlvsym(libc::RTLD_NEXT, name, c"GLIBC_2.3.2".as_ptr())
                    }
                    _ => libc::dlsym(libc::RTLD_NEXT, name),
                }
            };
            if address.is_null() {
                // SAFETY: it has no preconditions. Reading the error keeps the program from taking it for its own.
                unsafe { libc::dlerror() };
            }
            self.address.store(address.addr(), Ordering::Relaxed);
        }
        self.address.load(Ordering::Relaxed)
    }
}

/// The program must find `errno` as its own call left it.
pub fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the address is that of this thread's `errno`.
    unsafe {
        let (place, errno) = (libc::__errno_location(), *libc::__errno_location());
        let result = work();
        *place = errno;
        result
    }
}

/// Runs an expression when the library is loaded.
macro_rules! on_load {
    ($work:expr) => {
        #[used]
        #[unsafe(link_section = ".init_array")]
        static ON_LOAD: extern "C" fn() = {
            extern "C" fn run() {
                _ = $work;
            }
            run
        };
    };
}

/// The code of an exported function: it jumps to `trampoline` with the address of `symbol` in a scratch register.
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

/// The code of a function that asks `dispatch`, an `extern "C" fn(symbol, &mut Registers) -> Jump`, where to go on.
/// It jumps there with the caller's own stack. So variadic arguments, `vfork`, thread cancellation and return
/// addresses are all as they would be without this library. `rax` tells a variadic function its vector registers.
#[cfg(target_arch = "x86_64")]
macro_rules! redirect {
    () => {
        ".cfi_startproc
        sub rsp, 72; .cfi_adjust_cfa_offset 72
        mov [rsp], rdi; mov [rsp + 8], rsi; mov [rsp + 16], rdx
        mov [rsp + 24], rcx; mov [rsp + 32], r8; mov [rsp + 40], r9
        mov [rsp + 48], rax; mov [rsp + 64], rbp
        mov rdi, r11; mov rsi, rsp
        call {dispatch}
        mov r11, rax; mov r10, rdx
        mov rdi, [rsp]; mov rsi, [rsp + 8]; mov rdx, [rsp + 16]
        mov rcx, [rsp + 24]; mov r8, [rsp + 32]; mov r9, [rsp + 40]; mov rax, [rsp + 48]
        add rsp, 72; .cfi_adjust_cfa_offset -72
        test r11, r11; jz 2f; jmp r11
        2: mov rax, r10; movq xmm0, r10; ret
        .cfi_endproc"
    };
}

#[cfg(target_arch = "aarch64")]
macro_rules! redirect {
    () => {
        ".cfi_startproc
        stp x0, x1, [sp, #-80]!; .cfi_adjust_cfa_offset 80
        stp x2, x3, [sp, #16]; stp x4, x5, [sp, #32]; stp x6, x7, [sp, #48]; stp x29, x30, [sp, #64]
        .cfi_offset x29, -16; .cfi_offset x30, -8
        add x29, sp, #64; mov x0, x9; mov x1, sp
        bl {dispatch}
        mov x16, x0; mov x17, x1
        ldp x2, x3, [sp, #16]; ldp x4, x5, [sp, #32]; ldp x6, x7, [sp, #48]; ldp x29, x30, [sp, #64]
        ldp x0, x1, [sp], #80; .cfi_adjust_cfa_offset -80; .cfi_restore x29; .cfi_restore x30
        cbz x16, 2f; br x16
        2: mov x0, x17; fmov d0, x17; ret
        .cfi_endproc"
    };
}

pub(crate) use {on_load, redirect, stub};
