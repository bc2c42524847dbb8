//! The command line.

use clap::{Parser, ValueEnum, value_parser};
use mpi::Rank;

/// Runs an MPI communication pattern, of which a chosen share may race.
///
/// Start it on two or more ranks: mpirun -np 8 racetrace-bench mesh --nd 0.5
#[derive(Parser)]
#[command(version, allow_negative_numbers = true)]
pub struct Options {
    pub pattern: Pattern,

    /// The share of the iterations whose communication may race, from 0 to 1
    #[arg(long, value_name = "X", default_value_t = 1.0, value_parser = share)]
    pub nd: f64,

    /// How often to repeat the pattern
    #[arg(long, value_name = "N", default_value_t = 20)]
    pub iterations: u64,

    /// The size of a message
    #[arg(long, value_name = "N", default_value_t = 64, value_parser = value_parser!(i32).range(0..))]
    pub bytes: i32,

    /// For mesh: the share of the neighbours that are drawn anew in each run, from 0 to 1
    #[arg(long, value_name = "X", default_value_t = 0.0, value_parser = share)]
    pub topology_nd: f64,

    /// Print how long the ranks spent in each sweep
    #[arg(long)]
    pub timings: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Pattern {
    /// All ranks send to one, which receives with wildcards
    MessageRace,
    /// The probe-and-reply exchange of an algebraic multigrid set-up
    Amg,
    /// Halo exchange on an unstructured neighbourhood
    Mesh,
    /// Monte Carlo transport, with polled receives and termination detection
    Particles,
}

impl Options {
    /// Finds what is wrong with the options as a whole.
    pub fn check(&self, ranks: Rank) -> Result<(), &'static str> {
        if self.topology_nd > 0.0 && self.pattern != Pattern::Mesh {
            Err("--topology-nd applies only to the mesh pattern")
        } else if ranks < 2 {
            Err("needs 2 or more ranks, and has 1: start it with the mpirun of the MPI library that it was built for")
        } else {
            Ok(())
        }
    }
}

fn share(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|share| (0.0..=1.0).contains(share)).ok_or("expected a number from 0 to 1")
}
