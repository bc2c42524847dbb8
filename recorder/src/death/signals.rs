//! Notes a fatal signal, and then lets it have the effect that it would have had.
//!
//! The death is written before the program's handler runs, since that may end the process in
//! ways that cannot be seen. It is withdrawn if the handler recovers.

use super::dispositions::{Disposition, FAULTS, SIGNALS, covered, install, installed, is_watched, slot};
use super::watched::watched;
use libc::{SA_NODEFER, SA_ONSTACK, SA_RESETHAND, SA_SIGINFO, SIG_DFL, c_int, c_void, sighandler_t, siginfo_t};
use racetrace_trace::Death;
use std::sync::atomic::Ordering::Relaxed;
use std::{mem, ptr};

/// Handlers of the program's that ask for an alternate stack get this one too, so it is roomy.
const ALTERNATE_STACK_BYTES: usize = 1 << 20;

/// glibc's `struct _pthread_cleanup_buffer`.
type CleanupBuffer = [usize; 4];

unsafe extern "C" {
    /// `longjmp` runs the routines that were pushed by the frames that it leaves.
    fn _pthread_cleanup_push(buffer: *mut CleanupBuffer, routine: extern "C" fn(usize), argument: usize);
    fn _pthread_cleanup_pop(buffer: *mut CleanupBuffer, execute: c_int);
}

pub fn watch() {
    provide_alternate_stack();
    (1..SIGNALS as c_int).for_each(cover);
}

pub fn is_recorders(handler: sighandler_t) -> bool {
    handler == handle as *const () as usize || handler == handle_on_alternate_stack as *const () as usize
}

/// Puts the recorder's handler in front of the one that is installed.
pub fn cover(signal: c_int) {
    let Some((handler, flags)) = slot(signal).filter(|_| watched().is_some()) else { return };
    let action = installed(signal);
    if !is_recorders(action.sa_sigaction) && is_watched(signal, action.sa_sigaction) {
        handler.store(action.sa_sigaction, Relaxed);
        flags.store(action.sa_flags, Relaxed);
        install_recorders(signal, action);
    }
}

/// With the mask of `action`.
fn install_recorders(signal: c_int, mut action: Disposition) {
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

/// Without one, no handler runs when this thread's stack overflows.
fn provide_alternate_stack() {
    // SAFETY: the calls read and write `stack` only, and the new memory is never freed.
    unsafe {
        let mut stack: libc::stack_t = mem::zeroed();
        if libc::sigaltstack(ptr::null(), &mut stack) != 0 || stack.ss_flags & libc::SS_DISABLE == 0 {
            return;
        }
        let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        let memory = libc::mmap(ptr::null_mut(), ALTERNATE_STACK_BYTES, access, kind | libc::MAP_STACK, -1, 0);
        if memory != libc::MAP_FAILED {
            stack = libc::stack_t { ss_sp: memory, ss_flags: 0, ss_size: ALTERNATE_STACK_BYTES };
            libc::sigaltstack(&stack, ptr::null_mut());
        }
    }
}

/// Stands in front of a handler of SIGSEGV that runs on the thread's own stack. It has the signal
/// delivered again there, and if that stack has overflowed the kernel ends the process, as it would have.
///
/// # Safety
/// The arguments are those of a signal handler.
unsafe extern "C-unwind" fn handle_on_alternate_stack(signal: c_int, info: &siginfo_t, context: *mut c_void) {
    let mut action = installed(signal);
    if !is_recorders(action.sa_sigaction) {
        // SAFETY: the arguments are passed on, as they were by the handler that has replaced this one.
        return unsafe { handle(signal, info, context) };
    }
    note(signal, info);
    (action.sa_sigaction, action.sa_flags) = (handle as *const () as usize, covered(signal).1 | SA_SIGINFO);
    install(signal, &action);
    send_again(signal, info);
}

/// # Safety
/// The arguments are those of a signal handler.
unsafe extern "C-unwind" fn handle(signal: c_int, info: &siginfo_t, context: *mut c_void) {
    let ((handler, flags), mut action) = (covered(signal), installed(signal));
    // A program that sends its own handler a signal is not about to die of it.
    if FAULTS.contains(&signal) || handler == SIG_DFL || !is_own(signal, info) {
        note(signal, info);
    }
    if handler == SIG_DFL {
        action.sa_sigaction = SIG_DFL;
        install(signal, &action);
        if !FAULTS.contains(&signal) {
            // If it came during `sigsuspend` or `ppoll`, it would be blocked again when this handler returns.
            unblock(signal);
        }
        return send_again(signal, info);
    }
    if is_recorders(action.sa_sigaction) {
        install_recorders(signal, action);
    } else if flags & SA_RESETHAND != 0 {
        cover_default(signal);
    }
    let mut buffer = CleanupBuffer::default();
    let escape = Escape::watch(&mut buffer, signal);
    // SAFETY: the program installed it as a handler, and one that takes only the signal ignores the rest.
    unsafe {
        mem::transmute::<usize, extern "C-unwind" fn(c_int, &siginfo_t, *mut c_void)>(handler)(signal, info, context)
    };
    escape.did_not_happen();
    // A fault that the handler has not mended comes again.
    cover_default(signal);
    // `abort` ends the process even if a handler returns.
    if !(is_pending(signal) || signal == libc::SIGABRT && is_own(signal, info)) {
        withdraw(signal as usize);
    }
}

/// Withdraws the death if the program's handler leaves by `longjmp` or by an exception.
struct Escape<'a>(&'a mut CleanupBuffer);

impl<'a> Escape<'a> {
    fn watch(buffer: &'a mut CleanupBuffer, signal: c_int) -> Self {
        // SAFETY: the buffer stays in place until it is popped, here or by `longjmp`.
        unsafe { _pthread_cleanup_push(buffer, withdraw, signal as usize) };
        Self(buffer)
    }

    fn did_not_happen(self) {
        // SAFETY: it is the buffer that was pushed last.
        unsafe { _pthread_cleanup_pop(self.0, 0) };
        mem::forget(self);
    }
}

impl Drop for Escape<'_> {
    fn drop(&mut self) {
        // SAFETY: it is the buffer that was pushed last.
        unsafe { _pthread_cleanup_pop(self.0, 1) };
    }
}

/// Whether the process brought the signal on itself.
fn is_own(signal: c_int, info: &siginfo_t) -> bool {
    match info.si_code {
        // SAFETY: a signal with such a code was sent by a process, and names it.
        libc::SI_USER | libc::SI_QUEUE | libc::SI_TKILL => unsafe { info.si_pid() == libc::getpid() },
        // The kernel sends these for a limit on time, for a terminal and for the machine.
        _ => !matches!(signal, libc::SIGXCPU | libc::SIGQUIT | libc::SIGPWR),
    }
}

/// The first signal stands, since a handler often ends by raising it again, or another.
fn note(signal: c_int, info: &siginfo_t) {
    let Some(watched) = watched() else { return };
    match (watched.record.get(), is_own(signal, info)) {
        (None | Some(Death::Exit(_)), true) => watched.record.set(Some(Death::Signal(signal))),
        (None | Some(Death::Exit(0)), false) => watched.record.set(Some(Death::Killed(signal))),
        _ => {}
    }
}

extern "C" fn withdraw(signal: usize) {
    let is_noted =
        |death| matches!(death, Some(Death::Signal(noted) | Death::Killed(noted)) if noted as usize == signal);
    if let Some(watched) = watched().filter(|watched| is_noted(watched.record.get())) {
        watched.record.set(None);
    }
}

fn cover_default(signal: c_int) {
    if installed(signal).sa_sigaction == SIG_DFL {
        cover(signal);
    }
}

/// It arrives when the handler returns, so a core dump shows the place and the cause of the first.
fn send_again(signal: c_int, info: &siginfo_t) {
    // SAFETY: the calls only read `info`.
    unsafe {
        let (process, thread) = (libc::getpid(), libc::syscall(libc::SYS_gettid));
        if libc::syscall(libc::SYS_rt_tgsigqueueinfo, process, thread, signal, ptr::from_ref(info)) != 0 {
            libc::raise(signal);
        }
    }
}

fn unblock(signal: c_int) {
    // SAFETY: an empty set is all zeros, and the calls only write and read that set.
    unsafe {
        let mut set = mem::zeroed();
        libc::sigaddset(&mut set, signal);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, ptr::null_mut());
    }
}

fn is_pending(signal: c_int) -> bool {
    // SAFETY: an empty set is all zeros, and the calls only write and read that set.
    unsafe {
        let mut pending = mem::zeroed();
        libc::sigpending(&mut pending);
        libc::sigismember(&pending, signal) == 1
    }
}
