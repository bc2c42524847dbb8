//! Whether a run that was ended had stopped moving, and whether its traces show that it never would have moved again.

use crate::detect::hangs::{Blocked, Hang, Stop};
use crate::matching::{Job, Process, Run};
use racetrace_trace::{Nanos, Rank};
use rustc_hash::FxHashSet;

/// Ending a job can catch its ranks in calls that were about to return. No such call lasts this long.
const PASSING_WAIT: Nanos = Nanos(200_000_000);
/// A job has stalled when it has been silent for longer than this, and for twice its longest earlier silence.
const LEAST_STALL: Nanos = Nanos(1_000_000_000);

/// A blocked call of a deadlock: of a rank in its cycle, if it has one.
pub(super) fn deadlocked<'a>(run: &Run, hangs: &'a [Hang]) -> Option<&'a Stop> {
    // A trace that could not be written to its end shows a call in progress that may have returned.
    let mut sound = hangs.iter().filter(|_| run.faults.is_empty());
    sound.find_map(|hang| {
        let stuck = stuck_ranks(&run[hang.job], hang, run.end());
        let blocked = hang.blocked.iter().map(|it| &it.at).filter(|at| stuck.contains(&at.rank));
        blocked.min_by_key(|at| (at.call == "MPI_Finalize", !hang.cycle.contains(&at.rank)))
    })
}

/// The largest set of blocked ranks that wait only for each other, or for ranks that have finished.
fn stuck_ranks(job: &Job, hang: &Hang, end: Option<Nanos>) -> FxHashSet<Rank> {
    let has_waited = |process: &Process| end.is_none_or(|end| end.since(last_activity(process)) > PASSING_WAIT);
    let mut waiting: Vec<&[Blocked]> = hang.blocked.chunk_by(|a, b| a.at.rank == b.at.rank).collect();
    waiting.retain(|threads| {
        let process = &job[threads[0].at.rank];
        let is_blocked = |it: &Blocked| it.needs_others && (!it.is_polling || only_spins(process));
        threads.len() == process.threads as usize && threads.iter().all(is_blocked) && has_waited(process)
    });
    loop {
        let stuck: FxHashSet<Rank> = waiting.iter().map(|threads| threads[0].at.rank).collect();
        let is_stopped =
            |rank: &Rank| stuck.contains(rank) || job.processes.get(rank.index()).is_some_and(Process::has_finished);
        let all_stopped = job.processes.iter().all(|process| is_stopped(&process.rank()));
        let is_hopeless = |it: &Blocked| all_stopped || it.lists_all_awaited() && it.waits_for.iter().all(is_stopped);
        waiting.retain(|threads| threads.iter().all(is_hopeless));
        if waiting.len() == stuck.len() {
            return stuck;
        }
    }
}

/// Whether the rank has spent most of its time polling since it last did anything else. A loop that
/// computes between its polls may end by itself.
fn only_spins(process: &Process) -> bool {
    let Some((_, repeats)) = process.trace.repeats.last() else { return false };
    let polling = repeats.end.since(last_progress(process));
    polling > Nanos(0) && repeats.inside.0.saturating_add(repeats.spinning.0) >= polling.0 / 2
}

pub(super) fn has_stalled(run: &Run) -> bool {
    let Some(end) = run.end() else { return true };
    let mut times: Vec<Nanos> = run
        .processes()
        .flat_map(|it| it.events().filter(|&event| !it.has_failed(event)).map(|event| on_calendar(it, it[event].exit)))
        .collect();
    times.sort_unstable();
    let longest_silence = times.windows(2).map(|pair| pair[1].since(pair[0])).max().unwrap_or_default();
    times.last().is_none_or(|&last| end.since(last) > LEAST_STALL.max(Nanos(longest_silence.0.saturating_mul(2))))
}

/// By the calendar, when the rank last entered or left a call other than a poll that failed.
pub(super) fn last_activity(process: &Process) -> Nanos {
    on_calendar(process, last_progress(process))
}

fn last_progress(process: &Process) -> Nanos {
    let calls = process.events().filter(|&event| !process.has_failed(event));
    calls.map(|event| process[event].exit).max().unwrap_or_default()
}

fn on_calendar(process: &Process, time: Nanos) -> Nanos {
    Nanos(process.trace.header.realtime_origin.saturating_add(time.0))
}
