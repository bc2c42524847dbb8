//! How far apart ranks enter and leave barriers, and what timers between two barriers would read.

use super::legend::{LineId, Lines};
use super::timeline::Timeline;
use super::{BarrierTiming, Time, TimedBlock};
use crate::matching::Job;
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

pub fn barriers(job: &Job, timeline: &Timeline, lines: &Lines) -> (Vec<BarrierTiming>, Vec<TimedBlock>) {
    let mut at_line: BTreeMap<LineId, Vec<&Barrier>> = BTreeMap::new();
    let mut between_lines: BTreeMap<(LineId, LineId), Vec<[&Barrier; 2]>> = BTreeMap::new();
    let all = gather(job, timeline, lines);
    let is_whole = |barrier: &Barrier| barrier.seen == barrier.members && barrier.members > 1;
    for series in all.values() {
        for (line, barrier) in series.iter().take_while(|(_, barrier)| is_whole(barrier)) {
            at_line.entry(*line).or_default().push(barrier);
        }
        for pair in series.windows(2).take_while(|pair| is_whole(&pair[1].1)) {
            between_lines.entry((pair[0].0, pair[1].0)).or_default().push([&pair[0].1, &pair[1].1]);
        }
    }
    let mut barriers: Vec<_> = at_line.into_iter().map(|(line, all)| spreads(lines, line, &all)).collect();
    let mut blocks: Vec<_> = between_lines.into_iter().map(|(ends, all)| readings(lines, ends, &all)).collect();
    barriers.sort_by_key(|barrier| Reverse(barrier.mean_entry_spread.0.saturating_mul(barrier.count)));
    blocks.sort_by_key(|block| Reverse(block.between_barriers.0.saturating_mul(block.count)));
    (barriers, blocks)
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

fn spreads(lines: &Lines, line: LineId, barriers: &[&Barrier]) -> BarrierTiming {
    let entries = || barriers.iter().map(|barrier| barrier.entries.width());
    let exits = || barriers.iter().map(|barrier| barrier.exits.width());
    BarrierTiming {
        site: lines.site(line),
        count: barriers.len() as u64,
        mean_entry_spread: entries().sum::<Time>().per(barriers.len()),
        max_entry_spread: entries().max().unwrap_or_default(),
        mean_exit_spread: exits().sum::<Time>().per(barriers.len()),
        max_exit_spread: exits().max().unwrap_or_default(),
    }
}

fn readings(lines: &Lines, (from, to): (LineId, LineId), passes: &[[&Barrier; 2]]) -> TimedBlock {
    let mean = |reading: &dyn Fn(&Barrier, &Barrier) -> u64| {
        passes.iter().map(|[first, second]| Time(reading(first, second))).sum::<Time>().per(passes.len())
    };
    let release = |it: &Barrier| it.last_entry_without_first + it.exits.1.saturating_sub(it.entries.1);
    TimedBlock {
        from: lines.site(from),
        to: lines.site(to),
        count: passes.len() as u64,
        between_barriers: mean(&|_, second| second.between.per(second.members).0),
        fastest_own: mean(&|_, second| second.own.0),
        slowest_own: mean(&|_, second| second.own.1),
        least_without_first_barrier: mean(&|first, second| release(second).saturating_sub(first.entries.1)),
        most_without_first_barrier: mean(&|first, second| release(second).saturating_sub(first.entries.0)),
    }
}
