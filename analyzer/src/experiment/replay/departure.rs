//! Where a replay first did something that its recording did not.

use super::pins::{Pins, planned_calls, threads};
use crate::EventId;
use crate::detect::actions::Action;
use crate::matching::{Op, Run};
use crate::symbols::{Place, Symbols};
use racetrace_trace::plan::{Pin, Signature};
use racetrace_trace::{JobId, Operation, Rank, ThreadId};
use rayon::prelude::*;

/// Each pair has the recording first, and then the replay.
#[derive(Clone, Debug, PartialEq)]
pub enum Departure {
    Jobs([usize; 2]),
    Ranks([usize; 2]),
    /// A call is `None` where the thread made no more.
    Call(Rank, Box<[Option<DepartingCall>; 2]>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct DepartingCall {
    pub function: String,
    pub place: Place,
    pub operation: Operation,
    /// What MPI answered, if the two calls differ only in that.
    pub answer: Option<Action>,
}

/// The first calls at which a thread and its recording differ. In both arrays the recording comes first.
struct CallPair<'a> {
    pins: [&'a Pins<'a>; 2],
    /// `None` where the thread made no more calls.
    calls: [Option<EventId>; 2],
    /// The calls are alike, and MPI answered them differently.
    is_in_answer: bool,
}

/// `None` if the replay kept to the recording as far as both go.
pub fn departure(recording: &Run, replay: &Run, symbols: &Symbols) -> Option<Departure> {
    for (job, (recorded, replayed)) in JobId::all().zip(recording.jobs.iter().zip(&replay.jobs)) {
        let (expected, found) = (recorded.processes.len(), replayed.processes.len());
        if expected != found {
            return Some(Departure::Ranks([expected, found]));
        }
        let ranks = recorded.processes.par_iter().zip(&*replayed.processes);
        let pins: Vec<[Pins<'_>; 2]> = ranks.map(|(recorded, replayed)| [recorded, replayed].map(Pins::of)).collect();
        let pairs = pins.par_iter().filter_map(|pins| first_unlike_of_rank(pins.each_ref()));
        if let Some(pair) = pairs.min_by_key(CallPair::time) {
            return Some(pair.describe([recording, replay], job, symbols));
        }
    }
    let (expected, found) = (recording.jobs.len(), replay.jobs.len());
    (found > expected && recording.is_complete() || found < expected && replay.is_complete())
        .then_some(Departure::Jobs([expected, found]))
}

/// Threads are numbered by a race, so each but the main one is held against the recorded thread that it follows longest.
fn first_unlike_of_rank<'a>(pins: [&'a Pins<'a>; 2]) -> Option<CallPair<'a>> {
    let of_thread = |own: ThreadId| {
        let peers = threads(pins[0].process).filter(|peer| (peer.0 == 0) == (own.0 == 0));
        let pairs: Option<Vec<_>> = peers.map(|peer| first_unlike_of_thread(pins, [peer, own])).collect();
        pairs?.into_iter().max_by_key(|pair| pair.calls[1].unwrap_or(EventId::LAST))
    };
    threads(pins[1].process).filter_map(of_thread).min_by_key(CallPair::time)
}

fn first_unlike_of_thread<'a>(pins: [&'a Pins<'a>; 2], threads: [ThreadId; 2]) -> Option<CallPair<'a>> {
    let processes = pins.map(|pins| pins.process);
    let mut calls = [0, 1].map(|side| planned_calls(processes[side], threads[side]).peekable());
    loop {
        let misses = [0, 1]
            .map(|side| std::iter::from_fn(|| calls[side].next_if(|&call| processes[side].has_failed(call))).min());
        let next = calls.each_mut().map(Iterator::next);
        let pair = |calls, is_in_answer| Some(CallPair { pins, calls, is_in_answer });
        let (expected, found) = match next {
            [Some(expected), _]
                if misses[1].is_some() && misses[0].is_none() && !processes[0].operation(expected).is_poll() =>
            {
                return pair([next[0], misses[1]], false);
            }
            [Some(expected), Some(found)] => (expected, found),
            [None, None] => return None,
            _ => return pair(next, false).filter(|_| processes[usize::from(next[0].is_some())].has_finished()),
        };
        if essence(processes[0].operation(expected)) != essence(processes[1].operation(found)) {
            // A poll that never returned was only the last of those that failed.
            let is_cut = |side: usize, call| {
                processes[side].outcome(call).is_none() && processes[side].operation(call).is_poll()
            };
            return pair(next, false).filter(|_| !is_cut(0, expected) && !is_cut(1, found));
        }
        let answers = [pins[0].recorded(expected), pins[1].recorded(found)];
        if answers[0] != answers[1] && !answers.contains(&Pin::Free) && !matches!(answers[0], Pin::Senders(_)) {
            return pair(next, true);
        }
    }
}

fn essence(operation: &Operation) -> (Option<Signature>, u64) {
    use Operation::*;
    let bytes = match operation {
        Send { send, .. } | SendReceive { send, .. } => send.bytes,
        Collective { collective, .. } => collective.bytes,
        Receive { .. } | Probe { .. } | ReceiveClaimed { .. } | Start { .. } | Complete { .. } | Peek { .. } => 0,
        Init | Finalize | Abort { .. } | Cancel { .. } | Free { .. } | Io { .. } | Local | Unmodelled => 0,
        Synchronise { .. } | Ready { .. } => 0,
        Access { access, .. } => access.remote.bytes,
    };
    (Signature::of(operation), bytes)
}

impl CallPair<'_> {
    /// An answer differs only once the pins are released, which another pair has caused.
    fn time(&self) -> (bool, u64) {
        let process = self.pins[1].process;
        let entry =
            self.calls[1].map(|call| process.trace.header.realtime_origin.saturating_add(process[call].entry.0));
        (self.is_in_answer, entry.unwrap_or(u64::MAX))
    }

    fn describe(&self, runs: [&Run; 2], job: JobId, symbols: &Symbols) -> Departure {
        let rank = self.pins[1].process.rank();
        let call = |side: usize| {
            let (run, process, call) = (runs[side], self.pins[side].process, self.calls[side]?);
            let receive = process.posted(call).find_map(|op| match op {
                Op::Receive(receive) => Some(receive),
                Op::Send(_) | Op::Part(_) | Op::Io(_) | Op::Access(_) | Op::Epoch(_) => None,
            });
            Some(DepartingCall {
                function: process.function(call).to_owned(),
                place: symbols.place(run.stack(process.stack(call))),
                operation: process.operation(call).clone(),
                answer: self.is_in_answer.then(|| Action::of_answer(run, job, rank, call, receive).located(symbols)),
            })
        };
        Departure::Call(rank, Box::new([0, 1].map(call)))
    }
}
