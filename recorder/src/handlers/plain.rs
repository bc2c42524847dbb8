//! Calls of which the trace tells no more than that they were made.

use crate::call::Param;
use crate::mpi::{Code, SUCCESS};
use crate::replay::forward;
use crate::session::Invocation;
use racetrace_trace::{Operation, Outcome};

/// A communicator that the trace does not describe is either one that is not modelled, or none at all.
#[cold]
pub fn on_unknown_comm(call: &Invocation) -> Code {
    let handle = call.handle(Param::Comm);
    if call.lock().communicators.is_unmodelled(handle) {
        return unmodelled(call);
    }
    // A call that MPI refuses does nothing, and leaves no gap in the trace. One that it accepts does.
    let code = simple(call, Operation::Local);
    if [SUCCESS, call.mpi.abi.err_truncate].contains(&call.mpi.error_class(code)) {
        call.lock().log.unmodelled(call.thread_id, call.site);
        call.lock().communicators.note_unmodelled(handle);
        note_unmodelled_comm(call);
    }
    code
}

/// For a call with nothing to tell but whether it succeeded.
pub fn simple(call: &Invocation, operation: Operation) -> Code {
    call.enter(&mut call.lock(), operation);
    let code = forward(call);
    call.exit(&mut call.lock(), &done_unless_error(code));
    code
}

pub fn unmodelled(call: &Invocation) -> Code {
    let code = simple(call, Operation::Unmodelled);
    if code == SUCCESS {
        note_unmodelled_comm(call);
    }
    code
}

/// For a call that is not modelled, and may have made a communicator.
fn note_unmodelled_comm(call: &Invocation) {
    let made = call.has(Param::NewComm).then(|| call.handle_at(Param::NewComm, 0));
    if let Some(handle) = made.filter(|&handle| handle != call.mpi.comm_null) {
        call.lock().communicators.note_unmodelled(handle);
    }
}

#[inline(always)]
pub fn done_unless_error(code: Code) -> Outcome {
    if code == SUCCESS { Outcome::Done } else { Outcome::Error }
}
