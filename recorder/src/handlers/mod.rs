//! One handler per kind of call. Each describes the call, forwards it, and describes the answer.

mod collective;
mod communicator;
mod completion;
mod file;
pub mod lifecycle;
mod point_to_point;
mod posting;
mod request;

pub use collective::{Part, part};
pub use completion::Spare;
pub use request::{length, place, recorded_request};

use crate::intercept::{Action, Invocation, Param};
use crate::mpi::{Code, SUCCESS};
use crate::state::CommRef;
use racetrace_trace::{Operation, Outcome};

#[inline(always)]
pub fn handle(call: &mut Invocation) -> Code {
    match call.function.action {
        Action::Finalize => lifecycle::finalize(call),
        Action::Abort => simple(call, Operation::Abort { code: call.int(Param::ErrorCode) }),
        Action::Send(mode) => on_comm(call, |call, comm| point_to_point::send(call, comm, mode)),
        Action::Receive => on_comm(call, point_to_point::receive),
        Action::SendReceive => on_comm(call, point_to_point::send_receive),
        Action::Probe => on_comm(call, point_to_point::probe),
        Action::ReceiveClaimed => point_to_point::receive_claimed(call),
        Action::Start => request::start(call),
        Action::Wait(quorum) | Action::Test(quorum) | Action::Peek(quorum) => completion::complete(call, quorum),
        Action::Arrived => request::arrived(call),
        Action::Cancel => request::cancel(call),
        Action::Free => request::free(call),
        Action::Collective(kind) => on_comm(call, |call, comm| collective::collective(call, comm, kind)),
        Action::Construct(kind) => on_comm(call, |call, comm| communicator::construct(call, comm, kind)),
        Action::ConstructFromGroup => communicator::construct_from_group(call),
        Action::Connect => communicator::connect(call),
        Action::FreeComm => communicator::free(call),
        Action::File(kind, access) => file::operate(call, kind, access),
        // MPI answers a second Init with an error.
        Action::Local | Action::Init => simple(call, Operation::Local),
        Action::Unmodelled | Action::Session => unmodelled(call),
    }
}

#[inline(always)]
fn on_comm(call: &mut Invocation, handler: impl FnOnce(&mut Invocation, &CommRef) -> Code) -> Code {
    match call.communicator() {
        Some(comm) => handler(call, &comm),
        None => on_unknown_comm(call),
    }
}

/// A communicator that the trace does not describe is either one that is not modelled, or none at all.
#[cold]
fn on_unknown_comm(call: &Invocation) -> Code {
    let handle = call.handle(Param::Comm);
    if call.lock().communicators.is_unmodelled(handle) {
        return unmodelled(call);
    }
    // A call that MPI refuses does nothing, and leaves no gap in the trace. One that it accepts does.
    let code = simple(call, Operation::Local);
    if [SUCCESS, call.mpi.abi.err_truncate].contains(&call.mpi.error_class(code)) {
        call.count_as_unmodelled();
        call.lock().communicators.note_unmodelled(handle);
        note_unmodelled_comm(call);
    }
    code
}

/// For a call with nothing to tell but whether it succeeded.
fn simple(call: &Invocation, operation: Operation) -> Code {
    call.enter(&mut call.lock(), operation);
    let code = call.forward();
    call.exit(&mut call.lock(), &done_unless_error(code));
    code
}

fn unmodelled(call: &Invocation) -> Code {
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
fn done_unless_error(code: Code) -> Outcome {
    if code == SUCCESS { Outcome::Done } else { Outcome::Error }
}
