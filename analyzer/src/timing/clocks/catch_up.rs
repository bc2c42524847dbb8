//! Lamport's rule, for what straight lines cannot mend: a rank that gets a message from its future
//! sets its clock ahead.

use super::orders::Orders;
use crate::EventId;
use crate::causality::{Contributors, LaneStep, Lanes, schedule};
use crate::matching::{Instance, Job, Process};
use crate::timing::Time;
use crate::timing::arrivals::Entry;
use crate::timing::causes::{Cause, Causes};
use crate::timing::timeline::{Timeline, Timestamp, after_jumps};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// Gives the longest jump.
pub fn remove_violations(job: &Job, timeline: &mut Timeline, trusted: &[bool]) -> Time {
    let orders = Orders { causes: Causes::of(job, timeline), trusted };
    if orders.violated(|_, _| true).is_empty() {
        return Time(0);
    }
    let ranks = job.processes.iter().map(|process| RankClock::new(process, timeline)).collect();
    let mut pass = CatchUp { ranks, orders, latest: FxHashMap::default(), longest_jump: 0 };
    // No clock can mend a cycle. It is one of happens-before too, which reports it.
    let _cycles = schedule(&mut pass);
    let (longest_jump, jumps) = (pass.longest_jump, Vec::from_iter(pass.ranks.into_iter().map(|rank| rank.jumps)));
    timeline.ranks.iter_mut().zip(jumps).for_each(|(rank, jumps)| rank.jumps = jumps);
    Time(longest_jump)
}

enum Earlier<'a> {
    Entry(Entry),
    Range(Instance<'a>, Range<u32>),
}

struct RankClock<'a> {
    process: &'a Process,
    /// The calls whose exits are still open, the earliest last.
    open: Vec<EventId>,
    /// What the earliest of them still needs, once that is known, and the latest time found so far.
    needs: Option<Vec<Earlier<'a>>>,
    not_before: u64,
    jumps: Vec<(Timestamp, u64)>,
}

impl<'a> RankClock<'a> {
    fn new(process: &'a Process, timeline: &Timeline) -> Self {
        let mut open: Vec<EventId> = process.events().collect();
        open.sort_by_key(|&event| timeline.exit(process, event));
        open.reverse();
        Self { process, open, needs: None, not_before: 0, jumps: Vec::new() }
    }
}

struct CatchUp<'a> {
    orders: Orders<'a>,
    ranks: Vec<RankClock<'a>>,
    /// For a collective and the first group rank of a group: the latest entry among the first 1, 2, … group ranks.
    latest: FxHashMap<(u32, u32, u32), Vec<u64>>,
    longest_jump: u64,
}

impl Lanes for CatchUp<'_> {
    type Position = Timestamp;

    fn count(&self) -> usize {
        self.ranks.len()
    }

    fn position(&self, lane: usize) -> Option<Timestamp> {
        let (process, &event) = (self.ranks[lane].process, self.ranks[lane].open.last()?);
        Some((self.orders.causes.timeline.exit(process, event).0, 2 * event.index() as u64 + 1))
    }

    fn advance(&mut self, lane: usize, waived: &[LaneStep<Timestamp>]) -> Result<(), LaneStep<Timestamp>> {
        while let (Some(exit), Some(&event)) = (self.position(lane), self.ranks[lane].open.last()) {
            let (process, known) = (self.ranks[lane].process, self.ranks[lane].needs.take());
            let all = || self.orders.before_exit(process, event).flat_map(|cause| self.needs_of(cause)).collect();
            let mut needs = known.unwrap_or_else(all);
            while let Some(need) = needs.last() {
                match self.time_of(need, waived) {
                    Ok(time) => self.ranks[lane].not_before = self.ranks[lane].not_before.max(time),
                    Err(step) => {
                        self.ranks[lane].needs = Some(needs);
                        return Err(step);
                    }
                }
                needs.pop();
            }
            let clock = &mut self.ranks[lane];
            let jump = clock.not_before.saturating_sub(after_jumps(&clock.jumps, exit));
            clock.jumps.extend((jump > 0).then(|| (exit, clock.not_before - exit.0)));
            clock.open.pop();
            self.longest_jump = self.longest_jump.max(jump);
        }
        Ok(())
    }
}

impl<'a> CatchUp<'a> {
    /// Which entry to a collective is the last may change with the jumps, so all are needed.
    fn needs_of(&self, cause: Cause<'a>) -> Vec<Earlier<'a>> {
        match cause.members {
            None => vec![Earlier::Entry(cause.entry)],
            Some((instance, Contributors::Range(group_ranks))) => vec![Earlier::Range(instance, group_ranks)],
            Some((instance, members)) => {
                let entry = |group_rank| self.orders.causes.arrivals.of_member(&instance, group_rank);
                members.group_ranks(&instance).into_iter().filter_map(entry).map(Earlier::Entry).collect()
            }
        }
    }

    fn time_of(&mut self, need: &Earlier, waived: &[LaneStep<Timestamp>]) -> Result<u64, LaneStep<Timestamp>> {
        let (instance, group_ranks) = match need {
            Earlier::Entry(entry) => return self.time_of_entry(*entry, waived),
            Earlier::Range(instance, group_ranks) => (instance, group_ranks),
        };
        let key = (instance.series_number, instance.ordinal, group_ranks.start);
        for group_rank in group_ranks.clone().skip(self.latest.entry(key).or_default().len()) {
            let entry = self.orders.causes.arrivals.of_member(instance, group_rank);
            let time = entry.map_or(Ok(0), |entry| self.time_of_entry(entry, waived))?;
            let latest = self.latest.entry(key).or_default();
            latest.push(time.max(latest.last().copied().unwrap_or(0)));
        }
        Ok(self.latest[&key][group_ranks.len() - 1])
    }

    fn time_of_entry(&self, entry: Entry, waived: &[LaneStep<Timestamp>]) -> Result<u64, LaneStep<Timestamp>> {
        let step = LaneStep { lane: entry.rank.index(), position: (entry.time, 2 * entry.event.index() as u64) };
        if !self.orders.trusted[step.lane] || waived.contains(&step) {
            Ok(0)
        } else if self.position(step.lane).is_none_or(|exit| exit > step.position) {
            Ok(after_jumps(&self.ranks[step.lane].jumps, step.position))
        } else {
            Err(step)
        }
    }
}
