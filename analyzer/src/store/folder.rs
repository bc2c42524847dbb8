//! Finds the runs in a folder and the traces in a run, without reading any events.

use crate::Error;
use crate::store::job_order::JobAlignment;
use crate::store::{Exit, Manifest, Provenance};
use itertools::Itertools;
use racetrace_trace::{Header, JOB_ORDER_FILE, JobOrder, TraceName};
use rayon::prelude::*;
use std::collections::{HashMap, HashSet};
use std::fs::{self, DirEntry};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The name of ANACIN-X's graph in the folder of its run.
pub(crate) const GRAPH_FILE: &str = "event_graph.graphml";

/// A run with less in its traces is read whole, and so is one with less for each rank: a stream has a size of its own.
const LONG_BYTES: u64 = 6 << 20;
const LONG_BYTES_PER_RANK: u64 = 256 << 10;
const SEGMENT_VARIABLE: &str = "RACETRACE_SEGMENT_CALLS";

/// Hears how many runs have been read, and of how many.
pub type OnProgress<'a> = &'a (dyn Fn(usize, usize) + Sync);

/// The files in which a run's folder keeps the command's streams.
pub const STDIN: &str = "stdin";
pub const STDOUT: &str = "stdout";
pub const STDERR: &str = "stderr";

#[derive(Clone, Debug)]
pub struct RunFolder {
    pub name: String,
    pub path: PathBuf,
    /// The cause, if the manifest is missing or broken.
    pub manifest: Result<Manifest, String>,
    /// Job by job, and then by rank.
    pub traces: Vec<TraceName>,
    pub trace_bytes: u64,
    pub provenance: Provenance,
    /// Has it read in segments of about so many calls of a rank, however short it is.
    pub segment_calls: Option<usize>,
}

/// The runs in `path` in the order of their names, or `path` itself if it is a run.
/// Other files and folders are ignored.
pub fn find_runs(path: &Path) -> Result<Vec<RunFolder>, Error> {
    if let Some(run) = RunFolder::recognise(path)? {
        return Ok(vec![run]);
    }
    let folders: Vec<PathBuf> = entries(path)?.iter().map(DirEntry::path).filter(|path| path.is_dir()).collect();
    let recognise = |folder: &PathBuf| match RunFolder::recognise(folder) {
        // Every disk has one at its top, which only root may read.
        Err(Error::Io { .. }) if folder.ends_with("lost+found") => Ok(None),
        result => result,
    };
    let found: Vec<_> = folders.par_iter().map(recognise).collect::<Result<_, _>>()?;
    let mut runs: Vec<RunFolder> = found.into_iter().flatten().collect();
    // Length first, so that run1000 follows run999.
    runs.sort_by(|a, b| (a.name.len(), &a.name).cmp(&(b.name.len(), &b.name)));
    align_jobs(runs.iter_mut().filter(|run| run.manifest.as_ref().is_ok_and(|it| it.exit == Exit::Unobserved)));
    if runs.is_empty() { Err(Error::NoRuns { path: path.to_owned() }) } else { Ok(runs) }
}

/// Each run once. Those of several folders may share their names, and so go by their paths.
pub(crate) fn find_runs_in_all(paths: &[PathBuf]) -> Result<Vec<RunFolder>, Error> {
    let mut runs = paths.iter().map(|path| find_runs(path)).collect::<Result<Vec<_>, _>>()?.concat();
    if paths.len() > 1 {
        let mut seen = HashSet::new();
        runs.retain(|run| seen.insert(run.path.canonicalize().unwrap_or(run.path.clone())));
        runs.iter_mut().for_each(|run| run.name = run.path.components().as_path().display().to_string());
        align_jobs(runs.iter_mut());
    }
    Ok(runs)
}

/// Gives the jobs of runs that were recorded apart one order.
pub(crate) fn align_jobs<'a>(runs: impl Iterator<Item = &'a mut RunFolder>) {
    let mut alignment = JobAlignment::default();
    for run in runs.filter(|run| run.has_several_jobs()) {
        let jobs = Vec::from_iter(run.jobs());
        let commands = Vec::from_iter(jobs.iter().map(|job| run.header(&job[0]).unwrap_or_default().command));
        run.traces = alignment.order(&commands).into_iter().flat_map(|position| jobs[position]).cloned().collect();
    }
}

/// The traces that each thread may have in hand. In memory they take some forty times as much.
const BATCH_BYTES_PER_THREAD: u64 = 16 << 20;

/// How many of these runs, from the first, may be in memory together. The first always may.
pub(crate) fn batch_length<'a>(runs: impl Iterator<Item = &'a RunFolder>) -> usize {
    let (budget, mut bytes) = (BATCH_BYTES_PER_THREAD * rayon::current_num_threads() as u64, 0);
    let fitting = runs.enumerate().take_while(|(place, run)| {
        bytes += run.trace_bytes;
        bytes <= budget || *place == 0
    });
    fitting.count()
}

impl RunFolder {
    /// How long its command took, without its time in a queue. Zero if that is not known.
    pub fn duration(&self) -> Duration {
        self.manifest
            .as_ref()
            .ok()
            .and_then(|it| Duration::try_from_secs_f64(it.seconds - it.queued_seconds).ok())
            .unwrap_or_default()
    }

    /// Whether the ranks of two jobs may have been mixed.
    pub fn is_contested(&self) -> bool {
        self.path.join(racetrace_trace::CONTESTED_FILE).exists()
    }

    /// Whether to read it in segments, if it has any.
    pub fn is_long(&self) -> bool {
        self.segment_calls.is_some()
            || self.trace_bytes >= LONG_BYTES.max(LONG_BYTES_PER_RANK * self.traces.len() as u64)
    }

    pub fn open(path: &Path) -> Result<Self, Error> {
        Self::recognise(path)?.ok_or_else(|| Error::NotARun { path: path.to_owned() })
    }

    pub fn trace_path(&self, name: &TraceName) -> PathBuf {
        self.path.join(name.to_string())
    }

    /// In nanoseconds since 1970.
    pub(crate) fn manifest_date(&self) -> Option<u64> {
        let date = fs::metadata(self.path.join(Manifest::FILE_NAME)).ok()?.modified().ok()?;
        date.duration_since(std::time::UNIX_EPOCH).ok()?.as_nanos().try_into().ok()
    }

    /// Those that can be read.
    pub fn headers(&self) -> Vec<Header> {
        self.traces.par_iter().filter_map(|name| self.header(name)).collect()
    }

    pub fn header(&self, trace: &TraceName) -> Option<Header> {
        racetrace_trace::read_header(&self.trace_path(trace)).ok()
    }

    /// The traces of each job.
    pub fn jobs(&self) -> impl Iterator<Item = &[TraceName]> {
        self.traces.chunk_by(|a, b| a.job_digest() == b.job_digest())
    }

    /// One of each job.
    pub fn job_headers(&self) -> impl Iterator<Item = Header> {
        self.jobs().filter_map(|job| job.iter().find_map(|name| self.header(name)))
    }

    pub fn has_several_jobs(&self) -> bool {
        self.traces.first().map(TraceName::job_digest) != self.traces.last().map(TraceName::job_digest)
    }

    /// For another run to follow, with the first and the last program of each job. It is empty for a run of one job.
    pub fn job_order(&self) -> JobOrder {
        let jobs = (1..).zip(self.jobs()).filter(|_| self.has_several_jobs());
        let ends = jobs.flat_map(|(number, job)| [(number, &job[0]), (number, &job[job.len() - 1])]);
        JobOrder(ends.filter_map(|(number, name)| Some((number, self.header(name)?.command))).dedup().collect())
    }

    /// By their starts, unless they were numbered after another run's.
    fn order_jobs(&mut self) {
        if self.has_several_jobs() && !self.path.join(JOB_ORDER_FILE).exists() {
            let start = |job: &&[TraceName]| job.iter().find_map(|name| self.header(name)).map(|it| it.realtime_origin);
            self.traces = self.jobs().sorted_by_cached_key(start).flatten().cloned().collect();
        }
    }

    fn recognise(path: &Path) -> Result<Option<Self>, Error> {
        let (mut traces, mut trace_bytes) = (Vec::new(), 0);
        for entry in entries(path)? {
            if let Some(name) = entry.file_name().to_str().and_then(TraceName::parse) {
                traces.push(name);
                trace_bytes += entry.metadata().map_or(0, |metadata| metadata.len());
            } else if entry.path() == racetrace_trace::earlier_file(&entry.path()) {
                trace_bytes += entry.metadata().map_or(0, |metadata| metadata.len());
            } else if entry.file_name() == GRAPH_FILE {
                // An event takes some forty times as many bytes in GraphML as in a trace.
                trace_bytes += entry.metadata().map_or(0, |metadata| metadata.len() / 40);
            }
        }
        traces.sort();
        let mut jobs = HashMap::new();
        traces.iter().for_each(|name| _ = jobs.entry(name.job_digest().to_owned()).or_insert_with(|| name.job.clone()));
        traces.sort_by_cached_key(|name| (&jobs[name.job_digest()], name.rank));
        let is_graph = traces.is_empty() && path.join(GRAPH_FILE).exists();
        let provenance = if is_graph { Provenance::Imported } else { Provenance::Recorded };
        let manifest = match Manifest::read(path) {
            _ if is_graph => Ok(Manifest { exit: Exit::Unobserved, ..Manifest::default() }),
            Err(newer @ Error::NewerFormat { .. }) => return Err(newer),
            Err(_) if traces.is_empty() => return Ok(None),
            read => read.map_err(|error| error.to_string()),
        };
        let whole = path.canonicalize().map_err(|cause| Error::Io { path: path.to_owned(), cause })?;
        let name = path.file_name().or(whole.file_name()).unwrap_or_default().to_string_lossy().into_owned();
        let segment_calls = std::env::var(SEGMENT_VARIABLE)
            .ok()
            .map(|text| text.trim().parse().map_err(|_| Error::NotACount { variable: SEGMENT_VARIABLE, text }));
        let segment_calls = segment_calls.transpose()?;
        let mut run = Self { name, path: path.to_owned(), manifest, traces, trace_bytes, provenance, segment_calls };
        run.order_jobs();
        Ok(Some(run))
    }
}

fn entries(path: &Path) -> Result<Vec<DirEntry>, Error> {
    fs::read_dir(path).and_then(Iterator::collect).map_err(|cause| Error::Io { path: path.to_owned(), cause })
}
