//! What a comparison needs of one run. A long one is read in segments.

use super::tally::RunCalls;
use crate::Error;
use crate::detect::AnalyzedRun;
use crate::graph::{Fingerprint, LaneDigests};
use crate::matching::{Job, Process, Run, segments};
use crate::pipeline::RunSummary;
use crate::store::RunFolder;
use crate::symbols::Symbols;
use racetrace_trace::Nanos;
use rustc_hash::FxHashSet;

pub(super) struct Reading {
    pub summary: RunSummary,
    pub has_races: bool,
    pub calls: RunCalls,
    /// From MPI_Init to MPI_Finalize on the slowest rank, summed over its jobs.
    pub seconds: f64,
    /// The run, or its last segment.
    pub end: AnalyzedRun,
}

#[derive(Default)]
struct Sums {
    summary: Option<RunSummary>,
    has_races: bool,
    calls: RunCalls,
    lanes: LaneDigests,
    /// By rank of a run in segments, when it left MPI_Init.
    starts: Vec<Nanos>,
    end: Option<AnalyzedRun>,
}

impl Reading {
    pub fn of(folder: &RunFolder, setting: usize, symbols: &Symbols) -> Result<Self, Error> {
        let Sums { summary, has_races, calls, lanes, starts, end } =
            segments::fold_one(folder, Sums::default, |sums, run| sums.add(run, setting, symbols))?;
        let (mut summary, end) = summary.zip(end).expect("a run has a last segment");
        if end.run.is_resumed() {
            summary.fingerprint = Fingerprint::of_sums([lanes.sum()]);
        }
        let of_rank = |process: &Process| {
            let (last, start) = (process.trace.events.last()?, starts.get(process.rank().index()).copied());
            Some(last.entry.since(start.unwrap_or(process.trace.events[0].exit)))
        };
        let of_job = |job: &Job| job.processes.iter().filter_map(of_rank).max().unwrap_or_default().seconds();
        Ok(Self { summary, has_races, calls, seconds: end.run.jobs.iter().map(of_job).sum(), end })
    }
}

impl Sums {
    fn add(&mut self, run: Run, setting: usize, symbols: &Symbols) -> Result<(), Error> {
        run.require_whole()?;
        let analyzed = AnalyzedRun::of_segment(run, &FxHashSet::default());
        let run = &analyzed.run;
        self.summary = Some(RunSummary::of(&analyzed, setting, symbols).after(self.summary.take()));
        self.has_races |= analyzed.races.iter().flatten().any(|races| !races.is_empty());
        self.calls.add(run);
        if run.goes_on || run.is_resumed() {
            self.lanes.add(analyzed.graph.identities_by_rank(run.processes().count()));
            self.starts.extend(run.processes().skip(self.starts.len()).map(|it| it.trace.events[0].exit));
        }
        self.end = Some(analyzed).filter(|it| !it.run.goes_on);
        Ok(())
    }
}
