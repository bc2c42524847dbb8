//! The few things about a setting's time that matter.

use super::{Category, RankTime, RunTiming, Share, Spread, Time, TimedBlock};
use std::cmp::Reverse;

/// What costs less of the run than this is no finding.
const NOTABLE: f64 = 0.05;
/// Timers and runs that disagree by this much mislead.
const DISAGREEMENT: f64 = 0.1;
/// A network moves megabytes in this time, and a scheduler takes it to change between two ranks.
const SLOW_CALL: Time = Time(1_000_000);
const MOST_BLAMED: usize = 2;
const MOST_IO_SITES: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TimingFinding {
    pub topic: Topic,
    /// How much of the mean rank's time it concerns.
    pub seconds: Time,
}

/// A `row` is a position in the table of the setting's typical run that the topic is named for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Topic {
    Summary,
    /// `slowest` is a rank that works there for much longer than the mean.
    Region {
        row: usize,
        slowest: Option<RankTime>,
    },
    /// The same code and rank are to blame in `agreeing_runs`. The first such finding has the site and kind of the longest wait.
    Blame {
        row: usize,
        is_one_rank: bool,
        agreeing_runs: usize,
        longest_wait: Option<(usize, Category)>,
    },
    Transfer {
        site: usize,
        has_slow_calls: bool,
    },
    Io {
        row: usize,
    },
    Barrier {
        block: usize,
    },
    Startup,
    Noise,
    Spread,
}

impl Topic {
    fn costing(self, seconds: Time) -> TimingFinding {
        TimingFinding { topic: self, seconds }
    }
}

pub fn of(run: &RunTiming, all: &[&RunTiming], elapsed: Spread) -> Vec<TimingFinding> {
    let summary = Topic::Summary.costing(run.mean().wall);
    if run.recorded_ranks() == 0 {
        return vec![summary];
    }
    let blamed = (0..run.blame.len().min(MOST_BLAMED)).map(|row| blame(run, row, all));
    let startup = (run.startup_skew.0 > 0).then(|| Topic::Startup.costing(run.startup_skew.per(2)));
    let noise = run.noise.first().map(|_| Topic::Noise.costing(run.noise_total.seconds.per(run.recorded_ranks())));
    let io = run.io.iter().enumerate().filter(|(_, site)| !site.diagnoses.is_empty());
    let io = io.map(|(row, site)| Topic::Io { row }.costing(site.line_seconds.per(run.recorded_ranks())));
    let mut findings: Vec<TimingFinding> = [transfer(run), barrier(run), startup, noise, spread(elapsed)]
        .into_iter()
        .flatten()
        .chain(blamed)
        .filter(|finding| finding.seconds.share_of(run.mean().wall) >= NOTABLE)
        .chain(io.take(MOST_IO_SITES))
        .collect();
    findings.sort_by_key(|finding| Reverse(finding.seconds));
    [summary].into_iter().chain(region(run)).chain(findings).collect()
}

/// The region with the most work on any one rank, since the others wait for that rank.
fn region(run: &RunTiming) -> Option<TimingFinding> {
    let parts = (1..run.regions.len()).flat_map(|row| run.regions[row].tally.ranks.iter().map(move |part| (row, part)));
    let (row, part) = parts.min_by_key(|(_, part)| Reverse(part.times.working()))?;
    let usual = run.regions[row].tally.times.per(run.recorded_ranks()).working();
    let slowest = Some(RankTime { rank: part.rank, seconds: part.times.working() });
    Some(
        Topic::Region { row, slowest: slowest.filter(|it| it.seconds.share_of(usual) > 1.0 + DISAGREEMENT) }
            .costing(usual),
    )
}

fn blame(run: &RunTiming, row: usize, all: &[&RunTiming]) -> TimingFinding {
    let share = &run.blame[row];
    let is_one_rank = is_mostly_one_rank(share);
    let agrees = |other: &&&RunTiming| {
        let mut blamed = other.blame.iter().take(MOST_BLAMED);
        blamed.any(|it| {
            let is_notable = it.seconds.per(other.recorded_ranks()).share_of(other.mean().wall) >= NOTABLE;
            let has_same_lead = it.ranks[0].rank == share.ranks[0].rank && (!is_one_rank || is_mostly_one_rank(it));
            it.code == share.code && is_notable && has_same_lead
        })
    };
    let waits = (0..run.sites.len()).flat_map(|site| Category::WAITS.map(|kind| (site, kind)));
    let longest_wait = waits.max_by_key(|&(site, kind)| run.sites[site].tally.times[kind]).filter(|_| row == 0);
    let topic = Topic::Blame { row, is_one_rank, agreeing_runs: all.iter().filter(agrees).count(), longest_wait };
    topic.costing(share.seconds.per(run.recorded_ranks()))
}

fn is_mostly_one_rank(share: &Share) -> bool {
    share.ranks[0].seconds.share_of(share.seconds) > 2.0 / 3.0
}

fn transfer(run: &RunTiming) -> Option<TimingFinding> {
    let site = (0..run.sites.len()).max_by_key(|&site| run.sites[site].tally.times.transfer)?;
    let (time, calls) = (run.sites[site].tally.times.transfer, run.sites[site].tally.count);
    let topic = Topic::Transfer { site, has_slow_calls: time.per(calls as usize) > SLOW_CALL };
    Some(topic.costing(time.per(run.recorded_ranks())))
}

fn barrier(run: &RunTiming) -> Option<TimingFinding> {
    let error = |block: &TimedBlock| {
        let readings = [block.fastest_own, block.least_without_first_barrier, block.most_without_first_barrier];
        Time(readings.map(|reading| reading.0.abs_diff(block.between_barriers.0)).into_iter().max().unwrap_or(0))
    };
    // One barrier in a loop is there to synchronise, not to time.
    let misleads = |it: &TimedBlock| it.from != it.to && error(it).share_of(it.between_barriers) >= DISAGREEMENT;
    let timed = run.blocks.iter().enumerate().filter(|(_, it)| misleads(it));
    let (block, it) = timed.max_by_key(|(_, it)| it.between_barriers.0.saturating_mul(it.count))?;
    Some(Topic::Barrier { block }.costing(Time(error(it).0.saturating_mul(it.count) / 2)))
}

fn spread(elapsed: Spread) -> Option<TimingFinding> {
    let range = Time::from_seconds(elapsed.max - elapsed.min);
    (range.seconds() > DISAGREEMENT * elapsed.median).then(|| Topic::Spread.costing(range.per(2)))
}
