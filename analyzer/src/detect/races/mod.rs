//! The choices of one run for which MPI had another legal answer. `docs/races.md` gives the rules.

mod answers;
mod candidates;
mod completions;
mod contrast;
mod loops;
mod matches;
mod progress;
mod rivals;
mod rounds;
#[cfg(test)]
mod tests;
mod unfailed;

pub(crate) use answers::{Answer, Answers};
pub use contrast::Contrast;
pub(crate) use loops::follow_polls;
pub use unfailed::{PollPass, poll_passes, spinning_polls, unfailed_polls, unsettled_polls};

use crate::causality::{HappensBefore, Search};
use crate::matching::{Job, Op, Poll, Process};
use crate::{EventId, ReceiveId, SendId};
use bincode::{Decode, Encode};
use racetrace_trace::{Operation, Quorum, Rank, Sender};
use rayon::prelude::*;
use rivals::Mail;
use serde::Serialize;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    serde::Deserialize,
    Encode,
    Decode,
    strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    MatchOrder,
    CompletionOrder,
    /// Never the kind of a race: the program itself did something else.
    Program,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Race {
    pub kind: Kind,
    /// The call to blame: for a receive, the one that posted it.
    pub call: EventId,
    /// The receive or probe that raced, or that the call cancels.
    pub receive: Option<ReceiveId>,
    /// Of the few that were looked at, the one most unlike the answer given.
    pub alternative: Alternative,
    pub contrast: Contrast,
}

/// Another answer that is legal while all choices in its causal past keep theirs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Alternative {
    /// The receive or probe gets this message.
    Message { from: Rank, send: SendId },
    /// The call completes this place of its request array alone; a failed Testall, all places.
    Request { index: u32, op: Op },
    /// The poll fails, or the cancel comes before the message.
    Nothing,
}

/// Whether MPI may answer such a call in more than one way.
pub fn is_choice(operation: &Operation) -> bool {
    match operation {
        Operation::Complete { quorum: Quorum::Any | Quorum::Some, .. } | Operation::Cancel { .. } => true,
        Operation::Complete { quorum: Quorum::All, .. } | Operation::Peek { .. } => operation.is_poll(),
        Operation::Receive { pattern, .. } | Operation::SendReceive { pattern, .. } => pattern.from == Sender::Any,
        Operation::Probe { pattern, blocking, .. } => !blocking || pattern.from == Sender::Any,
        Operation::Init
        | Operation::Finalize
        | Operation::Abort { .. }
        | Operation::Send { .. }
        | Operation::ReceiveClaimed { .. }
        | Operation::Start { .. }
        | Operation::Free { .. }
        | Operation::Collective { .. }
        | Operation::Io { .. }
        | Operation::Local
        | Operation::Unmodelled => false,
    }
}

/// Whether such a call has an answer to keep: a Start may post a persistent wildcard.
pub fn may_choose(operation: &Operation) -> bool {
    is_choice(operation) || matches!(operation, Operation::Start { .. })
}

pub fn has_choices(process: &Process) -> bool {
    process.trace.calls.iter().any(|call| is_choice(&call.operation))
}

/// By rank, and then in the order of the calls.
pub fn find(job: &Job, order: &HappensBefore) -> Vec<Vec<Race>> {
    let mail = Mail::of(job);
    let of_rank = |process| {
        if has_choices(process) { find_on(Search::new(job, order), &mail, process, None) } else { Vec::new() }
    };
    // A few ranks may have all the work, and must not share one task.
    job.processes.par_iter().with_max_len(1).map(of_rank).collect()
}

/// A race for each other answer of these calls of one rank, which are sorted.
pub fn all_alternatives(job: &Job, order: &HappensBefore, rank: Rank, calls: &[EventId]) -> Vec<Race> {
    let mut races = find_on(Search::new(job, order), &Mail::of(job), &job[rank], Some(calls));
    races.retain(|race| calls.binary_search(&race.call).is_ok());
    races
}

/// The calls in `exhaust` get a race for each alternative; the others, at most one per choice.
fn find_on(mut search: Search<'_>, mail: &Mail, process: &Process, exhaust: Option<&[EventId]>) -> Vec<Race> {
    let mut found = Found { races: Vec::new(), exhaust: exhaust.unwrap_or_default() };
    let missed = matches::find(&mut search, mail, process, &mut found);
    completions::find(&mut search, process, &missed, &mut found);
    found.races.sort_by_key(|race| race.call);
    found.races
}

/// Whether the call is a poll that could have failed, where the program has shown that it then goes on.
fn could_be_given_up(job: &Job, process: &Process, call: EventId) -> bool {
    process.poll(call) == Some(Poll::Succeeded) && job.gives_up_at(process.stack(call))
}

struct Found<'a> {
    races: Vec<Race>,
    exhaust: &'a [EventId],
}

impl Found<'_> {
    fn wants_all(&self, call: EventId) -> bool {
        self.exhaust.binary_search(&call).is_ok()
    }
}
