//! Messages that are too long for their receive, that have another type than it, or that nobody receives.

use super::collector::{Collector, ProcessCall};
use super::defect::{DefectKind, Detail};
use crate::detect::termination::{FailureKind, Termination};
use crate::detect::type_signatures::Signatures;
use crate::matching::{Job, Operands, Process, ReceiveKind};
use crate::{EventId, ReceiveId, SendId};
use racetrace_trace::{DataArguments, Operation, Outcome, Status, Tag};
use rustc_hash::FxHashMap;

pub(super) fn find(job: &Job, is_in_order: &[bool], termination: &Termination, collector: &mut Collector<'_>) {
    let signatures = Signatures::of(job);
    let mut spare: FxHashMap<_, Vec<(&Process, SendId)>> = FxHashMap::default();
    for sender in job.processes.iter() {
        for send in job.unmatched_sends(sender).filter(|&send| !is_coarray_farewell(job, sender, send)) {
            spare.entry(sender.outlets[sender[send].channel].peer).or_default().push((sender, send));
        }
    }
    for receiver in job.processes.iter() {
        let (claims, spare) = (receives_of_claims(receiver), spare.remove(&receiver.rank()).unwrap_or_default());
        let was_killed = termination.may_be_truncation_on(receiver);
        for receive in receiver.receive_ids() {
            job.prefetch_sends_after(receiver, receive, |sender, send| sender.prefetch_origin(&send.span));
            if !receiver[receive].takes() {
                continue;
            }
            let span = &receiver[receive].span;
            let (origin, room) = match receiver[receive].kind {
                ReceiveKind::Claim => match claims.get(&span.post) {
                    Some(&call) => (call, &receiver.trace.call(&receiver[call]).data),
                    None => continue,
                },
                _ => (span.origin, &receiver.origin(span).data),
            };
            let message = match job.matched_send(receiver, receive) {
                Some((sender, _))
                    if !is_in_order[sender.rank().index()] || !is_sure(receiver, receive, is_in_order) =>
                {
                    None
                }
                // A wildcard that is fatal never tells what it took.
                None if was_killed && span.end.is_none() => longest_fitting(receiver, receive, &spare),
                message => message,
            };
            if let Some(message) = message {
                check(message, (receiver, origin), span.end, room, &signatures, collector);
            }
        }
        find_lost(receiver, &spare, termination, collector);
    }
}

/// OpenCoarrays tells all images that one has stopped, in case they wait for it. Most do not, and that is no error.
fn is_coarray_farewell(job: &Job, sender: &Process, send: SendId) -> bool {
    const SYNC_IMAGES: Tag = Tag(424_242);
    sender.outgoing(send).tag == SYNC_IMAGES
        && !job.windows.memories.is_empty()
        && sender.outlets.members(sender[send].channel).last() == Some(&send)
}

/// Whether the receive's place on its channel is known.
#[inline]
pub(super) fn is_sure(receiver: &Process, receive: ReceiveId, is_in_order: &[bool]) -> bool {
    is_in_order[receiver.rank().index()]
        && receiver.uncertain_from.is_none_or(|from| receiver[receive].answered().is_some_and(|call| call < from))
}

#[inline]
fn check(
    (sender, send): (&Process, SendId),
    received: ProcessCall<'_>,
    end: Option<EventId>,
    room: &DataArguments,
    signatures: &Signatures,
    collector: &mut Collector<'_>,
) {
    let (call, sent) = (sender.origin(&sender[send].span), (sender, sender[send].span.origin));
    let Some((outgoing, capacity)) = Operands::of(&call.operation).send.zip(room.capacity) else { return };
    let stops = |collector: &Collector<'_>| [sent, received].map(|call| collector.stop(call));
    if outgoing.bytes > capacity {
        let calls = [received, sent].into_iter().chain(end.map(|end| (received.0, end)));
        collector.add(calls, DefectKind::Truncation, |it| Detail::Truncation(stops(it), [outgoing.bytes, capacity]));
    }
    let sides = [(sender, call.data.sent_type), (received.0, room.received_type)];
    if let Some(types) = signatures.conflict(sides, outgoing.bytes.min(capacity)) {
        collector.add([received, sent], DefectKind::TypeMismatch, |it| {
            Detail::TypeMismatch(stops(it), types.map(str::to_owned))
        });
    }
}

fn longest_fitting<'a>(
    receiver: &Process,
    receive: ReceiveId,
    spare: &[(&'a Process, SendId)],
) -> Option<(&'a Process, SendId)> {
    let mut oldest = Vec::from_iter(spare.iter().copied().filter(|&message| fits(message, receiver, receive)));
    oldest.dedup_by_key(|(sender, _)| sender.rank());
    oldest.into_iter().max_by_key(|&(sender, send)| sender.outgoing(send).bytes)
}

fn fits((sender, send): (&Process, SendId), receiver: &Process, receive: ReceiveId) -> bool {
    sender.outlets[sender[send].channel].seen_from_peer(sender.rank()).fits(receiver.pattern(receive))
}

/// A rank that gives up after an error leaves its messages behind, and that is no further error.
fn find_lost(
    receiver: &Process,
    spare: &[(&Process, SendId)],
    termination: &Termination,
    collector: &mut Collector<'_>,
) {
    let has_ended = receiver.events().next_back().is_some_and(|last| *receiver.operation(last) == Operation::Finalize);
    let has_crashed = termination.failure().is_some_and(|it| it.kind != FailureKind::Deadlock);
    if spare.is_empty() || !has_ended || has_crashed {
        return;
    }
    // A receive that failed may have used up its message.
    let is_error = |outcome: &Outcome| match outcome {
        Outcome::Completed(completions) => completions.iter().any(|it| it.status == Status::Error),
        outcome => *outcome == Outcome::Error,
    };
    if receiver.trace.outcomes.iter().any(is_error) {
        return;
    }
    let unanswered =
        Vec::from_iter(receiver.receive_ids().filter(|&it| receiver[it].takes() && receiver[it].channel.is_none()));
    for &(sender, send) in spare.iter().filter(|&&message| !unanswered.iter().any(|&it| fits(message, receiver, it))) {
        let (outgoing, sent) = (sender.outgoing(send), (sender, sender[send].span.post));
        collector.add([sent], DefectKind::LostMessage, |it| Detail::LostMessage {
            sent: it.stop(sent),
            to: receiver.rank(),
            tag: outgoing.tag,
            bytes: outgoing.bytes,
        });
    }
}

/// By matched probe, the call that receives its message.
fn receives_of_claims(process: &Process) -> FxHashMap<EventId, EventId> {
    let (mut probes, mut receives) = (FxHashMap::default(), FxHashMap::default());
    if process.repertoire.receives_claimed {
        for event in process.events() {
            if let Operation::Probe { claim: Some(claim), .. } = *process.operation(event) {
                probes.insert(claim, event);
            } else if let Operation::ReceiveClaimed { claim: Some(claim), .. } = process.operation(event) {
                receives.extend(probes.remove(claim).map(|probe| (probe, event)));
            }
        }
    }
    receives
}
