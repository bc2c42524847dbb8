//! One run in memory: its jobs with their messages matched, and what is wrong with its files.

use super::parts::{self, Coverage};
use crate::ids::FxIndexMap;
use crate::matching::{Job, Process};
use crate::store::{Exit, PollFindings, RunFolder};
use crate::symbols::Stack;
use crate::{Error, StackId};
use itertools::Itertools;
use racetrace_trace::{Ending, JobId, Nanos, Rank, ReadError, Selection, Trace, TraceName};
use rayon::prelude::*;
use std::ops::Index;
use std::sync::LazyLock;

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
    /// Unless it is whole, each recorded part of a job is a job here.
    pub coverage: Coverage,
    /// Whether it is a segment that others follow. It then counts as a run that ended well.
    pub goes_on: bool,
    /// The longest of the earlier segments, if the run may have stalled.
    pub(crate) earlier_silence: Nanos,
}

impl Run {
    pub fn load(folder: &RunFolder) -> Result<Self, Error> {
        Self::load_selected(folder, None)
    }

    pub fn load_selected(folder: &RunFolder, selection: Option<&Selection>) -> Result<Self, Error> {
        if !folder.provenance.has_calls() {
            return Err(Error::OnlyAGraph { path: folder.path.clone() });
        }
        let mut faults = match &folder.manifest {
            Ok(manifest) => manifest.recorder_faults.clone(),
            Err(cause) => vec![cause.clone()],
        };
        if folder.is_contested() {
            faults.push(format!(
                "{} has jobs that ran at once, and their launcher gave no names that tell their ranks apart; start them in turn",
                folder.path.display()
            ));
            return Self::of_jobs(folder, Vec::new(), faults);
        }
        // No call takes more than this in a trace, on the whole.
        check_memory(folder, (folder.trace_bytes / 64) as usize * usize::from(selection.is_none()))?;
        let (mut jobs, mut coverage) = (Vec::new(), Coverage::Whole);
        for names in folder.jobs() {
            let (name, traces) = (&names[0].job, read_job(folder, names, &mut faults)?);
            if selection.is_none() && traces.iter().all(|trace| trace.switches.is_empty()) {
                check_memory(folder, traces.iter().map(|trace| trace.events.len()).sum())?;
                jobs.push(Job::new(name.clone(), traces.into_par_iter().map(Process::new).collect()));
            } else {
                jobs.extend(
                    cut_job(traces, selection, &mut coverage).map(|processes| Job::new(name.clone(), processes)),
                );
            }
        }
        if jobs.is_empty() {
            faults.push(format!("{} holds no trace", folder.path.display()));
        }
        Ok(Self { coverage, ..Self::of_jobs(folder, jobs, faults)? })
    }

    pub(super) fn of_jobs(folder: &RunFolder, mut jobs: Vec<Job>, faults: Vec<String>) -> Result<Self, Error> {
        let (stacks, poll_findings) = (number_stacks(&mut jobs), PollFindings::read(&folder.path)?);
        Ok(Self { jobs, stacks, faults, poll_findings, ..Self::without_jobs(folder) })
    }

    pub(crate) fn without_jobs(folder: &RunFolder) -> Self {
        let (jobs, stacks, faults, poll_findings, goes_on, earlier_silence) = Default::default();
        Self {
            folder: folder.clone(),
            jobs,
            stacks,
            faults,
            poll_findings,
            coverage: Coverage::Whole,
            goes_on,
            earlier_silence,
        }
    }

    /// Whether the traces hold all that the command did, up to MPI_Finalize on every rank.
    pub fn is_complete(&self) -> bool {
        let ended = matches!(self.exit(), Exit::Code(_) | Exit::Unobserved);
        ended && !self.has_ended_in_queue() && self.faults.is_empty() && self.processes().all(Process::has_finished)
    }

    /// Whether it ended well, with all of it on record.
    pub(crate) fn has_succeeded(&self) -> bool {
        self.exit() == Exit::Code(0) && self.is_complete()
    }

    pub(crate) fn has_ended_in_queue(&self) -> bool {
        self.folder.manifest.as_ref().is_ok_and(|manifest| manifest.ended_in_queue)
    }

    pub fn require_whole(&self) -> Result<(), Error> {
        (self.coverage == Coverage::Whole)
            .then_some(())
            .ok_or_else(|| Error::Partial { path: self.folder.path.clone() })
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

    /// The longest time in which no rank returned from a call other than a failed poll, and when one last did so.
    pub(crate) fn silences(&self) -> (Nanos, Option<Nanos>) {
        let returns = |process: &'_ Process| {
            let (origin, calls) =
                (process.trace.header.realtime_origin, process.events().filter(|&it| !process.has_failed(it)));
            Vec::from_iter(calls.map(|call| Nanos(origin.saturating_add(process[call].exit.0))))
        };
        let times = self.processes().flat_map(returns).sorted_unstable().collect_vec();
        (
            times.windows(2).map(|pair| pair[1].since(pair[0])).fold(self.earlier_silence, Nanos::max),
            times.last().copied(),
        )
    }

    /// Whether it is a segment that others come before.
    pub fn is_resumed(&self) -> bool {
        self.processes().next().is_some_and(|process| process.earlier.is_some())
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

/// Fails if so many calls would not fit this machine's memory, or the ids of an analysis.
pub(super) fn check_memory(folder: &RunFolder, calls: usize) -> Result<(), Error> {
    const LEAST_BYTES_PER_CALL: u64 = 150;
    const MOST_CALLS: usize = 1 << 30;
    // SAFETY: it touches no memory of ours.
    static MEMORY: LazyLock<u64> = LazyLock::new(|| unsafe {
        (libc::sysconf(libc::_SC_PHYS_PAGES) as u64).saturating_mul(libc::sysconf(libc::_SC_PAGESIZE) as u64)
    });
    let bytes = calls as u64 * LEAST_BYTES_PER_CALL;
    if bytes > *MEMORY || calls > MOST_CALLS {
        Err(Error::TooLong { path: folder.path.clone(), gibibytes: bytes.div_ceil(1 << 30) })
    } else {
        Ok(())
    }
}

/// The ranks of each recorded part.
fn cut_job(
    traces: Vec<Trace>,
    selection: Option<&Selection>,
    coverage: &mut Coverage,
) -> impl Iterator<Item = Vec<Process>> {
    let cut = |trace: Trace| ((trace.ending.clone(), trace.death), parts::of(trace, selection));
    let ranks: Vec<_> = traces.into_par_iter().map(cut).collect();
    let count = ranks.iter().map(|(_, (parts, _))| parts.len()).max().unwrap_or(0);
    if !ranks.iter().map(|(_, (parts, own))| (parts.len(), own)).all_equal() {
        *coverage = Coverage::Arbitrary;
    }
    let mut jobs = Vec::from_iter((0..count).map(|_| Vec::new()));
    for (ending, (mut parts, own)) in ranks {
        *coverage = own.max(*coverage);
        parts::even_out(&mut parts, count, ending);
        jobs.iter_mut().zip(parts).for_each(|(job, part)| job.push(part));
    }
    jobs.into_iter().map(super::edges::join)
}

/// By rank.
fn read_job(folder: &RunFolder, names: &[TraceName], faults: &mut Vec<String>) -> Result<Vec<Trace>, Error> {
    let read = |name| racetrace_trace::read(&folder.trace_path(name));
    let results: Vec<Result<Trace, ReadError>> = names.par_iter().map(read).collect();
    let first_sound = names.iter().zip(&results).find_map(|(name, result)| Some((name, result.as_ref().ok()?)));
    let last = &names[names.len() - 1];
    let (witness, ranks) =
        first_sound.map_or((last, last.rank.0.saturating_add(1)), |(name, first)| (name, first.header.world_size));
    if ranks > MOST_ANALYSED_RANKS {
        return Err(Error::TooManyRanks { path: folder.trace_path(witness), ranks, limit: MOST_ANALYSED_RANKS });
    }
    let mut slots: Vec<Option<Trace>> = (0..ranks).map(|_| None).collect();
    for (name, result) in names.iter().zip(results) {
        let path = folder.trace_path(name);
        match result {
            Err(newer @ ReadError::NewerFormat { .. }) => return Err(newer.into()),
            Err(error) => faults.push(error.to_string()),
            Ok(trace) if (trace.header.rank, trace.header.world_size) != (name.rank, ranks) => {
                faults.push(format!("{} holds the trace of another rank or job", path.display()));
            }
            Ok(trace) => {
                if let Ending::Damaged(damage) = &trace.ending {
                    faults.push(format!("{} is {damage}", path.display()));
                }
                slots[name.rank.index()] = Some(trace);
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
    let fill = |(slot, rank): (Option<Trace>, u32)| slot.unwrap_or_else(|| absent(Rank(rank), ranks));
    Ok(slots.into_iter().zip(0..).map(fill).collect())
}

fn absent(rank: Rank, world_size: u32) -> Trace {
    let mut trace = Trace::default();
    (trace.header.rank, trace.header.world_size) = (rank, world_size);
    trace
}

fn number_stacks(jobs: &mut [Job]) -> Vec<Stack> {
    let mut stacks = FxIndexMap::default();
    for process in jobs.iter_mut().flat_map(|job| job.processes_mut()) {
        let number = |stack: Stack| {
            let entry = stacks.entry(stack.digest());
            let id = StackId::new(entry.index());
            entry.or_insert(stack);
            id
        };
        process.stacks = Stack::all_of(&process.trace).into_iter().map(number).collect();
    }
    stacks.into_values().collect()
}
