//! Pins persistent receives, whose source is fixed when they are made.
//!
//! A pinned start leaves the program's request inactive and posts a plain receive as its stand-in.
//! The program keeps its handle, and the calls that it passes the handle to get the stand-in.

use super::completions::RequestArray;
use super::receives::{local_rank, nobody, tag_of};
use super::shared::{PersistentReceive, Replay};
use crate::call::Family;
use crate::call::Param::{
    Comm, NewPersistent, OldComm, ReceiveBuffer, ReceiveCount, ReceiveTag, ReceiveType, Requests,
};
use crate::host::lock_anyway;
use crate::mpi::{Code, Handle, Handles, SUCCESS, Word, out};
use crate::session::Invocation;
use racetrace_trace::plan::PinnedMessage;
use std::sync::atomic::Ordering;

/// Makes a persistent receive, and keeps its arguments.
pub fn create(replay: &Replay, call: &Invocation) -> Code {
    let code = call.call_library();
    let count = i32::try_from(call.count(ReceiveCount)).ok();
    if let (SUCCESS, Some(members), Some(count)) = (code, call.communicator(), count)
        && let Some(datatype) = replay.copy_type(call.word(ReceiveType))
    {
        replay.persistents.are_in_use.store(true, Ordering::Relaxed);
        let [buffer, tag, comm] = [ReceiveBuffer, ReceiveTag, Comm].map(|param| call.word(param));
        let receive = PersistentReceive { buffer, count: count as Word, datatype, tag, comm, members };
        lock_anyway(&replay.persistents.tables).receives.insert(call.handle_at(NewPersistent, 0), receive);
    }
    code
}

/// A request may outlive the handle of its communicator. A stand-in cannot, so its starts go unpinned.
pub fn forget_communicator(replay: &Replay, call: &Invocation) {
    let freed = call.handle_at(OldComm, 0);
    forget_receives(replay, |receive| call.mpi.handle(receive.comm) == freed);
}

pub fn forget_receives(replay: &Replay, is_meant: impl Fn(&PersistentReceive) -> bool) {
    let receives = &mut lock_anyway(&replay.persistents.tables).receives;
    for (_, PersistentReceive { mut datatype, .. }) in receives.extract_if(|_, receive| is_meant(receive)) {
        // SAFETY: the copy is ours, and is not used again.
        unsafe { replay.library.type_free.invoke([out(&mut datatype)]) };
    }
}

/// Starts the requests in the order of the array, as libraries do. `senders` counts only recorded requests.
pub fn start(replay: &Replay, call: &Invocation, senders: &[(u32, Option<PinnedMessage>)]) -> Code {
    let (mut senders, mut numbers) = (senders.iter().peekable(), 0..);
    let mut start_one = |place: usize| {
        let number = call.recorded_request(place).and_then(|_| numbers.next());
        let sender = senders.next_if(|&&(pinned, _)| Some(pinned) == number);
        sender
            .and_then(|&(_, sender)| post_stand_in(replay, call, call.handle_at(Requests, place), sender))
            .unwrap_or_else(
                // SAFETY: this is one of the addresses that the program passed.
                || unsafe {
                    replay.library.start.invoke([call.word(Requests) + place * call.mpi.abi.handle_bytes]) as Code
                },
            )
    };
    (0..call.request_count()).map(&mut start_one).find(|&code| code != SUCCESS).unwrap_or(SUCCESS)
}

fn post_stand_in(replay: &Replay, call: &Invocation, handle: Handle, sender: Option<PinnedMessage>) -> Option<Code> {
    let receive = lock_anyway(&replay.persistents.tables).receives.get(&handle)?.clone();
    let [source, tag, comm] = match sender {
        Some(sender) => [local_rank(receive.members.peers(), sender.from)?, tag_of(sender, receive.tag), receive.comm],
        None => nobody(call),
    };
    let mut stand_in: Word = 0;
    let arguments = [receive.buffer, receive.count, receive.datatype, source, tag, comm, out(&mut stand_in)];
    // SAFETY: the buffer serves whenever the program starts the request, and the communicator is not freed.
    let code = unsafe { replay.library.irecv.call_with(&arguments) };
    if code == SUCCESS {
        lock_anyway(&replay.persistents.tables).stand_ins.insert(handle, Handle(stand_in));
    }
    Some(code)
}

/// Runs `body`, which makes a call on requests, with the stand-ins in their places.
pub fn with_stand_ins(replay: &Replay, call: &Invocation, body: impl FnOnce(&mut RequestArray<'_>) -> Code) -> Code {
    let mut own = RequestArray(None);
    if !replay.persistents.are_in_use.load(Ordering::Relaxed) {
        return body(&mut own);
    }
    if call.function.family == Family::Free {
        forget(replay, own.get(call, 0));
    }
    let copy = {
        let stand_ins = &lock_anyway(&replay.persistents.tables).stand_ins;
        let handles = (0..call.request_count()).map(|place| own.get(call, place));
        (!stand_ins.is_empty() && handles.len() > 0)
            .then(|| Handles::new(call.mpi, handles.map(|handle| stand_ins.get(&handle).copied().unwrap_or(handle))))
    };
    let Some(mut copy) = copy else { return body(&mut own) };
    let code = body(&mut RequestArray(Some(&mut copy)));
    let stand_ins = &mut lock_anyway(&replay.persistents.tables).stand_ins;
    for place in 0..call.request_count() {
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
fn forget(replay: &Replay, handle: Handle) {
    let (receive, stand_in) = {
        let persistents = &mut *lock_anyway(&replay.persistents.tables);
        (persistents.receives.remove(&handle), persistents.stand_ins.remove(&handle))
    };
    // SAFETY: both handles are ours, and are not used again.
    unsafe {
        if let Some(Handle(mut stand_in)) = stand_in {
            replay.library.request_free.invoke([out(&mut stand_in)]);
        }
        if let Some(PersistentReceive { mut datatype, .. }) = receive {
            replay.library.type_free.invoke([out(&mut datatype)]);
        }
    }
}
