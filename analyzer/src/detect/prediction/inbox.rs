//! The matching of one rank's receives, made anew as a search goes, and taken back as it returns.

use super::progress::Progress;
use super::steering::pattern_of;
use crate::matching::{Job, Process};
use crate::{ChannelId, ReceiveId, SendId};
use racetrace_trace::{Pattern, Sender};
use rustc_hash::FxHashMap;

pub(super) struct Inbox<'a> {
    pub process: &'a Process,
    /// By channel, its messages, and how many of them have been taken.
    messages: Vec<&'a [SendId]>,
    pub taken: Vec<u32>,
    /// The receives that are posted and have no message, in the order of posting.
    pub pending: Vec<ReceiveId>,
    fitting: FxHashMap<Pattern, Vec<ChannelId>>,
}

impl<'a> Inbox<'a> {
    pub fn new(job: &'a Job, process: &'a Process) -> Self {
        let (mut messages, mut fitting) = (Vec::new(), FxHashMap::<_, Vec<_>>::default());
        for (number, channel) in process.inlets.all().iter().enumerate() {
            let sender = job.processes.get(channel.peer.index());
            messages.push(sender.map_or(&[][..], |it| it.outlets.on(&channel.seen_from_peer(process.rank()))));
            for pattern in channel.patterns().into_iter().skip(1).filter(|_| channel.partition == 0) {
                fitting.entry(pattern).or_default().push(ChannelId::new(number));
            }
        }
        Self { process, taken: vec![0; messages.len()], messages, pending: Vec::new(), fitting }
    }

    /// Whether the receive takes part in the matching. The others keep their recorded messages.
    pub fn has(&self, receive: ReceiveId) -> bool {
        let receive = &self.process[receive];
        receive.takes() && receive.channel.is_some_and(|channel| self.process.inlets[channel].partition == 0)
    }

    /// The channels that a receive fits: all of them, or else those of its recorded sender.
    pub fn channels(&self, receive: ReceiveId, from_anyone: bool) -> &[ChannelId] {
        let (pattern, recorded) = (*pattern_of(self.process, receive), &self.process[receive].channel);
        match recorded {
            Some(_) if from_anyone => self.fitting(&pattern),
            &Some(channel) if pattern.tag.is_none() => self.of_sender(pattern, channel),
            _ => recorded.as_slice(),
        }
    }

    /// Whether MPI may now give the channel's next message to the receive at this place among the pending ones.
    pub fn offers(&self, progress: &Progress<'_>, place: usize, channel: ChannelId, work: &mut u64) -> bool {
        let (process, pattern) = (self.process, *pattern_of(self.process, self.pending[place]));
        *work += 1;
        let Some(send) = self.next(channel) else { return false };
        let sender = &progress.job[process.inlets[channel].peer];
        if !progress.has_entered(sender, sender[send].span.post) {
            return false;
        }
        let siblings = if pattern.tag.is_none() { self.of_sender(pattern, channel) } else { &[] };
        let earlier = self.pending[..place].iter().position(|&it| process.inlets[channel].fits(process.pattern(it)));
        *work += (siblings.len() + earlier.unwrap_or(place)) as u64;
        earlier.is_none() && siblings.iter().all(|&other| self.next(other).is_none_or(|other| other >= send))
    }

    /// The receive that took the channel's next message in the recording.
    pub fn recorded_taker(&self, channel: ChannelId) -> Option<ReceiveId> {
        self.process.inlets.members(channel).get(self.taken[channel.index()] as usize).copied()
    }

    fn next(&self, channel: ChannelId) -> Option<SendId> {
        self.messages[channel.index()].get(self.taken[channel.index()] as usize).copied()
    }

    fn of_sender(&self, pattern: Pattern, channel: ChannelId) -> &[ChannelId] {
        self.fitting(&Pattern { from: Sender::Rank(self.process.inlets[channel].peer), ..pattern })
    }

    fn fitting(&self, pattern: &Pattern) -> &[ChannelId] {
        self.fitting.get(pattern).map_or(&[], Vec::as_slice)
    }
}
