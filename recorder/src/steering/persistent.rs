//! Pins persistent receives, whose source is fixed when they are made.
//!
//! A pinned start leaves the program's request inactive and posts a plain receive as its stand-in.
//! The program keeps its handle, and the calls that it passes the handle to get the stand-in.

use super::completions::{Array, Handles};
use super::receives::{local_rank, nobody};
use super::{Pilot, lock};
use crate::handlers::length;
use crate::intercept::Param::{Comm, NewPersistent, ReceiveBuffer, ReceiveCount, ReceiveTag, ReceiveType, Requests};
use crate::intercept::{Action, Invocation};
use crate::mpi::{Code, Handle, SUCCESS, Word, out};
use crate::state::CommRef;
use racetrace_trace::Rank;
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Persistents {
    receives: FxHashMap<Handle, Receive>,
    /// By the program's handle.
    stand_ins: FxHashMap<Handle, Handle>,
}

#[derive(Clone)]
struct Receive {
    buffer: Word,
    count: Word,
    /// A duplicate, since the program may free its own.
    datatype: Word,
    tag: Word,
    comm: Word,
    members: CommRef,
}

/// Makes a persistent receive, and keeps its arguments.
pub fn create(pilot: &Pilot, call: &Invocation) -> Code {
    let code = call.forward_with([]);
    let count = i32::try_from(call.count(ReceiveCount)).ok();
    if let (SUCCESS, Some(members), Some(count)) = (code, call.communicator(), count) {
        let mut datatype: Word = 0;
        // SAFETY: MPI has just accepted the datatype, and a word holds any handle.
        unsafe { pilot.library.type_dup.invoke([call.word(ReceiveType), out(&mut datatype)]) };
        let [buffer, tag, comm] = [ReceiveBuffer, ReceiveTag, Comm].map(|param| call.word(param));
        let receive = Receive { buffer, count: count as Word, datatype, tag, comm, members };
        lock(&pilot.persistents).receives.insert(call.handle_at(NewPersistent, 0), receive);
    }
    code
}

/// Starts the requests in the order of the array, as libraries do.
pub fn start(pilot: &Pilot, call: &Invocation, senders: &[(u32, Option<Rank>)]) -> Code {
    let mut senders = senders.iter().peekable();
    let mut start_one = |place: usize| {
        let sender = senders.next_if(|&&(pinned, _)| pinned as usize == place);
        sender
            .and_then(|&(_, sender)| post_stand_in(pilot, call, call.handle_at(Requests, place), sender))
            .unwrap_or_else(
                // SAFETY: this is one of the addresses that the program passed.
                || unsafe {
                    pilot.library.start.invoke([call.word(Requests) + place * call.mpi.abi.handle_bytes]) as Code
                },
            )
    };
    (0..length(call)).map(&mut start_one).find(|&code| code != SUCCESS).unwrap_or(SUCCESS)
}

fn post_stand_in(pilot: &Pilot, call: &Invocation, handle: Handle, sender: Option<Rank>) -> Option<Code> {
    let receive = lock(&pilot.persistents).receives.get(&handle)?.clone();
    let [source, tag, comm] = match sender {
        Some(sender) => [local_rank(receive.members.peers(), sender)?, receive.tag, receive.comm],
        None => nobody(call),
    };
    let mut stand_in: Word = 0;
    let arguments = [receive.buffer, receive.count, receive.datatype, source, tag, comm, out(&mut stand_in)];
    // SAFETY: the program promised that the buffer and communicator serve whenever it starts the request.
    let code = unsafe { pilot.library.irecv.call(arguments.len(), |position| arguments[position]) };
    if code == SUCCESS {
        lock(&pilot.persistents).stand_ins.insert(handle, Handle(stand_in));
    }
    Some(code)
}

/// Runs `body`, which makes a call on requests, with the stand-ins in their places.
pub fn with_stand_ins(pilot: &Pilot, call: &Invocation, body: impl FnOnce(&mut Array<'_>) -> Code) -> Code {
    let mut own = Array(None);
    if call.function.action == Action::Free {
        forget(pilot, own.get(call, 0));
    }
    let copy = {
        let stand_ins = &lock(&pilot.persistents).stand_ins;
        let handles = (0..length(call)).map(|place| own.get(call, place));
        (!stand_ins.is_empty() && handles.len() > 0)
            .then(|| Handles::new(call, handles.map(|handle| stand_ins.get(&handle).copied().unwrap_or(handle))))
    };
    let Some(mut copy) = copy else { return body(&mut own) };
    let code = body(&mut Array(Some(&mut copy)));
    let stand_ins = &mut lock(&pilot.persistents).stand_ins;
    for place in 0..length(call) {
        let (handle, after) = (own.get(call, place), copy.get(place));
        if !stand_ins.contains_key(&handle) {
            own.set(call, place, after);
        } else if after == call.mpi.request_null {
            stand_ins.remove(&handle);
        }
    }
    code
}

/// For a request that the program frees.
fn forget(pilot: &Pilot, handle: Handle) {
    let (receive, stand_in) = {
        let persistents = &mut *lock(&pilot.persistents);
        (persistents.receives.remove(&handle), persistents.stand_ins.remove(&handle))
    };
    // SAFETY: both handles are ours, and are not used again.
    unsafe {
        if let Some(Handle(mut stand_in)) = stand_in {
            pilot.library.request_free.invoke([out(&mut stand_in)]);
        }
        if let Some(Receive { mut datatype, .. }) = receive {
            pilot.library.type_free.invoke([out(&mut datatype)]);
        }
    }
}
