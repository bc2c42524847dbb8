//! The steps shared by all operations that come in blocking, nonblocking and persistent forms.

use super::plain::done_unless_error;
use super::window_buffers;
use crate::call::Param;
use crate::mpi::{Code, SUCCESS, StatusRef};
use crate::payloads;
use crate::replay::forward;
use crate::session::{Invocation, Recording};
use crate::state::{Expected, ExpectedSender};
use racetrace_trace::{Call, DataArguments, Envelope, Form, Operation, Outcome, Status, Tag};

/// Records and forwards an operation. `expected` describes the message that it receives, if any.
#[inline(always)]
pub fn post(
    call: &mut Invocation,
    expected: Option<Expected>,
    describe: impl FnOnce(&Invocation, &mut Recording, Form) -> (Operation, DataArguments),
) -> Code {
    let (form, place) = {
        let recording = &mut call.lock();
        let (form, place) = form(call, recording);
        let (operation, data) = describe(call, recording, form);
        call.enter_borrowed(recording, &Call { site: call.site, operation, data });
        payloads::posting(call, recording, form);
        if recording.windows.is_in_use() {
            window_buffers::note_shared_memory(call, recording, form);
        }
        (form, place)
    };
    let (Form::Nonblocking(id) | Form::Persistent(id) | Form::Partitioned(id)) = form else {
        want_status(call, expected.is_some());
        let code = forward(call);
        let outcome = received(call, expected.as_ref(), code);
        let recording = &mut call.lock();
        call.exit(recording, &outcome);
        payloads::returned(call, recording, &outcome);
        return code;
    };
    let code = forward(call);
    let recording = &mut call.lock();
    if code == SUCCESS {
        let persistent = place != Param::NewRequest;
        let request = recording.requests.get(id);
        (request.persistent, request.active) = (persistent, !persistent);
        request.expected = expected;
        recording.requests.bind(id, call.handle_at(place, 0), call.word(place));
    } else {
        recording.requests.release(id);
        payloads::forget(id);
    }
    call.exit(recording, &done_unless_error(code));
    code
}

/// The call's form, and the argument through which it returns its request.
#[inline(always)]
fn form(call: &Invocation, recording: &mut Recording) -> (Form, Param) {
    if call.has(Param::NewRequest) {
        (Form::Nonblocking(recording.requests.reserve()), Param::NewRequest)
    } else if call.has(Param::NewPersistent) {
        (Form::Persistent(recording.requests.reserve()), Param::NewPersistent)
    } else if call.has(Param::NewPartitioned) {
        (Form::Partitioned(recording.requests.reserve()), Param::NewPartitioned)
    } else {
        (Form::Blocking, Param::Other)
    }
}

/// Has MPI describe the message, if there is one, even where the program ignores the status.
#[inline(always)]
pub fn want_status(call: &mut Invocation, has_message: bool) {
    if has_message && call.word(Param::Statuses) == call.mpi.abi.status_ignore {
        let space = call.thread.status.as_ptr().expose_provenance();
        call.set(Param::Statuses, space);
    }
}

/// The outcome of a blocking call that has returned `code`.
#[inline(always)]
pub fn received(call: &Invocation, expected: Option<&Expected>, code: Code) -> Outcome {
    // SAFETY: a call that expects a message has a status, which is read only if the call filled it in.
    let status = unsafe { call.mpi.status(call.word(Param::Statuses), 0) };
    match judge(call, expected, status, code) {
        Status::Message(envelope) => Outcome::Message(envelope),
        Status::Done => Outcome::Done,
        Status::Cancelled | Status::Error => Outcome::Error,
    }
}

/// What became of an operation that ended with `code`. A truncated message was still received.
#[inline(always)]
pub fn judge(call: &Invocation, expected: Option<&Expected>, status: StatusRef<'_>, code: Code) -> Status {
    let arrived = code == SUCCESS || call.mpi.error_class(code) == call.mpi.abi.err_truncate;
    match expected {
        _ if !arrived => Status::Error,
        None => Status::Done,
        Some(expected) => envelope(expected, status).map_or(Status::Error, Status::Message),
    }
}

#[inline(always)]
fn envelope(expected: &Expected, status: StatusRef<'_>) -> Option<Envelope> {
    let from = match &expected.from {
        ExpectedSender::Rank(rank) => *rank,
        ExpectedSender::AnyOf(comm) => comm.peer(status.source())?,
    };
    let tag = expected.tag.unwrap_or_else(|| Tag(status.tag() as u32));
    Some(Envelope { from, tag, bytes: expected.bytes.unwrap_or_else(|| status.bytes()) })
}
