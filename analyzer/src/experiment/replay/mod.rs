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
mod recording;
mod routes;
mod snapshot;
#[cfg(test)]
mod tests;
mod turns;
mod unanswered;

pub use answers::{SiteAnswers, failed_polls};
pub use departure::{DepartingCall, Departure, departure};
pub use firm_pins::FirmPins;
pub use forced_deadlock::ForcedDeadlock;
pub use forcing::Forcing;
pub use outcome::{ReplayOutcome, has_departed};
pub use patience::{Patience, time_limit, working_time};
pub use poll_control::PollControl;
pub use poll_trials::PollTrials;
pub use recording::Recording;
pub use snapshot::Snapshot;

use crate::matching::{Job, Process, Run};
use crate::symbols::Stack;
use crate::{Error, ReceiveId};
use forced_waits::ForcedWaits;
use racetrace_trace::plan::{self, CompletionTimes, JobPlan, Plan, ReplayPolicy, ThreadPlan};
use racetrace_trace::{JobId, TraceName};
use rayon::prelude::*;
use routes::{Change, Draft};
use std::path::Path;
use turns::{Reach, Turns};
use unanswered::{ForcedMatch, Untaken};

/// Writes into `folder` the plans that give every choice of `run` its recorded answer. A segment adds to the plans
/// of those before it.
pub fn plan_whole(run: &Run, policy: ReplayPolicy, folder: &Path) -> Result<(), Error> {
    plan_whole_with(run, policy, &ForcedWaits::load(run)?, folder)
}

/// The same, with accesses completed at these times.
pub fn plan_completions(run: &Run, times: &CompletionTimes, policy: ReplayPolicy, folder: &Path) -> Result<(), Error> {
    plan_whole_with(run, policy, &ForcedWaits::completing_at(times), folder)
}

/// Stores with a run that followed such plans what its traces do not tell, so that its replays do the same.
pub fn store_completions(run: &Run, times: &CompletionTimes) -> Result<(), Error> {
    ForcedWaits::completing_at(times).store(run)
}

fn plan_whole_with(run: &Run, policy: ReplayPolicy, waits: &ForcedWaits, folder: &Path) -> Result<(), Error> {
    let untaken: Vec<Untaken<'_>> = run.jobs.iter().map(Untaken::of).collect();
    let forced = ForcedMatch::load(run)?;
    write_plans_with(
        run,
        policy,
        waits,
        folder,
        |_, job| Turns::whole(job),
        |job, process, turns| {
            let receives =
                untaken[job.index()].sends(process, forced.as_ref().and_then(|forced| forced.on(job, process)));
            Draft { change: Change { receives, ..Change::default() }, ..Draft::whole(process) }.routes(turns)
        },
    )
}

/// Writes the plans that pin the call stacks that are `chosen` and leave all others free.
pub fn plan_only(run: &Run, chosen: impl Fn(&Stack) -> bool, policy: ReplayPolicy, folder: &Path) -> Result<(), Error> {
    let chosen: Vec<bool> = run.stacks.iter().map(chosen).collect();
    write_plans(
        run,
        policy,
        folder,
        |_, job| turns_by_site(job, &chosen, 0),
        |_, process, turns| routes_by_site(process, &chosen, turns),
    )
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
    let mut lent: Vec<Turns> = other.jobs.iter().map(|job| turns_by_site(job, &taken, 0)).collect();
    lent.resize_with(run.jobs.len(), Turns::default);
    let turns = |number: JobId, job: &Job| {
        let (theirs, mut own) = (&lent[number.index()], turns_by_site(job, &kept, lent[number.index()].next_token));
        own.job.passes_turns |= theirs.job.passes_turns;
        own.job.emulates_epochs |= theirs.job.emulates_epochs;
        own
    };
    write_plans(run, policy, folder, turns, |job, process, turns| {
        let mut threads = routes_by_site(process, &kept, turns);
        let theirs = other.jobs.get(job.index()).and_then(|job| job.processes.get(process.rank().index()));
        let mut theirs = theirs.map(|it| routes_by_site(it, &taken, &lent[job.index()])).unwrap_or_default();
        theirs.sort_by_key(|thread| threads.iter().position(|own| own.lineage == thread.lineage));
        threads.iter_mut().zip(theirs).for_each(|(own, theirs)| own.sites.extend(theirs.sites));
        threads
    })
}

fn turns_by_site(job: &Job, pinned_stacks: &[bool], first_token: u32) -> Turns {
    let reach =
        |process: &Process, call| if pinned_stacks[process.stack(call).index()] { Reach::BySite } else { Reach::Free };
    Turns::of(job, reach, None, first_token)
}

fn routes_by_site(process: &Process, pinned_stacks: &[bool], turns: &Turns) -> Vec<ThreadPlan> {
    let holds = |receive: ReceiveId| !process[receive].has_no_message();
    Draft { in_script: &|_| false, pinned_stacks, holds: &holds, ..Draft::whole(process) }.routes(turns)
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
    turns: impl Fn(JobId, &Job) -> Turns,
    routes: impl Fn(JobId, &Process, &Turns) -> Vec<ThreadPlan> + Sync,
) -> Result<(), Error> {
    write_plans_with(run, policy, &ForcedWaits::load(run)?, folder, turns, routes)
}

fn write_plans_with(
    run: &Run,
    policy: ReplayPolicy,
    waits: &ForcedWaits,
    folder: &Path,
    turns: impl Fn(JobId, &Job) -> Turns,
    routes: impl Fn(JobId, &Process, &Turns) -> Vec<ThreadPlan> + Sync,
) -> Result<(), Error> {
    run.require_whole()?;
    JobId::all().zip(&run.jobs).try_for_each(|(number, job)| {
        let (turns, completion) = (turns(number, job), waits.completion.clone());
        let shared =
            JobPlan { emulates_epochs: turns.job.emulates_epochs || completion.is_some(), completion, ..turns.job };
        job.processes.par_iter().try_for_each(|process| {
            let (threads, strict) = (routes(number, process, &turns), waits.on(number, process.rank()));
            let (world_size, has_one_script) =
                (job.processes.len() as u32, process.threads == 1 && process.knows_thread_order());
            let plan = Plan { world_size, threads, policy, strict, has_one_script, job: shared.clone() };
            let path = Plan::path(folder, &TraceName { job: (number.0 + 1).to_string(), rank: process.rank() });
            let written = if run.is_resumed() { plan::append(&plan.threads, &path) } else { plan::write(plan, &path) };
            written.map_err(|cause| Error::Unwritable { path, cause })
        })
    })
}
