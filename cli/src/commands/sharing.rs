//! Decides who does the reading of runs: this process, or all ranks of the MPI job that it is part of.

use crate::view::progress;
use anyhow::Result;
use racetrace_analyzer::Error;
use racetrace_analyzer::store::OnProgress;
use racetrace_analyzer::workers::{Alone, Workers};

/// `None` on all ranks but the first.
pub fn shared<T>(work: impl FnOnce(&dyn Workers, OnProgress<'_>) -> Result<Option<T>, Error>) -> Result<Option<T>> {
    #[cfg(feature = "cluster")]
    if super::cluster::is_launched() {
        return super::cluster::share(|workers| work(workers, &|_, _| {}));
    }
    alone(work).map(Some)
}

pub fn alone<T>(work: impl FnOnce(&dyn Workers, OnProgress<'_>) -> Result<Option<T>, Error>) -> Result<T> {
    Ok(progress::while_reading(|progress| work(&Alone, progress))?.expect("the first worker gets the result"))
}
