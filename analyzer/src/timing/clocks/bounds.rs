//! Boils the messages between each two clocks down to the few that can limit a straight line.

use super::orders::Orders;
use crate::causality::Contributors;
use crate::matching::{Instance, Process};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use std::ops::Range;

/// A message's two ends, each on its own clock.
#[derive(Clone, Copy)]
pub struct Flight {
    pub sent: f64,
    pub received: f64,
}

impl Flight {
    pub fn delay(&self) -> f64 {
        self.received - self.sent
    }
}

/// For each receiving clock and each clock that sends to it: the lower convex hull of delay over time.
pub type Bounds = Vec<FxHashMap<usize, Vec<Flight>>>;

/// Times count from `zero`.
pub fn collect(orders: &Orders, clock_of: &[usize], zero: f64) -> Bounds {
    let mut readers = vec![Vec::new(); clock_of.len()];
    orders.causes.job.processes.iter().zip(clock_of).for_each(|(process, &clock)| readers[clock].push(process));
    let arriving_at = |(clock, readers): (usize, &Vec<&Process>)| {
        let mut flights: FxHashMap<usize, Vec<Flight>> = FxHashMap::default();
        for process in readers {
            for event in process.events() {
                let received = orders.causes.timeline.exit(process, event).0 as f64 - zero;
                for cause in orders.before_exit(process, event) {
                    let others = cause.members.iter().flat_map(|(instance, members)| {
                        through_first_member(instance, members)
                            .filter_map(|it| orders.causes.arrivals.of_member(instance, it))
                    });
                    for entry in others.chain([cause.entry]) {
                        let rank = entry.rank.index();
                        if orders.trusted[rank] && clock_of[rank] != clock {
                            let flight = Flight { sent: entry.time as f64 - zero, received };
                            flights.entry(clock_of[rank]).or_default().push(flight);
                        }
                    }
                }
            }
        }
        flights.into_iter().map(|(sender, flights)| (sender, lower_hull(flights))).collect()
    };
    readers.par_iter().enumerate().map(arriving_at).collect()
}

/// Of the n² orders in a collective, those into and out of its first group rank tie all clocks together.
fn through_first_member(instance: &Instance, members: &Contributors) -> Range<u32> {
    match members {
        Contributors::Range(group_ranks) if instance.group_rank == 0 => group_ranks.clone(),
        Contributors::Range(group_ranks) => group_ranks.start..group_ranks.start + 1,
        Contributors::Root(_) | Contributors::Listed(_) | Contributors::All => 0..0,
    }
}

/// Andrew's monotone chain.
fn lower_hull(mut flights: Vec<Flight>) -> Vec<Flight> {
    flights.sort_by(|a, b| a.sent.total_cmp(&b.sent).then(a.received.total_cmp(&b.received)));
    flights.dedup_by_key(|flight| flight.sent);
    let mut hull: Vec<Flight> = Vec::new();
    for next in flights {
        while let [.., a, b] = hull[..]
            && (b.delay() - a.delay()) * (next.sent - a.sent) >= (next.delay() - a.delay()) * (b.sent - a.sent)
        {
            hull.pop();
        }
        hull.push(next);
    }
    hull
}
