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
fn sequence(origins: Vec<VecDeque<Step>>, slack: i64) -> Vec<usize> {
    let mut heads = Heads { origins, slack, ..Heads::default() };
    (0..heads.origins.len()).for_each(|origin| heads.list(origin));
    // The program's own stores are not seen. Most numbers start at zero, and a fetch that says otherwise is believed.
    let (mut value, mut order) = (Some(0), Vec::new());
    while let Some(origin) = heads.fetching(value).or_else(|| heads.likeliest(value)) {
        let step = heads.take(origin);
        value = step.leaves(step.fetched.or(value));
        order.push(step.touch);
    }
    order
}

/// The first step that is left of each origin. Thousands may overlap on one counter, so they are kept sorted.
#[derive(Default)]
struct Heads {
    origins: Vec<VecDeque<Step>>,
    slack: i64,
    by_start: BTreeSet<(i64, usize)>,
    by_end: BTreeSet<(i64, usize)>,
    by_fetched: BTreeSet<FetchKey>,
}

/// The fetched value, whether the step changes it, and its end, start and origin.
type FetchKey = (u64, bool, i64, i64, usize);

impl Heads {
    fn list(&mut self, origin: usize) {
        let Some(step) = self.origins[origin].front() else { return };
        self.by_start.insert((step.start, origin));
        self.by_end.insert((step.end, origin));
        self.by_fetched.extend(step.fetch_key(origin));
    }

    fn take(&mut self, origin: usize) -> Step {
        let step = self.origins[origin].pop_front().expect("only origins with steps are listed");
        self.by_start.remove(&(step.start, origin));
        self.by_end.remove(&(step.end, origin));
        step.fetch_key(origin).iter().for_each(|key| _ = self.by_fetched.remove(key));
        self.list(origin);
        step
    }

    /// A step that starts later than this cannot be the next.
    fn latest_start(&self) -> i64 {
        let ended = self.by_end.first().map_or(i64::MAX, |&(end, _)| end.saturating_add(self.slack));
        self.by_start.first().map_or(ended, |&(start, _)| start.max(ended))
    }

    /// The origin of a step that may be the next, and that fetched `value`.
    fn fetching(&self, value: Option<u64>) -> Option<usize> {
        let (value, latest) = (value?, self.latest_start());
        let mut fitting = self.by_fetched.range((value, false, i64::MIN, i64::MIN, 0)..).take_while(|it| it.0 == value);
        fitting.find(|it| it.3 <= latest).map(|it| it.4)
    }

    /// If none fetched `value`: one that leaves what another fetches, or else one whose value no other explains.
    fn likeliest(&self, value: Option<u64>) -> Option<usize> {
        let open = self.by_start.range(..=(self.latest_start(), usize::MAX));
        let open = open.map(|&(_, origin)| (origin, &self.origins[origin][0]));
        let mut causes = FxHashMap::<Option<u64>, usize>::default();
        for (_, step) in open.clone().filter(|it| !it.1.is_read) {
            *causes.entry(step.leaves(step.fetched)).or_default() += 1;
        }
        let has_cause = |step: &Step| {
            let own = usize::from(!step.is_read && step.leaves(step.fetched) == step.fetched);
            causes.get(&step.fetched).is_some_and(|&count| count > own)
        };
        let unlikeliness = |step: &Step| match step.fetched {
            None => u8::from(self.fetching(step.leaves(value)).is_none()),
            Some(_) => 2 + u8::from(has_cause(step)),
        };
        open.min_by_key(|(_, step)| (unlikeliness(step), step.end, step.start)).map(|it| it.0)
    }
}

impl Step {
    fn fetch_key(&self, origin: usize) -> Option<FetchKey> {
        Some((self.fetched?, !self.is_read, self.end, self.start, origin))
    }

    fn leaves(&self, before: Option<u64>) -> Option<u64> {
        updated(self.atomic.as_ref()?, before)
    }
}
