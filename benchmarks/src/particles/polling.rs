//! Transport with races: each rank polls its receives between pieces of work.
//!
//! Termination is detected by counting. Every rank reports its absorptions to rank 0. Once they add
//! up to all particles, rank 0 sends an empty message to each neighbour, and a rank that gets its
//! first one does the same. So each receive ends in a message, and none needs cancelling.

use super::PARTICLES_PER_RANK;
use super::particle::{Fate, Heading, Particle};
use crate::job::{Checksum, Job};
use mpi::Tag;
use mpi::point_to_point::Status;
use mpi::request::{LocalScope, RequestCollection, multiple_scope};
use mpi::topology::Process;
use mpi::traits::{Communicator, Destination, Source};
use typed_arena::Arena;

const REPORT: Tag = 3;
/// How many particles are tracked between two polls.
const PIECE: usize = 4;

pub fn transport(job: &Job, particles: Vec<Particle>) -> Checksum {
    let buffers = Arena::new();
    multiple_scope(0, |scope, receives| {
        multiple_scope(0, |_, sends| {
            let unreported = PARTICLES_PER_RANK * job.ranks() as usize;
            let transport =
                Transport { job, buffers: &buffers, scope, receives, sends, particles, unreported, closed: false };
            transport.run()
        })
    })
}

struct Transport<'a, 'scope> {
    job: &'a Job,
    /// Keeps the buffers of all requests until the iteration ends.
    buffers: &'a Arena<Vec<u8>>,
    scope: &'scope LocalScope<'a>,
    receives: &'scope mut RequestCollection<'a, [u8]>,
    sends: &'scope mut RequestCollection<'a, [u8]>,
    particles: Vec<Particle>,
    /// On rank 0, the particles of all ranks that are not yet known to be absorbed.
    unreported: usize,
    closed: bool,
}

impl Transport<'_, '_> {
    fn run(mut self) -> Checksum {
        Heading::BOTH.into_iter().for_each(|heading| self.expect_particle(heading));
        if self.job.rank() == 0 {
            self.expect_report();
        }
        let mut checksum = 0;
        while self.receives.incomplete() > 0 {
            checksum += self.track_a_piece();
            let arrival = self.receives.test_any(); // race: completion-order
            if let Some((_, status, buffer)) = arrival {
                self.take(buffer, status);
            }
        }
        self.sends.wait_all(&mut Vec::new());
        checksum
    }

    fn track_a_piece(&mut self) -> Checksum {
        let (mut checksum, mut absorbed) = (0, 0);
        for mut particle in self.particles.split_off(self.particles.len().saturating_sub(PIECE)) {
            match particle.track(self.job) {
                Fate::Absorbed(score) => (checksum, absorbed) = (checksum + score, absorbed + 1),
                Fate::Leaves(heading) => self.send(heading.ahead(self.job), heading.tag(), particle.pack(self.job)),
            }
        }
        if absorbed > 0 {
            self.send(self.job.peer(0), REPORT, vec![absorbed]);
        }
        checksum
    }

    fn take(&mut self, buffer: &[u8], status: Status) {
        let Some(heading) = Heading::BOTH.into_iter().find(|heading| heading.tag() == status.tag()) else {
            self.unreported -= usize::from(buffer[0]);
            return if self.unreported > 0 { self.expect_report() } else { self.close() };
        };
        if let Some(particle) = Particle::unpack(buffer, status) {
            self.particles.push(particle);
            self.expect_particle(heading);
        } else if !self.closed {
            self.close();
        }
    }

    fn close(&mut self) {
        self.closed = true;
        for heading in Heading::BOTH {
            self.send(heading.ahead(self.job), heading.tag(), Vec::new());
        }
    }

    fn expect_particle(&mut self, heading: Heading) {
        let buffer = &mut self.buffers.alloc(Particle::buffer(self.job))[..];
        self.receives.add(heading.behind(self.job).immediate_receive_into_with_tag(self.scope, buffer, heading.tag()));
    }

    fn expect_report(&mut self) {
        let (anyone, buffer) = (self.job.world.any_process(), &mut self.buffers.alloc(vec![0])[..]);
        let report = anyone.immediate_receive_into_with_tag(self.scope, buffer, REPORT); // race: match-order
        self.receives.add(report);
    }

    fn send(&mut self, to: Process, tag: Tag, message: Vec<u8>) {
        self.sends.add(to.immediate_send_with_tag(self.scope, &self.buffers.alloc(message)[..], tag));
    }
}
