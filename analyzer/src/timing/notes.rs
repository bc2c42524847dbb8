//! What a run's figures leave out, and what they rest on.

use super::RankTiming;
use super::legend::Lines;
use super::unfinished::was_cut_off;
use crate::matching::{Job, Process, Run};
use crate::store::Exit;
use crate::words::first_of;
use racetrace_trace::Operation;

/// A run with thousands of damaged files needs no line for each.
const MOST_FAULTS: usize = 5;

pub fn on_run(run: &Run) -> Vec<String> {
    let mut notes: Vec<String> = run.faults.iter().take(MOST_FAULTS).map(|fault| format!("{fault}.")).collect();
    if run.faults.len() > MOST_FAULTS {
        notes.push(format!("Its files have {} more faults.", run.faults.len() - MOST_FAULTS));
    }
    if !run.is_complete() && !run.jobs.is_empty() {
        let sentence = match run.exit() {
            Exit::TimedOut | Exit::Interrupted => "The run is incomplete: its times reach to when it was ended.",
            Exit::Code(_) | Exit::Signal(_) => {
                "The run is incomplete: the time of a rank that died, or stopped outside MPI, ends at its last record."
            }
            Exit::Unfinished | Exit::Unobserved => {
                "The run is incomplete, and when it ended is not known: it may have waited long after its last record."
            }
        };
        notes.push(sentence.to_owned());
    }
    if run.folder.manifest.as_ref().is_ok_and(|manifest| !manifest.recorder_settings.is_empty()) {
        notes.push("The recorder added noise, forced an order or hashed messages, which changes the times.".to_owned());
    }
    notes
}

pub fn on_job(job: &Job, lines: &Lines, ranks: &[RankTiming]) -> Vec<String> {
    let those =
        |holds: &dyn Fn(&Process) -> bool| first_of(job.processes.iter().filter(|it| holds(it)).map(|it| it.rank()));
    let unfinished = |process: &Process| {
        let is_unfinished =
            |&event: &_| process.outcome(event).is_none() && *process.operation(event) != Operation::Finalize;
        was_cut_off(process).then(|| process.events().rev().find(is_unfinished))?
    };
    let stuck = job.processes.iter().find_map(|process| Some(lines.site(lines.of_call(process, unfinished(process)?))));
    let is_unmodelled = |process: &Process| process.trace.calls.iter().any(|it| it.operation == Operation::Unmodelled);
    let notes = [
        those(&|it| unfinished(it).is_some()).zip(stuck).map(|(ranks, site)| {
            format!("A call that never returned counts as waiting, to the end of the run: {ranks}, the first in {site}.")
        }),
        first_of(ranks.iter().filter(|it| it.recorded && it.clock.uncertainty.is_none()).map(|it| it.rank)).map(|ranks| {
            format!(
                "Messages do not bound the clock of {ranks} from both sides. Its waits, and those for it, rest on the \
                 guess that the hosts left MPI_Init together."
            )
        }),
        those(&|it| it.threads > 1).map(|ranks| {
            format!(
                "Several threads call MPI on {ranks}. A rank's times are those of the thread that initialised MPI; \
                 regions and call sites count all threads."
            )
        }),
        those(&|it| it.uncertain_from.is_some() || it.threads_share_a_channel()).map(|ranks| {
            format!("Which send met which receive is uncertain on {ranks}, and with it the line between waits and transfer.")
        }),
        those(&is_unmodelled).map(|ranks| {
            format!("Some calls on {ranks}, such as one-sided ones, are not modelled: waiting in them counts as transfer.")
        }),
    ];
    notes.into_iter().flatten().collect()
}
