//! For each fatal signal, the disposition that the kernel has and the one that the program believes it has.

use libc::{SIG_DFL, SIG_IGN, c_int, sighandler_t};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicUsize};
use std::{mem, process, ptr};

pub type Disposition = libc::sigaction;

pub const FAULTS: [c_int; 7] =
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGTRAP, libc::SIGSYS, libc::SIGABRT];
/// Batch systems and users send these. Programs often answer by exiting, or by raising the signal again.
pub const WARNINGS: [c_int; 5] = [libc::SIGUSR1, libc::SIGUSR2, libc::SIGXCPU, libc::SIGQUIT, libc::SIGPWR];
/// Like the real-time signals, these are fatal only by default. A handler of one is ordinary work, and is left alone.
const ROUTINE: [c_int; 6] = [libc::SIGPIPE, libc::SIGALRM, libc::SIGVTALRM, libc::SIGPROF, libc::SIGXFSZ, libc::SIGIO];
/// One more than the highest number of a signal.
pub const SIGNALS: usize = 65;

/// By signal, the program's handler and flags. The kernel keeps its mask.
static COVERED: [(AtomicUsize, AtomicI32); SIGNALS] =
    [const { (AtomicUsize::new(SIG_DFL), AtomicI32::new(0)) }; SIGNALS];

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
    COVERED.get(usize::try_from(signal).ok()?)
}

/// Whether the recorder's handler belongs in front of `handler`.
pub fn is_watched(signal: c_int, handler: sighandler_t) -> bool {
    let is_routine = || ROUTINE.contains(&signal) || signal >= libc::SIGRTMIN();
    match handler {
        SIG_IGN => false,
        _ if FAULTS.contains(&signal) => true,
        // The first process of a container never gets a signal for which it has no handler.
        SIG_DFL => (WARNINGS.contains(&signal) || is_routine()) && process::id() != 1,
        _ => WARNINGS.contains(&signal),
    }
}
