//! The set-up of an algebraic multigrid level: each rank asks a few others about their rows, and
//! answers whoever asks it. The ranks that it asks change from level to level.

use crate::job::{Checksum, Job, digest};
use mpi::collective::SystemOperation;
use mpi::request::multiple_scope;
use mpi::traits::{Communicator, CommunicatorCollectives, Destination, Source};
use mpi::{Rank, Tag};
use timeloop::Sweep;

const QUERY: Tag = 1;
const REPLY: Tag = 2;
const QUERIES_PER_RANK: usize = 3;

/// What a rank knows of those that will ask it.
enum Askers {
    Counted(i32),
    Known(Vec<Rank>),
}

pub fn sweep(job: &Job) -> Sweep<'_, Checksum> {
    Sweep::new("probe and reply", |checksum, level| *checksum += ask_and_answer(job, level))
}

fn ask_and_answer(job: &Job, level: u64) -> Checksum {
    let mut owners = job.shuffled_peers(job.seeded(level));
    owners.truncate(QUERIES_PER_RANK);
    // Before any query is sent: a collective after that would let them all arrive, and hide the race.
    let askers = if job.may_race(level) { count_askers(job, &owners) } else { Askers::Known(job.chosen_by(&owners)) };
    let query = job.message(level);
    let mut replies = vec![vec![0u8; job.bytes]; owners.len()];
    multiple_scope(2 * owners.len(), |scope, requests| {
        for (&owner, reply) in owners.iter().zip(&mut replies) {
            // Posted first, so that the owner's blocking reply cannot deadlock.
            requests.add(job.peer(owner).immediate_receive_into_with_tag(scope, &mut reply[..], REPLY));
            requests.add(job.peer(owner).immediate_send_with_tag(scope, &query[..], QUERY));
        }
        match askers {
            Askers::Counted(count) => answer_as_they_come(job, count),
            Askers::Known(ranks) => ranks.into_iter().for_each(|asker| answer(job, asker)),
        }
        requests.wait_all(&mut Vec::new());
    });
    replies.iter().map(digest).sum()
}

fn count_askers(job: &Job, owners: &[Rank]) -> Askers {
    let mut count = 0;
    job.world.reduce_scatter_block_into(&job.flags(owners)[..], &mut count, SystemOperation::sum());
    Askers::Counted(count)
}

fn answer_as_they_come(job: &Job, count: i32) {
    for _ in 0..count {
        let query = job.world.any_process().probe_with_tag(QUERY); // race: match-order
        answer(job, query.source_rank());
    }
}

fn answer(job: &Job, asker: Rank) {
    let mut rows = vec![0u8; job.bytes];
    job.peer(asker).receive_into_with_tag(&mut rows[..], QUERY);
    rows.iter_mut().for_each(|row| *row ^= job.rank() as u8);
    job.peer(asker).send_with_tag(&rows[..], REPLY);
}
