//! The errors and warnings that one run shows. `docs/errors.md` gives the rules.

mod buffers;
mod collector;
mod defect;
mod failures;
mod messages;
mod predictions;
mod requests;
mod windows;

pub use defect::{Defect, DefectCall, DefectKind, Detail, MemoryUse, OtherMatch, Waiter, WaitingOp};

use super::AnalyzedRun;
use super::hangs::Hang;
use super::mismatches::CollectiveChecks;
use super::prediction::predict;
use super::termination::Termination;
use crate::EventId;
use crate::matching::{Job, Process, Run};
use crate::symbols::Symbols;
use collector::Collector;
use racetrace_trace::{JobId, Operation};

/// The starts of the names of calls that format 1 does not model, and that leave messages and collectives as the traces have them.
const ONE_SIDED: [&str; 9] =
    ["MPI_Win_", "MPI_Put", "MPI_Get", "MPI_Rput", "MPI_Rget", "MPI_Acc", "MPI_Racc", "MPI_Fetch_", "MPI_Compare_"];

/// Causes come before the crash or deadlock that they may have led to.
pub fn find(analyzed: &AnalyzedRun, hangs: &[Hang], termination: &Termination, symbols: &Symbols) -> Vec<Defect> {
    let mut collector = Collector::new(&analyzed.run, symbols);
    for (number, job) in JobId::all().zip(&analyzed.run.jobs) {
        requests::find(job, &mut collector);
        buffers::find_changed(job, &mut collector);
        if has_unseen_calls(job) {
            continue;
        }
        windows::describe(job, &analyzed.window_findings[number.index()].races, &mut collector);
        let is_in_order = analyzed.known_orders(number);
        let predicted = || {
            let checks = CollectiveChecks::of(job);
            (predict(analyzed, number, &checks.mismatches), checks)
        };
        let ((predicted, checks), ()) = rayon::join(predicted, || {
            messages::find(job, &is_in_order, termination, &mut collector);
            buffers::find_garbled(job, &is_in_order, &mut collector);
        });
        predictions::describe(job, number, &predicted, &mut collector);
        for mismatch in checks.mismatches {
            let pair = mismatch.pair.map(|(rank, call)| (&job[rank], call));
            let calls = mismatch.calls.iter().map(|&(rank, call)| (&job[rank], call));
            collector.add(pair.into_iter().chain(calls), DefectKind::CollectiveMismatch, |it| {
                Detail::CollectiveMismatch(pair.map(|call| it.stop(call)), mismatch.disagreement.clone())
            });
        }
        for (pair, types) in checks.type_conflicts {
            let pair = pair.map(|(rank, call)| (&job[rank], call));
            collector
                .add(pair, DefectKind::TypeMismatch, |it| Detail::TypeMismatch(pair.map(|call| it.stop(call)), types));
        }
    }
    failures::find(&analyzed.run, hangs, termination, &mut collector);
    collector.finish()
}

/// The defect of accesses whose time of completion has changed a run's result. The first is the one to blame.
pub(crate) fn of_completion_times(run: &Run, accesses: &[(&Process, EventId)], symbols: &Symbols) -> Option<Defect> {
    let mut collector = Collector::new(run, symbols);
    collector.add(accesses.iter().copied(), DefectKind::WindowRace, |it| Detail::CompletionTime(it.stop(accesses[0])));
    collector.finish().pop()
}

/// Whether calls may be missing from the traces, so that counterparts cannot be told.
pub fn has_unseen_calls(job: &Job) -> bool {
    let has_unmodelled = job.processes.iter().filter(|it| it.repertoire.unmodelled).any(|process| {
        let unmodelled = process.trace.calls.iter().filter(|call| call.operation == Operation::Unmodelled);
        let mut names = unmodelled.map(|call| &process.trace.sites[call.site.index()].function);
        names.any(|name| !ONE_SIDED.iter().any(|start| name.starts_with(start)))
    });
    has_unmodelled
        || job.processes.iter().all(|it| it.has_finished()) && job.unpaired_calls().any(|it| it.0.is_impossible())
}
