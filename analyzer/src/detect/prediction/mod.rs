//! Deadlocks that a run did not have, and that MPI could have given it. `docs/errors.md` gives the rules.
//!
//! `cycles` keeps every recorded answer and lets all calls wait as long as they may. `search` also gives wildcards
//! other messages.

mod agenda;
mod cycles;
mod flexibility;
mod inbox;
mod machine;
mod outcome;
mod progress;
mod search;
mod steering;
#[cfg(test)]
mod tests;

pub use flexibility::lone_polling_loops;
pub use outcome::{BlockedCall, Deviation, PredictedPath, Prediction};

use super::AnalyzedRun;
use super::mismatches::Mismatch;
use flexibility::Flexibility;
use progress::Progress;
use racetrace_trace::JobId;

/// The steps for which a search tries every schedule. Then it tries only wildcards that rob other lines.
const EXHAUSTIVE_WORK: u64 = 200_000;

/// Each independent one, in an order that is the same for every reading of the run.
pub fn predict(analyzed: &AnalyzedRun, job: JobId, mismatches: &[Mismatch]) -> Vec<Prediction> {
    // Which message went where is then unknown.
    if analyzed.known_orders(job).contains(&false) {
        return Vec::new();
    }
    // A message that crosses an edge might have been a wildcard's way out.
    if analyzed.run.coverage != crate::matching::Coverage::Whole
        && analyzed.run[job].processes.iter().any(|it| it.repertoire.any_source)
    {
        return Vec::new();
    }
    let mut progress = Progress::new(&analyzed.run[job], analyzed.run.stacks.len(), mismatches);
    let (mut found, has_open_cycles) = cycles::find(&mut progress, &Flexibility::new(analyzed, job));
    if mismatches.is_empty() {
        let wildcards = || {
            let all = steering::Wildcards::of(analyzed, job);
            (has_open_cycles || all.any_may_rob()).then(|| all.without_steering(&analyzed.run[job]))
        };
        found.extend(search::find(progress, &analyzed.races[job.index()], wildcards, has_open_cycles, EXHAUSTIVE_WORK));
    }
    found
}
