//! Fences, and post, start, complete and wait, made of barriers and messages on a communicator of the window's members.
//!
//! MPI gives no way to complete one access inside such an epoch. So it hears of none, and each access takes a shared
//! lock of its own. That does all that the epoch promises.

use super::deferral::{leave_one_by_one, make_deferred, on_window};
use super::receives::local_rank;
use super::shared::Replay;
use super::turns::{send, take};
use crate::call::Param::{Flag, Group};
use crate::mpi::{Handle, Word};
use crate::session::Invocation;
use std::{mem, ptr, thread};

const POSTED: Word = 1;
const COMPLETED: Word = 2;

pub struct EmulatedEpochs<'a> {
    pub replay: &'a Replay,
    pub call: &'a Invocation<'a>,
    pub comm: Handle,
}

impl EmulatedEpochs<'_> {
    pub fn fence(&self) {
        // SAFETY: the communicator is ours.
        let barrier = || unsafe { self.replay.library.barrier.invoke([self.comm.0]) };
        if self.replay.job.completion.is_some() {
            barrier();
            make_deferred(self.replay, self.call, None, true);
        }
        barrier();
        leave_one_by_one(self.replay, self.call);
    }

    pub fn post(&self) {
        let origins = self.group();
        self.tell(&origins, POSTED);
        on_window(self.replay, self.call, |window| window.origins = origins);
        leave_one_by_one(self.replay, self.call);
    }

    pub fn start(&self) {
        let targets = self.group();
        self.hear(targets.clone(), POSTED, true);
        on_window(self.replay, self.call, |window| window.targets = targets);
    }

    pub fn complete(&self) {
        make_deferred(self.replay, self.call, None, false);
        self.tell(&on_window(self.replay, self.call, |window| mem::take(&mut window.targets)), COMPLETED);
    }

    pub fn wait(&self) {
        let origins = on_window(self.replay, self.call, |window| mem::take(&mut window.origins));
        let silent = self.hear(origins, COMPLETED, !self.call.has(Flag));
        self.call.write_result(Flag, 0, i32::from(silent.is_empty()));
        on_window(self.replay, self.call, |window| window.origins = silent);
    }

    /// As ranks of the window.
    fn group(&self) -> Vec<Word> {
        let (members, window) = (self.call.mpi.group_members(self.call.handle(Group)), self.call.window());
        members.into_iter().flatten().filter_map(|rank| local_rank(window.as_ref()?.peers(), rank)).collect()
    }

    fn tell(&self, ranks: &[Word], tag: Word) {
        for &rank in ranks {
            // SAFETY: the message has no bytes.
            unsafe { send(self.replay, self.call, (ptr::dangling::<u8>().addr(), 0), [rank, tag], self.comm) };
        }
    }

    /// Gives those that have not spoken.
    fn hear(&self, mut ranks: Vec<Word>, tag: Word, waits: bool) -> Vec<Word> {
        loop {
            ranks.retain(|&rank| take(self.replay, self.call, [rank, tag], self.comm).is_none());
            if ranks.is_empty() || !waits {
                return ranks;
            }
            thread::yield_now();
        }
    }
}
