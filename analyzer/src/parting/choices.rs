//! The choices that two runs answered differently.

use super::Pair;
use crate::graph::Lane;
use crate::job::{Op, Process};
use crate::races::Answer;
use crate::{EventId, Stack, Study};
use racetrace_trace::{Sender, Tag};
use rustc_hash::FxHashMap;

/// The first choice at one call stack of one thread to get different answers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Dispute<'a> {
    pub lanes: [&'a Lane; 2],
    pub answers: [Answer; 2],
}

impl Dispute<'_> {
    /// Whether MPI made the difference. If not, the runs asked different questions.
    fn was_open(&self, studies: [&Study; 2]) -> bool {
        let processes = [0, 1].map(|side| studies[side].process(self.lanes[side].job, self.lanes[side].rank));
        if let [Some(own), Some(theirs)] = self.answers.map(|answer| answer.receive) {
            return self.raced() && processes[0].pattern(own) == processes[1].pattern(theirs);
        }
        let calls = self.answers.map(|answer| answer.call);
        self.raced() || (0..2).any(|side| left_open(processes[side], calls[side], processes[1 - side], calls[1 - side]))
    }

    /// If not, it chose among requests whose order moves no vertex.
    pub fn raced(&self) -> bool {
        self.answers.iter().any(|answer| answer.raced)
    }
}

/// By lane, and then in program order.
pub(crate) fn disputes<'a>(studies: [&'a Study; 2], pairs: &[Pair<'a>]) -> Vec<Dispute<'a>> {
    let digests = studies.map(|study| study.run.stacks.iter().map(Stack::digest).collect::<Vec<_>>());
    let mut disputes = Vec::new();
    for pair in pairs {
        let [Some(own), Some(theirs)] = pair.lanes else { continue };
        let lanes = [own, theirs];
        let sites = [0, 1].map(|side| -> FxHashMap<u64, &[Answer]> {
            let sites = studies[side].answers(lanes[side]).into_iter().flat_map(|answers| &answers.0);
            let on_lane = sites.filter(|((thread, _), _)| *thread == lanes[side].thread);
            on_lane.map(|((_, stack), answers)| (digests[side][stack.index()], &answers[..])).collect()
        });
        let first = |(digest, answers): (&u64, &&[Answer])| {
            let (&own, &theirs) = answers.iter().zip(*sites[1].get(digest)?).find(|(a, b)| a.value != b.value)?;
            Some(Dispute { lanes, answers: [own, theirs] }).filter(|dispute| dispute.was_open(studies))
        };
        let start = disputes.len();
        disputes.extend(sites[0].iter().filter_map(first));
        disputes[start..].sort_by_key(|dispute| dispute.answers[0].call);
    }
    disputes
}

/// Whether `call` left outstanding a request like one that `their_call` completed.
fn left_open(process: &Process, call: EventId, other: &Process, their_call: EventId) -> bool {
    let completed: Vec<_> = other.acts(their_call).iter().filter_map(|act| route(other, act.op())).collect();
    let mut ops = process.send_ids().map(Op::Send).chain(process.receive_ids().map(Op::Receive));
    ops.any(|op| {
        let span = process.span(op);
        span.post < call
            && span.end.is_none_or(|end| end > call)
            && route(process, op).is_some_and(|it| completed.contains(&it))
    })
}

/// Whether it sends, and the peer and tag that it names.
fn route(process: &Process, op: Op) -> Option<(bool, Sender, Option<Tag>)> {
    match op {
        Op::Send(send) => {
            let channel = &process.outlets[process[send].channel];
            Some((true, Sender::Rank(channel.peer), Some(channel.tag)))
        }
        Op::Receive(receive) => Some((false, process.pattern(receive).from, process.pattern(receive).tag)),
        Op::Part(_) | Op::Io(_) => None,
    }
}
