//! Tells cheaply whether the ranks of a running job still make calls.

use super::{RunFolder, digest_of};
use std::path::{Path, PathBuf};

/// Digests of the ends of a run's traces. Polls that only repeat a failure do not change them.
#[derive(Default)]
pub struct Footprint {
    /// While a trace is seen to change, it is the only one that is read.
    traces: Vec<(PathBuf, u64)>,
    is_whole: bool,
}

impl Footprint {
    /// Whether no trace has come or changed since the last look.
    pub fn is_still(&mut self, run: &Path) -> bool {
        let changed =
            self.traces.iter().map(|(path, known)| (path, *known, digest_of_end(path))).find(|it| it.1 != it.2);
        if let Some((path, _, digest)) = changed {
            (self.traces, self.is_whole) = (vec![(path.clone(), digest)], false);
            return false;
        }
        let Ok(folder) = RunFolder::open(run) else { return true };
        if self.is_whole && folder.traces.len() == self.traces.len() {
            return true;
        }
        let paths = folder.traces.iter().map(|name| folder.trace_path(name));
        (self.traces, self.is_whole) = (paths.map(|path| (path.clone(), digest_of_end(&path))).collect(), true);
        false
    }
}

pub(crate) fn digest_of_end(path: &Path) -> u64 {
    racetrace_trace::read_window(path).map_or(0, |(start, bytes)| digest_of(&bytes) ^ start)
}
