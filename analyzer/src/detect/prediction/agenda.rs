//! What a lane's next calls wait for under the strictest semantics, looked up many calls at a time.
//!
//! Among thousands of ranks, each turn of the scheduler would otherwise wait for memory once for every table that it reads.

use super::progress::{Lack, Progress, call_after};
use crate::EventId;
use crate::causality::{Semantics, Wait};
use crate::matching::{Op, Process};
use std::collections::VecDeque;

/// The tests' short programs must need several batches too.
const BATCH: usize = if cfg!(test) { 2 } else { 64 };

#[derive(Clone, Copy)]
pub(super) struct Item {
    pub call: EventId,
    pub op: Op,
    pub need: Need,
}

/// Enough to tell the usual cases without a look at the traces.
#[derive(Clone, Copy)]
pub(super) enum Need {
    Entry { lane: u32, lack: Lack },
    Members { series: u32, ordinal: u32 },
    Other,
}

#[derive(Clone, Default)]
pub(super) struct Agenda {
    items: VecDeque<Item>,
    /// The first call that has not been looked up.
    next: Option<EventId>,
}

impl Agenda {
    pub fn starting_at(call: EventId) -> Self {
        Self { items: VecDeque::new(), next: Some(call).filter(|&it| it != EventId::LAST) }
    }

    #[inline]
    pub fn first(&mut self, progress: &Progress<'_>, process: &Process) -> Option<Item> {
        if self.items.is_empty() {
            self.look_up(progress, process);
        }
        self.items.front().copied()
    }

    #[inline]
    pub fn strike_first(&mut self) {
        self.items.pop_front();
    }

    fn look_up(&mut self, progress: &Progress<'_>, process: &Process) {
        while let Some(call) = self.next.filter(|_| self.items.len() < BATCH) {
            let ops = Semantics::STRICTEST.completed_by(process, call);
            self.items.extend(ops.filter_map(|op| Some(Item { call, op, need: need_of(progress, process, op)? })));
            self.next = Some(call_after(process, call)).filter(|&it| it != EventId::LAST);
        }
    }
}

#[inline(always)]
fn need_of(progress: &Progress<'_>, process: &Process, op: Op) -> Option<Need> {
    let job = progress.job;
    let (other, call) = match Semantics::STRICTEST.wait(job, process, op) {
        Wait::Nothing => return None,
        Wait::Message(receive) => {
            job.prefetch_sends_after(process, receive, |_, _| {});
            job.matched_send(process, receive).map(|(sender, send)| (sender, sender[send].ready))?
        }
        Wait::Receiver(send) if process.trace.guesses.is_empty() => {
            job.prefetch_receives_after(process, send, |_, _| {});
            job.matched_receive(process, send).map(|(receiver, receive)| (receiver, receiver[receive].span.post))?
        }
        Wait::Members(it, _) => return Some(Need::Members { series: it.series_number, ordinal: it.ordinal }),
        Wait::Receiver(_)
        | Wait::FileMembers(_)
        | Wait::Partners(_)
        | Wait::Holders(_)
        | Wait::Effect(_)
        | Wait::Unknown => {
            return Some(Need::Other);
        }
    };
    Some(Need::Entry { lane: progress.lane(other, call) as u32, lack: Lack { rank: other.rank(), call } })
}
