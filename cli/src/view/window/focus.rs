//! Finds the one place in two runs that a window must show.

use super::keyed_run::{KeyedRun, Position};
use super::{CallLabel, Focus, Reason, Row, Spot};
use racetrace_analyzer::VertexId;
use racetrace_analyzer::compare::divergence::ForkSite;
use racetrace_analyzer::detect::races::Race;
use racetrace_analyzer::graph::Lane;
use racetrace_trace::Operation;
use std::cmp::Reverse;
use std::rc::Rc;

pub(super) struct FocalPoint {
    pub at: Position,
    pub reason: Reason,
    /// The call whose answer matters there.
    pub choice: Option<Rc<CallLabel>>,
}

impl FocalPoint {
    /// `fork` is where the analysis found that the runs first differ.
    pub fn of(pair: [&KeyedRun<'_>; 2], fork: Option<&ForkSite>) -> Self {
        let point = |reason, choice| move |at| Self { at, reason, choice };
        let choice =
            fork.and_then(|it| it.choice.clone()).map(|(function, place)| Rc::new(CallLabel { function, place }));
        let start =
            Position { key: pair.iter().find_map(|it| it.outline.keys.first().copied()).unwrap_or(0), after: 0 };
        first_difference(pair, fork.map(|it| it.vertices))
            .map(point(Reason::Divergence, choice))
            .or_else(|| pair.into_iter().rev().find_map(stop).map(point(Reason::Stop, None)))
            .or_else(|| pair.into_iter().find_map(race).map(|(at, call)| point(Reason::Race, Some(call))(at)))
            .unwrap_or(point(Reason::Start, None)(start))
    }

    /// Whether the rows hold the place, and the other ends of its messages in both runs.
    pub fn is_shown_by(&self, rows: &[Row], pair: [&KeyedRun<'_>; 2]) -> bool {
        let partners = pair.into_iter().filter_map(|run| run.partner(self.at));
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

fn first_difference(pair: [&KeyedRun<'_>; 2], divergence: Option<[Option<VertexId>; 2]>) -> Option<Position> {
    if pair.iter().any(|run| !run.analyzed.run.folder.provenance.has_calls()) {
        return earliest_difference(pair);
    }
    pair.into_iter().zip(divergence?).find_map(|(run, vertex)| Some(run.position(vertex?)))
}

/// Without traces, logical time is all that tells which difference comes first.
fn earliest_difference(pair: [&KeyedRun<'_>; 2]) -> Option<Position> {
    let [own, theirs] = pair.map(|run| &run.analyzed.graph.vertices);
    let times = pair.map(|run| run.analyzed.graph.logical_times());
    let lanes = pair[0].outline.pairs(&pair[1].outline);
    let forks = lanes.iter().flat_map(|lanes| {
        let shared = lanes.first_difference(|a, b| own[a].identity == theirs[b].identity);
        (0..2).filter_map(move |side| Some((side, lanes.compared(side).nth(shared?)?)))
    });
    let (side, vertex) = forks.min_by_key(|&(side, vertex)| times[side][vertex])?;
    Some(pair[side].position(VertexId::new(vertex)))
}

/// Ranks that wait in a collective or in MPI_Finalize mostly wait for one that is stuck elsewhere.
fn stop(run: &KeyedRun<'_>) -> Option<Position> {
    let process = |lane: &Lane| run.analyzed.process(lane.job, lane.rank);
    let is_bystander = |lane: &Lane| {
        let operation = run.blocked_call(lane).map(|call| process(lane).operation(call));
        matches!(operation, Some(Operation::Collective { .. } | Operation::Finalize))
    };
    let stopped = run.keyed_lanes().filter(|(_, lane)| run.process(lane).is_some_and(|it| !it.has_finished()));
    let (key, lane) = stopped.min_by_key(|(_, lane)| is_bystander(lane))?;
    let is_on_a_vertex = run.blocked_call(lane).is_none_or(|call| run.ends_with(lane, call));
    Some(Position { key, after: lane.vertices.len() - usize::from(is_on_a_vertex) })
}

/// The earliest of the most suspicious races.
fn race(run: &KeyedRun<'_>) -> Option<(Position, Rc<CallLabel>)> {
    let analyzed = run.analyzed;
    let on_lanes = run.keyed_lanes().filter(|(_, lane)| run.process(lane).is_some()).flat_map(|(key, lane)| {
        let process = analyzed.process(lane.job, lane.rank);
        let races = analyzed.races[lane.job.index()][lane.rank.index()].iter();
        races.filter(move |race| process[race.call].thread == lane.thread).map(move |race| (key, lane, race))
    });
    let merit = |&(_, _, race): &(u64, &Lane, &Race)| (Reverse(race.contrast.weight()), race.call);
    let (key, lane, race) = on_lanes.min_by_key(merit)?;
    let process = analyzed.process(lane.job, lane.rank);
    let answered = race.receive.and_then(|receive| process[receive].span.end).unwrap_or(race.call).max(race.call);
    let before = analyzed.graph.vertices[lane.vertices.clone()].partition_point(|vertex| vertex.event < answered);
    Some((Position { key, after: before.min(lane.vertices.len() - 1) }, run.call(process.stack(race.call))))
}
