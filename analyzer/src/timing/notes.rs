//! What a run's figures leave out, and what they rest on.

use super::legend::Lines;
use super::unfinished::was_cut_off;
use super::{JobCaveat, RankTiming, Time, TimingNote};
use crate::matching::{Coverage, Job, Process, Run};
use racetrace_trace::{Operation, SELECTION_VARIABLE, SIZE_VARIABLE};

/// A run with thousands of damaged files needs no line for each.
const MOST_FAULTS: usize = 5;

pub fn on_run(run: &Run) -> Vec<TimingNote> {
    let is_steered = run.folder.manifest.as_ref().is_ok_and(|it| {
        it.recorder_settings.keys().any(|name| ![SELECTION_VARIABLE, SIZE_VARIABLE].contains(&name.as_str()))
    });
    let was_ended = run.exit().is_stop();
    let has_overrun = was_ended && run.processes().all(Process::has_finished);
    let ending = match has_overrun {
        true => Some(TimingNote::Overran(Time(run.folder.duration().as_nanos() as u64))),
        false => (!run.is_complete()).then(|| TimingNote::Incomplete(run.exit())),
    };
    let others = [
        (run.faults.len() > MOST_FAULTS).then(|| TimingNote::MoreFaults(run.faults.len() - MOST_FAULTS)),
        ending.filter(|_| !run.jobs.is_empty()),
        is_steered.then_some(TimingNote::Steered),
        (run.coverage != Coverage::Whole).then_some(TimingNote::Partial(run.coverage)),
    ];
    run.faults.iter().take(MOST_FAULTS).cloned().map(TimingNote::Fault).chain(others.into_iter().flatten()).collect()
}

pub fn on_job(job: &Job, lines: &Lines, ranks: &[RankTiming]) -> Vec<TimingNote> {
    let on_ranks = |caveat, holds: &dyn Fn(&Process) -> bool| {
        let mut those = job.processes.iter().filter(|it| holds(it));
        Some(TimingNote::OnRanks(caveat, those.next()?.rank(), those.count()))
    };
    let unfinished = |process: &Process| {
        let is_unfinished =
            |&event: &_| process.outcome(event).is_none() && *process.operation(event) != Operation::Finalize;
        was_cut_off(process).then(|| process.blocked_calls().find(is_unfinished))?
    };
    let stuck = job.processes.iter().find_map(|process| Some(lines.site(lines.of_call(process, unfinished(process)?))));
    let is_unmodelled = |process: &Process| process.repertoire.unmodelled;
    let is_unbounded = |rank: &RankTiming| rank.recorded && rank.clock.uncertainty.is_none();
    let notes = [
        stuck.and_then(|site| on_ranks(JobCaveat::Unreturned(site), &|it| unfinished(it).is_some())),
        on_ranks(JobCaveat::UnboundedClock, &|it| is_unbounded(&ranks[it.rank().index()])),
        on_ranks(JobCaveat::SeveralThreads, &|it| it.threads > 1),
        on_ranks(JobCaveat::UncertainMatching, &|it| it.uncertain_from.is_some() || it.threads_share_a_channel()),
        on_ranks(JobCaveat::UnmodelledCalls, &is_unmodelled),
    ];
    notes.into_iter().flatten().collect()
}
