//! Happens-before: what MPI and program order force on every schedule of a job with these matches.
//!
//! Only a level per node is stored. A level grows along every edge, so most questions are settled
//! by comparing two, and the rest by a short search.

use super::edges::Edges;
use super::levels;
use super::nodes::{Node, NodeMap, UNKNOWN};
use super::waits::Semantics;
use crate::matching::{Job, Op, Process};

pub struct HappensBefore {
    pub edges: Edges,
    /// Returns of calls, of which each waits for the thread of the next, and the last for that of the first.
    /// Under other semantics or another matching than the run's, each cycle is a deadlock.
    pub cycles: Vec<Vec<Node>>,
    levels: NodeMap,
}

/// How [`HappensBefore::fold_past`] treats a node.
pub enum Fold {
    /// This is its value, whatever came before.
    Is(u32),
    /// Its value is this much above the highest of its predecessors'.
    Adds(u32),
    /// Its value is the highest of this and its predecessors'.
    AtLeast(u32),
}

impl HappensBefore {
    pub fn of(job: &Job, semantics: Semantics) -> Self {
        let edges = Edges::of(job, semantics);
        let (levels, cycles) = levels::of(job, &edges);
        Self { edges, cycles, levels }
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

    /// By receive, a level that an entry to a call must exceed to follow its match. A match is often far earlier than
    /// the first return that depends on it, and this spares a search through all that lies between.
    pub fn levels_unaffected_by_matches(&self, process: &Process) -> Vec<u32> {
        if self.edges.holds_sends {
            return vec![0; process.receives.len()];
        }
        let mut levels = vec![UNKNOWN - 1; process.receives.len()];
        for call in process.events() {
            for op in self.edges.semantics.completed_by(process, call) {
                if let Op::Receive(receive) = op {
                    levels[receive.index()] = levels[receive.index()].min(self.level(Node::exit(process, call)));
                }
            }
        }
        for later in process.receive_ids().rev() {
            for earlier in self.edges.on(process).queues.matched_before(later) {
                levels[earlier.index()] = levels[earlier.index()].min(levels[later.index()]);
            }
        }
        levels
    }

    /// Gives each of `nodes`, and what it needs of its past, a value in `values`.
    pub fn fold_past(
        &self,
        job: &Job,
        values: &mut NodeMap,
        nodes: impl Iterator<Item = Node>,
        rule: impl Fn(Node) -> Fold,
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
                        let value = match rule(node) {
                            Fold::Adds(more) => highest.saturating_add(more),
                            Fold::Is(least) | Fold::AtLeast(least) => highest.max(least),
                        };
                        values.set(node, value);
                        value
                    }
                    _ => {
                        let Some(node) = pending.pop() else { break };
                        match (values.get(node), rule(node)) {
                            (Some(value), _) | (None, Fold::Is(value)) => value,
                            (None, _) => {
                                // Only one of `self.cycles` leads back here, and then finds zero.
                                values.set(node, 0);
                                let start = pending.len();
                                let is_known = self.edges.predecessors(job, node, &mut pending);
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
}
