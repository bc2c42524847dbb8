//! Puts the atomics on one number in an order that explains what they fetched.

use super::clock::JobClock;
use super::touches::{Mode, Side, Touch, updated};
use crate::matching::Process;
use racetrace_trace::{Atomic, Rank, ThreadId};
use rustc_hash::FxHashMap;
use std::collections::{BTreeSet, VecDeque};

/// One write or atomic, with the times between which it took effect.
#[derive(Clone, Copy)]
struct Step {
    touch: usize,
    start: i64,
    end: i64,
    /// `None` for a put.
    atomic: Option<Atomic>,
    fetched: Option<u64>,
    is_read: bool,
}

/// The touches of each number that something fetched swap their turns among themselves.
pub fn order(touches: &mut [Touch], processes: &[Process], clock: &JobClock) {
    let fetched =
        |touch: &Touch| processes[touch.rank.index()][touch.access().filter(|_| touch.side == Side::Target)?].value;
    let place = |touch: &Touch| (touch.owner, touch.region.start, touch.region.bytes);
    let mut numbers: FxHashMap<_, Vec<Step>> =
        touches.iter().filter(|touch| fetched(touch).is_some()).map(|touch| (place(touch), Vec::new())).collect();
    for (position, touch) in
        touches.iter().enumerate().filter(|(_, it)| it.side == Side::Target && it.mode != Mode::Read)
    {
        let Some(steps) = numbers.get_mut(&place(touch)) else { continue };
        let exposed = touch.exposure.map_or(i64::MIN, |call| clock.entry(&processes[touch.owner.index()], call));
        steps.push(Step {
            touch: position,
            start: clock.entry(&processes[touch.rank.index()], touch.post(processes)).max(exposed),
            end: touch.end.map_or(i64::MAX, |(rank, call)| clock.exit(&processes[rank.index()], call)),
            atomic: touch.atomic(processes),
            fetched: fetched(touch),
            is_read: touch.is_read(),
        });
    }
    for steps in numbers.into_values() {
        let mut turns = Vec::from_iter(steps.iter().map(|step| touches[step.touch].turn));
        turns.sort_unstable();
        (1..turns.len()).for_each(|place| turns[place] = turns[place].max(turns[place - 1].saturating_add(1)));
        let mut origins = crate::ids::FxIndexMap::<(Rank, ThreadId), VecDeque<Step>>::default();
        for step in steps {
            let touch = &touches[step.touch];
            origins
                .entry((touch.rank, processes[touch.rank.index()][touch.post(processes)].thread))
                .or_default()
                .push_back(step);
        }
        for (touch, turn) in sequence(origins.into_values().collect(), clock.slack).into_iter().zip(turns) {
            touches[touch].turn = turn;
        }
    }
}

/// Each origin's steps keep their order. The next is one that may have come before all others that are left.
fn sequence(mut origins: Vec<VecDeque<Step>>, slack: i64) -> Vec<usize> {
    let mut heads: BTreeSet<(i64, usize)> =
        origins.iter().zip(0..).map(|(steps, origin)| (steps[0].start, origin)).collect();
    // The program's own stores are not seen. Most numbers start at zero, and a fetch that says otherwise is believed.
    let (mut value, mut order, mut open) = (Some(0), Vec::new(), Vec::new());
    loop {
        let mut first_end = i64::MAX;
        open.clear();
        for &(start, origin) in &heads {
            if start > first_end.saturating_add(slack) {
                break;
            }
            first_end = first_end.min(origins[origin][0].end);
            open.push((origin, origins[origin][0]));
        }
        let Some(&(origin, step)) = next(&open, value) else { return order };
        heads.remove(&(step.start, origin));
        origins[origin].pop_front();
        heads.extend(origins[origin].front().map(|next| (next.start, origin)));
        value = step.leaves(step.fetched.or(value));
        order.push(step.touch);
    }
}

fn next(open: &[(usize, Step)], value: Option<u64>) -> Option<&(usize, Step)> {
    let fitting = open.iter().filter(|(_, step)| step.fetched.is_some() && step.fetched == value);
    fitting.min_by_key(|(_, step)| (!step.is_read, step.end)).or_else(|| {
        let is_awaited =
            |step: &Step| step.leaves(value).is_some_and(|it| open.iter().any(|other| other.1.fetched == Some(it)));
        let has_cause = |step: &Step| {
            open.iter().any(|(_, other)| {
                !other.is_read && other.touch != step.touch && other.leaves(other.fetched) == step.fetched
            })
        };
        open.iter().min_by_key(|(_, step)| match step.fetched {
            None => (u8::from(!is_awaited(step)), step.end, step.start),
            Some(_) => (2 + u8::from(has_cause(step)), step.end, step.start),
        })
    })
}

impl Step {
    fn leaves(&self, before: Option<u64>) -> Option<u64> {
        updated(self.atomic.as_ref()?, before)
    }
}
