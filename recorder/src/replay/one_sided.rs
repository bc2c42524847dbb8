//! The calls on windows in a replay.

use super::active_target::EmulatedEpochs;
use super::deferral::{self, leave_one_by_one, make_deferred, on_window};
use super::shared::{Replay, ReplayedWindow};
use super::turns::{await_turn, pass_on};
use crate::call::Param::{Comm, Info, Target, WindowPlace};
use crate::call::WindowCall;
use crate::host::lock_anyway;
use crate::mpi::{Code, SUCCESS, out};
use crate::session::Invocation;
use crate::state::Directive;

pub fn forward(replay: &Replay, call: &Invocation, kind: WindowCall, directive: Directive) -> Code {
    let target = call.has(Target).then(|| call.int(Target));
    let emulated = |step: fn(&EmulatedEpochs<'_>)| match on_window(replay, call, |window| window.comm) {
        Some(comm) => {
            step(&EmulatedEpochs { replay, call, comm });
            SUCCESS
        }
        None => call.call_library(),
    };
    match kind {
        WindowCall::Create => create(replay, call),
        WindowCall::Free => free(replay, call),
        WindowCall::Access => deferral::access(replay, call, directive),
        WindowCall::Fence => emulated(|epochs| epochs.fence()),
        WindowCall::Post => emulated(|epochs| epochs.post()),
        WindowCall::Start => emulated(|epochs| epochs.start()),
        WindowCall::Complete => emulated(|epochs| epochs.complete()),
        WindowCall::Wait => emulated(|epochs| epochs.wait()),
        WindowCall::Lock => {
            await_turn(replay, call, directive);
            on_window(replay, call, |window| window.locks.insert(target, directive.turn));
            call.call_library()
        }
        WindowCall::Unlock => {
            make_deferred(replay, call, target, false);
            let code = call.call_library();
            pass_on(replay, call, on_window(replay, call, |window| window.locks.remove(&target).flatten()));
            code
        }
        WindowCall::Flush | WindowCall::FlushLocal => {
            make_deferred(replay, call, target, false);
            call.call_library()
        }
        WindowCall::Sync => call.call_library(),
    }
}

fn create(replay: &Replay, call: &Invocation) -> Code {
    let emulates = replay.job.emulates_epochs;
    // The program's hints may promise that there are no locks.
    let code = call.call_library_with([(Info, if emulates { call.mpi.info_null.0 } else { call.word(Info) })]);
    if code == SUCCESS {
        let comm = emulates.then(|| call.mpi.rearranged(call.handle(Comm), 0)).flatten();
        let window = ReplayedWindow { comm, ..ReplayedWindow::default() };
        lock_anyway(&replay.windows).open.insert(call.handle_at(WindowPlace, 0), window);
        leave_one_by_one(replay, call);
    }
    code
}

fn free(replay: &Replay, call: &Invocation) -> Code {
    let window = lock_anyway(&replay.windows).open.remove(&call.handle_at(WindowPlace, 0));
    if let Some(mut comm) = window.and_then(|window| window.comm) {
        // SAFETY: the communicator is ours, and is not used again.
        unsafe { replay.library.comm_free.invoke([out(&mut comm)]) };
    }
    call.call_library()
}
