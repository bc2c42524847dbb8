//! Takes one run through all stages of the timing analysis.

use super::activity::{compute_time, wall_of};
use super::barriers::BarrierSums;
use super::breakdown::Breakdown;
use super::causes::Causes;
use super::io::IoSums;
use super::legend::{Legend, Lines, Stretch};
use super::regions::Regions;
use super::timeline::Timeline;
use super::{
    Clock, RankTiming, RunTiming, Time, Traffic, blame, clocks, critical, noise, notes, pieces, sites, tables,
    unfinished,
};
use crate::matching::segments::{Halt, Segments};
use crate::matching::{Coverage, Job, Process, Run};
use crate::store::RunFolder;
use crate::symbols::Symbols;
use racetrace_trace::{JobId, Nanos, Rank};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// One result for each job with all its parts, and an empty one for a run that has none.
pub fn measure(run: &Run, timelines: &[Timeline], symbols: &Symbols) -> Vec<RunTiming> {
    let lines = Lines::of(run, symbols, Lines::default());
    if run.jobs.is_empty() {
        return vec![blank(run)];
    }
    let of_parts = |(parts, job): (&[(&Job, &Timeline)], JobId)| {
        let mut sums = JobSums::default();
        parts.iter().for_each(|(part, timeline)| sums.add(part, timeline, &lines));
        let timing = sums.finish(parts[parts.len() - 1].0, &lines, RunTiming { job, ..blank(run) });
        // Ranks that enter a part at different times have not left MPI_Init so.
        RunTiming {
            startup_skew: if run.coverage == Coverage::Whole { timing.startup_skew } else { Time(0) },
            ..timing
        }
    };
    let all = Vec::from_iter(run.jobs.iter().zip(timelines));
    all.chunk_by(|a, b| a.0.name == b.0.name).zip(JobId::all()).map(of_parts).collect()
}

/// The same for a run that is read in segments of so many calls. It gives the last of them too.
pub(super) fn measure_in_segments(
    folder: &RunFolder,
    calls: Option<usize>,
    symbols: &Symbols,
) -> Result<(RunTiming, Run), Halt> {
    let (mut segments, mut sums, mut lines, mut last) =
        (Segments::open(&[folder], calls)?, JobSums::default(), Lines::default(), None);
    loop {
        let (next, ()) = rayon::join(
            || segments.next_segments(),
            || {
                if let Some(run @ Run { jobs, .. }) = &last {
                    lines = Lines::of(run, symbols, std::mem::take(&mut lines));
                    sums.add(&jobs[0], &timelines(run)[0], &lines);
                }
            },
        );
        match (next?.and_then(|mut runs| runs.pop()?), last.take()) {
            (None, Some(run)) => return Ok((sums.finish(&run.jobs[0], &lines, blank(&run)), run)),
            (next, _) => last = Some(next.ok_or(Halt::Unfit)?),
        }
    }
}

fn blank(run: &Run) -> RunTiming {
    RunTiming {
        name: run.folder.name.clone(),
        complete: run.is_complete(),
        notes: notes::on_run(run),
        ..RunTiming::default()
    }
}

/// The timeline of each job.
pub fn timelines(run: &Run) -> Vec<Timeline> {
    let of_job = |job| {
        let mut timeline = clocks::align(&run[job]);
        unfinished::extend(&mut timeline, run, job);
        timeline
    };
    JobId::all().take(run.jobs.len()).map(of_job).collect()
}

/// The sums of the ranks' compute times and of their times in MPI. Lengths of time need no aligned clocks.
pub fn compute_and_mpi(run: &Run) -> [Nanos; 2] {
    let mut ranks: Vec<[u64; 2]> = Vec::new();
    for (job, number) in run.jobs.iter().zip(JobId::all()) {
        let mut timeline = clocks::first_guess(job).0;
        unfinished::extend(&mut timeline, run, number);
        ranks.par_extend(job.processes.par_iter().filter_map(|process| {
            let wall = wall_of(process, &timeline)?;
            let compute = compute_time(process, &timeline, &wall);
            Some([compute, wall.end - wall.start - compute])
        }));
    }
    [0, 1].map(|part| Nanos(ranks.iter().map(|rank| Time(rank[part])).sum::<Time>().0))
}

/// What the segments of a job add up to.
#[derive(Default)]
struct JobSums {
    regions: Regions,
    /// By rank.
    ranks: Vec<Breakdown>,
    charges: Vec<Charges>,
    /// Those of the first segment.
    clocks: Vec<Clock>,
    barriers: BarrierSums,
    io: IoSums,
}

/// One rank's nanoseconds of blame and of the critical path, whom it waited for, and what it sent.
#[derive(Default)]
struct Charges {
    blame: FxHashMap<Stretch, f64>,
    critical: FxHashMap<Stretch, f64>,
    waits: FxHashMap<Rank, Time>,
    traffic: BTreeMap<Rank, Traffic>,
}

impl JobSums {
    fn add(&mut self, job: &Job, timeline: &Timeline, lines: &Lines) {
        let (causes, legend) =
            (Causes::of(job, timeline), Legend { lines, regions: Regions::of(&job.processes, &self.regions) });
        let ranks: Vec<Breakdown> = job.processes.par_iter().map(|it| Breakdown::of(it, &causes, &legend)).collect();
        self.ranks.resize_with(ranks.len(), Breakdown::default);
        self.charges.resize_with(ranks.len(), Charges::default);
        charge(&mut self.charges, job, timeline, &ranks, &legend);
        self.ranks.iter_mut().zip(ranks).for_each(|(sum, next)| sum.append(next));
        self.clocks.extend(timeline.clocks.iter().skip(self.clocks.len()));
        self.barriers.add(job, timeline, lines);
        self.io.add(&causes, lines);
        self.regions = legend.regions;
    }

    /// `job` is the last segment.
    fn finish(self, job: &Job, lines: &Lines, mut run: RunTiming) -> RunTiming {
        let (Self { ranks, charges, clocks, .. }, legend) = (&self, Legend { lines, regions: self.regions.clone() });
        let start = starts(ranks).min().unwrap_or(0);
        let sum = |nanos: &FxHashMap<Stretch, f64>| nanos.values().map(|nanos| Time(nanos.round() as u64)).sum();
        let describe = |(rank, breakdown): (usize, &Breakdown)| RankTiming {
            rank: job.processes[rank].rank(),
            host: job.processes[rank].trace.header.host.clone(),
            recorded: breakdown.wall.is_some(),
            times: breakdown.threads.first().copied().unwrap_or_default(),
            clock: clocks[rank],
            blame: sum(&charges[rank].blame),
            on_critical_path: sum(&charges[rank].critical),
            waited_for: tables::waited_for(&charges[rank].waits),
            threads: if breakdown.threads.len() > 1 { breakdown.threads.clone() } else { Vec::new() },
        };
        run.ranks = ranks.par_iter().enumerate().map(describe).collect();
        run.elapsed = run.ranks.iter().map(|rank| rank.times.wall).max().unwrap_or_default();
        run.total = run.ranks.iter().map(|rank| &rank.times).sum();
        run.efficiency = tables::efficiency(&run.ranks, run.elapsed);
        run.startup_skew = Time(starts(ranks).max().unwrap_or(0) - start);
        run.regions = tables::regions(ranks, &legend);
        run.steps = tables::steps(ranks);
        (run.sites, run.tree) = sites::of(job, ranks, lines);
        run.blame = tables::shares(charges.iter().map(|rank| &rank.blame), &legend);
        run.critical_path = tables::shares(charges.iter().map(|rank| &rank.critical), &legend);
        run.matrix = charges.iter().flat_map(|rank| rank.traffic.values().copied()).collect();
        run.hold_ups = noise::hold_ups(ranks, &legend, start);
        (run.barriers, run.blocks) = self.barriers.rows();
        run.io = self.io.rows(&run);
        run.notes.extend(notes::on_job(job, lines, &run.ranks));
        run
    }
}

fn starts(ranks: &[Breakdown]) -> impl Iterator<Item = u64> {
    ranks.iter().filter_map(|rank| Some(rank.wall.as_ref()?.start))
}

/// Cuts the pieces again, since all of them at once would double the memory. This time they begin at
/// the first start, so that a rank that left MPI_Init late can be blamed for it.
fn charge(charges: &mut [Charges], job: &Job, timeline: &Timeline, ranks: &[Breakdown], legend: &Legend) {
    let start = starts(ranks).min().unwrap_or(0);
    let (episodes, baselines, path) = (blame::episodes(ranks), blame::baselines(ranks), critical::path(ranks));
    let charge = |(rank, (process, charges)): (usize, (&Process, &mut Charges))| {
        tables::add_traffic(&mut charges.traffic, process);
        tables::add_waits(&mut charges.waits, &ranks[rank]);
        let Some(wall) = &ranks[rank].wall else { return };
        for (thread, lane) in pieces::by_thread(process, timeline, legend, &(start..wall.end)).iter().enumerate() {
            let blame = blame::on_stretches(lane, &ranks[rank].waits[thread], &episodes[rank][thread], &baselines);
            let critical = critical::on_stretches(lane, &path[rank][thread]);
            for ((&stretch, blame), critical) in lane.stretches.iter().zip(blame).zip(critical) {
                *charges.blame.entry(stretch).or_default() += blame;
                *charges.critical.entry(stretch).or_default() += critical;
            }
        }
    };
    job.processes.par_iter().zip(charges).enumerate().for_each(charge);
}
