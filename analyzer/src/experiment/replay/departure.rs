//! Where a replay first did something that its recording did not.

use super::pins::{Pins, planned_calls, threads};
use crate::EventId;
use crate::detect::deeds::Narrator;
use crate::matching::{Op, Process, Run};
use crate::symbols::Symbols;
use racetrace_trace::plan::{Pin, Signature};
use racetrace_trace::{JobId, Operation, Outgoing, Pattern, Sender, ThreadId};
use rayon::prelude::*;

/// In both arrays the recording comes first.
struct Fork<'a> {
    pins: [&'a Pins<'a>; 2],
    /// `None` where the thread made no more calls.
    calls: [Option<EventId>; 2],
    /// The calls are alike, and MPI answered them differently.
    is_in_answer: bool,
}

/// A sentence that names the rank, the line, what was expected and what came. `None` if the replay
/// kept to the recording as far as both go.
pub fn departure(recording: &Run, replay: &Run, symbols: &Symbols) -> Option<String> {
    for (job, (recorded, replayed)) in JobId::all().zip(recording.jobs.iter().zip(&replay.jobs)) {
        let (expected, found) = (recorded.processes.len(), replayed.processes.len());
        if expected != found {
            return Some(format!("the job has {found} ranks where the recording has {expected}"));
        }
        let ranks = recorded.processes.par_iter().zip(&replayed.processes);
        let pins: Vec<[Pins<'_>; 2]> = ranks.map(|(recorded, replayed)| [recorded, replayed].map(Pins::of)).collect();
        let forks = pins.par_iter().filter_map(|pins| fork_of_rank(pins.each_ref()));
        if let Some(fork) = forks.min_by_key(Fork::time) {
            return Some(fork.tell([recording, replay], job, symbols));
        }
    }
    let (expected, found) = (recording.jobs.len(), replay.jobs.len());
    (found > expected && recording.is_complete() || found < expected && replay.is_complete())
        .then(|| format!("the command started {found} MPI jobs where the recording has {expected}"))
}

/// Threads are numbered by a race, so each but the main one is held against the recorded thread that it follows longest.
fn fork_of_rank<'a>(pins: [&'a Pins<'a>; 2]) -> Option<Fork<'a>> {
    let of_thread = |own: ThreadId| {
        let peers = threads(pins[0].process).filter(|peer| (peer.0 == 0) == (own.0 == 0));
        let forks: Option<Vec<_>> = peers.map(|peer| fork_of_thread(pins, [peer, own])).collect();
        forks?.into_iter().max_by_key(|fork| fork.calls[1].unwrap_or(EventId::LAST))
    };
    threads(pins[1].process).filter_map(of_thread).min_by_key(Fork::time)
}

fn fork_of_thread<'a>(pins: [&'a Pins<'a>; 2], threads: [ThreadId; 2]) -> Option<Fork<'a>> {
    let processes = pins.map(|pins| pins.process);
    let mut calls = [0, 1].map(|side| planned_calls(processes[side], threads[side]).peekable());
    loop {
        let misses = [0, 1]
            .map(|side| std::iter::from_fn(|| calls[side].next_if(|&call| processes[side].has_failed(call))).min());
        let next = calls.each_mut().map(Iterator::next);
        let fork = |calls, is_in_answer| Some(Fork { pins, calls, is_in_answer });
        let (expected, found) = match next {
            [Some(expected), _]
                if misses[1].is_some() && misses[0].is_none() && !processes[0].operation(expected).is_poll() =>
            {
                return fork([next[0], misses[1]], false);
            }
            [Some(expected), Some(found)] => (expected, found),
            [None, None] => return None,
            _ => return fork(next, false).filter(|_| processes[usize::from(next[0].is_some())].has_finished()),
        };
        if essence(processes[0].operation(expected)) != essence(processes[1].operation(found)) {
            // A poll that never returned was only the last of those that failed.
            let is_cut = |side: usize, call| {
                processes[side].outcome(call).is_none() && processes[side].operation(call).is_poll()
            };
            return fork(next, false).filter(|_| !is_cut(0, expected) && !is_cut(1, found));
        }
        let answers = [pins[0].recorded(expected), pins[1].recorded(found)];
        if answers[0] != answers[1] && !answers.contains(&Pin::Free) && !matches!(answers[0], Pin::Senders(_)) {
            return fork(next, true);
        }
    }
}

fn essence(operation: &Operation) -> (Option<Signature>, u64) {
    let bytes = match operation {
        Operation::Send { send, .. } | Operation::SendReceive { send, .. } => send.bytes,
        Operation::Collective { collective, .. } => collective.bytes,
        _ => 0,
    };
    (Signature::of(operation), bytes)
}

impl Fork<'_> {
    /// An answer differs only once the pins are released, which another fork has caused.
    fn time(&self) -> (bool, u64) {
        let process = self.pins[1].process;
        let entry =
            self.calls[1].map(|call| process.trace.header.realtime_origin.saturating_add(process[call].entry.0));
        (self.is_in_answer, entry.unwrap_or(u64::MAX))
    }

    fn tell(&self, runs: [&Run; 2], job: JobId, symbols: &Symbols) -> String {
        let [expected, found] = [0, 1].map(|side| {
            let (run, process) = (runs[side], self.pins[side].process);
            let Some(call) = self.calls[side] else { return "made no more calls".to_owned() };
            let place = symbols.place(run.stack(process.stack(call)));
            if !self.is_in_answer {
                return format!("called {}{} at {place}", process.function(call), arguments(process, call));
            }
            let receive = process.posted(call).find_map(|op| match op {
                Op::Receive(receive) => Some(receive),
                _ => None,
            });
            let answer = Narrator { run, job, process }.answer(call, receive).tell(symbols);
            format!("{answer}, in {} at {place}", process.function(call))
        });
        let communicators = if expected == found { ", on another communicator or with other requests" } else { "" };
        format!("rank {} {found}; in the recording it {expected}{communicators}", self.pins[1].process.rank())
    }
}

fn arguments(process: &Process, call: EventId) -> String {
    let sent = |send: &Outgoing| {
        let to = send.to.map_or_else(|| "nobody".to_owned(), |rank| format!("rank {rank}"));
        format!("{} bytes to {to}, tag {}", send.bytes, send.tag)
    };
    let wanted = |pattern: &Pattern| {
        let from = match pattern.from {
            Sender::Rank(rank) => format!("rank {rank}"),
            Sender::Any => "any sender".to_owned(),
            Sender::Nobody => "nobody".to_owned(),
        };
        format!("from {from}, {}", pattern.tag.map_or_else(|| "any tag".to_owned(), |tag| format!("tag {tag}")))
    };
    match process.operation(call) {
        Operation::Send { send, .. } => format!(" ({})", sent(send)),
        Operation::SendReceive { send, pattern, .. } => format!(" ({}; {})", sent(send), wanted(pattern)),
        Operation::Receive { pattern, .. } | Operation::Probe { pattern, .. } => format!(" ({})", wanted(pattern)),
        Operation::Collective { collective, .. } => {
            let root = collective.root.map(|root| format!(", root {root}")).unwrap_or_default();
            format!(" ({} bytes{root})", collective.bytes)
        }
        _ => String::new(),
    }
}
