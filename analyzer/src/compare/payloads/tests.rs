use super::DataCause::{Computed, Race};
use super::*;
use crate::store::RunFolder;
use racetrace_synthetic::{Script, write_manifest, write_run};
use racetrace_trace::{
    CollectiveKind, FloatFormat, FloatSums, Form, Header, Operation, Outcome, Payload, Rank, RequestId, ThreadId,
};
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
    Some((cause, at.rank.0, at.stack.own().line.unwrap(), race.and_then(|race| race.stack.own().line)))
}

fn hash(script: &mut Script, request: Option<RequestId>, received: bool, hash: u64) {
    let thread = script.thread;
    script.writer().payload(thread, Payload { request, received, hash, sums: None }).unwrap();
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
    allreduce_at(script, 50, input, result);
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

/// The line and cause of each origin, and whether it is allowed.
fn origins(runs: &[AnalyzedRun; 2], allowed: &[u32]) -> Vec<(u32, DataCause, bool)> {
    let allowed = Vec::from_iter(allowed.iter().map(|&line| PlaceName::Line { file: "app.c".to_owned(), line }));
    let found = Differences::of(runs.each_ref()).unwrap().findings(&allowed, &Symbols::new());
    found.origins.iter().map(|it| (it.first.at.stack.own().line.unwrap(), it.first.cause, it.is_allowed)).collect()
}

fn allreduce_at(script: &mut Script, line: u32, input: u64, result: u64) {
    script.at(line).collective("MPI_Allreduce", CollectiveKind::Allreduce, None);
    hash(script, None, false, input);
    hash(script, None, true, result);
}

/// Every rank's data differ on lines 1, 2 and 3, a hundred times over.
fn three_sums(run: u64, _: u32, script: &mut Script) {
    for step in 0..300 {
        allreduce_at(script, 1 + step % 3, u64::from(step) * 10 + run, u64::from(step) * 10 + 5 + run);
    }
}

#[test]
fn what_follows_from_an_origin_is_counted_and_not_listed() {
    let runs = runs(three_sums);
    let found = Differences::of(runs.each_ref()).unwrap().findings(&[], &Symbols::new());
    let [origin] = &found.origins[..] else { panic!("{found:?}") };
    assert_eq!((origin.count, origin.ranks.len(), found.following), (3, 3, 300 * 6 - 3));
}

#[test]
fn the_search_goes_on_past_each_allowed_origin() {
    let runs = runs(three_sums);
    assert_eq!(origins(&runs, &[1]), [(1, Computed, true), (2, Computed, false)]);
    assert_eq!(origins(&runs, &[1, 2, 3]), [(1, Computed, true), (2, Computed, true), (3, Computed, true)]);
    // Line 2 is no origin, so allowing it must not make one of line 3.
    assert_eq!(origins(&runs, &[2]), [(1, Computed, false)]);
}

#[test]
fn the_search_goes_on_past_explained_data_and_what_is_only_made_of_them() {
    let (timed, runs) = (runs(|run, _, script| allreduce_at(script, 1, run, 5)), runs(three_sums));
    let timings = Vec::from_iter(Differences::of(timed.each_ref()).unwrap().data());
    let timings: Vec<Datum> = serde_json::from_str(&serde_json::to_string(&timings).unwrap()).unwrap();
    let mut differences = Differences::of(runs.each_ref()).unwrap();
    differences.ignore(|datum| timings.contains(&datum));
    let found = differences.findings(&[], &Symbols::new());
    assert_eq!((found.explained, found.origins.len(), found.origins[0].first.at.stack.own().line), (6, 1, Some(2)));
}

#[test]
fn a_barrier_or_an_equal_message_hides_no_origin() {
    let runs = runs(|run, rank, script| {
        match rank {
            0 => send(script, 1, 1, run),
            1 => receive(script, 2, 0, run),
            _ => {}
        }
        script.barrier();
        allreduce(script, 7, 8);
        match rank {
            2 => send(script, 3, 0, 10 + run),
            0 => receive(script, 4, 2, 10 + run),
            _ => {}
        }
    });
    assert_eq!(origins(&runs, &[]), [(1, Computed, false), (3, Computed, false)]);
}

#[test]
fn allowed_data_that_are_passed_on_unchanged_are_no_new_origin() {
    let passing_on = |change: u64| {
        runs(|run, rank, script| match rank {
            0 => send(script, 1, 1, run),
            1 => {
                receive(script, 2, 0, run);
                send(script, 3, 2, run + change);
            }
            _ => receive(script, 4, 1, run + change),
        })
    };
    assert_eq!(origins(&passing_on(0), &[1]), [(1, Computed, true)]);
    assert_eq!(origins(&passing_on(5), &[1]), [(1, Computed, true), (3, Computed, false)]);
}

#[test]
fn allowing_a_race_accepts_all_that_follows_from_it() {
    let runs = runs(|run, rank, script| {
        gather(run, rank, script);
        allreduce(script, if rank == 0 { run } else { 0 }, 2 + run);
        three_sums(run, rank, script);
    });
    assert_eq!(origins(&runs, &[20]), [(50, Race, true)]);
    assert_eq!(origins(&runs, &[20, 50]), [(50, Race, true)]);
}

#[test]
fn an_allowed_race_does_not_reach_another_rank_through_a_barrier() {
    let runs = runs(|run, rank, script| {
        gather(run, rank, script);
        script.barrier();
        allreduce(script, if rank == 1 { 0 } else { run }, 2 + run);
    });
    assert_eq!(origins(&runs, &[20]), [(50, Computed, false)]);
}

#[test]
fn a_race_reaches_a_rank_through_the_number_of_its_messages() {
    let runs = runs(|run, rank, script| {
        gather(run, rank, script);
        for _ in 0..=run {
            match rank {
                0 => send(script, 1, 1, 7),
                1 => receive(script, 2, 0, 7),
                _ => {}
            }
        }
        allreduce(script, if rank == 1 { run } else { 0 }, 2 + run);
    });
    assert_eq!(origins(&runs, &[20]), [(50, Race, true)]);
}

#[test]
fn a_reduction_of_equal_inputs_is_an_origin_after_other_differences_too() {
    let runs = runs(|run, _, script| {
        allreduce_at(script, 1, run, 2 + run);
        allreduce_at(script, 2, 4, 5 + run);
    });
    assert_eq!(origins(&runs, &[]), [(1, Computed, false), (2, DataCause::Reduction, false)]);
}

#[test]
fn a_ranks_own_process_id_or_host_name_is_explained_and_that_of_another_is_not() {
    let differing = |data: fn(u32, &str) -> Vec<u8>| {
        let runs = [0, 1].map(|run| {
            let folder = TempDir::new().unwrap();
            for rank in 0..2 {
                let (process_id, host) = (100 + 10 * run + rank, format!("node{run}.cluster"));
                let bytes = data(process_id, &host);
                let header = Header { rank: Rank(rank), world_size: 2, process_id, host, ..Header::default() };
                let mut script = Script::create(folder.path(), "1", header);
                script.bytes = bytes.len() as u64;
                script.collective("MPI_Allgather", CollectiveKind::Allgather, None);
                hash(&mut script, None, false, xxhash_rust::xxh3::xxh3_64(&bytes));
                hash(&mut script, None, true, run.into());
                script.finish();
            }
            write_manifest(folder.path(), &serde_json::json!({"exit": {"code": 0}}));
            AnalyzedRun::of(&RunFolder::open(folder.path()).unwrap()).unwrap()
        });
        Differences::of(runs.each_ref()).unwrap().data().len()
    };
    assert_eq!(differing(|id, _| id.to_le_bytes().into()), 0);
    assert_eq!(differing(|id, _| u64::from(id).to_le_bytes().into()), 0);
    assert_eq!(differing(|_, host| format!("{host}\0").into()), 0);
    assert_eq!(differing(|_, host| format!("{:256}", &host[..5]).into()), 0);
    assert_eq!(differing(|id, _| (id + 1).to_le_bytes().into()), 4);
    assert_eq!(differing(|id, _| [id, id % 7].map(u32::to_le_bytes).concat()), 4);
}

#[test]
fn the_size_of_a_difference_is_followed_from_its_origin() {
    let runs = runs(|run, rank, script| {
        for error in [0.0, f64::EPSILON, 1e-9, 1e-3] {
            script.collective("MPI_Allreduce", CollectiveKind::Allreduce, None);
            for received in [false, true] {
                let number = 1.0 + if received || rank == 0 { run as f64 * error } else { 0.0 };
                let mut sums = FloatSums::new(FloatFormat::Double);
                sums.extend(&number.to_le_bytes());
                let payload = Payload { request: None, received, hash: number.to_bits(), sums: Some(sums.into()) };
                script.writer().payload(ThreadId(0), payload).unwrap();
            }
        }
    });
    let differences = Differences::of(runs.each_ref()).unwrap();
    let found = differences.findings(&[], &Symbols::new());
    assert!(found.origins[0].first.size.unwrap().is_round_off && !found.largest.unwrap().is_round_off);
    assert_eq!(Vec::from_iter(found.growth.iter().map(|it| it.median.log10().round())), [-16.0, -9.0, -3.0]);
    assert_eq!(found.growth[0].progress, found.origins[0].first.progress);
    assert_eq!(differences.sizes().filter(|(_, size)| size.is_some()).count(), 3 * 4);
}
