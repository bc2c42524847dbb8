//! Notices that a job under plans has stopped moving, and how long its pins may wait.

use racetrace_analyzer::experiment::replay::{self, Snapshot};
use racetrace_analyzer::matching::Run;
use std::path::Path;
use std::time::{Duration, Instant};

/// Limits that follow from how long the program usually takes. All are generous, since the price
/// of a short one is a wrong verdict on a busy machine.
#[derive(Clone, Copy)]
pub struct Patience {
    /// No pin that the recording vouches for should wait longer.
    pub script: Duration,
    /// A pin that may no longer apply waits this long.
    pub site: Duration,
}

pub struct Watchdog {
    /// Longer than any pin waits, so that a job that is still for this long is not held by one.
    interval: Duration,
    /// When it last looked, and what it saw.
    last: Option<(Instant, Snapshot)>,
    /// How many looks in a row saw the same.
    still_looks: u32,
}

impl Patience {
    pub fn of(run: &Run, usual: Duration) -> Self {
        Self {
            script: usual.saturating_mul(2) + Duration::from_secs(3),
            site: replay::longest_pause(run).saturating_mul(2) + Duration::from_secs(1),
        }
    }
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
