//! Holds what one run shows of a window against a search over all schedules.
//!
//! `PROPTEST_CASES` and `PROPTEST_RNG_SEED` search further.

mod machine;
mod programs;

use crate::detect::AnalyzedRun;
use crate::detect::races::Kind;
use crate::matching::RankCall;
use crate::store::RunFolder;
use crate::symbols::RawFrame;
use machine::Move;
use programs::{At, Program, RANKS, Step, Use, programs};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use racetrace_synthetic::{Script, write_run};
use racetrace_trace::{Nanos, Note, Rank, Synchronisation};
use std::cell::RefCell;
use std::collections::BTreeMap;

/// Each rank has this many lines of the source to itself, and each step one.
const LINES: usize = 100;

/// Writes one rank's calls, each of which returns at the time of its move.
fn play(program: &Program, moves: &[Move], rank: usize, script: &mut Script) {
    let time = |next: Move| moves.iter().position(|&it| it == next).unwrap();
    let fetched = |at: At| {
        let before = moves[..time(Move::Happen(at))]
            .iter()
            .filter_map(|it| if let &Move::Happen(it) = it { program.access(it) } else { None });
        before.filter(|it| it.1 == program.access(at).unwrap().1).fold(0, |value, (how, _)| match how {
            Use::Put => 100,
            Use::Get => value,
            Use::Add | Use::FetchAndAdd => value + 1,
        })
    };
    let (mut results, name) = (Vec::new(), |rank: usize| Rank(rank as u32));
    script.create_window(RANKS as u32);
    for (place, step) in program.steps[rank].iter().enumerate() {
        script.at((rank * LINES + place) as u32).clock.0 += 1;
        script.duration = Nanos(1000 * (time(Move::Return((rank, place))) as u64 + 1) - script.clock.0);
        match *step {
            Step::Access { how: Use::Put, target, cell, .. } => script.put(target as u32, cell),
            Step::Access { how: Use::Get, target, cell, .. } => script.get(target as u32, cell),
            Step::Access { how, target, cell, .. } => {
                let access = script.increment(target as u32, cell, how == Use::FetchAndAdd);
                results
                    .extend((how == Use::FetchAndAdd).then(|| Note::Fetched { access, bits: fetched((rank, place)) }));
            }
            Step::Meet { is_fence: true, .. } => script.fence(),
            Step::Meet { .. } => script.barrier(),
            Step::Send(to) => script.send(to as u32, 0),
            Step::Receive((from, _)) => script.recv(from as u32, 0),
            Step::Lock { target, is_exclusive } => {
                script.synchronise(Synchronisation::Lock { target: Some(name(target)), is_exclusive })
            }
            Step::Flush(target) => {
                script.synchronise(Synchronisation::Flush { target: Some(name(target)), is_local: false })
            }
            Step::Unlock(target) => script.synchronise(Synchronisation::Unlock(Some(name(target)))),
            Step::Post(ref origins) => {
                script.synchronise(Synchronisation::Post(origins.iter().copied().map(name).collect()))
            }
            Step::Start(target) => script.synchronise(Synchronisation::Start([name(target)].into_iter().collect())),
            Step::Complete => script.synchronise(Synchronisation::Complete),
            Step::Wait(_) => script.synchronise(Synchronisation::Wait { blocking: true }),
        }
        if matches!(step, Step::Meet { is_fence: true, .. } | Step::Flush(_) | Step::Unlock(_) | Step::Complete) {
            results.drain(..).for_each(|note| script.note(note));
        }
    }
}

/// Holds the analysis of a run against the machine, and tells what the program is.
fn check(program: &Program, moves: &[Move]) -> &'static str {
    let folder = tempfile::tempdir().unwrap();
    write_run(folder.path(), RANKS as u32, |rank, script| play(program, moves, rank as usize, script));
    let analyzed = AnalyzedRun::of(&RunFolder::open(folder.path()).unwrap()).unwrap();
    let (job, all) = (&analyzed.run.jobs[0], program.behaviour());
    assert!(analyzed.order(Default::default()).cycles.is_empty(), "{program:?} {moves:?}");
    let step_of = |(rank, call): RankCall| {
        let RawFrame::Interpreted { line, .. } = analyzed.run.stack(job[rank].stack(call)).frames[0] else {
            unreachable!()
        };
        (line as usize / LINES, line as usize % LINES)
    };
    let findings = &analyzed.window_findings[0];
    for race in &findings.races {
        let mut pair = race.touches.map(|touch| step_of((touch.rank, touch.post(&job.processes))));
        pair.sort_unstable();
        assert!(all.races.contains(&pair), "invented {pair:?}: {program:?} {moves:?}");
    }
    let has_error = !(findings.races.is_empty() && findings.doubtful.is_empty());
    let has_choice = analyzed.races[0].iter().flatten().any(|race| race.kind == Kind::AccessOrder);
    let varies = all.orders.iter().any(|&[a, b]| all.orders.contains(&[b, a]));
    // A race that needs another winner of a lock or an atomic shows only as that choice.
    assert!(has_error || has_choice || all.races.is_empty(), "missed {:?}: {program:?} {moves:?}", all.races);
    assert_eq!(has_error || has_choice, varies, "{:?}: {program:?} {moves:?}", analyzed.races);
    match () {
        () if has_error => "error",
        () if has_choice => "choice",
        () if all.orders.is_empty() => "apart",
        () => "ordered",
    }
}

#[test]
fn one_run_shows_whether_any_schedule_lets_conflicting_accesses_change_places() {
    let config =
        ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1000, failure_persistence: None, ..Default::default() };
    let counts: RefCell<BTreeMap<_, usize>> = RefCell::default();
    proptest!(config, |(program in programs(), schedule in prop::collection::vec(0..60_usize, 40))| {
        if let Some(moves) = program.run(&schedule) {
            *counts.borrow_mut().entry((program.style, check(&program, &moves))).or_default() += 1;
        }
    });
    let counts = counts.into_inner();
    assert!(counts.len() == 12 && counts.values().all(|&count| count >= 3), "too tame: {counts:?}");
}
