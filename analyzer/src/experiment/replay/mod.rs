//! Plans that make a recorded run happen again, as it was or with one race decided otherwise, and
//! what the runs that followed them show. `docs/replay.md` gives the rules.

mod answers;
mod departure;
mod firm_pins;
mod forced_deadlock;
mod forced_waits;
mod forcing;
mod outcome;
mod patience;
mod pins;
mod poll_control;
mod poll_trials;
mod routes;
mod snapshot;
#[cfg(test)]
mod tests;
mod unanswered;

pub use answers::{SiteAnswers, failed_polls};
pub use departure::{DepartingCall, Departure, departure};
pub use firm_pins::FirmPins;
pub use forced_deadlock::ForcedDeadlock;
pub use forcing::Forcing;
pub use outcome::{ReplayOutcome, has_departed, same_build};
pub use patience::{Patience, time_limit, working_time};
pub use poll_control::PollControl;
pub use poll_trials::PollTrials;
pub use snapshot::Snapshot;

use crate::matching::{Process, Run};
use crate::symbols::Stack;
use crate::{Error, ReceiveId};
use forced_waits::ForcedWaits;
use racetrace_trace::plan::{self, Plan, ReplayPolicy, ThreadPlan};
use racetrace_trace::{JobId, TraceName};
use rayon::prelude::*;
use routes::{Change, Draft};
use std::path::Path;
use unanswered::{ForcedMatch, Untaken};

/// Writes into `folder` the plans that give every choice of `run` its recorded answer.
pub fn plan_whole(run: &Run, policy: ReplayPolicy, folder: &Path) -> Result<(), Error> {
    let untaken: Vec<Untaken<'_>> = run.jobs.iter().map(Untaken::of).collect();
    let forced = ForcedMatch::load(run)?;
    write_plans(run, policy, folder, |job, process| {
        let receives = untaken[job.index()].sends(process, forced.as_ref().and_then(|forced| forced.on(job, process)));
        Draft { change: Change { receives, call: None }, ..Draft::whole(process) }.routes()
    })
}

/// Writes the plans that pin the call stacks that are `chosen` and leave all others free.
pub fn plan_only(run: &Run, chosen: impl Fn(&Stack) -> bool, policy: ReplayPolicy, folder: &Path) -> Result<(), Error> {
    let chosen: Vec<bool> = run.stacks.iter().map(chosen).collect();
    write_plans(run, policy, folder, |_, process| routes_by_site(process, &chosen))
}

/// Writes the plans that pin the `chosen` call stacks as `other` has them, and the rest as `run` has.
pub fn plan_mixed(
    run: &Run,
    other: &Run,
    chosen: impl Fn(&Stack) -> bool,
    policy: ReplayPolicy,
    folder: &Path,
) -> Result<(), Error> {
    let kept: Vec<bool> = run.stacks.iter().map(|stack| !chosen(stack)).collect();
    let taken: Vec<bool> = other.stacks.iter().map(chosen).collect();
    write_plans(run, policy, folder, |job, process| {
        let mut threads = routes_by_site(process, &kept);
        let theirs = other.jobs.get(job.index()).and_then(|job| job.processes.get(process.rank().index()));
        for (own, theirs) in threads.iter_mut().zip(theirs.map(|it| routes_by_site(it, &taken)).unwrap_or_default()) {
            own.sites.extend(theirs.sites);
        }
        threads
    })
}

fn routes_by_site(process: &Process, pinned_stacks: &[bool]) -> Vec<ThreadPlan> {
    let holds = |receive: ReceiveId| !process[receive].has_no_message();
    Draft { in_script: &|_| false, pinned_stacks, holds: &holds, ..Draft::whole(process) }.routes()
}

/// How many calls each rank of each job got to, failed polls aside. Two runs that stop at one place agree in this.
pub fn calls_reached(run: &Run) -> Vec<usize> {
    let of_rank = |process: &Process| {
        let is_missed = |call| process.operation(call).is_poll() && process.trace.is_waiting_in(&process[call]);
        pins::threads(process).flat_map(|it| pins::planned_calls(process, it)).filter(|&it| !is_missed(it)).count()
    };
    run.processes().map(of_rank).collect()
}

fn write_plans(
    run: &Run,
    policy: ReplayPolicy,
    folder: &Path,
    routes: impl Fn(JobId, &Process) -> Vec<ThreadPlan> + Sync,
) -> Result<(), Error> {
    write_plans_with(run, policy, &ForcedWaits::load(run)?, folder, routes)
}

fn write_plans_with(
    run: &Run,
    policy: ReplayPolicy,
    waits: &ForcedWaits,
    folder: &Path,
    routes: impl Fn(JobId, &Process) -> Vec<ThreadPlan> + Sync,
) -> Result<(), Error> {
    JobId::all().zip(&run.jobs).try_for_each(|(number, job)| {
        job.processes.par_iter().try_for_each(|process| {
            let (threads, strict) = (routes(number, process), waits.on(number, process.rank()));
            let plan = Plan { world_size: job.processes.len() as u32, threads, policy, strict };
            let path = Plan::path(folder, &TraceName { job: job.name.clone(), rank: process.rank() });
            plan::write(plan, &path).map_err(|cause| Error::Unwritable { path, cause })
        })
    })
}
