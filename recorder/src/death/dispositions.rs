//! For each fatal signal, the disposition that the kernel has and the one that the program believes it has.

use libc::{SIG_DFL, c_int, sighandler_t};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicUsize};
use std::{mem, ptr};

pub type Disposition = libc::sigaction;

pub const FATAL: [c_int; 7] =
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGTRAP, libc::SIGSYS, libc::SIGABRT];

/// For each of [`FATAL`], the program's handler and flags. The kernel keeps its mask.
static COVERED: [(AtomicUsize, AtomicI32); FATAL.len()] =
    [const { (AtomicUsize::new(SIG_DFL), AtomicI32::new(0)) }; FATAL.len()];

unsafe extern "C" {
    /// The C library's own, past UCX's and any other that would refuse or alter the change.
    fn __sigaction(signal: c_int, new: *const Disposition, old: *mut Disposition) -> c_int;
}

/// What the kernel has.
pub fn installed(signal: c_int) -> Disposition {
    // SAFETY: zeros are a valid action, and the call only writes that.
    unsafe {
        let mut action = mem::zeroed();
        __sigaction(signal, ptr::null(), &mut action);
        action
    }
}

pub fn install(signal: c_int, action: &Disposition) {
    // SAFETY: the handler is the program's or the recorder's, with flags that suit it.
    unsafe { __sigaction(signal, action, ptr::null_mut()) };
}

/// The handler and flags that the recorder's handler stands in front of.
pub fn covered(signal: c_int) -> (sighandler_t, c_int) {
    slot(signal).map_or((SIG_DFL, 0), |(handler, flags)| (handler.load(Relaxed), flags.load(Relaxed)))
}

pub fn slot(signal: c_int) -> Option<&'static (AtomicUsize, AtomicI32)> {
    COVERED.get(FATAL.iter().position(|&fatal| fatal == signal)?)
}
