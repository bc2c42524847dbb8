//! The rules that the exhaustive search does not cover: polls, cancels, suspicious rivals and damage.

use crate::races::{Contrast, Kind};
use crate::synthetic::{Script, write_run};
use crate::{RawFrame, RunFolder, Study};
use racetrace_trace::{Operation, Outcome, Status};
use std::path::Path;

fn races_in(folder: &Path) -> Vec<(u32, Kind, Contrast)> {
    let study = Study::of(&RunFolder::open(folder).unwrap()).unwrap();
    let process = &study.run.jobs[0].processes[0];
    let line = |call| match study.run.stack(process.stack(call)).frames[0] {
        RawFrame::Interpreted { line, .. } => line,
        RawFrame::Native { .. } => unreachable!(),
    };
    study.races[0][0].iter().map(|race| (line(race.call), race.kind, race.contrast)).collect()
}

/// The races of rank 0, which runs `first` while ranks 1 and 2 run `others`.
fn races(first: impl Fn(&mut Script), others: impl Fn(u32, &mut Script)) -> Vec<(u32, Kind, Contrast)> {
    let folder = tempfile::tempdir().unwrap();
    write_run(folder.path(), 3, |rank, script| if rank == 0 { first(script) } else { others(rank, script) });
    races_in(folder.path())
}

fn lines(first: impl Fn(&mut Script), others: impl Fn(u32, &mut Script)) -> Vec<u32> {
    races(first, others).into_iter().map(|(line, ..)| line).collect()
}

fn each_sends(_: u32, script: &mut Script) {
    script.send(0, 0);
}

/// Rank 1 sends only when asked; rank 2 at once.
fn one_replies(rank: u32, script: &mut Script) {
    if rank == 1 {
        script.recv(0, 9);
    }
    script.send(0, 0);
}

#[test]
fn a_loop_that_only_polls_is_no_race() {
    let first = |script: &mut Script| {
        let request = script.irecv(Some(1), Some(0));
        (0..3).for_each(|_| script.test(request, None));
        script.test(request, Some(script.message(1, 0)));
        (0..3).for_each(|_| script.iprobe(Some(2), Some(0), None));
        script.iprobe(Some(2), Some(0), Some((2, 0)));
        script.recv(2, 0);
    };
    assert_eq!(lines(first, each_sends), [0; 0]);
}

#[test]
fn a_failed_test_races_with_a_later_event_only_if_it_could_have_succeeded() {
    let first = |script: &mut Script| {
        let requests = [1, 2].map(|from| script.irecv(Some(from), Some(0)));
        script.at(1).test(requests[0], None);
        script.at(2).test(requests[1], None);
        script.at(3).send(1, 9);
        (1..3).for_each(|from| script.wait(requests[from as usize - 1], script.message(from, 0)));
    };
    assert_eq!(races(first, one_replies), [(2, Kind::CompletionOrder, Contrast::default())]);
}

#[test]
fn a_failed_testall_races_only_if_all_its_requests_could_have_been_complete() {
    let first = |script: &mut Script| {
        let array = [1, 2].map(|from| Some(script.irecv(Some(from), Some(0))));
        script.at(1).complete("MPI_Testall", &array, &[]);
        script.send(1, 9);
        script.at(2).complete("MPI_Testall", &array, &[]);
        script.send(1, 8);
        script.at(3);
        script.complete("MPI_Waitall", &array, &[(0, script.message(1, 0)), (1, script.message(2, 0))]);
    };
    assert_eq!(lines(first, one_replies), [2]);
}

#[test]
fn a_poll_that_gives_up_and_waits_for_the_same_message_is_no_race() {
    let first = |script: &mut Script| {
        let request = script.irecv(Some(1), Some(0));
        script.test(request, None);
        script.wait(request, script.message(1, 0));
        script.iprobe(None, Some(0), None);
        script.recv(2, 0);
    };
    assert_eq!(lines(first, each_sends), [0; 0]);
}

#[test]
fn polling_requests_in_turn_races() {
    let first = |script: &mut Script| {
        let requests = [1, 2].map(|from| script.irecv(Some(from), Some(0)));
        script.at(5).test(requests[0], None);
        script.test(requests[1], Some(script.message(2, 0)));
        script.test(requests[0], Some(script.message(1, 0)));
    };
    assert_eq!(lines(first, each_sends), [5, 5]);
}

#[test]
fn a_poll_between_sends_races_even_if_its_only_failure_was_forced() {
    let first = |script: &mut Script| {
        script.at(4).iprobe(Some(1), Some(0), None);
        script.at(5).send(1, 9);
        script.at(4).iprobe(Some(1), Some(0), Some((1, 0)));
        (1..3).for_each(|from| script.at(6).recv(from, 0));
    };
    assert_eq!(races(first, one_replies), [(4, Kind::CompletionOrder, Contrast::default())]);
}

#[test]
fn waitany_on_sends_races_only_when_an_event_lies_between_its_answers() {
    for (sends_between, expected) in [(false, vec![]), (true, vec![7])] {
        let first = |script: &mut Script| {
            let array = [1, 2].map(|to| Some(script.isend(to, 0)));
            script.at(7).complete("MPI_Waitany", &array, &[(0, Status::Done)]);
            if sends_between {
                script.send(1, 1);
            }
            script.complete("MPI_Waitany", &[None, array[1]], &[(1, Status::Done)]);
        };
        assert_eq!(lines(first, |_, script| script.recv(0, 0)), expected);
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
        script.at(line).call("MPI_Cancel", Operation::Cancel { request }, Outcome::Done);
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

#[test]
fn rivals_are_compared_by_tag_size_and_sending_line() {
    let first = |script: &mut Script| (1..3).for_each(|from| script.recv_by(script.pattern(None, None), from, from));
    let others = |rank: u32, script: &mut Script| {
        script.bytes = rank.into();
        script.at(rank).send(0, rank);
    };
    assert_eq!(
        races(first, others),
        [(0, Kind::MatchOrder, Contrast { tag: true, size: true, line: true, round: false })]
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
