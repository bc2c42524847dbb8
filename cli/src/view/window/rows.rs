//! Chooses a window's lanes, and the stretch of each.

use super::Row;
use super::focus::FocalPoint;
use super::keyed_run::{KeyedRun, Position};
use super::steps::is_meeting;
use std::ops::Range;

/// Runs no larger than this are shown whole.
const WHOLE_EVENTS: usize = 4000;
const WHOLE_LANES: usize = 32;
/// What is shown of larger ones. The events are shared evenly between the lanes.
const NEAR_EVENTS: usize = 1600;
const NEAR_LANES: usize = 16;

pub(super) fn around(point: &FocalPoint, pair: [&KeyedRun<'_>; 2]) -> Vec<Row> {
    let extra = pair[1].outline.keys.iter().filter(|&&key| pair[0].lane(key).is_none());
    let keys: Vec<u64> = pair[0].outline.keys.iter().chain(extra).copied().collect();
    let row = |key: u64, positions: Range<usize>| {
        let lane = pair.iter().find_map(|run| run.lane(key))?;
        Some(Row { key, job: lane.job, rank: lane.rank, thread: lane.thread, positions })
    };
    let length = |key| pair.iter().filter_map(|it| it.lane(key)).map(|lane| lane.vertices.len()).max().unwrap_or(0);
    let is_small = pair.iter().all(|run| run.analyzed.graph.vertices.len() <= WHOLE_EVENTS);
    let mut rows: Vec<Row> = if is_small && keys.len() <= WHOLE_LANES {
        // With room to spare, for other runs that are somewhat longer.
        keys.iter().filter_map(|&key| row(key, 0..2 * length(key) + 64)).collect()
    } else {
        let lanes = if keys.len() <= WHOLE_LANES { keys.len() } else { NEAR_LANES };
        let reach = NEAR_EVENTS / lanes;
        let stretch = |anchor: Position| {
            let start = anchor.after.saturating_sub(reach / 3).min(length(anchor.key).saturating_sub(reach - 1));
            row(anchor.key, start..start + reach)
        };
        anchors(point.at, pair, &keys, lanes, reach).into_iter().filter_map(stretch).collect()
    };
    rows.sort_by_key(|row| (row.job, row.rank, row.thread));
    rows
}

/// A position on each of the lanes that are nearest to the centre by way of messages.
fn anchors(centre: Position, pair: [&KeyedRun<'_>; 2], keys: &[u64], lanes: usize, reach: usize) -> Vec<Position> {
    let mut anchors = vec![centre];
    let is_new = |anchors: &[Position], key| anchors.len() < lanes && anchors.iter().all(|anchor| anchor.key != key);
    let mut visited = 0;
    while let Some(&Position { key, after }) = anchors.get(visited) {
        visited += 1;
        let outwards = (0..reach / 3).flat_map(|distance| [Some(after + distance), after.checked_sub(distance + 1)]);
        for position in outwards.flatten().map(|after| Position { key, after }) {
            for partner in pair.iter().filter_map(|run| run.partner(position)) {
                anchors.extend(is_new(&anchors, partner.key).then_some(partner));
            }
        }
    }
    // No message leads to the other lanes, so they are lined up by their collectives.
    let meetings = |key: u64| {
        let vertices =
            pair.into_iter().find_map(|it| Some(&it.analyzed.graph.vertices[it.lane(key)?.vertices.clone()]));
        vertices.into_iter().flatten().enumerate().filter(|(_, vertex)| is_meeting(vertex)).map(|(after, _)| after)
    };
    let passed = meetings(centre.key).take_while(|&after| after <= centre.after).count();
    for &key in keys {
        if is_new(&anchors, key) {
            anchors.push(Position { key, after: meetings(key).take(passed).last().unwrap_or(0) });
        }
    }
    anchors
}
