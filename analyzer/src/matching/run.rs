//! One run in memory: its jobs with their messages matched, and what is wrong with its files.

use crate::ids::FxIndexMap;
use crate::matching::{Job, Process};
use crate::store::{Exit, PollFindings, RunFolder};
use crate::symbols::{self, Stack, Symbols};
use crate::{Error, StackId};
use racetrace_trace::{Ending, JobId, Nanos, Rank, ReadError, SiteId, Trace, TraceName};
use rayon::prelude::*;
use std::ops::Index;

/// The most ranks in a job that is analysed. Each takes memory, even if its trace is missing.
const MOST_ANALYSED_RANKS: u32 = 1 << 20;

pub struct Run {
    pub folder: RunFolder,
    /// In the order in which they started.
    pub jobs: Vec<Job>,
    pub stacks: Vec<Stack>,
    /// Missing and damaged files and the recorder's complaints, a sentence each.
    pub faults: Vec<String>,
    pub poll_findings: PollFindings,
}

impl Run {
    pub fn load(folder: &RunFolder) -> Result<Self, Error> {
        if !folder.provenance.has_calls() {
            return Err(Error::OnlyAGraph { path: folder.path.clone() });
        }
        let mut faults = match &folder.manifest {
            Ok(manifest) => manifest.recorder_faults.clone(),
            Err(cause) => vec![cause.clone()],
        };
        let mut jobs = Vec::new();
        for names in folder.traces.chunk_by(|a, b| a.job == b.job) {
            jobs.push(load_job(folder, names, &mut faults)?);
        }
        if jobs.is_empty() {
            faults.push(format!("{} holds no trace", folder.path.display()));
        }
        jobs.sort_by_key(|job| job.processes.iter().find_map(Process::start));
        let stacks = number_stacks(&mut jobs);
        Ok(Self { folder: folder.clone(), jobs, stacks, faults, poll_findings: PollFindings::read(&folder.path)? })
    }

    /// Whether the traces hold all that the command did, up to MPI_Finalize on every rank.
    pub fn is_complete(&self) -> bool {
        let ended = matches!(self.exit(), Exit::Code(_) | Exit::Unobserved);
        ended && self.faults.is_empty() && self.processes().all(Process::has_finished)
    }

    pub fn exit(&self) -> Exit {
        self.folder.manifest.as_ref().map_or(Exit::Unobserved, |manifest| manifest.exit)
    }

    /// By the calendar, when the command ended or was told to end.
    pub fn end(&self) -> Option<Nanos> {
        let manifest = self.folder.manifest.as_ref().ok().filter(|manifest| manifest.seconds > 0.0)?;
        let after = |start: u64| start.saturating_add((manifest.seconds * 1e9) as u64);
        // Format 1 lacks the start, which came before MPI_Init. Unless it was copied, its manifest dates from the end.
        let estimate = || {
            let first = self.processes().filter_map(Process::start).min()?;
            let written = self.folder.manifest_date().filter(|&date| date >= first);
            Some(after(first).min(written.unwrap_or(u64::MAX)))
        };
        manifest.started.map(after).or_else(estimate).map(Nanos)
    }

    pub fn processes(&self) -> impl Iterator<Item = &Process> {
        self.jobs.iter().flat_map(|job| job.processes.iter())
    }

    /// Writes `symbols.json` beside the traces.
    pub fn store_symbols(&self, symbols: &Symbols) -> std::io::Result<()> {
        let start = self.processes().filter(|it| it.start().is_some()).map(|it| symbols::start(&it.trace.header)).min();
        start.map_or(Ok(()), |start| symbols.store_stacks(&self.folder.path, start, self.stacks.iter()))
    }

    pub fn stack(&self, id: StackId) -> &Stack {
        &self.stacks[id.index()]
    }
}

impl Index<JobId> for Run {
    type Output = Job;

    #[inline]
    fn index(&self, job: JobId) -> &Job {
        &self.jobs[job.index()]
    }
}

fn load_job(folder: &RunFolder, names: &[TraceName], faults: &mut Vec<String>) -> Result<Job, Error> {
    let read = |name| racetrace_trace::read(&folder.trace_path(name)).map(Process::new);
    let results: Vec<Result<Process, ReadError>> = names.par_iter().map(read).collect();
    let first_sound = names.iter().zip(&results).find_map(|(name, result)| Some((name, result.as_ref().ok()?)));
    let last = &names[names.len() - 1];
    let (witness, ranks) = first_sound
        .map_or((last, last.rank.0.saturating_add(1)), |(name, first)| (name, first.trace.header.world_size));
    if ranks > MOST_ANALYSED_RANKS {
        return Err(Error::TooManyRanks { path: folder.trace_path(witness), ranks, limit: MOST_ANALYSED_RANKS });
    }
    let mut slots: Vec<Option<Process>> = (0..ranks).map(|_| None).collect();
    for (name, result) in names.iter().zip(results) {
        let path = folder.trace_path(name);
        match result {
            Err(newer @ ReadError::NewerFormat { .. }) => return Err(newer.into()),
            Err(error) => faults.push(error.to_string()),
            Ok(process) if (process.rank(), process.trace.header.world_size) != (name.rank, ranks) => {
                faults.push(format!("{} holds the trace of another rank or job", path.display()));
            }
            Ok(process) => {
                if let Ending::Damaged(damage) = &process.trace.ending {
                    faults.push(format!("{} is {damage}", path.display()));
                }
                slots[name.rank.index()] = Some(process);
            }
        }
    }
    let mut missing = (0..ranks).map(Rank).filter(|rank| names.binary_search_by_key(rank, |name| name.rank).is_err());
    if let Some(rank) = missing.next() {
        let path = folder.trace_path(&TraceName { job: last.job.clone(), rank });
        faults.push(match missing.count() {
            0 => format!("{} is missing", path.display()),
            more => format!("{} is missing, and so are the traces of {more} more ranks", path.display()),
        });
    }
    let fill = |(slot, rank): (Option<Process>, u32)| slot.unwrap_or_else(|| absent(Rank(rank), ranks));
    Ok(Job::new(last.job.clone(), slots.into_iter().zip(0..).map(fill).collect()))
}

fn absent(rank: Rank, world_size: u32) -> Process {
    let mut trace = Trace::default();
    (trace.header.rank, trace.header.world_size) = (rank, world_size);
    Process::new(trace)
}

fn number_stacks(jobs: &mut [Job]) -> Vec<Stack> {
    let mut stacks = FxIndexMap::default();
    for process in jobs.iter_mut().flat_map(|job| job.processes_mut()) {
        let of_sites = SiteId::all().take(process.trace.sites.len()).map(|site| Stack::of(&process.trace, site));
        let number = |stack: Stack| {
            let entry = stacks.entry(stack.digest());
            let id = StackId::new(entry.index());
            entry.or_insert(stack);
            id
        };
        process.stacks = of_sites.map(number).collect();
    }
    stacks.into_values().collect()
}
