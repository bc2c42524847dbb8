//! The rules of choices among requests, of cancels, of suspicious rivals and of damage, by example.

use crate::detect::AnalyzedRun;
use crate::detect::races::{Contrast, Kind};
use crate::store::RunFolder;
use crate::symbols::RawFrame;
use racetrace_synthetic::{Script, write_run};
use racetrace_trace::{Collective, CollectiveKind, Completion, Form, Operation, Outcome, Quorum, Requests, Status};
use std::path::Path;

fn races_in(folder: &Path) -> Vec<(u32, Kind, Contrast)> {
    let analyzed = AnalyzedRun::of(&RunFolder::open(folder).unwrap()).unwrap();
    let process = &analyzed.run.jobs[0].processes[0];
    let line = |call| match analyzed.run.stack(process.stack(call)).frames[0] {
        RawFrame::Interpreted { line, .. } => line,
        RawFrame::Native { .. } => unreachable!(),
    };
    analyzed.races[0][0].iter().map(|race| (line(race.call), race.kind, race.contrast)).collect()
}

/// The races of rank 0, which runs `first` while ranks 1 and 2 run `others`.
fn races(first: impl Fn(&mut Script), others: impl Fn(u32, &mut Script)) -> Vec<(u32, Kind, Contrast)> {
    let folder = tempfile::tempdir().unwrap();
    write_run(folder.path(), 3, |rank, script| if rank == 0 { first(script) } else { others(rank, script) });
    races_in(folder.path())
}

pub(super) fn lines(first: impl Fn(&mut Script), others: impl Fn(u32, &mut Script)) -> Vec<u32> {
    races(first, others).into_iter().map(|(line, ..)| line).collect()
}

pub(super) fn each_sends(_: u32, script: &mut Script) {
    script.send(0, 0);
}

/// Rank 1 sends only when asked; rank 2 at once.
pub(super) fn one_replies(rank: u32, script: &mut Script) {
    if rank == 1 {
        script.recv(0, 9);
    }
    script.send(0, 0);
}

#[test]
fn waitany_among_sends_races_until_one_is_left() {
    let first = |script: &mut Script| {
        let array = [1, 2].map(|to| Some(script.isend(to, 0)));
        script.at(7).complete("MPI_Waitany", &array, &[(0, Status::Done)]);
        script.complete("MPI_Waitany", &[None, array[1]], &[(1, Status::Done)]);
    };
    assert_eq!(lines(first, |_, script| script.recv(0, 0)), [7]);
}

#[test]
fn a_request_that_could_not_be_ready_is_asked_about_again_once_it_can() {
    let first = |script: &mut Script| {
        let ids = [(2, 0), (2, 1), (1, 0)].map(|(from, tag)| script.irecv(Some(from), Some(tag)));
        let mut waitany = |requests, index: u32, from, tag, reply: Option<u32>| {
            let request = ids[index as usize];
            let outcome = Outcome::Completed(vec![Completion { index, request, status: script.message(from, tag) }]);
            let operation = Operation::Complete { quorum: Quorum::Any, blocking: true, requests };
            script.at(7).call("MPI_Waitany", operation, outcome);
            reply.into_iter().for_each(|to| script.at(8).send(to, 9));
        };
        waitany(Requests::Listed(ids.map(Some).to_vec()), 0, 2, 0, Some(2));
        waitany(Requests::Edited(vec![(0, None)]), 1, 2, 1, None);
        waitany(Requests::Edited(vec![(1, None)]), 2, 1, 0, None);
    };
    for (waits_for_reply, expected) in [(true, vec![7]), (false, vec![7, 7])] {
        let others = |rank, script: &mut Script| match rank {
            1 => {
                script.recv(2, 0);
                script.send(0, 0);
            }
            _ => {
                script.send(0, 0);
                (!waits_for_reply).then(|| script.send(1, 0));
                script.recv(0, 9);
                waits_for_reply.then(|| script.send(1, 0));
                script.send(0, 1);
            }
        };
        assert_eq!(lines(first, others), expected);
    }
}

#[test]
fn asking_for_the_first_of_two_sends_and_waiting_for_the_other_elsewhere_races() {
    let first = |script: &mut Script| {
        let requests = [1, 2].map(|to| script.isend(to, 0));
        script.at(7).complete("MPI_Waitany", &requests.map(Some), &[(0, Status::Done)]);
        script.at(8).wait(requests[1], Status::Done);
        script.send(1, 1);
    };
    assert_eq!(lines(first, |_, script| script.recv(0, 0)), [7]);
}

#[test]
fn waitsome_races_even_when_all_arrive_together() {
    let first = |script: &mut Script| {
        let array = [1, 2].map(|from| Some(script.irecv(Some(from), Some(0))));
        script.at(3);
        script.complete("MPI_Waitsome", &array, &[(0, script.message(1, 0)), (1, script.message(2, 0))]);
    };
    assert_eq!(lines(first, each_sends), [3]);
}

#[test]
fn a_cancel_races_only_if_a_message_may_come_on_either_side_of_it() {
    let cancel = |script: &mut Script, line, from, status| {
        let request = script.irecv(Some(from), Some(0));
        script.at(line).cancel(request);
        script.wait(request, status);
    };
    let first = |script: &mut Script| {
        cancel(script, 1, 1, Status::Cancelled);
        cancel(script, 2, 2, Status::Cancelled);
        script.send(1, 9);
        cancel(script, 3, 2, script.message(2, 0));
        script.recv(1, 0);
    };
    assert_eq!(lines(first, one_replies), [2, 3]);
}

#[test]
fn a_rival_of_the_next_round_is_flagged_and_one_of_the_same_round_is_not() {
    let first = |script: &mut Script| {
        for _ in 0..2 {
            (1..3).for_each(|to| script.at(1).send(to, 5));
            (1..3).for_each(|from| script.at(2).recv_any(from, 0));
        }
    };
    let others = |_, script: &mut Script| {
        (0..2).for_each(|_| script.send(0, 0));
        (0..2).for_each(|_| script.recv(0, 5));
    };
    let rounds: Vec<bool> = races(first, others).iter().map(|(.., contrast)| contrast.round).collect();
    assert_eq!(rounds, [false, true, false]);
}

fn has_another_round(first: impl Fn(&mut Script), others: impl Fn(u32, &mut Script)) -> bool {
    let races = races(first, others);
    assert!(!races.is_empty());
    races.iter().any(|(.., contrast)| contrast.round)
}

#[test]
fn a_collective_makes_rounds_only_if_it_lies_between_the_two_sends() {
    let first = |script: &mut Script| {
        let early = script.irecv(None, Some(0));
        script.collective("MPI_Reduce", CollectiveKind::Reduce, Some(0));
        script.recv_any(2, 0);
        script.wait(early, script.message(1, 0));
    };
    for sends_early in [false, true] {
        let others = |rank, script: &mut Script| {
            (sends_early && rank == 1).then(|| script.send(0, 0));
            script.collective("MPI_Reduce", CollectiveKind::Reduce, Some(0));
            (!sends_early || rank == 2).then(|| script.send(0, 0));
        };
        assert_eq!(has_another_round(first, others), sends_early);
    }
}

#[test]
fn a_probe_that_fails_before_a_barrier_ends_could_find_a_message_sent_after_it() {
    let consensus = |script: &mut Script, meanwhile: &dyn Fn(&mut Script)| {
        let (request, comm) = (script.request(), script.comm);
        let collective = Collective { kind: CollectiveKind::Barrier, comm, root: None, bytes: 0, hears_only: None };
        script.call(
            "MPI_Ibarrier",
            Operation::Collective { collective, form: Form::Nonblocking(request) },
            Outcome::Done,
        );
        meanwhile(script);
        script.test(request, Some(Status::Done));
    };
    let first = |script: &mut Script| {
        consensus(script, &|script| script.iprobe(None, Some(0), None));
        (1..3).for_each(|from| script.recv(from, 0));
    };
    let others = |_, script: &mut Script| {
        consensus(script, &|_| {});
        script.send(0, 0);
    };
    assert!(has_another_round(first, others));
}

#[test]
fn a_task_farm_and_a_stream_of_results_have_no_rounds() {
    let farm = |script: &mut Script| {
        for (from, has_more) in [(1, true), (1, false), (2, true), (2, false)] {
            script.recv_any(from, 0);
            has_more.then(|| script.send(from, 5));
        }
    };
    let worker = |_, script: &mut Script| {
        script.send(0, 0);
        script.recv(0, 5);
        script.send(0, 0);
    };
    assert!(!has_another_round(farm, worker));
    let stream = |script: &mut Script| [1, 1, 2, 2].into_iter().for_each(|from| script.recv_any(from, 0));
    assert!(!has_another_round(stream, |_, script| (0..2).for_each(|_| script.send(0, 0))));
}

#[test]
fn a_farm_whose_workers_ask_from_two_lines_has_no_rounds() {
    let farm = |script: &mut Script| {
        for (from, line) in [(1, 1), (1, 1), (2, 2), (1, 2)] {
            script.at(line).recv_any(from, 0);
            script.send(from, 5);
        }
    };
    let worker = |rank, script: &mut Script| {
        for &line in if rank == 1 { &[3, 4, 4][..] } else { &[3] } {
            script.at(line).send(0, 0);
            script.recv(0, 5);
        }
    };
    assert!(!has_another_round(farm, worker));
}

#[test]
fn a_probe_that_sizes_a_wildcards_buffer_overflows_it_even_if_the_longer_message_came_first() {
    let first = |script: &mut Script| {
        for from in [2, 1] {
            script.at(1).iprobe(None, Some(0), Some((from, 0)));
            (script.bytes, script.data.capacity) = (from.into(), Some(from.into()));
            script.at(2).recv_any(from, 0);
        }
    };
    let others = |rank: u32, script: &mut Script| {
        script.bytes = rank.into();
        script.send(0, 0);
    };
    assert!(races(first, others).iter().any(|&(line, _, contrast)| line == 1 && contrast.overflows));
}

#[test]
fn a_rival_that_is_too_long_for_the_buffer_and_a_wildcard_after_a_probe_are_noticed() {
    for (room, has_probe) in [(1, true), (2, false)] {
        let first = |script: &mut Script| {
            has_probe.then(|| script.iprobe(None, Some(0), Some((1, 0))));
            (script.bytes, script.data.capacity) = (1, Some(room));
            script.recv_any(1, 0);
            (script.bytes, script.data.capacity) = (2, Some(2));
            script.recv_any(2, 0);
        };
        let others = |rank: u32, script: &mut Script| {
            script.bytes = rank.into();
            script.send(0, 0);
        };
        let (.., contrast) = races(first, others).pop().unwrap();
        assert_eq!((contrast.overflows, contrast.ignores_probe), (room == 1, has_probe));
    }
}

#[test]
fn rivals_are_compared_by_tag_size_and_sending_line() {
    let first = |script: &mut Script| (1..3).for_each(|from| script.recv_by(script.pattern(None, None), from, from));
    let others = |rank: u32, script: &mut Script| {
        script.bytes = rank.into();
        script.at(rank).send(0, rank);
    };
    assert_eq!(
        races(first, others),
        [(0, Kind::MatchOrder, Contrast { tag: true, size: true, line: true, ..Contrast::default() })]
    );
}

#[test]
fn a_missing_rank_that_ordered_two_messages_makes_no_race() {
    let folder = tempfile::tempdir().unwrap();
    write_run(folder.path(), 4, |rank, script| match rank {
        0 => {
            script.recv_any(1, 0);
            script.send(3, 0);
            script.recv_any(2, 0);
        }
        1 => script.send(0, 0),
        _ => {
            script.recv((rank + 1) % 4, 0);
            script.send(if rank == 3 { 2 } else { 0 }, 0);
        }
    });
    std::fs::remove_file(folder.path().join("job-1-rank-3.trace")).unwrap();
    assert_eq!(races_in(folder.path()), []);
}
