//! The choices of one run for which MPI had another legal answer. `docs/races.md` gives the rules.

mod accesses;
mod answers;
mod candidates;
mod completions;
mod contrast;
mod lock_cycles;
mod loops;
mod matches;
mod progress;
mod rivals;
mod rounds;
#[cfg(test)]
mod tests;
mod threads;
mod topology;
mod unfailed;
mod unseen_signals;
mod waiting_reads;

pub use accesses::{WindowFindings, WindowRace};
pub(crate) use answers::{Answer, Answers};
pub use contrast::Contrast;
pub(crate) use loops::follow_polls;
pub use unfailed::{PollPass, poll_passes, polls_in_series, spinning_polls, unfailed_polls, unsettled_polls};
pub use waiting_reads::waiting_stacks;

use crate::causality::{HappensBefore, Search};
use crate::matching::{Job, Op, Operands, Poll, Process, RankCall};
use crate::{EventId, ReceiveId, SendId};
use bincode::{Decode, Encode};
use racetrace_trace::{Operation, Rank, Synchronisation};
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
    AccessOrder,
    Topology,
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
    /// The second of two calls takes its turn before the first. The race's call is one of them.
    Swap([RankCall; 2]),
    /// The constructor lists the neighbours the other way round.
    Neighbours,
    /// It numbers the ranks the other way round.
    Places,
}

impl Race {
    fn plain(kind: Kind, call: EventId, alternative: Alternative) -> Self {
        Self { kind, call, receive: None, alternative, contrast: Contrast::default() }
    }
}

/// Whether such a call may have an answer to keep. That depends on other calls too.
pub fn may_choose(operation: &Operation) -> bool {
    let Operands { pattern, collective, io, access, .. } = Operands::of(operation);
    operation.is_choice()
        || matches!(
            operation,
            Operation::Start { .. } | Operation::Synchronise { how: Synchronisation::Lock { .. }, .. }
        )
        || pattern.is_some_and(|it| it.tag.is_none())
        || collective.is_some_and(|it| it.kind.is_constructor())
        || io.is_some_and(|it| it.shared_pointer.is_some())
        || access.is_some()
}

pub fn has_choices(process: &Process) -> bool {
    process.repertoire.choices
        || !(process.accesses.is_empty() && process.epochs.is_empty())
        || process.threads_share_a_channel()
        || !process.unordered_senders.is_empty()
        || topology::races(process).next().is_some()
}

/// By rank, and then in the order of the calls.
pub fn find(job: &Job, order: &HappensBefore) -> (Vec<Vec<Race>>, WindowFindings) {
    let mail = Mail::of(job);
    let of_rank = |process| {
        if has_choices(process) { find_on(Search::new(job, order), &mail, process, None) } else { Vec::new() }
    };
    // A few ranks may have all the work, and must not share one task.
    let mut races: Vec<Vec<Race>> = job.processes.par_iter().with_max_len(1).map(of_rank).collect();
    let findings = accesses::find(job, order, &mut races);
    (races, findings)
}

/// A race for each other answer of these calls of one rank, which are sorted. The order of accesses is left out.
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
    threads::find(&mut search, mail, process, &mut found.races);
    found.races.extend(topology::races(process));
    process.judged.iter().for_each(|calls| found.races.retain(|race| calls.contains(&race.call.index())));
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
