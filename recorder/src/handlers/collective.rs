//! Collectives: what this rank contributes, and whose data reaches it.

use super::posting::post;
use crate::call::Param::*;
use crate::call::{Direction, RECEIVED, SENT};
use crate::mpi::Code;
use crate::session::{Invocation, Recording, Role};
use crate::state::Comm;
use racetrace_trace::CollectiveKind::{self, *};
use racetrace_trace::{BlockSizes, Collective, CollectiveArguments, DataArguments, Operation, Party, Ranks};

pub fn collective(call: &mut Invocation, comm: &Comm, kind: CollectiveKind) -> Code {
    if call.has(SendCounts) || call.has(ReceiveCounts) {
        call.measure_arrays();
    }
    let (root, role) = call.role(comm);
    let (bytes, hears_only) = Flow { call, comm }.describe(kind, role);
    let collective = Collective { kind, comm: comm.id, root, bytes, hears_only };
    post(call, None, |call, recording, form| {
        (Operation::Collective { collective, form }, Flow { call, comm }.arguments(recording, kind, role))
    })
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
            (
                Barrier | SplitCommunicator | CreateCommunicator | CreateWindow | FreeWindow | Fence | OpeningFence,
                _,
            )
            | (Scatter, Role::RemoteRoot) => (0, None),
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

    /// Only those that MPI reads on this rank.
    fn arguments(&self, recording: &mut Recording, kind: CollectiveKind, role: Role) -> DataArguments {
        let Self { call, comm } = *self;
        let is_given = |direction: &Direction| call.word(direction.buffer) != call.mpi.abi.in_place;
        let input = if is_given(&SENT) { &SENT } else { &RECEIVED };
        // What this rank sends and receives, each with whether it has a block for every member.
        let (sent, received) = match (kind, role) {
            _ if comm.is_inter() => (None, None),
            (Broadcast, Role::Root) | (Gather | Reduce, Role::Member) => (Some((&SENT, false)), None),
            (Broadcast | Scatter, Role::Member) => (None, Some((&RECEIVED, false))),
            (Reduce | Allreduce | Scan | Exscan, _) => (Some((&SENT, false)), Some((&RECEIVED, false))),
            (ReduceScatter, _) => (Some((&RECEIVED, false)), Some((&RECEIVED, true))),
            (Scatter, _) => (Some((&SENT, true)), is_given(&RECEIVED).then_some((&RECEIVED, false))),
            (Gather | Allgather, _) => (Some((input, false)), Some((&RECEIVED, true))),
            (Alltoall, _) => (Some((input, true)), Some((&RECEIVED, true))),
            (
                Broadcast | Barrier | NeighborAllgather | NeighborAlltoall | SplitCommunicator | CreateCommunicator
                | CreateWindow | FreeWindow | Fence | OpeningFence,
                _,
            ) => (None, None),
        };
        let mut datatype = |side: Option<(&Direction, bool)>| {
            let (direction, _) = side.filter(|(it, _)| !call.has(it.datatypes))?;
            let places = if call.has(direction.counts) { comm.peers().len() } else { 1 };
            let items = (0..places).map(|place| direction.items(call, place)).find(|&items| items > 0)?;
            recording.datatypes.describe(&mut recording.log, items, direction.item_type(call, call.mpi, 0)).1
        };
        let (sent_type, received_type) = (datatype(sent), datatype(received));
        let sizes = |side: Option<(&Direction, bool)>, peers| side.filter(|it| it.1).map(|it| self.sizes(it.0, peers));
        let operator = call.has(Operator) && role != Role::Bystander;
        let operator = operator.then(|| call.mpi.operator_name(call.handle(Operator)));
        let collective = CollectiveArguments {
            operator: operator.map(|name| recording.log.name(name.unwrap_or(CollectiveArguments::OWN_OPERATOR))),
            sent: sizes(sent, Party::Receiver),
            expected: sizes(received, Party::Sender),
        };
        let collective = (collective != CollectiveArguments::default()).then(|| Box::new(collective));
        DataArguments { sent_type, received_type, capacity: None, collective }
    }

    fn sizes(&self, direction: &Direction, peers: Party) -> BlockSizes {
        if self.call.has(direction.counts) {
            BlockSizes::varied((0..self.comm.peers().len()).map(|place| self.block(direction, place)), peers)
        } else {
            BlockSizes::Each(self.block(direction, 0))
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
