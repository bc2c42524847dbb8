//! Requests that are still active at `MPI_Finalize`.

use super::collector::Collector;
use super::defect::{DefectKind, Detail};
use crate::matching::Job;

pub(super) fn find(job: &Job, collector: &mut Collector<'_>) {
    for process in job.processes.iter().filter(|process| process.has_finished()) {
        for &op in &process.left_active {
            let posted = (process, process.span(op).post);
            collector.add([posted], DefectKind::PendingRequest, |it| Detail::PendingRequest(it.stop(posted)));
        }
    }
}
