//! The time for which a job waits in a scheduler's queue, which no limit counts.

use super::processes::Processes;
use racetrace_recorder::JOBS_FOLDER;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// The programs that wait for a scheduler to grant nodes.
const CLIENTS: [&str; 10] =
    ["srun", "salloc", "sbatch", "qsub", "qrsh", "bsub", "jsrun", "flux", "flux-run", "flux-alloc"];
const LOOK_INTERVAL: Duration = Duration::from_millis(100);

/// What Slurm's clients have said of their jobs on standard error.
#[derive(Default)]
pub struct QueueNotices {
    /// The ids of those that still wait.
    queued: BTreeSet<String>,
    any_granted: bool,
}

impl QueueNotices {
    pub fn hear(&mut self, line: &str) {
        let Some(notice) = line.strip_prefix("srun: ").or(line.strip_prefix("salloc: ")).map(str::trim_end) else {
            return;
        };
        let between = |start: &str, end: &str| notice.strip_prefix(start)?.strip_suffix(end);
        if let Some(id) = between("job ", " queued and waiting for resources") {
            self.queued.insert(id.to_owned());
        } else if let Some(id) =
            between("job ", " has been allocated resources").or(between("Granted job allocation ", ""))
        {
            self.queued.remove(id);
            self.any_granted = true;
        }
    }

    pub fn any_queued(&self) -> bool {
        !self.queued.is_empty()
    }
}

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

    pub fn look(&mut self, processes: &Processes, notices: &QueueNotices) {
        if self.looked.elapsed() < LOOK_INTERVAL {
            return;
        }
        // A listing, since a network file system may remember that a name was missing.
        let has_rank = || self.run.read_dir().into_iter().flatten().flatten().any(|it| it.file_name() == JOBS_FOLDER);
        self.has_started = self.has_started || notices.any_granted || has_rank();
        let clients = || processes.names().filter(|name| CLIENTS.contains(&name.as_str())).count();
        self.is_waiting = match self.has_started {
            false => clients() > 0,
            // A later job may wait for the nodes of one that hangs.
            true => notices.any_queued() && (1..=notices.queued.len()).contains(&clients()),
        };
        let since = std::mem::replace(&mut self.looked, Instant::now());
        self.waited += if self.is_waiting { self.looked - since } else { Duration::ZERO };
    }
}
