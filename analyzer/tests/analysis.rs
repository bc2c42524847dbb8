//! Verdicts, sources and hangs on constructed runs.

use racetrace_analyzer::detect::actions::ActionKind;
use racetrace_analyzer::detect::hangs::NearMiss;
use racetrace_analyzer::detect::races::Kind;
use racetrace_analyzer::graph::EventGraph;
use racetrace_analyzer::matching::Run;
use racetrace_analyzer::pipeline::{Analysis, Doubt, Options, Verdict, analyze};
use racetrace_analyzer::store::{Exit, Manifest, RunFolder};
use racetrace_synthetic::{Script, write_manifest, write_run};
use racetrace_trace::{
    CollectiveKind, CommId, Completion, Form, Header, Operation, Outcome, Quorum, Rank, Requests, Status, Tag, ThreadId,
};
use std::fs;
use tempfile::TempDir;

/// `program` takes the number of the run, from 0, and the rank.
fn record(runs: u32, ranks: u32, program: impl Fn(u32, u32, &mut Script)) -> TempDir {
    let folder = TempDir::new().unwrap();
    for run in 0..runs {
        write_run(&folder.path().join(format!("run{run}")), ranks, |rank, script| program(run, rank, script));
    }
    folder
}

fn analysis(folder: &TempDir) -> Analysis {
    analyze(&[folder.path()], &Options::default(), &|_, _| {}).unwrap()
}

fn blamed(analysis: &Analysis) -> Vec<(u32, Kind, bool)> {
    analysis.sources.iter().map(|source| (source.place.line.unwrap(), source.kind, source.is_observed())).collect()
}

fn ring(rank: u32, script: &mut Script, steps: u32) {
    for _ in 0..steps {
        let request = script.at(20).isend((rank + 1) % 3, 7);
        script.at(21).recv((rank + 2) % 3, 7);
        script.at(22).wait(request, racetrace_trace::Status::Done);
    }
}

/// Rank 0 takes a message from each other rank, in an order that depends on the run, and returns the first sender.
fn gather(run: u32, rank: u32, script: &mut Script) -> u32 {
    let first = 1 + run % 2;
    match rank {
        0 => [first, 3 - first].into_iter().for_each(|from| script.at(10).recv_any(from, 0)),
        _ => script.at(11).send(0, 0),
    }
    first
}

#[test]
fn runs_that_differ_only_in_times_and_polls_are_deterministic() {
    let result = analysis(&record(2, 3, |run, rank, script| {
        script.duration.0 = u64::from(run) * 1000;
        (0..run * 5).for_each(|_| script.iprobe(Some(0), Some(99), None));
        ring(rank, script, 3);
    }));
    assert_eq!((result.verdict, result.runs[0].messages), (Verdict::Deterministic, 9));
    assert_eq!(result.distance(0, 1).unwrap().raw, 0.0);
}

#[test]
fn a_race_is_latent_until_runs_answer_it_differently() {
    let result = analysis(&record(2, 3, |_, rank, script| _ = gather(0, rank, script)));
    assert_eq!((result.verdict, blamed(&result)), (Verdict::Latent, vec![(10, Kind::MatchOrder, false)]));
    let result = analysis(&record(2, 3, |run, rank, script| _ = gather(run, rank, script)));
    assert_eq!((result.verdict, blamed(&result)), (Verdict::NonDeterministic, vec![(10, Kind::MatchOrder, true)]));
    let example = &result.sources[0].worst().example;
    assert_eq!((example.rank, example.runs), (Rank(0), [0, 1]));
    for (action, from) in example.actions.iter().zip([Rank(1), Rank(2)]) {
        assert_eq!(action.kind, ActionKind::Matched { from, sent: Some((Tag(0), 8)), is_probe: false });
        assert_eq!(action.place.as_ref().unwrap().to_string(), "app.c:11");
    }
}

#[test]
fn calls_that_follow_from_a_race_are_counted_and_not_blamed() {
    let result = analysis(&record(2, 3, |run, rank, script| {
        let first = gather(run, rank, script);
        script.at(12).collective("MPI_Bcast", CollectiveKind::Broadcast, Some(0));
        script.bytes = first.into();
        ring(rank, script, 5);
    }));
    assert_eq!(blamed(&result), [(10, Kind::MatchOrder, true)]);
    assert_eq!(result.settings[0].downstream.as_ref().map(|it| (it.calls, it.call_stacks)), Some((30, 2)));
}

#[test]
fn a_difference_that_precedes_a_race_is_the_programs_and_comes_first() {
    let result = analysis(&record(2, 3, |run, rank, script| {
        script.bytes = if rank == 1 { 1 + u64::from(run) } else { 8 };
        script.at(3).collective("MPI_Gatherv", CollectiveKind::Gather, Some(0));
        script.bytes = 8;
        gather(run, rank, script);
    }));
    assert_eq!(blamed(&result), [(3, Kind::Program, true), (10, Kind::MatchOrder, true)]);
    assert_eq!(result.sources[0].worst().ranks, [Rank(1)]);
}

#[test]
fn a_call_that_only_one_run_makes_is_blamed_whichever_run_that_is() {
    for extra_in in 0..2 {
        let result = analysis(&record(2, 3, |run, rank, script| {
            match rank {
                0 if run == extra_in => script.at(4).send(1, 0),
                1 if run == extra_in => script.at(5).recv(0, 0),
                _ => {}
            }
            script.at(6).barrier();
        }));
        assert_eq!(blamed(&result), [(4, Kind::Program, true)]);
    }
}

#[test]
fn a_choice_that_makes_no_vertex_is_blamed_for_what_another_rank_does_with_it() {
    let result = analysis(&record(2, 3, |run, rank, script| {
        if rank == 0 {
            let mut array = [1, 2].map(|to| Some(script.at(1).isend(to, 0)));
            for index in [run, 1 - run] {
                script.at(2).complete("MPI_Waitany", &array, &[(index, Status::Done)]);
                array[index as usize] = None;
            }
        } else {
            script.recv(0, 0);
        }
        script.collective("MPI_Bcast", CollectiveKind::Broadcast, Some(0));
        match rank {
            1 => script.at(3).send(2, run),
            2 => script.at(4).recv(1, run),
            _ => {}
        }
    }));
    assert_eq!(blamed(&result), [(2, Kind::CompletionOrder, true)]);
}

#[test]
fn a_wildcard_is_blamed_where_it_was_posted() {
    let result = analysis(&record(2, 3, |run, rank, script| {
        if rank > 0 {
            return script.send(0, 0);
        }
        let array = [8, 9].map(|line| Some(script.at(line).irecv(None, Some(0))));
        script.at(10);
        script.wait(array[1].unwrap(), script.message(2 - run, 0));
        script.at(11);
        script.wait(array[0].unwrap(), script.message(1 + run, 0));
    }));
    assert_eq!(blamed(&result), [(8, Kind::MatchOrder, true)]);
}

#[test]
fn thread_numbers_are_no_difference_but_a_shared_channel_is_a_doubt() {
    let program = |shares: bool| {
        move |run: u32, rank: u32, script: &mut Script| {
            for (thread, job) in (1..).zip([run, 1 - run]) {
                script.thread = ThreadId(thread);
                let tag = if shares { 0 } else { job };
                if rank == 0 { script.send(1, tag) } else { script.recv(0, tag) }
            }
        }
    };
    assert_eq!(analysis(&record(2, 2, program(false))).verdict, Verdict::Deterministic);
    let result = analysis(&record(2, 2, program(true)));
    assert_eq!((result.verdict, &result.settings[0].doubts[..]), (Verdict::Inconclusive, &[Doubt::SharedChannel][..]));
}

#[test]
fn one_run_or_an_unmodelled_call_is_inconclusive() {
    assert_eq!(analysis(&record(1, 3, |_, rank, script| ring(rank, script, 1))).verdict, Verdict::Inconclusive);
    let result = analysis(&record(2, 2, |_, _, script| script.call("MPI_Put", Operation::Unmodelled, Outcome::Done)));
    assert_eq!(result.verdict, Verdict::Inconclusive);
    assert_eq!(result.settings[0].doubts[0], Doubt::Unmodelled([("MPI_Put".to_owned(), 2)].into()));
}

#[test]
fn being_cut_short_is_no_difference_but_parting_before_the_cut_is() {
    for (first, verdict) in [(0, Verdict::Latent), (1, Verdict::NonDeterministic)] {
        let result = analysis(&record(2, 3, |run, rank, script| {
            gather(run * first, rank, script);
            ring(rank, script, 4 - 2 * run);
            if run == 1 {
                script.cut();
            }
        }));
        assert_eq!((result.verdict, result.runs[1].complete), (verdict, false));
        assert_eq!(result.distance(0, 1).unwrap().raw > 0.0, first == 1);
        assert_eq!(
            result.runs[1].divergence.as_ref().map(|divergence| divergence.rank),
            (first == 1).then_some(Rank(0))
        );
    }
}

#[test]
fn a_wildcard_left_pending_by_a_cut_does_not_renumber_later_messages() {
    let result = analysis(&record(2, 2, |run, rank, script| {
        if rank == 1 {
            return (0..2).for_each(|_| script.send(0, 0));
        }
        let pending = script.irecv(None, Some(0));
        script.recv(1, 0);
        if run == 0 { script.wait(pending, script.message(1, 0)) } else { script.cut() }
    }));
    assert_eq!(result.verdict, Verdict::Inconclusive);
}

#[test]
fn damage_at_any_byte_is_neither_a_difference_nor_a_race() {
    let folder = record(3, 3, |_, rank, script| {
        for step in 0..80 {
            let from = 1 + step % 2;
            match rank {
                0 => script.recv_any(from, 0),
                _ if rank == from => script.send(0, 0),
                _ => {}
            }
            script.bytes = step.into();
            script.collective("MPI_Allreduce", CollectiveKind::Allreduce, None);
        }
    });
    let path = folder.path().join("run0/job-1-rank-1.trace");
    let sound = fs::read(&path).unwrap();
    for place in (0..sound.len() - 16).step_by(41) {
        let mut altered = sound.clone();
        altered[place] ^= 0x10;
        for bytes in [&altered[..], &sound[..place]] {
            fs::write(&path, bytes).unwrap();
            let result = analysis(&folder);
            assert_eq!(
                (result.verdict, result.settings.len(), result.runs[0].complete),
                (Verdict::Deterministic, 1, false),
                "at {place}"
            );
            assert!(result.runs[0].faults[0].contains("job-1-rank-1.trace"), "{:?}", result.runs[0].faults);
        }
    }
}

#[test]
fn a_missing_rank_or_a_broken_manifest_leaves_the_other_runs_their_verdict() {
    let folder = record(4, 3, |_, rank, script| ring(rank, script, 2));
    fs::remove_file(folder.path().join("run0/job-1-rank-0.trace")).unwrap();
    fs::write(folder.path().join("run1/manifest.json"), "{").unwrap();
    let result = analysis(&folder);
    assert_eq!((result.verdict, result.settings.len()), (Verdict::Deterministic, 1));
    assert_eq!(result.runs.iter().map(|run| run.complete).collect::<Vec<_>>(), [false, false, true, true]);
    assert!(result.runs[0].faults[0].ends_with("job-1-rank-0.trace is missing"));
    assert!(result.runs[1].faults[0].contains("manifest.json"));
}

#[test]
fn a_rebuilt_program_is_a_new_setting_unless_runs_are_pooled() {
    let folder = TempDir::new().unwrap();
    for (run, build) in [1, 1, 2, 2].into_iter().enumerate() {
        let path = folder.path().join(format!("run{run}"));
        fs::create_dir(&path).unwrap();
        let mut script = Script::create(&path, "1", Header { world_size: 1, build, ..Header::default() });
        (0..build).for_each(|_| script.barrier());
        script.finish();
        write_manifest(&path, &Manifest { exit: Exit::Code(0), ..Manifest::default() });
    }
    let result = analysis(&folder);
    assert_eq!((result.verdict, result.settings.len(), result.distance(1, 2)), (Verdict::Deterministic, 2, None));
    let pooled = analyze(&[folder.path()], &Options { pool: true, ..Options::default() }, &|_, _| {}).unwrap();
    assert_eq!((pooled.verdict, pooled.settings[0].patterns), (Verdict::NonDeterministic, 2));
}

#[test]
fn a_hang_shows_its_cycle_and_the_near_misses() {
    let result = analysis(&record(1, 3, |_, rank, script| {
        if rank == 2 {
            script.join(CommId(5), 0..3);
            script.at(1).send(0, 0);
            return script.cut();
        }
        script.at(2).send(1 - rank, 4);
        let request = script.at(3).irecv(Some(if rank == 0 { 2 } else { 0 }), Some(0));
        if rank == 0 {
            script.at(4);
            return script.hang(
                "MPI_Recv",
                Operation::Receive { pattern: script.pattern(Some(1), Some(6)), form: Form::Blocking },
            );
        }
        let requests = Requests::Listed(vec![Some(request)]);
        script.at(5).hang("MPI_Wait", Operation::Complete { quorum: Quorum::All, blocking: true, requests });
    }));
    let hang = &result.runs[0].hangs[0];
    let blocked: Vec<_> =
        hang.blocked.iter().map(|it| (it.at.stack.own().line.unwrap(), it.waits_for.clone())).collect();
    assert_eq!(blocked, [(4, vec![Rank(1)]), (5, vec![Rank(0)])]);
    assert_eq!((&hang.cycle[..], hang.outside[0].rank), (&[Rank(0), Rank(1)][..], Rank(2)));
    let near_misses = hang
        .unreceived
        .iter()
        .filter_map(|it| it.near_miss.as_ref().map(|(at, what)| (at.stack.own().line.unwrap(), *what)));
    assert_eq!(near_misses.collect::<Vec<_>>(), [(3, NearMiss::Tag), (4, NearMiss::Tag), (3, NearMiss::Communicator)]);
}

#[test]
fn logical_time_follows_the_messages() {
    let folder = record(1, 3, |_, rank, script| _ = gather(0, rank, script));
    let graph = EventGraph::of(&Run::load(&RunFolder::open(&folder.path().join("run0")).unwrap()).unwrap());
    assert_eq!(graph.logical_times(), [0, 2, 3, 4, 0, 1, 2, 0, 1, 2]);
}

#[test]
fn a_poll_loop_on_a_partner_that_the_program_drew_is_not_blamed() {
    let result = analysis(&record(2, 3, |run, rank, script| {
        if rank > 0 {
            return script.send(0, 0);
        }
        for from in [1 + run, 2 - run] {
            let request = script.at(3).irecv(Some(from), Some(0));
            script.at(4).test(request, None);
            script.test(request, Some(script.message(from, 0)));
        }
    }));
    assert_eq!(blamed(&result), [(3, Kind::Program, true)]);
}

#[test]
fn a_wildcard_that_is_still_pending_does_not_excuse_a_send() {
    let result = analysis(&record(2, 3, |run, rank, script| {
        if rank > 0 {
            script.send(0, 0);
            return script.recv(0, run);
        }
        let request = script.at(3).irecv(None, Some(0));
        (1..3).for_each(|to| script.at(4).send(to, run));
        script.wait(request, script.message(1 + run, 0));
        script.at(5).recv(2 - run, 0);
    }));
    assert_eq!(blamed(&result), [(4, Kind::Program, true), (3, Kind::MatchOrder, true)]);
}

#[test]
fn a_thread_that_starts_after_a_race_is_downstream_of_it() {
    let result = analysis(&record(2, 3, |run, rank, script| {
        script.bytes = 8;
        let first = gather(run, rank, script);
        script.bytes = first.into();
        match rank {
            0 => {
                script.thread = ThreadId(1);
                script.at(12).send(1, 5);
            }
            1 => script.at(13).recv(0, 5),
            _ => {}
        }
    }));
    assert_eq!(blamed(&result), [(10, Kind::MatchOrder, true)]);
}

#[test]
fn a_poll_that_never_failed_is_a_gap() {
    let result = analysis(&record(2, 2, |_, rank, script| {
        if rank == 1 {
            return script.send(0, 0);
        }
        script.at(7).iprobe(Some(1), Some(0), Some((1, 0)));
        script.at(8).recv(1, 0);
    }));
    assert_eq!(result.verdict, Verdict::Inconclusive);
    assert!(matches!(&result.settings[0].doubts[0], Doubt::UntriedPolls { places, .. } if places[0].line == Some(7)));
}

#[test]
fn each_distance_belongs_to_its_own_pair_of_runs() {
    let folder = record(4, 3, |run, rank, script| ring(rank, script, 1 + run * run));
    let result = analysis(&folder);
    let graph = |run: usize| {
        let run = Run::load(&RunFolder::open(&result.runs[run].path).unwrap()).unwrap();
        EventGraph::of(&run).labelled(Default::default())
    };
    for (a, b) in [(0, 1), (0, 3), (1, 2), (2, 3)] {
        assert_eq!(result.distance(a, b), Some(Options::default().kernel.distances(&[&graph(a), &graph(b)])[0][1]));
    }
}

fn cancel_and_free(script: &mut Script) {
    let request = script.irecv(Some(1), Some(5));
    script.call("MPI_Cancel", Operation::Cancel { request }, Outcome::Done);
    script.call("MPI_Request_free", Operation::Free { request }, Outcome::Done);
}

#[test]
fn a_receive_that_is_cancelled_and_freed_hides_no_later_race() {
    let result = analysis(&record(2, 3, |_, rank, script| {
        if rank == 0 {
            cancel_and_free(script);
            script.recv(1, 5);
        } else if rank == 1 {
            script.send(0, 5);
        }
        gather(0, rank, script);
    }));
    assert_eq!((result.verdict, blamed(&result)), (Verdict::Latent, vec![(10, Kind::MatchOrder, false)]));
}

#[test]
fn a_receive_that_is_cancelled_and_freed_raises_a_doubt_only_if_a_message_fits_it() {
    for (tag, verdict) in [(5, Verdict::Inconclusive), (6, Verdict::Deterministic)] {
        let result = analysis(&record(2, 2, |_, rank, script| {
            if rank == 1 {
                return script.send(0, tag);
            }
            cancel_and_free(script);
            script.recv(1, tag);
        }));
        assert_eq!(result.verdict, verdict);
    }
}

#[test]
fn runs_of_several_folders_are_compared_once_each_and_go_by_their_paths() {
    let folders = [0, 1].map(|answer| record(1, 3, |_, rank, script| _ = gather(answer, rank, script)));
    let paths = [folders[0].path().to_owned(), folders[1].path().join("run0"), folders[0].path().join("run0")];
    let result = analyze(&paths, &Options::default(), &|_, _| {}).unwrap();
    let names: Vec<_> = result.runs.iter().map(|run| run.name.as_str()).collect();
    assert_eq!(names, [&paths[2], &paths[1]].map(|path| path.to_str().unwrap()));
    assert_eq!(blamed(&result), [(10, Kind::MatchOrder, true)]);
}

#[test]
fn a_newer_manifest_and_damaged_findings_are_refused_by_name() {
    for (file, text, remedy) in [
        ("run0/manifest.json", r#"{"format": 3, "exit": "a later kind"}"#, "upgrade racetrace"),
        ("effects.json", r#"{"format": 3}"#, "upgrade racetrace"),
        ("effects.json", r#"{"format": 1, "sour"#, "move the file away"),
    ] {
        let folder = record(1, 3, |_, rank, script| ring(rank, script, 1));
        fs::write(folder.path().join(file), text).unwrap();
        let error = analyze(&[folder.path()], &Options::default(), &|_, _| {}).err().unwrap().to_string();
        assert!(error.contains(file) && error.contains(remedy), "{error}");
    }
}

#[test]
fn a_cancel_that_was_seen_to_come_too_late_keeps_its_message_when_the_request_is_freed() {
    let result = analysis(&record(1, 2, |_, rank, script| {
        if rank == 1 {
            return script.send(0, 5);
        }
        let request = script.irecv(Some(1), Some(5));
        script.call("MPI_Cancel", Operation::Cancel { request }, Outcome::Done);
        let peek = Operation::Peek { quorum: Quorum::All, requests: Requests::Listed(vec![Some(request)]) };
        let told = Completion { index: 0, request, status: script.message(1, 5) };
        script.call("MPI_Request_get_status", peek, Outcome::Completed(vec![told]));
        script.call("MPI_Request_free", Operation::Free { request }, Outcome::Done);
    }));
    assert_eq!((result.runs[0].messages, result.runs[0].unmatched_sends), (1, 0));
}
