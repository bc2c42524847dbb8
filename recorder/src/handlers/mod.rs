//! One handler per kind of call. Each describes the call, forwards it, and describes the answer.

mod collective;
mod communicator;
mod completion;
mod file;
pub mod lifecycle;
mod plain;
mod point_to_point;
mod posting;
mod request;

use crate::call::{Action, Param};
use crate::mpi::Code;
use crate::session::Invocation;
use crate::state::CommRef;
use plain::{on_unknown_comm, simple, unmodelled};
use racetrace_trace::Operation;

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
