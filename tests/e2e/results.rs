//! Output and result files in the verdict, and the causes that `explain` finds.

use crate::support::{Mpi, PROGRAMS, Scratch, mpi_turn, run};
use serde_json::{Value, json};
use std::fs;

/// Two runs, in which `variable` has each of the `values`.
fn record_with(command: &[String], options: &[&str], variable: &str, values: [&str; 2]) -> Scratch {
    let (scratch, _turn) = (Scratch::new(), mpi_turn());
    for value in values {
        run(scratch.record_command(options, command).env(variable, value)).success();
    }
    scratch
}

/// Each race has another winner in the second run.
fn record(mpi: Mpi, how: &str, options: &[&str]) -> Scratch {
    let ranks = if how.contains("race") { 3 } else { 1 };
    let command = [mpi.launch(ranks, "causes.c"), how.split(' ').map(String::from).collect()].concat();
    record_with(&command, options, "WINNER", ["1", "2"])
}

fn verdict(scratch: &Scratch) -> Value {
    let analysis = scratch.analysis();
    json!([analysis["verdict"], analysis["settings"][0]["differs_in"]])
}

fn explain(scratch: &Scratch) -> Value {
    let _turn = mpi_turn();
    scratch.racetrace(&["explain", "runs", "--json"]).json()
}

/// Asserts that these are the causes, each at the line that is marked for it, if one is.
#[track_caller]
fn assert_causes(mpi: Mpi, how: &str, kinds: &[&str]) -> Scratch {
    let (scratch, text) = (record(mpi, how, &[]), fs::read_to_string(format!("{PROGRAMS}/causes.c")).unwrap());
    assert_eq!(verdict(&scratch)[0], "non-deterministic", "{how}");
    let marked = |kind: &&str| text.lines().position(|it| it.ends_with(&format!("cause: {kind}"))).map(|it| it + 1);
    let explained = explain(&scratch);
    let found =
        Vec::from_iter(explained["causes"].as_array().unwrap().iter().map(|it| json!([it["kind"], it["line"]])));
    assert_eq!(found, Vec::from_iter(kinds.iter().map(|kind| json!([kind, marked(kind)]))), "{explained}");
    scratch
}

#[test]
fn timings_dates_process_ids_and_hosts_are_no_difference_and_controls_are_no_runs() {
    for mpi in Mpi::all() {
        let scratch = record(mpi, "timer stamp", &[]);
        assert_eq!(verdict(&scratch), json!(["deterministic", []]));
        assert_eq!(scratch.analysis()["runs"].as_array().unwrap().len(), 2);
    }
}

#[test]
fn without_controls_a_timing_is_a_gap_that_explain_closes() {
    let scratch = record(Mpi::OpenMpi, "timer", &["--no-controls"]);
    assert_eq!(verdict(&scratch), json!(["inconclusive", []]));
    assert!(scratch.racetrace(&["analyze", "runs"]).success().stdout.contains("racetrace explain runs"));
    assert_eq!(explain(&scratch)["causes"], json!([]));
    assert_eq!(verdict(&scratch), json!(["deterministic", []]));
}

#[test]
fn a_binary_file_that_differs_is_a_result_unless_it_is_ignored() {
    let scratch = record(Mpi::Mpich, "timer saved-random", &[]);
    assert_eq!(verdict(&scratch), json!(["non-deterministic", ["result"]]));
    let summary = scratch.racetrace(&["analyze", "runs"]).success().stdout;
    assert!(summary.contains("state.bin") && summary.trim_end().ends_with("racetrace explain runs"), "{summary}");
    let ignoring = scratch.racetrace(&["analyze", "runs", "--json", "--ignore", "state.bin"]).json();
    assert_eq!(ignoring["verdict"], "deterministic", "{ignoring}");
}

#[test]
fn the_order_of_lines_counts_only_within_a_rank() {
    let command = Mpi::OpenMpi.launch(2, "mixed_lines.c");
    let mixed = record_with(&command, &[], "FIRST", ["0", "1"]);
    assert_ne!(mixed.read("runs/run001/stdout"), mixed.read("runs/run002/stdout"));
    assert_eq!(verdict(&mixed), json!(["deterministic", []]));
    let swapped = record_with(&[command, vec!["swapped".to_owned()]].concat(), &[], "FIRST", ["0", "1"]);
    assert_eq!(verdict(&swapped), json!(["non-deterministic", ["output"]]));
}

#[test]
fn the_race_that_matters_is_named_and_the_innocent_one_is_not() {
    for mpi in Mpi::all() {
        assert_causes(mpi, "timer innocent-race race", &["race"]);
    }
}

#[test]
fn both_of_two_causes_are_named_and_stored_for_analyze_and_the_report() {
    let scratch = assert_causes(Mpi::OpenMpi, "timer race random", &["race", "random"]);
    assert_eq!(scratch.analysis()["causes"][1]["kind"], "random");
    scratch.racetrace(&["report", "runs", "--out", "page.html"]).success();
    assert!(scratch.read("page.html").contains("a random source, in getrandom at"));
}

#[test]
fn a_result_that_the_clock_seeds_is_no_timing_although_it_looks_like_one() {
    assert_causes(Mpi::Mpich, "timer stamp clock", &["clock"]);
}

#[test]
fn what_surrounds_the_program_is_named() {
    for kind in ["files", "addresses", "uninitialised"] {
        assert_causes(Mpi::Mpich, &format!("timer {kind}"), &[kind]);
    }
    assert_causes(Mpi::OpenMpi, "innocent-race heap", &["addresses"]);
}

/// A container may forbid the namespace that proves it.
#[test]
fn the_process_id_is_named_or_left_as_a_suspect() {
    let unshare = ["--map-current-user", "--pid", "--kill-child", "--mount-proc", "true"];
    if run(Scratch::new().command("unshare").args(unshare)).code == Some(0) {
        assert_causes(Mpi::Mpich, "process", &["process"]);
    } else {
        let explained = explain(&record(Mpi::Mpich, "process", &[]));
        assert!(explained["causes"][0]["account"].as_str().unwrap().contains("getpid"), "{explained}");
    }
}

#[test]
fn a_cause_out_of_reach_is_unknown() {
    assert_causes(Mpi::Mpich, "unknown", &["unknown"]);
}

#[test]
fn what_is_ignored_does_not_keep_the_controls_from_settling_the_rest() {
    let scratch = record(Mpi::Mpich, "timer files", &["--no-controls"]);
    let (_turn, ignoring) = (mpi_turn(), |command| [command, "runs", "--json", "--ignore", "count"]);
    assert_eq!(scratch.racetrace(&ignoring("explain")).json()["verdict"], "deterministic");
    assert_eq!(scratch.racetrace(&ignoring("analyze")).json()["verdict"], "deterministic");
    assert_eq!(verdict(&scratch)[0], "inconclusive");
}

#[test]
fn an_allowed_race_does_not_excuse_another_cause() {
    let scratch = record(Mpi::Mpich, "race random", &[]);
    let gate = || scratch.racetrace(&["analyze", "runs", "--fail-on", "differences", "--allow", "race"]);
    assert!(gate().success().stderr.contains("racetrace explain"));
    explain(&scratch);
    let refused = gate();
    assert!(refused.code == Some(1) && refused.stderr.contains("getrandom"), "{refused:?}");
}

#[test]
fn a_result_that_is_computed_from_a_duration_is_no_timing() {
    for how in ["timer seeded-by-duration", "timer rounded-by-duration"] {
        let scratch = record(Mpi::Mpich, how, &[]);
        assert_eq!(verdict(&scratch), json!(["non-deterministic", ["output"]]), "{how}");
        assert_eq!(explain(&scratch)["causes"][0]["kind"], "clock", "{how}");
    }
}

#[test]
fn the_timings_of_threads_and_the_mixing_of_a_shared_log_are_no_difference() {
    let scratch = record_with(&Mpi::OpenMpi.launch(2, "timed_threads.c"), &[], "FIRST", ["1", "0"]);
    assert_eq!(verdict(&scratch), json!(["deterministic", []]), "{}", scratch.analysis());
}
