//! The time between the last records of a job that never finished and the end of its run.
//!
//! A blocked rank writes nothing, so the traces alone would make a long hang look like a short run.

use super::Category;
use super::timeline::{Cutoff, Timeline};
use crate::EventId;
use crate::causality::awaited_by;
use crate::matching::{Job, Op, Process, Run};
use racetrace_trace::{Ending, JobId, Operation};

/// Makes the calls that never returned last until the end of the job.
pub(super) fn extend(timeline: &mut Timeline, run: &Run, number: JobId) {
    let job = &run[number];
    let cut_off: Vec<&Process> = job.processes.iter().filter(|it| was_cut_off(it)).collect();
    if cut_off.is_empty() {
        return;
    }
    let (silence, was_stopped) = tail(run, number).unwrap_or_default();
    let end = timeline.end(job).0.saturating_add(silence);
    let polls_in_vain = was_stopped && cut_off.iter().all(|it| it.blocked_calls().next() == it.events().next_back());
    for process in cut_off {
        let has_not_returned = |&call: &EventId| {
            process.outcome(call).is_none() && !matches!(process.operation(call), Operation::Abort { .. })
        };
        let blocked = process.blocked_calls().filter(has_not_returned).collect();
        timeline.ranks[process.rank().index()].cutoff = Cutoff { blocked, end, was_alive: was_stopped, polls_in_vain };
    }
}

/// The nanoseconds from a job's last record to its end, and whether it was told to end. If not, a rank
/// outside MPI may have died at any time.
fn tail(run: &Run, number: JobId) -> Option<(u64, bool)> {
    let recorded = Timeline::as_recorded(&run[number]);
    let last = |process: &Process| Some(process.start()?.saturating_add(recorded.end_of(process).0));
    let last = run[number].processes.iter().filter_map(last).max()?;
    // A trace that the recorder gave up says nothing of where its rank stopped.
    run.folder.manifest.as_ref().ok().filter(|it| it.recorder_faults.is_empty())?;
    let (end, start) = (run.end()?.0, |job: &Job| job.processes.iter().filter_map(Process::start).min());
    let next =
        run.jobs.iter().filter(|it| it.name != run[number].name).filter_map(start).filter(|&start| start >= last).min();
    let was_stopped = run.exit().is_stop() && next.is_none();
    Some((next.unwrap_or(end).min(end).saturating_sub(last), was_stopped))
}

/// What a call that never got its answer counts as.
pub(super) fn category(process: &Process, call: EventId) -> Category {
    match process.operation(call) {
        Operation::Receive { .. }
        | Operation::SendReceive { .. }
        | Operation::Probe { .. }
        | Operation::ReceiveClaimed { .. } => Category::LateSender,
        Operation::Send { .. } => Category::LateReceiver,
        Operation::Collective { .. } | Operation::Synchronise { .. } | Operation::Unmodelled => {
            Category::CollectiveWait
        }
        Operation::Io { .. } => Category::Io,
        Operation::Complete { .. } | Operation::Peek { .. } => {
            let of_op = |op| match op {
                Op::Receive(_) => (0, Category::LateSender),
                Op::Send(_) => (1, Category::LateReceiver),
                Op::Io(_) => (2, Category::Io),
                Op::Part(_) | Op::Epoch(_) => (3, Category::CollectiveWait),
                Op::Access(_) => (4, Category::Transfer),
            };
            let foremost = awaited_by(process, call).into_iter().map(of_op).min_by_key(|&(precedence, _)| precedence);
            foremost.map_or(Category::CollectiveWait, |(_, category)| category)
        }
        Operation::Init
        | Operation::Finalize
        | Operation::Abort { .. }
        | Operation::Start { .. }
        | Operation::Cancel { .. }
        | Operation::Free { .. }
        | Operation::Access { .. }
        | Operation::Ready { .. }
        | Operation::Local => Category::Transfer,
    }
}

/// Whether the rank was cut off by the end of its job. One that died by itself did so at a time that nobody noted.
pub(super) fn was_cut_off(process: &Process) -> bool {
    let has_started = process.events().next().is_some_and(|first| process.outcome(first).is_some());
    process.trace.ending == Ending::Open && process.trace.death.is_none() && has_started
}
