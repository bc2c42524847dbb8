use super::*;
use racetrace_synthetic::{Script, write_manifest, write_run};
use racetrace_trace::{CollectiveKind, Nanos, Rank};
use serde_json::json;
use tempfile::TempDir;

/// `program` gets the number of the run, and the rank.
fn folder(runs: u32, ranks: u32, program: impl Fn(u32, u32, &mut Script)) -> TempDir {
    let folder = TempDir::new().unwrap();
    for run in 0..runs {
        write_run(&folder.path().join(format!("run{run}")), ranks, |rank, script| program(run, rank, script));
    }
    folder
}

fn diff(before: &TempDir, after: &TempDir) -> SettingDiff {
    Diff::of([before.path(), after.path()], Exemptions::default(), &|_, _| {}).unwrap().settings.remove(0)
}

/// Each as "count MPI_Send 10 4 6": the line, and then the calls or bytes before and after.
fn changes(before: &TempDir, after: &TempDir) -> Vec<String> {
    let brief = |it: &Change| {
        let [before, after] = if it.kind == ChangeKind::Bytes { it.bytes } else { it.calls }.map(|it| it.median);
        format!("{} {} {} {before} {after}", <&str>::from(it.kind), it.call, it.place.line.unwrap())
    };
    diff(before, after).changes.iter().map(brief).collect()
}

const NONE: [&str; 0] = [];

/// Rank 0 sends `count` messages to rank 1.
fn messages(script: &mut Script, rank: u32, line: u32, count: u32) {
    for _ in 0..count {
        match rank {
            0 => script.at(line).send(1, 0),
            1 => script.at(line + 1).recv(0, 0),
            _ => {}
        }
    }
}

fn barriers(script: &mut Script, line: u32, count: u32) {
    (0..count).for_each(|_| script.at(line).barrier());
}

fn reduce(script: &mut Script, line: u32, bytes: u64) {
    script.bytes = bytes;
    script.at(line).collective("MPI_Allreduce", CollectiveKind::Allreduce, None);
}

#[test]
fn a_line_that_takes_the_number_of_another_is_not_mistaken_for_it() {
    let program = |first: u32| {
        folder(2, 2, move |_, _, script| {
            [8, 16, 24].into_iter().zip(first..).for_each(|(bytes, line)| reduce(script, line, bytes))
        })
    };
    assert_eq!(changes(&program(10), &program(11)), NONE);
}

#[test]
fn of_calls_that_are_alike_the_new_one_is_told_by_its_neighbours() {
    let before = folder(2, 2, |_, _, script| {
        reduce(script, 10, 8);
        barriers(script, 11, 1);
    });
    let after = folder(2, 2, |_, _, script| {
        barriers(script, 11, 1);
        reduce(script, 12, 8);
        barriers(script, 13, 1);
    });
    assert_eq!(changes(&before, &after), ["added MPI_Barrier 11 0 2"]);
    assert_eq!(changes(&after, &before), ["removed MPI_Barrier 11 2 0"]);
}

#[test]
fn more_calls_of_one_size_are_one_change_and_larger_calls_another() {
    let program = |line, count, bytes| {
        folder(2, 2, move |_, rank, script| {
            script.bytes = bytes;
            messages(script, rank, line, count);
        })
    };
    let before = program(10, 4, 8);
    assert_eq!(changes(&before, &program(20, 6, 8)), ["count MPI_Send 20 4 6", "count MPI_Recv 21 4 6"]);
    assert_eq!(changes(&before, &program(20, 4, 16)), ["bytes MPI_Send 20 32 64", "bytes MPI_Recv 21 32 64"]);
}

#[test]
fn a_change_is_allowed_by_its_line_or_function() {
    let program = |line, count| folder(2, 2, move |_, rank, script| messages(script, rank, line, count));
    let (before, after) = (program(10, 1), program(20, 2));
    let allowed = |name: &str| {
        let exemptions = Exemptions { allowed: &[name.into()], ..Exemptions::default() };
        let diff = Diff::of([before.path(), after.path()], exemptions, &|_, _| {}).unwrap();
        Vec::from_iter(diff.settings[0].changes.iter().map(|change| change.is_allowed))
    };
    assert_eq!(["app.c:21", "main", "other"].map(allowed), [[false, true], [true; 2], [false; 2]]);
}

#[test]
fn a_ring_that_turns_round_has_other_partners() {
    let ring = |step| {
        folder(2, 3, move |_, rank, script| {
            script.at(10).send((rank + step) % 3, 0);
            script.at(11).recv((rank + 3 - step) % 3, 0);
        })
    };
    let changes = diff(&ring(1), &ring(2)).changes;
    assert_eq!(Vec::from_iter(changes.iter().map(|it| it.kind)), [ChangeKind::Partners; 2]);
    assert_eq!(changes[0].links.each_ref().map(|links| links[0].1), [1, 2].map(|to| Partner::To(Rank(to))));
}

#[test]
fn the_same_bytes_from_other_ranks_are_a_change() {
    let program = |sizes: [u64; 3]| folder(2, 3, move |_, rank, script| reduce(script, 10, sizes[rank as usize]));
    let changes = diff(&program([8, 8, 8]), &program([4, 4, 16])).changes;
    assert_eq!(
        Vec::from_iter(changes.iter().map(|it| (it.kind, it.scope))),
        [(ChangeKind::Bytes, Scope::Rank(Rank(2)))]
    );
}

#[test]
fn an_unrolled_loop_is_one_call_site() {
    let rolled = folder(2, 2, |_, _, script| (0..4).for_each(|_| reduce(script, 10, 8)));
    let unrolled = |bytes| folder(2, 2, move |_, _, script| (20..24).for_each(|line| reduce(script, line, bytes)));
    assert_eq!(changes(&rolled, &unrolled(8)), NONE);
    assert_eq!(changes(&rolled, &unrolled(16)), ["bytes MPI_Allreduce 20 64 128"]);
}

#[test]
fn what_varies_within_the_earlier_runs_must_change_by_far_more() {
    let program = |counts: [u32; 3]| folder(3, 2, move |run, _, script| barriers(script, 10, counts[run as usize]));
    let before = program([10, 12, 11]);
    assert_eq!(changes(&before, &program([13, 14, 13])), NONE);
    assert_eq!(changes(&before, &program([40, 41, 42])), ["count MPI_Barrier 10 22 82"]);
    assert_eq!(changes(&program([10; 3]), &program([10, 10, 11])), ["count MPI_Barrier 10 20 20"]);
}

#[test]
fn another_winner_of_a_race_and_another_number_of_polls_are_no_change() {
    let program = |first: u32| {
        folder(2, 3, move |_, rank, script| match rank {
            0 => {
                (0..first).for_each(|_| script.at(9).iprobe(None, None, None));
                script.at(10).recv_any(first, 0);
                script.at(11).recv_any(3 - first, 0);
            }
            _ => script.at(20).send(0, 0),
        })
    };
    assert_eq!(changes(&program(1), &program(2)), NONE);
}

#[test]
fn with_other_ranks_only_calls_and_common_collectives_are_compared() {
    let program = |ranks, rounds, reduces: bool| {
        folder(2, ranks, move |_, rank, script| {
            messages(script, rank, 10, ranks);
            barriers(script, 20, rounds);
            reduces.then(|| reduce(script, 30, 8));
        })
    };
    let before = program(2, 3, false);
    assert_eq!(changes(&before, &program(4, 3, false)), NONE);
    assert_eq!(changes(&before, &program(4, 5, true)), ["added MPI_Allreduce 30 0 4", "count MPI_Barrier 20 3 5"]);
}

#[test]
fn a_run_that_was_cut_short_loses_no_calls_and_has_no_ending() {
    let program = |cut_from: u32, reduces: bool| {
        folder(2, 2, move |run, rank, script| {
            reduces.then(|| reduce(script, 5, 8));
            barriers(script, 10, if run >= cut_from { 1 } else { 3 });
            if run >= cut_from { script.cut() } else { messages(script, rank, 20, 1) }
        })
    };
    let before = program(2, false);
    assert_eq!(changes(&before, &program(1, false)), NONE);
    assert_eq!(changes(&before, &program(0, true)), ["added MPI_Allreduce 5 0 2"]);
    assert_eq!(diff(&before, &program(0, false)).ending, None);
}

#[test]
fn an_ending_is_new_unless_an_earlier_run_had_it() {
    let program = |statuses: [i32; 2]| {
        let folder = folder(2, 1, |_, _, _| {});
        for (run, status) in statuses.into_iter().enumerate() {
            write_manifest(&folder.path().join(format!("run{run}")), &json!({ "exit": { "code": status } }));
        }
        folder
    };
    let ending = |before, after| diff(&program(before), &program(after)).ending;
    assert_eq!([ending([0, 0], [0, 3]), ending([3, 3], [0, 0])], [Some([0, 1]), Some([0, 0])]);
    assert_eq!([ending([0, 3], [0, 0]), ending([0, 3], [3, 3])], [None; 2]);
}

#[test]
fn a_time_changes_only_beyond_the_spread_of_enough_runs() {
    let program = |millis: &'static [u64]| {
        folder(millis.len() as u32, 2, |run, _, script| {
            script.clock = Nanos(millis[run as usize] * 1_000_000);
            barriers(script, 10, 1);
        })
    };
    let times = |before, after| {
        diff(&program(before), &program(after)).times.map(|all| Vec::from_iter(all.into_iter().map(|it| it.measure)))
    };
    let slower = times(&[1000, 1010, 990], &[1500, 1520, 1490]).unwrap();
    assert!(
        matches!(&slower[..], [Measure::Elapsed, Measure::Compute, Measure::Before(call, _)] if call == "MPI_Barrier")
    );
    assert_eq!(times(&[1000, 1300, 800], &[1500, 1400, 1900]), Ok(Vec::new()));
    assert_eq!(times(&[1000, 1001, 1000], &[1030, 1031, 1030]), Ok(Vec::new()));
    assert_eq!(times(&[1000, 1001], &[2000, 2001, 2000]), Err(Untimed::FewRuns));
}

#[test]
fn settings_are_paired_by_their_parameters() {
    let sweep = |values: &[&str]| {
        let folder = folder(values.len() as u32, 1, |_, _, _| {});
        for (run, value) in values.iter().enumerate() {
            let manifest = json!({ "exit": { "code": 0 }, "parameters": { "solver": value } });
            write_manifest(&folder.path().join(format!("run{run}")), &manifest);
        }
        folder
    };
    let (before, after) = (sweep(&["cg", "lu", "qr"]), sweep(&["qr", "cg", "gs"]));
    let diff = Diff::of([before.path(), after.path()], Exemptions::default(), &|_, _| {}).unwrap();
    let solver = |side: &Conditions| side.group.parameters["solver"].clone();
    assert_eq!(
        Vec::from_iter(diff.settings.iter().map(|it| it.conditions.each_ref().map(solver))),
        [["qr"; 2], ["cg"; 2]]
    );
    assert_eq!(diff.unpaired.map(|left| Vec::from_iter(left.iter().map(solver))), [["lu"], ["gs"]]);
}

#[test]
fn with_races_a_small_change_of_size_needs_three_runs_to_count() {
    let racy = |runs, bytes| {
        folder(runs, 3, move |_, rank, script| {
            racetrace_synthetic::racing_gather(3, 1, 0, 1)(rank, script);
            reduce(script, 40, bytes);
        })
    };
    let may_be_luck = |runs, bytes| diff(&racy(runs, 1000), &racy(runs, bytes)).changes[0].may_be_luck;
    assert_eq!([may_be_luck(2, 1008), may_be_luck(2, 2000), may_be_luck(3, 1008)], [true, false, false]);
}
