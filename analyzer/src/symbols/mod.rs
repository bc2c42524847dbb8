//! From the call stacks in traces to the user's functions, lines and source text.

mod cache;
mod call_path;
mod debug_file;
mod excerpt;
mod helpers;
mod interning;
mod names;
mod place;
mod place_name;
mod plumbing;
mod resolver;
mod stack;
mod stored;

pub use call_path::CallPath;
pub use excerpt::Excerpt;
pub use helpers::HelperName;
pub use place::Place;
pub use place_name::PlaceName;
pub use stack::{Module, RawFrame, Stack};

use cache::Cache;
use racetrace_trace::{Header, TraceName};
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};
use std::{fs, io};
use stored::Stored;

/// Resolves stacks on demand, and opens a module only for an address that no stored run explains.
#[derive(Default)]
pub struct Symbols {
    cache: Mutex<Cache>,
    helpers: Vec<HelperName>,
}

impl Symbols {
    pub fn new() -> Self {
        Self::default()
    }

    /// It steps over these `helpers` too.
    pub fn through(helpers: &[HelperName]) -> Self {
        Self { helpers: helpers.to_vec(), ..Self::default() }
    }

    /// Takes in what [`Symbols::store`] left in a run's folder. Call it before resolving that run's
    /// stacks even if nothing was stored: files without a build id are checked against the run's date.
    pub fn load_stored(&self, run_folder: &Path) {
        if let Some(stored) = Stored::read(run_folder) {
            self.cache().add_stored(stored);
        } else if let Ok(paths) = trace_paths(run_folder)
            && let Some(header) = paths.iter().find_map(|path| racetrace_trace::read_header(path).ok())
        {
            self.cache().add_unstored_run(start(&header));
        }
    }

    /// With inlined frames, and without those of bindings and start-up code.
    pub fn path(&self, stack: &Stack) -> CallPath {
        self.cache().path(stack, &self.helpers)
    }

    /// The user's line.
    pub fn place(&self, stack: &Stack) -> Place {
        self.path(stack).own().clone()
    }

    /// The helpers that name no frame of these stacks.
    pub fn unused_helpers(&self, stacks: &[Stack]) -> Vec<HelperName> {
        let mut unused = self.helpers.clone();
        for stack in stacks {
            if unused.is_empty() {
                break;
            }
            let frames = self.cache().frames(stack);
            unused.retain(|helper| !frames.iter().any(|frame| helper.names(frame)));
        }
        unused
    }

    /// The lines around a place that [`Symbols::path`] gave. `None` where the text may not be
    /// what ran, as when runs of two builds were loaded that disagree about it.
    pub fn excerpt(&self, place: &Place) -> Option<Excerpt> {
        self.cache().excerpt(place)
    }

    /// As [`Symbols::excerpt`], but the text as one run saw it, whatever other builds have there.
    pub fn excerpt_in_run(&self, run_folder: &Path, place: &Place) -> Option<Excerpt> {
        let stored = || Stored::read(run_folder)?.excerpts.get_mut(place.file.as_ref()?)?.remove(&place.line?);
        stored().or_else(|| self.excerpt(place))
    }

    /// Resolves every call site of a run that has just ended, and writes `symbols.json` beside its traces.
    pub fn store(&self, run_folder: &Path) -> io::Result<()> {
        let stacks = Mutex::new(FxHashSet::default());
        // It is for the analysis to report a trace that cannot be read.
        let traces = trace_paths(run_folder)?
            .into_par_iter()
            .filter_map(|path| racetrace_trace::TraceStream::skim(&path, |_| {}).ok());
        let starts = traces.map(|trace| {
            let own = Stack::all_of(&trace);
            lock(&stacks).extend(own);
            start(&trace.header)
        });
        let start = starts.min();
        let Some(start) = start else { return Ok(()) };
        let (mut cache, mut stored) = (self.cache(), Stored::new());
        cache.begin_run(start);
        lock(&stacks).iter().for_each(|stack| cache.copy_into(&mut stored, stack));
        stored.write(run_folder)
    }

    fn cache(&self) -> MutexGuard<'_, Cache> {
        lock(&self.cache)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn trace_paths(run_folder: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = fs::read_dir(run_folder)?.flatten();
    let traces = entries.filter(|entry| entry.file_name().to_str().and_then(TraceName::parse).is_some());
    Ok(traces.map(|entry| entry.path()).collect())
}

fn start(header: &Header) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_nanos(header.realtime_origin)
}
