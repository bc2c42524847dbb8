//! What one rank's next calls wait for, looked up many calls at a time.
//!
//! The play of levels moves a rank by a few calls and then turns to another. Among thousands of
//! ranks, each turn would otherwise wait for memory once for every table that it reads.

use super::{HappensBefore, Node, needs};
use crate::matching::{Job, Op, Process};
use crate::{EventId, ReceiveId};
use racetrace_trace::Rank;
use std::collections::VecDeque;

/// How many calls are looked up together. The tests' short programs must need several batches too.
const BATCH: usize = if cfg!(test) { 3 } else { 64 };

#[derive(Clone, Copy)]
pub(super) enum Need {
    /// The match of a receive that follows its own post and its sender's, and no other match.
    Message {
        receive: ReceiveId,
        post: EventId,
        sender: Rank,
        sent: EventId,
    },
    Node(Node),
    /// All that an operation needs of a list of ranks. Spelt out on every agenda, it would take ranks² of memory.
    Several(Op),
    /// Something that the traces do not hold.
    Unknown,
}

#[derive(Default)]
pub(super) struct Agenda {
    needs: VecDeque<(EventId, Need)>,
    /// The first call that has not been looked up.
    end: usize,
}

impl Agenda {
    /// The first need of a call that has not been struck off. Calls must come in their order, but may be skipped.
    #[inline]
    pub fn first(&mut self, job: &Job, order: &HappensBefore, process: &Process, event: EventId) -> Option<Need> {
        if self.end <= event.index() {
            self.look_up(job, order, process, event.index());
        }
        while self.needs.front()?.0 < event {
            self.strike_first();
        }
        self.needs.front().filter(|&&(call, _)| call == event).map(|&(_, need)| need)
    }

    #[inline]
    pub fn strike_first(&mut self) {
        self.needs.pop_front();
    }

    fn look_up(&mut self, job: &Job, order: &HappensBefore, process: &Process, start: usize) {
        let (queues, mut nodes) = (order.queues(process), Vec::new());
        self.end = process.trace.events.len().min(start + BATCH);
        for event in (start..self.end).map(EventId::new) {
            for act in process.acts(event).iter().filter(|act| act.waits) {
                if let Op::Receive(receive) = act.op()
                    && queues.matched_before(receive).is_empty()
                    && let Some((sender, send)) = job.matched_send(process, receive)
                {
                    let (post, sent) = (process[receive].span.post, sender[send].span.post);
                    self.needs.push_back((event, Need::Message { receive, post, sender: sender.rank(), sent }));
                    continue;
                }
                if !needs(job, process, act.op(), &mut nodes) {
                    self.needs.push_back((event, Need::Unknown));
                }
                match nodes[..] {
                    [] => {}
                    [node] => self.needs.push_back((event, Need::Node(node))),
                    _ => self.needs.push_back((event, Need::Several(act.op()))),
                }
                nodes.clear();
            }
        }
    }
}
