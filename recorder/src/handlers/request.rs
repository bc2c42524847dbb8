//! The calls on requests that complete none: Start, Cancel, Request_free, Pready and Parrived.

use super::plain::{done_unless_error, simple};
use crate::call::Param;
use crate::mpi::{Code, SUCCESS};
use crate::payloads;
use crate::replay::forward;
use crate::session::Invocation;
use racetrace_trace::{Operation, Outcome, Quorum, Requests};

pub fn start(call: &mut Invocation) -> Code {
    let ids: Vec<_> = (0..call.request_count()).map(|index| call.recorded_request(index)).collect();
    call.enter(&mut call.lock(), Operation::Start { requests: ids.iter().flatten().copied().collect() });
    payloads::starting(call, &mut call.lock(), &ids);
    let code = forward(call);
    let recording = &mut call.lock();
    for (index, id) in ids.into_iter().enumerate().filter(|_| code == SUCCESS) {
        let Some(id) = id else { continue };
        let request = recording.requests.get(id);
        (request.active, request.cancelling) = (true, false);
        // Open MPI swaps in a new request if the last buffered send is still under way.
        let (handle, address) = call.request_at(index);
        if recording.requests.handle(id) != Some(handle) {
            recording.requests.bind(id, handle, address);
        }
    }
    call.exit(recording, &done_unless_error(code));
    code
}

pub fn cancel(call: &mut Invocation) -> Code {
    let (handle, address) = call.request_at(0);
    let found = {
        let requests = &mut call.lock().requests;
        requests.find(handle, address).inspect(|&id| requests.get(id).cancelling = true)
    };
    simple(call, found.map_or(Operation::Local, |request| Operation::Cancel { request }))
}

pub fn free(call: &mut Invocation) -> Code {
    let (handle, address) = call.request_at(0);
    let held = {
        let requests = &mut call.lock().requests;
        requests.start_holding();
        requests.hold(handle, address)
    };
    let Some(request) = held else { return simple(call, Operation::Local) };
    let code = simple(call, Operation::Free { request });
    let recording = &mut call.lock();
    if code == SUCCESS {
        payloads::forget(request);
        recording.windows.take_request(request);
        recording.requests.release(request)
    } else {
        recording.requests.let_go(request)
    }
    code
}

pub fn ready(call: &mut Invocation) -> Code {
    simple(call, call.recorded_request(0).map_or(Operation::Local, |request| Operation::Ready { request }))
}

/// Parrived is a poll that completes nothing when it succeeds.
pub fn arrived(call: &mut Invocation) -> Code {
    let requests = Requests::Listed(vec![call.recorded_request(0)]);
    call.enter(&mut call.lock(), Operation::Peek { quorum: Quorum::All, requests });
    let code = forward(call);
    let outcome = match code {
        SUCCESS if call.element::<i32>(Param::Flag, 0) == 0 => Outcome::NotYet,
        SUCCESS => Outcome::Completed(Vec::new()),
        _ => Outcome::Error,
    };
    call.exit(&mut call.lock(), &outcome);
    code
}
