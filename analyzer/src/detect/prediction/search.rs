//! A search, depth first, for other decisions of MPI that end in a deadlock. The first path is the recorded one.
//!
//! In a small job it tries them all. In a large one it gives wildcards only the messages of other lines, a few
//! times for each pair of lines, so that its work stays in proportion to the job.

use super::machine::{Checkpoint, Decision, Machine};
use super::outcome::{BlockedCall, Prediction};
use super::progress::Progress;
use super::steering::{Wildcards, chosen_by, pattern_of, stack_of};
use crate::StackId;
use crate::detect::races::Race;
use crate::matching::Process;
use itertools::Itertools;
use racetrace_trace::{Rank, Sender};
use rustc_hash::{FxHashMap, FxHashSet};

/// The most steps for each recorded call.
const WORK_PER_CALL: u64 = 24;
/// How often the wildcards of one line are given the messages of another.
const TRIES: u32 = 32;

struct Search<'a> {
    machine: Machine<'a>,
    visited: FxHashSet<u64>,
    /// The work until which every decision is tried. It is set when the recorded path has ended.
    exhaustive_until: Option<u64>,
    tries: FxHashMap<[StackId; 2], u32>,
    /// The wildcards to which a deadlock has been put down.
    blamed: FxHashSet<StackId>,
    found: Vec<Prediction>,
}

struct Fork {
    checkpoint: Checkpoint,
    first: Decision,
    /// The best comes last. `None` until the search returns here.
    others: Option<Vec<Decision>>,
}

/// `races` are by rank. `has_open_cycles` tells that the recorded path needs a buffer where a wildcard has a choice.
pub(super) fn find(
    progress: Progress<'_>,
    races: &[Vec<Race>],
    wildcards: impl FnOnce() -> Option<Wildcards>,
    has_open_cycles: bool,
    exhaustive_work: u64,
) -> Vec<Prediction> {
    let job = progress.job;
    let raced = || {
        let all = job
            .processes
            .iter()
            .zip(races)
            .flat_map(|(it, races)| races.iter().filter_map(move |race| Some((it, race.receive?))));
        let all = all.map(|(process, receive)| (process, chosen_by(process, receive).unwrap_or(receive)));
        all.filter(|&(process, receive)| process[receive].takes() && pattern_of(process, receive).from == Sender::Any)
    };
    let is_plain = |it: &Process| {
        it.threads == 1
            && it.sends.iter().all(|send| send.ready == send.span.post)
            && it.has_finished()
            && !it.has_unseen_receive()
            && job.unmatched_sends(it).next().is_none()
    };
    if raced().next().is_none() || !job.processes.iter().all(is_plain) {
        return Vec::new();
    }
    let Some(wildcards) = wildcards() else { return Vec::new() };
    if !raced()
        .any(|(it, receive)| wildcards.is_free(it, receive) && (has_open_cycles || wildcards.may_rob(it, receive)))
    {
        return Vec::new();
    }
    let calls: usize = job.processes.iter().map(|process| process.trace.events.len()).sum();
    let mut search = Search {
        machine: Machine::new(progress, wildcards),
        visited: FxHashSet::default(),
        exhaustive_until: None,
        tries: FxHashMap::default(),
        blamed: FxHashSet::default(),
        found: Vec::new(),
    };
    search.run(exhaustive_work, 2 * exhaustive_work + WORK_PER_CALL * calls as u64);
    search.found
}

impl Search<'_> {
    fn run(&mut self, exhaustive_work: u64, most_work: u64) -> Option<()> {
        let mut forks: Vec<Fork> = Vec::new();
        while self.machine.work < most_work {
            self.machine.settle();
            if let Some(first) = self.first_decision() {
                forks.push(Fork { checkpoint: self.machine.checkpoint(), first, others: None });
                self.machine.decide(first);
                continue;
            }
            self.exhaustive_until.get_or_insert(self.machine.work + exhaustive_work);
            let decision = loop {
                let fork = forks.last_mut().filter(|_| self.machine.work < most_work)?;
                self.machine.go_back(fork.checkpoint);
                let others = fork.others.get_or_insert_with(|| self.other_decisions(fork.first));
                match std::iter::from_fn(|| others.pop()).find(|&other| self.is_worth_trying(other)) {
                    Some(decision) => break decision,
                    None => drop(forks.pop()),
                }
            };
            self.machine.wake_all();
            self.machine.decide(decision);
        }
        None
    }

    /// `None` at the end of a path.
    fn first_decision(&mut self) -> Option<Decision> {
        self.visited.insert(self.machine.digest).then_some(())?;
        if let Some(decision) = self.machine.next_recorded_match() {
            return Some(decision);
        }
        let other = self.machine.ranks().find_map(|rank| self.machine.matches(rank).first().copied());
        if other.is_none() {
            self.note_deadlock();
        }
        let release =
            self.machine.deviations.is_empty().then(|| self.machine.ranks().find_map(|it| self.machine.release(it)));
        release.flatten().or(other)
    }

    fn other_decisions(&mut self, first: Decision) -> Vec<Decision> {
        let (job, mut others) = (self.machine.progress.job, Vec::new());
        let ranks = match first {
            _ if self.is_exhaustive() => {
                self.machine.progress.forget_arrivals();
                others.extend(self.machine.ranks().filter_map(|rank| self.machine.release(rank)));
                Vec::from_iter(self.machine.ranks())
            }
            Decision::Release(_) => self.machine.ranks().collect(),
            Decision::Match(rank, receive, _) if self.machine.wildcards.may_rob(&job[rank], receive) => vec![rank],
            Decision::Match(..) => return others,
        };
        for rank in ranks {
            // A loop over one wildcard is written to take its messages in any order, so one of those stands for all.
            let mut matches = self.machine.matches(rank);
            matches.sort_by_key(|&it| !self.is_recorded(it));
            let (robbing, own): (Vec<_>, Vec<_>) =
                matches.into_iter().partition(|&it| self.stacks(it).is_some_and(|[a, b]| a != b));
            let receive = |it: &Decision| if let &Decision::Match(_, receive, _) = it { Some(receive) } else { None };
            others.extend(own.into_iter().unique_by(receive).chain(robbing));
        }
        others.retain(|&other| other != first);
        others.sort_by_key(|&it| matches!(it, Decision::Match(..)) && !self.is_recorded(it));
        others
    }

    fn is_worth_trying(&mut self, decision: Decision) -> bool {
        let Some(stacks) = self.stacks(decision).filter(|_| !self.is_recorded(decision)) else {
            return self.is_exhaustive();
        };
        let is_exhaustive = self.is_exhaustive();
        let tries = self.tries.entry(stacks).or_default();
        *tries += u32::from(!is_exhaustive);
        *tries <= TRIES && !self.blamed.contains(&stacks[0])
    }

    fn is_exhaustive(&self) -> bool {
        self.exhaustive_until.is_some_and(|until| self.machine.work < until)
    }

    fn is_recorded(&self, decision: Decision) -> bool {
        let Decision::Match(rank, receive, channel) = decision else { return false };
        self.machine.inboxes[rank.index()].as_ref().is_some_and(|it| it.recorded_taker(channel) == Some(receive))
    }

    /// Of a wildcard, and of the receive that had its message in the recording.
    fn stacks(&self, decision: Decision) -> Option<[StackId; 2]> {
        let Decision::Match(rank, receive, channel) = decision else { return None };
        let inbox = self.machine.inboxes[rank.index()].as_ref()?;
        Some([receive, inbox.recorded_taker(channel)?].map(|it| stack_of(inbox.process, it)))
    }

    /// No wildcard has a message, so MPI need not let any rank go on.
    fn note_deadlock(&mut self) -> Option<()> {
        let (job, machine) = (self.machine.progress.job, &mut self.machine);
        machine.work += job.processes.len() as u64;
        (!machine.ranks().any(|rank| machine.may_go_astray(rank))).then_some(())?;
        let start = machine.deviations.iter().map(|it| it.rank).chain(machine.ranks()).collect_vec();
        let chain = chain_from(start.into_iter().find_map(|rank| machine.blocked(rank))?, machine);
        let origin = |it: &BlockedCall| job[it.rank].origin_stack(job[it.rank].span(it.op));
        let culprits = match machine.deviations.first() {
            Some(first) => vec![stack_of(&job[first.rank], first.receive)],
            None => chain.iter().filter(|it| it.is_optional).map(origin).collect(),
        };
        if culprits.iter().any(|stack| !self.blamed.contains(stack)) {
            self.blamed.extend(culprits);
            self.found.push(Prediction { chain, deviations: machine.deviations.clone(), path: Some(machine.path()) });
        }
        Some(())
    }
}

/// A wildcard waits for all other ranks, so they all join the chain.
fn chain_from(first: BlockedCall, machine: &mut Machine<'_>) -> Vec<BlockedCall> {
    let (mut chain, mut members) = (vec![first], FxHashSet::<Rank>::from_iter([first.rank]));
    while let Some(awaited) = chain[chain.len() - 1].awaited {
        match members.insert(awaited).then(|| machine.blocked(awaited)).flatten() {
            Some(next) => chain.push(next),
            None => return chain,
        }
    }
    chain.extend(machine.ranks().filter(|rank| !members.contains(rank)).filter_map(|rank| machine.blocked(rank)));
    chain
}
