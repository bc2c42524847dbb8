//! Waits for a pinned answer without blocking in MPI, so that a pin can always be given up.

use super::shared::Replay;
use crate::call::Param;
use crate::mpi::{Code, SUCCESS, UNDEFINED, Word, out};
use crate::session::Invocation;
use std::cell::Cell;
use std::sync::atomic::Ordering;
use std::thread;
use std::time::{Duration, Instant};

/// The highest tag that every library has. On `MPI_COMM_SELF`, no program is expected to use it.
pub const UNUSED_TAG: Word = 32_767;
/// How many tries pass between two looks at the clock.
const TRIES: u32 = 256;
/// How often a waiting rank looks whether another has left the recording.
const LOOK_INTERVAL: Duration = Duration::from_millis(100);
/// One in so many pinned failures lets MPI progress. The others make up for the cost of replaying.
const MISSES_PER_PROGRESS: u8 = 4;

pub struct PinWait<'a> {
    replay: &'a Replay,
    patience: Option<Duration>,
}

impl<'a> PinWait<'a> {
    pub fn new(replay: &'a Replay, is_scripted: bool) -> Self {
        let policy = &replay.policy;
        Self { replay, patience: if is_scripted { policy.script_patience } else { Some(policy.site_patience) } }
    }

    /// It waits no longer than a site's pin, unless its script has a limit of its own.
    pub fn limited(self) -> Self {
        Self { patience: self.patience.or(Some(self.replay.policy.site_patience)), ..self }
    }

    /// Repeats `attempt` until it has a result. `None` if patience runs out or the pins are released.
    pub fn until<T>(&self, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
        let (mut start, mut looked) = (None, Duration::ZERO);
        loop {
            if let Some(result) = (0..TRIES).find_map(|_| attempt()) {
                return Some(result);
            }
            let waited = start.get_or_insert_with(Instant::now).elapsed();
            if waited > looked + LOOK_INTERVAL {
                looked = waited;
                self.replay.departure.is_known.fetch_or(self.replay.departure.file.exists(), Ordering::Relaxed);
            }
            if self.replay.departure.is_known() || self.patience.is_some_and(|patience| waited > patience) {
                return None;
            }
            // The sender may need this core.
            thread::yield_now();
        }
    }

    /// Repeats a poll until it sets the call's flag or fails.
    pub fn for_flag(&self, call: &Invocation, mut poll: impl FnMut() -> Code) -> Option<Code> {
        self.until(|| Some(poll()).filter(|&code| code != SUCCESS || call.element::<i32>(Param::Flag, 0) != 0))
    }
}

/// A pin that could not be honoured shows that the recording no longer applies: to the whole job if it is a script's,
/// and else to its site.
pub fn give_up(replay: &Replay, call: &Invocation, is_scripted: bool) {
    match is_scripted {
        true => replay.departure.announce(),
        false => call.lock().log.plan.iter_mut().for_each(|it| it.drop_site(call.thread_id, call.site)),
    }
}

/// Other ranks may need this one's MPI to make progress.
pub fn let_progress(replay: &Replay, call: &Invocation) {
    let (mpi, mut flag) = (call.mpi, 0_i32);
    // SAFETY: the flag is an integer, and the status is ignored.
    unsafe { replay.library.iprobe.invoke([0, UNUSED_TAG, mpi.private.0, out(&mut flag), mpi.abi.status_ignore]) };
}

/// Answers a poll with "not yet".
pub fn miss(replay: &Replay, call: &Invocation) -> Code {
    thread_local!(static MISSES: Cell<u8> = const { Cell::new(0) });
    if MISSES.replace(MISSES.get().wrapping_add(1)).is_multiple_of(MISSES_PER_PROGRESS) {
        let_progress(replay, call);
    }
    call.write_result(Param::Flag, 0, 0_i32);
    call.write_result(Param::Outcount, 0, 0_i32);
    call.write_result(Param::Index, 0, UNDEFINED);
    SUCCESS
}
