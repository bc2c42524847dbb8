//! The messages that a job which was cut short had sent and not received, with their near misses.

use super::{LISTED, Scene, Stop, was_stopped};
use crate::matching::Process;
use crate::{ReceiveId, SendId};
use bincode::{Decode, Encode};
use racetrace_trace::{Pattern, Rank, Tag};

#[derive(Clone, Debug, Encode, Decode)]
pub struct Unreceived {
    pub sent: Stop,
    pub to: Rank,
    pub tag: Tag,
    pub bytes: u64,
    /// A pending receive that it would fit but for one thing.
    pub near_miss: Option<(Stop, NearMiss)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum NearMiss {
    Tag,
    Communicator,
}

type NearestReceive = Option<(ReceiveId, NearMiss)>;

impl Scene<'_> {
    pub(super) fn unreceived(&self) -> Vec<Unreceived> {
        let is_pending = |process: &Process, id: ReceiveId| {
            process[id].span.end.is_none() && self.job.matched_send(process, id).is_none()
        };
        let pending: Vec<Vec<ReceiveId>> = self
            .job
            .processes
            .iter()
            .map(|it| it.receive_ids().filter(|&id| is_pending(it, id)).take(LISTED).collect())
            .collect();
        let mut found: Vec<(&Process, SendId, NearestReceive)> = Vec::new();
        for sender in self.job.processes.iter() {
            for send in self.job.unmatched_sends(sender) {
                let channel = sender.outlets[sender[send].channel];
                let Some(receiver) = self.job.processes.get(channel.peer.index()) else { continue };
                let (arriving, waiting) = (channel.seen_from_peer(sender.rank()), &pending[channel.peer.index()]);
                let is_lost = (was_stopped(receiver) || receiver.has_finished())
                    && !waiting.iter().any(|&id| arriving.fits(receiver.pattern(id)));
                let near_miss = waiting.iter().find_map(|&id| {
                    let pattern = *receiver.pattern(id);
                    let tag = arriving.fits(&Pattern { tag: None, ..pattern }).then_some((id, NearMiss::Tag));
                    tag.or(arriving
                        .fits(&Pattern { comm: channel.comm, ..pattern })
                        .then_some((id, NearMiss::Communicator)))
                });
                found.extend(is_lost.then_some((sender, send, near_miss)));
            }
        }
        found.sort_by_key(|(.., near_miss)| near_miss.is_none());
        let describe = |(sender, send, near_miss): (&Process, SendId, NearestReceive)| {
            let (outgoing, receiver) = (sender.outgoing(send), &self.job[sender.outlets[sender[send].channel].peer]);
            Unreceived {
                sent: self.stop(sender, sender[send].span.post),
                to: receiver.rank(),
                tag: outgoing.tag,
                bytes: outgoing.bytes,
                near_miss: near_miss.map(|(receive, what)| (self.stop(receiver, receiver[receive].span.post), what)),
            }
        };
        found.into_iter().take(LISTED).map(describe).collect()
    }
}
