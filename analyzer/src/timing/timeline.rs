//! The times of a job's records on one clock. The traces stay as they were read; each time is corrected when asked for.

use super::Clock;
use crate::EventId;
use crate::matching::{Job, Process};
use racetrace_trace::{Nanos, Operation, Repeats, TimedMark};

/// A time on one rank, with a number that orders equal times: 2e for the entry to event e, 2e + 1 for its exit.
pub(super) type Timestamp = (u64, u64);

/// Times count from the job's first entry to MPI_Init. A rank that never left MPI_Init keeps its own.
pub struct Timeline {
    pub(super) ranks: Vec<Correction>,
    /// By rank, how far its clock was off. Empty until the clocks are aligned.
    pub(super) clocks: Vec<Clock>,
}

/// What is done to the times of one rank, in the order of the fields.
#[derive(Clone, Default)]
pub(super) struct Correction {
    pub shift: u64,
    pub fit: Option<Fit>,
    /// From each moment on, how far the clock has been set ahead in all.
    pub jumps: Vec<(Timestamp, u64)>,
    pub cutoff: Cutoff,
}

/// The correction of one clock by a straight line, in nanoseconds.
#[derive(Clone, Copy, Default)]
pub(super) struct Line {
    pub offset: f64,
    pub slope: f64,
    pub uncertainty: Option<f64>,
}

#[derive(Clone, Copy)]
pub(super) struct Fit {
    pub line: Line,
    /// The line takes times that count from here.
    pub zero: f64,
    /// What it makes of the job's first entry to MPI_Init.
    pub first: f64,
}

/// How the time of a rank ends that was cut off by the end of its job.
#[derive(Clone, Default)]
pub(super) struct Cutoff {
    /// The calls that never returned, which last until `end`.
    pub blocked: Vec<EventId>,
    pub end: u64,
    /// Whether the rank is known to have lived until `end`, though it wrote nothing.
    pub was_alive: bool,
    /// Its last loop of polls is waiting, whatever it does between them, since no rank does anything else.
    pub polls_in_vain: bool,
}

impl Line {
    pub fn apply(&self, time: f64) -> f64 {
        time + self.offset + self.slope * time
    }
}

impl Correction {
    #[inline(always)]
    pub fn apply(&self, (time, order): Timestamp) -> u64 {
        let time = time.saturating_add(self.shift);
        self.fit.as_ref().map_or(time, |fit| self.fitted(fit, (time, order)))
    }

    /// Kept apart, so that a job with one clock pays only for the shift.
    #[inline(never)]
    fn fitted(&self, &Fit { line, zero, first }: &Fit, (time, order): Timestamp) -> u64 {
        after_jumps(&self.jumps, ((line.apply(time as f64 - zero) - first).round() as u64, order))
    }
}

pub(super) fn after_jumps(jumps: &[(Timestamp, u64)], moment: Timestamp) -> u64 {
    let made = &jumps[..jumps.partition_point(|&(from, _)| from <= moment)];
    moment.0.saturating_add(made.last().map_or(0, |&(_, total)| total))
}

impl Timeline {
    #[inline]
    pub(super) fn on(&self, process: &Process) -> &Correction {
        &self.ranks[process.rank().index()]
    }

    #[inline(always)]
    pub fn entry(&self, process: &Process, event: EventId) -> Nanos {
        Nanos(self.on(process).apply((process[event].entry.0, 2 * event.index() as u64)))
    }

    /// A call that the end of its job cut off lasts until then.
    #[inline(always)]
    pub fn exit(&self, process: &Process, event: EventId) -> Nanos {
        let own = self.on(process);
        if process.outcome(event).is_none() && own.cutoff.blocked.contains(&event) {
            return Nanos(own.cutoff.end);
        }
        Nanos(own.apply((process[event].exit.0, 2 * event.index() as u64 + 1)))
    }

    pub fn mark(&self, process: &Process, mark: &TimedMark) -> Nanos {
        Nanos(self.on(process).apply((mark.time.0, 2 * u64::from(mark.events_before))))
    }

    pub(super) fn end_of_repeats(&self, process: &Process, (after, repeats): &(u32, Repeats)) -> Nanos {
        Nanos(self.on(process).apply((repeats.end.0, 2 * u64::from(*after) + 1)))
    }

    /// When the rank left MPI_Init.
    pub(super) fn start_of(&self, process: &Process) -> Option<u64> {
        let first = process.events().next().filter(|&first| process.outcome(first).is_some())?;
        let is_init = *process.operation(first) == Operation::Init;
        Some(if is_init { self.exit(process, first).0 } else { self.entry(process, first).0 })
    }

    /// The last moment at which the rank is known to have lived.
    pub fn end_of(&self, process: &Process) -> Nanos {
        let (trace, cutoff) = (&process.trace, &self.on(process).cutoff);
        let exits = process.events().map(|event| self.exit(process, event));
        let marks = trace.marks.iter().map(|mark| self.mark(process, mark));
        let polls = trace.repeats.iter().map(|repeats| self.end_of_repeats(process, repeats));
        exits.chain(marks).chain(polls).chain(cutoff.was_alive.then_some(Nanos(cutoff.end))).max().unwrap_or_default()
    }

    pub fn end(&self, job: &Job) -> Nanos {
        job.processes.iter().map(|it| self.end_of(it).max(Nanos(self.on(it).cutoff.end))).max().unwrap_or_default()
    }

    /// Each rank's times as it recorded them.
    pub(super) fn as_recorded(job: &Job) -> Self {
        Self { ranks: vec![Correction::default(); job.processes.len()], clocks: Vec::new() }
    }
}
