//! How far apart ranks enter and leave barriers, and what timers between two barriers would read.

use super::legend::{LineId, Lines};
use super::timeline::Timeline;
use super::{BarrierTiming, Time, TimedBlock};
use crate::matching::Job;
use bincode::{Decode, Encode};
use racetrace_trace::CollectiveKind;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// The least and the greatest of some values.
#[derive(Clone, Copy)]
struct Extent(u64, u64);

impl Default for Extent {
    fn default() -> Self {
        Self(u64::MAX, 0)
    }
}

impl Extent {
    fn add(&mut self, value: u64) {
        *self = Self(self.0.min(value), self.1.max(value));
    }

    fn width(self) -> Time {
        Time(self.1 - self.0)
    }
}

/// One barrier, and the block that leads up to it from the one before on its communicator.
#[derive(Default)]
struct Barrier {
    members: usize,
    seen: usize,
    entries: Extent,
    exits: Extent,
    own: Extent,
    between: Time,
    /// When the last rank would have got here, had none waited at the barrier before.
    last_entry_without_first: u64,
}

/// The barriers of a job so far. Until [`Self::rows`], each mean is a sum.
#[derive(Default, Encode, Decode)]
pub struct BarrierSums {
    at_line: BTreeMap<LineId, BarrierTiming>,
    between_lines: BTreeMap<(LineId, LineId), TimedBlock>,
}

impl BarrierSums {
    pub fn add(&mut self, job: &Job, timeline: &Timeline, lines: &Lines) {
        let is_whole = |barrier: &Barrier| barrier.seen == barrier.members && barrier.members > 1;
        for series in gather(job, timeline, lines).values() {
            for (line, barrier) in series.iter().take_while(|(_, barrier)| is_whole(barrier)) {
                let new = || BarrierTiming { site: lines.site(*line), ..BarrierTiming::default() };
                add_spreads(self.at_line.entry(*line).or_insert_with(new), barrier);
            }
            for ((from, first), (to, second)) in
                series.iter().zip(&series[1..]).take_while(|(_, second)| is_whole(&second.1))
            {
                let new = || TimedBlock { from: lines.site(*from), to: lines.site(*to), ..TimedBlock::default() };
                add_readings(self.between_lines.entry((*from, *to)).or_insert_with(new), first, second);
            }
        }
    }

    pub fn append(&mut self, later: Self) {
        for (line, more) in later.at_line {
            let Some(row) = self.at_line.get_mut(&line) else {
                self.at_line.insert(line, more);
                continue;
            };
            row.count += more.count;
            row.mean_entry_spread += more.mean_entry_spread;
            row.mean_exit_spread += more.mean_exit_spread;
            row.max_entry_spread = row.max_entry_spread.max(more.max_entry_spread);
            row.max_exit_spread = row.max_exit_spread.max(more.max_exit_spread);
        }
        for (lines, mut more) in later.between_lines {
            let new = || TimedBlock { from: more.from.clone(), to: more.to.clone(), ..TimedBlock::default() };
            let row = self.between_lines.entry(lines).or_insert_with(new);
            row.count += more.count;
            readings(row).into_iter().zip(readings(&mut more)).for_each(|(sum, term)| *sum += *term);
        }
    }

    pub fn rows(self) -> (Vec<BarrierTiming>, Vec<TimedBlock>) {
        let (mut barriers, mut blocks) =
            (Vec::from_iter(self.at_line.into_values()), Vec::from_iter(self.between_lines.into_values()));
        let divide =
            |sums: &mut [&mut Time], count: u64| sums.iter_mut().for_each(|sum| **sum = sum.per(count as usize));
        barriers.iter_mut().for_each(|it| divide(&mut [&mut it.mean_entry_spread, &mut it.mean_exit_spread], it.count));
        for block in &mut blocks {
            let count = block.count;
            divide(&mut readings(block), count);
        }
        barriers.sort_by_key(|barrier| Reverse(barrier.mean_entry_spread.0.saturating_mul(barrier.count)));
        blocks.sort_by_key(|block| Reverse(block.between_barriers.0.saturating_mul(block.count)));
        (barriers, blocks)
    }
}

fn readings(block: &mut TimedBlock) -> [&mut Time; 5] {
    let TimedBlock {
        between_barriers,
        fastest_own,
        slowest_own,
        least_without_first_barrier: least,
        most_without_first_barrier: most,
        ..
    } = block;
    [between_barriers, fastest_own, slowest_own, least, most]
}

/// The blocking barriers of each communicator in their order, each with the line of its lowest rank.
fn gather(job: &Job, timeline: &Timeline, lines: &Lines) -> BTreeMap<u32, Vec<(LineId, Barrier)>> {
    let mut all: BTreeMap<u32, Vec<(LineId, Barrier)>> = BTreeMap::new();
    for process in job.processes.iter() {
        let mut latest = BTreeMap::new();
        for part in process.part_ids() {
            let span = process[part].span;
            let is_barrier = process.collective(part).kind == CollectiveKind::Barrier && span.end == Some(span.post);
            let Some(instance) = job.instance(process, part).filter(|_| is_barrier) else { continue };
            let series = all.entry(instance.series_number).or_default();
            let (entry, exit) = (timeline.entry(process, span.post), timeline.exit(process, span.post));
            let (count, previous) = latest.entry(instance.series_number).or_insert((0, None));
            if *count == series.len() {
                let barrier = Barrier { members: instance.group().members.len(), ..Barrier::default() };
                series.push((lines.of_call(process, span.post), barrier));
            }
            let barrier = &mut series[*count].1;
            *count += 1;
            barrier.seen += 1;
            barrier.entries.add(entry.0);
            barrier.exits.add(exit.0);
            if let Some((first_entry, first_exit)) = previous.replace((entry, exit)) {
                let own = entry.since(first_exit).0;
                barrier.own.add(own);
                barrier.between += Time(exit.since(first_exit).0);
                barrier.last_entry_without_first = barrier.last_entry_without_first.max(first_entry.0 + own);
            }
        }
    }
    all
}

fn add_spreads(row: &mut BarrierTiming, Barrier { entries, exits, .. }: &Barrier) {
    row.count += 1;
    row.mean_entry_spread += entries.width();
    row.mean_exit_spread += exits.width();
    row.max_entry_spread = row.max_entry_spread.max(entries.width());
    row.max_exit_spread = row.max_exit_spread.max(exits.width());
}

fn add_readings(row: &mut TimedBlock, first: &Barrier, second: &Barrier) {
    let release = second.last_entry_without_first + second.exits.1.saturating_sub(second.entries.1);
    row.count += 1;
    row.between_barriers += second.between.per(second.members);
    row.fastest_own += Time(second.own.0);
    row.slowest_own += Time(second.own.1);
    row.least_without_first_barrier += Time(release.saturating_sub(first.entries.1));
    row.most_without_first_barrier += Time(release.saturating_sub(first.entries.0));
}
