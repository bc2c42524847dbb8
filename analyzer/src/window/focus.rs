//! Finds the one place in two runs that a window must show.

use super::subject::{Position, Subject};
use super::{Focus, Reason, Row, Spot};
use crate::VertexId;
use crate::compare::divergence::Comparison;
use crate::detect::races::Race;
use crate::graph::Lane;
use racetrace_trace::Operation;
use std::cmp::Reverse;

pub(super) struct Aim {
    pub at: Position,
    pub reason: Reason,
}

impl Aim {
    pub fn of(subjects: [&Subject<'_>; 2]) -> Self {
        let aim = |reason| move |at| Self { at, reason };
        let start =
            Position { key: subjects.iter().find_map(|it| it.outline.keys.first().copied()).unwrap_or(0), after: 0 };
        divergence(subjects)
            .map(aim(Reason::Divergence))
            .or_else(|| subjects.into_iter().rev().find_map(stop).map(aim(Reason::Stop)))
            .or_else(|| subjects.into_iter().find_map(race).map(aim(Reason::Race)))
            .unwrap_or(aim(Reason::Start)(start))
    }

    /// Whether the rows hold the place, and the other ends of its messages in both runs.
    pub fn is_shown_by(&self, rows: &[Row], subjects: [&Subject<'_>; 2]) -> bool {
        let partners = subjects.into_iter().filter_map(|subject| subject.partner(self.at));
        partners.chain([self.at]).all(|position| spot(rows, position).is_some())
    }

    pub fn focus_in(&self, rows: &[Row]) -> Focus {
        Focus { spot: spot(rows, self.at).unwrap_or(Spot { row: 0, index: 0 }), reason: self.reason }
    }
}

pub(super) fn spot(rows: &[Row], position: Position) -> Option<Spot> {
    let row = rows.iter().position(|row| row.key == position.key && row.positions.contains(&position.after))?;
    Some(Spot { row, index: position.after - rows[row].positions.start })
}

fn divergence(subjects: [&Subject<'_>; 2]) -> Option<Position> {
    if subjects.iter().any(|subject| subject.analyzed.run.jobs.is_empty()) {
        return earliest_difference(subjects);
    }
    let comparison = Comparison::of(subjects.map(|it| &it.analyzed), subjects.map(|it| &it.outline))?;
    let fork = comparison.roots[0].fork;
    subjects.into_iter().zip(fork.vertices).find_map(|(subject, vertex)| Some(subject.position(vertex?)))
}

/// Without traces, logical time is all that tells which difference comes first.
fn earliest_difference(subjects: [&Subject<'_>; 2]) -> Option<Position> {
    let [own, theirs] = subjects.map(|subject| &subject.analyzed.graph.vertices);
    let times = subjects.map(|subject| subject.analyzed.graph.logical_times());
    let pairs = subjects[0].outline.pairs(&subjects[1].outline);
    let forks = pairs.iter().flat_map(|pair| {
        let shared = pair.first_difference(|a, b| own[a].identity == theirs[b].identity);
        (0..2).filter_map(move |side| Some((side, pair.compared(side).nth(shared?)?)))
    });
    let (side, vertex) = forks.min_by_key(|&(side, vertex)| times[side][vertex])?;
    Some(subjects[side].position(VertexId::new(vertex)))
}

/// Ranks that wait in a collective or in MPI_Finalize mostly wait for one that is stuck elsewhere.
fn stop(subject: &Subject<'_>) -> Option<Position> {
    let process = |lane: &Lane| subject.analyzed.process(lane.job, lane.rank);
    let is_bystander = |lane: &Lane| {
        let operation = subject.blocked_call(lane).map(|call| process(lane).operation(call));
        matches!(operation, Some(Operation::Collective { .. } | Operation::Finalize))
    };
    let stopped = subject.keyed_lanes().filter(|(_, lane)| subject.process(lane).is_some_and(|it| !it.has_finished()));
    let (key, lane) = stopped.min_by_key(|(_, lane)| is_bystander(lane))?;
    Some(Position { key, after: lane.vertices.len() - usize::from(subject.blocked_call(lane).is_none()) })
}

/// The earliest of the most suspicious races.
fn race(subject: &Subject<'_>) -> Option<Position> {
    let analyzed = &subject.analyzed;
    let on_lanes = subject.keyed_lanes().filter(|(_, lane)| subject.process(lane).is_some()).flat_map(|(key, lane)| {
        let process = analyzed.process(lane.job, lane.rank);
        let races = analyzed.races[lane.job.index()][lane.rank.index()].iter();
        races.filter(move |race| process[race.call].thread == lane.thread).map(move |race| (key, lane, race))
    });
    let merit = |&(_, _, race): &(u64, &Lane, &Race)| (Reverse(race.contrast.weight()), race.call);
    let (key, lane, race) = on_lanes.min_by_key(merit)?;
    let process = analyzed.process(lane.job, lane.rank);
    let answered = race.receive.and_then(|receive| process[receive].span.end).unwrap_or(race.call).max(race.call);
    let before = analyzed.graph.vertices[lane.vertices.clone()].partition_point(|vertex| vertex.event < answered);
    Some(Position { key, after: before.min(lane.vertices.len() - 1) })
}
