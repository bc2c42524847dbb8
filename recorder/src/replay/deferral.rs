//! Makes an access in its turn, and completes it as early or as late as the plan says.

use super::shared::{DeferredAccess, Replay, ReplayedWindow};
use super::turns::{await_turn, pass_on};
use super::waiting::let_progress;
use crate::call::Param::{self, *};
use crate::host::lock_anyway;
use crate::mpi::{Code, SUCCESS, Word, out};
use crate::session::Invocation;
use crate::state::Directive;
use std::thread;
use std::time::{Duration, Instant};

/// Ranks beyond the last place go on together.
const LAST_PLACE: u32 = 7;
/// So many pauses are made at one site, and for so long in all.
const MOST_PAUSES: (u32, Duration) = (3, Duration::from_secs(4));

/// Does `work` on the call's window, under a lock. So it must not call MPI.
pub fn on_window<T>(replay: &Replay, call: &Invocation, work: impl FnOnce(&mut ReplayedWindow) -> T) -> T {
    work(lock_anyway(&replay.windows).open.entry(call.handle(Window)).or_default())
}

pub fn access(replay: &Replay, call: &Invocation, directive: Directive) -> Code {
    let (target, is_atomic) = (call.int(Target), call.has(Operator) || call.has(CompareBuffer));
    if target == call.mpi.abi.proc_null {
        // An emulated epoch is none to MPI.
        return if replay.job.emulates_epochs && !call.has(NewRequest) { SUCCESS } else { call.call_library() };
    }
    let key = call.lock().log.plan.as_ref().and_then(|plan| plan.key_of(call.site));
    let is_early = replay.job.completion.as_ref().map(|times| key.is_some_and(|key| times.early.contains(&key)));
    if let Some(callee) = call.callee().filter(|_| is_early == Some(false) && !call.has(NewRequest)) {
        let (arguments, copies) = lasting_arguments(replay, call);
        let access = DeferredAccess { target, is_atomic, directive, callee, arguments, copies };
        on_window(replay, call, |window| window.deferred.push(access));
        return SUCCESS;
    }
    // MPI keeps one origin's accumulates in order.
    let earlier = |window: &mut ReplayedWindow| {
        Vec::from_iter(window.deferred.extract_if(.., |it| is_atomic && it.is_atomic && it.target == target))
    };
    make_all(replay, call, on_window(replay, call, earlier));
    make(replay, call, target, directive, is_early == Some(true), || call.call_library())
}

/// Makes the accesses to `target`, or to all, that the call is about to complete. `is_last` tells that the other ranks
/// are known to have got as far.
pub fn make_deferred(replay: &Replay, call: &Invocation, target: Option<i32>, is_last: bool) {
    let is_due = |access: &mut DeferredAccess| target.is_none_or(|target| target == access.target);
    let due = on_window(replay, call, |window| Vec::from_iter(window.deferred.extract_if(.., is_due)));
    // One by one, so that late accesses of several ranks to one place have the same result each time.
    if let Some(times) = replay.job.completion.as_ref().filter(|_| !due.is_empty()) {
        pause(replay, call, times.lead * (LAST_PLACE.min(call.recorder.rank.0) + if is_last { 0 } else { 2 }));
    }
    make_all(replay, call, due);
}

/// After a collective, lets the ranks go on one by one, so that an early access comes before its target's own code.
pub fn leave_one_by_one(replay: &Replay, call: &Invocation) {
    let Some(times) = replay.job.completion.as_ref().filter(|times| !times.early.is_empty()) else { return };
    if !lock_anyway(&replay.windows).open.is_empty() {
        let (rank, last) = (call.recorder.rank.0, call.recorder.world.local.len() as u32 - 1);
        pause(replay, call, times.lead * LAST_PLACE.min(if times.lowest_leads { rank } else { last - rank }));
    }
}

fn pause(replay: &Replay, call: &Invocation, length: Duration) {
    let is_due = {
        let windows = &mut *lock_anyway(&replay.windows);
        let here = windows.pauses.entry(call.site).or_default();
        let is_due = *here < MOST_PAUSES.0 && windows.all_pauses < MOST_PAUSES.1;
        *here += u32::from(is_due);
        windows.all_pauses += length * u32::from(is_due);
        is_due
    };
    let start = Instant::now();
    while is_due && start.elapsed() < length {
        let_progress(replay, call);
        thread::sleep(Duration::from_micros(50));
    }
}

/// The program may free its datatypes at once, so derived ones are copied.
fn lasting_arguments(replay: &Replay, call: &Invocation) -> (Vec<Word>, Vec<Word>) {
    let (types, mut copies, mut arguments) = (call.lock().datatypes.functions, Vec::new(), Vec::new());
    let mut lasting = |(datatype, count): (Param, Param)| {
        let is_ignored = datatype == SendType
            && call.has(Operator)
            && call.mpi.operator_name(call.handle(Operator)) == Some("MPI_NO_OP");
        let has_data = !is_ignored && call.has(datatype) && call.bytes(count, datatype) > 0;
        let is_derived = has_data && types.is_some_and(|types| types.is_derived(call.handle(datatype)));
        let copy = is_derived.then(|| replay.copy_type(call.word(datatype))).flatten();
        copies.extend(copy);
        (datatype, copy.unwrap_or(call.word(datatype)))
    };
    let changes = [(SendType, SendCount), (ReceiveType, ReceiveCount), (TargetType, TargetCount)].map(&mut lasting);
    call.with_arguments(changes, || {
        arguments = call.words();
        SUCCESS
    });
    (arguments, copies)
}

fn make_all(replay: &Replay, call: &Invocation, accesses: Vec<DeferredAccess>) {
    for DeferredAccess { target, directive, callee, arguments, copies, .. } in accesses {
        // SAFETY: the arguments are the program's, which must keep its buffers until the access is complete.
        make(replay, call, target, directive, false, || unsafe { callee.call_with(&arguments) });
        // SAFETY: the copies are ours, and are not used again.
        copies.into_iter().for_each(|mut copy| _ = unsafe { replay.library.type_free.invoke([out(&mut copy)]) });
    }
}

fn make(
    replay: &Replay,
    call: &Invocation,
    target: i32,
    directive: Directive,
    is_early: bool,
    issue: impl FnOnce() -> Code,
) -> Code {
    await_turn(replay, call, directive);
    let is_locked = on_window(replay, call, |it| it.locks.contains_key(&None) || it.locks.contains_key(&Some(target)));
    let (library, target, window) = (&replay.library, target as Word, call.word(Window));
    // SAFETY: the target and the window are the program's, and each call is made in an epoch that allows it.
    let code = unsafe {
        if !is_locked && replay.job.emulates_epochs {
            library.win_lock.invoke([call.mpi.abi.lock_shared as Word, target, 0, window]);
            let code = issue();
            library.win_unlock.invoke([target, window]);
            code
        } else {
            let code = issue();
            if is_locked && (is_early || directive.turn.is_some_and(|turn| !turn.passes.is_empty())) {
                library.win_flush.invoke([target, window]);
            }
            code
        }
    };
    pass_on(replay, call, directive.turn);
    code
}
