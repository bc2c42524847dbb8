//! Serves a large-count call through the plain form, for a library that has only that.
//!
//! A program that binds `MPI_Send_c` weakly, as mpi4py 4 does, finds our symbol and so takes the
//! library to have it.

use super::Param::*;
use super::arguments::Blocks;
use super::{Arguments, Family, Param};
use crate::host::lock_anyway;
use crate::mpi::{self, Callee, Code, Handle, Library, Word};
use racetrace_trace::CollectiveKind::{Gather, NeighborAllgather, NeighborAlltoall, ReduceScatter, Scatter};
use std::collections::BTreeMap;
use std::ptr;
use std::sync::Mutex;

/// MPI may read a nonblocking call's arrays until its request ends. By the time that the handle
/// is given out again, it has.
static ARRAYS: Mutex<BTreeMap<Handle, Vec<Vec<i32>>>> = Mutex::new(BTreeMap::new());

#[cold]
pub fn forward(mut arguments: Arguments, plain: Callee) -> Code {
    let fits = |param| i32::try_from(arguments.count(param)).is_ok() || is_ignored(&arguments, param);
    if ![SendCount, ReceiveCount, Count, TargetCount, Unit].into_iter().all(fits) {
        return mpi::ERR_COUNT;
    }
    if arguments.word(SizePlace) != 0 {
        // SAFETY: the program passed an `MPI_Count` to be written, of which the plain form writes half.
        unsafe { ptr::with_exposed_provenance_mut::<i64>(arguments.word(SizePlace)).write_unaligned(0) };
    }
    if !arguments.has(SendCounts) && !arguments.has(ReceiveCounts) {
        return arguments.call(plain);
    }
    let Ok(mpi) = Library::get() else { return mpi::unsupported() };
    if arguments.handle(mpi, Comm) == mpi.comm_null {
        return arguments.call(plain);
    }
    let (sent, received) = lengths(&arguments, mpi);
    // SAFETY: the library has given these lengths for the call's communicator.
    unsafe { arguments.set_blocks(Blocks { sent: sent as u32, received: received as u32 }) };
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
        lock_anyway(&ARRAYS).insert(arguments.handle_at(mpi, request, 0), arrays);
    }
    code
}

/// Whether MPI leaves this count unread, so that it may hold anything.
#[cold]
fn is_ignored(arguments: &Arguments, count: Param) -> bool {
    let (Ok(mpi), Family::Collective(kind)) = (Library::get(), arguments.function.family) else { return false };
    let (buffer, is_for_the_root) = match count {
        SendCount => (SendBuffer, kind == Scatter),
        ReceiveCount => (ReceiveBuffer, kind == Gather),
        _ => return false,
    };
    arguments.word(buffer) == mpi.abi.in_place || is_for_the_root && !is_root(arguments, mpi)
}

fn is_root(arguments: &Arguments, mpi: &Library) -> bool {
    let comm = arguments.handle(mpi, Comm);
    arguments.int(Root) == if mpi.remote_size(comm).is_some() { mpi.abi.root } else { mpi.rank(comm) as i32 }
}

fn narrowed(arguments: &Arguments, param: Param, length: usize) -> Option<Vec<i32>> {
    (0..length).map(|index| arguments.count_at(param, index).try_into().ok()).collect()
}

/// How much of the send and of the receive arrays MPI reads.
fn lengths(arguments: &Arguments, mpi: &Library) -> (usize, usize) {
    let comm = arguments.handle(mpi, Comm);
    let peers = mpi.remote_size(comm).unwrap_or_else(|| mpi.size(comm));
    match arguments.function.family {
        Family::Collective(NeighborAllgather | NeighborAlltoall) => {
            let neighbors = mpi.neighbors(comm);
            (neighbors.destinations.len(), neighbors.sources.len())
        }
        Family::Collective(ReduceScatter) => (0, mpi.size(comm)),
        _ if arguments.has(Root) && !is_root(arguments, mpi) => (0, 0),
        _ if arguments.word(SendBuffer) == mpi.abi.in_place => (0, peers),
        _ => (peers, peers),
    }
}
