//! Holds the traces of a job that finished against each other. What one rank saw happen, another must have done.

use super::{Job, Op, Process};
use crate::{EventId, PartId};
use bincode::{Decode, Encode};
use itertools::Itertools;
use racetrace_trace::SendMode;

/// A recorded call whose counterpart is in no trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
pub enum Unpaired {
    /// It got a message that nobody sent.
    Receive,
    /// It completed, and so was received.
    SynchronousSend,
    /// Unless the program never receives the message.
    Send,
    /// A member of the communicator never joined it.
    Collective,
}

impl Unpaired {
    /// Whether no program can do this, so that some call must have gone past the recorder.
    pub fn is_impossible(self) -> bool {
        matches!(self, Self::Receive | Self::SynchronousSend)
    }
}

impl Job {
    /// The first call of each kind on each rank.
    pub fn unpaired_calls(&self) -> impl Iterator<Item = (Unpaired, &Process, EventId)> {
        // A wildcard that was freed or left pending may have taken any message.
        let has_unseen = self.processes.iter().any(Process::has_unseen_receive);
        let sends = self.processes.iter().filter(move |_| !has_unseen).filter_map(|it| unpaired_send(self, it));
        let collectives = self.processes.iter().filter_map(|process| self.unpaired_collective(process));
        self.processes.iter().filter_map(|it| unpaired_receive(self, it)).chain(sends).chain(collectives)
    }

    /// Each member holds its last part against the next member's, so the one that made the most finds a gap.
    fn unpaired_collective<'a>(&self, process: &'a Process) -> Option<(Unpaired, &'a Process, EventId)> {
        let is_alone = |&part: &PartId| {
            self.instance(process, part).is_some_and(|instance| {
                instance.part((instance.group_rank + 1) % instance.group().members.len() as u32).is_none()
            })
        };
        let part = process.series.iter().filter_map(|series| series.parts.last().copied()).find(is_alone)?;
        Some((Unpaired::Collective, process, process[part].span.post))
    }
}

impl Process {
    /// Whether a send moved no message, though nothing cancelled it.
    pub fn has_failed_send(&self) -> bool {
        let cancelled = self.cancelled.values().unique().filter(|&&op| matches!(op, Op::Send(send) if self[send].void));
        self.sends.iter().filter(|send| send.void).count() > cancelled.count()
    }

    /// Whether a receive never told which message it took, if any.
    pub fn has_unseen_receive(&self) -> bool {
        self.receives.iter().any(|receive| receive.takes() && receive.channel.is_none())
    }
}

fn unpaired_receive<'a>(job: &Job, process: &'a Process) -> Option<(Unpaired, &'a Process, EventId)> {
    let mut unmatched = process.receive_ids().filter(|&receive| job.matched_send(process, receive).is_none());
    let receive = unmatched.find(|&it| process[it].channel.is_some() && process[it].answered().is_some())?;
    Some((Unpaired::Receive, process, process[receive].span.post))
}

fn unpaired_send<'a>(job: &Job, process: &'a Process) -> Option<(Unpaired, &'a Process, EventId)> {
    let send = job.unmatched_sends(process).next()?;
    let was_received = process.outgoing(send).mode == SendMode::Synchronous && process[send].span.end.is_some();
    Some((if was_received { Unpaired::SynchronousSend } else { Unpaired::Send }, process, process[send].span.post))
}
