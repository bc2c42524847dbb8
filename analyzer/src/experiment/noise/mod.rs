//! Learns from earlier runs which sends to delay, so that the next run answers a race otherwise.
//! `docs/noise.md` gives the rules.

mod aims;
#[cfg(test)]
mod tests;

use crate::EventId;
use crate::detect::AnalyzedRun;
use crate::detect::races::{self, Race};
use crate::digest::Digest;
use crate::matching::{Channel, Job, Process};
use crate::symbols::Stack;
use aims::{Aimer, answered_by, message_name};
use itertools::Itertools;
use racetrace_trace::{JobId, Rank};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::time::Duration;

const LONGEST_HOLD: Duration = Duration::from_secs(10);
/// They travel in one environment variable.
const MOST_HOLDS: usize = 1024;
/// How much of a run is searched: so many ranks of a job, calls of a rank, and other answers of those calls.
const RANKS_SEARCHED: usize = 8;
const CALLS_SEARCHED: usize = 32;
const ANSWERS_SEARCHED: usize = 128;
/// One run in so many has random delays even when there are aims: they find races that no run has had.
const RANDOM_EVERY: u64 = 5;

/// A delay before one send.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hold {
    pub from: Rank,
    pub channel: Channel,
    /// How many messages go before it on the channel.
    pub ordinal: u32,
    pub delay: Duration,
}

/// What the runs of one setting have shown.
pub struct Planner {
    seed: u64,
    /// How many runs it has learnt from. Each has other parts of it searched.
    lessons: u64,
    /// By the name of the choice.
    aims: BTreeMap<u64, Vec<NoiseTarget>>,
}

/// Another answer for a choice, and how to bring it about.
struct NoiseTarget {
    /// The name of the rival message; `None` for a poll that is to fail.
    rival: Option<u64>,
    holds: Vec<Hold>,
    suspicion: u8,
    tries: u32,
    /// Whether a run has given this answer.
    was_seen: bool,
}

impl Planner {
    pub fn new(seed: u64) -> Self {
        Self { seed, lessons: 0, aims: BTreeMap::new() }
    }

    /// `held` are the ranks that were delayed on purpose in this run.
    pub fn learn(&mut self, analyzed: &AnalyzedRun, held: &[Rank]) {
        self.lessons += 1;
        let digests: Vec<u64> = analyzed.run.stacks.iter().map(Stack::digest).collect();
        for (number, job) in JobId::all().zip(&analyzed.run.jobs) {
            let races = &analyzed.races[number.index()];
            let racing = job.processes.iter().filter(|it| !races[it.rank().index()].is_empty());
            for (place, process) in racing.sorted_by_key(|process| self.lot(process.rank().0.into())).enumerate() {
                let races = &races[process.rank().index()];
                let names = choice_names(process, races, &digests);
                if place < RANKS_SEARCHED {
                    self.search(analyzed, number, process, &names, held);
                }
                races.iter().for_each(|race| self.note_answer(job, process, race, names[&race.call]));
            }
        }
    }

    /// The holds of the setting's noisy run with this number, from 1; none if it is to have random delays.
    pub fn plan(&mut self, run: u64) -> Vec<Hold> {
        if run.is_multiple_of(RANDOM_EVERY) {
            return Vec::new();
        }
        let seed = Digest(self.seed).with(run);
        // The lowest of exponential lots over weights is a draw in proportion to the weights.
        let lot = |choice: u64, aim: &NoiseTarget| {
            let uniform = (seed.with(choice).with(aim.rival.unwrap_or(0)).0 >> 11) as f64 / (1_u64 << 53) as f64;
            -(1.0 - uniform).ln() / aim.weight()
        };
        let aims =
            self.aims.iter_mut().flat_map(|(&choice, aims)| aims.iter_mut().map(move |aim| (lot(choice, aim), aim)));
        let Some((_, aim)) = aims.min_by(|a, b| a.0.total_cmp(&b.0)) else { return Vec::new() };
        aim.tries += 1;
        aim.holds.clone()
    }

    fn search(&mut self, analyzed: &AnalyzedRun, number: JobId, process: &Process, names: &ChoiceNames, held: &[Rank]) {
        let (job, order) = (&analyzed.run[number], analyzed.order(number));
        let calls = self.sample(process, &analyzed.races[number.index()][process.rank().index()], names);
        let mut races = races::all_alternatives(job, order, process.rank(), &calls);
        let mut aimer = Aimer::new(job, order);
        races.sort_by_cached_key(|race| {
            let name = names[&race.call] ^ aimer.rival(process, race).map_or(0, message_name);
            (u8::MAX - race.contrast.weight(), self.lot(name))
        });
        for race in races.iter().take(ANSWERS_SEARCHED) {
            let rival = aimer.rival(process, race);
            // A rival that we made late says nothing of how late it usually is.
            if rival.is_some_and(|(sender, _)| held.contains(&sender.rank())) {
                continue;
            }
            let (aims, rival) = (self.aims.entry(names[&race.call]).or_default(), rival.map(message_name));
            if aims.iter().all(|aim| aim.rival != rival)
                && let Some(holds) = aimer.holds(process, race)
            {
                aims.push(NoiseTarget { rival, holds, suspicion: race.contrast.weight(), tries: 0, was_seen: false });
            }
        }
    }

    /// Sorted. Each call stack gets its turn, with its most suspicious race first.
    fn sample(&self, process: &Process, races: &[Race], names: &ChoiceNames) -> Vec<EventId> {
        let merit = |race: &&Race| (u8::MAX - race.contrast.weight(), self.lot(names[&race.call]));
        let mut turns = FxHashMap::default();
        let turn =
            |race: &Race| (*turns.entry(process.stack(race.call)).and_modify(|n| *n += 1).or_insert(0), race.call);
        let by_turn = races.iter().sorted_by_cached_key(merit).map(turn).sorted_by_key(|&(turn, _)| turn);
        by_turn.take(CALLS_SEARCHED).map(|(_, call)| call).sorted_unstable().dedup().collect()
    }

    fn note_answer(&mut self, job: &Job, process: &Process, race: &Race, choice: u64) {
        let Some(aims) = self.aims.get_mut(&choice) else { return };
        for sent in answered_by(process, race).into_iter().filter_map(|receive| job.matched_send(process, receive)) {
            aims.iter_mut().filter(|aim| aim.rival == Some(message_name(sent))).for_each(|aim| aim.was_seen = true);
        }
    }

    fn lot(&self, name: u64) -> u64 {
        Digest(self.seed).with(self.lessons).with(name).0
    }
}

impl NoiseTarget {
    /// An answer is worth more the more its rival is unlike the winner, and the further it is behind
    /// how many others: close races come out both ways without help.
    fn weight(&self) -> f64 {
        let milliseconds = self.holds.iter().map(|hold| hold.delay.as_millis().min(100) as f64).sum::<f64>();
        let staleness = f64::from(1 + self.tries + 3 * u32::from(self.was_seen));
        f64::from(1 + self.suspicion) * milliseconds / staleness.powi(3)
    }
}

type ChoiceNames = FxHashMap<EventId, u64>;

/// Names each racing call alike in every run: by its rank, its call stack and its turn there.
fn choice_names(process: &Process, races: &[Race], digests: &[u64]) -> ChoiceNames {
    let (mut turns, mut names) = (vec![0_u32; digests.len()], ChoiceNames::default());
    let mut racing = races.iter().map(|race| race.call).peekable();
    for event in process.events() {
        let stack = process.stack(event).index();
        while racing.next_if_eq(&event).is_some() {
            names.insert(event, Digest(digests[stack]).with(process.rank().0).with(turns[stack]).0);
        }
        turns[stack] += u32::from(!process.has_failed(event));
    }
    names
}
