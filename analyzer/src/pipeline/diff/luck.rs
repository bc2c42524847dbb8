//! Whether the runs of each side may have agreed by luck on something that varies anyway.
//!
//! `runs` are the numbers of runs of the two sides.

use super::calls::{Change, ChangeKind};
use super::significance::CONVINCING_RUNS;

/// Races shift counts and sizes by a little, as when they move a boundary. An edit usually does more.
const SMALL_SHARE: f64 = 0.1;

/// A long baseline makes up for a short later side.
pub(super) fn are_convincing([before, after]: [usize; 2]) -> bool {
    before >= CONVINCING_RUNS && before + after >= 2 * CONVINCING_RUNS
}

/// Beside so many things that are seen to vary, how many more may vary and yet agree within each side. One that has
/// two values does so now and then, and less often with each run.
pub(super) fn unseen(varying: usize, [before, after]: [usize; 2]) -> f64 {
    varying as f64 * 0.5_f64.powf((before + after) as f64 - 4.0)
}

/// Marks the small changes of counts and sizes, if luck can account for them.
pub(super) fn mark(changes: &mut [Change], has_races: bool, varying_sites: usize, runs: [usize; 2]) {
    let is_small = |change: &&mut Change| {
        let [before, after] = match change.kind {
            ChangeKind::Count => change.calls,
            ChangeKind::Bytes => change.bytes,
            ChangeKind::Added | ChangeKind::Removed | ChangeKind::Partners => return false,
        };
        (after.median - before.median).abs() < SMALL_SHARE * before.median
    };
    let small = Vec::from_iter(changes.iter_mut().filter(is_small));
    let may_be_luck = has_races && !are_convincing(runs) || small.len() as f64 <= unseen(varying_sites, runs);
    small.into_iter().for_each(|change| change.may_be_luck = may_be_luck);
}
