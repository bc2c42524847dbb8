//! The choices that two runs answered differently.

use super::Pair;
use crate::detect::AnalyzedRun;
use crate::detect::races::Answer;
use crate::graph::Lane;
use crate::symbols::Stack;
use bincode::{Decode, Encode};
use racetrace_trace::{JobId, Rank, ThreadId};
use rustc_hash::{FxHashMap, FxHashSet};

/// The first choice at one call stack of one thread to get different answers, in a race.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Dispute<'a> {
    pub lanes: [&'a Lane; 2],
    pub answers: [Answer; 2],
}

impl Dispute<'_> {
    /// Whether MPI made the difference. If not, the runs asked different questions.
    fn was_open(&self, runs: [&AnalyzedRun; 2]) -> bool {
        let processes = [0, 1].map(|side| runs[side].process(self.lanes[side].job, self.lanes[side].rank));
        let ask_the_same = match self.answers.map(|answer| answer.receive) {
            [Some(own), Some(theirs)] => processes[0].pattern(own) == processes[1].pattern(theirs),
            _ => true,
        };
        ask_the_same && self.raced()
    }

    pub fn site(&self, first_run: &AnalyzedRun) -> DisputedSite {
        let &Lane { job, rank, thread, .. } = self.lanes[0];
        (job, rank, thread, first_run.run.stack(first_run.process(job, rank).stack(self.answers[0].call)).digest())
    }

    pub fn raced(&self) -> bool {
        self.answers.iter().any(|answer| answer.raced)
    }
}

/// The call stacks of each thread that have had different answers, in the segments so far.
#[derive(Default, Clone, Encode, Decode)]
pub(crate) struct DisputedSites(pub FxHashSet<DisputedSite>);

/// A thread, and the digest of a call stack.
pub(crate) type DisputedSite = (JobId, Rank, ThreadId, u64);

/// By lane, and then in program order.
pub(crate) fn disputes<'a>(runs: [&'a AnalyzedRun; 2], pairs: &[Pair<'a>]) -> Vec<Dispute<'a>> {
    DisputedSites::default().new_disputes(runs, pairs)
}

impl DisputedSites {
    pub fn new_disputes<'a>(&mut self, runs: [&'a AnalyzedRun; 2], pairs: &[Pair<'a>]) -> Vec<Dispute<'a>> {
        let digests = runs.map(|analyzed| analyzed.run.stacks.iter().map(Stack::digest).collect::<Vec<_>>());
        let mut disputes = Vec::new();
        for pair in pairs {
            let [Some(own), Some(theirs)] = pair.lanes else { continue };
            let lanes = [own, theirs];
            let sites = [0, 1].map(|side| -> FxHashMap<u64, &[Answer]> {
                let sites = runs[side].answers(lanes[side]).into_iter().flat_map(|answers| &answers.0);
                let on_lane = sites.filter(|((thread, _), _)| *thread == lanes[side].thread);
                on_lane.map(|((_, stack), answers)| (digests[side][stack.index()], &answers[..])).collect()
            });
            let first = |(digest, answers): (&u64, &&[Answer])| {
                let (&own, &theirs) = answers.iter().zip(*sites[1].get(digest)?).find(|(a, b)| a.value != b.value)?;
                let is_first = self.0.insert((lanes[0].job, lanes[0].rank, lanes[0].thread, *digest));
                Some(Dispute { lanes, answers: [own, theirs] }).filter(|dispute| is_first && dispute.was_open(runs))
            };
            let start = disputes.len();
            disputes.extend(sites[0].iter().filter_map(first));
            disputes[start..].sort_by_key(|dispute| dispute.answers[0].call);
        }
        disputes
    }
}
