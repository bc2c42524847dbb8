//! Whether one node happens after another, by a search backwards that levels keep short.

use super::{HappensBefore, Node, Point, UNKNOWN};
use crate::matching::{Instance, Job};
use crate::{EventId, PartId};
use racetrace_trace::{Rank, ThreadId};
use rustc_hash::FxHashMap;
use std::collections::BinaryHeap;
use std::collections::hash_map::Entry;

/// What is known of a node that follows the one asked about: it follows the return of this call
/// too. `None` says no more than was asked.
pub type Since = Option<EventId>;

pub struct Search<'a> {
    pub job: &'a Job,
    pub order: &'a HappensBefore,
    frontier: BinaryHeap<(u32, Node)>,
    /// Each node that the search has met, with its successor on the way back.
    seen: FxHashMap<Node, Node>,
    found: Vec<Node>,
    /// What long searches have shown of nodes, with respect to one thread. Without it, n questions about one
    /// chain of n nodes would each walk the chain.
    known: FxHashMap<(Node, Rank, ThreadId), KnownOrder>,
}

/// A search that meets more nodes than this is remembered. The tests' short programs must be remembered too.
const LONG_SEARCH: usize = if cfg!(test) { 1 } else { 32 };

/// Where a node lies among the returns of one thread.
#[derive(Clone, Copy, Default)]
struct KnownOrder {
    follows: Option<EventId>,
    /// It can happen without this one.
    is_free_of: Option<EventId>,
}

#[derive(Clone, Copy)]
struct Target {
    node: Node,
    horizon: Option<EventId>,
}

impl<'a> Search<'a> {
    pub fn new(job: &'a Job, order: &'a HappensBefore) -> Self {
        Self {
            job,
            order,
            frontier: BinaryHeap::new(),
            seen: FxHashMap::default(),
            found: Vec::new(),
            known: FxHashMap::default(),
        }
    }

    /// `None` if `later` can happen without `earlier`, which is an exit, a match or an effect. `horizon` is a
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
            self.order.edges.predecessors(self.job, node, &mut self.found);
            for &before in &self.found {
                let (follows, is_free) = self.recall(before, target);
                if let Some(since) = self.reaches(before, target).or(follows.map(Some)) {
                    since.into_iter().for_each(|since| self.remember_path(node, target, since));
                    return Some(since);
                }
                let level = self.order.level(before);
                if level > floor
                    && !is_free
                    && before != later
                    && let Entry::Vacant(entry) = self.seen.entry(before)
                {
                    entry.insert(node);
                    self.frontier.push((level, before));
                }
            }
            next = self.frontier.pop().map(|(_, node)| node);
        }
        self.remember_failure(target);
        None
    }

    /// A return that the node is known to follow and that follows the target; and whether it is known not to follow.
    #[inline]
    fn recall(&self, node: Node, target: Target) -> (Option<EventId>, bool) {
        let Some(horizon) = target.horizon.filter(|_| !self.known.is_empty()) else { return (None, false) };
        let bounds = self.known.get(&self.key(node, target, horizon)).copied().unwrap_or_default();
        let is_free = target.node.point == Point::Exit(horizon) && bounds.is_free_of.is_some_and(|it| it <= horizon);
        (bounds.follows.filter(|&since| since >= horizon), is_free)
    }

    /// The nodes from `first` to the one asked about follow the return of `since`.
    fn remember_path(&mut self, first: Node, target: Target, since: EventId) {
        let mut next = Some(first).filter(|_| self.seen.len() > LONG_SEARCH);
        while let Some(node) = next {
            let bounds = self.known.entry(self.key(node, target, since)).or_default();
            bounds.follows = bounds.follows.max(Some(since));
            next = self.seen.get(&node).copied();
        }
    }

    fn remember_failure(&mut self, target: Target) {
        let Point::Exit(call) = target.node.point else { return };
        for &node in self.seen.keys().filter(|_| self.seen.len() > LONG_SEARCH) {
            let bounds = self.known.entry(self.key(node, target, call)).or_default();
            bounds.is_free_of = bounds.is_free_of.into_iter().chain([call]).min();
        }
    }

    fn key(&self, node: Node, target: Target, call: EventId) -> (Node, Rank, ThreadId) {
        (node, target.node.rank, self.job[target.node.rank].thread(call))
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
                    |group_rank| {
                        instance.group().side(instance.group_rank).start <= group_rank
                            && group_rank <= instance.group_rank
                    },
                    target,
                );
            }
            _ if node.rank != target.node.rank => return None,
            Point::Match(_) | Point::Effect(_) => return (node == target.node).then_some(None),
            Point::Enter(event) => (event, self.order.edges.on(process).threads.before(event)?),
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
        let gates: &[(EventId, PartId)] = &self.order.edges.on(process).gates;
        let &(end, part) = gates[..gates.partition_point(|&(end, _)| end < event)].last()?;
        let instance = self.job.instance(process, part).filter(|_| process.thread(end) == process.thread(event))?;
        self.through(instance, |_| true, target)
    }

    fn through(&self, instance: Instance<'_>, is_awaited: impl Fn(u32) -> bool, target: Target) -> Option<Since> {
        let (process, part) = instance
            .part(instance.group().group_rank(target.node.rank).filter(|&group_rank| is_awaited(group_rank))?)?;
        self.reaches(Node::enter(process, process[part].span.post), target)
    }
}
