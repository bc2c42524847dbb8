//! Tells the forks that have a cause of their own from those that follow from others.

use super::{Dispute, Fork, Root, RootCause};
use crate::EventId;
use crate::causality::{Fold, Node, NodeMap, Point, UNKNOWN};
use crate::detect::AnalyzedRun;
use crate::graph::{Lane, VertexKind};
use crate::matching::Op;
use racetrace_trace::{JobId, Rank, ThreadId};
use rustc_hash::FxHashMap;

type ThreadKey = (JobId, Rank, ThreadId);

/// The causal pasts of one of the two runs.
struct Pasts<'a> {
    analyzed: &'a AnalyzedRun,
    side: usize,
    /// Where each thread starts to differ, as [`moment`] counts.
    forks: FxHashMap<ThreadKey, usize>,
    /// For each thread, its disputes: when the answer became known, and the dispute's position.
    disputes: FxHashMap<ThreadKey, Vec<(EventId, usize)>>,
    taints: FxHashMap<JobId, NodeMap>,
    witnesses: FxHashMap<JobId, NodeMap>,
}

pub(super) fn roots<'a>(runs: [&'a AnalyzedRun; 2], forks: &[Fork<'a>], disputes: &[Dispute<'a>]) -> Vec<Root<'a>> {
    let mut sides = [0, 1].map(|side| Pasts::new(runs[side], side, forks, disputes));
    let level = |fork: &Fork<'_>, sides: &[Pasts<'_>; 2]| {
        sides.iter().filter_map(|side| side.level(fork)).min().unwrap_or(UNKNOWN)
    };
    let mut roots = Vec::new();
    for fork in forks {
        if sides.iter_mut().any(|side| side.is_tainted(fork, side.before(fork))) {
            continue;
        }
        let own = sides.iter().find_map(|side| side.own_race(fork, disputes));
        if own.is_none() && sides.iter_mut().any(|side| side.is_tainted(fork, side.message(fork))) {
            continue;
        }
        let choice = own.or_else(|| sides.iter_mut().find_map(|side| side.dispute_in_past(fork, disputes)));
        // The trace does not show every way in which a rank's threads order each other, so an earlier fork on any may be the cause.
        if choice.is_none() && sides.iter_mut().any(|side| side.is_tainted(fork, side.before_on_another_thread(fork))) {
            continue;
        }
        roots.push(Root {
            fork: *fork,
            cause: choice.map_or(RootCause::Program, RootCause::Choice),
            level: level(fork, &sides),
        });
    }
    if roots.is_empty() {
        // Each fork follows another in one of the runs, or has a past that is not on record.
        let are_complete = runs.iter().all(|analyzed| analyzed.run.is_complete());
        let unexplained = if are_complete { RootCause::Program } else { RootCause::Unknown };
        let cause = if disputes.is_empty() { unexplained } else { RootCause::Choice(0) };
        roots.extend(
            forks.iter().map(|fork| Root { fork: *fork, cause, level: level(fork, &sides) }).min_by_key(|it| it.level),
        );
    }
    roots.sort_by_key(|root| root.level);
    roots
}

fn thread(lane: &Lane) -> ThreadKey {
    (lane.job, lane.rank, lane.thread)
}

/// Numbers the entries and exits of a thread in order.
fn moment(event: EventId, is_exit: bool) -> usize {
    2 * event.index() + usize::from(is_exit)
}

impl<'a> Pasts<'a> {
    fn new(analyzed: &'a AnalyzedRun, side: usize, forks: &[Fork<'_>], disputes: &[Dispute<'_>]) -> Self {
        let start = |fork: &Fork<'_>| {
            let vertex = &analyzed.graph[fork.vertices[side]?];
            Some((thread(fork.pair.lanes[side]?), moment(vertex.event, vertex.kind == VertexKind::Receive)))
        };
        let mut by_thread: FxHashMap<ThreadKey, Vec<(EventId, usize)>> = FxHashMap::default();
        for (position, dispute) in disputes.iter().enumerate() {
            let lane = dispute.lanes[side];
            let known = dispute.answers[side].known_from(analyzed.process(lane.job, lane.rank));
            by_thread.entry(thread(lane)).or_default().push((known, position));
        }
        let forks = forks.iter().filter_map(start).collect();
        Self {
            analyzed,
            side,
            forks,
            disputes: by_thread,
            taints: FxHashMap::default(),
            witnesses: FxHashMap::default(),
        }
    }

    fn place<'f>(&self, fork: &Fork<'f>) -> Option<(&'f Lane, EventId)> {
        Some((fork.pair.lanes[self.side]?, self.analyzed.graph[fork.vertices[self.side]?].event))
    }

    fn level(&self, fork: &Fork<'_>) -> Option<u32> {
        let (lane, event) = self.place(fork)?;
        Some(self.analyzed.order(lane.job).level(Node { rank: lane.rank, point: Point::Enter(event) }))
    }

    /// The last moment of the fork's thread at which the runs agree.
    fn before(&self, fork: &Fork<'_>) -> Option<Node> {
        let (lane, event) = self.place(fork)?;
        let process = self.analyzed.process(lane.job, lane.rank);
        let previous =
            (0..event.index()).rev().map(EventId::new).find(|&other| process[other].thread == lane.thread)?;
        Some(Node::exit(process, previous))
    }

    /// The return of the rank's latest call on another thread, of those that returned before the fork's was entered.
    fn before_on_another_thread(&self, fork: &Fork<'_>) -> Option<Node> {
        let (lane, event) = self.place(fork)?;
        let process = Some(self.analyzed.process(lane.job, lane.rank)).filter(|process| process.threads > 1)?;
        let is_over =
            |&other: &EventId| process[other].thread != lane.thread && process[other].exit <= process[event].entry;
        Some(Node::exit(process, (0..event.index()).rev().map(EventId::new).find(is_over)?))
    }

    /// The match of the fork's vertex, if it is a receive.
    fn message(&self, fork: &Fork<'_>) -> Option<Node> {
        let Op::Receive(receive) = self.analyzed.op_of(fork.vertices[self.side]?)? else { return None };
        Some(Node { rank: fork.pair.lanes[self.side]?.rank, point: Point::Match(receive) })
    }

    /// Whether a fork, or a gap in the traces, lies in the past of a node of this fork's job.
    fn is_tainted(&mut self, fork: &Fork<'_>, node: Option<Node>) -> bool {
        let (Some(node), Some(lane)) = (node, fork.pair.lanes[self.side]) else { return false };
        let (analyzed, forks) = (self.analyzed, &self.forks);
        let step = |node: Node| {
            let (Point::Enter(event) | Point::Exit(event)) = node.point else { return Fold::Adds(0) };
            let start = forks.get(&(lane.job, node.rank, analyzed.process(lane.job, node.rank)[event].thread));
            let now = moment(event, node.point == Point::Exit(event));
            if start.is_some_and(|&start| start <= now) { Fold::Is(1) } else { Fold::Adds(0) }
        };
        fold(analyzed, lane.job, &mut self.taints, node, step) != 0
    }

    /// A race on the fork's own thread that the runs answered differently: the latest that was
    /// known by then, or else one that was still pending.
    fn own_race(&self, fork: &Fork<'_>, disputes: &[Dispute<'_>]) -> Option<usize> {
        let (lane, event) = self.place(fork)?;
        let own = self.disputes.get(&thread(lane))?.iter();
        // A receive that is still pending can change only what other receives get.
        let is_receive = self.message(fork).is_some();
        let earlier =
            own.filter(|&&(known, it)| known <= event || is_receive && disputes[it].answers[self.side].call <= event);
        let is_match = |position: usize| disputes[position].answers[self.side].receive.is_some();
        earlier
            .max_by_key(|&&(known, position)| (known <= event, known, is_match(position)))
            .map(|&(_, position)| position)
    }

    /// A disputed choice in the fork's causal past.
    fn dispute_in_past(&mut self, fork: &Fork<'_>, disputes: &[Dispute<'_>]) -> Option<usize> {
        let (lane, event) = self.place(fork).filter(|_| !disputes.is_empty())?;
        let (analyzed, by_thread) = (self.analyzed, &self.disputes);
        let step = |node: Node| {
            let Point::Exit(event) = node.point else { return Fold::Adds(0) };
            let own = by_thread.get(&(lane.job, node.rank, analyzed.process(lane.job, node.rank)[event].thread));
            let here = own.into_iter().flatten().filter(|&&(known, _)| known == event);
            Fold::AtLeast(here.map(|&(_, position)| 1 + position as u32).max().unwrap_or(0))
        };
        let point = if self.message(fork).is_some() { Point::Exit(event) } else { Point::Enter(event) };
        let found = fold(analyzed, lane.job, &mut self.witnesses, Node { rank: lane.rank, point }, step);
        (found != 0 && found != UNKNOWN).then(|| found as usize - 1)
    }
}

fn fold(
    analyzed: &AnalyzedRun,
    job: JobId,
    maps: &mut FxHashMap<JobId, NodeMap>,
    node: Node,
    step: impl Fn(Node) -> Fold,
) -> u32 {
    if let Fold::Is(value) = step(node) {
        return value;
    }
    let values = maps.entry(job).or_insert_with(|| NodeMap::new(&analyzed.run[job]));
    analyzed.order(job).fold_past(&analyzed.run[job], values, std::iter::once(node), step);
    values.get(node).unwrap_or(UNKNOWN)
}
