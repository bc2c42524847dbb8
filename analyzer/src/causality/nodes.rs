//! The moments that happens-before orders, and a table with a number for each.

use crate::matching::{Job, Process};
use crate::{AccessId, EventId, PartId, ReceiveId};
use racetrace_trace::Rank;

/// The value of a node whose past is partly missing from the traces. It may follow anything.
pub const UNKNOWN: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Node {
    pub rank: Rank,
    pub point: Point,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Point {
    Enter(EventId),
    Exit(EventId),
    /// MPI gives a receive or probe its message, at some time between its post and its completion.
    Match(ReceiveId),
    /// This part has been posted, and so have those of all lower group ranks in its group.
    Arrival(PartId),
    /// An access takes effect at its target, at some time after its post.
    Effect(AccessId),
}

impl Node {
    #[inline]
    pub fn enter(process: &Process, event: EventId) -> Self {
        Self { rank: process.rank(), point: Point::Enter(event) }
    }

    #[inline]
    pub fn exit(process: &Process, event: EventId) -> Self {
        Self { rank: process.rank(), point: Point::Exit(event) }
    }

    #[inline]
    pub fn matched(process: &Process, receive: ReceiveId) -> Self {
        Self { rank: process.rank(), point: Point::Match(receive) }
    }

    #[inline]
    pub fn arrival(process: &Process, part: PartId) -> Self {
        Self { rank: process.rank(), point: Point::Arrival(part) }
    }

    #[inline]
    pub fn effect(process: &Process, access: AccessId) -> Self {
        Self { rank: process.rank(), point: Point::Effect(access) }
    }

    pub fn all(job: &Job) -> impl Iterator<Item = Self> {
        job.processes.iter().flat_map(|process| {
            let calls = process.events().flat_map(|event| [Self::enter(process, event), Self::exit(process, event)]);
            let matches = process.receive_ids().map(|receive| Self::matched(process, receive));
            let effects = process.access_ids().map(|access| Self::effect(process, access));
            calls.chain(matches).chain(effects).chain(process.part_ids().map(|part| Self::arrival(process, part)))
        })
    }
}

#[derive(Default)]
pub struct NodeMap {
    /// By rank, where its events, matches, arrivals and effects start.
    starts: Vec<[usize; 4]>,
    /// Each value plus one, so that untouched pages need no memory.
    values: Vec<u32>,
}

impl NodeMap {
    pub fn new(job: &Job) -> Self {
        let (mut starts, mut total) = (Vec::with_capacity(job.processes.len()), 0);
        for process in job.processes.iter() {
            let matches = total + 2 * process.trace.events.len();
            let arrivals = matches + process.receives.len();
            starts.push([total, matches, arrivals, arrivals + process.parts.len()]);
            total = arrivals + process.parts.len() + process.accesses.len();
        }
        Self { starts, values: vec![0; total] }
    }

    #[inline]
    pub fn get(&self, node: Node) -> Option<u32> {
        match self.values[self.slot(node)] {
            UNKNOWN => Some(UNKNOWN),
            stored => stored.checked_sub(1),
        }
    }

    /// The node need not exist.
    #[inline]
    pub(super) fn prefetch(&self, node: Node) {
        prefetch_index::prefetch_index(&self.values, self.slot(node));
    }

    #[inline]
    pub(super) fn set(&mut self, node: Node, value: u32) {
        let slot = self.slot(node);
        self.values[slot] = value.saturating_add(1);
    }

    #[inline]
    fn slot(&self, node: Node) -> usize {
        let [events, matches, arrivals, effects] = self.starts[node.rank.index()];
        match node.point {
            Point::Enter(event) => events + 2 * event.index(),
            Point::Exit(event) => events + 2 * event.index() + 1,
            Point::Match(receive) => matches + receive.index(),
            Point::Arrival(part) => arrivals + part.index(),
            Point::Effect(access) => effects + access.index(),
        }
    }
}
