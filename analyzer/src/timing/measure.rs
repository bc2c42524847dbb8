//! Takes one run through all stages of the timing analysis.

use super::activity::{compute_time, wall_of};
use super::breakdown::Breakdown;
use super::causes::Causes;
use super::legend::{Legend, Lines, Stretch};
use super::regions::Regions;
use super::timeline::Timeline;
use super::{
    RankTiming, RunTiming, Time, barriers, blame, clocks, critical, io, noise, notes, pieces, sites, tables, unfinished,
};
use crate::matching::{Job, Process, Run};
use crate::symbols::Symbols;
use racetrace_trace::{JobId, Nanos};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

/// One result for each job, and an empty one for a run that has none.
pub fn measure(run: &Run, timelines: &[Timeline], symbols: &Symbols) -> Vec<RunTiming> {
    let lines = Lines::of(run, symbols);
    let (name, complete, notes) = (run.folder.name.clone(), run.is_complete(), notes::on_run(run));
    let blank = RunTiming { name, complete, notes, ..RunTiming::default() };
    if run.jobs.is_empty() {
        return vec![blank];
    }
    let of_job =
        |job: JobId| measure_job(&run[job], &timelines[job.index()], &lines, RunTiming { job, ..blank.clone() });
    JobId::all().take(run.jobs.len()).map(of_job).collect()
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

fn measure_job(job: &Job, timeline: &Timeline, lines: &Lines, mut run: RunTiming) -> RunTiming {
    let (causes, legend) = (Causes::of(job, timeline), Legend { lines, regions: Regions::of(&job.processes) });
    let ranks: Vec<Breakdown> = job.processes.par_iter().map(|it| Breakdown::of(it, &causes, &legend)).collect();
    let starts = || ranks.iter().filter_map(|rank| Some(rank.wall.as_ref()?.start));
    let start = starts().min().unwrap_or(0);
    let charges = charges(job, timeline, &ranks, &legend, start);

    let sum = |nanos: &FxHashMap<Stretch, f64>| nanos.values().map(|nanos| Time(nanos.round() as u64)).sum();
    let describe = |(rank, breakdown): (usize, &Breakdown)| RankTiming {
        rank: job.processes[rank].rank(),
        host: job.processes[rank].trace.header.host.clone(),
        recorded: breakdown.wall.is_some(),
        times: breakdown.threads.first().copied().unwrap_or_default(),
        clock: timeline.clocks[rank],
        blame: sum(&charges[rank].blame),
        on_critical_path: sum(&charges[rank].critical),
        waited_for: tables::waited_for(breakdown),
        threads: if breakdown.threads.len() > 1 { breakdown.threads.clone() } else { Vec::new() },
    };
    run.ranks = ranks.par_iter().enumerate().map(describe).collect();
    run.elapsed = run.ranks.iter().map(|rank| rank.times.wall).max().unwrap_or_default();
    run.total = run.ranks.iter().map(|rank| &rank.times).sum();
    run.efficiency = tables::efficiency(&run.ranks, run.elapsed);
    run.startup_skew = Time(starts().max().unwrap_or(0) - start);
    run.regions = tables::regions(&ranks, &legend);
    run.steps = tables::steps(&ranks);
    (run.sites, run.tree) = sites::of(job, &ranks, lines);
    run.blame = tables::shares(charges.iter().map(|rank| &rank.blame), &legend);
    run.critical_path = tables::shares(charges.iter().map(|rank| &rank.critical), &legend);
    run.matrix = tables::matrix(job);
    (run.barriers, run.blocks) = barriers::barriers(job, timeline, lines);
    run.hold_ups = noise::hold_ups(&ranks, &legend, start);
    run.io = io::io(&causes, lines, &run);
    run.notes.extend(notes::on_job(job, lines, &run.ranks));
    run
}

/// One rank's nanoseconds of blame and of the critical path.
#[derive(Default)]
struct Charges {
    blame: FxHashMap<Stretch, f64>,
    critical: FxHashMap<Stretch, f64>,
}

/// Cuts the pieces again, since all of them at once would double the memory. This time they begin at
/// `start`, so that a rank that left MPI_Init late can be blamed for it.
fn charges(job: &Job, timeline: &Timeline, ranks: &[Breakdown], legend: &Legend, start: u64) -> Vec<Charges> {
    let (episodes, baselines, path) = (blame::episodes(ranks), blame::baselines(ranks), critical::path(ranks));
    let charge = |(rank, process): (usize, &Process)| {
        let mut charges = Charges::default();
        let Some(wall) = &ranks[rank].wall else { return charges };
        for (thread, lane) in pieces::by_thread(process, timeline, legend, &(start..wall.end)).iter().enumerate() {
            let blame = blame::on_stretches(lane, &ranks[rank].waits[thread], &episodes[rank][thread], &baselines);
            let critical = critical::on_stretches(lane, &path[rank][thread]);
            for ((&stretch, blame), critical) in lane.stretches.iter().zip(blame).zip(critical) {
                *charges.blame.entry(stretch).or_default() += blame;
                *charges.critical.entry(stretch).or_default() += critical;
            }
        }
        charges
    };
    job.processes.par_iter().enumerate().map(charge).collect()
}
