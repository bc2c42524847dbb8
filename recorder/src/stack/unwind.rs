//! Walks the native stack with the unwinder that the program has anyway.

use crate::call::Caller;
use std::ffi::{c_int, c_void};

/// Deeper frames do not tell sites apart.
const MOST_FRAMES: usize = 48;
const GO_ON: c_int = 0;
const STOP: c_int = 5;

unsafe extern "C" {
    fn _Unwind_Backtrace(step: extern "C" fn(*mut c_void, &mut Backtrace) -> c_int, walk: &mut Backtrace) -> c_int;
    fn _Unwind_GetIP(context: *mut c_void) -> usize;
    fn _Unwind_GetCFA(context: *mut c_void) -> usize;
}

#[repr(C)]
struct Backtrace {
    first: Caller,
    count: usize,
    frames: [Caller; MOST_FRAMES],
}

/// `first` and its callers, innermost first.
pub fn callers(first: Caller) -> Vec<Caller> {
    let mut walk = Backtrace { first, count: 1, frames: [first; MOST_FRAMES] };
    // SAFETY: `step` takes the pointer that is passed with it.
    unsafe { _Unwind_Backtrace(step, &mut walk) };
    walk.frames[..walk.count].to_vec()
}

extern "C" fn step(context: *mut c_void, walk: &mut Backtrace) -> c_int {
    // SAFETY: the unwinder passes a live context.
    let frame = unsafe { Caller { return_address: _Unwind_GetIP(context), stack: _Unwind_GetCFA(context) } };
    let is_ours = walk.count == 1 && frame.stack <= walk.first.stack;
    if is_ours {
        return GO_ON;
    }
    match walk.frames.get_mut(walk.count) {
        Some(place) if frame.return_address != 0 => {
            *place = frame;
            walk.count += 1;
            GO_ON
        }
        _ => STOP,
    }
}
