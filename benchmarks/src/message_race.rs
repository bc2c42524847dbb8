//! All ranks send to rank 0, which takes the messages as they come, or else in the order of the ranks.

use crate::job::{Checksum, Job, digest};
use mpi::traits::{Communicator, Destination, Source};
use timeloop::Sweep;

pub fn sweep(job: &Job) -> Sweep<'_, Checksum> {
    Sweep::new("gather", |checksum, iteration| {
        if job.rank() != 0 {
            job.peer(0).send(&job.message(iteration)[..]);
        } else if job.may_race(iteration) {
            *checksum += receive_as_they_come(job);
        } else {
            *checksum += receive_in_rank_order(job);
        }
    })
}

fn receive_as_they_come(job: &Job) -> Checksum {
    let (mut message, mut checksum) = (vec![0u8; job.bytes], 0);
    for _ in 1..job.ranks() {
        job.world.any_process().receive_into(&mut message[..]); // race: match-order
        checksum += digest(&message);
    }
    checksum
}

fn receive_in_rank_order(job: &Job) -> Checksum {
    let (mut message, mut checksum) = (vec![0u8; job.bytes], 0);
    for sender in 1..job.ranks() {
        job.peer(sender).receive_into(&mut message[..]);
        checksum += digest(&message);
    }
    checksum
}
