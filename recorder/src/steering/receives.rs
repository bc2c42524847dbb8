//! Pins the sender of a receive or probe.

use super::waiting::{UNUSED_TAG, Wait};
use super::{Pilot, int};
use crate::intercept::Param::{Comm, Flag, Message, NewRequest, ReceiveTag, Source, Statuses};
use crate::intercept::{Action, Invocation};
use crate::mpi::{Code, SUCCESS, Word, out};
use racetrace_trace::Rank;

/// `None` if the pin was given up, and the call is yet to be made.
pub fn pin(pilot: &Pilot, call: &Invocation, sender: Option<Rank>, wait: &Wait<'_>) -> Option<Code> {
    let [source, tag, comm] = match sender {
        Some(sender) => [local_rank(call.communicator()?.peers(), sender)?, call.word(ReceiveTag), call.word(Comm)],
        // The send of an Isendrecv shares its communicator, and must not be diverted.
        None if call.has(NewRequest) && call.function.action == Action::Receive => nobody(call),
        None => return None,
    };
    let forward = || call.forward_with([(Source, source), (ReceiveTag, tag), (Comm, comm)]);
    if call.has(Flag) {
        return wait.for_flag(call, forward);
    }
    // These cannot wait for their message first: it may be the reply to what they send, or to a later call.
    if call.function.action == Action::SendReceive || call.has(NewRequest) {
        return Some(forward());
    }
    // For a plain probe, finding the message is the whole call.
    let only_probes = call.function.action == Action::Probe && !call.has(Message);
    let status = if only_probes { call.word(Statuses) } else { call.mpi.abi.status_ignore };
    let code = wait.until(|| {
        let mut flag = 0_i32;
        // SAFETY: the flag is an integer, and the rest is the program's or ignored.
        let code = unsafe { pilot.library.iprobe.invoke([source, tag, comm, out(&mut flag), status]) } as Code;
        (code != SUCCESS || flag != 0).then_some(code)
    })?;
    Some(if only_probes { code } else { forward() })
}

/// The source argument that names a world rank among a communicator's `peers`.
pub fn local_rank(peers: &[Rank], rank: Rank) -> Option<Word> {
    let same = rank.0 as usize;
    if peers.get(same) == Some(&rank) { Some(same) } else { peers.iter().position(|&peer| peer == rank) }
}

/// A source, tag and communicator that no message fits.
pub fn nobody(call: &Invocation) -> [Word; 3] {
    [0, int(UNUSED_TAG), call.mpi.own.0]
}
