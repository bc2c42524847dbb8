//! Marks for racetrace's recorder. They do nothing unless it is loaded into this process.

use std::ffi::{CStr, c_char, c_void};
use std::mem::transmute;
use std::sync::LazyLock;

type Begin = unsafe extern "C" fn(name: *const c_char, length: usize);
type End = extern "C" fn();
type Step = extern "C" fn(number: u64);

struct Recorder {
    begin: Begin,
    end: End,
    step: Step,
}

static RECORDER: LazyLock<Option<Recorder>> = LazyLock::new(|| {
    // SAFETY: these are the signatures with which the recorder exports the three names.
    unsafe {
        Some(Recorder {
            begin: transmute::<*mut c_void, Begin>(find(c"racetrace_begin")?),
            end: transmute::<*mut c_void, End>(find(c"racetrace_end")?),
            step: transmute::<*mut c_void, Step>(find(c"racetrace_step")?),
        })
    }
});

fn find(name: &CStr) -> Option<*mut c_void> {
    // SAFETY: `name` ends in a null byte.
    let address = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
    (!address.is_null()).then_some(address)
}

pub(crate) fn begin(name: &str) {
    if let Some(recorder) = &*RECORDER {
        // SAFETY: the recorder reads `name.len()` bytes and keeps no pointer to them.
        unsafe { (recorder.begin)(name.as_ptr().cast(), name.len()) }
    }
}

pub(crate) fn end() {
    if let Some(recorder) = &*RECORDER {
        (recorder.end)();
    }
}

pub(crate) fn step(number: u64) {
    if let Some(recorder) = &*RECORDER {
        (recorder.step)(number);
    }
}
