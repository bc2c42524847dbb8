//! Ends a recording whose traces prove a deadlock, or that has made no progress for as long as the user allows.

use racetrace_analyzer::detect::termination::proven_deadlock;
use racetrace_analyzer::matching::segments;
use racetrace_analyzer::store::{Footprint, RunFolder, Standstill};
use std::path::Path;
use std::time::{Duration, Instant};

const LOOK_INTERVAL: Duration = Duration::from_millis(250);
/// Looking and reading take cores from the job, so each is followed by a rest this many times as long.
const REST: u32 = 50;
/// The traces are read only once they have been still for this long.
const SETTLING: Duration = Duration::from_secs(1);
/// NFS shows what another node has written to a memory map only when that node writes it back.
const NFS_DELAY: Duration = Duration::from_secs(90);

pub struct StandstillWatch {
    limit: Option<Duration>,
    footprint: Footprint,
    /// The sum of the planned intervals, so that a time in which racetrace was suspended with its job does not count.
    still_for: Duration,
    interval: Duration,
    looked: Instant,
    next_reading: Instant,
    /// Once these still traces have been read: after how long they prove a deadlock, if they do.
    patience: Option<Option<Duration>>,
}

impl StandstillWatch {
    pub fn new(limit: Option<Duration>) -> Self {
        let (now, footprint) = (Instant::now(), Footprint::default());
        Self {
            limit,
            footprint,
            still_for: Duration::ZERO,
            interval: LOOK_INTERVAL,
            looked: now,
            next_reading: now,
            patience: None,
        }
    }

    pub fn check(&mut self, run: &Path) -> Option<Standstill> {
        let start = Some(Instant::now()).filter(|&now| now >= self.looked + self.interval)?;
        if self.footprint.is_still(run) {
            self.still_for += self.interval;
        } else {
            (self.still_for, self.patience) = (Duration::ZERO, None);
        }
        (self.interval, self.looked) = (LOOK_INTERVAL.max(start.elapsed() * REST), Instant::now());
        let delay = || if is_on_nfs(run) { NFS_DELAY } else { Duration::ZERO };
        if self.patience.is_none() && self.still_for >= SETTLING && start >= self.next_reading {
            let loaded = RunFolder::open(run).and_then(|folder| segments::last(&folder, |_| {}));
            self.patience = Some(loaded.ok().and_then(|run| proven_deadlock(&run)).map(|it| it + delay()));
            self.next_reading = Instant::now() + start.elapsed() * REST;
            // Another look must show that they did not change while they were read.
            return None;
        }
        let has_lasted = |patience: Option<Duration>| patience.is_some_and(|it| self.still_for >= it);
        (has_lasted(self.patience.flatten()).then_some(Standstill::Deadlock))
            .or_else(|| has_lasted(self.limit.map(|it| it.saturating_add(delay()))).then_some(Standstill::Stall))
    }
}

fn is_on_nfs(path: &Path) -> bool {
    rustix::fs::statfs(path).is_ok_and(|found| found.f_type == rustix::fs::NFS_SUPER_MAGIC)
}
