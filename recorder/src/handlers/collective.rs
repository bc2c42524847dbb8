//! Collectives: what this rank contributes, and whose data reaches it.

use super::posting::post;
use crate::call::Param::*;
use crate::call::{Direction, RECEIVED, SENT};
use crate::mpi::Code;
use crate::session::{Invocation, Role};
use crate::state::Comm;
use racetrace_trace::CollectiveKind::{self, *};
use racetrace_trace::{Collective, Operation, Ranks};

pub fn collective(call: &mut Invocation, comm: &Comm, kind: CollectiveKind) -> Code {
    if call.has(SendCounts) || call.has(ReceiveCounts) {
        call.measure_arrays();
    }
    let (root, role) = call.role(comm);
    let (bytes, hears_only) = Flow { call, comm }.describe(kind, role);
    let collective = Collective { kind, comm: comm.id, root, bytes, hears_only };
    post(call, None, |form| Operation::Collective { collective, form })
}

struct Flow<'a> {
    call: &'a Invocation<'a>,
    comm: &'a Comm,
}

impl Flow<'_> {
    fn describe(&self, kind: CollectiveKind, role: Role) -> (u64, Option<Ranks>) {
        let Self { call, comm } = *self;
        let in_place = |buffer| call.word(buffer) == call.mpi.abi.in_place;
        let no_sources_if_empty = |bytes| (bytes == 0).then(Ranks::default);
        let own_block = || if in_place(SendBuffer) { self.block(&RECEIVED, comm.own) } else { self.block(&SENT, 0) };
        match (kind, role) {
            (_, Role::Bystander) => (0, Some(Ranks::default())),
            (Barrier | SplitCommunicator | CreateCommunicator, _) | (Scatter, Role::RemoteRoot) => (0, None),
            (Reduce, Role::RemoteRoot) => (0, no_sources_if_empty(self.block(&RECEIVED, 0))),
            (Broadcast | Reduce | Allreduce | Scan | Exscan, _) => {
                let bytes = self.block(&RECEIVED, 0);
                (bytes, no_sources_if_empty(bytes))
            }
            (Scatter, Role::Root) if in_place(ReceiveBuffer) => (self.block(&SENT, comm.own), None),
            (Scatter, _) => {
                let bytes = self.block(&RECEIVED, 0);
                (bytes, no_sources_if_empty(bytes))
            }
            (Gather, Role::Member) => (self.block(&SENT, 0), None),
            (Gather, Role::RemoteRoot) => (0, self.sources()),
            (Gather | Allgather, _) => (own_block(), self.sources()),
            (Alltoall, _) => {
                let direction = if in_place(SendBuffer) { &RECEIVED } else { &SENT };
                (self.total(direction, comm.peers().len()), self.sources())
            }
            (ReduceScatter, _) => {
                (self.total(&RECEIVED, comm.local.len()), no_sources_if_empty(self.block(&RECEIVED, comm.own)))
            }
            (NeighborAllgather | NeighborAlltoall, _) => {
                let neighbors = call.neighbors(comm);
                let blocks = if kind == NeighborAlltoall { neighbors.destinations.len() } else { 1 };
                let sources =
                    neighbors.sources.iter().enumerate().filter(|&(place, _)| self.block(&RECEIVED, place) > 0);
                (self.total(&SENT, blocks), Some(sources.filter_map(|(_, &source)| comm.peer(source)).collect()))
            }
        }
    }

    /// The size of the block for or from the peer at `place`.
    fn block(&self, direction: &Direction, place: usize) -> u64 {
        self.call.mpi.bytes(direction.items(self.call, place), direction.item_type(self.call, self.call.mpi, place))
    }

    fn total(&self, direction: &Direction, blocks: usize) -> u64 {
        if !self.call.has(direction.counts) {
            return self.block(direction, 0).saturating_mul(blocks as u64);
        }
        (0..blocks).map(|place| self.block(direction, place)).fold(0, u64::saturating_add)
    }

    /// `None` if data comes from every peer.
    fn sources(&self) -> Option<Ranks> {
        if !self.call.has(RECEIVED.counts) {
            return (self.block(&RECEIVED, 0) == 0).then(Ranks::default);
        }
        let peers = self.comm.peers();
        let sources = peers.iter().enumerate().filter(|&(place, _)| self.block(&RECEIVED, place) > 0);
        Some(sources.map(|(_, &rank)| rank).collect::<Ranks>()).filter(|sources| sources.len() < peers.len())
    }
}
