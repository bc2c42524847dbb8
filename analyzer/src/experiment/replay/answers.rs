//! The answers of a run by call stack, to tell where another run was answered otherwise.

use super::pins::Pins;
use super::turns::successions;
use crate::EventId;
use crate::matching::{Op, Process, RankCall, Run};
use crate::symbols::Stack;
use racetrace_trace::plan::Pin;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::hash::BuildHasher;

/// By the digest of a stack and a process's place in the run, a hash of each answer in turn.
pub struct SiteAnswers(FxHashMap<(u64, usize), Vec<u64>>);

/// By the digest of a stack, how often each process's polls failed there.
pub fn failed_polls(run: &Run) -> FxHashMap<u64, Vec<u64>> {
    let (digests, processes) = (Vec::from_iter(run.stacks.iter().map(Stack::digest)), run.processes().count());
    let mut counts: FxHashMap<u64, Vec<u64>> = FxHashMap::default();
    for (place, process) in run.processes().enumerate() {
        for event in process.events().filter(|&event| process.has_failed(event)) {
            let repeats = process.trace.repeats_after(event.index() as u32).map_or(0, |repeats| repeats.count);
            counts.entry(digests[process.stack(event).index()]).or_insert_with(|| vec![0; processes])[place] +=
                1 + repeats;
        }
    }
    counts
}

impl SiteAnswers {
    pub fn of(run: &Run) -> Self {
        let digests: Vec<u64> = run.stacks.iter().map(Stack::digest).collect();
        let mut answers: FxHashMap<_, Vec<u64>> = FxHashMap::default();
        // By call, the sum of the hashes of those of other threads that came directly before it.
        let mut turns: FxHashMap<(usize, EventId), u64> = FxHashMap::default();
        for (job, first) in
            run.jobs.iter().scan(0, |ranks, job| Some((job, std::mem::replace(ranks, *ranks + job.processes.len()))))
        {
            let lineage = |(rank, call): RankCall| (rank, job[rank].trace.lineages.get(job[rank].thread(call).index()));
            for [from, to] in successions(job).filter(|&[from, to]| lineage(from) != lineage(to)) {
                turns.entry((first + from.0.index(), from.1)).or_default();
                let sum = turns.entry((first + to.0.index(), to.1)).or_default();
                *sum = sum.wrapping_add(if is_retried(&job[from.0], from.1) {
                    0
                } else {
                    FxBuildHasher.hash_one((1, lineage(from)))
                });
            }
        }
        for (place, process) in run.processes().enumerate() {
            let pins = Pins::of(process);
            for (event, pin) in process.events().map(|event| (event, pins.recorded(event))) {
                let turn = turns.get(&(place, event)).filter(|_| !is_retried(process, event));
                if pin != Pin::Free || turn.is_some() {
                    let stack = digests[process.stack(event).index()];
                    answers.entry((stack, place)).or_default().push(FxBuildHasher.hash_one((pin, turn)));
                }
            }
        }
        Self(answers)
    }

    /// Whether MPI answered a choice there.
    pub fn has(&self, stack: &Stack) -> bool {
        let digest = stack.digest();
        self.0.keys().any(|&(stack, _)| stack == digest)
    }

    /// The digests of the stacks at which the runs differ, as far as both got.
    pub fn contradicted_by(&self, other: &Self) -> FxHashSet<u64> {
        let differs = |(key, own): &(_, &Vec<u64>)| {
            other.0.get(*key).is_some_and(|theirs| own.iter().zip(theirs).any(|(a, b)| a != b))
        };
        self.0.iter().filter(differs).map(|(&(stack, _), _)| stack).collect()
    }
}

/// Whether the call is one pass of a loop that waits for a value in a window.
fn is_retried(process: &Process, call: EventId) -> bool {
    process.posted(call).any(|op| match op {
        Op::Access(access) => process[access].is_retried,
        Op::Epoch(epoch) => process[epoch].is_retried,
        Op::Send(_) | Op::Receive(_) | Op::Part(_) | Op::Io(_) => false,
    })
}
