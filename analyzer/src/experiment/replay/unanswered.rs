//! Answers for the wildcards that a crash or a hang kept from telling theirs.
//!
//! Such a receive had one of the messages that nothing else took, or none. If the receive itself
//! was fatal, its message was too long for it. So it gets the longest, unless its answer was forced.
//!
//! It never waits for a message that was not sent. So a hang that only a pin caused does not replay.

use super::pins::MatchedSender;
use crate::matching::{Job, Op, Process, Run};
use crate::store::files::{self, Versioned};
use crate::{Error, EventId, ReceiveId, SendId};
use racetrace_trace::{JobId, Rank, Sender};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// `forced-match.json` in a run's folder: the sender that a wildcard was made to take, where the trace does not tell.
#[derive(Serialize, Deserialize)]
pub(super) struct ForcedMatch {
    format: u32,
    job: JobId,
    rank: Rank,
    /// The position of the call among the rank's calls, and of the receive among what that call posts.
    call: usize,
    place: usize,
    sender: Rank,
}

impl Versioned for ForcedMatch {
    const FORMAT: u32 = 2;
}

impl ForcedMatch {
    const FILE_NAME: &str = "forced-match.json";

    pub fn new(job: JobId, rank: Rank, call: EventId, place: usize, sender: Rank) -> Self {
        Self { format: Self::FORMAT, job, rank, call: call.index(), place, sender }
    }

    pub fn store(&self, run: &Run) -> Result<(), Error> {
        let path = run.folder.path.join(Self::FILE_NAME);
        let write = || files::replace(&path, &serde_json::to_vec(self)?);
        write().map_err(|cause| Error::Unwritable { path, cause })
    }

    pub fn load(run: &Run) -> Result<Option<Self>, Error> {
        let path = run.folder.path.join(Self::FILE_NAME);
        path.exists().then(|| files::read_json(&path)).transpose()
    }

    /// The receive and its sender, if it is one of this rank's.
    pub fn on(&self, job: JobId, process: &Process) -> Option<(ReceiveId, Rank)> {
        let is_here = (self.job, self.rank) == (job, process.rank());
        let call = process.events().nth((self.call as u64).wrapping_sub(process.call_offset()) as usize);
        match process
            .posted(call.filter(|it| is_here && it.index() >= process.trace.prelude.events)?)
            .nth(self.place)?
        {
            Op::Receive(receive) => Some((receive, self.sender)),
            Op::Send(_) | Op::Part(_) | Op::Io(_) | Op::Access(_) | Op::Epoch(_) => None,
        }
    }
}

/// Whether `from` has sent a message that fits a receive, and that no receive posted before it took.
pub(super) fn has_message_from(job: &Job, process: &Process, receive: ReceiveId, from: Rank) -> bool {
    let Some(sender) = job.processes.get(from.index()) else { return false };
    sender.sends.iter().zip(job.matching.receives_of(from)).any(|(send, matched)| {
        let channel = &sender.outlets[send.channel];
        let fits = channel.peer == process.rank() && channel.seen_from_peer(from).fits(process.pattern(receive));
        fits && !send.void && matched.is_none_or(|matched| matched > receive)
    })
}

/// By receiver and then by sender, the messages that no receive is known to have taken, oldest first.
pub(super) struct Untaken<'a> {
    job: &'a Job,
    messages: FxHashMap<Rank, Vec<(Rank, SendId)>>,
}

impl<'a> Untaken<'a> {
    pub fn of(job: &'a Job) -> Self {
        let mut messages: FxHashMap<Rank, Vec<_>> = FxHashMap::default();
        for sender in job.processes.iter() {
            for send in job.unmatched_sends(sender) {
                messages.entry(sender.outlets[sender[send].channel].peer).or_default().push((sender.rank(), send));
            }
        }
        Self { job, messages }
    }

    /// `forced` is a receive whose sender is known. It chooses first.
    pub fn sends(&self, process: &Process, forced: Option<(ReceiveId, Rank)>) -> FxHashMap<ReceiveId, MatchedSender> {
        let mut messages =
            self.messages.get(&process.rank()).filter(|_| !process.has_finished()).cloned().unwrap_or_default();
        let is_unanswered = |&id: &ReceiveId| {
            process[id].takes() && process[id].channel.is_none() && process.pattern(id).from == Sender::Any
        };
        let mut take = |receive: ReceiveId, only: Option<Rank>| {
            let fits = |&(_, &(from, send)): &(usize, &(Rank, SendId))| {
                let sender = &self.job[from];
                only.is_none_or(|only| only == from)
                    && sender.outlets[sender[send].channel].seen_from_peer(from).fits(process.pattern(receive))
            };
            let mut oldest: Vec<_> = messages.iter().enumerate().filter(fits).collect();
            oldest.dedup_by_key(|(_, (from, _))| *from);
            let (place, _) =
                oldest.into_iter().max_by_key(|&(_, &(from, send))| self.job[from].outgoing(send).bytes)?;
            Some((receive, Some(messages.remove(place).0.into())))
        };
        // Matching may have paired its message with a later receive, and then none is left to set aside.
        let forced = forced.map(|(receive, from)| take(receive, Some(from)).unwrap_or((receive, Some(from.into()))));
        let others = process.receive_ids().filter(is_unanswered).filter(|&id| forced.is_none_or(|(it, _)| it != id));
        others.filter_map(|receive| take(receive, None)).chain(forced).collect()
    }
}
