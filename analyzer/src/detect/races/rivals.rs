//! The messages that the successive receives of one pattern could have had.
//!
//! Only a sender's oldest untaken message that fits is a candidate. One that is found to be sent
//! after some call of the receiver sleeps until the receives get past that call, so each message
//! is searched for a few times at most, however many senders there are.

use super::rounds::{Round, Rounds};
use crate::causality::{HappensBefore, Node, Search, UNKNOWN};
use crate::matching::{Channel, Job, Process};
use crate::{ChannelId, EventId, ReceiveId, SendId, StackId};
use prefetch_index::prefetch_index;
use racetrace_trace::{Outgoing, Rank, Tag};
use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

pub(super) struct Mail {
    /// By receiver, every channel on which it was sent a message, received or not; sorted by sender.
    boxes: Vec<Vec<(Rank, ChannelId)>>,
    pub rounds: Rounds,
}

impl Mail {
    pub fn of(job: &Job) -> Self {
        let mut boxes = vec![Vec::new(); job.processes.len()];
        for sender in job.processes.iter() {
            for (index, channel) in sender.outlets.all().iter().enumerate().filter(|(_, it)| it.partition == 0) {
                boxes
                    .get_mut(channel.peer.index())
                    .into_iter()
                    .for_each(|to| to.push((sender.rank(), ChannelId::new(index))));
            }
        }
        Self { boxes, rounds: Rounds::of(job) }
    }

    pub fn to(&self, receiver: Rank) -> &[(Rank, ChannelId)] {
        &self.boxes[receiver.index()]
    }
}

/// What a message is compared by. One is a rival of many receives, and its sender's tables lie far off in memory.
#[derive(Clone, Copy)]
pub(super) struct Rival<'a> {
    pub sender: &'a Process,
    pub send: SendId,
    pub post: EventId,
    pub tag: Tag,
    pub bytes: u64,
    pub stack: StackId,
    pub round: Round,
    /// The receive that took it.
    pub taker: Option<ReceiveId>,
}

impl<'a> Rival<'a> {
    fn of(job: &Job, rounds: &Rounds, sender: &'a Process, send: SendId) -> Self {
        let (span, &Outgoing { comm, tag, bytes, .. }) = (&sender[send].span, sender.outgoing(send));
        let (stack, round) = (sender.origin_stack(span), rounds.at(job, sender, comm, span.post));
        let taker = job.matching.receives_of(sender.rank())[send.index()];
        Self { sender, send, post: span.post, tag, bytes, stack, round, taker }
    }
}

/// One sender's messages that fit the pattern, oldest first.
struct Stream<'a> {
    sender: &'a Process,
    sends: Cow<'a, [SendId]>,
    /// By send, for all the sender's sends.
    receives: &'a [Option<ReceiveId>],
    head: usize,
    /// The message that was last asked about.
    described: Option<Rival<'a>>,
    /// The receives that took the messages before this one had all completed.
    completed: usize,
    /// For matches, and for returns.
    cleared: [Cleared; 2],
}

/// What was found not to follow a moment of an era. That holds for the era's later moments too.
#[derive(Clone, Copy, Default)]
struct Cleared {
    era: Era,
    /// The sending of this message of the stream.
    send: Option<usize>,
    /// The matches of the receives that took the messages before this one.
    receives: usize,
}

/// Some moments of one pattern, each of which follows the one before.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Era {
    #[default]
    Matches,
    /// Of probes that failed and of cancels. A cancel out of turn starts a new era.
    Returns(u32),
}

/// The moment at which a receive got its answer.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub receive: ReceiveId,
    pub node: Node,
    pub horizon: Option<EventId>,
    /// No entry up to this level follows it.
    pub unaffected: u32,
    pub era: Era,
}

pub(super) struct Rivals<'a> {
    job: &'a Job,
    rounds: &'a Rounds,
    receiver: &'a Process,
    streams: Vec<Stream<'a>>,
    awake: Vec<usize>,
    asleep: BinaryHeap<Reverse<(EventId, usize)>>,
}

impl<'a> Rivals<'a> {
    /// `channels` are the senders' ends of those that fit the pattern, sorted by sender.
    pub fn new(search: &Search<'a>, rounds: &'a Rounds, receiver: &'a Process, channels: &[(Rank, ChannelId)]) -> Self {
        let job = search.job;
        let stream = |channels: &[(Rank, ChannelId)]| {
            let sender = &job[channels[0].0];
            let mut sends = Cow::Borrowed(sender.outlets.members(channels[0].1));
            if channels.len() > 1 {
                sends.to_mut().extend(channels[1..].iter().flat_map(|&(_, channel)| sender.outlets.members(channel)));
                sends.to_mut().sort();
            }
            let receives = job.matching.receives_of(sender.rank());
            Stream { sender, sends, receives, head: 0, described: None, completed: 0, cleared: Default::default() }
        };
        let mut streams = Vec::with_capacity(channels.len().min(job.processes.len()));
        streams.extend(channels.chunk_by(|a, b| a.0 == b.0).map(stream));
        // With a new tag in each step, every head lies far off in memory. Here the waits for them overlap.
        let heads = || streams.iter().filter_map(|it: &Stream<'a>| Some((it, *it.sends.first()?)));
        for (stream, head) in heads() {
            prefetch_index(&stream.sender.sends, head.index());
            prefetch_index(stream.receives, head.index());
        }
        for (Stream { sender, .. }, head) in heads() {
            search.order.prefetch(Node::enter(sender, sender[head].span.post));
            sender.prefetch_origin(&sender[head].span);
        }
        Self { job, rounds, receiver, awake: (0..streams.len()).collect(), streams, asleep: BinaryHeap::new() }
    }

    /// Any message that fits the pattern.
    pub fn describe(&mut self, sender: &'a Process, send: SendId) -> Rival<'a> {
        match self.streams.binary_search_by_key(&sender.rank(), |it| it.sender.rank()) {
            Ok(stream) => *self.streams[stream].describe(self.job, self.rounds, send),
            Err(_) => Rival::of(self.job, self.rounds, sender, send),
        }
    }

    /// How many messages that fit the pattern its sender had sent before this one, in its round.
    pub fn sent_before(&self, &Rival { sender, send, round: Round { after, .. }, .. }: &Rival<'_>) -> usize {
        let Ok(stream) = self.streams.binary_search_by_key(&sender.rank(), |it| it.sender.rank()) else { return 0 };
        let sends = &self.streams[stream].sends;
        let earlier = &sends[..sends.partition_point(|&it| it < send)];
        earlier.len() - after.map_or(0, |after| earlier.partition_point(|&it| sender[it].span.post < after))
    }

    /// Replaces `found` by up to `limit` rivals. Moments must come in the order of posting.
    pub fn collect(&mut self, search: &mut Search<'_>, moment: Moment, limit: usize, found: &mut Vec<Rival<'a>>) {
        found.clear();
        while let Some(&Reverse((since, stream))) = self.asleep.peek()
            && moment.horizon.is_none_or(|horizon| since < horizon)
        {
            self.asleep.pop();
            self.awake.push(stream);
        }
        let own_sender = self.receiver[moment.receive].channel.map(|channel| self.receiver.inlets[channel].peer);
        let (mut place, mut open_tag) = (0, None);
        while place < self.awake.len() && found.len() < limit {
            let number = self.awake[place];
            let stream = &mut self.streams[number];
            let Some(send) = stream.untaken_before(moment.receive, search.order) else {
                self.awake.swap_remove(place);
                continue;
            };
            let sender = stream.sender;
            if own_sender != Some(sender.rank()) {
                let sent = || Node::enter(sender, sender[send].span.post);
                let is_free = Some(stream.head) == stream.cleared(moment.era).send
                    || search.order.level(sent()) <= moment.unaffected;
                match if is_free { None } else { search.follows(sent(), moment.node, moment.horizon) } {
                    Some(Some(since)) => {
                        self.asleep.push(Reverse((since, number)));
                        self.awake.swap_remove(place);
                        continue;
                    }
                    Some(None) => {}
                    None => {
                        stream.cleared(moment.era).send = Some(stream.head);
                        let rival = *stream.describe(self.job, self.rounds, send);
                        if stream.can_reach(search, self.receiver, moment, rival.tag, &mut open_tag) {
                            found.push(rival);
                        }
                    }
                }
            }
            place += 1;
        }
    }
}

impl<'a> Stream<'a> {
    #[inline]
    fn describe(&mut self, job: &Job, rounds: &Rounds, send: SendId) -> &Rival<'a> {
        self.described.take_if(|it| it.send != send);
        self.described.get_or_insert_with(|| Rival::of(job, rounds, self.sender, send))
    }

    #[inline]
    fn cleared(&mut self, era: Era) -> &mut Cleared {
        let cleared = &mut self.cleared[usize::from(era != Era::Matches)];
        if cleared.era != era {
            *cleared = Cleared { era, ..Cleared::default() };
        }
        cleared
    }

    #[inline]
    fn untaken_before(&mut self, receive: ReceiveId, order: &HappensBefore) -> Option<SendId> {
        while self.receives[self.sends.get(self.head)?.index()].is_some_and(|taken_by| taken_by < receive) {
            self.head += 1;
            // One channel's sends lie far apart, so each would otherwise be a wait for memory.
            if let Some(&[next, after]) = self.sends.get(self.head + 1..self.head + 3) {
                order.prefetch(Node::enter(self.sender, self.sender[next].span.post));
                prefetch_index(&self.sender.sends, after.index());
                prefetch_index(self.receives, after.index());
            }
        }
        Some(self.sends[self.head])
    }

    /// Whether the earlier receives that would get the head first, or that hold back the messages
    /// before it, can all have their own messages without this one. The former are known to for any sender's `open_tag`.
    #[inline]
    fn can_reach(
        &mut self,
        search: &mut Search<'_>,
        receiver: &Process,
        moment: Moment,
        tag: Tag,
        open_tag: &mut Option<Tag>,
    ) -> bool {
        let (order, receives) = (search.order, self.receives);
        let queues = &order.edges.on(receiver).queues;
        if !queues.is_crowded(moment.receive) || self.head == 0 && *open_tag == Some(tag) {
            return true;
        }
        let post = receiver[moment.receive].span.post;
        let mut is_free = |earlier| {
            let matched = Node::matched(receiver, earlier);
            order.level(matched) != UNKNOWN && search.follows(matched, moment.node, moment.horizon).is_none()
        };
        let pending_receive =
            |&send: &SendId| receives[send.index()].filter(|&it| receiver[it].answered().is_none_or(|end| end >= post));
        self.completed +=
            self.sends[self.completed..self.head].iter().take_while(|it| pending_receive(it).is_none()).count();
        let known = self.cleared(moment.era).receives.max(self.completed);
        let free =
            self.sends[known..self.head].iter().take_while(|it| pending_receive(it).is_none_or(&mut is_free)).count();
        self.cleared(moment.era).receives = known + free;
        let channel =
            Channel { comm: receiver.pattern(moment.receive).comm, peer: self.sender.rank(), tag, partition: 0 };
        let is_open = known + free == self.head
            && (*open_tag == Some(tag) || queues.ahead_of(receiver, moment.receive, &channel).all(is_free));
        if is_open && queues.ignore_senders() {
            *open_tag = Some(tag);
        }
        is_open
    }
}
