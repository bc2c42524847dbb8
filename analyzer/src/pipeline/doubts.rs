//! What keeps runs that agree from proving a program deterministic.

use super::RunSummary;
use crate::compare::sources::Evidence;
use crate::detect::defects::has_unseen_calls;
use crate::detect::termination::Termination;
use crate::detect::{AnalyzedRun, races};
use crate::matching::windows::Touch;
use crate::matching::{Coverage, Job, Process, Run, Unpaired};
use crate::symbols::{Place, Stack, Symbols};
use bincode::{Decode, Encode};
use racetrace_trace::{Header, Operation};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Doubt {
    /// Fewer than two runs are complete.
    NothingToCompare {
        complete: usize,
    },
    /// Every run that reached an end failed, all in one way.
    AllFailed,
    /// A run timed out after it had stopped calling MPI.
    Stalled,
    /// The launcher started this many ranks, and each found itself alone.
    LoneRanks(u32),
    /// In a run that finished, this call at this place has no counterpart.
    Unpaired(Unpaired, String, Place),
    /// The most calls of each such function in one run.
    Unmodelled(BTreeMap<String, u64>),
    /// In a trace that does not tell how threads order each other.
    SharedChannel,
    /// No call orders these two accesses, but something that no trace holds may.
    UnseenOrder([Place; 2]),
    /// A wildcard receive was freed or left pending, or a cancelled one was freed, so what it took is unknown.
    UnseenReceive,
    FailedSend,
    /// The first few polls of which no run or control shows what the program does when they fail.
    UntriedPolls {
        places: Vec<Place>,
        /// One that has the first, as a position in [`Analysis::runs`](super::Analysis::runs).
        run: usize,
    },
    /// Outputs differ, and no control has shown whether only in timings.
    UnsettledOutput,
    /// Only a part of the runs is on record.
    Partial(Coverage),
    /// The runs are event graphs without traces.
    Imported,
}

#[derive(Clone, Debug, Default, Encode, Decode)]
pub(super) struct Doubts {
    unmodelled: BTreeMap<String, u64>,
    lone_ranks: Option<u32>,
    unpaired: BTreeMap<Unpaired, Stack>,
    shared_channel: bool,
    unseen_order: Option<[Stack; 2]>,
    pub has_windows: bool,
    unseen_receive: bool,
    failed_send: bool,
    /// By digest, the call stacks of polls that never failed in some run, with the first such run.
    unfailed: BTreeMap<u64, (Stack, usize)>,
    /// The digests of those that were seen to fail, and to be tried again.
    spinning: BTreeSet<u64>,
}

impl Doubts {
    pub fn of(analyzed: &AnalyzedRun, position: usize) -> Self {
        let run = &analyzed.run;
        let unfailed = races::unfailed_polls(&analyzed.run).into_iter().map(|poll| run.stack(poll.stack));
        let mut unmodelled: BTreeMap<String, u64> = BTreeMap::new();
        for process in run.processes().filter(|it| it.repertoire.unmodelled) {
            let mut counts = vec![0; process.trace.sites.len()];
            for call in process.trace.events.iter().map(|event| process.trace.call(event)) {
                counts[call.site.0 as usize] += u64::from(call.operation == Operation::Unmodelled);
            }
            for (site, count) in process.trace.sites.iter().zip(counts).filter(|&(_, count)| count > 0) {
                *unmodelled.entry(site.function.clone()).or_default() += count;
            }
        }
        // A receive that never told its answer is harmless unless there was a message for it.
        let has_unclaimed = |job: &Job| job.processes.iter().any(|it| job.unmatched_sends(it).next().is_some());
        Self {
            unmodelled,
            lone_ranks: run.processes().find_map(|process| lone_ranks(&process.trace.header)),
            unpaired: unpaired(run),
            unfailed: unfailed.map(|stack| (stack.digest(), (stack.clone(), position))).collect(),
            spinning: races::spinning_polls(&analyzed.run).into_iter().map(|stack| run.stack(stack).digest()).collect(),
            shared_channel: run.processes().any(|it| it.threads_share_a_channel() && !it.knows_thread_order()),
            unseen_order: run.jobs.iter().zip(&analyzed.window_findings).find_map(|(job, findings)| {
                let stack = |touch: Touch| run.stack(job[touch.rank].stack(touch.post(&job.processes))).clone();
                Some(findings.doubtful.first()?.touches.map(stack))
            }),
            has_windows: run.jobs.iter().any(|job| !job.windows.memories.is_empty()),
            unseen_receive: run.is_complete()
                && run.processes().any(Process::has_unseen_receive)
                && (run.jobs.iter().any(has_unclaimed) || run.processes().any(Process::has_contested_cancel)),
            failed_send: run.processes().any(Process::has_failed_send),
        }
    }

    pub fn merge(&mut self, other: Self) {
        for (function, count) in other.unmodelled {
            let most = self.unmodelled.entry(function).or_default();
            *most = count.max(*most);
        }
        for (digest, first) in other.unfailed {
            self.unfailed.entry(digest).or_insert(first);
        }
        self.spinning.extend(other.spinning);
        for (kind, stack) in other.unpaired {
            self.unpaired.entry(kind).or_insert(stack);
        }
        self.lone_ranks = self.lone_ranks.or(other.lone_ranks);
        self.shared_channel |= other.shared_channel;
        self.unseen_order = self.unseen_order.take().or(other.unseen_order);
        self.has_windows |= other.has_windows;
        self.unseen_receive |= other.unseen_receive;
        self.failed_send |= other.failed_send;
    }

    /// What one segment showed of these stacks does not hold for the run.
    pub fn doubt_spinning(&mut self, digests: impl Iterator<Item = u64>) {
        digests.for_each(|digest| _ = self.spinning.remove(&digest));
    }

    fn untried_polls(&self, evidence: &Evidence, symbols: &Symbols) -> Option<Doubt> {
        let is_open = |digest: &u64| !self.spinning.contains(digest) && !evidence.blames(*digest);
        let open = || self.unfailed.iter().filter(|(digest, _)| is_open(digest)).map(|(_, first)| first);
        let places: BTreeSet<Place> = open().map(|(stack, _)| symbols.place(stack)).collect();
        Some(Doubt::UntriedPolls { run: open().next()?.1, places: places.into_iter().take(3).collect() })
    }

    pub fn list(&self, runs: &[RunSummary], evidence: &Evidence, symbols: &Symbols) -> Vec<Doubt> {
        let complete = runs.iter().filter(|run| run.complete).count();
        let any = |test: fn(&Termination) -> bool| runs.iter().any(|run| test(&run.termination));
        let all_failed = any(|it| it.failure().is_some()) && !any(Termination::is_success);
        // A call that is not modelled explains a missing counterpart.
        let unpaired = self.unpaired.first_key_value().filter(|_| self.unmodelled.is_empty());
        let all = [
            (all_failed && complete >= 2).then_some(Doubt::AllFailed),
            any(|it| matches!(it, Termination::Stalled)).then_some(Doubt::Stalled),
            self.lone_ranks.map(Doubt::LoneRanks),
            runs.iter().map(|run| run.coverage).max().filter(|&it| it != Coverage::Whole).map(Doubt::Partial),
            unpaired.map(|(&kind, stack)| Doubt::Unpaired(kind, stack.call.clone(), symbols.place(stack))),
            (complete < 2).then_some(Doubt::NothingToCompare { complete }),
            (!self.unmodelled.is_empty()).then_some(Doubt::Unmodelled(self.unmodelled.clone())),
            self.shared_channel.then_some(Doubt::SharedChannel),
            self.unseen_order.as_ref().map(|stacks| Doubt::UnseenOrder(stacks.each_ref().map(|it| symbols.place(it)))),
            self.unseen_receive.then_some(Doubt::UnseenReceive),
            self.failed_send.then_some(Doubt::FailedSend),
            self.untried_polls(evidence, symbols),
            runs.iter().any(|run| !run.provenance.has_calls()).then_some(Doubt::Imported),
        ];
        all.into_iter().flatten().collect()
    }
}

/// How many ranks the launcher started, if that is several and this one found itself alone.
pub fn lone_ranks(header: &Header) -> Option<u32> {
    (header.world_size == 1 && header.launched_ranks > 1).then_some(header.launched_ranks)
}

fn unpaired(run: &Run) -> BTreeMap<Unpaired, Stack> {
    let mut found = BTreeMap::new();
    // Where all calls are on record, one without a counterpart is an error and no gap.
    for (kind, process, call) in
        run.jobs.iter().filter(|it| run.is_complete() && has_unseen_calls(it)).flat_map(Job::unpaired_calls)
    {
        found.entry(kind).or_insert_with(|| run.stack(process.stack(call)).clone());
    }
    found
}
