//! Recording a part of a job, bounding its size, and looking at it while it runs.

use crate::support::{Mpi, RACETRACE, Scratch, assert_complete, marked_lines, mpi_turn, of_runs, run};
use racetrace_trace::{Operation, Outcome};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::{fs, thread, time::Duration};

fn launch(mpi: Mpi, ranks: u32, arguments: &[&str]) -> Vec<String> {
    mpi.launch(ranks, "long_job.c").into_iter().chain(arguments.iter().map(|&it| it.to_owned())).collect()
}

fn recorded(mpi: Mpi, ranks: u32, options: &[&str], arguments: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    scratch.record(options, &launch(mpi, ranks, arguments)).success();
    scratch
}

fn lines(findings: &Value) -> BTreeSet<u64> {
    findings.as_array().unwrap().iter().map(|it| it["line"].as_u64().unwrap()).collect()
}

#[test]
fn messages_that_cross_the_edges_of_marked_parts_are_no_errors_and_no_differences() {
    // In five steps, each rank gets five messages of the ring, and rank 0 five more.
    for (mpi, option, messages) in [(Mpi::OpenMpi, "--pcontrol", 30), (Mpi::Mpich, "--steps=10..14", 15)] {
        let scratch = recorded(mpi, 2, &["--runs", "2", option], &["40"]);
        let analysis = scratch.analysis();
        assert_complete(&analysis, &[messages; 2]);
        assert_eq!(of_runs(&analysis, "pattern"), [0, 0]);
        assert_eq!([&analysis["errors"], &analysis["warnings"], &analysis["sources"]], [&json!([]); 3]);
        assert_eq!(analysis["verdict"], "inconclusive");
        assert!(analysis["settings"][0]["notes"].to_string().contains("Only a part"), "{analysis}");
        scratch.racetrace(&["report", "runs"]).success();
        assert_eq!(scratch.racetrace(&["timing", "runs", "--json"]).json()["runs"].as_array().unwrap().len(), 2);
        scratch.racetrace(&["replay", "runs/run001"]).refused(&["only a part"]);
    }
}

#[test]
fn a_race_within_a_part_is_found_and_pcontrol_does_nothing_unasked() {
    let analysis = recorded(Mpi::OpenMpi, 3, &["--pcontrol"], &["40"]).analysis();
    assert_eq!(
        (lines(&analysis["sources"]), &analysis["sources"][0]["races"]),
        (marked_lines("long_job.c", "gather"), &json!(10))
    );
    let whole = recorded(Mpi::OpenMpi, 2, &[], &["40"]);
    assert_complete(&whole.analysis(), &[122]);
    let timing = whole.racetrace(&["timing", "runs", "--steps", "30..32", "--csv", "steps"]).success().stdout;
    assert_eq!(timing.lines().count(), 1 + 3, "{timing}");
    whole.racetrace(&["timing", "runs", "--steps", "90.."]).refused(&["has a call in that part"]);
    whole.record(&["--pcontrol"], &launch(Mpi::OpenMpi, 2, &["40"])).success();
    assert_eq!(of_runs(&whole.analysis(), "setting"), [0, 1]);
}

#[test]
fn the_timing_of_a_part_without_calls_says_why_it_is_empty() {
    let timing = recorded(Mpi::OpenMpi, 2, &["--steps", "90.."], &["4"]).racetrace(&["timing", "runs"]).success();
    assert!(timing.stdout.contains("No call was recorded"), "{}", timing.stdout);
}

#[test]
fn a_receive_that_was_freed_before_a_part_shifts_no_match_in_it() {
    for case in ["named", "seen"] {
        let (scratch, launch) = (Scratch::new(), Mpi::OpenMpi.shell_launch(2, "freed_receive.c", case));
        scratch.record(&["--steps", "3..5"], &["sh", "-c", &launch]).success();
        let analysis = scratch.analysis();
        assert_eq!((&analysis["errors"], &analysis["runs"][0]["messages"]), (&json!([]), &json!(3)), "{case}");
    }
}

#[test]
fn gather_mixes_no_runs_and_status_names_the_ranks_that_are_not_gathered() {
    let scratch = Scratch::new();
    let program = Mpi::OpenMpi.program("chatter.c");
    for job in ["first", "second"] {
        let _turn = mpi_turn();
        let rank = format!("exec {} exec --out {job}-$OMPI_COMM_WORLD_RANK/run -- {program} 1", *RACETRACE);
        run(scratch.command("mpiexec.openmpi").args(["-n", "2", "sh", "-c", &rank])).success();
    }
    scratch.racetrace(&["gather", "first-0", "runs"]).success();
    assert!(scratch.racetrace(&["status", "runs"]).success().stdout.contains("rank 1: no trace"));
    scratch.racetrace(&["gather", "second-1", "runs"]).refused(&["runs/run holds another run"]);
    scratch.racetrace(&["gather", "first-1", "first-1/inner"]).refused(&["lies within"]);
    scratch.racetrace(&["gather", "nowhere", "runs"]).refused(&["nowhere holds no runs on this node"]);
    scratch.racetrace(&["gather", "first-1/run", "runs/run"]).success();
    // As if it had been copied while the rank ran.
    let copy = fs::OpenOptions::new().write(true).open(&scratch.traces("run")[1]).unwrap();
    copy.set_len(copy.metadata().unwrap().len() - 9).unwrap();
    scratch.racetrace(&["gather", "first-1", "runs"]).success();
    assert_complete(&scratch.analysis(), &[1]);
}

#[test]
fn a_bounded_recording_keeps_the_end_and_so_a_late_hang() {
    let scratch = Scratch::new();
    scratch.write("go", "");
    scratch.record(&["--runs", "2", "--max-size", "2MiB"], &launch(Mpi::OpenMpi, 2, &["60000", "hang"])).success();
    let files = fs::read_dir(scratch.path("runs/run001")).unwrap().map(Result::unwrap);
    let sizes = Vec::from_iter(
        files.filter(|it| it.file_name().to_string_lossy().starts_with("job-")).map(|it| it.metadata().unwrap().len()),
    );
    assert!(sizes.len() == 4 && sizes.iter().sum::<u64>() <= 2 << 20, "{sizes:?}");
    let analysis = scratch.analysis();
    let [error] = &analysis["errors"].as_array().unwrap()[..] else { panic!("{analysis}") };
    assert_eq!((&error["kind"], lines(&error["calls"])), (&json!("deadlock"), marked_lines("long_job.c", "hang")));
    assert_eq!([&analysis["settings"][0]["differs_in"], &analysis["distances"][0][1]], [&json!([]), &Value::Null]);
    assert!(!scratch.racetrace(&["analyze", "runs"]).success().stdout.contains("racetrace replay"));
    scratch.racetrace(&["report", "runs"]).success();
    assert_eq!(
        [of_runs(&analysis, "unmatched_sends"), of_runs(&analysis, "faults")],
        [[json!(0), json!(0)], [json!([]), json!([])]]
    );
}

#[test]
fn status_groups_the_ranks_that_wait_and_names_the_one_that_does_not() {
    let (scratch, _turn) = (Scratch::new(), mpi_turn());
    let mut job = scratch.record_command(&[], &launch(Mpi::OpenMpi, 3, &["7", "wait"])).spawn().unwrap();
    let look = || {
        thread::sleep(Duration::from_millis(100));
        let status: Value = serde_json::from_str(&scratch.racetrace(&["status", "runs", "--json"]).stdout).ok()?;
        let groups = status["groups"]
            .as_array()?
            .iter()
            .map(|it| json!([it["ranks"], it["activity"], it["call"], it["advances"], it["steps"]]));
        Some(Vec::from_iter(groups))
    };
    let expected = vec![
        json!([[0], "computing", "MPI_Wait", false, [6, 6]]),
        json!([[1, 2], "in-call", "MPI_Recv", false, [6, 6]]),
    ];
    let has_come = (0..100).any(|_| look().as_ref() == Some(&expected));
    let text = scratch.racetrace(&["status", "runs"]).stdout;
    scratch.write("go", "");
    assert!(job.wait().unwrap().success() && has_come, "{text}");
    assert!(text.contains("makes no new MPI call") && text.contains("ranks 1-2: in MPI_Recv at long_job.c"), "{text}");
    let text = scratch.racetrace(&["status", "runs"]).success().stdout;
    assert!(text.contains("it succeeded") && text.contains("ranks 0-2: finished"), "{text}");
}

#[test]
fn a_long_array_that_is_refilled_and_shuffled_is_followed_exactly() {
    for mpi in Mpi::all() {
        let scratch = Scratch::with_runs(mpi, 2, "long_arrays.c", 1);
        assert_complete(&scratch.analysis(), &[1000]);
        assert!(scratch.messages("run001").iter().all(|row| row["sent_bytes"] == row["received_bytes"]));
        let (trace, mut bases) =
            (racetrace_trace::read(&scratch.traces("run001")[0]).unwrap(), std::collections::HashMap::new());
        for event in &trace.events {
            let (call, Some(Outcome::Completed(completions))) = (trace.call(event), trace.outcome(event)) else {
                continue;
            };
            let Operation::Complete { requests, .. } = &call.operation else { continue };
            let array = bases.entry(call.site).or_default();
            requests.apply_to(array);
            assert!(
                completions.iter().all(|it| array[it.index as usize] == Some(it.request)),
                "{mpi:?}: {completions:?}"
            );
        }
    }
}
