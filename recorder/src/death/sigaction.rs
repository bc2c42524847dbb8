//! Keeps the recorder's handler in front of the program's for each fatal signal, and out of its sight.
//!
//! The program may change a disposition at any time. So `sigaction` and `signal` are exported: they
//! pass the call on, put the recorder's handler back, and report the program's own as the old one.

use super::dispositions::{Disposition, covered};
use super::signals::{cover, is_recorders};
use crate::host::{NextDefinition, on_load};
use libc::{c_int, sighandler_t};
use std::mem;

static SIGACTION: NextDefinition = NextDefinition::new("sigaction\0");

// These are called in signal handlers, where it is too late to search.
on_load!({
    SIGACTION.address();
    REPLACERS.iter().for_each(|next| _ = next.address());
});

/// # Safety
/// As for the C library's.
#[cfg_attr(not(test), unsafe(no_mangle))]
#[cfg_attr(test, expect(dead_code))]
unsafe extern "C" fn sigaction(signal: c_int, new: *const Disposition, old: *mut Disposition) -> c_int {
    type Sigaction = unsafe extern "C" fn(c_int, *const Disposition, *mut Disposition) -> c_int;
    let programs = covered(signal);
    // SAFETY: this is the function's type, and the arguments are the caller's.
    let result = unsafe { mem::transmute::<usize, Sigaction>(SIGACTION.address())(signal, new, old) };
    if result == 0 {
        // SAFETY: the call has just written it, unless it is null.
        if let Some(old) = unsafe { old.as_mut() }.filter(|old| is_recorders(old.sa_sigaction)) {
            (old.sa_sigaction, old.sa_flags) = programs;
        }
        if !new.is_null() {
            cover(signal);
        }
    }
    result
}

macro_rules! replacers {
    ($($name:ident)+) => {
        static REPLACERS: &[&NextDefinition] = &[$({
            static NEXT: NextDefinition = NextDefinition::new(concat!(stringify!($name), "\0"));
            #[cfg_attr(not(test), unsafe(no_mangle))]
            #[cfg_attr(test, allow(dead_code))]
            extern "C" fn $name(signal: c_int, handler: sighandler_t) -> sighandler_t {
                replace_handler(&NEXT, signal, handler)
            }
            &NEXT
        },)+];
    };
}

// `signal` becomes `__sysv_signal` in a program that is compiled as strict C.
replacers!(signal __sysv_signal sysv_signal bsd_signal ssignal sigset);

fn replace_handler(next: &NextDefinition, signal: c_int, handler: sighandler_t) -> sighandler_t {
    type Signal = extern "C" fn(c_int, sighandler_t) -> sighandler_t;
    let (programs, _) = covered(signal);
    // SAFETY: this is the type of all these functions.
    let old = unsafe { mem::transmute::<usize, Signal>(next.address()) }(signal, handler);
    cover(signal);
    if is_recorders(old) { programs } else { old }
}
