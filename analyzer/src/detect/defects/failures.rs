//! The crash or the deadlock with which a run ended.

use super::collector::Collector;
use super::defect::{DefectKind, Detail};
use crate::detect::hangs::Hang;
use crate::detect::termination::{FailureKind, Termination};
use crate::matching::{Process, Run};

pub(super) fn find(run: &Run, hangs: &[Hang], termination: &Termination, collector: &mut Collector<'_>) {
    let Some((failure, at)) = termination.failure().and_then(|it| Some((it, it.at.as_ref()?))) else { return };
    if failure.kind != FailureKind::Deadlock {
        // An exit status after `MPI_Finalize` is the program's own way of saying no.
        let is_it = |process: &&Process| {
            process.rank() == at.rank && !(process.has_finished() && matches!(failure.kind, FailureKind::Exit(_)))
        };
        let mut lasts = run.processes().filter(is_it).filter_map(|it| Some((it, it.events().next_back()?)));
        return collector.add(lasts.find(|&last| collector.stop(last) == *at), DefectKind::Crash, |_| Detail::Failure);
    }
    let Some(hang) = hangs.iter().find(|hang| hang.blocked.iter().any(|it| it.at == *at)) else { return };
    let mut calls = Vec::new();
    for process in run[hang.job].processes.iter() {
        for call in process.blocked_calls() {
            let posts = crate::causality::awaited_by(process, call).into_iter().map(|op| process.span(op).post);
            calls.extend([call].into_iter().chain(itertools::sorted(posts)).map(|call| (process, call)));
        }
    }
    calls.sort_by_key(|(process, _)| (process.rank() != at.rank, !hang.cycle.contains(&process.rank())));
    collector.add(calls, DefectKind::Deadlock, |_| Detail::Failure);
}
