//! The name of a trace file, which says whose it is even when its contents are lost.

use crate::Rank;
use std::fmt;

/// `job-JOB-rank-RANK.trace`. `job` is a number, a hyphen and a digest.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TraceName {
    pub job: String,
    pub rank: Rank,
}

/// A rank makes this file in the run's folder when it finds its place taken by a process that is still running.
pub const CONTESTED_FILE: &str = "ranks-contested";

impl TraceName {
    pub fn parse(file_name: &str) -> Option<Self> {
        let (job, rank) = file_name.strip_prefix("job-")?.strip_suffix(".trace")?.rsplit_once("-rank-")?;
        let name = Self { job: job.to_owned(), rank: Rank(rank.parse().ok()?) };
        (name.to_string() == file_name).then_some(name)
    }

    /// All ranks of one MPI job share it, and no other job of the run does. Nodes that record on disks of their own
    /// may give one job different numbers.
    pub fn job_digest(&self) -> &str {
        self.job.split_once('-').map_or(&self.job, |(_, digest)| digest)
    }
}

impl fmt::Display for TraceName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "job-{}-rank-{}.trace", self.job, self.rank)
    }
}
