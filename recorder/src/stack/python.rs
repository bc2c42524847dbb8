//! Reads the Python stack through the interpreter's stable C interface (Python 3.9 and later).

use super::unwind::LIMITS;
use crate::host::modules;
use crate::mpi::{Word, callees, out};
use racetrace_trace::Frame;
use std::ffi::{CStr, c_char};
use std::ops::Range;

callees! {
    Python by find_global,
    is_initialized: "Py_IsInitialized",
    holds_lock: "PyGILState_Check",
    take_lock: "PyGILState_Ensure",
    release_lock: "PyGILState_Release",
    fetch_error: "PyErr_Fetch",
    restore_error: "PyErr_Restore",
    current_frame: "PyEval_GetFrame",
    frame_back: "PyFrame_GetBack",
    frame_code: "PyFrame_GetCode",
    frame_line: "PyFrame_GetLineNumber",
    attribute: "PyObject_GetAttrString",
    system_object: "PySys_GetObject",
    list_item: "PyList_GetItem",
    utf8: "PyUnicode_AsUTF8",
    retain: "Py_IncRef",
    release: "Py_DecRef",
}

/// A line of a code object. The object's address is unique while a reference to it is held.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct PythonLine {
    code: Word,
    number: u32,
}

/// Proof that this thread holds the interpreter's lock. Any pending exception is put aside meanwhile.
pub struct Attached<'a> {
    python: &'a Python,
    state: Word,
    error: [Word; 3],
}

impl Python {
    /// Where the interpreter's code is.
    pub fn addresses(&self) -> Range<usize> {
        modules::containing(self.is_initialized.0).map_or(0..0, |loaded| loaded.addresses)
    }

    /// Whether the interpreter has started, and has not begun to shut down.
    pub fn is_running(&self) -> bool {
        // SAFETY: it may be called at any time.
        unsafe { self.is_initialized.invoke([]) as i32 != 0 }
    }

    /// With `may_wait`, takes the interpreter's lock if the thread has let go of it. That is for
    /// calls from mpi4py or ctypes, which held it a moment ago and takes it again after the call: the wait
    /// is one that the program could have had anyway.
    pub fn attach(&self, may_wait: bool) -> Option<Attached<'_>> {
        // SAFETY: the first two may be called at any time, the others once they have said yes.
        unsafe {
            if !self.is_running() || !(may_wait || self.holds_lock.invoke([]) as i32 != 0) {
                return None;
            }
            let state = self.take_lock.invoke([]);
            let (mut kind, mut value, mut traceback) = (0, 0, 0);
            self.fetch_error.invoke([out(&mut kind), out(&mut value), out(&mut traceback)]);
            Some(Attached { python: self, state, error: [kind, value, traceback] })
        }
    }
}

impl Attached<'_> {
    /// This thread's stack, innermost first.
    pub fn lines(&self) -> Vec<PythonLine> {
        let (python, mut lines) = (self.python, Vec::new());
        // SAFETY: the lock is held, and each new reference is released. A running frame keeps its code alive.
        unsafe {
            let mut frame = python.current_frame.invoke([]);
            python.retain.invoke([frame]);
            while frame != 0 && lines.len() < LIMITS.interpreted {
                let code = python.frame_code.invoke([frame]);
                lines.push(PythonLine { code, number: (python.frame_line.invoke([frame]) as i32).max(0) as u32 });
                python.release.invoke([code]);
                let back = python.frame_back.invoke([frame]);
                python.release.invoke([frame]);
                frame = back;
            }
            python.release.invoke([frame]);
        }
        lines
    }

    /// Names a line of the current stack, and keeps its code alive for good so that `line` stays unique.
    pub fn describe(&self, line: PythonLine) -> Frame {
        let python = self.python;
        // SAFETY: the lock is held and the code object is alive.
        unsafe {
            python.retain.invoke([line.code]);
            let text = |name: &CStr| {
                let value = python.attribute.invoke([line.code, name.as_ptr() as Word]);
                let text = self.text(value);
                python.release.invoke([value]);
                text.unwrap_or_default()
            };
            Frame::Interpreted { function: text(c"co_name"), file: text(c"co_filename"), line: line.number }
        }
    }

    /// `sys.argv[0]`.
    pub fn script(&self) -> Option<String> {
        // SAFETY: the lock is held. Both references are borrowed, and both calls check their argument's type.
        unsafe {
            let arguments = self.python.system_object.invoke([c"argv".as_ptr() as Word]);
            (arguments != 0).then(|| self.text(self.python.list_item.invoke([arguments, 0])))?
        }
    }

    /// # Safety
    /// `object` is alive or null.
    unsafe fn text(&self, object: Word) -> Option<String> {
        // SAFETY: the result is null or ends in a zero, and lives as long as the object.
        unsafe {
            let text = (object != 0).then(|| self.python.utf8.invoke([object]) as *const c_char)?;
            (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy().into_owned())
        }
    }
}

impl Drop for Attached<'_> {
    fn drop(&mut self) {
        // SAFETY: this undoes `attach`, and drops any exception of our own making.
        unsafe {
            self.python.restore_error.invoke(self.error);
            self.python.release_lock.invoke([self.state]);
        }
    }
}
