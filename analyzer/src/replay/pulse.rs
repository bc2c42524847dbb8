//! A look at a run that is still going, to tell a hang from slow progress.

use crate::RunFolder;
use racetrace_trace::{Ending, Trace};
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use std::path::Path;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pulse {
    /// In all traces. Polls that only repeat a failure do not count.
    calls: usize,
    trace_bytes: u64,
    /// Whether some ranks have yet to finish, and each of those waits in MPI or polls in vain.
    pub all_wait: bool,
}

impl Pulse {
    /// Reading traces takes cores from the job, so it is left out while they have grown since `self`.
    #[must_use]
    pub fn next(self, run: &Path) -> Self {
        let Ok(folder) = RunFolder::open(run) else { return Self::default() };
        let trace_bytes = folder.trace_bytes;
        if trace_bytes != self.trace_bytes {
            return Self { trace_bytes, ..Self::default() };
        }
        let traces = folder.traces.par_iter().filter_map(|name| racetrace_trace::read(&folder.trace_path(name)).ok());
        let ranks: Vec<(usize, Option<bool>)> =
            traces.map(|trace| (trace.events.len(), (trace.ending != Ending::Closed).then(|| waits(&trace)))).collect();
        let all_wait = ranks.iter().filter_map(|&(_, waits)| waits).reduce(|all, waits| all && waits);
        Self { calls: ranks.iter().map(|(calls, _)| calls).sum(), trace_bytes, all_wait: all_wait == Some(true) }
    }
}

fn waits(trace: &Trace) -> bool {
    let mut threads = FxHashSet::default();
    let mut lasts = trace.events.iter().rev().filter(|event| threads.insert(event.thread));
    lasts.any(|event| trace.is_waiting_in(event))
}
