//! The state of a run that was cut short: who waited for whom, and which messages nobody took.

mod unreceived;

pub use unreceived::{NearMiss, Unreceived};

use crate::causality::{Semantics, Wait, awaited_by};
use crate::detect::mismatches::{CollectiveChecks, Mismatch};
use crate::matching::{Channel, Instance, Job, Op, Operands, Process, Run};
use crate::symbols::{CallPath, Symbols};
use crate::{EventId, ReceiveId};
use bincode::{Decode, Encode};
use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;
use racetrace_trace::{Ending, JobId, Operation, Quorum, Rank, SendMode, Sender};
use rustc_hash::{FxHashMap, FxHashSet};

/// The most messages that are listed, and the most ranks named for one blocked call.
const LISTED: usize = 64;

#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct Hang {
    /// A position in [`Run::jobs`].
    pub job: JobId,
    pub blocked: Vec<Blocked>,
    /// Ranks that stopped in their own code, each with its last call.
    pub outside: Vec<Stop>,
    /// Each waits for the next, and the last for the first. Empty if there is no cycle.
    pub cycle: Vec<Rank>,
    /// Those with a near miss first.
    pub unreceived: Vec<Unreceived>,
}

#[derive(Clone, Debug, PartialEq, Encode, Decode, serde::Serialize, serde::Deserialize)]
pub struct Stop {
    pub rank: Rank,
    pub call: String,
    pub stack: CallPath,
    pub has_returned: bool,
}

#[derive(Clone, Debug, Encode, Decode)]
pub struct Blocked {
    pub at: Stop,
    /// It was repeating a poll that failed.
    pub is_polling: bool,
    /// The ranks that have yet to do their part; the first few, if there are many.
    pub waits_for: Vec<Rank>,
    /// It has a wildcard that no message fits.
    pub waits_for_anyone: bool,
    /// It cannot return until some rank makes a call that it has not made.
    pub needs_others: bool,
    /// Whether the members disagree about this collective or an earlier one on its communicator.
    pub is_mismatched: bool,
}

impl Stop {
    pub fn at(run: &Run, process: &Process, call: EventId, symbols: &Symbols) -> Self {
        let (stack, has_returned) = (run.stack(process.stack(call)), process.outcome(call).is_some());
        Self { rank: process.rank(), call: stack.call.clone(), stack: symbols.path(stack), has_returned }
    }
}

impl Blocked {
    /// Whether no rank but those of `waits_for` can end its wait.
    pub fn lists_all_awaited(&self) -> bool {
        !self.waits_for_anyone && self.waits_for.len() < LISTED
    }
}

struct Scene<'a> {
    run: &'a Run,
    job: &'a Job,
    symbols: &'a Symbols,
    /// By series and ordinal, the members that have not posted a collective.
    absent: FxHashMap<(u32, u32), Vec<Rank>>,
    spare: FxHashMap<Rank, FxHashSet<Channel>>,
    mismatches: Vec<Mismatch>,
}

/// One for each job that did not finish.
pub fn find(run: &Run, symbols: &Symbols) -> Vec<Hang> {
    let unfinished = JobId::all().zip(&run.jobs).filter(|(_, job)| job.processes.iter().any(was_stopped));
    let scene = |job| Scene {
        run,
        job,
        symbols,
        absent: FxHashMap::default(),
        spare: spare_messages(job),
        mismatches: CollectiveChecks::of(job).mismatches,
    };
    unfinished.map(|(number, job)| scene(job).hang(number)).collect()
}

/// The last call in a damaged trace tells nothing of where its rank stopped.
fn was_stopped(process: &Process) -> bool {
    process.trace.ending == Ending::Open && !process.trace.events.is_empty()
}

impl Scene<'_> {
    fn hang(mut self, job: JobId) -> Hang {
        let mut hang = Hang { job, unreceived: self.unreceived(), ..Hang::default() };
        for process in self.job.processes.iter().filter(|process| was_stopped(process)) {
            let calls: Vec<EventId> = process.blocked_calls().collect();
            hang.blocked.extend(calls.iter().rev().map(|&call| self.blocked(process, call)));
            hang.outside
                .extend(process.events().next_back().filter(|_| calls.is_empty()).map(|it| self.stop(process, it)));
        }
        hang.cycle = cycle(&hang.blocked);
        hang
    }

    fn stop(&self, process: &Process, call: EventId) -> Stop {
        Stop::at(self.run, process, call, self.symbols)
    }

    fn blocked(&mut self, process: &Process, call: EventId) -> Blocked {
        let is_polling = process.operation(call).is_poll();
        let mut blocked = Blocked {
            at: self.stop(process, call),
            is_polling,
            waits_for: Vec::new(),
            waits_for_anyone: false,
            needs_others: false,
            is_mismatched: false,
        };
        if process.operation(call) == &Operation::Finalize {
            let is_busy = |other: &&Process| {
                other.events().next_back().is_none_or(|last| other.operation(last) != &Operation::Finalize)
            };
            blocked.waits_for.extend(self.job.processes.iter().filter(is_busy).map(Process::rank).take(LISTED));
        }
        if process.function(call) == "MPI_Buffer_detach" {
            let buffered =
                self.job.unmatched_sends(process).filter(|&it| process.outgoing(it).mode == SendMode::Buffered);
            blocked.waits_for.extend(buffered.map(|send| process.outlets[process[send].channel].peer));
        }
        let mut any_is_ready = false;
        for op in awaited_by(process, call) {
            // A probe that failed needed nothing, but the loop that repeats it needs the message.
            let wait = if let Op::Receive(it) = op {
                Wait::Message(it)
            } else {
                Semantics::STRICTEST.wait(self.job, process, op)
            };
            match wait {
                Wait::Receiver(send) if self.job.matched_receive(process, send).is_none() => {
                    blocked.waits_for.push(process.outlets[process[send].channel].peer)
                }
                Wait::Message(receive) if !self.has_message(process, receive) => match process.pattern(receive).from {
                    Sender::Rank(sender) => blocked.waits_for.push(sender),
                    Sender::Any | Sender::Nobody => blocked.waits_for_anyone = true,
                },
                Wait::Members(instance, _) => {
                    blocked.waits_for.extend(self.absent_from(&instance));
                    let precedes =
                        |it: &Mismatch| it.series == instance.series_number && it.ordinal <= instance.ordinal;
                    blocked.is_mismatched |= self.mismatches.iter().any(precedes);
                }
                Wait::Partners(partners) | Wait::Holders(partners) => {
                    blocked.waits_for.extend(partners.iter().filter(|it| it.call.is_none()).map(|it| it.rank));
                }
                Wait::Unknown => {}
                Wait::Nothing | Wait::Effect(_) | Wait::Message(_) | Wait::Receiver(_) | Wait::FileMembers(_) => {
                    any_is_ready = true
                }
            }
        }
        let needs_all = Operands::of(process.operation(call)).array.is_none_or(|(quorum, _)| quorum == Quorum::All);
        let lacks_one = !blocked.waits_for.is_empty() || blocked.waits_for_anyone || blocked.is_mismatched;
        blocked.needs_others = lacks_one && (needs_all || !any_is_ready);
        blocked.waits_for.sort_unstable();
        blocked.waits_for.dedup();
        blocked.waits_for.truncate(LISTED);
        blocked
    }

    /// Whether a receive has its message, or has not told its answer and fits one that nothing else took.
    fn has_message(&self, process: &Process, receive: ReceiveId) -> bool {
        let mut spare = self.spare.get(&process.rank()).into_iter().flatten();
        let is_unanswered =
            |it: &ReceiveId| process[*it].takes() && process[*it].channel.is_none() && process[*it].span.end.is_none();
        // An earlier wildcard may have taken it, and has yet to tell.
        let is_contested = |channel: &Channel| {
            let earlier =
                process.left_active.iter().filter_map(|&op| if let Op::Receive(it) = op { Some(it) } else { None });
            earlier.filter(|it| *it < receive && is_unanswered(it)).any(|it| channel.fits(process.pattern(it)))
        };
        self.job.matched_send(process, receive).is_some()
            && !process[receive].channel.is_some_and(|it| is_contested(&process.inlets[it]))
            || process[receive].channel.is_none() && spare.any(|channel| channel.fits(process.pattern(receive)))
    }

    fn absent_from(&mut self, instance: &Instance<'_>) -> &[Rank] {
        self.absent.entry((instance.series_number, instance.ordinal)).or_insert_with(|| {
            let members = instance.group().members.iter().zip(0..);
            members.filter(|&(_, it)| instance.part(it).is_none()).map(|(&rank, _)| rank).take(LISTED).collect()
        })
    }
}

/// By receiver, the incoming channels that hold a message which no receive is known to have taken.
fn spare_messages(job: &Job) -> FxHashMap<Rank, FxHashSet<Channel>> {
    let mut spare: FxHashMap<Rank, FxHashSet<Channel>> = FxHashMap::default();
    for sender in job.processes.iter() {
        for send in job.unmatched_sends(sender) {
            let channel = sender.outlets[sender[send].channel];
            spare.entry(channel.peer).or_default().insert(channel.seen_from_peer(sender.rank()));
        }
    }
    spare
}

fn cycle(blocked: &[Blocked]) -> Vec<Rank> {
    let waits: DiGraphMap<Rank, ()> =
        blocked.iter().flat_map(|it| it.waits_for.iter().map(|&other| (it.at.rank, other))).collect();
    let knots =
        tarjan_scc(&waits).into_iter().filter(|ranks| ranks.len() > 1 || waits.contains_edge(ranks[0], ranks[0]));
    let Some(knot) = knots.min_by_key(|ranks| ranks.iter().min().copied()) else { return Vec::new() };
    let members: FxHashSet<Rank> = knot.iter().copied().collect();
    let (mut path, mut places) = (Vec::new(), FxHashMap::default());
    let mut next = knot.into_iter().min();
    while let Some(rank) = next {
        if let Some(start) = places.insert(rank, path.len()) {
            return path.split_off(start);
        }
        path.push(rank);
        next = waits.neighbors(rank).filter(|other| members.contains(other)).min();
    }
    Vec::new()
}
