//! Pins which requests a Wait, Test or Request_get_status completes.

use super::shared::Replay;
use super::waiting::PinWait;
use crate::call::Family;
use crate::call::Param::{Flag, Index, Indices, Outcount, Request, Requests, Statuses};
use crate::mpi::{Code, Handle, Handles, SUCCESS, out};
use crate::session::Invocation;
use racetrace_trace::Quorum;
use racetrace_trace::plan::Pin;

/// The requests that a call acts on: the program's own, or a copy that holds stand-ins.
pub struct RequestArray<'a>(pub Option<&'a mut Handles>);

/// `None` if there is no pin or it was given up, and the call is yet to be made.
pub fn pin(
    replay: &Replay,
    call: &Invocation,
    array: &mut RequestArray<'_>,
    pin: &Pin,
    wait: &PinWait<'_>,
) -> Option<Code> {
    match pin {
        Pin::Success if call.has(Flag) => wait.for_flag(call, || array.forward(call)),
        Pin::Requests(places) if places.iter().all(|&place| is_active(call, place as usize)) => {
            complete(replay, call, array, places, wait)
        }
        _ => None,
    }
}

/// Waits for the requests at `places` alone, and answers as if the others were not done.
fn complete(
    replay: &Replay,
    call: &Invocation,
    array: &mut RequestArray<'_>,
    places: &[u32],
    wait: &PinWait<'_>,
) -> Option<Code> {
    let mut chosen = Handles::new(call.mpi, places.iter().map(|&place| array.get(call, place as usize)));
    let (library, statuses) = (&replay.library, call.word(Statuses));
    let code = wait.until(|| {
        let mut flag = 0_i32;
        // SAFETY: the handles are active, and the handler has made room for a status for each.
        let code = unsafe {
            match call.function.family {
                Family::Peek(_) => (0..places.len()).fold(0, |code, index| {
                    let status = statuses + index * call.mpi.abi.status_bytes;
                    let goes_on = code as Code == SUCCESS && (index == 0 || flag != 0);
                    if goes_on {
                        library.get_status.invoke([chosen.get(index).0, out(&mut flag), status])
                    } else {
                        code
                    }
                }),
                // Each reports an error as the program's own call would.
                Family::Wait(Quorum::Any) | Family::Test(Quorum::Any) => {
                    library.test.invoke([chosen.address(), out(&mut flag), statuses])
                }
                _ => library.test_all.invoke([places.len(), chosen.address(), out(&mut flag), statuses]),
            }
        } as Code;
        (code != SUCCESS || flag != 0).then_some(code)
    })?;
    for (index, &place) in places.iter().enumerate() {
        array.set(call, place as usize, chosen.get(index));
        call.write_result(Index, 0, place as i32);
        call.write_result(Indices, index, place as i32);
    }
    call.write_result(Flag, 0, 1_i32);
    call.write_result(Outcount, 0, places.len() as i32);
    Some(code)
}

/// MPI never answers "not yet" for requests that are all null or inactive.
pub fn may_fail(call: &Invocation) -> bool {
    !matches!(call.function.family, Family::Test(_) | Family::Peek(_))
        || (0..call.request_count()).any(|index| is_active(call, index))
}

fn is_active(call: &Invocation, index: usize) -> bool {
    index < call.request_count() && {
        let ((handle, address), requests) = (call.request_at(index), &mut call.lock().requests);
        requests.find(handle, address).is_some_and(|id| requests.get(id).active)
    }
}

impl RequestArray<'_> {
    pub fn get(&self, call: &Invocation, index: usize) -> Handle {
        self.0.as_ref().map_or_else(|| call.request_at(index).0, |copy| copy.get(index))
    }

    pub fn set(&mut self, call: &Invocation, index: usize, handle: Handle) {
        match &mut self.0 {
            Some(copy) => copy.set(index, handle),
            // The array of a Request_get_status is constant.
            None if handle == call.request_at(index).0 => {}
            None if call.mpi.abi.handle_bytes == 4 => call.write_result(Requests, index, handle.0 as u32),
            None => call.write_result(Requests, index, handle.0),
        }
    }

    pub fn forward(&mut self, call: &Invocation) -> Code {
        match &mut self.0 {
            // The copy goes by its address, or by the value of its first handle.
            Some(copy) => call.call_library_with([(Requests, copy.address()), (Request, copy.get(0).0)]),
            None => call.call_library(),
        }
    }
}
