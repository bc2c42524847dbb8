//! Races of calls that have no order: those of two threads on one channel, and messages that may overtake each other.

use super::rivals::Mail;
use super::{Alternative, Contrast, Kind, Race};
use crate::causality::{Node, Search, UNKNOWN};
use crate::matching::Process;
use crate::{ReceiveId, SendId};
use itertools::Itertools;
use racetrace_trace::{CommId, Rank};
use rustc_hash::{FxHashMap, FxHashSet};

/// How many of a sender's oldest messages that are left are looked at.
const SAMPLE: usize = 8;

pub(super) fn find(search: &mut Search<'_>, mail: &Mail, process: &Process, races: &mut Vec<Race>) {
    let mut blamed = FxHashSet::default();
    for &ops in process.shared_uses.iter().filter(|_| process.knows_thread_order()) {
        let [first, second] = ops.map(|op| process.span(op).post);
        if search.follows(Node::enter(process, second), Node::exit(process, first), Some(first)).is_none() {
            let swap = Alternative::Swap([first, second].map(|call| (process.rank(), call)));
            let calls = [first, second].into_iter().filter(|&call| blamed.insert(call));
            races.extend(calls.map(|call| Race::plain(Kind::MatchOrder, call, swap)));
        }
    }
    let mut untaken: FxHashMap<(CommId, Rank), Vec<SendId>> = FxHashMap::default();
    for receive in process.receive_ids().take_while(|_| !process.unordered_senders.is_empty()) {
        let Some((sender, send)) = search.job.matched_send(process, receive) else { continue };
        let comm = process.pattern(receive).comm;
        let may_overtake = process.unordered_senders.contains(&(comm, None));
        if may_overtake || process.chooses_tag(receive) {
            let left =
                untaken.entry((comm, sender.rank())).or_insert_with(|| latest_first(mail, sender, process, comm));
            let takers = search.job.matching.receives_of(sender.rank());
            while left.pop_if(|oldest| takers[oldest.index()].is_some_and(|taker| taker < receive)).is_some() {}
            races.extend(unordered_message(search, (process, receive), (sender, send), left, may_overtake));
        }
    }
}

fn latest_first(mail: &Mail, sender: &Process, receiver: &Process, comm: CommId) -> Vec<SendId> {
    let channels =
        mail.to(receiver.rank()).iter().filter(|it| it.0 == sender.rank() && sender.outlets[it.1].comm == comm);
    channels.flat_map(|it| sender.outlets.members(it.1)).copied().sorted().rev().collect()
}

/// A race with another message of the receive's own sender.
fn unordered_message(
    search: &mut Search<'_>,
    (process, receive): (&Process, ReceiveId),
    (sender, own): (&Process, SendId),
    left: &[SendId],
    may_overtake: bool,
) -> Option<Race> {
    let (matched, takers) = (Node::matched(process, receive), search.job.matching.receives_of(sender.rank()));
    let (post, posted) = (|send: SendId| sender[send].span.post, sender[own].span.post);
    let next_alike = sender.outlets.members(sender[own].channel).get(sender[own].ordinal as usize + 1);
    let oldest = left.iter().rev().take(SAMPLE).chain(next_alike).copied();
    let mut rivals = oldest.filter(|&send| {
        let channel = sender.outlets[sender[send].channel].seen_from_peer(sender.rank());
        send != own
            && channel.fits(process.pattern(receive))
            && takers[send.index()].is_none_or(|taker| taker > receive)
    });
    (search.order.level(matched) != UNKNOWN).then_some(())?;
    let send = rivals.find(|&send| {
        let sent = Node::enter(sender, post(send));
        // On one channel, it is the sender's threads that race.
        let is_free = may_overtake
            || sender[send].channel != sender[own].channel
                && search.follows(sent, Node::exit(sender, posted), Some(posted)).is_none();
        is_free && search.follows(sent, matched, process[receive].answered()).is_none()
    })?;
    let (taken, other) = (sender.outgoing(own), sender.outgoing(send));
    let capacity = process.origin(&process[receive].span).data.capacity;
    let contrast = Contrast {
        tag: taken.tag != other.tag,
        size: taken.bytes != other.bytes,
        overflows: capacity.is_some_and(|room| taken.bytes <= room && room < other.bytes),
        ..Contrast::default()
    };
    let race =
        Race::plain(Kind::MatchOrder, process[receive].span.post, Alternative::Message { from: sender.rank(), send });
    Some(Race { receive: Some(receive), contrast, ..race })
}
