//! What one thread's next calls wait for, looked up many calls at a time.
//!
//! The scheduler moves a thread by a few calls and then turns to another. Among thousands of
//! ranks, each turn would otherwise wait for memory once for every table that it reads.

use super::edges::Edges;
use super::nodes::Node;
use crate::matching::{Job, Op, Process};
use crate::{EventId, ReceiveId};
use racetrace_trace::Rank;
use std::collections::VecDeque;

/// How many calls are looked up together. The tests' short programs must need several batches too.
const BATCH: usize = if cfg!(test) { 3 } else { 64 };
/// The sends that a rank's receives took lie all over memory, so each is fetched this many receives early.
const LOOK_AHEAD: usize = 8;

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
    /// The calls before this one have been looked up.
    end: usize,
}

impl Agenda {
    /// The first need of a call that has not been struck off. Calls must come in their order.
    #[inline]
    pub fn first(&mut self, job: &Job, edges: &Edges, process: &Process, event: EventId) -> Option<Need> {
        if self.end <= event.index() {
            self.look_up(job, edges, process, event);
        }
        self.needs.front().filter(|&&(call, _)| call == event).map(|&(_, need)| need)
    }

    #[inline]
    pub fn strike_first(&mut self) {
        self.needs.pop_front();
    }

    fn look_up(&mut self, job: &Job, edges: &Edges, process: &Process, start: EventId) {
        let (own, mut nodes) = (edges.on(process), Vec::new());
        for event in std::iter::successors(Some(start), |&event| own.threads.after(event)).take(BATCH) {
            self.end = event.index() + 1;
            for op in edges.semantics.completed_by(process, event) {
                if let Op::Receive(receive) = op
                    && own.queues.matched_before(receive).is_empty()
                    && let Some((sender, send)) = job.matched_send(process, receive)
                {
                    let later = ReceiveId::new((receive.index() + LOOK_AHEAD).min(process.receives.len() - 1));
                    if let Some((sender, send)) = job.matched_send(process, later) {
                        prefetch_index::prefetch_index(&sender.sends, send.index());
                    }
                    let (post, sent) = (process[receive].span.post, sender[send].ready);
                    self.needs.push_back((event, Need::Message { receive, post, sender: sender.rank(), sent }));
                    continue;
                }
                if !edges.needs(job, process, op, &mut nodes) {
                    self.needs.push_back((event, Need::Unknown));
                }
                match nodes[..] {
                    [] => {}
                    [node] => self.needs.push_back((event, Need::Node(node))),
                    _ => self.needs.push_back((event, Need::Several(op))),
                }
                nodes.clear();
            }
        }
    }
}
