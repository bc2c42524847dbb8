//! Buffers that changed while MPI had them, as the hashes of `--payloads` show.

use super::collector::Collector;
use super::defect::{DefectKind, Detail};
use super::messages::is_sure;
use crate::matching::{Job, Op, Phase, Process};
use crate::{EventId, ReceiveId};
use racetrace_trace::DatatypeId;
use rustc_hash::FxHashMap;

/// Those that held other data at completion than when they were posted.
pub(super) fn find_changed(job: &Job, collector: &mut Collector<'_>) {
    for process in job.processes.iter() {
        for &(event, request) in &process.trace.overwrites {
            let end = EventId::new(event as usize);
            let ended = process.acts(end).iter().filter(|act| act.phase != Phase::Post).map(|act| act.op());
            for op in ended.filter(|&op| process.request(op) == Some(request)).take(1) {
                let calls = [(process, process.span(op).post), (process, end)];
                collector.add(calls, DefectKind::BufferOverwritten, |it| {
                    Detail::ChangedBuffer(calls.map(|call| it.stop(call)))
                });
            }
        }
    }
}

/// Messages that arrived with other data than they were sent with, unless their sender's buffer is known to have changed.
pub(super) fn find_garbled(job: &Job, is_in_order: &[bool], collector: &mut Collector<'_>) {
    if job.processes.iter().all(|process| process.trace.payloads.is_empty()) {
        return;
    }
    let of_rank = |process: &Process| {
        FxHashMap::from_iter(
            process.hashed_ops().into_iter().map(|it| (it.op, process.trace.payloads[it.position as usize].1.hash)),
        )
    };
    let hashes = Vec::from_iter(job.processes.iter().map(of_rank));
    for message in job.messages() {
        let (sender, send, receiver, receive) = (message.sender, message.send, message.receiver, message.receive);
        let hash = |process: &Process, op| hashes[process.rank().index()].get(&op);
        let differs =
            hash(sender, Op::Send(send)).zip(hash(receiver, Op::Receive(receive))).is_some_and(|(a, b)| a != b);
        let is_known = |&(call, request): &(u32, _)| {
            Some(EventId::new(call as usize)) == sender[send].span.end
                && Some(request) == sender.request(Op::Send(send))
        };
        if differs
            && is_in_order[sender.rank().index()]
            && is_sure(receiver, receive, is_in_order)
            && arrives_whole(receiver, receive, sender.outgoing(send).bytes)
            && has_padding(sender, sender.origin(&sender[send].span).data.sent_type)
                == has_padding(receiver, receiver.origin(&receiver[receive].span).data.received_type)
            && !sender.trace.overwrites.iter().any(is_known)
        {
            let calls = [(sender, sender[send].span.post), (receiver, receiver[receive].span.post)];
            // The sender's buffer was checked, or was never the program's to touch.
            let blamed = (receiver[receive].span.end != Some(calls[1].1)).then_some(calls[1]);
            collector.add(blamed.into_iter().chain(calls), DefectKind::BufferOverwritten, |it| {
                Detail::GarbledMessage(calls.map(|call| it.stop(call)))
            });
        }
    }
}

/// A partition is the program's again before the whole has arrived.
fn arrives_whole(receiver: &Process, receive: ReceiveId, bytes: u64) -> bool {
    let (own, capacity) = (&receiver[receive], receiver.origin(&receiver[receive].span).data.capacity);
    own.bytes == bytes
        && capacity.is_none_or(|it| it >= bytes)
        && own.channel.is_some_and(|it| receiver.inlets[it].partition == 0)
}

/// The hash of a long double leaves out its padding, and that of the same bytes does not.
fn has_padding(process: &Process, datatype: Option<DatatypeId>) -> bool {
    datatype.is_some_and(|id| process.trace.datatypes[id.index()].runs.iter().any(|run| run.0.contains("LONG_DOUBLE")))
}
