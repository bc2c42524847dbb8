//! Holds the predictions equal to a search of all schedules and bufferings of small random programs.

use super::*;
use crate::store::RunFolder;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, TestRunner};
use racetrace_synthetic::write_run;
use racetrace_trace::{CollectiveKind, Form, Operation, Outcome, SendMode, Status};
use rustc_hash::FxHashSet;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use tempfile::TempDir;

const RANKS: usize = 3;

/// A rank and a position in its program.
type At = (usize, usize);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    Send {
        to: usize,
        tag: u32,
        is_synchronous: bool,
        is_blocking: bool,
    },
    Receive {
        from: Option<usize>,
        tag: Option<u32>,
        is_blocking: bool,
    },
    /// For the operation at this position.
    Wait(usize),
    Collective(CollectiveKind, usize),
}

type Program = [Vec<Step>; RANKS];

#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct State {
    /// By rank, how many steps it has entered, and whether it is still in the last.
    entered: [usize; RANKS],
    is_inside: [bool; RANKS],
    /// The sends that MPI does not buffer, and the parts in collectives that wait for all members.
    strict: BTreeSet<At>,
    /// By receive, its send.
    matches: BTreeMap<At, At>,
}

fn programs() -> impl Strategy<Value = Program> {
    let chance = |it| proptest::bool::weighted(it);
    let message = (0..RANKS, 1..RANKS, 0..2_u32, [chance(0.1), chance(0.6), chance(0.5), chance(0.2), chance(0.7)]);
    let message =
        message.prop_map(|(from, ahead, tag, [is_synchronous, sends_blocking, any_source, any_tag, is_blocking])| {
            let to = if ahead == 1 && from != 0 { 0 } else { (from + ahead) % RANKS };
            let receive =
                Step::Receive { from: (!any_source).then_some(from), tag: (!any_tag).then_some(tag), is_blocking };
            vec![(from, Step::Send { to, tag, is_synchronous, is_blocking: sends_blocking }), (to, receive)]
        });
    let kinds =
        prop_oneof![Just(CollectiveKind::Barrier), Just(CollectiveKind::Broadcast), Just(CollectiveKind::Reduce)];
    let collective =
        (kinds, 0..RANKS).prop_map(|(kind, root)| (0..RANKS).map(|it| (it, Step::Collective(kind, root))).collect());
    let places = proptest::collection::vec(proptest::option::weighted(0.25, any::<Index>()), RANKS);
    let rounds = proptest::collection::vec((prop_oneof![6 => message, 1 => collective], places), 2..7);
    (rounds, proptest::collection::vec(any::<Index>(), 8)).prop_map(|(rounds, delays)| {
        let mut program = Program::default();
        for ((rank, step), place) in rounds.into_iter().flat_map(|(steps, places)| steps.into_iter().zip(places)) {
            // Collectives keep their order.
            let place = place.filter(|_| !matches!(step, Step::Collective(..)));
            program[rank].insert(place.map_or(program[rank].len(), |it| it.index(program[rank].len() + 1)), step);
        }
        program.map(|steps| with_waits(steps, &delays))
    })
}

fn with_waits(steps: Vec<Step>, delays: &[Index]) -> Vec<Step> {
    let (mut all, mut active) = (Vec::new(), VecDeque::new());
    for (step, delay) in steps.into_iter().zip(delays.iter().cycle()) {
        if let Step::Send { is_blocking: false, .. } | Step::Receive { is_blocking: false, .. } = step {
            active.push_back(all.len());
        }
        all.push(step);
        all.extend((delay.index(3) == 0).then(|| active.pop_front()).flatten().map(Step::Wait));
    }
    all.into_iter().chain(active.into_iter().map(Step::Wait)).collect()
}

impl State {
    fn posted<'a>(&'a self, program: &'a Program, rank: usize) -> impl Iterator<Item = (At, Step)> + Clone + 'a {
        program[rank][..self.entered[rank]].iter().enumerate().map(move |(place, &step)| ((rank, place), step))
    }

    fn is_complete(&self, program: &Program, at @ (rank, place): At) -> bool {
        match program[rank][place] {
            Step::Send { is_synchronous, .. } => {
                !is_synchronous && !self.strict.contains(&at) || self.matches.values().any(|&send| send == at)
            }
            Step::Receive { .. } => self.matches.contains_key(&at),
            Step::Wait(operation) => self.is_complete(program, (rank, operation)),
            Step::Collective(kind, root) => {
                let count = |rank| self.posted(program, rank).filter(|it| matches!(it.1, Step::Collective(..))).count();
                let needs = |other: usize| match kind {
                    _ if self.strict.contains(&at) => true,
                    CollectiveKind::Broadcast => other == root,
                    CollectiveKind::Reduce => rank == root,
                    _ => true,
                };
                (0..RANKS).all(|other| !needs(other) || count(other) >= count(rank))
            }
        }
    }

    /// With `may_wait`, each send and collective is tried both ways.
    fn successors(&self, program: &Program, may_wait: bool) -> Vec<Self> {
        let mut all = Vec::new();
        for rank in 0..RANKS {
            let (mut next, place) = (self.clone(), self.entered[rank]);
            next.is_inside[rank] = !self.is_inside[rank];
            if self.is_inside[rank] {
                let step = program[rank][place - 1];
                let is_post =
                    matches!(step, Step::Send { is_blocking: false, .. } | Step::Receive { is_blocking: false, .. });
                all.extend((is_post || self.is_complete(program, (rank, place - 1))).then_some(next));
            } else if let Some(step) = program[rank].get(place) {
                next.entered[rank] += 1;
                all.push(next.clone());
                next.strict.insert((rank, place));
                all.extend((may_wait && matches!(step, Step::Send { .. } | Step::Collective(..))).then_some(next));
            }
        }
        // A rank's own steps disable nothing, and can only add to what MPI may do later.
        if let Some(first) = all.first().filter(|_| may_wait).cloned() {
            all.retain(|it| (it.entered, it.is_inside) == (first.entered, first.is_inside));
            return all;
        }
        for (receiver, sender) in (0..RANKS).flat_map(|it| (0..RANKS).map(move |other| (it, other))) {
            let fits = |receive: Step, send: Step| match (receive, send) {
                (Step::Receive { from, tag, .. }, Step::Send { to, tag: sent, .. }) => {
                    to == receiver && from.is_none_or(|it| it == sender) && tag.is_none_or(|it| it == sent)
                }
                _ => false,
            };
            let receives = self.posted(program, receiver).filter(|it| !self.matches.contains_key(&it.0));
            let sends = self.posted(program, sender).filter(|it| !self.matches.values().any(|&send| send == it.0));
            for (receive, step) in receives.clone() {
                let Some((send, sent)) = sends.clone().find(|it| fits(step, it.1)) else { continue };
                if receives.clone().find(|it| fits(it.1, sent)).is_some_and(|first| first.0 == receive) {
                    all.push(self.clone());
                    all.last_mut().unwrap().matches.insert(receive, send);
                }
            }
        }
        all
    }

    fn has_finished(&self, program: &Program) -> bool {
        (0..RANKS).all(|rank| self.entered[rank] == program[rank].len() && !self.is_inside[rank])
    }
}

fn can_deadlock(program: &Program) -> bool {
    let (mut open, mut seen) = (vec![State::default()], FxHashSet::default());
    while let Some(state) = open.pop() {
        let successors = state.successors(program, true);
        if successors.is_empty() && !state.has_finished(program) {
            return true;
        }
        open.extend(successors.into_iter().filter(|next| seen.insert(next.clone())));
    }
    false
}

/// `None` if this schedule does not finish.
fn run(program: &Program, schedule: &[Index]) -> Option<State> {
    let mut state = State::default();
    for choice in schedule.iter().cycle() {
        match state.successors(program, false) {
            none if none.is_empty() => break,
            successors => state = choice.get(&successors).clone(),
        }
    }
    state.has_finished(program).then_some(state)
}

fn recorded(program: &Program, state: &State) -> AnalyzedRun {
    let folder = TempDir::new().unwrap();
    write_run(folder.path(), RANKS as u32, |rank, script| {
        let (rank, mut requests) = (rank as usize, BTreeMap::new());
        let message = |place| {
            let &(from, send) = state.matches.get(&(rank, place))?;
            if let Step::Send { tag, .. } = program[from][send] { Some((from as u32, tag)) } else { None }
        };
        for (place, &step) in program[rank].iter().enumerate() {
            script.at((100 * rank + place) as u32 + 1);
            match step {
                Step::Send { to, tag, is_synchronous, is_blocking } => {
                    let mode = if is_synchronous { SendMode::Synchronous } else { SendMode::Standard };
                    let request = (!is_blocking).then(|| *requests.entry(place).or_insert(script.request()));
                    let (send, form) =
                        (script.outgoing(to as u32, tag, mode), request.map_or(Form::Blocking, Form::Nonblocking));
                    script.call("MPI_Send", Operation::Send { send, form }, Outcome::Done);
                }
                Step::Receive { from, tag, is_blocking: true } => {
                    let (sender, sent) = message(place).unwrap();
                    script.recv_by(script.pattern(from.map(|it| it as u32), tag), sender, sent);
                }
                Step::Receive { from, tag, .. } => {
                    _ = requests.insert(place, script.irecv(from.map(|it| it as u32), tag))
                }
                Step::Wait(it) => {
                    script.wait(requests[&it], message(it).map_or(Status::Done, |it| script.message(it.0, it.1)))
                }
                Step::Collective(CollectiveKind::Barrier, _) => script.barrier(),
                Step::Collective(kind, root) => script.collective("MPI_Rooted", kind, Some(root as u32)),
            }
        }
    });
    AnalyzedRun::of(&RunFolder::open(folder.path()).unwrap()).unwrap()
}

/// These programs never steer by what they receive.
fn predictions(analyzed: &AnalyzedRun) -> Vec<Prediction> {
    let (job, mut progress) = (JobId(0), Progress::new(&analyzed.run.jobs[0], analyzed.run.stacks.len(), &[]));
    let (mut found, has_open_cycles) = cycles::find(&mut progress, &Flexibility::new(analyzed, job));
    let wildcards = || Some(steering::Wildcards::of(analyzed, job));
    found.extend(search::find(progress, &analyzed.races[0], wildcards, has_open_cycles, EXHAUSTIVE_WORK));
    found
}

#[test]
fn a_deadlock_is_predicted_exactly_if_some_schedule_and_buffering_has_one() {
    let config = Config { cases: 1_000, failure_persistence: None, ..Config::default() };
    let rng = proptest::test_runner::TestRng::deterministic_rng(config.rng_algorithm);
    // How many were safe, had a cycle, and needed another match.
    let counts = [const { std::cell::Cell::new(0) }; 3];
    let check = |(program, schedule): (Program, Vec<Index>)| {
        let Some(state) = run(&program, &schedule) else { return Ok(()) };
        let found = predictions(&recorded(&program, &state));
        prop_assert_eq!(!found.is_empty(), can_deadlock(&program), "{:?} {:?}", state.matches, found);
        counts[found.first().map_or(0, |it| 1 + usize::from(!it.deviations.is_empty()))].update(|count| count + 1);
        Ok(())
    };
    let cases = (programs(), proptest::collection::vec(any::<Index>(), 31));
    TestRunner::new_with_rng(config, rng).run(&cases, check).unwrap();
    assert!(counts.iter().all(|count| count.get() >= 20), "{counts:?}");
}
