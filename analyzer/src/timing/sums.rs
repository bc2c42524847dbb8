//! The times of a job, added up over its segments or parts.

use super::barriers::BarrierSums;
use super::breakdown::Breakdown;
use super::causes::Causes;
use super::io::IoSums;
use super::legend::{Legend, Stretch};
use super::timeline::Timeline;
use super::{Clock, RankTiming, RunTiming, Time, Traffic, blame, critical, noise, notes, pieces, sites, tables};
use crate::matching::{Job, Process};
use bincode::{Decode, Encode};
use racetrace_trace::Rank;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

#[derive(Default, Encode, Decode)]
pub(super) struct JobSums {
    /// By rank.
    ranks: Vec<Breakdown>,
    charges: Vec<Charges>,
    /// Those of the first segment.
    clocks: Vec<Clock>,
    barriers: BarrierSums,
    io: IoSums,
}

/// One rank's nanoseconds of blame and of the critical path, whom it waited for, and what it sent.
#[derive(Default, Encode, Decode)]
struct Charges {
    blame: FxHashMap<Stretch, f64>,
    critical: FxHashMap<Stretch, f64>,
    waits: FxHashMap<Rank, Time>,
    traffic: BTreeMap<Rank, Traffic>,
}

impl JobSums {
    pub fn of(job: &Job, timeline: &Timeline, legend: &Legend) -> Self {
        let causes = Causes::of(job, timeline);
        let ranks: Vec<Breakdown> = job.processes.par_iter().map(|it| Breakdown::of(it, &causes, legend)).collect();
        let charges = ranks.iter().map(|_| Charges::default()).collect();
        let mut sums = Self { ranks, charges, clocks: timeline.clocks.clone(), ..Self::default() };
        charge(&mut sums.charges, job, timeline, &sums.ranks, legend);
        sums.ranks.iter_mut().for_each(|rank| rank.waits = Vec::new());
        sums.barriers.add(job, timeline, legend.lines);
        sums.io.add(&causes, legend.lines);
        sums
    }

    pub fn append(&mut self, next: Self) {
        self.ranks.resize_with(next.ranks.len(), Breakdown::default);
        self.ranks.iter_mut().zip(next.ranks).for_each(|(sum, next)| sum.append(next));
        self.charges.resize_with(next.charges.len(), Charges::default);
        self.charges.iter_mut().zip(next.charges).for_each(|(sum, next)| sum.append(next));
        self.clocks.extend(next.clocks.into_iter().skip(self.clocks.len()));
        self.barriers.append(next.barriers);
        self.io.append(next.io);
    }

    /// `job` is the last segment.
    pub fn finish(self, job: &Job, legend: &Legend, mut run: RunTiming) -> RunTiming {
        let (Self { ranks, charges, clocks, .. }, lines) = (&self, legend.lines);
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
        run.regions = tables::regions(ranks, legend);
        run.steps = tables::steps(ranks);
        (run.sites, run.tree) = sites::of(job, ranks, lines);
        run.blame = tables::shares(charges.iter().map(|rank| &rank.blame), legend);
        run.critical_path = tables::shares(charges.iter().map(|rank| &rank.critical), legend);
        run.matrix = charges.iter().flat_map(|rank| rank.traffic.values().copied()).collect();
        run.hold_ups = noise::hold_ups(ranks, legend, start);
        (run.barriers, run.blocks) = self.barriers.rows();
        run.io = self.io.rows(&run);
        run.notes.extend(notes::on_job(job, lines, &run.ranks));
        run
    }
}

impl Charges {
    fn append(&mut self, next: Self) {
        next.blame.into_iter().for_each(|(stretch, nanos)| *self.blame.entry(stretch).or_default() += nanos);
        next.critical.into_iter().for_each(|(stretch, nanos)| *self.critical.entry(stretch).or_default() += nanos);
        next.waits.into_iter().for_each(|(rank, time)| *self.waits.entry(rank).or_default() += time);
        for (receiver, more) in next.traffic {
            let cell = self.traffic.entry(receiver).or_insert(Traffic { messages: 0, bytes: 0, ..more });
            (cell.messages, cell.bytes) = (cell.messages + more.messages, cell.bytes.saturating_add(more.bytes));
        }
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
