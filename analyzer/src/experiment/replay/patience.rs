//! How long a replay may take, and how long its pins may wait.

use crate::matching::{Process, Run};
use crate::store::Exit;
use std::time::Duration;

/// Limits that follow from how long the program usually takes. All are generous, since the price
/// of a short one is a wrong verdict on a busy machine.
#[derive(Clone, Copy)]
pub struct Patience {
    /// No pin that the recording vouches for should wait longer.
    pub script: Duration,
    /// A pin that may no longer apply waits this long.
    pub site: Duration,
}

impl Patience {
    pub fn of(run: &Run, usual: Duration) -> Self {
        Self::with_pause(longest_pause(run), usual)
    }

    pub(super) fn with_pause(longest: Duration, usual: Duration) -> Self {
        Self {
            script: usual.saturating_mul(2) + Duration::from_secs(3),
            site: longest.saturating_mul(2) + Duration::from_secs(1),
        }
    }
}

/// How long a run took, without the time for which it hung.
pub fn working_time(run: &Run) -> Duration {
    match run.exit() {
        Exit::TimedOut | Exit::Interrupted => time_to_last_call(run),
        _ => run.folder.duration(),
    }
}

pub fn time_limit(usual: Duration) -> Duration {
    usual.saturating_mul(10).saturating_add(Duration::from_secs(60))
}

/// The longest that any rank took from the end of one call to the end of the next.
pub(super) fn longest_pause(run: &Run) -> Duration {
    let of_rank =
        |process: &Process| process.trace.events.windows(2).map(|pair| pair[1].exit.since(pair[0].exit).0).max();
    Duration::from_nanos(run.processes().filter_map(of_rank).max().unwrap_or(0))
}

/// The longest that any rank took from MPI_Init to its last call, repeated polls aside.
fn time_to_last_call(run: &Run) -> Duration {
    let lasts = run.processes().filter_map(|process| process.trace.events.last());
    Duration::from_nanos(lasts.map(|event| event.exit.0).max().unwrap_or(0))
}
