//! Collectives: what this rank contributes, and whose data reaches it.

use super::posting::post;
use crate::intercept::Invocation;
use crate::intercept::Param::{self, *};
use crate::mpi::Code;
use crate::state::Comm;
use racetrace_trace::CollectiveKind::{self, *};
use racetrace_trace::{Collective, Operation, Rank, Ranks};

pub fn collective(call: &mut Invocation, comm: &Comm, kind: CollectiveKind) -> Code {
    if call.has(SendCounts) || call.has(ReceiveCounts) {
        call.measure_arrays();
    }
    let (root, part) = part(call, comm);
    let (bytes, hears_only) = Flow { call, comm }.describe(kind, part);
    let collective = Collective { kind, comm: comm.id, root, bytes, hears_only };
    post(call, None, |form| Operation::Collective { collective, form })
}

/// A rank's part in a collective, which decides the arguments that MPI reads.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    /// Any rank of a collective without a root, or one that the root serves.
    Member,
    /// The root of an intracommunicator, which is a member too.
    Leader,
    /// The root of an intercommunicator, which serves the other group only.
    RemoteLeader,
    /// The rest of that root's group.
    Bystander,
}

pub fn part(call: &Invocation, comm: &Comm) -> (Option<Rank>, Part) {
    let root = call.int(Root);
    match comm.peer(root) {
        _ if !call.has(Root) => (None, Part::Member),
        Some(rank) if rank == call.process.rank => (Some(rank), Part::Leader),
        Some(rank) => (Some(rank), Part::Member),
        None if comm.is_inter() && root == call.mpi.abi.root => (Some(call.process.rank), Part::RemoteLeader),
        None => (None, Part::Bystander),
    }
}

/// The arguments that describe one direction: a count or counts, and a type or types.
struct Side([Param; 4]);
const SENT: Side = Side([SendCount, SendCounts, SendType, SendTypes]);
const RECEIVED: Side = Side([ReceiveCount, ReceiveCounts, ReceiveType, ReceiveTypes]);
const REDUCED: Side = Side([Count, ReceiveCounts, Type, ReceiveTypes]);

struct Flow<'a> {
    call: &'a Invocation<'a>,
    comm: &'a Comm,
}

impl Flow<'_> {
    fn describe(&self, kind: CollectiveKind, part: Part) -> (u64, Option<Ranks>) {
        let Self { call, comm } = *self;
        let in_place = |buffer| call.word(buffer) == call.mpi.abi.in_place;
        let deaf_if_empty = |bytes| (bytes == 0).then(Ranks::default);
        let own_block = || if in_place(SendBuffer) { self.block(&RECEIVED, comm.own) } else { self.block(&SENT, 0) };
        match (kind, part) {
            (_, Part::Bystander) => (0, Some(Ranks::default())),
            (Barrier | SplitCommunicator | CreateCommunicator, _) | (Scatter, Part::RemoteLeader) => (0, None),
            (Reduce, Part::RemoteLeader) => (0, deaf_if_empty(self.block(&REDUCED, 0))),
            (Broadcast | Reduce | Allreduce | Scan | Exscan, _) => {
                let bytes = self.block(&REDUCED, 0);
                (bytes, deaf_if_empty(bytes))
            }
            (Scatter, Part::Leader) if in_place(ReceiveBuffer) => (self.block(&SENT, comm.own), None),
            (Scatter, _) => {
                let bytes = self.block(&RECEIVED, 0);
                (bytes, deaf_if_empty(bytes))
            }
            (Gather, Part::Member) => (self.block(&SENT, 0), None),
            (Gather, Part::RemoteLeader) => (0, self.heard_peers()),
            (Gather | Allgather, _) => (own_block(), self.heard_peers()),
            (Alltoall, _) => {
                let side = if in_place(SendBuffer) { &RECEIVED } else { &SENT };
                (self.total(side, comm.peers().len()), self.heard_peers())
            }
            (ReduceScatter, _) => {
                (self.total(&REDUCED, comm.local.len()), deaf_if_empty(self.block(&REDUCED, comm.own)))
            }
            (NeighborAllgather | NeighborAlltoall, _) => {
                let neighbors = call.neighbors(comm);
                let blocks = if kind == NeighborAlltoall { neighbors.destinations.len() } else { 1 };
                let heard = neighbors.sources.iter().enumerate().filter(|&(place, _)| self.block(&RECEIVED, place) > 0);
                (self.total(&SENT, blocks), Some(heard.filter_map(|(_, &source)| comm.peer(source)).collect()))
            }
        }
    }

    /// The size of the block for or from the peer at `place`.
    fn block(&self, &Side([count, counts, datatype, datatypes]): &Side, place: usize) -> u64 {
        let call = self.call;
        let count = if call.has(counts) { call.count_at(counts, place) } else { call.count(count) };
        call.mpi
            .bytes(count, if call.has(datatypes) { call.handle_at(datatypes, place) } else { call.handle(datatype) })
    }

    fn is_uniform(&self, &Side([_, counts, ..]): &Side) -> bool {
        !self.call.has(counts)
    }

    fn total(&self, side: &Side, blocks: usize) -> u64 {
        if self.is_uniform(side) {
            return self.block(side, 0).saturating_mul(blocks as u64);
        }
        (0..blocks).map(|place| self.block(side, place)).fold(0, u64::saturating_add)
    }

    /// `None` if data comes from every peer.
    fn heard_peers(&self) -> Option<Ranks> {
        if self.is_uniform(&RECEIVED) {
            return (self.block(&RECEIVED, 0) == 0).then(Ranks::default);
        }
        let peers = self.comm.peers();
        let heard = peers.iter().enumerate().filter(|&(place, _)| self.block(&RECEIVED, place) > 0);
        Some(heard.map(|(_, &rank)| rank).collect::<Ranks>()).filter(|heard| heard.len() < peers.len())
    }
}
