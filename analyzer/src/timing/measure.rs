//! Takes one run through all stages of the timing analysis.

use super::breakdown::Breakdown;
use super::causes::Causes;
use super::clocks::align_clocks;
use super::legend::{Legend, Lines, Stretch};
use super::pieces::lanes;
use super::regions::Regions;
use super::unfinished::{Cutoff, Tail};
use super::{RankTiming, RunTiming, Time, barriers, blame, critical, io, noise, notes, tables};
use crate::matching::{Job, Process, Run};
use crate::symbols::Symbols;
use racetrace_trace::JobId;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

/// One result for each job, and an empty one for a run that has none.
pub fn measure(mut run: Run, symbols: &Symbols) -> Vec<RunTiming> {
    let lines = Lines::of(&run, symbols);
    let (name, complete, notes) = (run.folder.name.clone(), run.is_complete(), notes::on_run(&run));
    let blank = RunTiming { name, complete, notes, ..RunTiming::default() };
    if run.jobs.is_empty() {
        return vec![blank];
    }
    let tails = Tail::of_jobs(&run);
    let jobs = run.jobs.iter_mut().zip(tails).zip(JobId::all());
    jobs.map(|((it, tail), job)| measure_job(it, tail, &lines, RunTiming { job, ..blank.clone() })).collect()
}

fn measure_job(job: &mut Job, tail: Tail, lines: &Lines, mut run: RunTiming) -> RunTiming {
    let clocks = align_clocks(job);
    let cutoffs = tail.extend(job);
    let (causes, legend) = (Causes::of(job), Legend { lines, regions: Regions::of(&job.processes) });
    let ranks: Vec<Breakdown> = job
        .processes
        .par_iter()
        .zip(&cutoffs)
        .map(|(it, &cutoff)| Breakdown::of(it, cutoff, &causes, &legend))
        .collect();
    let starts = || ranks.iter().filter_map(|rank| Some(rank.wall.as_ref()?.start));
    let start = starts().min().unwrap_or(0);
    let charges = charges(job, &cutoffs, &ranks, &legend, start);

    let sum = |nanos: &FxHashMap<Stretch, f64>| nanos.values().map(|nanos| Time(nanos.round() as u64)).sum();
    let describe = |(rank, breakdown): (usize, &Breakdown)| RankTiming {
        rank: job.processes[rank].rank(),
        host: job.processes[rank].trace.header.host.clone(),
        recorded: breakdown.wall.is_some(),
        times: breakdown.threads.first().copied().unwrap_or_default(),
        clock: clocks[rank],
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
    run.sites = tables::sites(&ranks, &legend);
    run.blame = tables::shares(charges.iter().map(|rank| &rank.blame), &legend);
    run.critical_path = tables::shares(charges.iter().map(|rank| &rank.critical), &legend);
    run.matrix = tables::matrix(job);
    (run.barriers, run.blocks) = barriers::barriers(job, lines);
    run.hold_ups = noise::HoldUps::of(&ranks, &legend, start);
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

/// Cuts the lanes again, since all of them at once would double the memory. This time they begin at
/// `start`, so that a rank that left MPI_Init late can be blamed for it.
fn charges(job: &Job, cutoffs: &[Cutoff], ranks: &[Breakdown], legend: &Legend, start: u64) -> Vec<Charges> {
    let (episodes, baselines, path) = (blame::episodes(ranks), blame::baselines(ranks), critical::path(ranks));
    let charge = |(rank, process): (usize, &Process)| {
        let mut charges = Charges::default();
        let Some(wall) = &ranks[rank].wall else { return charges };
        for (thread, lane) in lanes(process, legend, &(start..wall.end), cutoffs[rank]).iter().enumerate() {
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
