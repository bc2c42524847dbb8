//! Monte Carlo transport on a ring of ranks. In each iteration every rank starts some particles, and
//! all of them are followed, from rank to rank, until they are absorbed.

mod in_rounds;
mod particle;
mod polling;

use crate::job::{Checksum, Job};
use particle::Particle;
use timeloop::Sweep;

const PARTICLES_PER_RANK: usize = 16;

pub fn sweep(job: &Job) -> Sweep<'_, Checksum> {
    Sweep::new("transport", |checksum, iteration| {
        let mut rng = job.seeded(iteration);
        let particles = (0..PARTICLES_PER_RANK).map(|_| Particle::new(rng.u64(..))).collect();
        *checksum += if job.may_race(iteration) {
            polling::transport(job, particles)
        } else {
            in_rounds::transport(job, particles)
        };
    })
}
