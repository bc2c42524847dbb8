//! Whether one node happens after another, by a search backwards that levels keep short.

use super::{Node, Order, Point, UNKNOWN};
use crate::job::{Instance, Job};
use crate::{EventId, PartId};
use rustc_hash::FxHashSet;
use std::collections::BinaryHeap;

/// What is known of a node that follows the one asked about: it follows the return of this call
/// too. `None` says no more than was asked.
pub type Since = Option<EventId>;

pub struct Search<'a> {
    pub job: &'a Job,
    pub order: &'a Order,
    frontier: BinaryHeap<(u32, Node)>,
    seen: FxHashSet<Node>,
    found: Vec<Node>,
}

#[derive(Clone, Copy)]
struct Target {
    node: Node,
    horizon: Option<EventId>,
}

impl<'a> Search<'a> {
    pub fn new(job: &'a Job, order: &'a Order) -> Self {
        Self { job, order, frontier: BinaryHeap::new(), seen: FxHashSet::default(), found: Vec::new() }
    }

    /// `None` if `later` can happen without `earlier`, which is an exit or a match. `horizon` is a
    /// call of `earlier`'s rank that cannot return before it; it only shortens the search.
    #[inline]
    pub fn follows(&mut self, later: Node, earlier: Node, horizon: Option<EventId>) -> Option<Since> {
        match self.order.level(later) {
            UNKNOWN => Some(Some(EventId::LAST)),
            level if level <= self.order.level(earlier) => (later == earlier).then_some(None),
            _ => self.search(later, Target { node: earlier, horizon }),
        }
    }

    fn search(&mut self, later: Node, target: Target) -> Option<Since> {
        if let Some(since) = self.reaches(later, target).or_else(|| self.through_last_gate(later, target)) {
            return Some(since);
        }
        let floor = self.order.level(target.node);
        self.frontier.clear();
        self.seen.clear();
        self.seen.shrink_to(64);
        let mut next = Some(later);
        while let Some(node) = next {
            self.found.clear();
            self.order.predecessors(self.job, node, &mut self.found);
            for &before in &self.found {
                if let Some(since) = self.reaches(before, target) {
                    return Some(since);
                }
                let level = self.order.level(before);
                if level > floor && self.seen.insert(before) {
                    self.frontier.push((level, before));
                }
            }
            next = self.frontier.pop().map(|(_, node)| node);
        }
        None
    }

    /// Whether it takes no search to tell that `node` follows the target.
    #[inline]
    fn reaches(&self, node: Node, target: Target) -> Option<Since> {
        let process = &self.job[node.rank];
        let (event, returned) = match node.point {
            Point::Arrival(part) => {
                let instance = self.job.instance(process, part)?;
                return self.through(
                    instance,
                    |seat| instance.group().side(instance.seat).start <= seat && seat <= instance.seat,
                    target,
                );
            }
            _ if node.rank != target.node.rank => return None,
            Point::Match(_) => return (node == target.node).then_some(None),
            Point::Enter(event) => (event, self.order.ranks[node.rank.0 as usize].before(event)?),
            Point::Exit(event) => (event, event),
        };
        let horizon = target.horizon.filter(|&horizon| process.thread(horizon) == process.thread(event));
        if horizon.is_some_and(|horizon| horizon <= returned) {
            Some(Some(returned))
        } else {
            (node == target.node).then_some(None)
        }
    }

    /// Most programs are cut into phases by barriers and allreduces, and a search need not walk a phase.
    fn through_last_gate(&self, node: Node, target: Target) -> Option<Since> {
        let (Point::Enter(event), process) = (node.point, &self.job[node.rank]) else { return None };
        let gates: &[(EventId, PartId)] = &self.order.ranks[node.rank.0 as usize].gates;
        let &(end, part) = gates[..gates.partition_point(|&(end, _)| end < event)].last()?;
        let instance = self.job.instance(process, part).filter(|_| process.thread(end) == process.thread(event))?;
        self.through(instance, |_| true, target)
    }

    fn through(&self, instance: Instance<'_>, is_heard: impl Fn(u32) -> bool, target: Target) -> Option<Since> {
        let (process, part) = instance.part(instance.group().seat(target.node.rank).filter(|&seat| is_heard(seat))?)?;
        self.reaches(Node::enter(process, process[part].span.post), target)
    }
}
