//! Sends, receives and probes.

use super::plain::unmodelled;
use super::posting::{post, received, want_status};
use crate::call::Param::{self, *};
use crate::mpi::{Code, SUCCESS};
use crate::replay::forward;
use crate::session::{Invocation, Recording};
use crate::state::{CommRef, Expected, ExpectedSender};
use racetrace_trace::{
    DataArguments, DatatypeId, Envelope, Operation, Outcome, Outgoing, Pattern, SendMode, Sender, Tag,
};

#[inline(never)]
pub fn send(call: &mut Invocation, comm: &CommRef, mode: SendMode) -> Code {
    post(
        call,
        None,
        #[inline(always)]
        |call, recording, form| {
            let (send, sent_type) = outgoing(call, recording, comm, mode);
            (Operation::Send { send, form }, DataArguments { sent_type, ..DataArguments::default() })
        },
    )
}

#[inline(never)]
pub fn receive(call: &mut Invocation, comm: &CommRef) -> Code {
    let pattern = pattern(call, comm);
    // Both sides must give the same size, and libraries leave it out of the status.
    let bytes =
        call.has(Partitions).then(|| call.bytes(ReceiveCount, ReceiveType).saturating_mul(call.partitions() as u64));
    post(
        call,
        expected(pattern, comm).map(|it| Expected { bytes, ..it }),
        #[inline(always)]
        |call, recording, form| (Operation::Receive { pattern, form }, room(call, recording)),
    )
}

pub fn send_receive(call: &mut Invocation, comm: &CommRef) -> Code {
    let pattern = pattern(call, comm);
    let mut expected = expected(pattern, comm);
    if let Some(expected) = expected.as_mut().filter(|_| call.has(NewRequest) && !call.mpi.abi.exchange_has_status) {
        if pattern.from == Sender::Any || expected.tag.is_none() {
            return unmodelled(call);
        }
        expected.bytes = Some(call.bytes(call.either(ReceiveCount, Count), call.either(ReceiveType, Type)));
    }
    post(call, expected, |call, recording, form| {
        let (send, sent_type) = outgoing(call, recording, comm, SendMode::Standard);
        (Operation::SendReceive { send, pattern, form }, DataArguments { sent_type, ..room(call, recording) })
    })
}

pub fn probe(call: &mut Invocation, comm: &CommRef) -> Code {
    let (pattern, blocking) = (pattern(call, comm), !call.has(Flag));
    let claim = {
        let recording = &mut call.lock();
        let claim = (call.has(Message) && pattern.from != Sender::Nobody).then(|| recording.requests.reserve());
        call.enter(recording, Operation::Probe { pattern, blocking, claim });
        claim
    };
    want_status(call, pattern.from != Sender::Nobody);
    let code = forward(call);
    let found_nothing = code == SUCCESS && !blocking && call.element::<i32>(Flag, 0) == 0;
    let outcome = if found_nothing { Outcome::NotYet } else { received(call, expected(pattern, comm).as_ref(), code) };
    let recording = &mut call.lock();
    match (claim, &outcome) {
        (Some(id), &Outcome::Message(Envelope { from, tag, .. })) => {
            recording.requests.get(id).expected =
                Some(Expected { from: ExpectedSender::Rank(from), tag: Some(tag), bytes: None });
            recording.requests.bind_claim(id, call.handle_at(Message, 0));
        }
        (Some(id), _) => recording.requests.release(id),
        (None, _) => {}
    }
    call.exit(recording, &outcome);
    code
}

pub fn receive_claimed(call: &mut Invocation) -> Code {
    let (claim, expected) = {
        let requests = &mut call.lock().requests;
        let claim = requests.take_claim(call.handle_at(Message, 0));
        (claim, claim.and_then(|id| requests.get(id).expected.take()))
    };
    let code = post(call, expected, |call, recording, form| {
        (Operation::ReceiveClaimed { claim, form }, room(call, recording))
    });
    if let Some(id) = claim {
        call.lock().requests.release(id);
    }
    code
}

#[inline(always)]
fn outgoing(
    call: &Invocation,
    recording: &mut Recording,
    comm: &CommRef,
    mode: SendMode,
) -> (Outgoing, Option<DatatypeId>) {
    let (bytes, datatype) = items(call, recording, SendCount, SendType);
    let (to, tag) = (comm.peer(call.int(Destination)), Tag(call.int(SendTag) as u32));
    (Outgoing { comm: comm.id, to, tag, bytes, mode }, datatype)
}

/// What a receive has room for.
#[inline(always)]
fn room(call: &Invocation, recording: &mut Recording) -> DataArguments {
    let (bytes, received_type) = items(call, recording, ReceiveCount, ReceiveType);
    DataArguments { received_type, capacity: Some(bytes), ..DataArguments::default() }
}

#[inline(always)]
fn items(call: &Invocation, recording: &mut Recording, count: Param, datatype: Param) -> (u64, Option<DatatypeId>) {
    let (count, datatype) = (call.count(call.either(count, Count)), call.handle(call.either(datatype, Type)));
    let (bytes, id) = recording.datatypes.describe(&mut recording.log, count, datatype);
    (bytes.saturating_mul(call.partitions() as u64), id)
}

#[inline(always)]
fn pattern(call: &Invocation, comm: &CommRef) -> Pattern {
    let (source, tag, abi) = (call.int(Source), call.int(ReceiveTag), &call.mpi.abi);
    let from =
        if source == abi.any_source { Sender::Any } else { comm.peer(source).map_or(Sender::Nobody, Sender::Rank) };
    Pattern { comm: comm.id, from, tag: (tag != abi.any_tag).then_some(Tag(tag as u32)) }
}

/// `None` for `MPI_PROC_NULL`, whose status some libraries get wrong.
#[inline(always)]
fn expected(pattern: Pattern, comm: &CommRef) -> Option<Expected> {
    let from = match pattern.from {
        Sender::Rank(rank) => ExpectedSender::Rank(rank),
        Sender::Any => ExpectedSender::AnyOf(comm.clone()),
        Sender::Nobody => return None,
    };
    Some(Expected { from, tag: pattern.tag, bytes: None })
}
