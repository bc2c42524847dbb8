//! Holds the races found in one run equal to those of a search over all schedules.

use super::machine::{At, Dice, How, Program, RANKS, State, Step};
use crate::races::{Alternative, all_alternatives};
use crate::synthetic::{Script, write_run};
use crate::{EventId, RunFolder, Study};
use racetrace_trace::{CollectiveKind, Rank};
use std::collections::{BTreeMap, BTreeSet};

/// Step k becomes event k + 1, after MPI_Init.
fn play(program: &Program, run: &State, rank: usize, script: &mut Script) {
    let mut requests = BTreeMap::new();
    let found = |receive: At| match (run.answers[&receive], program.step(run.answers[&receive])) {
        ((sender, _), Step::Send { tag, .. }) => (sender as u32, tag),
        _ => unreachable!(),
    };
    for (place, &step) in program.0[rank].iter().enumerate() {
        let at = (rank, place);
        match step {
            Step::Send { to, tag, synchronous: true } => script.ssend(to as u32, tag),
            Step::Send { to, tag, .. } => script.send(to as u32, tag),
            Step::Receive { from, tag, how } => {
                let from = from.map(|from| from as u32);
                match how {
                    How::Blocking => script.recv_by(script.pattern(from, tag), found(at).0, found(at).1),
                    How::Nonblocking => drop(requests.insert(at, script.irecv(from, tag))),
                    How::Probe => script.iprobe(from, tag, Some(found(at))),
                }
            }
            Step::Wait | Step::Waitany => {
                let Some(&done) = run.answers.get(&at) else {
                    script.call("MPI_Wait", racetrace_trace::Operation::Local, racetrace_trace::Outcome::Done);
                    continue;
                };
                let (active, status) = (program.active(run, at), script.message(found(done).0, found(done).1));
                if step == Step::Wait {
                    script.wait(requests[&done], status);
                } else {
                    let array: Vec<_> = active.iter().map(|request| Some(requests[request])).collect();
                    script.complete(
                        "MPI_Waitany",
                        &array,
                        &[(active.iter().position(|&it| it == done).unwrap() as u32, status)],
                    );
                }
            }
            Step::Collective { kind, root } => {
                let is_rooted = matches!(kind, CollectiveKind::Broadcast | CollectiveKind::Reduce);
                script.collective("MPI_Collective", kind, is_rooted.then_some(root as u32));
            }
        }
    }
}

fn other_answers(study: &Study) -> BTreeSet<(At, At)> {
    let job = &study.run.jobs[0];
    let at = |rank: Rank, event: EventId| (rank.0 as usize, event.index() - 1);
    let mut others = BTreeSet::new();
    for process in &job.processes {
        for race in all_alternatives(job, study.order(0), process.rank(), &process.events().collect::<Vec<_>>()) {
            let answer = match race.alternative {
                Alternative::Message { from, send } => at(from, job[from][send].span.post),
                Alternative::Request { op, .. } => at(process.rank(), process.span(op).post),
                Alternative::Nothing => unreachable!("no poll of these programs fails"),
            };
            others.insert((at(process.rank(), race.call), answer));
        }
    }
    others
}

#[test]
fn one_run_shows_exactly_the_other_answers_that_some_schedule_offers() {
    let seeds = std::env::var("RACETRACE_TEST_SEEDS").map_or(400, |count| count.parse().unwrap());
    let (mut racing, mut safe) = (0, 0);
    for seed in 0..seeds {
        let mut dice = Dice(seed << 32);
        let program = Program::random(&mut dice);
        let Some(run) = (0..4).find_map(|_| program.run(&mut dice)) else { continue };
        let folder = tempfile::tempdir().unwrap();
        write_run(folder.path(), RANKS as u32, |rank, script| play(&program, &run, rank as usize, script));
        let study = Study::of(&RunFolder::open(folder.path()).unwrap()).unwrap();

        let order = study.order(0);
        assert!(
            order.slow_levels(&study.run.jobs[0]).iter().all(|&(node, level)| order.level(node) == level),
            "seed {seed}"
        );

        let expected = program.other_answers(&run);
        assert_eq!(other_answers(&study), expected, "seed {seed}: {program:?} {run:?}");
        let choices: BTreeSet<At> = expected.iter().map(|&(choice, _)| choice).collect();
        let found =
            (0..RANKS).flat_map(|rank| study.races[0][rank].iter().map(move |race| (rank, race.call.index() - 1)));
        assert_eq!(found.collect::<BTreeSet<_>>(), choices, "seed {seed}");

        let wildcards = run.answers.keys().filter(|&&at| matches!(program.step(at), Step::Receive { from: None, .. }));
        safe += wildcards.filter(|at| !choices.contains(at)).count();
        racing += choices.len();
    }
    assert!(racing > 200 && safe > 200, "too tame to prove much: {racing} racing and {safe} safe choices");
}
