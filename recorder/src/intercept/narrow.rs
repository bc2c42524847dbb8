//! Serves a large-count call through the plain form, for a library that has only that.
//!
//! A program that binds `MPI_Send_c` weakly, as mpi4py 4 does, finds our symbol and so takes the
//! library to have it.

use super::Param::*;
use super::{Action, Arguments, Param};
use crate::mpi::{self, Code, Handle, Library, Target, Word};
use racetrace_trace::CollectiveKind::{NeighborAllgather, NeighborAlltoall, ReduceScatter};
use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

/// MPI may read a nonblocking call's arrays until its request ends. By the time that the handle
/// is given out again, it has.
static ARRAYS: Mutex<BTreeMap<Handle, Vec<Vec<i32>>>> = Mutex::new(BTreeMap::new());

#[cold]
pub fn forward(mut arguments: Arguments, plain: Target) -> Code {
    let fits = |param| i32::try_from(arguments.count(param)).is_ok();
    if ![SendCount, ReceiveCount, Count, TargetCount].into_iter().all(fits) {
        return mpi::ERR_COUNT;
    }
    if !arguments.has(SendCounts) && !arguments.has(ReceiveCounts) {
        return arguments.call(plain);
    }
    let Ok(mpi) = Library::get() else { return mpi::unsupported() };
    let (sent, received) = lengths(&arguments, mpi);
    let mut arrays = Vec::new();
    for (param, length) in
        [(SendCounts, sent), (SendOffsets, sent), (ReceiveCounts, received), (ReceiveOffsets, received)]
    {
        if arguments.word(param) != 0 {
            let Some(array) = narrowed(&arguments, param, length) else { return mpi::ERR_COUNT };
            arguments.set(param, array.as_ptr() as Word);
            arrays.push(array);
        }
    }
    let code = arguments.call(plain);
    let request = arguments.either(NewRequest, NewPersistent);
    if code == mpi::SUCCESS && arguments.has(request) {
        ARRAYS.lock().unwrap_or_else(PoisonError::into_inner).insert(arguments.handle_at(mpi, request, 0), arrays);
    }
    code
}

fn narrowed(arguments: &Arguments, param: Param, length: usize) -> Option<Vec<i32>> {
    (0..length).map(|index| arguments.count_at(param, index).try_into().ok()).collect()
}

/// How much of the send and of the receive arrays MPI reads.
fn lengths(arguments: &Arguments, mpi: &Library) -> (usize, usize) {
    let comm = arguments.handle(mpi, Comm);
    let remote_size = mpi.remote_size(comm);
    let peers = remote_size.unwrap_or_else(|| mpi.size(comm));
    let root = if remote_size.is_some() { mpi.abi.root } else { mpi.rank(comm) as i32 };
    match arguments.function.action {
        Action::Collective(NeighborAllgather | NeighborAlltoall) => {
            let neighbors = mpi.neighbors(comm);
            (neighbors.destinations.len(), neighbors.sources.len())
        }
        Action::Collective(ReduceScatter) => (0, mpi.size(comm)),
        _ if arguments.has(Root) && arguments.int(Root) != root => (0, 0),
        _ if arguments.word(SendBuffer) == mpi.abi.in_place => (0, peers),
        _ => (peers, peers),
    }
}
