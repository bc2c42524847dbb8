use super::*;
use crate::store::RunFolder;
use racetrace_synthetic::{Script, write_run};
use racetrace_trace::{Form, Operation, Outcome, Payload, RequestId};
use tempfile::TempDir;

/// Two runs of three ranks. `program` is told which of them it writes.
fn runs(program: impl Fn(u64, u32, &mut Script)) -> [AnalyzedRun; 2] {
    [0, 1].map(|run| {
        let folder = TempDir::new().unwrap();
        write_run(folder.path(), 3, |rank, script| program(run, rank, script));
        AnalyzedRun::of(&RunFolder::open(folder.path()).unwrap()).unwrap()
    })
}

/// The cause, the rank and line, and the line of the race.
fn first(program: impl Fn(u64, u32, &mut Script)) -> Option<(DataCause, u32, u32, Option<u32>)> {
    let runs = runs(program);
    let Difference { cause, at, race, .. } = Differences::of(runs.each_ref()).unwrap().first(&Symbols::new())?;
    Some((cause, at.rank.0, at.stack[0].line.unwrap(), race.and_then(|race| race.stack[0].line)))
}

fn hash(script: &mut Script, request: Option<RequestId>, received: bool, hash: u64) {
    let thread = script.thread;
    script.writer().payload(thread, Payload { request, received, hash }).unwrap();
}

fn send(script: &mut Script, line: u32, to: u32, data: u64) {
    script.at(line).send(to, 0);
    hash(script, None, false, data);
}

fn receive(script: &mut Script, line: u32, from: u32, data: u64) {
    script.at(line).recv(from, 0);
    hash(script, None, true, data);
}

fn allreduce(script: &mut Script, input: u64, result: u64) {
    script.at(50).collective("MPI_Allreduce", CollectiveKind::Allreduce, None);
    hash(script, None, false, input);
    hash(script, None, true, result);
}

/// Ranks 1 and 2 race to rank 0, and each run has another winner.
fn gather(run: u64, rank: u32, script: &mut Script) {
    if rank > 0 {
        return send(script, 10, 0, rank.into());
    }
    for from in [[1, 2], [2, 1]][run as usize] {
        script.at(20).recv_any(from, 0);
        hash(script, None, true, from.into());
    }
}

#[test]
fn the_origin_is_blamed_and_not_the_lower_ranks_that_pass_it_on() {
    let chain = |run, rank, script: &mut Script| match rank {
        2 => send(script, 1, 1, run),
        1 => {
            receive(script, 2, 2, run);
            send(script, 3, 0, run);
        }
        _ => receive(script, 4, 1, run),
    };
    assert_eq!(first(chain), Some((DataCause::Computed, 2, 1, None)));
}

#[test]
fn another_order_of_equal_messages_is_no_difference() {
    assert_eq!(first(gather), None);
}

#[test]
fn a_sum_after_a_race_names_the_race() {
    let found = first(|run, rank, script| {
        gather(run, rank, script);
        allreduce(script, if rank == 0 { run } else { 0 }, run);
    });
    assert_eq!(found, Some((DataCause::Race, 0, 50, Some(20))));
}

#[test]
fn a_race_outside_the_past_is_not_the_cause() {
    let found = first(|run, rank, script| {
        gather(run, rank, script);
        allreduce(script, if rank == 2 { run } else { 0 }, run);
    });
    assert_eq!(found, Some((DataCause::Computed, 2, 50, None)));
}

#[test]
fn another_result_of_equal_inputs_is_the_reductions_doing() {
    assert_eq!(first(|run, _, script| allreduce(script, 5, run)), Some((DataCause::Reduction, 0, 50, None)));
}

#[test]
fn a_claimed_message_that_changes_on_its_way_is_found_among_others() {
    let found = first(|run, rank, script| {
        if rank > 0 {
            return send(script, 1, 0, 9);
        }
        let claim = Some(script.request());
        let requests = [1, 2].map(|from| {
            let (pattern, request) = (script.pattern(Some(from), Some(0)), script.request());
            let found = Outcome::Message(script.envelope(from, 0));
            script.at(from).call("MPI_Mprobe", Operation::Probe { pattern, blocking: true, claim }, found);
            let form = Form::Nonblocking(request);
            script.call("MPI_Imrecv", Operation::ReceiveClaimed { claim, form }, Outcome::Done);
            Some(request)
        });
        script.complete("MPI_Waitall", &requests, &[(0, script.message(1, 0)), (1, script.message(2, 0))]);
        hash(script, requests[0], true, 9 + run);
        hash(script, requests[1], true, 9);
    });
    assert_eq!(found, Some((DataCause::Transfer, 0, 1, None)));
}

#[test]
fn after_a_message_without_a_hash_the_cause_is_unknown() {
    let found = first(|run, rank, script| {
        match rank {
            0 => script.recv(1, 0),
            1 => script.send(0, 0),
            _ => {}
        }
        allreduce(script, if rank == 0 { run } else { 0 }, run);
    });
    assert_eq!(found, Some((DataCause::Unknown, 0, 50, None)));
}

#[test]
fn data_that_vary_anyway_can_be_set_aside() {
    let [a, b] = runs(|run, _, script| allreduce(script, run, run));
    let mut differences = Differences::of([&a, &b]).unwrap();
    let varying: Vec<Datum> = Differences::of([&b, &a]).unwrap().data().collect();
    assert_eq!(varying.len(), 6);
    differences.ignore(|datum| varying.contains(&datum));
    assert!(differences.first(&Symbols::new()).is_none());
}

#[test]
fn a_run_without_payloads_is_not_compared() {
    let runs = runs(|run, _, script| if run == 0 { allreduce(script, 1, 1) } else { script.barrier() });
    assert!(Differences::of(runs.each_ref()).is_none());
}
