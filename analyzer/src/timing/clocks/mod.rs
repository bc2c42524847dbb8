//! Puts all ranks on one clock, on which no message arrives before it was sent.
//!
//! The ranks of a host share a clock, unless their headers or their messages show otherwise. Hosts
//! start from the guess that they left MPI_Init together. Then each clock gets the least offset and
//! drift that the messages demand, and where no straight line will do, a rank's clock jumps ahead.

mod bounds;
mod catch_up;
mod fit;
mod orders;

use super::causes::Causes;
use super::timeline::{Fit, Line, Timeline};
use super::{Clock, Time};
use crate::matching::{Job, Process};
use orders::Orders;
use rayon::prelude::*;

/// Two ranks of a host have one clock if its distance from the calendar differs by less than this:
/// more than the scheduler puts between two readings, and less than a time namespace's offset.
const SAME_EPOCH: i128 = 200_000_000;

pub fn align(job: &Job) -> Timeline {
    let (mut timeline, mut clock_of) = first_guess(job);
    let present: Vec<&Process> = job.processes.iter().filter(|it| timeline.start_of(it).is_some()).collect();
    let mut clocks = vec![Clock::default(); job.processes.len()];
    let Some(&reference) = present.first() else { return Timeline { clocks, ..timeline } };
    let is_trusted = |process: &Process| {
        timeline.start_of(process).is_some() && process.uncertain_from.is_none() && !process.threads_share_a_channel()
    };
    let trusted: Vec<bool> = job.processes.par_iter().map(is_trusted).collect();

    let orders = Orders { causes: Causes::of(job, &timeline), trusted: &trusted };
    let mut discordant = vec![false; job.processes.len()];
    for rank in orders.violated(|sender, receiver| clock_of[sender.index()] == clock_of[receiver.index()]) {
        discordant[clock_of[rank.index()]] = true;
    }
    for (rank, clock) in clock_of.iter_mut().enumerate().filter(|(_, clock)| discordant[**clock]) {
        *clock = rank;
    }

    let clock = |process: &Process| clock_of[process.rank().index()];
    let mut lines = vec![Line { uncertainty: Some(0.0), ..Line::default() }; job.processes.len()];
    let is_one_clock = present.iter().all(|process| clock(process) == clock(reference));
    if !is_one_clock {
        let zero = timeline.start_of(reference).unwrap_or(0) as f64;
        lines = fit::lines(&bounds::collect(&orders, &clock_of, zero), clock(reference));
        let origin = |process: &&Process| lines[clock(process)].apply(timeline.on(process).shift as f64 - zero);
        let first = present.iter().map(origin).fold(f64::INFINITY, f64::min).floor();
        for process in &present {
            timeline.ranks[process.rank().index()].fit = Some(Fit { line: lines[clock(process)], zero, first });
        }
    }

    let recorded = Timeline::as_recorded(job);
    let start = |timeline: &Timeline, process| i128::from(timeline.start_of(process).unwrap_or(0));
    let origin = |process: &Process| i128::from(process.trace.header.monotonic_origin);
    let ahead = |process| origin(process) + start(&recorded, process) - start(&timeline, process);
    for &process in &present {
        let line = &lines[clock(process)];
        clocks[process.rank().index()] = Clock {
            offset: (ahead(process) - ahead(reference)) as f64 / 1e9,
            drift: 1.0 / (1.0 + line.slope) - 1.0,
            uncertainty: line.uncertainty.map(|nanos| Time(nanos.round() as u64)),
        };
    }
    if !is_one_clock {
        let longest_jump = catch_up::remove_violations(job, &mut timeline, &trusted);
        for clock in present[1..].iter().map(|process| process.rank().index()) {
            clocks[clock].uncertainty = clocks[clock].uncertainty.map(|bound| bound.max(longest_jump));
        }
    }
    Timeline { clocks, ..timeline }
}

/// The timeline that the headers alone give, and the clock that each rank reads, named by one of those that share it.
pub fn first_guess(job: &Job) -> (Timeline, Vec<usize>) {
    let mut timeline = Timeline::as_recorded(job);
    let host = |process: &Process| process.trace.header.host.clone();
    let origin = |process: &Process| i128::from(process.trace.header.monotonic_origin);
    let epoch = |process: &Process| i128::from(process.trace.header.realtime_origin) - origin(process);
    let mut present: Vec<&Process> = job.processes.iter().filter(|it| timeline.start_of(it).is_some()).collect();
    present.sort_by_cached_key(|process| (host(process), epoch(process)));
    let (mut clock_of, mut shifts): (Vec<usize>, _) = ((0..job.processes.len()).collect(), Vec::new());
    for neighbours in present.chunk_by(|a, b| host(a) == host(b)) {
        let mut own = Vec::new();
        for sharers in neighbours.chunk_by(|a, b| epoch(b) - epoch(a) < SAME_EPOCH) {
            sharers.iter().for_each(|it| clock_of[it.rank().index()] = sharers[0].rank().index());
            own.extend(sharers.iter().map(|&process| (process, origin(process) + epoch(sharers[0]))));
        }
        let start = |&(process, shift): &(&Process, i128)| shift + i128::from(timeline.start_of(process).unwrap_or(0));
        let median = *own.iter().map(start).collect::<Vec<_>>().select_nth_unstable(own.len() / 2).1;
        shifts.extend(own.into_iter().map(|(process, shift)| (process.rank(), shift - median)));
    }
    let first = shifts.iter().map(|&(_, shift)| shift).min().unwrap_or(0);
    for (rank, shift) in shifts {
        timeline.ranks[rank.index()].shift = (shift - first).min(u64::MAX.into()) as u64;
    }
    (timeline, clock_of)
}
