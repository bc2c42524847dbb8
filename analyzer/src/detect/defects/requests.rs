//! Requests that are still active at `MPI_Finalize`, and messages that a probe claimed and nothing received.

use super::collector::Collector;
use super::defect::{DefectKind, Detail};
use crate::matching::{Job, Op, ReceiveKind};
use racetrace_trace::{Call, Form, Operation, Outgoing};

pub(super) fn find(job: &Job, collector: &mut Collector<'_>) {
    for process in job.processes.iter().filter(|process| process.has_finished()) {
        for &op in &process.left_active {
            let posted = (process, process.span(op).post);
            let is_received =
                |it: &Call| matches!(it.operation, Operation::ReceiveClaimed { form: Form::Nonblocking(_), .. });
            if let Op::Receive(receive) = op
                && process[receive].kind == ReceiveKind::Claim
                && !process.trace.calls.iter().any(is_received)
                && let Some((sender, send)) = job.matched_send(process, receive)
            {
                let (sent, Outgoing { tag, bytes, .. }) = ((sender, sender[send].span.post), *sender.outgoing(send));
                let detail =
                    |it: &Collector<'_>| Detail::LostMessage { sent: it.stop(sent), to: process.rank(), tag, bytes };
                collector.add([posted, sent], DefectKind::LostMessage, detail);
                continue;
            }
            collector.add([posted], DefectKind::PendingRequest, |it| Detail::PendingRequest(it.stop(posted)));
        }
    }
}
