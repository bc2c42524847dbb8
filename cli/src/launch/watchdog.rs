//! Notices that a job under plans has stopped moving.

use racetrace_analyzer::experiment::replay::{Patience, Snapshot};
use std::path::Path;
use std::time::{Duration, Instant};

pub struct Watchdog {
    /// Longer than any pin waits, so that a job that is still for this long is not held by one.
    interval: Duration,
    /// When it last looked, and what it saw.
    last: Option<(Instant, Snapshot)>,
    /// How many looks in a row saw the same.
    still_looks: u32,
}

impl Watchdog {
    pub fn new(patience: Patience) -> Self {
        Self { interval: patience.script + 2 * patience.site, last: None, still_looks: 0 }
    }

    /// Whether every rank has waited in MPI, with no new call, for a whole interval.
    pub fn is_stuck(&mut self, run: &Path) -> bool {
        /// It reads the traces, so it looks only so many times in an interval.
        const LOOKS: u32 = 4;
        let (looked, snapshot) = self.last.get_or_insert_with(|| (Instant::now(), Snapshot::default()));
        if looked.elapsed() < self.interval / LOOKS {
            return false;
        }
        let now = snapshot.next(run);
        self.still_looks = if now.all_wait && now == *snapshot { self.still_looks + 1 } else { 0 };
        (*looked, *snapshot) = (Instant::now(), now);
        self.still_looks >= LOOKS
    }
}
