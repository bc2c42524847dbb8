//! One handler per kind of call. Each describes the call, forwards it, and describes the answer.

mod access;
mod collective;
mod communicator;
mod completion;
pub mod deep_binding;
mod file;
pub mod lifecycle;
mod plain;
mod point_to_point;
mod posting;
mod request;
mod window;
mod window_buffers;

use crate::call::{Family, Param};
use crate::mpi::Code;
use crate::session::Invocation;
use crate::state::CommRef;
use plain::{on_unknown_comm, simple, unmodelled};
use racetrace_trace::Operation;

#[inline(always)]
pub fn handle(call: &mut Invocation) -> Code {
    match call.function.family {
        Family::Finalize | Family::CloseSession => lifecycle::close(call),
        Family::Abort => simple(call, Operation::Abort { code: call.int(Param::ErrorCode) }),
        Family::Send(mode) => on_comm(call, |call, comm| point_to_point::send(call, comm, mode)),
        Family::Receive => on_comm(call, point_to_point::receive),
        Family::SendReceive => on_comm(call, point_to_point::send_receive),
        Family::Probe => on_comm(call, point_to_point::probe),
        Family::ReceiveClaimed => point_to_point::receive_claimed(call),
        Family::Start => request::start(call),
        Family::Wait(quorum) | Family::Test(quorum) | Family::Peek(quorum) => completion::complete(call, quorum),
        Family::Ready => request::ready(call),
        Family::Arrived => request::arrived(call),
        Family::Cancel => request::cancel(call),
        Family::Free => request::free(call),
        Family::Collective(kind) => on_comm(call, |call, comm| collective::collective(call, comm, kind)),
        Family::Construct(kind) => on_comm(call, |call, comm| communicator::construct(call, comm, kind)),
        Family::ConstructFromGroup => communicator::construct_from_group(call),
        Family::Connect => communicator::connect(call),
        Family::FreeComm => communicator::free(call),
        Family::SetHints => communicator::set_hints(call),
        Family::Window(kind) => window::operate(call, kind),
        Family::File(kind, access) => file::operate(call, kind, access),
        Family::Control => {
            call.lock().log.control(call.int(Param::Level));
            call.call_library()
        }
        Family::FreeType => call.call_library(),
        Family::Init | Family::OpenSession => lifecycle::open_another(call),
        Family::Local => simple(call, Operation::Local),
        Family::Unmodelled => unmodelled(call),
    }
}

#[inline(always)]
fn on_comm(call: &mut Invocation, handler: impl FnOnce(&mut Invocation, &CommRef) -> Code) -> Code {
    match call.communicator() {
        Some(comm) => handler(call, &comm),
        None => on_unknown_comm(call),
    }
}
