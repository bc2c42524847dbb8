//! Keeps calls of different ranks or threads in a planned order, by tokens that each passes on to the next.

use super::shared::Replay;
use super::waiting::{PinWait, give_up, let_progress};
use crate::call::Family;
use crate::host::lock_anyway;
use crate::mpi::{Code, Handle, Word, out};
use crate::session::Invocation;
use crate::state::Directive;
use racetrace_trace::Rank;
use racetrace_trace::plan::Turn;
use std::ptr;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

/// A call that blocks has surely been posted this long after it was entered, and the next thread need not wait longer.
const POSTING_TIME: Duration = Duration::from_millis(50);
const TOKEN_BYTES: Word = size_of::<u32>();

/// For a call that has taken effect when it returns.
#[inline(always)]
pub fn in_turn(replay: &Replay, call: &Invocation, directive: Directive, make: impl FnOnce() -> Code) -> Code {
    if let Some(turn) = directive.turn {
        await_turn(replay, call, directive);
        pass_to_threads(replay, turn, Instant::now() + POSTING_TIME);
    }
    let code = make();
    pass_on(replay, call, directive.turn);
    code
}

/// A trace tells the order on a channel by the entries of the calls, so a thread waits before its call is entered.
#[inline(never)]
pub fn await_threads(replay: &Replay, call: &Invocation) {
    use Family::*;
    let tokens = &replay.tokens;
    if !matches!(call.function.family, Send(_) | Receive | SendReceive | Probe | Start | Collective(_)) {
        return;
    }
    let turn = call.lock().log.plan.as_mut().and_then(|plan| plan.turn_ahead(call.thread_id, call.site));
    for (_, token) in turn.iter().flat_map(|turn| &turn.awaits).filter(|it| it.0 == tokens.rank) {
        let has_arrived =
            || lock_anyway(&tokens.arrived).get(token).is_some_and(|&time| time <= Instant::now()).then_some(());
        if !tokens.are_threads_free.load(Ordering::Relaxed) {
            PinWait::new(replay, true).limited().until(has_arrived);
        }
    }
}

#[cold]
pub fn await_turn(replay: &Replay, call: &Invocation, Directive { turn, is_scripted, .. }: Directive) {
    let tokens = &replay.tokens;
    for &(from, token) in turn.iter().flat_map(|turn| &turn.awaits) {
        let wait = PinWait::new(replay, is_scripted);
        let has_arrived = || {
            let_progress(replay, call);
            let arrived = &mut lock_anyway(&tokens.arrived);
            arrived.extend(receive(replay, call, from).map(|token| (token, Instant::now())));
            arrived.get(&token).is_some_and(|&time| time <= Instant::now()).then(|| arrived.remove(&token))
        };
        if from != tokens.rank {
            wait.until(has_arrived).map_or_else(|| give_up(replay, call, is_scripted), drop);
        } else if !tokens.are_threads_free.load(Ordering::Relaxed) && wait.limited().until(has_arrived).is_none() {
            tokens.are_threads_free.store(true, Ordering::Relaxed);
            // Only an order that was forced must hold. A plain replay can still be compared with its recording.
            if replay.policy.script_patience.is_some() {
                give_up(replay, call, is_scripted);
            }
        }
    }
}

#[inline(always)]
pub fn pass_on(replay: &Replay, call: &Invocation, turn: Option<&'static Turn>) {
    let Some(turn) = turn else { return };
    pass_to_threads(replay, turn, Instant::now());
    for ((to, token), comm) in
        turn.passes.iter().filter(|it| it.0 != replay.tokens.rank).filter_map(|it| Some((it, replay.tokens.comm?)))
    {
        // SAFETY: the plan is never freed.
        unsafe { send(replay, call, (ptr::from_ref(token).addr(), TOKEN_BYTES), [to.index(), 0], comm) };
    }
}

/// Sends a message of the replay's own, and does not wait for it.
///
/// # Safety
/// The bytes at `address` are never freed.
pub unsafe fn send(
    replay: &Replay,
    call: &Invocation,
    (address, bytes): (Word, Word),
    [to, tag]: [Word; 2],
    comm: Handle,
) {
    let mut request: Word = 0;
    // SAFETY: the caller vouches for the buffer, and a word holds any handle.
    unsafe {
        replay.library.isend.call_with(&[address, bytes, call.mpi.byte.0, to, tag, comm.0, out(&mut request)]);
        replay.library.request_free.invoke([out(&mut request)]);
    }
}

/// Takes a message of the replay's own, if one has come. It holds at most a token.
pub fn take(replay: &Replay, call: &Invocation, [from, tag]: [Word; 2], comm: Handle) -> Option<u32> {
    let (mut flag, mut token, ignored) = (0_i32, 0_u32, call.mpi.abi.status_ignore);
    // SAFETY: the flag is an integer, the buffer has the stated length, and the status is ignored.
    unsafe {
        replay.library.iprobe.invoke([from, tag, comm.0, out(&mut flag), ignored]);
        (flag != 0).then_some(())?;
        replay.library.recv.call_with(&[out(&mut token), TOKEN_BYTES, call.mpi.byte.0, from, tag, comm.0, ignored]);
    }
    Some(token)
}

fn receive(replay: &Replay, call: &Invocation, from: Rank) -> Option<u32> {
    take(replay, call, [from.index(), 0], replay.tokens.comm.filter(|_| from != replay.tokens.rank)?)
}

fn pass_to_threads(replay: &Replay, turn: &Turn, from: Instant) {
    let own = turn.passes.iter().filter(|it| it.0 == replay.tokens.rank);
    lock_anyway(&replay.tokens.arrived).extend(own.map(|&(_, token)| (token, from)));
}
