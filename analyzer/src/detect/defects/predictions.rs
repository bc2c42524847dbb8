//! Gives predicted deadlocks their places and sizes.

use super::collector::{Collector, ProcessCall};
use super::defect::{DefectKind, Detail, OtherMatch, Waiter, WaitingOp};
use crate::detect::prediction::{BlockedCall, Deviation, Prediction};
use crate::matching::{Job, Op};
use racetrace_trace::JobId;

pub(super) fn describe(job: &Job, number: JobId, predictions: &[Prediction], collector: &mut Collector<'_>) {
    let post = |it: &BlockedCall| (&job[it.rank], job[it.rank].span(it.op).post);
    let wildcard = |it: &Deviation| (&job[it.rank], job[it.rank][it.receive].span.post);
    for (place, Prediction { chain, deviations, .. }) in predictions.iter().enumerate() {
        let blamed = deviations.iter().take(1).map(wildcard).chain(chain.iter().filter(|it| it.is_optional).map(post));
        let calls = blamed.chain(chain.iter().flat_map(|it| [post(it), (&job[it.rank], it.call)]));
        // What each waits for has not been reached, and may be the line to move.
        let calls = calls.chain(chain.iter().filter_map(|it| counterpart(job, it)));
        collector.add(calls, DefectKind::PotentialDeadlock, |collector| {
            let waiter = |it: &BlockedCall| Waiter {
                at: collector.stop((&job[it.rank], it.call)),
                posted: (post(it).1 != it.call).then(|| collector.stop(post(it))),
                op: match it.op {
                    Op::Send(send) => WaitingOp::Send { bytes: job[it.rank].outgoing(send).bytes },
                    Op::Part(part) => WaitingOp::Collective { bytes: job[it.rank].collective(part).bytes },
                    Op::Epoch(_) => WaitingOp::Collective { bytes: 0 },
                    Op::Receive(_) | Op::Io(_) | Op::Access(_) => WaitingOp::Receive,
                },
                awaited: it.awaited,
                is_optional: it.is_optional,
            };
            let other_match = |it: &Deviation| {
                let recorded = job.matched_send(&job[it.rank], it.receive)?.0.rank();
                Some(OtherMatch {
                    at: collector.stop(wildcard(it)),
                    recorded,
                    sender: it.sender,
                    receive: it.receive.index() as u32,
                })
            };
            Detail::PotentialDeadlock {
                prediction: (number, place),
                chain: chain.iter().map(waiter).collect(),
                other_matches: deviations.iter().filter_map(other_match).collect(),
            }
        });
    }
}

fn counterpart<'a>(job: &'a Job, blocked: &BlockedCall) -> Option<ProcessCall<'a>> {
    let process = &job[blocked.rank];
    match blocked.op {
        Op::Send(send) => job.matched_receive(process, send).map(|(to, it)| (to, to[it].span.post)),
        Op::Receive(receive) => job.matched_send(process, receive).map(|(from, it)| (from, from[it].span.post)),
        Op::Part(part) => {
            let instance = job.instance(process, part)?;
            instance
                .part(instance.group().group_rank(blocked.awaited?)?)
                .map(|(member, it)| (member, member[it].span.post))
        }
        Op::Epoch(epoch) => {
            let partner =
                job.windows.partners(blocked.rank, epoch).iter().find(|it| Some(it.rank) == blocked.awaited)?;
            Some((&job[partner.rank], partner.call?))
        }
        Op::Io(_) | Op::Access(_) => None,
    }
}
