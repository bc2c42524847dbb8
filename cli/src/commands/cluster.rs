//! `mpirun racetrace analyze`, `timing` and `report`: the ranks of an MPI job as workers.

use anyhow::{Context, Result};
use mpi::Threading;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Destination, Source};
use racetrace_analyzer::workers::Workers;

/// MPI counts a message's bytes in 31 bits.
const CHUNK_BYTES: usize = 1 << 30;

struct Ranks(SimpleCommunicator);

/// Every launcher tells its ranks their number through PMI or PMIx.
pub fn is_launched() -> bool {
    ["PMIX_RANK", "PMI_RANK"].into_iter().any(|name| std::env::var_os(name).is_some())
}

/// An error on any rank ends the job.
pub fn share<T>(work: impl FnOnce(&dyn Workers) -> Result<T, racetrace_analyzer::Error>) -> Result<T> {
    let (universe, _) = mpi::initialize_with_threading(Threading::Funneled).context("cannot start MPI")?;
    let workers = Ranks(universe.world());
    Ok(work(&workers).unwrap_or_else(|error| {
        // The other ranks may be waiting for this one.
        crate::view::text::warn(error);
        workers.0.abort(2)
    }))
}

impl Workers for Ranks {
    fn size(&self) -> usize {
        self.0.size() as usize
    }

    fn member(&self) -> usize {
        self.0.rank() as usize
    }

    fn exchange(&self, parcels: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
        let sent: Vec<u64> = parcels.iter().map(|parcel| parcel.len() as u64).collect();
        let mut lengths = vec![0_u64; self.size()];
        self.0.all_to_all_into(&sent[..], &mut lengths[..]);
        let mut received: Vec<Vec<u8>> = lengths.iter().map(|&length| vec![0; length as usize]).collect();
        mpi::request::scope(|scope| {
            let mut requests = Vec::new();
            for (parcel, rank) in parcels.iter().zip(0..) {
                let peer = self.0.process_at_rank(rank);
                requests.extend(parcel.chunks(CHUNK_BYTES).map(|chunk| peer.immediate_send(scope, chunk)));
            }
            for (parcel, rank) in received.iter_mut().zip(0..) {
                for chunk in parcel.chunks_mut(CHUNK_BYTES) {
                    self.0.process_at_rank(rank).receive_into(chunk);
                }
            }
            requests.into_iter().for_each(|request| request.wait_without_status());
        });
        received
    }
}
