//! Pins the sender of a receive or probe.

use super::shared::Replay;
use super::waiting::{PinWait, UNUSED_TAG};
use crate::call::Family;
use crate::call::Param::{Comm, Flag, Message, NewRequest, ReceiveTag, SendBuffer, SendType, Source, Statuses};
use crate::mpi::{Code, SUCCESS, Word, out};
use crate::session::Invocation;
use racetrace_trace::Rank;
use racetrace_trace::plan::PinnedMessage;

/// `None` if the pin was given up, and the call is yet to be made.
pub fn pin(replay: &Replay, call: &Invocation, sender: Option<PinnedMessage>, wait: &PinWait<'_>) -> Option<Code> {
    let [source, tag, comm] = match sender {
        Some(sender) => [
            local_rank(call.communicator()?.peers(), sender.from)?,
            tag_of(sender, call.word(ReceiveTag)),
            call.word(Comm),
        ],
        // The send of an Isendrecv shares its communicator, and must not be diverted.
        None if call.has(NewRequest) && call.function.family == Family::Receive => nobody(call),
        None => return None,
    };
    let forward = || call.call_library_with([(Source, source), (ReceiveTag, tag), (Comm, comm)]);
    if call.has(Flag) {
        return wait.for_flag(call, forward);
    }
    // These cannot wait for their message first: it may be the reply to what they send, or to a later call.
    if call.function.family == Family::SendReceive || call.has(NewRequest) {
        return Some(forward());
    }
    // For a plain probe, finding the message is the whole call.
    let only_probes = call.function.family == Family::Probe && !call.has(Message);
    let status = if only_probes { call.word(Statuses) } else { call.mpi.abi.status_ignore };
    let code = wait.until(|| {
        let mut flag = 0_i32;
        // SAFETY: the flag is an integer, and the rest is the program's or ignored.
        let code = unsafe { replay.library.iprobe.invoke([source, tag, comm, out(&mut flag), status]) } as Code;
        (code != SUCCESS || flag != 0).then_some(code)
    })?;
    Some(if only_probes { code } else { forward() })
}

/// Posts a receive that nothing fits in the place of a nonblocking send. A cancel then succeeds in any library.
pub fn withhold(replay: &Replay, call: &Invocation) -> Option<Code> {
    let ([source, tag, comm], [buffer, datatype, request]) =
        (nobody(call), [SendBuffer, SendType, NewRequest].map(|it| call.word(it)));
    // SAFETY: the receive has no room, and its request goes where the program wants that of its send.
    call.has(NewRequest)
        .then(|| unsafe { replay.library.irecv.call_with(&[buffer, 0, datatype, source, tag, comm, request]) })
}

pub fn tag_of(message: PinnedMessage, own: Word) -> Word {
    message.tag.map_or(own, |tag| tag.0 as Word)
}

/// The source argument that names a world rank among a communicator's `peers`.
pub fn local_rank(peers: &[Rank], rank: Rank) -> Option<Word> {
    let same = rank.0 as usize;
    if peers.get(same) == Some(&rank) { Some(same) } else { peers.iter().position(|&peer| peer == rank) }
}

/// A source, tag and communicator that no message fits.
pub fn nobody(call: &Invocation) -> [Word; 3] {
    [0, UNUSED_TAG, call.mpi.private.0]
}
