//! Halo exchange on an unstructured mesh: each rank needs data from a few others, anywhere in the job.

use crate::job::{Checksum, Job, digest};
use crate::share::part_of;
use fastrand::Rng;
use mpi::Rank;
use mpi::request::{RequestCollection, multiple_scope};
use mpi::traits::{Destination, Source};
use timeloop::Sweep;

pub fn sweep(job: &Job, topology_nd: f64) -> Sweep<'_, Checksum> {
    let sources = neighbours(job, topology_nd);
    let destinations = job.chosen_by(&sources);
    Sweep::new("halo exchange", move |checksum, iteration| {
        *checksum += exchange(job, iteration, &sources, &destinations);
    })
}

/// The ranks whose halos this one needs.
fn neighbours(job: &Job, topology_nd: f64) -> Vec<Rank> {
    // Half of a small job, so that there are others left to draw; two at least, so that they can race.
    let degree = (job.ranks() / 2).clamp(2, 6).min(job.ranks() - 1) as u64;
    let (rank, ranks) = (job.rank() as u64, job.ranks() as u64);
    // The job's redrawn links are dealt out to the ranks in turn.
    let redrawn = (part_of(degree * ranks, topology_nd) + rank) / ranks;
    let mut neighbours = job.shuffled_peers(job.seeded(0));
    neighbours.truncate((degree - redrawn) as usize);
    let mut others = job.shuffled_peers(Rng::new());
    others.retain(|peer| !neighbours.contains(peer));
    neighbours.extend(&others[..redrawn as usize]);
    neighbours.sort_unstable();
    neighbours
}

fn exchange(job: &Job, iteration: u64, sources: &[Rank], destinations: &[Rank]) -> Checksum {
    let boundary = job.message(iteration);
    let mut halos = vec![vec![0u8; job.bytes]; sources.len()];
    multiple_scope(sources.len(), |scope, receives| {
        for (&source, halo) in sources.iter().zip(&mut halos) {
            receives.add(job.peer(source).immediate_receive_into(scope, &mut halo[..]));
        }
        // Every rank has posted its receives by now, or will without waiting, so these cannot deadlock.
        for &destination in destinations {
            job.peer(destination).send(&boundary[..]);
        }
        if job.may_race(iteration) { unpack_as_they_come(receives) } else { unpack_together(receives) }
    })
}

fn unpack_as_they_come(receives: &mut RequestCollection<[u8]>) -> Checksum {
    let mut checksum = 0;
    while receives.incomplete() > 0 {
        let arrival = receives.wait_any(); // race: completion-order
        checksum += arrival.map_or(0, |(_, _, halo)| digest(halo));
    }
    checksum
}

fn unpack_together(receives: &mut RequestCollection<[u8]>) -> Checksum {
    let mut arrivals = Vec::new();
    receives.wait_all(&mut arrivals);
    arrivals.into_iter().map(|(_, _, halo)| digest(halo)).sum()
}
