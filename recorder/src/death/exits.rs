//! Notes the status with which the process exits.

use super::dispositions;
use super::watched::watched;
use crate::host::{NextDefinition, on_load};
use libc::{SIG_DFL, SIG_IGN, c_int, c_void};
use racetrace_trace::Death;
use std::{mem, ptr};

/// Launchers end the other ranks with these when one fails, so they leave no record.
const REQUESTS_TO_END: [c_int; 3] = [libc::SIGTERM, libc::SIGINT, libc::SIGHUP];

static EXIT: NextDefinition = NextDefinition::new("_exit\0");

unsafe extern "C" {
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

pub fn watch() {
    extern "C" fn exiting(status: c_int, _: *mut c_void) {
        note(status);
    }
    // SAFETY: the handler stays loaded, and ignores its argument.
    unsafe { on_exit(exiting, ptr::null_mut()) };
}

// `_exit` is called in signal handlers and after `vfork`, where it is too late to search.
on_load!(EXIT.address());

#[cfg_attr(not(test), unsafe(no_mangle))]
extern "C" fn _exit(status: c_int) -> ! {
    // A thread of the MPI library exits so when the launcher has gone, which is no doing of the rank's.
    // SAFETY: the call cannot fail and touches no memory.
    if watched().is_some_and(|watched| watched.thread == unsafe { libc::pthread_self() }) {
        note(status);
    }
    // SAFETY: this is the type of `_exit`, which every C library has.
    unsafe { mem::transmute::<usize, extern "C" fn(c_int) -> !>(EXIT.address())(status) }
}

#[cfg_attr(not(test), unsafe(no_mangle))]
#[cfg_attr(test, allow(dead_code))]
#[allow(non_snake_case)]
extern "C" fn _Exit(status: c_int) -> ! {
    _exit(status)
}

fn note(status: c_int) {
    let Some(watched) = watched().filter(|_| !is_handling_request_to_end()) else { return };
    // When a handler of a fatal signal exits with an error, the signal is the cause.
    match (watched.record.get(), status as u8) {
        (None | Some(Death::Exit(_)), _) | (Some(Death::Signal(_)), 0) => watched.record.set(Some(Death::Exit(status))),
        (Some(Death::Signal(_) | Death::Killed(_)), _) => {}
    }
}

/// A signal is blocked while its handler runs.
fn is_handling_request_to_end() -> bool {
    // SAFETY: an empty set is all zeros, and the calls only write and read that set.
    let is_blocked = |signal| unsafe {
        let mut blocked = mem::zeroed();
        libc::pthread_sigmask(libc::SIG_BLOCK, ptr::null(), &mut blocked);
        libc::sigismember(&blocked, signal) == 1
    };
    let has_handler = |signal| !matches!(dispositions::installed(signal).sa_sigaction, SIG_DFL | SIG_IGN);
    REQUESTS_TO_END.into_iter().any(|signal| is_blocked(signal) && has_handler(signal))
}
