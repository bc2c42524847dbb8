//! Joins the ranks' breakdowns into the tables of a run.

use super::breakdown::{Breakdown, Counted};
use super::legend::{Legend, Stretch};
use super::regions::RegionId;
use super::{Efficiency, RankPart, RankTime, RankTiming, RegionTiming, Share, StepTiming, Tally, Time, Traffic};
use crate::matching::Process;
use racetrace_trace::Rank;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// How many ranks a list of the worst holds.
const FEW: usize = 5;

pub fn efficiency(ranks: &[RankTiming], elapsed: Time) -> Efficiency {
    let computes: Vec<Time> = ranks.iter().filter(|rank| rank.recorded).map(|rank| rank.times.compute).collect();
    let most = computes.iter().copied().max().unwrap_or_default();
    let mean = computes.iter().copied().sum::<Time>().per(computes.len());
    let load_balance = if most.0 == 0 { 1.0 } else { mean.share_of(most) };
    Efficiency { load_balance, communication: most.share_of(elapsed), parallel: mean.share_of(elapsed) }
}

pub fn regions(ranks: &[Breakdown], legend: &Legend) -> Vec<RegionTiming> {
    let tree = &legend.regions.tree;
    if tree.len() == 1 {
        return Vec::new();
    }
    let mut tallies = tallies(ranks.iter().map(|rank| &rank.regions));
    let describe = |region| {
        let (name, tally) = (legend.regions.path(region), tallies.remove(&region).unwrap_or_default());
        RegionTiming { name: name.unwrap_or_default(), inclusive: tally.times.wall, tally }
    };
    let mut regions: Vec<RegionTiming> = (0..tree.len() as u32).map(RegionId).map(describe).collect();
    for (region, &(parent, _)) in tree.iter().enumerate().rev().filter(|(_, (parent, _))| parent.0 != 0) {
        let inner = regions[region].inclusive;
        regions[parent.0 as usize].inclusive += inner;
    }
    regions
}

/// Takes each rank's figures.
pub fn tallies<'a, K: Copy + Ord + 'a>(ranks: impl Iterator<Item = &'a FxHashMap<K, Counted>>) -> BTreeMap<K, Tally> {
    let mut tallies: BTreeMap<K, Tally> = BTreeMap::new();
    for (own, rank) in ranks.zip(Rank::all()) {
        for (&key, &Counted { count, times }) in own {
            let tally = tallies.entry(key).or_default();
            tally.count = tally.count.saturating_add(count);
            tally.times += &times;
            tally.ranks.push(RankPart { rank, count, times });
        }
    }
    tallies
}

pub fn steps(ranks: &[Breakdown]) -> Vec<StepTiming> {
    let mut steps = BTreeMap::new();
    for (breakdown, rank) in ranks.iter().zip(Rank::all()) {
        for (&step, times) in &breakdown.steps {
            let own = RankTime { rank, seconds: times.compute };
            let row = steps.entry(step).or_insert(StepTiming { step, times: Default::default(), most_compute: own });
            row.times += times;
            if own.seconds > row.most_compute.seconds {
                row.most_compute = own;
            }
        }
    }
    steps.into_values().collect()
}

/// Takes each rank's nanoseconds in each stretch.
pub fn shares<'a>(ranks: impl Iterator<Item = &'a FxHashMap<Stretch, f64>>, legend: &Legend) -> Vec<Share> {
    let mut stretches: BTreeMap<Stretch, Vec<RankTime>> = BTreeMap::new();
    for (own, rank) in ranks.zip(Rank::all()) {
        for (&stretch, nanos) in own.iter().filter(|(_, nanos)| **nanos >= 0.5) {
            stretches.entry(stretch).or_default().push(RankTime { rank, seconds: Time(nanos.round() as u64) });
        }
    }
    let describe = |(stretch, ranks): (Stretch, Vec<RankTime>)| Share {
        code: legend.code(stretch),
        seconds: ranks.iter().map(|rank| rank.seconds).sum(),
        ranks: worst(ranks),
    };
    let mut shares: Vec<Share> = stretches.into_iter().map(describe).collect();
    shares.sort_by_key(|share| Reverse(share.seconds));
    shares
}

/// Adds the rank's waits to `causes`, by the rank that it waited for.
pub fn add_waits(causes: &mut FxHashMap<Rank, Time>, breakdown: &Breakdown) {
    for wait in breakdown.waits.iter().flat_map(|waits| waits.intervals()) {
        *causes.entry(wait.label.rank).or_default() += Time(wait.end - wait.start);
    }
}

pub fn waited_for(causes: &FxHashMap<Rank, Time>) -> Vec<RankTime> {
    worst(causes.iter().map(|(&rank, &seconds)| RankTime { rank, seconds }).collect())
}

fn worst(mut ranks: Vec<RankTime>) -> Vec<RankTime> {
    ranks.sort_by_key(|it| (Reverse(it.seconds), it.rank));
    ranks[..ranks.len().min(FEW)].to_vec()
}

/// Adds what the rank sent to its `row`, whether or not the receiver's trace shows it.
pub fn add_traffic(row: &mut BTreeMap<Rank, Traffic>, process: &Process) {
    for send in process.send_ids().filter(|&send| !process[send].void) {
        let (sender, receiver) = (process.rank(), process.outlets[process[send].channel].peer);
        let cell = row.entry(receiver).or_insert(Traffic { sender, receiver, messages: 0, bytes: 0 });
        cell.messages += 1;
        cell.bytes = cell.bytes.saturating_add(process.outgoing(send).bytes);
    }
}
