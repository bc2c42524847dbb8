//! Which paths are the user's, and which belong to the system, the MPI library or racetrace.

use super::{JOURNALS, Journal, SCRATCH_PREFIX};
use crate::RUN_VARIABLE;
use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

const SYSTEM: [&str; 7] =
    ["/dev", "/proc", "/sys", "/run/shm", "/var/spool/slurm", "/var/spool/slurmd", "/var/lib/slurm"];
/// Where launchers put their session folders, if not in `/tmp`.
const TEMPORARY_VARIABLES: [&str; 6] =
    ["TMPDIR", "TEMP", "TMP", "OMPI_MCA_orte_tmpdir_base", "PRTE_MCA_prte_tmpdir_base", "PMIX_SYSTEM_TMPDIR"];
/// The starts of their names. Other jobs of the user may share such a folder.
const SESSIONS: [&str; 9] =
    ["ompi.", "openmpi-sessions-", "prte.", "prted.", "prterun.", "pmix.", "pmix-", "spmix_appdir_", "hydra_hwloc_"];
/// Users keep files here, beside the memory that processes share.
const SHARED_MEMORY: &str = "/dev/shm";
/// The starts of the names of libraries' segments there, which the user's other jobs may be using.
const SEGMENTS: [&str; 14] = [
    "vader_segment",
    "sm_segment",
    "open_mpi.",
    "osc_",
    "mpich_",
    "Intel_MPI_",
    "ucx_shm",
    "psm",
    "fi_shm",
    "nccl-",
    "cuda.shm",
    "rocm_smi",
    "__KMP_",
    "sem.",
];

pub struct Scope {
    directory: PathBuf,
    run: Option<PathBuf>,
    temporary: Vec<PathBuf>,
    journal: Option<(Journal, SystemTime)>,
}

impl Scope {
    /// For a command that was started in `directory`, with its journal and the date of that.
    pub fn new(directory: &Path, journal: Option<(Journal, SystemTime)>) -> Self {
        let named = TEMPORARY_VARIABLES.iter().filter_map(env::var_os).chain(["/tmp".into()]);
        let temporary = named.filter_map(|folder| Path::new(&folder).canonicalize().ok()).collect();
        let run = env::var_os(RUN_VARIABLE).map(PathBuf::from).filter(|run| run.is_absolute());
        Self { directory: directory.to_owned(), run, temporary, journal }
    }

    pub fn covers(&self, path: &Path) -> bool {
        !(self.is_systems(path) || self.is_racetraces(path) || self.is_launchers(path))
    }

    /// Some users work in a folder of `/dev/shm`.
    fn is_systems(&self, path: &Path) -> bool {
        let is_users = |system| path.starts_with(&self.directory) && self.directory.starts_with(system);
        SYSTEM.iter().any(|system| path.starts_with(system) && !is_users(system)) && !self.is_kept_in_memory(path)
    }

    /// A library makes its segments with `shm_open`, unseen and under any name, so only what is older than the run counts.
    fn is_kept_in_memory(&self, path: &Path) -> bool {
        let name = path.strip_prefix(SHARED_MEMORY).ok().and_then(|below| below.iter().next());
        let Some((name, (journal, started))) = name.zip(self.journal.as_ref()) else { return false };
        let top = Path::new(SHARED_MEMORY).join(name);
        let is_older =
            || top.symlink_metadata().and_then(|it| it.created().or(it.modified())).is_ok_and(|it| it < *started);
        !SEGMENTS.iter().any(|start| name.as_bytes().starts_with(start.as_bytes()))
            && (is_older() || journal.name(&top).is_ok_and(|saved| saved.is_some()))
    }

    fn is_racetraces(&self, path: &Path) -> bool {
        let is_private = |part: &OsStr| part == JOURNALS || part.as_bytes().starts_with(SCRATCH_PREFIX.as_bytes());
        self.run.as_ref().is_some_and(|run| path.starts_with(run))
            || path.strip_prefix(&self.directory).unwrap_or(path).iter().any(is_private)
    }

    /// Such a name has the id of a user or a process in it, which a file such as `ompi.log` has not.
    fn is_launchers(&self, path: &Path) -> bool {
        let mut names = self.temporary.iter().filter_map(|folder| path.strip_prefix(folder).ok()?.iter().next());
        names.any(|name| {
            let name = name.as_bytes();
            SESSIONS.iter().any(|start| name.starts_with(start.as_bytes()))
                && name.last().is_some_and(u8::is_ascii_digit)
        })
    }
}
