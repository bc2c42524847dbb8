//! One race decided the other way: which to try, the plans that force it, and whether a run obeyed.
//!
//! Whatever does not happen after the race cannot depend on its answer. That includes the past of
//! the rival message, and it becomes the scripts. Later choices are pinned by site, and give way.

use super::firm_pins::{FirmPins, can_give_way};
use super::pins::{LEFT_OUT, Pins, planned_calls, threads};
use super::poll_control::LONGEST_HOLD;
use super::routes::{Change, Draft};
use super::turns::{Reach, Turns};
use super::unanswered::{self, ForcedMatch};
use crate::causality::{Fold, Node, NodeMap};
use crate::compare::sources::Caller;
use crate::detect::AnalyzedRun;
use crate::detect::actions::Action;
use crate::detect::races::{self, Alternative, Kind, Race};
use crate::matching::{Job, Op, Process, RankCall, ReceiveKind, Run};
use crate::store::Reaction;
use crate::symbols::Symbols;
use crate::{Error, EventId, ReceiveId};
use racetrace_trace::plan::{Pin, PinnedMessage, ReplayPolicy};
use racetrace_trace::{JobId, Note, Operation, Quorum, Rank};
use rustc_hash::FxHashSet;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

#[derive(Clone, Copy, Debug)]
pub struct Forcing {
    job: JobId,
    rank: Rank,
    race: Race,
    /// A control made the poll fail many times to show its race, so one failure may do nothing.
    keeps_failing: bool,
}

impl Forcing {
    fn new(run: &Run, job: JobId, rank: Rank, race: Race) -> Self {
        let is_known = || {
            run.poll_findings.reaction(run.stack(run[job][rank].stack(race.call)).digest()) == Some(Reaction::GoesOn)
        };
        Self { job, rank, race, keeps_failing: race.alternative == Alternative::Nothing && is_known() }
    }

    /// Up to `limit` other answers of a caller's calls in one run. Each call stack has a turn before any has a second.
    /// Then those whose rivals are most unlike come first; among equals, the list spreads over the whole run and all its ranks.
    pub fn candidates(analyzed: &AnalyzedRun, kind: Kind, caller: &Caller, limit: usize) -> Vec<Self> {
        let is_own: Vec<bool> =
            analyzed.run.stacks.iter().map(|stack| caller.digests.contains(&stack.digest())).collect();
        let mut calls = Vec::new();
        for (job, ranks) in JobId::all().zip(&analyzed.races) {
            for (process, races) in analyzed.run[job].processes.iter().zip(ranks) {
                let own = races.iter().filter(|race| race.kind == kind && is_own[process.stack(race.call).index()]);
                calls.extend(own.map(|&race| Self::new(&analyzed.run, job, process.rank(), race)));
            }
        }
        calls.dedup_by_key(|it| (it.job, it.rank, it.race.call));
        let mut shared = FxHashSet::default();
        calls.retain(|it| {
            !matches!(it.race.alternative, Alternative::Swap(_)) || shared.insert((it.job, it.race.alternative))
        });
        let mut calls: Vec<(usize, Self)> = calls.into_iter().enumerate().collect();
        let count = calls.len();
        calls.sort_by_key(|&(place, it)| (Reverse(it.race.contrast.weight()), spread(place, count)));
        let calls = with_each_stack_first(analyzed, calls.into_iter().map(|(_, forcing)| forcing));
        let mut all = Vec::new();
        let mut by_rank: BTreeMap<(JobId, Rank), BTreeMap<EventId, usize>> = BTreeMap::new();
        for (turn, it) in calls.take(limit).enumerate() {
            if kind == Kind::AccessOrder {
                all.push(((Reverse(0), turn, 0), it));
            } else {
                by_rank.entry((it.job, it.rank)).or_default().insert(it.race.call, turn);
            }
        }
        for ((job, rank), turns) in by_rank {
            let calls: Vec<EventId> = turns.keys().copied().collect();
            let mut races = races::all_alternatives(&analyzed.run[job], analyzed.order(job), rank, &calls);
            races.retain(|race| race.kind == kind && can_be_pinned(&analyzed.run[job], rank, race));
            for rivals in races.chunk_by_mut(|a, b| a.call == b.call) {
                rivals.sort_by_key(|race| Reverse(race.contrast.weight()));
                let order = |(place, &race): (usize, &Race)| {
                    (
                        (Reverse(race.contrast.weight()), place + turns[&race.call], place),
                        Self::new(&analyzed.run, job, rank, race),
                    )
                };
                all.extend(rivals.iter().enumerate().map(order));
            }
        }
        all.sort_by_key(|&(order, _)| order);
        with_each_stack_first(analyzed, all.into_iter().map(|(_, forcing)| forcing)).take(limit).collect()
    }

    /// Writes the plans into `folder`. After the race, the caller's own calls go free.
    ///
    /// A receive that cannot wait for its message before it is posted cannot give way either. Such
    /// receives are pinned after the race only where `firm_pins` allows, and the result tells whether any was.
    pub fn plan(
        &self,
        analyzed: &AnalyzedRun,
        caller: &Caller,
        firm_pins: &FirmPins,
        policy: ReplayPolicy,
        folder: &Path,
    ) -> Result<bool, Error> {
        let stacks = &analyzed.run.stacks;
        let pinned_stacks: Vec<bool> = stacks.iter().map(|it| !caller.digests.contains(&it.digest())).collect();
        let may_pin_firmly: Vec<bool> =
            stacks.iter().zip(&pinned_stacks).map(|(it, &is_pinned)| is_pinned && firm_pins.allows(it)).collect();
        let (future, has_firm_pins) = (self.future(analyzed), AtomicBool::new(false));
        let changed = self.changed_calls(&analyzed.run[self.job]);
        let is_past = |job: JobId, node| job < self.job || job == self.job && future.get(node) == Some(0);
        let is_changed =
            |job: JobId, process: &Process, call| job == self.job && changed.contains(&(process.rank(), call));
        let turns = |number: JobId, job: &Job| {
            let reach = |process: &Process, call| match () {
                () if is_past(number, Node::exit(process, call)) || is_changed(number, process, call) => Reach::Script,
                () if pinned_stacks[process.stack(call).index()] => Reach::BySite,
                () => Reach::Free,
            };
            let swap = if let Alternative::Swap(calls) = self.race.alternative { Some(calls) } else { None };
            Turns::of(job, reach, swap.filter(|_| number == self.job), 0)
        };
        super::write_plans(&analyzed.run, policy, folder, turns, |job, process, turns| {
            let is_past = |node| is_past(job, node);
            let in_script = |event| is_past(Node::exit(process, event)) || is_changed(job, process, event);
            let pins = Pins::of(process);
            let holds = |receive: ReceiveId| {
                if process[receive].kind == ReceiveKind::Void {
                    return pins.cancel_of(receive).is_some_and(|cancel| is_past(Node::exit(process, cancel)));
                }
                if is_past(Node::matched(process, receive)) || can_give_way(process, receive) {
                    return true;
                }
                let holds = pins.cancel_of(receive).is_none()
                    && may_pin_firmly[process.stack(process[receive].span.post).index()];
                has_firm_pins.fetch_or(holds, Ordering::Relaxed);
                holds
            };
            let own = changed.iter().find(|it| job == self.job && it.0 == process.rank());
            let change = own.map(|&(_, call)| self.change(&analyzed.run[job], process, call)).unwrap_or_default();
            Draft {
                in_script: &in_script,
                pinned_stacks: &pinned_stacks,
                holds: &holds,
                change,
                ..Draft::whole(process)
            }
            .routes(turns)
        })?;
        Ok(has_firm_pins.into_inner())
    }

    /// Whether `trial`, a run in which no rank left its script, shows that the race got the forced answer.
    /// If it ended before the program saw that answer, the answer is stored with it for its replays.
    pub fn verify(&self, analyzed: &AnalyzedRun, trial: &Run) -> Result<bool, Error> {
        let recorded = analyzed.process(self.job, self.rank);
        let Some(job) = trial.jobs.get(self.job.index()) else { return Ok(false) };
        let Some(process) = job.processes.get(self.rank.index()) else { return Ok(false) };
        if let Alternative::Swap([first, second]) = self.race.alternative {
            // The first waits for the second. If it never returned, the other order ended the job before that, or did not come.
            let has_returned = |(rank, call): RankCall| {
                let process = job.processes.get(rank.index());
                process.is_some_and(|it| {
                    self.calls_in(analyzed, (rank, call), trial, it).iter().any(|&call| it.outcome(call).is_some())
                })
            };
            return Ok(has_returned(second) && (has_returned(first) || !trial.is_complete()));
        }
        let change = self.change(&analyzed.run[self.job], recorded, self.race.call);
        for call in self.calls_in(analyzed, (self.rank, self.race.call), trial, process) {
            if let Some((_, pin)) = &change.call {
                let is_given = match pin {
                    _ if process.outcome(call).is_none() => false,
                    Pin::Miss | Pin::MissFor(_) => process.has_failed(call),
                    _ => Pins::of(process).recorded(call) == *pin,
                };
                if is_given {
                    return Ok(true);
                }
                continue;
            }
            let place = recorded.posted(self.race.call).position(|op| Some(op) == self.race.receive.map(Op::Receive));
            let (Some(place), Alternative::Message { from, .. }) = (place, self.race.alternative) else { continue };
            let Some(Op::Receive(receive)) = process.posted(call).nth(place) else { continue };
            let tag = change.receives.values().flatten().find_map(|message| message.tag);
            match process[receive].channel {
                Some(channel)
                    if process.inlets[channel].peer == from
                        && tag.is_none_or(|it| it == process.inlets[channel].tag) =>
                {
                    return Ok(true);
                }
                // The answer itself can be fatal, or starve a later receive.
                None if unanswered::has_message_from(job, process, receive, from) => {
                    ForcedMatch::new(self.job, self.rank, call, place, from).store(trial)?;
                    return Ok(true);
                }
                _ => {}
            }
        }
        Ok(false)
    }

    /// The digest of the call's stack.
    pub fn stack(&self, run: &Run) -> u64 {
        run.stack(run[self.job][self.rank].stack(self.race.call)).digest()
    }

    /// The rank whose race is forced, and the answer that it gets.
    pub fn action(&self, run: &Run, symbols: &Symbols) -> (Rank, Action) {
        (self.rank, Action::of_alternative(run, self.job, self.rank, &self.race).located(symbols))
    }

    /// The call of `process`, a rank of `trial`, that stands where a recorded one did: at most one for each thread.
    fn calls_in(&self, analyzed: &AnalyzedRun, (rank, call): RankCall, trial: &Run, process: &Process) -> Vec<EventId> {
        let recorded = analyzed.process(self.job, rank);
        let earlier = planned_calls(recorded, recorded[call].thread).take_while(|&it| it < call);
        let steps = earlier.filter(|&it| !recorded.has_failed(it)).count();
        let digest = analyzed.run.stack(recorded.stack(call)).digest();
        let must_fail = self
            .change(&analyzed.run[self.job], recorded, call)
            .call
            .is_some_and(|(_, pin)| matches!(pin, Pin::Miss | Pin::MissFor(_)));
        let is_own = |&it: &EventId| trial.stack(process.stack(it)).digest() == digest;
        let of_thread = |thread| {
            let mut calls = planned_calls(process, thread);
            let is_reached = calls.by_ref().filter(|&it| !process.has_failed(it)).take(steps).count() == steps;
            calls.find(|it| !process.has_failed(*it) || must_fail && is_own(it)).filter(|it| is_reached && is_own(it))
        };
        threads(process).filter_map(of_thread).collect()
    }

    /// The race's call, and those of other ranks or threads that must change with it.
    fn changed_calls(&self, job: &Job) -> Vec<RankCall> {
        let process = &job[self.rank];
        match (self.race.alternative, process.posted(self.race.call).next()) {
            (Alternative::Swap(calls), _) => calls.to_vec(),
            (Alternative::Places, Some(Op::Part(part))) => {
                let members = job
                    .instance(process, part)
                    .into_iter()
                    .flat_map(|it| (0..it.group().members.len() as u32).filter_map(move |member| it.part(member)));
                members.map(|(member, part)| (member.rank(), member[part].span.post)).collect()
            }
            _ => vec![(self.rank, self.race.call)],
        }
    }

    /// `call` is one of the [`changed_calls`](Self::changed_calls).
    fn change(&self, job: &Job, process: &Process, call: EventId) -> Change {
        let operation = process.operation(call);
        if let Some(send @ Op::Send(_)) = process.cancelled_by(call) {
            let pins = if self.race.alternative == Alternative::Nothing {
                [Pin::Withheld, Pin::Free]
            } else {
                [Pin::Free, Pin::NoCancel]
            };
            let [post, cancel] = pins;
            return Change {
                post: Some((process.span(send).post, post)),
                call: Some((call, cancel)),
                ..Change::default()
            };
        }
        let receive = |sender| self.race.receive.map(|receive| (receive, sender));
        let message = |from: Rank, send| {
            let chooses_tag = self.race.receive.is_some_and(|it| process.chooses_tag(it));
            Some(PinnedMessage { from, tag: chooses_tag.then(|| job[from].outgoing(send).tag) })
        };
        let (receive, pin) = match (self.race.alternative, operation) {
            (Alternative::Swap(_), _) => (None, None),
            (Alternative::Neighbours | Alternative::Places, _) => {
                (None, Some(self.reversed_topology(job, process, call)))
            }
            (Alternative::Message { from, send }, Operation::Cancel { .. }) => {
                (receive(message(from, send)), Some(Pin::NoCancel))
            }
            (Alternative::Message { from, send }, Operation::Probe { pattern, .. }) => {
                let is_open = pattern.from == racetrace_trace::Sender::Any
                    || message(from, send).is_some_and(|it| it.tag.is_some());
                (None, Some(if is_open { Pin::Sender(message(from, send)) } else { Pin::Success }))
            }
            (Alternative::Message { from, send }, _) => (receive(message(from, send)), None),
            (Alternative::Nothing, Operation::Cancel { .. }) => (receive(None), Some(Pin::Free)),
            (Alternative::Nothing, _) if self.keeps_failing => (None, Some(Pin::MissFor(LONGEST_HOLD))),
            (Alternative::Nothing, _) => (None, Some(Pin::Miss)),
            (_, Operation::Complete { quorum: Quorum::All, .. } | Operation::Peek { quorum: Quorum::All, .. }) => {
                (None, Some(Pin::Success))
            }
            (_, Operation::Synchronise { .. }) => (None, Some(Pin::Success)),
            (Alternative::Request { index, .. }, _) => (None, Some(Pin::Requests(vec![index]))),
        };
        Change { receives: receive.into_iter().collect(), call: pin.map(|pin| (call, pin)), post: None }
    }

    fn reversed_topology(&self, job: &Job, process: &Process, call: EventId) -> Pin {
        let Pin::Topology { mut key, mut neighbours } = Pins::of(process).recorded(call) else { return Pin::Free };
        if self.race.alternative == Alternative::Neighbours {
            neighbours
                .iter_mut()
                .flat_map(|lists| &mut **lists)
                .for_each(|list| *list = Vec::from_iter(list.iter()).into_iter().rev().collect());
        } else {
            let is_placed =
                |&(rank, call): &RankCall| job[rank].notes(call).any(|note| matches!(note, Note::Place(Some(_))));
            let last = (self.changed_calls(job).into_iter().filter(is_placed).count() as u32).saturating_sub(1);
            key = key.map(|key| if key == LEFT_OUT { key } else { last.saturating_sub(key) });
        }
        Pin::Topology { key, neighbours }
    }

    /// Zero for each node of the race's job that does not happen after it.
    fn future(&self, analyzed: &AnalyzedRun) -> NodeMap {
        let (job, process) = (&analyzed.run[self.job], analyzed.process(self.job, self.rank));
        let matched = self.race.receive.filter(|&receive| !process[receive].has_no_message());
        // A nonblocking receive goes on from its post without its answer.
        let is_post = matched.is_some_and(|receive| process[receive].span.post == self.race.call);
        let robbed = match self.race.alternative {
            Alternative::Message { from, send } => job.matching.receives_of(from)[send.index()],
            _ => None,
        };
        let mut roots: Vec<Node> = matched.into_iter().chain(robbed).map(|it| Node::matched(process, it)).collect();
        for (rank, call) in self.changed_calls(job).into_iter().filter(|_| !is_post) {
            roots.push(Node::exit(&job[rank], call));
            roots.extend(
                job[rank]
                    .posted(call)
                    .filter_map(|op| if let Op::Access(it) = op { Some(Node::effect(&job[rank], it)) } else { None }),
            );
        }
        if let Some(Op::Send(send)) = process.cancelled_by(self.race.call) {
            roots
                .extend(job.matched_receive(process, send).map(|(receiver, receive)| Node::matched(receiver, receive)));
        }
        let roots = FxHashSet::from_iter(roots);
        let mut future = NodeMap::new(job);
        let step = |node| if roots.contains(&node) { Fold::Is(1) } else { Fold::AtLeast(0) };
        analyzed.order(self.job).fold_past(job, &mut future, Node::all(job).filter(|node| !roots.contains(node)), step);
        future
    }
}

/// No pin tells two messages of one channel apart.
fn can_be_pinned(job: &Job, rank: Rank, race: &Race) -> bool {
    let (Alternative::Message { from, send }, Some(receive)) = (race.alternative, race.receive) else { return true };
    job.matched_send(&job[rank], receive)
        .is_none_or(|(sender, own)| sender.rank() != from || sender[own].channel != sender[send].channel)
}

fn with_each_stack_first(analyzed: &AnalyzedRun, all: impl Iterator<Item = Forcing>) -> impl Iterator<Item = Forcing> {
    let mut seen = FxHashSet::default();
    let (first, rest): (Vec<_>, Vec<_>) =
        all.partition(|it| seen.insert(analyzed.process(it.job, it.rank).stack(it.race.call)));
    first.into_iter().chain(rest)
}

/// Sorts `count` places as the first, the last, the middle, the quarters, and so on.
fn spread(place: usize, count: usize) -> usize {
    if place > 0 && place + 1 == count { 1 } else { place.reverse_bits() }
}
