//! Why a folder cannot be analysed at all. Lesser faults mark one run as incomplete instead.

use racetrace_trace::ReadError;
use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("cannot write {}: {cause}", path.display())]
    Unwritable { path: PathBuf, cause: io::Error },
    #[error("{} holds no runs; record some with `racetrace record --out {0} -- COMMAND`", path.display())]
    NoRuns { path: PathBuf },
    #[error("{} is not the folder of one run; name one such as {}", path.display(), path.join("run001").display())]
    NotARun { path: PathBuf },
    #[error(transparent)]
    Trace(#[from] ReadError),
    #[error("{} has format {found}, which is newer than this racetrace; upgrade racetrace", path.display())]
    NewerFormat { path: PathBuf, found: u32 },
    #[error("cannot read the findings in {}: {cause}; move the file away to go on without them", path.display())]
    Findings { path: PathBuf, cause: io::Error },
    #[error("{} belongs to a job of {ranks} ranks; the limit is {limit}", path.display())]
    TooManyRanks { path: PathBuf, ranks: u32, limit: u32 },
    #[error("{} has to be read in one piece for this, which needs at least {gibibytes} GiB of memory, and at most 2^30 calls; record a part of the job with --max-size, --steps or --pcontrol", path.display())]
    TooLong { path: PathBuf, gibibytes: u64 },
    #[error("{} holds only a part of its job, and this needs a whole run", path.display())]
    Partial { path: PathBuf },
    #[error("{variable} is `{text}`, and must be a whole number")]
    NotACount { variable: &'static str, text: String },
    #[error("cannot import {}: {cause}", path.display())]
    Malformed { path: PathBuf, cause: String },
    #[error("{} holds an event graph and no traces; this needs a run that racetrace recorded", path.display())]
    OnlyAGraph { path: PathBuf },
    #[error("cannot use the policy {}: {cause}", path.display())]
    Policy { path: PathBuf, cause: String },
    #[error("that makes {slices} slices, and the limit for these runs is {limit}; try --slice count:100")]
    TooManySlices { slices: usize, limit: usize },
}

impl Error {
    pub(crate) fn in_temporary_folder(cause: io::Error) -> Self {
        Self::Unwritable { path: std::env::temp_dir(), cause }
    }
}
