//! The making, synchronising and freeing of windows.

use super::communicator::take_part;
use super::plain::{done_unless_error, on_unknown_comm, simple, unmodelled};
use super::{access, window_buffers};
use crate::call::Param::*;
use crate::call::WindowCall;
use crate::host::replays_format_1;
use crate::mpi::{Code, SUCCESS, Word};
use crate::replay::forward;
use crate::session::Invocation;
use crate::state::{Comm, Lineage};
use racetrace_trace::{Collective, CollectiveKind, Form, Note, Operation, Outcome, Rank, Ranks, Synchronisation};

/// Which accesses a call completes at their origin.
#[derive(Clone, Copy)]
struct Completes {
    /// `None` stands for all.
    target: Option<Rank>,
    ends_epoch: bool,
}

#[inline(never)]
pub fn operate(call: &mut Invocation, kind: WindowCall) -> Code {
    match (kind, call.window()) {
        _ if replays_format_1() => unmodelled(call),
        (WindowCall::Create, _) => create(call),
        (WindowCall::Free, _) => free(call),
        (_, None) => unmodelled(call),
        (WindowCall::Access, Some(window)) => access::access(call, &window),
        (_, Some(window)) => match describe(call, &window, kind) {
            Some((operation, completes)) => synchronise(call, &window, operation, completes),
            None => simple(call, Operation::Local),
        },
    }
}

fn create(call: &mut Invocation) -> Code {
    let Some(parent) = call.communicator() else { return on_unknown_comm(call) };
    let code = take_part(call, &parent, CollectiveKind::CreateWindow);
    if code == SUCCESS {
        let is_unordered = call.mpi.frees_accumulates(call.handle(Info));
        let (recording, rank) = (&mut *call.lock(), call.recorder.rank);
        let (log, members) = (&mut recording.log, parent.local.clone());
        let members = recording.communicators.create(log, Some(&parent), Lineage::Window, rank, members, Vec::new());
        let base = if call.has(BasePlace) { call.element::<Word>(BasePlace, 0) } else { call.word(Base) } as u64;
        let (bytes, unit) = (call.word(WindowSize) as u64, call.count(Unit).max(1) as u64);
        let window = racetrace_trace::Window { id: members.id, base, bytes, unit, is_dynamic: !call.has(WindowSize) };
        log.note(call.thread_id, Note::Window(window));
        is_unordered.then(|| log.note(call.thread_id, Note::Overtaking(window.id)));
        recording.windows.bind(call.handle_at(WindowPlace, 0), members, base..base.saturating_add(bytes));
    }
    code
}

/// The handle is forgotten first: once MPI has freed it, another thread may be given it.
fn free(call: &mut Invocation) -> Code {
    let handle = call.handle_at(WindowPlace, 0);
    let known = call.lock().windows.unbind(handle);
    let Some((window, memory)) = known else { return unmodelled(call) };
    // What is still pending was never completed, and its buffers may be gone.
    call.lock().windows.take(window.id, None, call.thread_id, true);
    let code = take_part(call, &window, CollectiveKind::FreeWindow);
    if code != SUCCESS {
        call.lock().windows.bind(handle, window, memory);
    }
    code
}

/// `None` for a call whose target is `MPI_PROC_NULL`.
fn describe(call: &Invocation, window: &Comm, kind: WindowCall) -> Option<(Operation, Option<Completes>)> {
    let (abi, asserts) = (&call.mpi.abi, |mode: i32| call.int(Assertion) & mode != 0);
    let target = if call.has(Target) { Some(window.peer(call.int(Target))?) } else { None };
    let ends_epoch = !matches!(kind, WindowCall::Flush | WindowCall::FlushLocal);
    let (completes, group) = (Some(Completes { target, ends_epoch }), || group(call));
    let (how, completes) = match kind {
        WindowCall::Fence => {
            let kind = if asserts(abi.mode_no_precede) { CollectiveKind::OpeningFence } else { CollectiveKind::Fence };
            let collective = Collective { kind, comm: window.id, root: None, bytes: 0, hears_only: None };
            return Some((Operation::Collective { collective, form: Form::Blocking }, completes));
        }
        WindowCall::Post => (Synchronisation::Post(group()?), None),
        WindowCall::Start => (Synchronisation::Start(group()?), None),
        WindowCall::Complete => (Synchronisation::Complete, completes),
        WindowCall::Wait => (Synchronisation::Wait { blocking: !call.has(Flag) }, None),
        WindowCall::Lock => {
            let is_exclusive = call.int(LockType) == abi.lock_exclusive && !asserts(abi.mode_no_check);
            (Synchronisation::Lock { target, is_exclusive }, None)
        }
        WindowCall::Unlock => (Synchronisation::Unlock(target), completes),
        WindowCall::Flush | WindowCall::FlushLocal => {
            (Synchronisation::Flush { target, is_local: kind == WindowCall::FlushLocal }, completes)
        }
        WindowCall::Sync => (Synchronisation::Memory, None),
        WindowCall::Create | WindowCall::Free | WindowCall::Access => return None,
    };
    Some((Operation::Synchronise { window: window.id, how }, completes))
}

/// Asking for the members of a null group would raise an error of the recorder's own.
fn group(call: &Invocation) -> Option<Ranks> {
    let group = Some(call.handle(Group)).filter(|&group| group != call.mpi.group_null && group.0 != 0)?;
    Some(call.mpi.group_members(group)?.into_iter().collect())
}

fn synchronise(call: &Invocation, window: &Comm, operation: Operation, completes: Option<Completes>) -> Code {
    let accesses = {
        let recording = &mut *call.lock();
        call.enter(recording, operation);
        let taken = completes.map(|it| recording.windows.take(window.id, it.target, call.thread_id, it.ends_epoch));
        let accesses = taken.unwrap_or_default();
        window_buffers::note_changed_origins(call, recording, &accesses);
        accesses
    };
    let code = forward(call);
    let recording = &mut *call.lock();
    let has_failed = code == SUCCESS && call.has(Flag) && call.element::<i32>(Flag, 0) == 0;
    call.exit(recording, &if has_failed { Outcome::NotYet } else { done_unless_error(code) });
    if code == SUCCESS {
        window_buffers::note_results(call, recording, &accesses);
    }
    code
}
