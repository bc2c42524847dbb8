//! MPI communication patterns with an adjustable share of non-determinism.
//!
//! Two rules hold in every pattern, and the end-to-end tests check them:
//! - A line whose MPI call can race ends in a `race:` comment that gives the kind. No other line races.
//! - Given the same answers from MPI, a run repeats exactly. Only `--topology-nd` draws an unseeded number.

mod amg;
mod job;
mod mesh;
mod message_race;
mod options;
mod particles;
mod share;

use clap::Parser;
use job::Job;
use mpi::collective::SystemOperation;
use mpi::traits::CommunicatorCollectives;
use options::{Options, Pattern};
use std::process::ExitCode;
use timeloop::{Clock, Reduction, TimeLoop, TimingPool};

fn main() -> ExitCode {
    let options = Options::parse();
    let universe = mpi::initialize().expect("MPI starts only here");
    let job = Job::new(universe.world(), &options);
    if let Err(problem) = options.check(job.ranks()) {
        if job.rank() == 0 {
            eprintln!("racetrace-bench: {problem}");
        }
        return ExitCode::from(2);
    }

    let exchange = match options.pattern {
        Pattern::MessageRace => message_race::sweep(&job),
        Pattern::Amg => amg::sweep(&job),
        Pattern::Mesh => mesh::sweep(&job, options.topology_nd),
        Pattern::Particles => particles::sweep(&job),
    };
    let pool = TimingPool::new(Clock::wall());
    let mut checksum = 0;
    TimeLoop::new()
        // The barrier keeps a wildcard from taking a message of the next iteration.
        .sweep(exchange.before("barrier", |_, _| job.world.barrier()))
        .run(0..options.iterations, &mut checksum, &pool);

    let mut total = 0u64;
    job.world.all_reduce_into(&checksum, &mut total, SystemOperation::sum());
    if job.rank() == 0 {
        println!("checksum {total}");
    }
    if options.timings
        && let Some(timings) = pool.timings().reduce(&job.world, Reduction::Total)
    {
        println!("{timings}");
    }
    ExitCode::SUCCESS
}
