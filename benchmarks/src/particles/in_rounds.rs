//! Transport with no race: all ranks track what they have, swap those that left, and count the rest.

use super::particle::{Fate, Heading, Particle};
use crate::job::{Checksum, Job};
use mpi::collective::SystemOperation;
use mpi::request::multiple_scope;
use mpi::traits::{CommunicatorCollectives, Destination, Source};

pub fn transport(job: &Job, mut particles: Vec<Particle>) -> Checksum {
    let mut checksum = 0;
    loop {
        let mut messages = Vec::new();
        for mut particle in particles {
            match particle.track(job) {
                Fate::Absorbed(score) => checksum += score,
                Fate::Leaves(heading) => messages.push((heading, particle.pack(job))),
            }
        }
        messages.extend(Heading::BOTH.map(|heading| (heading, Vec::new())));
        particles = swap(job, &messages);

        let mut alive = 0u64;
        job.world.all_reduce_into(&(particles.len() as u64), &mut alive, SystemOperation::sum());
        if alive == 0 {
            return checksum;
        }
    }
}

fn swap(job: &Job, messages: &[(Heading, Vec<u8>)]) -> Vec<Particle> {
    multiple_scope(messages.len(), |scope, sends| {
        for (heading, message) in messages {
            sends.add(heading.ahead(job).immediate_send_with_tag(scope, &message[..], heading.tag()));
        }
        let mut buffer = Particle::buffer(job);
        let mut arrivals = Vec::new();
        for heading in Heading::BOTH {
            arrivals.extend(std::iter::from_fn(|| {
                let status = heading.behind(job).receive_into_with_tag(&mut buffer[..], heading.tag());
                Particle::unpack(&buffer, status)
            }));
        }
        sends.wait_all(&mut Vec::new());
        arrivals
    })
}
