//! Runs the recorded calls of a job whose ranks have one thread each, as far as they get without a decision by MPI.
//!
//! Unlike the passes of `causality`, it has no fixed matching to follow, and it can go back.

use super::inbox::Inbox;
use super::outcome::{BlockedCall, Deviation, PredictedPath};
use super::progress::{Progress, call_after};
use super::steering::{Wildcards, chooser, chosen_by, pattern_of};
use crate::causality::Semantics;
use crate::digest::Digest;
use crate::matching::{Op, Operands, Process};
use crate::{ChannelId, EventId, ReceiveId};
use racetrace_trace::{Quorum, Rank, SendMode, Sender};

pub(super) struct Machine<'a> {
    pub progress: Progress<'a>,
    pub wildcards: Wildcards,
    /// By rank, if it has wildcards. The others can only match as recorded.
    pub inboxes: Vec<Option<Inbox<'a>>>,
    /// By rank, a call that waits only where it must.
    released: Vec<Option<EventId>>,
    pub deviations: Vec<Deviation>,
    /// Equal for equal states.
    pub digest: u64,
    /// Counts its steps.
    pub work: u64,
    trail: Vec<Undo>,
    ready: Vec<Rank>,
    is_ready: Vec<bool>,
    /// By rank, those that wait for it to go on.
    waiting: Vec<Vec<Rank>>,
    /// Ranks with a wildcard that may have its recorded message: first those that cannot rob, and then the rest.
    choosers: [Vec<Rank>; 2],
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Decision {
    /// The wildcard takes the next message of the channel.
    Match(Rank, ReceiveId, ChannelId),
    /// The rank's call waits only where it must.
    Release(Rank),
}

/// A state to go back to.
#[derive(Clone, Copy)]
pub(super) struct Checkpoint {
    trail: u32,
    deviations: u32,
    digest: u64,
}

enum Undo {
    Advance(Rank, EventId),
    Post(Rank),
    Match(Rank, ReceiveId, ChannelId),
    Release(Rank, Option<EventId>),
}

impl<'a> Machine<'a> {
    pub fn new(mut progress: Progress<'a>, wildcards: Wildcards) -> Self {
        progress.rewind();
        let (job, ranks) = (progress.job, progress.calls.len());
        let mut machine = Self {
            progress,
            wildcards,
            inboxes: job.processes.iter().map(|it| it.repertoire.any_source.then(|| Inbox::new(job, it))).collect(),
            released: vec![None; ranks],
            deviations: Vec::new(),
            digest: 0,
            work: 0,
            trail: Vec::new(),
            ready: Vec::new(),
            is_ready: vec![false; ranks],
            waiting: vec![Vec::new(); ranks],
            choosers: Default::default(),
        };
        job.processes.iter().for_each(|process| machine.enter(process));
        machine.wake_all();
        machine
    }

    pub fn ranks(&self) -> impl Iterator<Item = Rank> + use<> {
        Rank::all().take(self.released.len())
    }

    pub fn settle(&mut self) {
        while let Some(rank) = self.ready.pop() {
            self.is_ready[rank.index()] = false;
            self.advance(rank);
            while self.match_without_choice(rank) {
                self.advance(rank);
            }
            if let Some(Decision::Match(_, receive, _)) = self.recorded_match(rank) {
                self.choosers[usize::from(self.wildcards.may_rob(&self.progress.job[rank], receive))].push(rank);
            }
        }
    }

    /// A wildcard that can have its recorded message. One that may rob comes last, when it has the most rivals.
    pub fn next_recorded_match(&mut self) -> Option<Decision> {
        while let Some(rank) = self.choosers[0].pop().or_else(|| self.choosers[1].pop()) {
            if let Some(decision) = self.recorded_match(rank) {
                return Some(decision);
            }
        }
        None
    }

    /// All that the rank's free wildcards may take.
    pub fn matches(&mut self, rank: Rank) -> Vec<Decision> {
        let (Some(inbox), mut all) = (&self.inboxes[rank.index()], Vec::new()) else { return Vec::new() };
        for (place, &receive) in inbox.pending.iter().enumerate() {
            for &channel in
                inbox.channels(receive, true).iter().filter(|_| self.wildcards.is_free(inbox.process, receive))
            {
                if inbox.offers(&self.progress, place, channel, &mut self.work) {
                    all.push(Decision::Match(rank, receive, channel));
                }
            }
        }
        all
    }

    /// If that would let the rank go on sooner.
    pub fn release(&mut self, rank: Rank) -> Option<Decision> {
        let (process, call) = (&self.progress.job[rank], self.progress.calls[rank.index()]);
        self.work += 1;
        let is_held = call != EventId::LAST
            && self.released[rank.index()] != Some(call)
            && Semantics::STRICTEST
                .completed_by(process, call)
                .any(|op| self.awaited(process, op, false) != self.awaited(process, op, true));
        is_held.then_some(Decision::Release(rank))
    }

    pub fn decide(&mut self, decision: Decision) {
        match decision {
            Decision::Match(rank, receive, channel) => {
                let Some(inbox) = &self.inboxes[rank.index()] else { return };
                if inbox.recorded_taker(channel) != Some(receive) {
                    self.deviations.push(Deviation {
                        rank,
                        receive: chooser(inbox.process, receive),
                        sender: inbox.process.inlets[channel].peer,
                    });
                }
                self.take(rank, receive, channel);
                self.wake(rank);
            }
            Decision::Release(rank) => {
                self.toggle_position(rank);
                let before = self.released[rank.index()].replace(self.progress.calls[rank.index()]);
                self.toggle_position(rank);
                self.trail.push(Undo::Release(rank, before));
                self.wake(rank);
            }
        }
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint { trail: self.trail.len() as u32, deviations: self.deviations.len() as u32, digest: self.digest }
    }

    /// Call [`Self::wake_all`] before the ranks are looked at or go on.
    pub fn go_back(&mut self, checkpoint: Checkpoint) {
        for undo in self.trail.drain(checkpoint.trail as usize..).rev() {
            match undo {
                Undo::Advance(rank, call) => self.progress.calls[rank.index()] = call,
                Undo::Release(rank, call) => self.released[rank.index()] = call,
                Undo::Post(rank) => self.inboxes[rank.index()].iter_mut().for_each(|it| _ = it.pending.pop()),
                Undo::Match(rank, receive, channel) => {
                    let Some(inbox) = &mut self.inboxes[rank.index()] else { continue };
                    inbox.pending.insert(inbox.pending.partition_point(|&it| it < receive), receive);
                    inbox.taken[channel.index()] -= 1;
                }
            }
        }
        self.deviations.truncate(checkpoint.deviations as usize);
        self.digest = checkpoint.digest;
    }

    pub fn wake_all(&mut self) {
        self.progress.forget_arrivals();
        self.waiting.iter_mut().chain(&mut self.choosers).for_each(Vec::clear);
        self.ranks().for_each(|rank| self.wake(rank));
        self.work += self.released.len() as u64;
    }

    /// `None` if the rank has finished.
    pub fn blocked(&mut self, rank: Rank) -> Option<BlockedCall> {
        let (op, awaited) = self.first_lack(&self.progress.job[rank])?;
        Some(self.progress.blocked(&self.progress.job[rank], self.progress.calls[rank.index()], op, awaited))
    }

    /// Whether the rank could go on in a way that no trace tells.
    pub fn may_go_astray(&self, rank: Rank) -> bool {
        let (process, call) = (&self.progress.job[rank], self.progress.calls[rank.index()]);
        let steers =
            |&it: &ReceiveId| pattern_of(process, it).from == Sender::Any && !self.wildcards.is_free(process, it);
        call != EventId::LAST
            && (process.operation(call).is_poll()
                || Operands::of(process.operation(call)).array.is_some_and(|(quorum, _)| quorum != Quorum::All)
                || process.posted(call).any(|op| matches!(op, Op::Receive(it) if steers(&it)))
                || self.inboxes[rank.index()].iter().flat_map(|it| &it.pending).any(steers))
    }

    pub fn path(&self) -> PredictedPath {
        let pending = self
            .inboxes
            .iter()
            .flatten()
            .flat_map(|inbox| inbox.pending.iter().map(|&it| (inbox.process.rank(), chooser(inbox.process, it))));
        PredictedPath { calls: self.progress.calls.clone(), pending: pending.collect() }
    }

    fn advance(&mut self, rank: Rank) {
        let (process, start) = (&self.progress.job[rank], self.progress.calls[rank.index()]);
        self.toggle_position(rank);
        while let call = self.progress.calls[rank.index()]
            && call != EventId::LAST
        {
            self.work += 1;
            if let Some((op, awaited)) = self.first_lack(process) {
                // The last member to arrive wakes the others.
                let awaits_all = matches!(op, Op::Part(_)) && !self.waits_less(process, op);
                awaited.iter().filter(|_| !awaits_all).for_each(|other| self.waiting[other.index()].push(rank));
                break;
            }
            self.progress.calls[rank.index()] = call_after(process, call);
            self.enter(process);
        }
        self.toggle_position(rank);
        if self.progress.calls[rank.index()] != start {
            self.trail.push(Undo::Advance(rank, start));
            while let Some(other) = self.waiting[rank.index()].pop() {
                self.wake(other);
            }
        }
    }

    fn enter(&mut self, process: &Process) {
        let (job, rank, call) = (self.progress.job, process.rank(), self.progress.calls[process.rank().index()]);
        for op in (call != EventId::LAST).then(|| process.posted(call)).into_iter().flatten() {
            match op {
                Op::Receive(receive) => {
                    if let Some(inbox) = self.inboxes[rank.index()].as_mut().filter(|it| it.has(receive)) {
                        inbox.pending.push(receive);
                        self.trail.push(Undo::Post(rank));
                    }
                }
                Op::Send(send) => {
                    let peer = process.outlets[process[send].channel].peer;
                    if self.inboxes.get(peer.index()).is_some_and(Option::is_some) {
                        self.wake(peer);
                    }
                }
                Op::Part(part) => {
                    if let Some(instance) =
                        job.instance(process, part).filter(|it| self.progress.absent_member(it).is_none())
                    {
                        instance.group().members.iter().for_each(|&member| self.wake(member));
                    }
                }
                Op::Io(_) | Op::Access(_) | Op::Epoch(_) => {}
            }
        }
    }

    fn first_lack(&mut self, process: &Process) -> Option<(Op, Option<Rank>)> {
        let call = Some(self.progress.calls[process.rank().index()]).filter(|&call| call != EventId::LAST)?;
        let is_released = self.released[process.rank().index()] == Some(call);
        self.work += process.acts(call).len() as u64 / 4;
        let mut ops = Semantics::STRICTEST.completed_by(process, call);
        ops.find_map(|op| Some((op, self.awaited(process, op, is_released)?)))
    }

    /// `None` if the operation can complete, and `Some(None)` if it waits for any sender.
    fn awaited(&mut self, process: &Process, op: Op, is_released: bool) -> Option<Option<Rank>> {
        match op {
            Op::Receive(probe) if chosen_by(process, probe).is_some() => return None,
            Op::Receive(receive) => {
                if let Some(inbox) = self.inboxes[process.rank().index()].as_ref().filter(|it| it.has(receive)) {
                    inbox.pending.binary_search(&receive).ok()?;
                    let sender = process[receive].channel.map(|channel| process.inlets[channel].peer);
                    return Some(sender.filter(|_| !self.wildcards.is_free(process, receive)));
                }
            }
            Op::Send(send) => {
                let (receiver, receive) = self.progress.job.matched_receive(process, send)?;
                if let Some(inbox) = self.inboxes[receiver.rank().index()].as_ref().filter(|it| it.has(receive)) {
                    let is_taken = inbox.taken[receiver[receive].channel?.index()] > process[send].ordinal;
                    let waits = process.outgoing(send).mode == SendMode::Synchronous
                        || !is_released && !self.progress.is_relaxed(process, op);
                    return (waits && !is_taken).then_some(Some(receiver.rank()));
                }
            }
            Op::Part(_) | Op::Io(_) | Op::Access(_) | Op::Epoch(_) => {}
        }
        self.progress.lack(process, op, is_released).map(|lack| Some(lack.rank))
    }

    fn waits_less(&self, process: &Process, op: Op) -> bool {
        let rank = process.rank().index();
        self.released[rank] == Some(self.progress.calls[rank]) || self.progress.is_relaxed(process, op)
    }

    /// Gives a message to each receive that has one sender. Tells whether any got one.
    fn match_without_choice(&mut self, rank: Rank) -> bool {
        let (mut place, mut any) = (0, false);
        while let Some(inbox) = &self.inboxes[rank.index()]
            && let Some(&receive) = inbox.pending.get(place)
        {
            let channels =
                if self.wildcards.is_free(inbox.process, receive) { &[] } else { inbox.channels(receive, false) };
            self.work += 1;
            match channels.iter().find(|&&channel| inbox.offers(&self.progress, place, channel, &mut self.work)) {
                Some(&channel) => {
                    self.take(rank, receive, channel);
                    any = true;
                }
                None => place += 1,
            }
        }
        any
    }

    fn recorded_match(&mut self, rank: Rank) -> Option<Decision> {
        let inbox = self.inboxes[rank.index()].as_ref()?;
        inbox.pending.iter().enumerate().find_map(|(place, &receive)| {
            let channel = inbox.process[receive].channel.filter(|&it| inbox.recorded_taker(it) == Some(receive))?;
            (self.wildcards.is_free(inbox.process, receive)
                && inbox.offers(&self.progress, place, channel, &mut self.work))
            .then_some(Decision::Match(rank, receive, channel))
        })
    }

    fn take(&mut self, rank: Rank, receive: ReceiveId, channel: ChannelId) {
        let Some(inbox) = &mut self.inboxes[rank.index()] else { return };
        let (of_rank, ordinal) = (Digest::default().with(rank.0), inbox.taken[channel.index()]);
        self.digest ^= of_rank.with(1_u32).with(receive.index() as u64).0;
        self.digest ^= of_rank.with(2_u32).with(channel.index() as u64).with(ordinal).0;
        inbox.pending.retain(|&it| it != receive);
        inbox.taken[channel.index()] += 1;
        self.trail.push(Undo::Match(rank, receive, channel));
        let sender = inbox.process.inlets[channel].peer;
        self.wake(sender);
    }

    /// Adds the rank's position to the digest, or takes it out.
    fn toggle_position(&mut self, rank: Rank) {
        let call = self.progress.calls[rank.index()];
        let is_released = self.released[rank.index()] == Some(call);
        self.digest ^= Digest::default().with(rank.0).with(0_u32).with(call.index() as u64).with(is_released).0;
    }

    fn wake(&mut self, rank: Rank) {
        if self.is_ready.get_mut(rank.index()).is_some_and(|is_ready| !std::mem::replace(is_ready, true)) {
            self.ready.push(rank);
        }
    }
}
