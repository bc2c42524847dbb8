//! Keeps the recorder's handler in front of the program's for each fatal signal, and out of its sight.
//!
//! The program may change a disposition at any time. So `sigaction` and `signal` are exported: they
//! pass the call on, put the recorder's handler back, and report the program's own as the old one.

use super::signals::{handle, handle_on_alternate_stack};
use super::watched;
use crate::interposed::NextDefinition;
use libc::{SA_NODEFER, SA_ONSTACK, SA_RESETHAND, SA_SIGINFO, SIG_DFL, SIG_IGN, c_int, sighandler_t};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicUsize};
use std::{mem, ptr};

type Action = libc::sigaction;

pub const FATAL: [c_int; 7] =
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGTRAP, libc::SIGSYS, libc::SIGABRT];

/// For each of [`FATAL`], the program's handler and flags. The kernel keeps its mask.
static COVERED: [(AtomicUsize, AtomicI32); FATAL.len()] =
    [const { (AtomicUsize::new(SIG_DFL), AtomicI32::new(0)) }; FATAL.len()];

static SIGACTION: NextDefinition = NextDefinition::new(c"sigaction");
static SIGNAL: NextDefinition = NextDefinition::new(c"signal");
static SYSV_SIGNAL: NextDefinition = NextDefinition::new(c"__sysv_signal");

unsafe extern "C" {
    /// The C library's own, past UCX's and any other that would refuse or alter the change.
    fn __sigaction(signal: c_int, new: *const Action, old: *mut Action) -> c_int;
}

/// These are called in signal handlers, where it is too late to search.
#[used]
#[unsafe(link_section = ".init_array")]
static FIND_ON_LOAD: extern "C" fn() = {
    extern "C" fn find() {
        _ = [&SIGACTION, &SIGNAL, &SYSV_SIGNAL].map(NextDefinition::address);
    }
    find
};

/// What the kernel has.
pub fn installed(signal: c_int) -> Action {
    // SAFETY: zeros are a valid action, and the call only writes that.
    unsafe {
        let mut action = mem::zeroed();
        __sigaction(signal, ptr::null(), &mut action);
        action
    }
}

pub fn install(signal: c_int, action: &Action) {
    // SAFETY: the handler is the program's or the recorder's, with flags that suit it.
    unsafe { __sigaction(signal, action, ptr::null_mut()) };
}

pub fn is_recorders(handler: sighandler_t) -> bool {
    handler == handle as *const () as usize || handler == handle_on_alternate_stack as *const () as usize
}

/// The handler and flags that the recorder's handler stands in front of.
pub fn covered(signal: c_int) -> (sighandler_t, c_int) {
    slot(signal).map_or((SIG_DFL, 0), |(handler, flags)| (handler.load(Relaxed), flags.load(Relaxed)))
}

/// Puts the recorder's handler in front of the one that is installed.
pub fn cover(signal: c_int) {
    let Some((handler, flags)) = slot(signal).filter(|_| watched().is_some()) else { return };
    let action = installed(signal);
    if !is_recorders(action.sa_sigaction) && action.sa_sigaction != SIG_IGN {
        handler.store(action.sa_sigaction, Relaxed);
        flags.store(action.sa_flags, Relaxed);
        install_recorders(signal, action);
    }
}

/// With the mask of `action`.
pub fn install_recorders(signal: c_int, mut action: Action) {
    let (handler, flags) = covered(signal);
    (action.sa_sigaction, action.sa_flags) = if handler == SIG_DFL {
        (handle as *const () as usize, SA_SIGINFO | SA_ONSTACK)
    } else if signal == libc::SIGSEGV && flags & SA_ONSTACK == 0 {
        (
            handle_on_alternate_stack as *const () as usize,
            flags & !(SA_RESETHAND | SA_NODEFER) | SA_SIGINFO | SA_ONSTACK,
        )
    } else {
        (handle as *const () as usize, flags | SA_SIGINFO)
    };
    install(signal, &action);
}

fn slot(signal: c_int) -> Option<&'static (AtomicUsize, AtomicI32)> {
    COVERED.get(FATAL.iter().position(|&fatal| fatal == signal)?)
}

/// # Safety
/// As for the C library's.
#[cfg_attr(not(test), unsafe(no_mangle))]
#[cfg_attr(test, expect(dead_code))]
unsafe extern "C" fn sigaction(signal: c_int, new: *const Action, old: *mut Action) -> c_int {
    type Sigaction = unsafe extern "C" fn(c_int, *const Action, *mut Action) -> c_int;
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

#[cfg_attr(not(test), unsafe(no_mangle))]
#[cfg_attr(test, expect(dead_code))]
extern "C" fn signal(signal: c_int, handler: sighandler_t) -> sighandler_t {
    replace_handler(&SIGNAL, signal, handler)
}

/// What `signal` becomes in a program that is compiled as strict C.
#[cfg_attr(not(test), unsafe(no_mangle))]
extern "C" fn __sysv_signal(signal: c_int, handler: sighandler_t) -> sighandler_t {
    replace_handler(&SYSV_SIGNAL, signal, handler)
}

fn replace_handler(next: &NextDefinition, signal: c_int, handler: sighandler_t) -> sighandler_t {
    type Signal = extern "C" fn(c_int, sighandler_t) -> sighandler_t;
    let (programs, _) = covered(signal);
    // SAFETY: this is the type of both functions.
    let old = unsafe { mem::transmute::<usize, Signal>(next.address()) }(signal, handler);
    cover(signal);
    if is_recorders(old) { programs } else { old }
}
