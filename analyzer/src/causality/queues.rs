//! What MPI's rule against overtaking says about the order in which one rank's receives match.
//!
//! A message goes to the first posted receive that it fits, so a receive matches only after every
//! earlier one that its message fits. A receive of any tag also takes its sender's oldest message,
//! so it matches only after that sender's earlier messages have.

use crate::matching::{Channel, Job, Process};
use crate::{EventId, ReceiveId, SendId};
use racetrace_trace::{CommId, Pattern, Rank, Sender};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub(crate) struct Queues {
    /// The receives that may outlast a later post, by pattern and in the order of posting.
    lasting: FxHashMap<Pattern, Vec<ReceiveId>>,
    /// Which of the four patterns of a channel occur among them.
    lasting_kinds: [bool; 4],
    /// By receive, whether an earlier one was still pending when it was posted. False where no wildcard competes.
    is_crowded: Vec<bool>,
    /// The receives that match before receive r are `earlier[starts[r]..starts[r + 1]]`.
    starts: Vec<u32>,
    earlier: Vec<ReceiveId>,
}

impl Queues {
    pub fn of(job: &Job, process: &Process) -> Self {
        let mut queues = Self::default();
        // Where no wildcard can take the message, the sends alone fix all that follows from the order of matches.
        let has_any_tag = process.repertoire.any_tag;
        if !has_any_tag && !process.repertoire.any_source {
            return queues;
        }
        let patterns = || process.trace.calls.iter().map(|call| crate::matching::pattern_of(&call.operation));
        let wildcards: FxHashSet<&Pattern> = patterns().flatten().filter(|it| it.from == Sender::Any).collect();
        let is_contested =
            |pattern: &Pattern| has_any_tag || wildcards.contains(&Pattern { from: Sender::Any, ..*pattern });
        let is_contested: Vec<bool> = patterns().map(|pattern| pattern.is_some_and(is_contested)).collect();
        queues.is_crowded = vec![false; process.receives.len()];
        let mut taken: FxHashMap<(CommId, Rank), Vec<(SendId, ReceiveId)>> = FxHashMap::default();
        let (mut last_end, mut before) = (None, Vec::new());
        for id in process.receive_ids().filter(|&id| is_contested[process[id].span.call as usize]) {
            let (receive, pattern) = (&process[id], process.pattern(id));
            queues.is_crowded[id.index()] = last_end >= Some(receive.span.post);
            if receive.takes() {
                last_end = last_end.max(Some(receive.answered().unwrap_or(EventId::LAST)));
            }
            let recorded = receive.channel.map(|channel| process.inlets[channel]);
            if recorded.is_some_and(|channel| channel.partition != 0) {
                continue;
            }
            // Under another matching than the recorded one, the message may come from another sender.
            let matched = job.matched_send(process, id);
            let moved = matched.filter(|(sender, _)| recorded.is_none_or(|it| it.peer != sender.rank()));
            let channel = moved.map(|(it, send)| it.outlets[it[send].channel].seen_from_peer(it.rank())).or(recorded);
            if let Some(channel) = channel.filter(|_| queues.is_crowded(id)) {
                before.extend(queues.ahead_of(process, id, &channel));
            }
            let lasts = receive.takes() && receive.answered() != Some(receive.span.post);
            if let Some((channel, (_, send))) = channel.zip(matched).filter(|_| has_any_tag) {
                let taken = taken.entry((channel.comm, channel.peer)).or_default();
                if pattern.tag.is_none() {
                    let older = taken.extract_if(.., |&mut (other, _)| other < send).map(|(_, earlier)| earlier);
                    before.extend(older.filter(|&earlier| is_pending(process, earlier, id)));
                }
                taken.extend(lasts.then_some((send, id)));
            }
            queues.starts.resize(id.index() + 1, queues.earlier.len() as u32);
            queues.earlier.append(&mut before);
            if lasts {
                queues.lasting.entry(*pattern).or_default().push(id);
                queues.lasting_kinds[Channel::kind_of(pattern)] = true;
            }
        }
        queues.starts.resize(process.receives.len() + 1, queues.earlier.len() as u32);
        queues
    }

    #[inline]
    pub fn is_crowded(&self, receive: ReceiveId) -> bool {
        self.is_crowded.get(receive.index()) == Some(&true)
    }

    /// Whether [`Self::ahead_of`] is the same for all senders.
    #[inline]
    pub fn ignore_senders(&self) -> bool {
        self.lasting_kinds[..2] == [false; 2]
    }

    #[inline]
    pub fn matched_before(&self, receive: ReceiveId) -> &[ReceiveId] {
        if !self.is_crowded(receive) {
            return &[];
        }
        &self.earlier[self.starts[receive.index()] as usize..self.starts[receive.index() + 1] as usize]
    }

    /// The receives that must match before `receive` can have a message of `channel`. Each stands
    /// for the earlier ones of its pattern too.
    #[inline]
    pub fn ahead_of(
        &self,
        process: &Process,
        receive: ReceiveId,
        channel: &Channel,
    ) -> impl Iterator<Item = ReceiveId> {
        let last = move |pattern: Pattern| {
            let queue = self.lasting.get(&pattern)?;
            let before = if queue.last()? < &receive { queue.len() } else { queue.partition_point(|&it| it < receive) };
            queue[..before].last().copied()
        };
        channel
            .patterns_among(self.lasting_kinds)
            .filter_map(last)
            .filter(move |&earlier| is_pending(process, earlier, receive))
    }
}

/// Whether `earlier` had not completed when `later` was posted. If it had, program order says it all.
#[inline]
fn is_pending(process: &Process, earlier: ReceiveId, later: ReceiveId) -> bool {
    process[earlier].answered().is_none_or(|end| end >= process[later].span.post)
}
