//! The name of a trace file, which says whose it is even when its contents are lost.

use crate::Rank;
use std::fmt;

/// `job-JOB-rank-RANK.trace`. All ranks of one MPI job share `job`, and no other job of the run does.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TraceName {
    pub job: String,
    pub rank: Rank,
}

impl TraceName {
    pub fn parse(file_name: &str) -> Option<Self> {
        let (job, rank) = file_name.strip_prefix("job-")?.strip_suffix(".trace")?.rsplit_once("-rank-")?;
        let name = Self { job: job.to_owned(), rank: Rank(rank.parse().ok()?) };
        (name.to_string() == file_name).then_some(name)
    }
}

impl fmt::Display for TraceName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "job-{}-rank-{}.trace", self.job, self.rank)
    }
}
