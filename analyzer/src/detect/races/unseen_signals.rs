//! Whether two accesses may have been ordered by something that no trace holds: a flag in window memory that a rank
//! watches with its own loads, or a lock or condition variable between threads.

use crate::matching::windows::{Side, Touch};
use crate::matching::{Job, Process};
use racetrace_trace::{Operation, Rank, Synchronisation};
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::OnceLock;

pub(super) struct Signals<'a> {
    job: &'a Job,
    /// Few jobs have a race, so these are made on demand.
    times: OnceLock<Times>,
}

/// Each list is sorted.
struct Times {
    /// By origin and target, when it began to write there.
    writes: FxHashMap<(Rank, Rank), Vec<i64>>,
    /// By rank, when it made a call with which a loop watches memory, and when that was Win_sync.
    looks: Vec<[Vec<i64>; 2]>,
}

impl<'a> Signals<'a> {
    pub fn of(job: &'a Job) -> Self {
        Self { job, times: OnceLock::new() }
    }

    pub fn may_order(&self, first: &Touch, second: &Touch) -> bool {
        let (job, clock) = (self.job, &self.job.windows.clock);
        let Some((ender, end)) = first.end else { return false };
        let (from, to) = (&job[ender], &job[second.rank]);
        let between = clock.exit(from, end).saturating_sub(clock.slack)
            ..clock.entry(to, second.post(&job.processes)).saturating_add(clock.slack);
        if between.is_empty() || from.threads > 1 || to.threads > 1 {
            return !between.is_empty();
        }
        let times = self.times.get_or_init(|| Times::of(job));
        let signal = times.writes.get(&(ender, second.rank)).and_then(|writes| first_in(writes, &between));
        let synced = first_in(&times.looks[ender.index()][1], &between);
        let looks_after = |time: Option<i64>, kind: usize| {
            time.is_some_and(|time| first_in(&times.looks[second.rank.index()][kind], &(time..between.end)).is_some())
        };
        // The loop's last call may come just before the flag is set.
        looks_after(signal.and(Some(between.start)), 0) || looks_after(synced.and(Some(between.start)), 1)
    }
}

impl Times {
    fn of(job: &Job) -> Self {
        let (clock, mut writes) = (&job.windows.clock, FxHashMap::<_, Vec<i64>>::default());
        for touch in job.windows.touches.iter().filter(|touch| touch.side == Side::Target && !touch.is_read()) {
            writes
                .entry((touch.rank, touch.owner))
                .or_default()
                .push(clock.entry(&job[touch.rank], touch.post(&job.processes)));
        }
        let looks = |process: &Process| {
            [false, true].map(|only_sync| {
                let is_look = |&call: &_| match *process.operation(call) {
                    Operation::Synchronise { how: Synchronisation::Memory, .. } => true,
                    Operation::Synchronise {
                        how: Synchronisation::Flush { target, .. } | Synchronisation::Unlock(target),
                        ..
                    } => !only_sync && target.is_none_or(|target| target == process.rank()),
                    _ => !only_sync && process.has_failed(call),
                };
                let end = |call: crate::EventId| {
                    let repeats = process
                        .trace
                        .repeats_after(call.index() as u32)
                        .map_or(0, |it| it.end.since(process[call].exit).0);
                    clock.exit(process, call).saturating_add_unsigned(repeats)
                };
                itertools::sorted(process.events().filter(is_look).map(end)).collect()
            })
        };
        Self { writes, looks: job.processes.iter().map(looks).collect() }
    }
}

fn first_in(times: &[i64], range: &Range<i64>) -> Option<i64> {
    times.get(times.partition_point(|&time| time < range.start)).copied().filter(|time| range.contains(time))
}
