//! Which memory a call sends and which it fills, by the rules for its arguments.

use super::block::{Block, Layout};
use crate::call::Param::*;
use crate::call::{Direction, Family, RECEIVED, SENT};
use crate::mpi::{Datatypes, Word};
use crate::session::{Invocation, Role};
use crate::state::Comm;
use racetrace_trace::CollectiveKind::{self, *};
use std::sync::Arc;

/// `None` for a direction in which the call moves nothing.
#[derive(Default)]
pub struct Buffers {
    pub sent: Option<Vec<Block>>,
    pub received: Option<Vec<Block>>,
    /// Whether the call may receive into the memory that it sends.
    pub is_in_place: bool,
}

struct Reader<'a> {
    call: &'a Invocation<'a>,
    types: &'static Datatypes,
}

impl Buffers {
    /// `comm` is the call's communicator, if it has one.
    pub fn of(call: &Invocation, comm: Option<&Comm>, types: &'static Datatypes) -> Self {
        let reader = Reader { call, types };
        match (call.function.family, comm) {
            (Family::Collective(kind), Some(comm)) => reader.collective(kind, comm),
            (Family::Send(_) | Family::Receive | Family::SendReceive, Some(comm)) => {
                let sends = call.has(Destination) && comm.peer(call.int(Destination)).is_some();
                let source = call.int(Source);
                let receives = call.has(Source) && (source == call.mpi.abi.any_source || comm.peer(source).is_some());
                // Without a status, nothing tells where the message ends.
                let is_told = !(call.has(Destination) && call.has(NewRequest)) || call.mpi.abi.exchange_has_status;
                Self {
                    sent: sends.then(|| reader.one(SENT)),
                    received: (receives && is_told).then(|| reader.one(RECEIVED)),
                    is_in_place: call.has(Buffer),
                }
            }
            (Family::ReceiveClaimed, _) => Self { received: Some(reader.one(RECEIVED)), ..Self::default() },
            _ => Self::default(),
        }
    }
}

impl Reader<'_> {
    fn collective(&self, kind: CollectiveKind, comm: &Comm) -> Buffers {
        let (call, role) = (self.call, self.call.role(comm).1);
        let in_place = |buffer| call.word(buffer) == call.mpi.abi.in_place;
        let all = |direction| self.blocks(direction, 0..comm.peers().len());
        let own_block = || if in_place(SendBuffer) { self.blocks(RECEIVED, [comm.own]) } else { self.one(SENT) };
        let input = if in_place(SendBuffer) { RECEIVED } else { SENT };
        let (sent, received) = match (kind, role) {
            (_, Role::Bystander)
            | (
                Barrier | SplitCommunicator | CreateCommunicator | CreateWindow | FreeWindow | Fence | OpeningFence,
                _,
            ) => (None, None),
            (Broadcast | Scatter, Role::Member) | (Reduce, Role::RemoteRoot) => (None, Some(self.one(RECEIVED))),
            (Broadcast, _) | (Gather | Reduce, Role::Member) => (Some(self.one(SENT)), None),
            (Scatter, Role::Root) if !in_place(ReceiveBuffer) => (Some(all(SENT)), Some(self.one(RECEIVED))),
            (Scatter, _) => (Some(all(SENT)), None),
            (Gather, Role::RemoteRoot) => (None, Some(all(RECEIVED))),
            (Gather | Allgather, _) => (Some(own_block()), Some(all(RECEIVED))),
            (Alltoall, _) => (Some(all(input)), Some(all(RECEIVED))),
            // The first rank's result is undefined.
            (Exscan, _) if comm.own == 0 => (Some(self.one(input)), None),
            (Reduce | Allreduce | Scan | Exscan, _) => (Some(self.one(input)), Some(self.one(RECEIVED))),
            (ReduceScatter, _) => {
                let total = (0..comm.local.len()).map(|place| self.count(RECEIVED, place)).sum();
                let share = self.count(RECEIVED, comm.own);
                (Some(self.row(input, total)), Some(self.row(RECEIVED, share)))
            }
            (NeighborAllgather | NeighborAlltoall, _) => {
                let neighbors = call.neighbors(comm);
                // The blocks of `MPI_PROC_NULL` are neither read nor written.
                let real = |ranks: &[i32]| (0..ranks.len()).filter(|&at| comm.peer(ranks[at]).is_some()).collect();
                let [to, from]: [Vec<usize>; 2] = [real(&neighbors.destinations), real(&neighbors.sources)];
                let shares_one = kind == NeighborAllgather && !to.is_empty();
                (
                    Some(if shares_one { self.one(SENT) } else { self.blocks(SENT, to) }),
                    Some(self.blocks(RECEIVED, from)),
                )
            }
        };
        Buffers { sent, received, is_in_place: call.has(SendBuffer) && in_place(SendBuffer) }
    }

    /// A buffer that is not divided among peers.
    fn one(&self, direction: Direction) -> Vec<Block> {
        self.row(direction, self.count(direction, 0).saturating_mul(self.call.partitions()))
    }

    /// `count` items from the start of the buffer.
    fn row(&self, direction: Direction, count: usize) -> Vec<Block> {
        let layout = (count > 0).then(|| self.layout(direction, 0)).flatten();
        layout.map(|layout| Block { address: self.address(direction), count, layout }).into_iter().collect()
    }

    /// The blocks for or from the peers at `places`.
    fn blocks(&self, direction: Direction, places: impl IntoIterator<Item = usize>) -> Vec<Block> {
        let (call, mut shared) = (self.call, None);
        let block = |place| {
            let count = Some(self.count(direction, place)).filter(|&count| count > 0)?;
            let layout = if call.has(direction.datatypes) {
                self.layout(direction, place)?
            } else {
                shared.get_or_insert_with(|| self.layout(direction, place)).clone()?
            };
            let offset = match () {
                () if call.has(direction.addresses) => call.element::<isize>(direction.addresses, place),
                () if call.has(direction.datatypes) => call.count_at(direction.offsets, place) as isize,
                () if call.has(direction.offsets) => {
                    call.count_at(direction.offsets, place) as isize * layout.extent.stride
                }
                () => (place * count) as isize * layout.extent.stride,
            };
            Some(Block { address: self.address(direction).wrapping_add_signed(offset), count, layout })
        };
        places.into_iter().filter_map(block).collect()
    }

    fn address(&self, direction: Direction) -> Word {
        self.call.word(self.call.either(direction.buffer, Buffer))
    }

    fn count(&self, direction: Direction, place: usize) -> usize {
        direction.items(self.call, place).max(0) as usize
    }

    fn layout(&self, direction: Direction, place: usize) -> Option<Arc<Layout>> {
        Layout::of(self.types, direction.item_type(self.call, self.call.mpi, place)).map(Arc::new)
    }
}
