//! The time between the last records of a job that never finished and the end of its run.
//!
//! A blocked rank writes nothing, so the traces alone would make a long hang look like a short run.

use super::Category;
use super::clocks::start_of;
use crate::EventId;
use crate::matching::{Job, Op, Process, Run};
use crate::store::Exit;
use racetrace_trace::{Ending, JobId, Nanos, Operation, Requests};

/// How a job's time ends.
#[derive(Clone, Copy, Default)]
pub struct Tail {
    /// Nanoseconds from the job's last record to the end of the run.
    silence: u64,
    /// Whether racetrace ended the run. If not, a rank outside MPI may have died at any time.
    was_stopped: bool,
}

/// How one rank's time ends, on the aligned clock.
#[derive(Clone, Copy, Default)]
pub struct Cutoff {
    /// The rank is known to have lived until then, though it wrote nothing.
    pub alive_until: u64,
    /// Its last loop of polls is waiting, whatever it does between them, since no rank does anything else.
    pub polls_in_vain: bool,
}

impl Tail {
    /// One for each job. It reads the ranks' own times, so call it before the clocks are aligned.
    pub fn of_jobs(run: &Run) -> Vec<Self> {
        let start = |job: &Job| job.processes.iter().filter_map(Process::start).min();
        let was_stopped = matches!(run.exit(), Exit::TimedOut | Exit::Interrupted);
        let of_job = |(number, job): (JobId, &Job)| {
            job.processes.iter().find(|process| was_cut_off(process))?;
            let last = |process: &Process| Some(process.start()?.saturating_add(last_record(process).0));
            let last = job.processes.iter().filter_map(last).max()?;
            // A trace that the recorder gave up says nothing of where its rank stopped.
            run.folder.manifest.as_ref().ok().filter(|it| it.recorder_faults.is_empty())?;
            let end = run.end()?.0;
            let next = run.jobs[number.index() + 1..].iter().filter_map(start).find(|&start| start >= last);
            let silence = next.unwrap_or(end).min(end).saturating_sub(last);
            Some(Self { silence, was_stopped: was_stopped && next.is_none() })
        };
        JobId::all().zip(&run.jobs).map(|job| of_job(job).unwrap_or_default()).collect()
    }

    /// When the job ended, on its aligned clock.
    pub fn end(self, job: &Job) -> Nanos {
        Nanos(job.processes.iter().map(last_record).max().unwrap_or_default().0.saturating_add(self.silence))
    }

    /// Makes the calls that never returned last until the end. The clocks must be aligned.
    pub(super) fn extend(self, job: &mut Job) -> Vec<Cutoff> {
        if !job.processes.iter().any(was_cut_off) {
            return vec![Cutoff::default(); job.processes.len()];
        }
        let end = self.end(job);
        let waits = |process: &Process| process.trace.events.last().is_some_and(|it| process.trace.is_waiting_in(it));
        let polls_in_vain = self.was_stopped && job.processes.iter().filter(|it| was_cut_off(it)).all(waits);
        let extend = |process: &mut Process| {
            if !was_cut_off(process) {
                return Cutoff::default();
            }
            let is_blocked = |&call: &EventId| {
                process.outcome(call).is_none() && !matches!(process.operation(call), Operation::Abort { .. })
            };
            for call in process.events().filter(is_blocked).collect::<Vec<_>>() {
                process.trace.events[call.index()].exit = end;
            }
            Cutoff { alive_until: if self.was_stopped { end.0 } else { 0 }, polls_in_vain }
        };
        job.processes.iter_mut().map(extend).collect()
    }
}

/// What a call that never got its answer counts as.
pub(super) fn category(process: &Process, call: EventId) -> Category {
    match process.operation(call) {
        Operation::Receive { .. }
        | Operation::SendReceive { .. }
        | Operation::Probe { .. }
        | Operation::ReceiveClaimed { .. } => Category::LateSender,
        Operation::Send { .. } => Category::LateReceiver,
        Operation::Collective { .. } | Operation::Unmodelled => Category::CollectiveWait,
        Operation::Io { .. } => Category::Io,
        Operation::Complete { requests, .. } | Operation::Peek { requests, .. } => {
            let is_awaited = |op: Op| {
                let is_listed = |id| !matches!(requests, Requests::Listed(array) if !array.contains(&Some(id)));
                process.span(op).end.is_none() && process.request(op).is_some_and(is_listed)
            };
            if process.receive_ids().map(Op::Receive).any(is_awaited) {
                Category::LateSender
            } else if process.send_ids().map(Op::Send).any(is_awaited) {
                Category::LateReceiver
            } else if (0..process.transfers.len() as u32).map(Op::Io).any(is_awaited) {
                Category::Io
            } else {
                Category::CollectiveWait
            }
        }
        Operation::Init
        | Operation::Finalize
        | Operation::Abort { .. }
        | Operation::Start { .. }
        | Operation::Cancel { .. }
        | Operation::Free { .. }
        | Operation::Local => Category::Transfer,
    }
}

/// The last moment that a rank's trace tells of.
pub(super) fn last_record(process: &Process) -> Nanos {
    let trace = &process.trace;
    let times = trace.events.iter().map(|event| event.exit).chain(trace.marks.iter().map(|mark| mark.time));
    times.chain(trace.repeats.iter().map(|(_, repeats)| repeats.end)).max().unwrap_or_default()
}

/// Whether the rank was cut off by the end of its job. One that died by itself did so at a time that nobody noted.
pub(super) fn was_cut_off(process: &Process) -> bool {
    process.trace.ending == Ending::Open && process.trace.death.is_none() && start_of(process).is_some()
}
