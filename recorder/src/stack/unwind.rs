//! Walks the native stack with the unwinder that the program has anyway.

use crate::call::Caller;
use crate::host::replays_format_1;
use racetrace_trace::StackLimits;
use std::ffi::{c_int, c_void};
use std::sync::LazyLock;

const GO_ON: c_int = 0;
const STOP: c_int = 5;
/// DWARF's number for `rbp`.
const FRAME_POINTER: c_int = 6;

pub(super) static LIMITS: LazyLock<StackLimits> =
    LazyLock::new(|| if replays_format_1() { StackLimits::FORMAT_1 } else { StackLimits::CURRENT });

#[allow(improper_ctypes)]
unsafe extern "C" {
    fn _Unwind_Backtrace(step: extern "C" fn(*mut c_void, &mut Backtrace) -> c_int, walk: &mut Backtrace) -> c_int;
    fn _Unwind_GetIP(context: *mut c_void) -> usize;
    fn _Unwind_GetCFA(context: *mut c_void) -> usize;
    fn _Unwind_GetGR(context: *mut c_void, register: c_int) -> usize;
}

#[repr(transparent)]
struct Backtrace(Vec<Caller>);

/// `first` and its callers, innermost first.
pub fn callers(first: Caller) -> Vec<Caller> {
    let mut walk = Backtrace(Vec::with_capacity(32));
    walk.0.push(first);
    // SAFETY: `step` takes the pointer that is passed with it.
    unsafe { _Unwind_Backtrace(step, &mut walk) };
    walk.0
}

extern "C" fn step(context: *mut c_void, Backtrace(frames): &mut Backtrace) -> c_int {
    // SAFETY: the unwinder passes a live context.
    let (return_address, stack) = unsafe { (_Unwind_GetIP(context), _Unwind_GetCFA(context)) };
    if matches!(frames[..], [first] if stack <= first.stack) {
        return GO_ON;
    }
    if return_address == 0 || frames.len() == LIMITS.native {
        return STOP;
    }
    // SAFETY: the unwinder has saved this register on entry, so it knows its value in every frame.
    let frame_pointer = if cfg!(target_arch = "x86_64") { unsafe { _Unwind_GetGR(context, FRAME_POINTER) } } else { 0 };
    frames.push(Caller { return_address, stack, frame_pointer });
    GO_ON
}
