//! The functions with which a program marks its regions and steps. It finds them with `dlsym`.
//!
//! They do nothing before `MPI_Init`, after `MPI_Finalize`, and in a callback from MPI.

use crate::call::{Family, Function};
use crate::host::contained;
use crate::session::Recorder;
use crate::state::{Log, ThreadState};
use racetrace_trace::Mark;
use std::ffi::c_char;
use std::slice;

/// Opens a region on this thread.
///
/// # Safety
/// `name` points to `length` bytes, or is null.
#[unsafe(no_mangle)]
unsafe extern "C" fn racetrace_begin(name: *const c_char, length: usize) {
    // SAFETY: the caller promises the bytes.
    let name = if name.is_null() { &[] } else { unsafe { slice::from_raw_parts(name.cast(), length) } };
    write(|log| Mark::Begin(log.name(&String::from_utf8_lossy(name))));
}

/// Closes this thread's innermost open region.
#[unsafe(no_mangle)]
extern "C" fn racetrace_end() {
    write(|_| Mark::End);
}

/// Notes that a step of the time loop begins.
#[unsafe(no_mangle)]
extern "C" fn racetrace_step(step: u64) {
    write(|_| Mark::Step(step));
}

fn write(mark: impl FnOnce(&mut Log) -> Mark) {
    let thread = ThreadState::current();
    if let Some(recorder) = Recorder::active()
        && thread.inside.get().is_none()
    {
        static MARK: Function = Function::new("", Family::Local, &[], &[]);
        thread.inside.set(Some(&MARK));
        contained(|| {
            let log = &mut recorder.lock().log;
            let mark = mark(log);
            log.mark(thread.id(), mark);
        });
        thread.inside.set(None);
    }
}
