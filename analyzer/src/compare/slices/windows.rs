//! Cuts by logical or wall time.

use super::cuts::{Cuts, MAX_SLICES, by_job, is_global_barrier};
use super::{SliceClock, SliceNote};
use crate::graph::{EventGraph, Lane};
use std::ops::Range;

pub(super) fn sliding(graph: &EventGraph, lanes: &[&Lane], clock: SliceClock, length: u64, stride: u64) -> Cuts {
    let (times, mut cuts) = (times(graph, clock), Cuts::default());
    let first_window = |time: u64| time.checked_sub(length).map_or(0, |early| early / stride + 1);
    let last = lanes.iter().map(|lane| times[lane.vertices.end - 1]).max().unwrap_or(0);
    cuts.count = usize::try_from(first_window(last)).unwrap_or(usize::MAX).saturating_add(1);
    if cuts.count > MAX_SLICES {
        return cuts;
    }
    for lane in lanes {
        let mut window = 0;
        while window < cuts.count as u64 {
            let vertices = within(&times, lane, window * stride, (window * stride).saturating_add(length - 1));
            if vertices.start == lane.vertices.end {
                break;
            }
            cuts.add(window as usize, vertices.clone());
            window = first_window(times[vertices.start]).max(window + 1);
        }
    }
    cuts
}

pub(super) fn counted(graph: &EventGraph, lanes: &[&Lane], count: u32) -> Cuts {
    let (times, mut cuts) = (times(graph, SliceClock::Logical), Cuts::default());
    let span = u128::from(times.iter().copied().max().unwrap_or(0)) + 1;
    cuts.count = count as usize;
    for lane in lanes {
        cuts.deal(lane.vertices.clone(), |vertex| {
            let slice = (u128::from(times[vertex]) * u128::from(count) / span) as usize;
            slice..slice + 1
        });
    }
    cuts
}

pub(super) fn before_barriers(graph: &EventGraph, lanes: &[&Lane], clock: SliceClock, length: u64) -> Cuts {
    let (times, mut cuts) = (times(graph, clock), Cuts::default());
    for job in by_job(lanes) {
        let first = cuts.count;
        for lane in job.flatten() {
            let barriers = lane.vertices.clone().filter(|&vertex| is_global_barrier(&graph.vertices[vertex]));
            for (barrier, slice) in barriers.zip(first..) {
                let start = within(&times, lane, times[barrier].saturating_sub(length), times[barrier]).start;
                cuts.add(slice, start..barrier + 1);
            }
        }
    }
    if cuts.count == 0 { Cuts::none(SliceNote::NoBarrierForWindows) } else { cuts }
}

/// The lane's vertices from one time to another, both included.
fn within(times: &[u64], lane: &Lane, from: u64, to: u64) -> Range<usize> {
    let (own, start) = (&times[lane.vertices.clone()], lane.vertices.start);
    start + own.partition_point(|&time| time < from)..start + own.partition_point(|&time| time <= to)
}

/// By vertex. They never fall along a lane, and each job's follow those of the job before.
/// Wall time starts where a rank leaves MPI_Init, which ranks do almost together.
fn times(graph: &EventGraph, clock: SliceClock) -> Vec<u64> {
    let mut times: Vec<u64> = match clock {
        SliceClock::Logical => graph.logical_times().into_iter().map(u64::from).collect(),
        SliceClock::Wall => graph.vertices.iter().map(|vertex| vertex.time.0).collect(),
    };
    let mut next_job = 0_u64;
    for job in graph.lanes.chunk_by(|a, b| a.job == b.job) {
        let job_start = next_job;
        for rank in job.chunk_by(|a, b| a.rank == b.rank) {
            let origin = if clock == SliceClock::Wall { times[rank[0].vertices.start] } else { 0 };
            for lane in rank {
                let mut latest = job_start;
                for time in &mut times[lane.vertices.clone()] {
                    latest = latest.max(job_start.saturating_add(time.saturating_sub(origin)));
                    *time = latest;
                }
                next_job = next_job.max(latest.saturating_add(1));
            }
        }
    }
    times
}
