//! Races of receives and probes: wildcards, probes that failed, and receives that were cancelled.

use super::progress::Progress;
use super::rivals::{Era, Mail, Moment, Rival, Rivals};
use super::rounds::Rounds;
use super::{Alternative, Contrast, Found, Kind, Race};
use crate::causality::{Node, Search, UNKNOWN};
use crate::matching::{Channel, Job, LOOKAHEAD, Poll, Process, Receive, ReceiveKind, pattern_of};
use crate::{ChannelId, ReceiveId};
use itertools::Itertools;
use racetrace_trace::{Pattern, Rank, Sender, ThreadId};
use rustc_hash::FxHashMap;

/// How many rivals of a receive are compared with its message. Those of another round arrive last,
/// and are among the few that remain for the round's last receives.
const SAMPLE: usize = 3;

/// For each receive that was cancelled in time, the sending of some messages that it could have had.
pub(super) type Missed = FxHashMap<ReceiveId, Vec<Node>>;

/// The receives and probes that one thread posts with one pattern. They match in that order.
struct Chain<'a> {
    job: &'a Job,
    process: &'a Process,
    progress: &'a Progress<'a>,
    rounds: &'a Rounds,
    /// By receive.
    unaffected: &'a [u32],
    is_wildcard: bool,
    members: &'a [ReceiveId],
}

/// What a receive or probe can hold.
struct Room {
    capacity: Option<u64>,
    ignores_probe: bool,
    /// That of the wildcard that follows a probe. Whichever message the probe finds, it may take the other.
    next_capacity: Option<u64>,
}

impl Room {
    /// All but the round.
    #[inline]
    fn contrast(&self, taken: &Rival<'_>, other: &Rival<'_>) -> Contrast {
        Contrast {
            tag: taken.tag != other.tag,
            size: taken.bytes != other.bytes,
            line: taken.stack != other.stack,
            round: false,
            overflows: self.capacity.is_some_and(|room| taken.bytes <= room && room < other.bytes)
                || self.next_capacity == Some(taken.bytes) && taken.bytes != other.bytes,
            ignores_probe: self.ignores_probe,
        }
    }
}

pub(super) fn find(search: &mut Search<'_>, mail: &Mail, process: &Process, found: &mut Found<'_>) -> Missed {
    let (job, mut missed) = (search.job, Missed::default());
    // Receives share their calls, so each call's pattern is looked up once.
    let call_of = |receive: ReceiveId| process[receive].span.call as usize;
    let patterns: Vec<Option<&Pattern>> = process.trace.calls.iter().map(|call| pattern_of(&call.operation)).collect();
    let wildcards = patterns.iter().flatten().copied().filter(|pattern| pattern.from == Sender::Any);
    let has_other_answer =
        |&it: &ReceiveId| process[it].has_no_message() || super::could_be_given_up(job, process, process[it].span.post);
    let named = process.receive_ids().filter(has_other_answer).map(|it| process.pattern(it));
    let mut channels: FxHashMap<Pattern, Vec<(Rank, ChannelId)>> =
        wildcards.chain(named).map(|it| (*it, Vec::new())).collect();
    if channels.is_empty() {
        return missed;
    }
    let progress = &Progress::of(process);
    let is_chained: Vec<bool> =
        patterns.iter().map(|it| it.is_some_and(|pattern| channels.contains_key(pattern))).collect();
    let mut kinds = [false; 4];
    channels.keys().for_each(|pattern| kinds[Channel::kind_of(pattern)] = true);
    let letters = mail.to(process.rank());
    for (place, &(sender, id)) in letters.iter().enumerate() {
        if let Some(&(sender, id)) = letters.get(place + LOOKAHEAD) {
            job[sender].outlets.prefetch(id);
        }
        for pattern in job[sender].outlets[id].seen_from_peer(sender).patterns_among(kinds) {
            channels.get_mut(&pattern).into_iter().for_each(|fitting| fitting.push((sender, id)));
        }
    }
    let mut chains: FxHashMap<(&Pattern, ThreadId), Vec<ReceiveId>> = FxHashMap::default();
    for receive in process.receive_ids().filter(|&receive| is_chained[call_of(receive)]) {
        chains.entry((process.pattern(receive), process.thread(process[receive].span.post))).or_default().push(receive);
    }
    let unaffected = &search.order.levels_unaffected_by_matches(process);
    // In the order of time, neighbouring chains need neighbouring memory.
    for ((pattern, _), members) in chains.iter().sorted_unstable_by_key(|(_, members)| members[0]) {
        let is_wildcard = pattern.from == Sender::Any;
        let chain = Chain { job, process, progress, rounds: &mail.rounds, unaffected, is_wildcard, members };
        let rivals = Rivals::new(search, &mail.rounds, process, &channels[pattern]);
        chain.walk(search, rivals, &mut missed, found);
    }
    missed
}

impl<'a> Chain<'a> {
    fn walk(&self, search: &mut Search<'_>, mut rivals: Rivals<'a>, missed: &mut Missed, found: &mut Found<'_>) {
        let (process, mut sample) = (self.process, Vec::new());
        let answers_each = self.answers_each();
        for moment in self.moments() {
            let (id, receive) = (moment.receive, &process[moment.receive]);
            let cancel = if receive.kind == ReceiveKind::Void { process.cancel_of(id) } else { None };
            let call = cancel.unwrap_or(receive.span.post);
            let kind =
                if self.is_wildcard && call == receive.span.post { Kind::MatchOrder } else { Kind::CompletionOrder };
            let could_differ = match receive.kind {
                ReceiveKind::Miss => process.poll(call).is_some_and(Poll::is_acted_on),
                ReceiveKind::Void => cancel.is_some(),
                _ => self.is_wildcard && search.order.level(moment.node) != UNKNOWN,
            };
            let wants_all = found.wants_all(call);
            sample.clear();
            if could_differ {
                rivals.collect(search, moment, if wants_all { usize::MAX } else { SAMPLE }, &mut sample);
            }
            if cancel.is_some() {
                missed.insert(id, sample.iter().map(|it| Node::enter(it.sender, it.post)).collect());
            }
            let race = |alternative, contrast| Race { kind, call, receive: Some(id), alternative, contrast };
            let own = self.job.matched_send(process, id).filter(|_| !sample.is_empty());
            let own = own.map(|(sender, send)| (rivals.describe(sender, send), self.room(id)));
            let races = sample.iter().map(|rival| {
                let round = self.is_of_another_round(id, own.as_ref().map(|it| &it.0), rival, &rivals, answers_each);
                let contrast = own.as_ref().map(|(own, room)| room.contrast(own, rival)).unwrap_or_default();
                race(
                    Alternative::Message { from: rival.sender.rank(), send: rival.send },
                    Contrast { round, ..contrast },
                )
            });
            let failure = super::could_be_given_up(search.job, process, call)
                .then(|| race(Alternative::Nothing, Contrast::default()));
            if wants_all {
                found.races.extend(races.chain(failure));
            } else {
                found.races.extend(races.rev().max_by_key(|race| race.contrast.weight()).or(failure));
            }
        }
    }

    /// For each member, when it got its answer.
    fn moments(&self) -> Vec<Moment> {
        let process = self.process;
        let (mut horizon, mut next_return, mut era) = (None, None, 0);
        let mut moments = Vec::with_capacity(self.members.len());
        for &id in self.members.iter().rev() {
            let (receive, post) = (&process[id], process[id].span.post);
            moments.push(if receive.has_no_message() {
                let call = process.cancel_of(id).unwrap_or(post);
                let is_out_of_order = |next| next < call || process.thread(next) != process.thread(call);
                era += u32::from(next_return.replace(call).is_some_and(is_out_of_order));
                Moment {
                    receive: id,
                    node: Node::exit(process, call),
                    horizon: Some(call),
                    unaffected: 0,
                    era: Era::Returns(era),
                }
            } else {
                let answered = receive.answered().filter(|&end| process.thread(end) == process.thread(post));
                horizon = horizon.into_iter().chain(answered).min();
                let unaffected = self.unaffected[id.index()];
                Moment { receive: id, node: Node::matched(process, id), horizon, unaffected, era: Era::Matches }
            });
        }
        moments.reverse();
        moments
    }

    /// Whether the rank sends between each two messages, as a server does. Its sends then mark no rounds.
    fn answers_each(&self) -> bool {
        let posts =
            self.members.iter().map(|&id| &self.process[id]).filter(|it| !it.has_no_message()).map(|it| it.span.post);
        posts.clone().zip(posts.skip(1)).all(|(first, next)| self.progress.between(first, next).send)
    }

    fn room(&self, id: ReceiveId) -> Room {
        let capacity = |receive: &Receive| self.process.origin(&receive.span).data.capacity;
        let ignores_probe = self.is_wildcard && self.ignores_probe(id);
        let next = self.process.receives.get(id.index() + 1).filter(|_| ignores_probe && !self.process[id].takes());
        Room { capacity: capacity(&self.process[id]), ignores_probe, next_capacity: next.and_then(capacity) }
    }

    /// Whether it is a probe, or the receive after one, where that receive does not name the sender that was found.
    fn ignores_probe(&self, id: ReceiveId) -> bool {
        let process = self.process;
        let probe = id.index().wrapping_sub(usize::from(process[id].kind != ReceiveKind::Probe));
        let Some([found, taken]) = process.receives.get(probe..probe.wrapping_add(2)) else { return false };
        found.kind == ReceiveKind::Probe
            && taken.takes()
            && process.pattern(ReceiveId::new(probe + 1)).from == Sender::Any
            && process.pattern(ReceiveId::new(probe + 1)).comm == process.pattern(ReceiveId::new(probe)).comm
    }

    /// Both sides must show it: the receiver moves on between the two messages, and their senders had got unequally far.
    /// A probe that found nothing has no message of its `own`, and is itself held against the rival.
    fn is_of_another_round(
        &self,
        id: ReceiveId,
        own: Option<&Rival<'_>>,
        rival: &Rival<'_>,
        rivals: &Rivals<'_>,
        answers_each: bool,
    ) -> bool {
        let (process, post) = (self.process, self.process[id].span.post);
        let later = rival.taker.map(|it| &process[it].span);
        let has_met =
            || later.is_none_or(|later| self.progress.between(post, later.end.unwrap_or(later.post)).collective);
        let Some(own) = own else {
            return has_met()
                && rival.round.number > self.rounds.at(self.job, process, process.pattern(id).comm, post).number;
        };
        if own.round.number != rival.round.number && has_met() {
            return true;
        }
        let Some(later) = later else { return false };
        let between = self.progress.between(post, later.post);
        let has_moved_on = between.step
            || between.initiative && !answers_each
            || !answers_each
                && own.stack != rival.stack
                && process.origin_stack(later) != process.origin_stack(&process[id].span)
                && process[id].takes();
        has_moved_on && rivals.sent_before(own) != rivals.sent_before(rival)
    }
}
