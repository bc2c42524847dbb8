//! Happens-before: what MPI and program order force on every schedule of a job with these matches.
//!
//! The graph is implicit in the job; only a level per node is stored. A level grows along every
//! edge, so most questions are settled by comparing two, and the rest by a short search.

mod agenda;
mod levels;
mod nodes;
mod queues;
mod search;

pub use nodes::{Node, NodeMap, Point};
pub(crate) use queues::Queues;
pub use search::Search;

use crate::matching::{Contributors, Job, Op, Process};
use crate::{EventId, PartId};
use racetrace_trace::SendMode;
use rayon::prelude::*;

/// The value of a node whose past is partly missing from the traces. It may follow anything.
pub const UNKNOWN: u32 = u32::MAX;

pub struct HappensBefore {
    ranks: Vec<RankOrder>,
    levels: NodeMap,
}

struct RankOrder {
    /// By event, the one before it on its thread. Empty if there is one thread.
    previous: Vec<Option<EventId>>,
    queues: Queues,
    /// The parts that heard every member of their communicator, each with the call that ended it.
    gates: Vec<(EventId, PartId)>,
}

/// How [`HappensBefore::fold_past`] treats a node.
pub enum Step {
    /// This is its value, whatever came before.
    Is(u32),
    /// Its value is this much above the highest of its predecessors'.
    Adds(u32),
    /// Its value is the highest of this and its predecessors'.
    AtLeast(u32),
}

impl HappensBefore {
    pub fn of(job: &Job) -> Self {
        let ranks = job.processes.par_iter().map(|process| RankOrder::of(job, process)).collect();
        let mut order = Self { ranks, levels: NodeMap::default() };
        order.levels = levels::of(job, &order);
        order
    }

    #[inline]
    pub fn level(&self, node: Node) -> u32 {
        self.levels.get(node).unwrap_or(UNKNOWN)
    }

    /// Readies the node's level for a question that will soon be asked.
    #[inline]
    pub fn prefetch(&self, node: Node) {
        self.levels.prefetch(node);
    }

    /// Gives each of `nodes`, and what it needs of its past, a value in `values`.
    pub fn fold_past(
        &self,
        job: &Job,
        values: &mut NodeMap,
        nodes: impl Iterator<Item = Node>,
        step: impl Fn(Node) -> Step,
    ) {
        // Each open node, with where its unread predecessors start in `pending` and their highest value so far.
        let mut open: Vec<(Node, usize, u32)> = Vec::new();
        let mut pending: Vec<Node> = Vec::new();
        for root in nodes {
            pending.push(root);
            while !(open.is_empty() && pending.is_empty()) {
                let value = match open.last() {
                    Some(&(node, start, highest)) if pending.len() == start => {
                        open.pop();
                        let value = match step(node) {
                            Step::Adds(more) => highest.saturating_add(more),
                            Step::Is(least) | Step::AtLeast(least) => highest.max(least),
                        };
                        values.set(node, value);
                        value
                    }
                    _ => {
                        let Some(node) = pending.pop() else { break };
                        match (values.get(node), step(node)) {
                            (Some(value), _) | (None, Step::Is(value)) => value,
                            (None, _) => {
                                // Only a wrong pairing between threads leads back here; zero cuts that cycle.
                                values.set(node, 0);
                                let start = pending.len();
                                let is_known = self.predecessors(job, node, &mut pending);
                                open.push((node, start, if is_known { 0 } else { UNKNOWN }));
                                continue;
                            }
                        }
                    }
                };
                if let Some((_, _, highest)) = open.last_mut() {
                    *highest = value.max(*highest);
                }
            }
        }
    }

    /// Appends the direct predecessors, and tells whether the traces hold them all.
    #[inline]
    pub(crate) fn predecessors(&self, job: &Job, node: Node, found: &mut Vec<Node>) -> bool {
        let (process, own) = (&job[node.rank], &self.ranks[node.rank.index()]);
        match node.point {
            Point::Enter(event) => {
                found.extend(own.before(event).map(|previous| Node::exit(process, previous)));
                true
            }
            Point::Exit(event) => {
                let ended = process.acts(event).iter().filter(|act| act.waits);
                let is_known = ended.fold(true, |is_known, act| needs(job, process, act.op(), found) & is_known);
                found.push(Node::enter(process, event));
                is_known
            }
            Point::Match(receive) => {
                let matched_send = job.matched_send(process, receive);
                found.extend(matched_send.map(|(sender, send)| Node::enter(sender, sender[send].span.post)));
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
        }
    }

    pub(crate) fn queues(&self, process: &Process) -> &Queues {
        &self.ranks[process.rank().index()].queues
    }
}

/// Appends the nodes that an operation cannot complete without, and tells whether the traces hold them all.
#[inline(always)]
pub fn needs(job: &Job, process: &Process, op: Op, found: &mut Vec<Node>) -> bool {
    let mut need = |node: Option<Node>| {
        found.extend(node);
        node.is_some()
    };
    match op {
        Op::Receive(receive) if process[receive].has_no_message() => true,
        Op::Receive(receive) => need(Some(Node::matched(process, receive))),
        Op::Send(send) if process.outgoing(send).mode == SendMode::Synchronous && !process[send].void => {
            need(job.matched_receive(process, send).map(|(receiver, receive)| Node::matched(receiver, receive)))
        }
        Op::Part(part) => {
            let Some(instance) = job.instance(process, part) else { return false };
            let post =
                |group_rank| instance.part(group_rank).map(|(other, part)| Node::enter(other, other[part].span.post));
            match instance.contributors() {
                Contributors::Range(group_ranks) if group_ranks.is_empty() => true,
                Contributors::Range(group_ranks) => {
                    need(instance.part(group_ranks.end - 1).map(|(last, part)| Node::arrival(last, part)))
                }
                Contributors::Root(group_rank) => need(post(group_rank)),
                Contributors::Listed(ranks) => {
                    ranks.iter().all(|rank| need(instance.group().group_rank(rank).and_then(post)))
                }
            }
        }
        Op::Send(_) | Op::Io(_) => true,
    }
}

impl RankOrder {
    fn of(job: &Job, process: &Process) -> Self {
        let mut previous = Vec::new();
        if process.threads > 1 {
            // A thread's first call follows MPI_Init. How threads order each other beyond that is not recorded.
            let mut latest = vec![EventId::new(0); process.threads as usize];
            let mut before = |event: EventId| std::mem::replace(&mut latest[process[event].thread.index()], event);
            previous.extend(process.events().map(|event| Some(before(event)).filter(|&before| before != event)));
        }
        let is_gate = |&part: &PartId| {
            job.instance(process, part).is_some_and(|instance| {
                matches!(instance.contributors(), Contributors::Range(group_ranks) if group_ranks.len() == instance.group().members.len())
            })
        };
        let mut gates: Vec<_> =
            process.part_ids().filter(is_gate).filter_map(|part| Some((process[part].span.end?, part))).collect();
        gates.sort_unstable();
        Self { previous, queues: Queues::of(process), gates }
    }

    #[inline]
    fn before(&self, event: EventId) -> Option<EventId> {
        self.previous.get(event.index()).copied().unwrap_or_else(|| event.index().checked_sub(1).map(EventId::new))
    }
}

#[cfg(test)]
impl HappensBefore {
    /// The level of each exit by the definition alone.
    pub(crate) fn slow_levels(&self, job: &Job) -> Vec<(Node, u32)> {
        let exits = || job.processes.iter().flat_map(|it| it.events().map(|event| Node::exit(it, event)));
        let mut levels = NodeMap::new(job);
        self.fold_past(job, &mut levels, exits(), levels::step);
        exits().map(|node| (node, levels.get(node).unwrap())).collect()
    }
}
