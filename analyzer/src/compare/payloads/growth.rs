//! How large the differences in floating-point data are along a run.

use super::differing::Size;
use super::hashes::Hashed;
use crate::matching::Run;
use crate::median::median;
use bincode::{Decode, Encode};

/// The run is cut into this many stretches.
const STRETCHES: f64 = 200.0;

/// The relative sizes of the differences in one stretch.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub struct GrowthPoint {
    /// The [`progress`] of the first.
    pub progress: f64,
    pub median: f64,
    pub largest: f64,
}

/// The share of its rank's calls that came before it. Jobs follow one another.
pub(super) fn progress(run: &Run, hashed: &Hashed) -> f64 {
    let within_job = hashed.event.index() as f64 / hashed.process(run).events().len() as f64;
    (hashed.job.index() as f64 + within_job) / run.jobs.len() as f64
}

/// From the progress and size of each difference.
pub(super) fn of(mut sizes: Vec<(f64, Size)>) -> Vec<GrowthPoint> {
    sizes.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let stretches = sizes.chunk_by(|a, b| (a.0 * STRETCHES).floor() == (b.0 * STRETCHES).floor());
    let point = |stretch: &[(f64, Size)]| {
        let relative = || stretch.iter().map(|(_, size)| size.relative);
        Some(GrowthPoint { progress: stretch[0].0, median: median(relative())?, largest: relative().reduce(f64::max)? })
    };
    stretches.filter_map(point).collect()
}
