//! What all patterns have in common.

use crate::options::Options;
use crate::share::part_of;
use fastrand::Rng;
use mpi::Rank;
use mpi::topology::{Process, SimpleCommunicator};
use mpi::traits::{Communicator, CommunicatorCollectives};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

/// A sum over all data that a rank received. It does not depend on the order of arrival.
pub type Checksum = u64;

pub struct Job {
    pub world: SimpleCommunicator,
    pub bytes: usize,
    /// Racing iterations stand together. The kernel sees each difference from five events away, so if
    /// they were spread out, a small share would already change nearly every label.
    first_racing: u64,
}

impl Job {
    pub fn new(world: SimpleCommunicator, options: &Options) -> Self {
        let first_racing = options.iterations - part_of(options.iterations, options.nd);
        Self { world, bytes: options.bytes as usize, first_racing }
    }

    pub fn rank(&self) -> Rank {
        self.world.rank()
    }

    pub fn ranks(&self) -> Rank {
        self.world.size()
    }

    pub fn peer(&self, rank: Rank) -> Process<'_> {
        self.world.process_at_rank(rank)
    }

    pub fn may_race(&self, iteration: u64) -> bool {
        iteration >= self.first_racing
    }

    /// A generator that gives the same numbers in every run, and others for each rank and `key`.
    pub fn seeded(&self, key: u64) -> Rng {
        Rng::with_seed(hash((self.rank(), key)))
    }

    /// This rank's message of one iteration.
    pub fn message(&self, iteration: u64) -> Vec<u8> {
        let mut message = vec![0; self.bytes];
        self.seeded(iteration).fill(&mut message);
        message
    }

    /// All ranks but this one, in an order drawn from `rng`.
    pub fn shuffled_peers(&self, mut rng: Rng) -> Vec<Rank> {
        let mut peers: Vec<Rank> = (0..self.ranks()).filter(|&rank| rank != self.rank()).collect();
        rng.shuffle(&mut peers);
        peers
    }

    /// For each rank, 1 if it is among `chosen`, else 0.
    pub fn flags(&self, chosen: &[Rank]) -> Vec<i32> {
        (0..self.ranks()).map(|rank| chosen.contains(&rank).into()).collect()
    }

    /// The ranks that have this one among their `chosen`. All ranks must call it.
    pub fn chosen_by(&self, chosen: &[Rank]) -> Vec<Rank> {
        let mut choosers = vec![0i32; self.ranks() as usize];
        self.world.all_to_all_into(&self.flags(chosen)[..], &mut choosers[..]);
        (0..self.ranks()).filter(|&rank| choosers[rank as usize] == 1).collect()
    }
}

/// A term of a [`Checksum`], small enough that billions of them can be added.
pub fn digest(data: impl Hash) -> Checksum {
    hash(data) >> 40
}

fn hash(data: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(data)
}
