//! Gives every node its level, one above the highest of its predecessors', by scheduling the threads of a job.
//!
//! A chain of arrivals is as long as its communicator and must not stretch the levels, so an arrival adds nothing.

use super::agenda::{Agenda, Need};
use super::edges::Edges;
use super::nodes::{Node, NodeMap, Point, UNKNOWN};
use super::schedule::{LaneStep, Lanes, schedule};
use crate::matching::{Job, Op, Process};
use crate::{EventId, PartId, ReceiveId};
use racetrace_trace::Rank;

/// A call, and whether its exit is meant and not its entry.
type CallPoint = (EventId, bool);
/// An entry or exit that has no level yet.
type Obstacle = LaneStep<CallPoint>;

struct Leveller<'a> {
    job: &'a Job,
    edges: &'a Edges,
    levels: NodeMap,
    threads: Vec<Cursor<'a>>,
    /// By rank, the position of its thread 0 in `threads`.
    first_threads: Vec<usize>,
    /// By rank, a match that has been asked for, and above it the earlier matches that it still needs.
    open_matches: Vec<Vec<ReceiveId>>,
    /// The same for effects.
    open_effects: Vec<Vec<Node>>,
    /// By series, a collective's ordinal and the first of its group ranks that had not arrived.
    gaps: Vec<(u32, u32)>,
    waived: Vec<Obstacle>,
}

/// How far one thread has got.
struct Cursor<'a> {
    process: &'a Process,
    next: Option<CallPoint>,
    /// The highest level among the predecessors of `next` that are off the agenda.
    highest: u32,
    agenda: Agenda,
}

/// Also gives the cycles.
pub(super) fn of(job: &Job, edges: &Edges) -> (NodeMap, Vec<Vec<Node>>) {
    let (mut threads, mut first_threads) = (Vec::new(), Vec::new());
    for process in job.processes.iter() {
        first_threads.push(threads.len());
        let starts = edges.on(process).threads.first_calls.iter().map(|call| call.map(|call| (call, false)));
        threads.extend(starts.map(|next| Cursor { process, next, highest: 0, agenda: Agenda::default() }));
    }
    let (levels, open_matches) = (NodeMap::new(job), vec![Vec::new(); job.processes.len()]);
    let open_effects = vec![Vec::new(); job.processes.len()];
    let mut it = Leveller {
        job,
        edges,
        levels,
        threads,
        first_threads,
        open_matches,
        open_effects,
        gaps: Vec::new(),
        waived: Vec::new(),
    };
    let cycles = schedule(&mut it);
    for process in job.processes.iter() {
        // Polls ask about operations that never ended, too. All calls have their levels, so nothing is in the way.
        let ops = process.receive_ids().map(Op::Receive).chain(process.part_ids().map(Op::Part));
        ops.filter(|&op| process.span(op).end.is_none()).for_each(|op| _ = it.of_several(process, op));
        process.access_ids().for_each(|access| _ = it.level(Node::effect(process, access)));
    }
    let blocked = |step: Obstacle| Node::exit(it.threads[step.lane].process, step.position.0);
    let cycles = cycles.into_iter().map(|cycle| cycle.into_iter().map(blocked).collect()).collect();
    (it.levels, cycles)
}

impl Lanes for Leveller<'_> {
    type Position = CallPoint;

    fn count(&self) -> usize {
        self.threads.len()
    }

    fn position(&self, lane: usize) -> Option<CallPoint> {
        self.threads[lane].next
    }

    fn advance(&mut self, lane: usize, waived: &[Obstacle]) -> Result<(), Obstacle> {
        waived.clone_into(&mut self.waived);
        let process = self.threads[lane].process;
        let order = &self.edges.on(process).threads;
        while let Some((event, is_entered)) = self.threads[lane].next {
            if !is_entered {
                for earlier in order.handed_over_by(event) {
                    self.threads[lane].highest =
                        self.level(Node::exit(process, earlier))?.max(self.threads[lane].highest);
                }
                self.pass(lane, Node::enter(process, event), Some((event, true)));
            }
            self.meet_needs(lane, event)?;
            self.pass(lane, Node::exit(process, event), order.after(event).map(|next| (next, false)));
        }
        Ok(())
    }
}

impl Leveller<'_> {
    /// Gives a thread's next node its level.
    #[inline(always)]
    fn pass(&mut self, lane: usize, node: Node, next: Option<CallPoint>) {
        let cursor = &mut self.threads[lane];
        (cursor.highest, cursor.next) = (cursor.highest.saturating_add(1), next);
        self.levels.set(node, cursor.highest);
    }

    #[inline]
    fn meet_needs(&mut self, lane: usize, event: EventId) -> Result<(), Obstacle> {
        let process = self.threads[lane].process;
        while let Some(need) = self.threads[lane].agenda.first(self.job, self.edges, process, event) {
            let level = match need {
                Need::Message { receive, post, sender, sent } => {
                    let node = Node::matched(process, receive);
                    // Where a need was waived, later levels already rest on this one.
                    if self.levels.get(node).is_none() {
                        let posted = self.entry(sender, sent)?.max(self.entry(process.rank(), post)?);
                        self.levels.set(node, posted.saturating_add(1));
                    }
                    self.levels.get(node).unwrap_or(UNKNOWN)
                }
                Need::Node(node) => self.level(node)?,
                Need::Several(op) => self.of_several(process, op)?,
                Need::Unknown => UNKNOWN,
            };
            let cursor = &mut self.threads[lane];
            cursor.highest = cursor.highest.max(level);
            cursor.agenda.strike_first();
        }
        Ok(())
    }

    fn of_several(&mut self, process: &Process, op: Op) -> Result<u32, Obstacle> {
        let mut nodes = Vec::new();
        self.edges.needs(self.job, process, op, &mut nodes);
        nodes.into_iter().rev().try_fold(0, |highest: u32, node| Ok(highest.max(self.level(node)?)))
    }

    #[inline]
    fn level(&mut self, node: Node) -> Result<u32, Obstacle> {
        match (self.levels.get(node), node.point) {
            (Some(level), _) => Ok(level),
            (None, Point::Enter(event)) => self.missing(node.rank, (event, false)),
            (None, Point::Exit(event)) => self.missing(node.rank, (event, true)),
            (None, Point::Match(receive)) => self.of_match(&self.job[node.rank], receive),
            (None, Point::Arrival(part)) => self.of_arrival(&self.job[node.rank], part),
            (None, Point::Effect(_)) => self.of_effect(node),
        }
    }

    #[inline]
    fn entry(&self, rank: Rank, event: EventId) -> Result<u32, Obstacle> {
        self.levels
            .get(Node { rank, point: Point::Enter(event) })
            .map_or_else(|| self.missing(rank, (event, false)), Ok)
    }

    fn missing(&self, rank: Rank, position: CallPoint) -> Result<u32, Obstacle> {
        let lane = self.first_threads[rank.index()] + self.job[rank].thread(position.0).index();
        if self.waived.contains(&LaneStep { lane, position }) { Ok(0) } else { Err(LaneStep { lane, position }) }
    }

    /// A chain of earlier matches can be as long as the trace, so the way down it is kept while it is blocked.
    fn of_match(&mut self, process: &Process, receive: ReceiveId) -> Result<u32, Obstacle> {
        let (rank, queues, mut level) = (process.rank(), &self.edges.on(process).queues, UNKNOWN);
        if self.open_matches[rank.index()].first() != Some(&receive) {
            self.open_matches[rank.index()].splice(.., [receive]);
        }
        while let Some(&receive) = self.open_matches[rank.index()].last() {
            let of_earlier = |&earlier: &ReceiveId| self.levels.get(Node::matched(process, earlier));
            let (earlier, open) = (queues.matched_before(receive), &mut self.open_matches[rank.index()]);
            let depth = open.len();
            open.extend(earlier.iter().rev().filter(|it| of_earlier(it).is_none()));
            if open.len() > depth {
                continue;
            }
            let send = self.job.matched_send(process, receive);
            let sent = send.map_or(Ok(UNKNOWN), |(sender, send)| self.entry(sender.rank(), sender[send].ready))?;
            let posted = sent.max(self.entry(rank, process[receive].span.post)?);
            level = earlier.iter().filter_map(of_earlier).fold(posted, u32::max).saturating_add(1);
            self.levels.set(Node::matched(process, receive), level);
            self.open_matches[rank.index()].pop();
        }
        Ok(level)
    }

    #[inline(never)]
    fn of_effect(&mut self, wanted: Node) -> Result<u32, Obstacle> {
        let (rank, mut before) = (wanted.rank.index(), Vec::new());
        if self.open_effects[rank].first() != Some(&wanted) {
            self.open_effects[rank] = vec![wanted];
        }
        while let Some(&node) = self.open_effects[rank].last() {
            if self.levels.get(node).is_none() {
                before.clear();
                self.edges.predecessors(self.job, node, &mut before);
                // Stop at an access that is not yet posted. Otherwise each rank at a counter would walk past all others.
                for &post in before.iter().filter(|node| !matches!(node.point, Point::Effect(_))) {
                    self.level(post)?;
                }
                let is_open =
                    |node: &&Node| matches!(node.point, Point::Effect(_)) && self.levels.get(**node).is_none();
                self.open_effects[rank].extend(before.iter().filter(is_open));
                if self.open_effects[rank].last() != Some(&node) {
                    continue;
                }
                let highest = before.iter().try_fold(0, |highest: u32, &node| Ok(highest.max(self.level(node)?)))?;
                self.levels.set(node, highest.saturating_add(1));
            }
            self.open_effects[rank].pop();
        }
        Ok(self.levels.get(wanted).unwrap_or(UNKNOWN))
    }

    fn of_arrival(&mut self, process: &Process, part: PartId) -> Result<u32, Obstacle> {
        let Some(instance) = self.job.instance(process, part) else { return Ok(UNKNOWN) };
        let (series, first) = (instance.series_number as usize, instance.group().side(instance.group_rank).start);
        self.gaps.resize(self.gaps.len().max(series + 1), (0, 0));
        let (ordinal, gap) = self.gaps[series];
        let resume =
            if ordinal == instance.ordinal && (first..=instance.group_rank).contains(&gap) { gap } else { first };
        let arrival = |group_rank| instance.part(group_rank).map(|(member, part)| Node::arrival(member, part));
        let mut level = if resume == first {
            0
        } else {
            arrival(resume - 1).map_or(UNKNOWN, |node| self.levels.get(node).unwrap_or(UNKNOWN))
        };
        for group_rank in resume..=instance.group_rank {
            self.gaps[series] = (instance.ordinal, group_rank);
            match instance.part(group_rank) {
                Some((member, part)) => {
                    level = level.max(self.entry(member.rank(), member[part].span.post)?);
                    self.levels.set(Node::arrival(member, part), level);
                }
                None => level = UNKNOWN,
            }
        }
        Ok(level)
    }
}
