//! Whether a run that was ended had stopped moving, and whether its traces show that it never would have moved again.

use super::polling;
use crate::causality::awaited_by;
use crate::detect::hangs::{self, Blocked, Hang, Stop};
use crate::matching::{Job, Op, Process, Run};
use crate::store::Exit;
use crate::symbols::Symbols;
use racetrace_trace::{Nanos, Rank, SendMode};
use rustc_hash::FxHashSet;
use std::time::Duration;

/// Ending a job can catch its ranks in calls that were about to return. No such call lasts this long.
const PASSING_WAIT: Nanos = Nanos(200_000_000);
const LEAST_DEADLOCK: Duration = Duration::from_secs(2);
const SLOWEST_BYTES_PER_SECOND: u64 = 20_000_000;
/// A job has stalled when it has been silent for longer than this, and for twice its longest earlier silence.
const LEAST_STALL: Nanos = Nanos(1_000_000_000);
/// How long a launcher may outlast the order to end, or the death of a rank. Open MPI's sleeps twice for a second.
const OPEN_MPI_TEARDOWN: Nanos = Nanos(2_000_000_000);
const TEARDOWN: Nanos = Nanos(500_000_000);

/// A blocked call of a deadlock: of a rank in its cycle, if it has one. If the deadlock needs ranks that were
/// polling, it is a call of one of those, and comes with the stacks of their polls.
pub(super) fn deadlocked(run: &Run, hangs: &[Hang]) -> Option<(Stop, Vec<u64>)> {
    let (end, told_to_end) = (run.end(), told_to_end(run));
    let of_job = |hang: &Hang, with_polling: bool| {
        let job = &run[hang.job];
        let stuck = stuck_ranks(job, hang, end, |process| with_polling && polls_in_vain(process, told_to_end));
        let blocked = || hang.blocked.iter().filter(|it| stuck.contains(&it.at.rank));
        let telling = |it: &&Blocked| (!it.is_polling, it.at.call == "MPI_Finalize", !hang.cycle.contains(&it.at.rank));
        let polls = blocked().filter(|it| it.is_polling).flat_map(|it| polling::last_polls(run, &job[it.at.rank]));
        Some((blocked().min_by_key(telling)?.at.clone(), Vec::from_iter(FxHashSet::from_iter(polls))))
    };
    // A trace that could not be written to its end shows a call in progress that may have returned.
    let sound = if run.faults.is_empty() { hangs } else { &[] };
    [false, true].into_iter().find_map(|with_polling| sound.iter().find_map(|hang| of_job(hang, with_polling)))
}

/// For a run that is still going: how long its traces must stay as they are to prove that no rank can go on, if
/// they would. A send may be about to return, and a large transfer takes time.
pub fn proven_deadlock(run: &Run) -> Option<Duration> {
    let unfinished = || run.processes().filter(|process| !process.has_finished());
    let is_in_call = |it: &Process| {
        it.blocked_calls().next().is_some() && it.blocked_calls().all(|call| !it.operation(call).is_poll())
    };
    unfinished().all(is_in_call).then_some(())?;
    let hangs = hangs::find(run, &Symbols::new());
    let stuck: usize = hangs.iter().map(|hang| stuck_ranks(&run[hang.job], hang, None, |_| false).len()).sum();
    let in_transfer = |process: &Process| {
        let ops = process.blocked_calls().flat_map(|call| awaited_by(process, call));
        let size = |op| match op {
            Op::Send(send) => process.outgoing(send).bytes,
            Op::Part(part) => process.collective(part).bytes,
            Op::Receive(_) | Op::Io(_) | Op::Access(_) | Op::Epoch(_) => 0,
        };
        let detaches = process.blocked_calls().any(|call| process.function(call) == "MPI_Buffer_detach");
        let buffered = process.send_ids().filter(|&it| detaches && process.outgoing(it).mode == SendMode::Buffered);
        ops.chain(buffered.max_by_key(|&it| process.outgoing(it).bytes).map(Op::Send))
            .map(size)
            .fold(0, u64::saturating_add)
    };
    let bytes = unfinished().map(in_transfer).max()?;
    (stuck == unfinished().count()).then(|| LEAST_DEADLOCK + Duration::from_secs(bytes / SLOWEST_BYTES_PER_SECOND))
}

/// The largest set of blocked ranks that wait only for each other, or for ranks that have finished.
fn stuck_ranks(
    job: &Job,
    hang: &Hang,
    end: Option<Nanos>,
    counts_polling: impl Fn(&Process) -> bool,
) -> FxHashSet<Rank> {
    let has_waited = |process: &Process| end.is_none_or(|end| end.since(last_activity(process)) > PASSING_WAIT);
    let mut waiting: Vec<&[Blocked]> = hang.blocked.chunk_by(|a, b| a.at.rank == b.at.rank).collect();
    waiting.retain(|threads| {
        let process = &job[threads[0].at.rank];
        let is_blocked = |it: &Blocked| it.needs_others && (!it.is_polling || counts_polling(process));
        threads.len() >= threads_that_could_send(process, threads)
            && threads.iter().all(is_blocked)
            && has_waited(process)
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

/// Below `MPI_THREAD_MULTIPLE` a blocking call keeps all other threads out of MPI, and a polling loop does not.
fn threads_that_could_send(process: &Process, blocked: &[Blocked]) -> usize {
    let seen = if blocked.iter().any(|it| it.is_polling) { process.threads } else { 0 };
    process.trace.live_threads.map_or(process.threads, |live| live.max(seen)) as usize
}

/// Whether the rank polled for long, and for most of the time between its last progress and the `end`.
fn polls_in_vain(process: &Process, end: Option<Nanos>) -> bool {
    let polling = polling::last_repeat(process).since(last_progress(process));
    polling > LEAST_STALL && end.is_none_or(|end| polling.0 >= end.since(last_activity(process)).0 / 2)
}

/// By the calendar. Unless racetrace gave the order itself, it saw only the launcher's end, so this is the earliest.
fn told_to_end(run: &Run) -> Option<Nanos> {
    let teardown = match run.exit() {
        Exit::TimedOut | Exit::Interrupted => Nanos(0),
        Exit::Unobserved => return None,
        _ if run.processes().any(|process| process.trace.header.library.contains("Open MPI")) => OPEN_MPI_TEARDOWN,
        _ => TEARDOWN,
    };
    Some(run.end()?.since(teardown))
}

pub(super) fn has_stalled(run: &Run) -> bool {
    if run.folder.manifest.as_ref().is_ok_and(|it| it.standstill.is_some()) {
        return true;
    }
    let Some(end) = told_to_end(run) else { return run.exit() == Exit::TimedOut };
    let (longest_silence, last) = run.silences();
    last.is_none_or(|last| end.since(last) > LEAST_STALL.max(Nanos(longest_silence.0.saturating_mul(2))))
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
