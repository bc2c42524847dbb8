use super::*;
use crate::detect::AnalyzedRun;
use crate::pipeline::{Options, analyze};
use crate::store::RunFolder;
use crate::symbols::Symbols;
use racetrace_synthetic::{Script, write_run};
use racetrace_trace::plan::{Pin, Steps};
use racetrace_trace::{Form, Operation, Rank};
use tempfile::TempDir;

fn written(program: impl Fn(u32, &mut Script)) -> (TempDir, AnalyzedRun) {
    let folder = TempDir::new().unwrap();
    write_run(folder.path(), 3, program);
    let analyzed = AnalyzedRun::of(&RunFolder::open(folder.path()).unwrap()).unwrap();
    (folder, analyzed)
}

fn route(analyzed: &AnalyzedRun, plans: &Path, rank: u32) -> ThreadPlan {
    let trace = TraceName { job: analyzed.run.jobs[0].name.clone(), rank: Rank(rank) };
    Plan::read(&Plan::path(plans, &trace)).unwrap().threads.remove(0)
}

fn pins(steps: Steps) -> Vec<Pin> {
    steps
        .sequence
        .iter()
        .map(|&step| steps.distinct[step as usize].pin.clone())
        .filter(|pin| *pin != Pin::Free)
        .collect()
}

fn from(rank: u32) -> Pin {
    Pin::Sender(Some(racetrace_trace::plan::PinnedMessage { from: Rank(rank), tag: None }))
}

/// Three gathers at lines 10, 20 and 30. The last is nonblocking.
fn gathers(rank: u32, script: &mut Script) {
    for tag in 1..=3 {
        match (rank, tag) {
            (0, 3) => {
                let request = script.at(30).irecv(None, Some(tag));
                let message = script.message(1, tag);
                script.at(31).wait(request, message);
                script.at(32).recv(2, tag);
            }
            (0, _) => [1, 2].into_iter().for_each(|sender| script.at(10 * tag).recv_any(sender, tag)),
            _ => script.at(40).send(0, tag),
        }
        script.at(50).barrier();
    }
}

#[test]
fn a_forcing_scripts_the_past_frees_its_source_and_pins_later_sources_by_site() {
    let (folder, analyzed) = written(gathers);
    let sources = analyze(&[folder.path()], &Options::default(), &|_, _| {}).unwrap().sources;
    let source = sources.iter().find(|source| source.place.line == Some(20)).unwrap();
    let [forcing] = Forcing::candidates(&analyzed, source.kind, source.worst(), 8)[..] else {
        panic!("there is one other answer")
    };
    let (_cut_folder, cut) = written(|_, script| script.cut());
    let mut firm_pins = FirmPins::default();
    for has_firm_pins in [true, false] {
        let plans = TempDir::new().unwrap();
        assert_eq!(
            forcing.plan(&analyzed, source.worst(), &firm_pins, ReplayPolicy::default(), plans.path()).unwrap(),
            has_firm_pins
        );
        let ThreadPlan { script, sites, .. } = route(&analyzed, plans.path(), 0);
        assert_eq!(pins(script), [from(1), from(2), from(2)]);
        let later: Vec<Pin> = sites.into_iter().flat_map(|(_, steps)| pins(steps)).collect();
        assert_eq!(later, Vec::from_iter(has_firm_pins.then(|| from(1))));
        assert!(!firm_pins.accepts(&cut));
    }
    assert!(!forcing.verify(&analyzed, &analyzed.run).unwrap());
}

/// Rank 0 posts a wildcard and a receive from rank 2, and waits for both.
fn wildcard_and_named(rank: u32, script: &mut Script, hangs: bool, second_sends: bool) {
    if rank > 0 {
        (0..u32::from(rank == 1 || second_sends)).for_each(|_| script.send(0, 0));
    } else {
        let requests = [script.at(10).irecv(None, Some(0)), script.at(11).irecv(Some(2), Some(0))].map(Some);
        if !hangs {
            script.complete("MPI_Waitall", &requests, &[(0, script.message(1, 0)), (1, script.message(2, 0))]);
        }
    }
    if hangs {
        script.cut();
    }
}

#[test]
fn an_answer_that_the_program_never_saw_counts_only_if_its_message_was_sent_and_then_replays() {
    let (folder, analyzed) = written(|rank, script| wildcard_and_named(rank, script, false, true));
    let sources = analyze(&[folder.path()], &Options::default(), &|_, _| {}).unwrap().sources;
    let [forcing] = Forcing::candidates(&analyzed, sources[0].kind, sources[0].worst(), 8)[..] else {
        panic!("there is one other answer")
    };
    for (is_sent, replayed_sender) in [(false, 1), (true, 2)] {
        let (_folder, trial) = written(|rank, script| wildcard_and_named(rank, script, true, is_sent));
        assert_eq!(forcing.verify(&analyzed, &trial.run).unwrap(), is_sent);
        let plans = TempDir::new().unwrap();
        plan_whole(&trial.run, ReplayPolicy::default(), plans.path()).unwrap();
        assert_eq!(pins(route(&trial, plans.path(), 0).script), [from(replayed_sender)]);
    }
}

#[test]
fn a_rank_that_has_stopped_polling_is_not_waiting() {
    let (folder, _) = written(|_, script| {
        script.iprobe(None, None, None);
        script.cut();
    });
    let looks = std::iter::successors(Some(Snapshot::default()), |snapshot| Some(snapshot.next(folder.path())));
    assert!(!looks.take(4).last().unwrap().all_wait);
}

#[test]
fn a_receive_that_was_fatal_gets_the_longest_message_left() {
    let (_folder, analyzed) = written(|rank, script| match rank {
        0 => {
            script.hang("MPI_Recv", Operation::Receive { pattern: script.pattern(None, Some(0)), form: Form::Blocking })
        }
        _ => {
            script.bytes = if rank == 1 { 800 } else { 8 };
            script.send(0, 0);
        }
    });
    let plans = TempDir::new().unwrap();
    plan_whole(&analyzed.run, ReplayPolicy::default(), plans.path()).unwrap();
    assert_eq!(pins(route(&analyzed, plans.path(), 0).script), [from(1)]);
}

#[test]
fn a_message_that_passes_an_earlier_wildcard_cannot_happen() {
    // Rank 2's message fits the wildcard. It may pass only if rank 1's can have come first.
    let run = |is_sent_late: bool| {
        written(|rank, script| match rank {
            0 => {
                let request = script.irecv(None, Some(0));
                script.recv(2, 0);
                script.send(1, 9);
                script.wait(request, script.message(1, 0));
            }
            1 if is_sent_late => {
                script.recv(0, 9);
                script.send(0, 0);
            }
            1 => {
                script.send(0, 0);
                script.recv(0, 9);
            }
            _ => script.send(0, 0),
        })
    };
    assert_eq!([false, true].map(|is_sent_late| FirmPins::default().accepts(&run(is_sent_late).1)), [true, false]);
}

#[test]
fn a_departure_names_the_call_that_came_and_the_one_expected() {
    let run = |tag| {
        written(|rank, script| {
            if rank == 1 {
                script.at(tag).send(0, tag)
            }
        })
    };
    let [recording, same, other] = [5, 5, 7].map(run);
    assert_eq!(departure(&recording.1.run, &same.1.run, &Symbols::new()), None);
    let Some(Departure::Call(Rank(1), calls)) = departure(&recording.1.run, &other.1.run, &Symbols::new()) else {
        panic!("rank 1 makes another call")
    };
    for (call, tag) in calls.map(Option::unwrap).into_iter().zip([5, 7]) {
        assert_eq!((&call.function[..], call.place.line, call.answer), ("MPI_Send", Some(tag), None));
        assert!(matches!(call.operation, Operation::Send { send, .. } if send.tag.0 == tag));
    }
}

#[test]
fn a_replay_repeats_its_recording_only_if_it_makes_the_same_calls_and_gets_as_far() {
    let run = |tag, is_cut: bool| {
        written(move |rank, script| match rank {
            0 => script.recv(1, tag),
            1 => script.send(0, tag),
            _ if is_cut => script.cut(),
            _ => {}
        })
    };
    let (whole, cut, other) = (run(5, false), run(5, true), run(7, false));
    let outcome = |recording: &AnalyzedRun, replay: &AnalyzedRun, is_partial| {
        ReplayOutcome::of([&recording.run.folder, &replay.run.folder], is_partial, &Symbols::new()).unwrap()
    };
    assert_eq!(outcome(&whole.1, &whole.1, false), ReplayOutcome::Repeats);
    assert_eq!(outcome(&whole.1, &cut.1, false), ReplayOutcome::Unfinished);
    assert_eq!(outcome(&cut.1, &whole.1, false), ReplayOutcome::GoesFurther);
    assert!(matches!(outcome(&whole.1, &other.1, false), ReplayOutcome::Departs(Some(_))));
    assert_eq!(
        outcome(&whole.1, &other.1, true),
        ReplayOutcome::Partial { has_same_pattern: false, results: Some(None) }
    );
    std::fs::write(whole.0.path().join(Plan::DEPARTURE_FILE), "").unwrap();
    assert_eq!(outcome(&whole.1, &whole.1, false), ReplayOutcome::Departs(None));
}
