//! Puts all ranks on one clock, on which no message arrives before it was sent.
//!
//! The ranks of a host share a clock, unless their headers or their messages show otherwise. Hosts
//! start from the guess that they left MPI_Init together. Then each clock gets the least offset and
//! drift that the messages demand, and where no straight line will do, a rank's clock jumps ahead.

mod bounds;
mod catch_up;
mod fit;

use super::causes::{Cause, Causes};
use super::{Clock, Time};
use crate::EventId;
use crate::matching::{Job, Process};
use fit::Line;
use racetrace_trace::Operation;
use rayon::prelude::*;

/// Two ranks of a host have one clock if its distance from the calendar differs by less than this:
/// more than the scheduler puts between two readings, and less than a time namespace's offset.
const SAME_EPOCH: i128 = 200_000_000;

/// A time on one rank, with a number that orders equal times: 2e for the entry to event e, 2e + 1 for its exit.
type Moment = (u64, u64);

/// Rewrites the times in the job's traces as nanoseconds since the first entry to MPI_Init, and
/// gives each rank's clock. A rank that never left MPI_Init keeps its times.
pub fn align_clocks(job: &mut Job) -> Vec<Clock> {
    let present: Vec<usize> =
        (0..job.processes.len()).filter(|&rank| start_of(&job.processes[rank]).is_some()).collect();
    let mut clocks = vec![Clock::default(); job.processes.len()];
    let Some(&reference) = present.first() else { return clocks };
    let start = |job: &Job, rank: usize| i128::from(start_of(&job.processes[rank]).unwrap_or(0));
    let monotonic = |rank: usize| i128::from(job.processes[rank].trace.header.monotonic_origin) + start(job, rank);
    let monotonic_starts: Vec<i128> = (0..job.processes.len()).map(monotonic).collect();

    let (mut clock_of, shifts) = first_guess(job, &present);
    retime(job, |rank, (time, _)| time.saturating_add(shifts[rank]));
    let is_trusted = |process: &Process| {
        start_of(process).is_some() && process.uncertain_from.is_none() && !process.threads_share_a_channel()
    };
    let trusted: Vec<bool> = job.processes.par_iter().map(is_trusted).collect();

    let orders = Orders { causes: Causes::of(job), trusted: &trusted };
    let mut discordant = vec![false; job.processes.len()];
    for rank in orders.violated(|sender, receiver| clock_of[sender] == clock_of[receiver]) {
        discordant[clock_of[rank]] = true;
    }
    for (rank, clock) in clock_of.iter_mut().enumerate().filter(|(_, clock)| discordant[**clock]) {
        *clock = rank;
    }

    let mut lines = vec![Line { uncertainty: Some(0.0), ..Line::default() }; job.processes.len()];
    let is_one_clock = present.iter().all(|&rank| clock_of[rank] == clock_of[reference]);
    if !is_one_clock {
        let zero = start(job, reference) as f64;
        lines = fit::lines(&bounds::collect(&orders, &clock_of, zero), clock_of[reference]);
        let origin = |&rank: &usize| lines[clock_of[rank]].apply(shifts[rank] as f64 - zero);
        let first = present.iter().map(origin).fold(f64::INFINITY, f64::min).floor();
        retime(job, |rank, (time, _)| (lines[clock_of[rank]].apply(time as f64 - zero) - first).round() as u64);
    }

    let ahead = |rank: usize| monotonic_starts[rank] - start(job, rank);
    for &rank in &present {
        let line = &lines[clock_of[rank]];
        clocks[rank] = Clock {
            offset: (ahead(rank) - ahead(reference)) as f64 / 1e9,
            drift: 1.0 / (1.0 + line.slope) - 1.0,
            uncertainty: line.uncertainty.map(|nanos| Time(nanos.round() as u64)),
        };
    }
    if !is_one_clock {
        let longest_jump = catch_up::remove_violations(job, &trusted);
        for &rank in present.iter().filter(|&&rank| rank != reference) {
            clocks[rank].uncertainty = clocks[rank].uncertainty.map(|bound| bound.max(longest_jump));
        }
    }
    clocks
}

/// When the rank left MPI_Init.
pub fn start_of(process: &Process) -> Option<u64> {
    let first = process.events().next()?;
    let is_init = *process.operation(first) == Operation::Init;
    process.outcome(first).map(|_| if is_init { process[first].exit.0 } else { process[first].entry.0 })
}

/// For each rank: the clock that it reads, named by one of the ranks that share it, and what to add to its times.
fn first_guess(job: &Job, present: &[usize]) -> (Vec<usize>, Vec<u64>) {
    let header = |rank: usize| &job.processes[rank].trace.header;
    let epoch = |rank: usize| i128::from(header(rank).realtime_origin) - i128::from(header(rank).monotonic_origin);
    let mut sorted = present.to_vec();
    sorted.sort_by_key(|&rank| (&header(rank).host, epoch(rank)));
    let (mut clock_of, mut shifts): (Vec<usize>, _) =
        ((0..job.processes.len()).collect(), vec![0; job.processes.len()]);
    for host in sorted.chunk_by(|&a, &b| header(a).host == header(b).host) {
        for clock in host.chunk_by(|&a, &b| epoch(b) - epoch(a) < SAME_EPOCH) {
            for &rank in clock {
                (clock_of[rank], shifts[rank]) =
                    (clock[0], i128::from(header(rank).monotonic_origin) + epoch(clock[0]));
            }
        }
        let start = |&rank: &usize| shifts[rank] + i128::from(start_of(&job.processes[rank]).unwrap_or(0));
        let median = *host.iter().map(start).collect::<Vec<_>>().select_nth_unstable(host.len() / 2).1;
        host.iter().for_each(|&rank| shifts[rank] -= median);
    }
    let first = present.iter().map(|&rank| shifts[rank]).min().unwrap_or(0);
    (clock_of, shifts.iter().map(|shift| (shift - first).clamp(0, u64::MAX.into()) as u64).collect())
}

/// `corrected` takes a rank and must keep the order of its moments.
fn retime(job: &mut Job, corrected: impl Fn(usize, Moment) -> u64 + Sync) {
    let present = job.processes.par_iter_mut().enumerate().filter(|(_, process)| start_of(process).is_some());
    present.for_each(|(rank, process)| {
        let trace = &mut process.trace;
        for (event, position) in trace.events.iter_mut().zip(0..) {
            event.entry.0 = corrected(rank, (event.entry.0, 2 * position));
            event.exit.0 = corrected(rank, (event.exit.0, 2 * position + 1));
        }
        for (after, repeats) in &mut trace.repeats {
            repeats.end.0 = corrected(rank, (repeats.end.0, 2 * u64::from(*after) + 1));
        }
        for mark in &mut trace.marks {
            mark.time.0 = corrected(rank, (mark.time.0, 2 * u64::from(mark.events_before)));
        }
    });
}

/// The entries that certainly came before each call's exit.
struct Orders<'a> {
    causes: Causes<'a>,
    /// By rank, whether its messages are certainly paired rightly.
    trusted: &'a [bool],
}

impl<'a> Orders<'a> {
    fn before_exit(&self, process: &'a Process, event: EventId) -> impl Iterator<Item = Cause<'a>> {
        let trusts = |rank: racetrace_trace::Rank| self.trusted[rank.index()];
        let causes = self.causes.of_call(process, event);
        causes.filter(move |cause| cause.is_binding && trusts(process.rank()) && trusts(cause.entry.rank))
    }

    /// The ranks that seem to get a message before it was sent, among the pairs that `concerns` accepts.
    fn violated(&self, concerns: impl Fn(usize, usize) -> bool + Sync) -> Vec<usize> {
        let is_violated = |&rank: &usize| {
            let process = &self.causes.job.processes[rank];
            process.events().any(|event| {
                let is_late = |cause: &Cause| cause.entry.time > process[event].exit.0;
                self.before_exit(process, event).filter(is_late).any(|cause| concerns(cause.entry.rank.index(), rank))
            })
        };
        (0..self.trusted.len()).into_par_iter().filter(is_violated).collect()
    }
}
