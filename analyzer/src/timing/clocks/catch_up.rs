//! Lamport's rule, for what straight lines cannot mend: a rank that gets a message from its future
//! sets its clock ahead.

use super::{Moment, Orders, retime};
use crate::EventId;
use crate::matching::{Contributors, Instance, Job, Process};
use crate::timing::Time;
use crate::timing::arrivals::Entry;
use crate::timing::causes::{Cause, Causes};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// Gives the longest jump.
pub fn remove_violations(job: &mut Job, trusted: &[bool]) -> Time {
    let orders = Orders { causes: Causes::of(job), trusted };
    if orders.violated(|_, _| true).is_empty() {
        return Time(0);
    }
    let mut pass =
        Pass { ranks: job.processes.iter().map(Progress::new).collect(), orders, latest: FxHashMap::default() };
    (0..trusted.len()).for_each(|rank| pass.finish(rank));
    let jumps: Vec<Jumps> = pass.ranks.into_iter().map(|rank| rank.jumps).collect();
    retime(job, |rank, moment| jumps[rank].apply(moment));
    Time(jumps.iter().map(|jumps| jumps.longest).max().unwrap_or(0))
}

#[derive(Default)]
struct Jumps {
    /// From each moment on, how far the clock has been set ahead in all.
    totals: Vec<(Moment, u64)>,
    longest: u64,
}

impl Jumps {
    fn apply(&self, moment: Moment) -> u64 {
        let made = &self.totals[..self.totals.partition_point(|&(from, _)| from <= moment)];
        moment.0.saturating_add(made.last().map_or(0, |&(_, total)| total))
    }

    fn reach(&mut self, moment: Moment, time: u64) {
        let jump = time.saturating_sub(self.apply(moment));
        if jump > 0 {
            self.totals.push((moment, time - moment.0));
            self.longest = self.longest.max(jump);
        }
    }
}

enum Need<'a> {
    Entry(Entry),
    Range(Instance<'a>, Range<u32>),
}

struct Progress<'a> {
    process: &'a Process,
    /// The calls whose exits are still open, the earliest last.
    open: Vec<EventId>,
    /// What the earliest of them still needs, once that is known, and the latest time found so far.
    needs: Option<Vec<Need<'a>>>,
    not_before: u64,
    jumps: Jumps,
    is_on_stack: bool,
}

impl<'a> Progress<'a> {
    fn new(process: &'a Process) -> Self {
        let mut open: Vec<EventId> = process.events().collect();
        open.sort_by_key(|&event| process[event].exit);
        open.reverse();
        Self { process, open, needs: None, not_before: 0, jumps: Jumps::default(), is_on_stack: false }
    }

    fn next_exit(&self) -> Option<Moment> {
        self.open.last().map(|&event| (self.process[event].exit.0, 2 * event.index() as u64 + 1))
    }

    fn has_settled(&self, moment: Moment) -> bool {
        self.next_exit().is_none_or(|exit| exit > moment)
    }
}

/// A rank, and the moment up to which its times must be settled first.
type Goal = (usize, Moment);

struct Pass<'a> {
    orders: Orders<'a>,
    ranks: Vec<Progress<'a>>,
    /// For a collective and the first group rank of a group: the latest entry among the first 1, 2, … group ranks.
    latest: FxHashMap<(u32, u32, u32), Vec<u64>>,
}

impl Pass<'_> {
    fn finish(&mut self, rank: usize) {
        let mut goals = vec![(rank, (u64::MAX, u64::MAX))];
        while let Some(&(rank, moment)) = goals.last() {
            self.ranks[rank].is_on_stack = !self.ranks[rank].has_settled(moment);
            if !self.ranks[rank].is_on_stack {
                goals.pop();
            } else if let Err(goal) = self.settle_next_exit(rank) {
                goals.push(goal);
            }
        }
    }

    fn settle_next_exit(&mut self, rank: usize) -> Result<(), Goal> {
        let progress = &mut self.ranks[rank];
        let (Some(&event), Some(exit)) = (progress.open.last(), progress.next_exit()) else { return Ok(()) };
        let all = || self.orders.before_exit(progress.process, event).flat_map(needs_of).collect();
        let mut needs = progress.needs.take().unwrap_or_else(all);
        while let Some(need) = needs.last() {
            match self.time_of(need) {
                Ok(time) => self.ranks[rank].not_before = self.ranks[rank].not_before.max(time),
                Err(goal) => {
                    self.ranks[rank].needs = Some(needs);
                    return Err(goal);
                }
            }
            needs.pop();
        }
        let progress = &mut self.ranks[rank];
        progress.jumps.reach(exit, progress.not_before);
        progress.open.pop();
        Ok(())
    }

    fn time_of(&mut self, need: &Need) -> Result<u64, Goal> {
        let of_entry = |entry: Entry| {
            let (rank, moment) = (entry.rank.index(), (entry.time, 2 * entry.event.index() as u64));
            let progress = &self.ranks[rank];
            // A rank that is waiting for this one makes a cycle, which only a wrong pairing can.
            if !self.orders.trusted[rank] || (progress.is_on_stack && !progress.has_settled(moment)) {
                Ok(0)
            } else if progress.has_settled(moment) {
                Ok(progress.jumps.apply(moment))
            } else {
                Err((rank, moment))
            }
        };
        match need {
            Need::Entry(entry) => of_entry(*entry),
            Need::Range(instance, group_ranks) => {
                let latest =
                    self.latest.entry((instance.series_number, instance.ordinal, group_ranks.start)).or_default();
                for group_rank in group_ranks.clone().skip(latest.len()) {
                    let time = Entry::of_group_rank(instance, group_rank).map_or(Ok(0), of_entry)?;
                    latest.push(time.max(latest.last().copied().unwrap_or(0)));
                }
                Ok(latest[group_ranks.len() - 1])
            }
        }
    }
}

/// Which entry to a collective is the last may change with the jumps, so all are needed.
fn needs_of(cause: Cause<'_>) -> Vec<Need<'_>> {
    let Some(instance) = cause.instance else { return vec![Need::Entry(cause.entry)] };
    match instance.contributors() {
        Contributors::Range(group_ranks) => vec![Need::Range(instance, group_ranks)],
        _ => instance
            .contributing_ranks()
            .iter()
            .filter_map(|&group_rank| Entry::of_group_rank(&instance, group_rank))
            .map(Need::Entry)
            .collect(),
    }
}
