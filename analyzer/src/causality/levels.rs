//! Gives every node its level by playing the ranks forwards, each until it needs a call that another has not reached.
//!
//! The result is that of [`HappensBefore::fold_past`], which takes over wherever the going is not plain.

use super::agenda::{Agenda, Need};
use super::{HappensBefore, Node, NodeMap, Point, Step, UNKNOWN, needs};
use crate::matching::{Job, Op, Process};
use crate::{EventId, PartId, ReceiveId};
use racetrace_trace::Rank;

/// A call whose entry has no level yet.
type Obstacle = (Rank, EventId);

struct Play<'a> {
    job: &'a Job,
    order: &'a HappensBefore,
    levels: NodeMap,
    /// By rank.
    places: Vec<Place>,
    /// By series, a collective's ordinal and the first of its group ranks that had not arrived.
    gaps: Vec<(u32, u32)>,
}

/// How far the play has got on one rank.
#[derive(Default)]
struct Place {
    /// Its first call whose exit may have no level.
    next: usize,
    /// The highest level among that call's needs that are off the agenda.
    highest: u32,
    agenda: Agenda,
}

/// A chain of arrivals is as long as its communicator, and must not stretch the levels.
pub(super) fn step(node: Node) -> Step {
    Step::Adds(u32::from(!matches!(node.point, Point::Arrival(_))))
}

pub(super) fn of(job: &Job, order: &HappensBefore) -> NodeMap {
    let ranks = job.processes.len();
    let places = (0..ranks).map(|_| Place::default()).collect();
    let mut play = Play { job, order, levels: NodeMap::new(job), places, gaps: Vec::new() };
    let mut is_waiting = vec![false; ranks];
    for first in &job.processes {
        // Each rank, with how far the one below it needs it to get.
        let mut stack = vec![(first, first.trace.events.len())];
        while let Some(&(process, goal)) = stack.last() {
            let rank = process.rank().index();
            let obstacle = play.advance(process).err().filter(|_| play.places[rank].next < goal);
            is_waiting[rank] = obstacle.is_some();
            match obstacle {
                None => drop(stack.pop()),
                Some((other, event)) if !is_waiting[other.index()] => stack.push((&job[other], event.index())),
                Some(_) => _ = play.fold(Node::exit(process, EventId::new(play.places[rank].next))),
            }
        }
    }
    for process in &job.processes {
        // Polls ask about operations that never ended, too.
        let ops = process.receive_ids().map(Op::Receive).chain(process.part_ids().map(Op::Part));
        let mut awaited = Vec::new();
        ops.filter(|&op| process.span(op).end.is_none()).for_each(|op| _ = needs(job, process, op, &mut awaited));
        order.fold_past(job, &mut play.levels, awaited.into_iter(), step);
    }
    play.levels
}

impl Play<'_> {
    fn advance(&mut self, process: &Process) -> Result<(), Obstacle> {
        let (rank, mut latest) = (process.rank().index(), None);
        for event in (self.places[rank].next..process.trace.events.len()).map(EventId::new) {
            let before = latest.filter(|_| process.threads == 1).unwrap_or_else(|| {
                self.order.ranks[rank].before(event).map_or(0, |before| self.known(Node::exit(process, before)))
            });
            let (entry, exit) = (before.saturating_add(1), Node::exit(process, event));
            self.levels.set(Node::enter(process, event), entry);
            latest = self.levels.get(exit);
            if latest.is_none() {
                let level = entry.max(self.of_waits(process, event)?).saturating_add(1);
                self.levels.set(exit, level);
                latest = Some(level);
            }
            let place = &mut self.places[rank];
            (place.next, place.highest) = (place.next + 1, 0);
        }
        Ok(())
    }

    /// The highest level of all that a call waits for.
    #[inline]
    fn of_waits(&mut self, process: &Process, event: EventId) -> Result<u32, Obstacle> {
        let rank = process.rank().index();
        while let Some(need) = self.places[rank].agenda.first(self.job, self.order, process, event) {
            let level = match need {
                Need::Message { receive, post, sender, sent } => {
                    let node = Node::matched(process, receive);
                    // Where a cycle was cut, later levels already rest on this one.
                    if self.levels.get(node).is_none() {
                        let posted = self.entry(sender, sent)?.max(self.entry(process.rank(), post)?);
                        self.levels.set(node, posted.saturating_add(1));
                    }
                    self.known(node)
                }
                Need::Node(node) => self.level(node)?,
                Need::Several(op) => self.of_several(process, op)?,
                Need::Unknown => UNKNOWN,
            };
            let place = &mut self.places[rank];
            place.highest = place.highest.max(level);
            place.agenda.strike_first();
        }
        Ok(self.places[rank].highest)
    }

    fn of_several(&mut self, process: &Process, op: Op) -> Result<u32, Obstacle> {
        let mut nodes = Vec::new();
        needs(self.job, process, op, &mut nodes);
        nodes.into_iter().rev().try_fold(0, |highest: u32, node| Ok(highest.max(self.level(node)?)))
    }

    #[inline]
    fn level(&mut self, node: Node) -> Result<u32, Obstacle> {
        match (self.levels.get(node), node.point) {
            (Some(level), _) => Ok(level),
            (None, Point::Enter(event) | Point::Exit(event)) => Err((node.rank, event)),
            (None, Point::Match(receive)) => self.of_match(&self.job[node.rank], receive),
            (None, Point::Arrival(part)) => self.of_arrival(&self.job[node.rank], part),
        }
    }

    #[inline]
    fn entry(&self, rank: Rank, event: EventId) -> Result<u32, Obstacle> {
        self.levels.get(Node { rank, point: Point::Enter(event) }).ok_or((rank, event))
    }

    fn of_match(&mut self, process: &Process, receive: ReceiveId) -> Result<u32, Obstacle> {
        let (node, matched_send) = (Node::matched(process, receive), self.job.matched_send(process, receive));
        let sent =
            matched_send.map_or(Ok(UNKNOWN), |(sender, send)| self.entry(sender.rank(), sender[send].span.post))?;
        let mut level = sent.max(self.entry(process.rank(), process[receive].span.post)?);
        for &earlier in self.order.queues(process).matched_before(receive) {
            level = level.max(self.fold(Node::matched(process, earlier)));
        }
        self.levels.set(node, level.saturating_add(1));
        Ok(level.saturating_add(1))
    }

    fn of_arrival(&mut self, process: &Process, part: PartId) -> Result<u32, Obstacle> {
        let Some(instance) = self.job.instance(process, part) else { return Ok(UNKNOWN) };
        let (series, first) = (instance.series_number as usize, instance.group().side(instance.group_rank).start);
        self.gaps.resize(self.gaps.len().max(series + 1), (0, 0));
        let (ordinal, gap) = self.gaps[series];
        let resume =
            if ordinal == instance.ordinal && (first..=instance.group_rank).contains(&gap) { gap } else { first };
        let arrival = |group_rank| instance.part(group_rank).map(|(member, part)| Node::arrival(member, part));
        let mut level = if resume == first { 0 } else { arrival(resume - 1).map_or(UNKNOWN, |node| self.known(node)) };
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

    #[inline]
    fn known(&self, node: Node) -> u32 {
        self.levels.get(node).unwrap_or(UNKNOWN)
    }

    fn fold(&mut self, node: Node) -> u32 {
        if self.levels.get(node).is_none() {
            self.order.fold_past(self.job, &mut self.levels, std::iter::once(node), step);
        }
        self.known(node)
    }
}

#[cfg(test)]
mod tests {
    use crate::detect::AnalyzedRun;
    use crate::store::RunFolder;
    use racetrace_synthetic::write_run;
    use racetrace_trace::{Collective, CollectiveKind, CommId, Form, Operation, Outcome, Rank};

    #[test]
    fn a_collective_that_hears_a_list_of_ranks_follows_the_latest_of_them() {
        const RANKS: u32 = 5;
        let folder = tempfile::tempdir().unwrap();
        write_run(folder.path(), RANKS, |rank, script| {
            for round in 0..8 {
                // Another rank is late in each round, and each rank hears none to all of the others.
                for _ in 0..(rank + round) % RANKS {
                    script.send(rank, 0);
                    script.recv(rank, 0);
                }
                let heard = (0..RANKS).filter(|&other| other != rank).take(((rank + 2 * round) % RANKS) as usize);
                let (kind, hears_only) = (CollectiveKind::Alltoall, Some(heard.map(Rank).collect()));
                let collective = Collective { kind, comm: CommId::WORLD, root: None, bytes: 8, hears_only };
                script.call("MPI_Alltoallv", Operation::Collective { collective, form: Form::Blocking }, Outcome::Done);
            }
        });
        let analyzed = AnalyzedRun::of(&RunFolder::open(folder.path()).unwrap()).unwrap();
        let order = analyzed.order(Default::default());
        for (exit, level) in order.slow_levels(&analyzed.run.jobs[0]) {
            assert_eq!(order.level(exit), level);
        }
    }
}
