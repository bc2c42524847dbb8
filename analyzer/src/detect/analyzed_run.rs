//! One run with all that is derived from it alone. It is large, so few are kept at a time.

use crate::Error;
use crate::causality::{HappensBefore, Semantics};
use crate::detect::races::{self, Alternative, Answers, Race, WindowFindings};
use crate::graph::{EventGraph, Lane};
use crate::matching::{Process, Run};
use crate::store::RunFolder;
use racetrace_trace::{JobId, Rank};
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use std::sync::OnceLock;

pub struct AnalyzedRun {
    /// It has no jobs if it was imported: then there is only the graph.
    pub run: Run,
    pub graph: EventGraph,
    /// By job and rank.
    pub races: Vec<Vec<Vec<Race>>>,
    /// By job.
    pub window_findings: Vec<WindowFindings>,
    /// By job. A job without choices needs its order only if runs differ.
    orders: Vec<OnceLock<HappensBefore>>,
    answers: OnceLock<Vec<Vec<Option<Answers>>>>,
}

impl AnalyzedRun {
    pub fn of(folder: &RunFolder) -> Result<Self, Error> {
        if !folder.provenance.has_calls() {
            let (run, graph) = crate::graph::import(folder)?;
            return Ok(Self {
                run,
                graph,
                races: Vec::new(),
                window_findings: Vec::new(),
                orders: Vec::new(),
                answers: OnceLock::new(),
            });
        }
        Ok(Self::of_segment(Run::load(folder)?, &FxHashSet::default()))
    }

    /// `giving_up` are the digests of the stacks at which other segments of the run give polls up.
    pub(crate) fn of_segment(mut run: Run, giving_up: &FxHashSet<u64>) -> Self {
        races::follow_polls(&mut run);
        let known = || {
            (0..run.stacks.len()).filter(|&it| giving_up.contains(&run.stacks[it].digest())).map(crate::StackId::new)
        };
        run.jobs.iter_mut().for_each(|job| job.give_up_at(known()));
        let orders: Vec<OnceLock<HappensBefore>> = run.jobs.iter().map(|_| OnceLock::new()).collect();
        let of_job = |(job, order): (&crate::matching::Job, &OnceLock<HappensBefore>)| {
            if job.processes.iter().any(races::has_choices) {
                races::find(job, ready(order, || HappensBefore::of(job, Semantics::GUARANTEED)))
            } else {
                (vec![Vec::new(); job.processes.len()], WindowFindings::default())
            }
        };
        let (graph, (races, window_findings)) =
            rayon::join(|| EventGraph::of(&run), || run.jobs.iter().zip(&orders).map(of_job).unzip());
        Self { run, graph, races, window_findings, orders, answers: OnceLock::new() }
    }

    pub(crate) fn order(&self, job: JobId) -> &HappensBefore {
        ready(&self.orders[job.index()], || HappensBefore::of(&self.run[job], Semantics::GUARANTEED))
    }

    /// With one lane for each rank whose threads neither overlap nor race. `None` if there is no such rank.
    pub(crate) fn serial_graph(&self) -> Option<EventGraph> {
        let is_serial = |job: JobId, process: &Process| {
            let is_within = |race: &Race| matches!(race.alternative, Alternative::Swap([a, b]) if a.0 == b.0);
            process.threads > 1
                && process.is_serial()
                && !self.races[job.index()][process.rank().index()].iter().any(is_within)
        };
        let mut jobs = JobId::all().zip(&self.run.jobs);
        jobs.any(|(number, job)| job.processes.iter().any(|process| is_serial(number, process)))
            .then(|| EventGraph::with_joined_lanes(&self.run, is_serial))
    }

    pub fn process(&self, job: JobId, rank: Rank) -> &Process {
        &self.run[job][rank]
    }

    /// By rank, whether its trace tells in which order it used each channel.
    pub(crate) fn known_orders(&self, job: JobId) -> Vec<bool> {
        let is_known = |(process, races): (&Process, &Vec<Race>)| {
            let is_of_threads =
                |race: &Race| race.kind == races::Kind::MatchOrder && matches!(race.alternative, Alternative::Swap(_));
            let is_ordered = || process.knows_thread_order() && !races.iter().any(is_of_threads);
            (!process.threads_share_a_channel() || is_ordered())
                && process.unordered_senders.iter().all(|it| it.1.is_some())
        };
        self.run[job].processes.iter().zip(&self.races[job.index()]).map(is_known).collect()
    }

    /// `None` if the lane's rank had no choices.
    pub(crate) fn answers(&self, lane: &Lane) -> Option<&Answers> {
        let of_rank =
            |(process, races): (&Process, &Vec<Race>)| races::has_choices(process).then(|| Answers::of(process, races));
        let all = || {
            self.run
                .jobs
                .iter()
                .zip(&self.races)
                .map(|(job, races)| job.processes.par_iter().zip(races).map(of_rank).collect())
                .collect()
        };
        ready(&self.answers, all)[lane.job.index()][lane.rank.index()].as_ref()
    }
}

/// Computes outside the lock: a worker that waited inside it could steal a task that needs it too.
fn ready<T>(cell: &OnceLock<T>, compute: impl FnOnce() -> T) -> &T {
    cell.get().unwrap_or_else(|| {
        let value = compute();
        cell.get_or_init(|| value)
    })
}
