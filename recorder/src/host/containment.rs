//! Keeps a panic of the recorder's out of the program. Recording stops, and the program runs on.
//!
//! `catch_unwind` serves wherever no code of the program's can run. Around a wrapped call it
//! cannot, since it aborts on a C++ exception from an error handler. There the trampoline's frame
//! has [`personality`], which tells the unwinder to stop for the recorder's panics alone.

use crate::FAULT_PREFIX;
use std::ffi::{c_int, c_void};
use std::fmt::Display;
use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::{ptr, thread};

const SEARCH_PHASE: c_int = 1;
const HANDLER_FRAME: c_int = 4;
const HANDLER_FOUND: c_int = 6;
const INSTALL_CONTEXT: c_int = 7;
const CONTINUE_UNWIND: c_int = 8;

unsafe extern "C" {
    fn _Unwind_GetLanguageSpecificData(context: *mut c_void) -> usize;
    fn _Unwind_SetGR(context: *mut c_void, register: c_int, value: usize);
    fn _Unwind_SetIP(context: *mut c_void, address: usize);
}

unsafe extern "C-unwind" {
    fn _Unwind_RaiseException(exception: *mut c_void) -> c_int;
}

/// The session's `Recorder` while calls are being recorded, and else null. It is here so that any layer can stop it.
pub static RECORDER: AtomicPtr<()> = AtomicPtr::new(ptr::null_mut());

// This library has its own copy of `std`, so a Rust program keeps its hook.
#[cfg(not(test))]
super::on_load!(panic::set_hook(Box::new(|panic| {
    report_fault(format_args!("an internal error: {}", panic.to_string().replace('\n', " ")));
})));

/// Calls in progress still reach their handlers' ends.
pub extern "C" fn stop_recording() {
    RECORDER.store(ptr::null_mut(), Ordering::Release);
}

/// Stops recording, and tells the user why unless they have been told.
#[cold]
pub fn report_fault(cause: impl Display) {
    static TOLD: Once = Once::new();
    stop_recording();
    TOLD.call_once(|| {
        // One write, so that the lines of several ranks do not mix. If it fails there is nobody to tell.
        let _ = io::stderr().write_all(format!("{FAULT_PREFIX}{cause}; the program runs on unrecorded\n").as_bytes());
    });
}

/// Poison is no reason to panic in someone else's process.
pub fn lock_anyway<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// `None` if `work` panicked. It must not run code of the program's.
pub fn contained<T>(work: impl FnOnce() -> T) -> Option<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).ok()
}

/// For a frame whose language-specific data is the address at which to resume, with the exception
/// in the first register. See the Itanium C++ ABI, "Personality Routine".
///
/// # Safety
/// Only the unwinder calls it.
pub unsafe extern "C" fn personality(
    _version: c_int,
    actions: c_int,
    _class: u64,
    exception: *mut c_void,
    context: *mut c_void,
) -> c_int {
    if actions & SEARCH_PHASE != 0 && thread::panicking() {
        return HANDLER_FOUND;
    }
    if actions & HANDLER_FRAME == 0 {
        return CONTINUE_UNWIND;
    }
    // SAFETY: the unwinder passes a live context.
    unsafe {
        _Unwind_SetGR(context, 0, exception.expose_provenance());
        _Unwind_SetIP(context, _Unwind_GetLanguageSpecificData(context));
    }
    INSTALL_CONTEXT
}

/// Lets `std` free the panic and count it as over.
///
/// # Safety
/// [`personality`] has just stopped `exception`.
pub unsafe fn end_panic(exception: *mut c_void) {
    // SAFETY: a handler may raise the exception that it has caught.
    contained(|| unsafe { _Unwind_RaiseException(exception) });
}
