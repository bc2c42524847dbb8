//! Counts a rank's operations from segment to segment, so that each has its ordinal in the whole run.

use crate::ChannelId;
use crate::matching::process::Earlier;
use crate::matching::{Channel, Channels, Process};
use bincode::{Decode, Encode};
use racetrace_trace::{CommId, Tag};
use rustc_hash::FxHashMap;

/// How many operations one segment of a rank has, by outlet, inlet and series.
#[derive(Encode, Decode)]
pub(super) struct Uses {
    sent: Vec<(Channel, u32)>,
    received: Vec<(Channel, u32)>,
    collectives: Vec<(CommId, u32)>,
    calls: u64,
}

#[derive(Default)]
pub(super) struct Counts {
    sent: ChannelCounts,
    received: ChannelCounts,
    collectives: FxHashMap<CommId, u32>,
    calls: u64,
}

/// A program with new tags in each step has a channel for each message. Those take a bit each.
#[derive(Default)]
struct ChannelCounts {
    /// By a channel with its tag divided by [`TAGS`], which of those tags have been used.
    used: FxHashMap<Channel, [u64; TAGS as usize / 64]>,
    /// Those that were used more than once.
    repeated: FxHashMap<Channel, u32>,
}

const TAGS: u32 = 256;

impl Uses {
    pub fn of(process: &Process) -> Self {
        fn counted<Id: Copy>(channels: &Channels<Id>) -> Vec<(Channel, u32)> {
            let all = channels.all().iter().enumerate();
            all.map(|(id, &channel)| (channel, channels.members(ChannelId::new(id)).len() as u32)).collect()
        }
        Self {
            sent: counted(&process.outlets),
            received: counted(&process.inlets),
            collectives: process.series.iter().map(|it| (it.comm, it.parts.len() as u32)).collect(),
            calls: (process.trace.events.len() - process.trace.prelude.events) as u64,
        }
    }
}

impl Counts {
    /// Gives the counts before; `None` for the first segment.
    pub fn add(&mut self, uses: Uses) -> Option<Earlier> {
        let of_series = |(comm, more): (CommId, u32)| {
            let count = self.collectives.entry(comm).or_default();
            std::mem::replace(count, count.wrapping_add(more))
        };
        let earlier = Earlier {
            collectives: uses.collectives.into_iter().map(of_series).collect(),
            sent: uses.sent.into_iter().map(|(channel, more)| self.sent.add(channel, more)).collect(),
            received: uses.received.into_iter().map(|(channel, more)| self.received.add(channel, more)).collect(),
            calls: self.calls,
        };
        self.calls += uses.calls;
        Some(earlier).filter(|it| it.calls > 0)
    }
}

impl ChannelCounts {
    /// Gives the count before.
    fn add(&mut self, channel: Channel, more: u32) -> u32 {
        if let Some(count) = self.repeated.get_mut(&channel) {
            return std::mem::replace(count, count.wrapping_add(more));
        }
        let (group, place) = (Channel { tag: Tag(channel.tag.0 / TAGS), ..channel }, channel.tag.0 % TAGS);
        let word = &mut self.used.entry(group).or_default()[place as usize / 64];
        let before = (*word >> (place % 64)) as u32 & 1;
        *word |= u64::from(more > 0) << (place % 64);
        self.repeated.extend((before + more > 1).then_some((channel, before + more)));
        before
    }
}
