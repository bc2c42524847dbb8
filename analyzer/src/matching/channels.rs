//! The channels of one rank in one direction, each with its operations in the order of posting.

use crate::ChannelId;
use bincode::{Decode, Encode};
use hashbrown::HashTable;
use prefetch_index::prefetch_index;
use racetrace_trace::{CommId, Pattern, Rank, Sender, Tag};
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;
use std::ops::Index;

/// The messages between two ranks that MPI keeps in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Encode, Decode)]
pub struct Channel {
    pub comm: CommId,
    /// The rank at the other end.
    pub peer: Rank,
    pub tag: Tag,
    /// Zero, but the k-th pair of partitioned requests has channel k to itself.
    pub partition: u32,
}

impl Channel {
    pub fn seen_from_peer(&self, own_rank: Rank) -> Self {
        Self { peer: own_rank, ..*self }
    }

    /// The four patterns that fit this incoming channel.
    pub fn patterns(&self) -> [Pattern; 4] {
        let (named, tag) = (Sender::Rank(self.peer), Some(self.tag));
        [(named, tag), (named, None), (Sender::Any, tag), (Sender::Any, None)].map(|(from, tag)| Pattern {
            comm: self.comm,
            from,
            tag,
        })
    }

    /// The position in [`Self::patterns`] of those that have the same wildcards as this one.
    #[inline]
    pub fn kind_of(pattern: &Pattern) -> usize {
        2 * usize::from(pattern.from == Sender::Any) + usize::from(pattern.tag.is_none())
    }

    /// Those of [`Self::patterns`] whose kinds are in use.
    #[inline]
    pub fn patterns_among(&self, kinds: [bool; 4]) -> impl Iterator<Item = Pattern> + use<> {
        let Self { comm, peer, tag, .. } = *self;
        (0..4).filter(move |&kind| kinds[kind]).map(move |kind| Pattern {
            comm,
            from: if kind < 2 { Sender::Rank(peer) } else { Sender::Any },
            tag: (kind % 2 == 0).then_some(tag),
        })
    }

    /// Whether a receive with this pattern accepts the messages of this incoming channel.
    pub fn fits(&self, pattern: &Pattern) -> bool {
        self.comm == pattern.comm
            && self.partition == 0
            && (pattern.from == Sender::Any || pattern.from == Sender::Rank(self.peer))
            && pattern.tag.is_none_or(|tag| tag == self.tag)
    }
}

pub struct Channels<Id> {
    channels: Vec<Channel>,
    /// A map would hold each channel a second time, and a rank may have one for every message.
    ids: HashTable<ChannelId>,
    /// Channel c has `members[starts[c]..starts[c + 1]]`.
    starts: Vec<u32>,
    members: Vec<Id>,
}

impl<Id> Default for Channels<Id> {
    fn default() -> Self {
        Self { channels: Vec::new(), ids: HashTable::new(), starts: Vec::new(), members: Vec::new() }
    }
}

impl<Id: Copy> Channels<Id> {
    pub fn all(&self) -> &[Channel] {
        &self.channels
    }

    /// The operations that move the channel's messages.
    pub fn on(&self, channel: &Channel) -> &[Id] {
        self.ids.find(FxBuildHasher.hash_one(channel), |&id| self[id] == *channel).map_or(&[], |&id| self.members(id))
    }

    /// The first channel that may be this one, by its hash.
    #[inline]
    pub(super) fn guess(&self, channel: &Channel) -> Option<ChannelId> {
        self.ids.find(FxBuildHasher.hash_one(channel), |_| true).copied()
    }

    #[inline]
    pub(crate) fn prefetch(&self, id: ChannelId) {
        prefetch_index(&self.channels, id.index());
        prefetch_index(&self.starts, id.index());
    }

    #[inline]
    pub fn members(&self, id: ChannelId) -> &[Id] {
        &self.members[self.starts[id.index()] as usize..self.starts[id.index() + 1] as usize]
    }

    #[inline]
    pub(super) fn intern(&mut self, channel: Channel) -> ChannelId {
        let (known, hash) = (&mut self.channels, |channel: &Channel| FxBuildHasher.hash_one(channel));
        let entry = self.ids.entry(hash(&channel), |id| known[id.index()] == channel, |id| hash(&known[id.index()]));
        let add = || {
            known.push(channel);
            ChannelId::new(known.len() - 1)
        };
        *entry.or_insert_with(add).get()
    }

    /// Takes the number of operations on each channel, and each operation with its ordinal there.
    pub(super) fn fill(&mut self, counts: &[u32], operations: impl Iterator<Item = (Id, ChannelId, u32)>) {
        let mut total = 0;
        self.channels.shrink_to_fit();
        self.starts = vec![0];
        self.starts.extend(counts.iter().map(|count| {
            total += count;
            total
        }));
        let mut operations = operations.peekable();
        self.members = operations.peek().map_or(Vec::new(), |&(any, ..)| vec![any; total as usize]);
        for (id, channel, ordinal) in operations {
            self.members[(self.starts[channel.index()] + ordinal) as usize] = id;
        }
    }
}

impl<Id> Index<ChannelId> for Channels<Id> {
    type Output = Channel;

    #[inline]
    fn index(&self, id: ChannelId) -> &Channel {
        &self.channels[id.index()]
    }
}
