//! The edges of happens-before. They are implicit in the matched job, and are looked up when asked for.

use super::nodes::{Node, Point};
use super::queues::Queues;
use super::threads::ThreadOrder;
use super::waits::{Contributors, Semantics, Wait};
use crate::matching::{Job, Op, Process};
use crate::{EventId, PartId};
use rayon::prelude::*;

pub struct Edges {
    pub semantics: Semantics,
    ranks: Vec<RankEdges>,
    /// Whether any send waits for its receive.
    pub(super) holds_sends: bool,
}

pub(crate) struct RankEdges {
    pub(super) threads: ThreadOrder,
    pub queues: Queues,
    /// The parts that wait for every member of their communicator, each with the call that ended it.
    pub gates: Vec<(EventId, PartId)>,
}

impl Edges {
    pub(super) fn of(job: &Job, semantics: Semantics) -> Self {
        let of_rank = |process: &Process| {
            let is_gate = |&part: &PartId| match semantics.wait(job, process, Op::Part(part)) {
                Wait::Members(instance, Contributors::Range(range)) => range.len() == instance.group().members.len(),
                wait => matches!(wait, Wait::Members(_, Contributors::All)),
            };
            let mut gates: Vec<_> =
                process.part_ids().filter(is_gate).filter_map(|part| Some((process[part].span.end?, part))).collect();
            gates.sort_unstable();
            RankEdges { threads: ThreadOrder::of(process), queues: Queues::of(job, process), gates }
        };
        let ranks = job.processes.par_iter().map(of_rank).collect();
        Self { semantics, ranks, holds_sends: job.processes.iter().any(|it| semantics.holds_any_send(it)) }
    }

    #[inline]
    pub(crate) fn on(&self, process: &Process) -> &RankEdges {
        &self.ranks[process.rank().index()]
    }

    /// Appends the direct predecessors, and tells whether the traces hold them all.
    #[inline]
    pub(crate) fn predecessors(&self, job: &Job, node: Node, found: &mut Vec<Node>) -> bool {
        let (process, own) = (&job[node.rank], &self.ranks[node.rank.index()]);
        match node.point {
            Point::Enter(event) => {
                let earlier = own.threads.before(event).into_iter().chain(own.threads.handed_over_by(event));
                earlier.for_each(|earlier| found.push(Node::exit(process, earlier)));
                true
            }
            Point::Exit(event) => {
                let ended = self.semantics.completed_by(process, event);
                let is_known = ended.fold(true, |is_known, op| self.needs(job, process, op, found) & is_known);
                found.push(Node::enter(process, event));
                is_known
            }
            Point::Match(receive) => {
                let matched_send = job.matched_send(process, receive);
                found.extend(matched_send.map(|(sender, send)| Node::enter(sender, sender[send].ready)));
                found.extend(own.queues.matched_before(receive).iter().map(|&earlier| Node::matched(process, earlier)));
                found.push(Node::enter(process, process[receive].span.post));
                matched_send.is_some()
            }
            Point::Arrival(part) => {
                found.push(Node::enter(process, process[part].span.post));
                let Some(instance) = job.instance(process, part) else { return false };
                if instance.group_rank == instance.group().side(instance.group_rank).start {
                    return true;
                }
                let before = instance.part(instance.group_rank - 1);
                found.extend(before.map(|(process, part)| Node::arrival(process, part)));
                before.is_some()
            }
            Point::Effect(access) => {
                let post =
                    job.windows.post_of(process, access).into_iter().chain([(node.rank, process[access].span.post)]);
                found.extend(post.map(|(rank, call)| Node::enter(&job[rank], call)));
                found.extend(
                    job.windows.before(node.rank, access).iter().map(|&(rank, it)| Node::effect(&job[rank], it)),
                );
                true
            }
        }
    }

    /// Appends the nodes that an operation cannot complete without, and tells whether the traces hold them all.
    #[inline(always)]
    pub(crate) fn needs(&self, job: &Job, process: &Process, op: Op, found: &mut Vec<Node>) -> bool {
        let mut need = |node: Option<Node>| {
            found.extend(node);
            node.is_some()
        };
        match self.semantics.wait(job, process, op) {
            // File calls are not matched with each other, and so order nothing.
            Wait::Nothing | Wait::FileMembers(_) => true,
            Wait::Message(receive) => need(Some(Node::matched(process, receive))),
            Wait::Receiver(send) => need(job.matched_receive(process, send).map(|(to, it)| Node::matched(to, it))),
            Wait::Members(instance, contributors) => {
                let (group, part) = (instance.group(), |group_rank| instance.part(group_rank));
                let post = |group_rank| part(group_rank).map(|(it, part)| Node::enter(it, it[part].span.post));
                let all_before = |end: u32| part(end - 1).map(|(last, part)| Node::arrival(last, part));
                match contributors {
                    Contributors::Range(group_ranks) => need(all_before(group_ranks.end)),
                    Contributors::Root(group_rank) => need(post(group_rank)),
                    Contributors::Listed(ranks) => ranks.iter().all(|rank| need(group.group_rank(rank).and_then(post))),
                    Contributors::All => need(all_before(group.side(0).end)) & need(all_before(group.opposite(0).end)),
                }
            }
            Wait::Partners(partners) | Wait::Holders(partners) => partners
                .iter()
                .fold(true, |is_known, it| need(it.call.map(|call| Node::enter(&job[it.rank], call))) & is_known),
            Wait::Effect(access) => need(Some(Node::effect(process, access))),
            Wait::Unknown => false,
        }
    }
}
