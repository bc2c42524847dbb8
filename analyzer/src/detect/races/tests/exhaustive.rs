//! Holds the races found in one run equal to those of a search over all schedules.
//!
//! `PROPTEST_CASES` and `PROPTEST_RNG_SEED` search further.

use super::machine::{Answer, State, schedules};
use super::programs::{At, COMMUNICATORS, How, Patience, Program, RANKS, Step, programs};
use crate::EventId;
use crate::detect::AnalyzedRun;
use crate::detect::races::{Alternative, all_alternatives, unfailed_polls};
use crate::matching::Process;
use crate::store::RunFolder;
use crate::symbols::RawFrame;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{RngSeed, TestRunner};
use racetrace_synthetic::{Script, write_run};
use racetrace_trace::{CollectiveKind, CommId, Form, Operation, Outcome, Quorum, RequestId, SendMode, Status};
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

/// Each rank has this many lines of the source to itself, and each step one.
const LINES: usize = 1000;

/// Writes one rank's calls with the answers of a run.
struct Player<'a> {
    program: &'a Program,
    run: &'a State,
    script: &'a mut Script,
    requests: BTreeMap<At, RequestId>,
    /// The number of its first step.
    delay: usize,
}

impl Player<'_> {
    fn play(&mut self, rank: usize) {
        for (comm, members) in COMMUNICATORS.iter().enumerate().skip(1).filter(|(_, it)| it.contains(&rank)) {
            self.script.join(comm_id(comm), members.iter().map(|&member| member as u32));
        }
        for (place, &step) in self.program.0[rank].iter().enumerate() {
            let at = (rank, place);
            self.script
                .at((rank * LINES + place) as u32)
                .mark(racetrace_trace::Mark::Step((place + self.delay) as u64));
            if let Step::Send { comm, .. } | Step::Receive { comm, .. } | Step::Collective { comm, .. } = step {
                self.script.comm = comm_id(comm);
            }
            match step {
                Step::Send { to, tag, synchronous, blocking, .. } => {
                    let mode = if synchronous { SendMode::Synchronous } else { SendMode::Standard };
                    self.requests.extend((!blocking).then(|| (at, self.script.request())));
                    let form = self.requests.get(&at).map_or(Form::Blocking, |&it| Form::Nonblocking(it));
                    let send = self.script.outgoing(to as u32, tag, mode);
                    self.script.call("MPI_Send", Operation::Send { send, form }, Outcome::Done);
                }
                Step::Receive { from, tag, how, .. } => self.receive(at, from.map(|from| from as u32), tag, how),
                Step::Complete { quorum, patience } => self.complete(at, quorum, patience),
                Step::Cancel => {
                    if let Some((receive, _)) = self.run.cancels.iter().find(|&(_, &cancel)| cancel == at) {
                        self.script.cancel(self.requests[receive]);
                    }
                }
                Step::Collective { kind, root, .. } => {
                    let is_rooted = matches!(kind, CollectiveKind::Broadcast | CollectiveKind::Reduce);
                    self.script.collective("MPI_Collective", kind, is_rooted.then_some(root as u32));
                }
            }
        }
    }

    fn receive(&mut self, at: At, from: Option<u32>, tag: Option<u32>, how: How) {
        let (pattern, found) = (self.script.pattern(from, tag), self.found(at));
        match how {
            How::Blocking => self.script.recv_by(pattern, found.unwrap().0, found.unwrap().1),
            How::Nonblocking => drop(self.requests.insert(at, self.script.irecv(from, tag))),
            How::Probe(Patience::Blocks) => {
                let outcome = Outcome::Message(self.script.envelope(found.unwrap().0, found.unwrap().1));
                self.script.call("MPI_Probe", Operation::Probe { pattern, blocking: true, claim: None }, outcome);
            }
            How::Probe(Patience::Spins) => {
                [None, None, found].into_iter().for_each(|it| self.script.iprobe(from, tag, it))
            }
            How::Probe(Patience::PollsOnce) => self.script.iprobe(from, tag, found),
        }
    }

    fn complete(&mut self, at: At, quorum: Option<Quorum>, patience: Patience) {
        let Some(answer) = self.run.answers.get(&at) else { return };
        let names = match quorum {
            None => ["MPI_Wait", "MPI_Test"],
            Some(Quorum::All) => ["MPI_Waitall", "MPI_Testall"],
            Some(Quorum::Any) => ["MPI_Waitany", "MPI_Testany"],
            Some(Quorum::Some) => ["MPI_Waitsome", "MPI_Testsome"],
        };
        let status = |request: At| match self.found(request) {
            Some((from, tag)) => self.script.message(from, tag),
            None if self.run.cancels.contains_key(&request) => Status::Cancelled,
            None => Status::Done,
        };
        let active = self.program.array(self.run, at);
        let array: Vec<_> = active.iter().map(|request| Some(self.requests[request])).collect();
        let completed: Vec<_> =
            (0..).zip(active).filter(|(_, it)| answer.contains(it)).map(|(index, it)| (index, status(it))).collect();
        let function = names[usize::from(patience != Patience::Blocks)];
        if patience == Patience::Spins {
            self.script.complete(function, &array, &[]);
        }
        self.script.complete(function, &array, &completed);
    }

    /// The sender and tag of the message that a receive or probe got.
    fn found(&self, receive: At) -> Option<(u32, u32)> {
        let &send = self.run.answers.get(&receive)?.first()?;
        let Step::Send { tag, .. } = self.program.step(send) else { unreachable!() };
        Some((send.0 as u32, tag))
    }
}

fn comm_id(comm: usize) -> CommId {
    if comm == 0 { CommId::WORLD } else { CommId(100 + comm as u64) }
}

fn step_of(analyzed: &AnalyzedRun, process: &Process, event: EventId) -> At {
    let RawFrame::Interpreted { line, .. } = analyzed.run.stack(process.stack(event)).frames[0] else { unreachable!() };
    (line as usize / LINES, line as usize % LINES)
}

/// The races' other answers. That a poll could have failed is no race here, but makes it an unfailed poll.
fn found_answers(analyzed: &AnalyzedRun) -> BTreeSet<(At, Answer)> {
    let job = &analyzed.run.jobs[0];
    let mut others = BTreeSet::new();
    for process in job.processes.iter() {
        let races = all_alternatives(
            job,
            analyzed.order(Default::default()),
            process.rank(),
            &process.events().collect::<Vec<_>>(),
        );
        let calls: BTreeSet<_> = analyzed.races[0][process.rank().index()].iter().map(|race| race.call).collect();
        assert_eq!(calls, races.iter().map(|race| race.call).collect());
        for race in races {
            let answer = match race.alternative {
                Alternative::Message { from, send } => vec![step_of(analyzed, &job[from], job[from][send].span.post)],
                Alternative::Request { op, .. } => vec![step_of(analyzed, process, process.span(op).post)],
                Alternative::Nothing => Vec::new(),
                Alternative::Swap(_) | Alternative::Neighbours | Alternative::Places => panic!("{race:?}"),
            };
            others.insert((step_of(analyzed, process, race.call), answer));
        }
    }
    others
        .extend(unfailed_polls(&analyzed.run).iter().map(|it| (step_of(analyzed, &job[it.rank], it.call), Vec::new())));
    others
}

/// The machine's other answers, put as races put them.
fn expected_answers(program: &Program, run: &State) -> BTreeSet<(At, Answer)> {
    let was_found_before = |(rank, place): At| {
        let is_probe = |at: At| matches!(program.step(at), Step::Receive { how: How::Probe(_), .. });
        let answer = |place: usize| run.answers.get(&(rank, place)).filter(|_| is_probe((rank, place)));
        answer(place).is_some() && (0..place).any(|earlier| answer(earlier) == answer(place))
    };
    let as_race = |(at, answer): (At, Answer)| match (program.step(at), &answer[..]) {
        (_, []) if was_found_before(at) => None,
        // A Testall is named by its first request.
        (Step::Complete { quorum: Some(Quorum::All), .. }, &[first, ..]) => Some((at, vec![first])),
        // Requests that could come together could each come alone.
        (_, [_, _, ..]) => None,
        _ => Some((at, answer)),
    };
    program.other_answers(run).into_iter().filter_map(as_race).collect()
}

/// Holds the analysis of a run against the machine, and returns the choices that race.
fn check(program: &Program, run: &State) -> BTreeSet<At> {
    let folder = tempfile::tempdir().unwrap();
    write_run(folder.path(), RANKS as u32, |rank, script| {
        Player { program, run, script, requests: BTreeMap::new(), delay: 0 }.play(rank as usize);
    });
    let analyzed = AnalyzedRun::of(&RunFolder::open(folder.path()).unwrap()).unwrap();
    let order = analyzed.order(Default::default());
    assert!(order.cycles.is_empty(), "{program:?} {run:?}");
    crate::causality::tests::assert_levels(&analyzed.run.jobs[0], order);
    let (found, expected) = (found_answers(&analyzed), expected_answers(program, run));
    let has_racing_cancel = expected.iter().any(|&(at, _)| program.step(at) == Step::Cancel);
    // The outcome of a cancel orders nothing, so races are found that need the cancel to go the other way too.
    let is_right = if has_racing_cancel { found.is_superset(&expected) } else { found == expected };
    assert!(is_right, "missed {:?}, invented {:?}: {program:?} {run:?}", &expected - &found, &found - &expected);
    expected.into_iter().map(|(choice, _)| choice).collect()
}

#[test]
fn one_run_shows_exactly_the_other_answers_that_some_schedule_offers() {
    let config =
        ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1000, failure_persistence: None, ..Default::default() };
    // By kind of choice, how many were safe and how many raced.
    let counts: RefCell<BTreeMap<&str, [usize; 2]>> = RefCell::default();
    proptest!(config, |(program in programs(), schedules in proptest::array::uniform4(schedules()))| {
        let Some(run) = schedules.iter().find_map(|schedule| program.run(schedule)) else { return Ok(()) };
        let racing = check(&program, &run);
        for (&at, answer) in &run.answers {
            let kind = match program.step(at) {
                Step::Receive { .. } if answer.is_empty() => "failed probe",
                Step::Receive { from: None, comm: 0, .. } => "wildcard",
                Step::Receive { from: None, .. } => "wildcard on a part of the world",
                Step::Complete { .. } if answer.is_empty() => "failed test",
                Step::Complete { quorum: Some(Quorum::Any), .. } => "any",
                Step::Complete { quorum: Some(Quorum::Some), .. } => "some",
                Step::Cancel => "cancel",
                Step::Receive { .. } | Step::Complete { .. } | Step::Send { .. } | Step::Collective { .. } => continue,
            };
            counts.borrow_mut().entry(kind).or_default()[usize::from(racing.contains(&at))] += 1;
        }
    });
    let counts = counts.into_inner();
    assert!(counts.len() == 7 && counts.values().flatten().all(|&count| count >= 10), "too tame: {counts:?}");
}

/// Rank 1's last message is held behind its first, whose receive stands behind one that waits for rank 0's reply.
#[test]
fn a_message_is_held_behind_any_number_of_earlier_ones() {
    const BETWEEN: u32 = 6;
    let send = |to, tag| Step::Send { comm: 0, to, tag, synchronous: false, blocking: true };
    let receive = |from, tag, how| Step::Receive { comm: 0, from, tag, how };
    let mut first = vec![receive(None, Some(0), How::Nonblocking)];
    first.extend((0..=BETWEEN).map(|tag| receive(Some(1), Some(tag), How::Nonblocking)));
    first.extend([receive(None, None, How::Blocking), send(3, 0), receive(Some(1), None, How::Blocking)]);
    first.push(Step::Complete { quorum: Some(Quorum::All), patience: Patience::Blocks });
    let replier = vec![receive(Some(0), Some(0), How::Blocking), send(0, 0)];
    let program = Program([first, (0..BETWEEN + 2).map(|tag| send(0, tag)).collect(), vec![send(0, 99)], replier]);
    let mut runner = TestRunner::deterministic();
    let mut runs = (0..).filter_map(|_| program.run(&schedules().new_tree(&mut runner).unwrap().current()));
    let run = runs.find(|run| run.answers[&(0, 0)] == [(3, 1)]).unwrap();
    assert_eq!(check(&program, &run), BTreeSet::from([(0, 0)]));
}

#[test]
fn a_part_whose_edges_fall_anywhere_shows_no_race_or_error_that_the_whole_run_lacks() {
    let config =
        ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 600, failure_persistence: None, ..Default::default() };
    let (races, edges) = (std::cell::Cell::new(0), (proptest::array::uniform4(0..3_usize), 0..3_u64, 3..12_u64));
    proptest!(config, |(program in programs(), schedules in proptest::array::uniform4(schedules()), (delays, first, count) in edges)| {
        let Some(run) = schedules.iter().find_map(|schedule| program.run(schedule)) else { return Ok(()) };
        let folder = tempfile::tempdir().unwrap();
        write_run(folder.path(), RANKS as u32, |rank, script| {
            Player { program: &program, run: &run, script, requests: BTreeMap::new(), delay: delays[rank as usize] }.play(rank as usize);
        });
        let [whole, part] = [None, Some(racetrace_trace::Selection::Steps(first..first + count))].map(|selection| {
            let run = crate::matching::Run::load_selected(&RunFolder::open(folder.path()).unwrap(), selection.as_ref()).unwrap();
            let analyzed = AnalyzedRun::of_segment(run, &Default::default());
            assert!(analyzed.order(Default::default()).cycles.is_empty());
            let ranks = analyzed.run.processes().zip(&analyzed.races[0]);
            let races = ranks.flat_map(|(process, races)| races.iter().map(|it| step_of(&analyzed, process, it.call)).collect::<Vec<_>>());
            let defects = crate::detect::defects::find(&analyzed, &[], &crate::detect::termination::Termination::of(&analyzed.run, &[], &Default::default()), &Default::default());
            (BTreeSet::from_iter(races), BTreeSet::from_iter(defects.iter().map(|it| it.kind)))
        });
        prop_assert!(part.0.is_subset(&whole.0) && part.1.is_subset(&whole.1), "{part:?} {whole:?}: {program:?} {run:?} {delays:?} {first} {count}");
        races.set(races.get() + part.0.len());
    });
    assert!(races.get() > 50, "too tame: {races:?}");
}
