//! The time for which a job waits in a scheduler's queue, which no limit counts.

use super::processes::Processes;
use racetrace_recorder::JOBS_FOLDER;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// The programs that wait for a scheduler to grant nodes.
const CLIENTS: [&str; 10] =
    ["srun", "salloc", "sbatch", "qsub", "qrsh", "bsub", "jsrun", "flux", "flux-run", "flux-alloc"];
const LOOK_INTERVAL: Duration = Duration::from_millis(100);

pub struct QueueClock {
    run: PathBuf,
    has_started: bool,
    looked: Instant,
    pub is_waiting: bool,
    pub waited: Duration,
}

impl QueueClock {
    pub fn new(run: &Path) -> Self {
        Self {
            run: run.to_owned(),
            has_started: false,
            looked: Instant::now(),
            is_waiting: false,
            waited: Duration::ZERO,
        }
    }

    pub fn look(&mut self, processes: &Processes) {
        if !self.has_started && self.looked.elapsed() >= LOOK_INTERVAL {
            // A listing, since a network file system may remember that a name was missing.
            self.has_started =
                self.run.read_dir().into_iter().flatten().flatten().any(|it| it.file_name() == JOBS_FOLDER);
            self.is_waiting = !self.has_started && processes.names().any(|name| CLIENTS.contains(&name.as_str()));
            let since = std::mem::replace(&mut self.looked, Instant::now());
            self.waited += if self.is_waiting { self.looked - since } else { Duration::ZERO };
        }
    }
}
