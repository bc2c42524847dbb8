//! One particle's random walk, and its passage between ranks.

use crate::job::{Checksum, Job, digest};
use fastrand::Rng;
use mpi::Tag;
use mpi::point_to_point::Status;
use mpi::topology::Process;
use mpi::traits::Equivalence;

/// A walk starts in the middle of a rank's slab and leaves it this many steps to either side.
const HALF_WIDTH: i32 = 8;
/// The mean number of steps before absorption. With this width, about half of the walks leave.
const LIFETIME: u32 = 40;

/// A particle carries its own random numbers, so its path does not depend on when it is tracked.
pub struct Particle(Rng);

pub enum Fate {
    Absorbed(Checksum),
    Leaves(Heading),
}

impl Particle {
    pub fn new(seed: u64) -> Self {
        Self(Rng::with_seed(seed))
    }

    pub fn track(&mut self, job: &Job) -> Fate {
        let mut position = 0i32;
        while position.abs() < HALF_WIDTH {
            if self.0.u32(..LIFETIME) == 0 {
                return Fate::Absorbed(digest((self.0.get_seed(), job.rank())));
            }
            position += if self.0.bool() { 1 } else { -1 };
        }
        Fate::Leaves(if position < 0 { Heading::Left } else { Heading::Right })
    }

    /// Room for one particle's message.
    pub fn buffer(job: &Job) -> Vec<u8> {
        vec![0; job.bytes.max(size_of::<u64>())]
    }

    pub fn pack(&self, job: &Job) -> Vec<u8> {
        let mut message = Self::buffer(job);
        message[..size_of::<u64>()].copy_from_slice(&self.0.get_seed().to_le_bytes());
        message
    }

    /// `None` for an empty message, which says that no more particles follow.
    pub fn unpack(buffer: &[u8], status: Status) -> Option<Self> {
        let message = &buffer[..status.count(u8::equivalent_datatype()) as usize];
        message.first_chunk().map(|seed| Self::new(u64::from_le_bytes(*seed)))
    }
}

/// A direction round the ring. Each has its own tag, since with two ranks both lead to the same one.
#[derive(Clone, Copy)]
pub enum Heading {
    Left = -1,
    Right = 1,
}

impl Heading {
    pub const BOTH: [Self; 2] = [Self::Left, Self::Right];

    pub fn tag(self) -> Tag {
        match self {
            Self::Left => 1,
            Self::Right => 2,
        }
    }

    /// Where this rank's particles with this heading go.
    pub fn ahead(self, job: &Job) -> Process<'_> {
        job.peer((job.rank() + self as i32).rem_euclid(job.ranks()))
    }

    /// Where particles with this heading come from.
    pub fn behind(self, job: &Job) -> Process<'_> {
        job.peer((job.rank() - self as i32).rem_euclid(job.ranks()))
    }
}
