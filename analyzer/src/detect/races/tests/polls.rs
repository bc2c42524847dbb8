//! Which polls race, which only spin, and of which a run does not tell.

use super::rules::{each_sends, lines, one_replies};
use crate::detect::AnalyzedRun;
use crate::detect::races::{spinning_polls, unfailed_polls};
use crate::store::RunFolder;
use racetrace_synthetic::{Script, write_run};
use racetrace_trace::{Completion, Operation, Outcome, Quorum, RequestId, Requests, Status};

/// The calls of rank 0 that are unfailed polls, and how many call stacks are known to spin.
fn unfailed(first: impl Fn(&mut Script)) -> (Vec<usize>, usize) {
    let folder = tempfile::tempdir().unwrap();
    write_run(folder.path(), 3, |rank, script| if rank == 0 { first(script) } else { each_sends(rank, script) });
    let analyzed = AnalyzedRun::of(&RunFolder::open(folder.path()).unwrap()).unwrap();
    (unfailed_polls(&analyzed.run).iter().map(|poll| poll.call.index()).collect(), spinning_polls(&analyzed.run).len())
}

fn get_status(script: &mut Script, request: RequestId, status: Option<Status>) {
    let outcome = status.map(|status| Outcome::Completed(vec![Completion { index: 0, request, status }]));
    let operation = Operation::Peek { quorum: Quorum::All, requests: Requests::Listed(vec![Some(request)]) };
    script.call("MPI_Request_get_status", operation, outcome.unwrap_or(Outcome::NotYet));
}

#[test]
fn a_loop_that_only_polls_is_no_race_however_often_it_fails() {
    for failures in 1..4 {
        let first = |script: &mut Script| {
            let request = script.irecv(Some(1), Some(0));
            (0..failures).for_each(|_| get_status(script.at(1), request, None));
            get_status(script, request, Some(script.message(1, 0)));
            script.at(2);
            script.test(request, Some(script.message(1, 0)));
            (0..failures).for_each(|_| script.at(3).iprobe(Some(2), Some(0), None));
            script.iprobe(Some(2), Some(0), Some((2, 0)));
            script.at(4).iprobe(Some(2), Some(0), Some((2, 0)));
            script.recv(2, 0);
        };
        assert_eq!(lines(first, each_sends), [0; 0]);
        assert_eq!(unfailed(first), (vec![], 2));
    }
}

#[test]
fn a_failed_poll_races_if_its_request_or_message_is_taken_elsewhere() {
    let first = |script: &mut Script| {
        let request = script.irecv(Some(1), Some(0));
        script.at(1).test(request, None);
        script.at(2).test(request, None);
        script.test(request, Some(script.message(1, 0)));
        script.at(3).iprobe(None, Some(0), None);
        script.at(4).recv(2, 0);
    };
    assert_eq!(lines(first, each_sends), [1, 3]);
}

#[test]
fn a_loop_that_gives_up_races_whatever_becomes_of_its_request() {
    let after = |give_up: fn(&mut Script, RequestId)| {
        let first = |script: &mut Script| {
            let request = script.irecv(Some(1), Some(0));
            (0..5).for_each(|_| script.at(1).test(request, None));
            give_up(script.at(2), request);
        };
        lines(first, each_sends)
    };
    assert_eq!(after(|script, request| script.wait(request, script.message(1, 0))), [1]);
    assert_eq!(
        after(|script, request| script.call("MPI_Request_free", Operation::Free { request }, Outcome::Done)),
        [1]
    );
    assert_eq!(after(|script, _| script.hang("MPI_Abort", Operation::Abort { code: 1 })), [1]);
    let cancel = |script: &mut Script, request| {
        script.cancel(request);
        script.wait(request, Status::Cancelled);
    };
    assert_eq!(after(cancel), [1, 2]);
}

#[test]
fn a_loop_that_is_cut_short_has_not_given_up() {
    let first = |script: &mut Script| {
        let request = script.irecv(Some(1), Some(0));
        script.test(request, None);
        script.cut();
    };
    assert_eq!(lines(first, each_sends), [0; 0]);
}

#[test]
fn a_failed_test_races_only_if_it_could_have_succeeded() {
    let first = |script: &mut Script| {
        let requests = [1, 2].map(|from| script.irecv(Some(from), Some(0)));
        script.at(1).test(requests[0], None);
        script.at(2).test(requests[1], None);
        script.at(3).send(1, 9);
        (1..3).for_each(|from| script.wait(requests[from as usize - 1], script.message(from, 0)));
    };
    assert_eq!(lines(first, one_replies), [2]);
}

#[test]
fn polling_requests_in_turn_races() {
    let first = |script: &mut Script| {
        let requests = [1, 2].map(|to| script.isend(to, 0));
        script.at(5).test(requests[0], None);
        script.test(requests[1], Some(Status::Done));
        script.test(requests[0], Some(Status::Done));
    };
    assert_eq!(lines(first, |_, script| script.recv(0, 0)), [5]);
}

#[test]
fn a_poll_that_was_given_up_races_where_it_succeeds_even_if_it_had_to_fail() {
    let first = |script: &mut Script| {
        script.at(4).iprobe(Some(1), Some(0), None);
        script.at(5).send(1, 9);
        script.at(6).recv(1, 0);
        script.at(4).iprobe(Some(2), Some(0), Some((2, 0)));
        script.at(6).recv(2, 0);
    };
    assert_eq!(lines(first, one_replies), [4]);
}

#[test]
fn a_poll_that_never_failed_is_named_once() {
    let first = |script: &mut Script| {
        for from in 1..3 {
            let request = script.irecv(Some(from), Some(0));
            script.test(request, Some(script.message(from, 0)));
        }
    };
    assert_eq!(unfailed(first), (vec![2], 0));
}

#[test]
fn spinning_on_the_last_of_several_does_not_show_what_an_earlier_failure_would_do() {
    for (failing, expected) in [(1, (vec![], 1)), (2, (vec![3], 0))] {
        let tests = |script: &mut Script| {
            for (request, from) in [1, 2].map(|from| (script.irecv(Some(from), Some(0)), from)) {
                (from == failing).then(|| script.test(request, None));
                script.test(request, Some(script.message(from, 0)));
            }
        };
        assert_eq!(unfailed(tests), expected);
    }
    for (failing, expected) in [(1, (vec![], 1)), (2, (vec![1], 0))] {
        let probes = |script: &mut Script| {
            for from in 1..3 {
                (from == failing).then(|| script.iprobe(Some(from), Some(0), None));
                script.iprobe(Some(from), Some(0), Some((from, 0)));
                script.recv(from, 0);
            }
        };
        assert_eq!(unfailed(probes), expected);
    }
}
