//! Errors and warnings: found in one run, proved by `confirm`, and told to the gate.

use crate::support::{Mpi, PROGRAMS, Ran, Scratch, marked_lines, mpi_turn};
use serde_json::{Value, json};
use std::collections::BTreeSet;

fn record(mpi: Mpi, ranks: u32, case: &str, options: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    scratch.record(options, &[mpi.launch(ranks, "errors.c"), vec![case.to_owned()]].concat()).success();
    scratch
}

fn in_turn(scratch: &Scratch, arguments: &[&str]) -> Ran {
    let _turn = mpi_turn();
    scratch.racetrace(arguments)
}

/// Asserts that there are so many findings of this kind, which name the lines of the case, and gives their examples.
#[track_caller]
fn assert_found(findings: &Value, case: &str, kind: &str, count: usize) -> String {
    let own = Vec::from_iter(findings.as_array().unwrap().iter().filter(|it| it["kind"] == kind));
    let calls = own.iter().flat_map(|it| it["calls"].as_array().unwrap());
    let named = BTreeSet::from_iter(calls.filter_map(|it| it["line"].as_u64()));
    assert!(own.len() == count && marked_lines("errors.c", case).is_subset(&named), "{case}: {findings}");
    own.iter().map(|it| it["example"].as_str().unwrap()).collect()
}

#[track_caller]
fn confirmed(scratch: &Scratch) -> Vec<Value> {
    in_turn(scratch, &["confirm", "runs", "--json"]).json()["errors"].as_array().unwrap().clone()
}

#[test]
fn each_independent_cycle_is_predicted_from_one_run_and_has_a_witness_that_hangs() {
    let scratch = record(Mpi::OpenMpi, 2, "two_cycles", &[]);
    let analysis = scratch.analysis();
    assert_eq!(analysis["verdict"], "latent");
    let examples = assert_found(&analysis["errors"], "two_cycles", "potential-deadlock", 2);
    assert!(examples.contains("its 8 bytes") && examples.contains("its 12 bytes"), "{examples}");
    let errors = confirmed(&scratch);
    assert!(errors.iter().all(|it| it["effect"] == "fails"), "{errors:?}");
    let replayed = in_turn(&scratch, &["replay", errors[1]["witness"].as_str().unwrap()]).success().stdout;
    assert!(replayed.contains("repeats"), "{replayed}");
    let analysis = scratch.racetrace(&["analyze", "racetrace-replays", "--json"]).json();
    assert_eq!(analysis["runs"][0]["ending"]["kind"], "deadlock", "{analysis}");
}

#[test]
fn other_forms_of_sends_and_collectives_are_made_to_hang() {
    for (mpi, case) in [
        (Mpi::Mpich, "persistent"),
        (Mpi::OpenMpi, "polled"),
        (Mpi::Mpich, "exchange"),
        (Mpi::OpenMpi, "early_broadcast"),
    ] {
        let scratch = record(mpi, 2, case, &["--runs", "2"]);
        assert_found(&scratch.analysis()["errors"], case, "potential-deadlock", 1);
        assert_eq!(confirmed(&scratch)[0]["effect"], "fails", "{case}");
    }
}

#[test]
fn a_starved_receive_is_confirmed_or_withdrawn() {
    for (case, effect, left) in [("starved", "fails", 1), ("probed", "fails", 1), ("adapts", "none-seen", 0)] {
        let scratch = record(Mpi::OpenMpi, 3, case, &[]);
        assert!(assert_found(&scratch.analysis()["errors"], case, "potential-deadlock", 1).contains("assumes"));
        assert_eq!(confirmed(&scratch)[0]["effect"], effect, "{case}");
        assert_eq!(scratch.analysis()["errors"].as_array().unwrap().len(), left, "{case}");
    }
}

#[test]
fn a_program_that_steers_by_the_sender_or_receives_while_it_polls_is_no_error() {
    let scratch = record(Mpi::OpenMpi, 4, "safe", &["--runs", "3", "--no-controls"]);
    assert_eq!(scratch.analysis()["errors"], json!([]));
    scratch.racetrace(&["analyze", "runs", "--fail-on", "harm"]).success();
}

#[test]
fn requests_that_share_a_handle_are_not_taken_for_each_other() {
    for mpi in Mpi::all() {
        assert_eq!(record(mpi, 2, "copied_handles", &["--payloads"]).analysis()["errors"], json!([]));
    }
}

#[test]
fn a_mismatch_says_what_differs() {
    for (ranks, case, phrase) in [
        (3, "gathered", "is for 12 bytes, but rank 2's"),
        (3, "exchanged", "sends 8 bytes less than rank 1's"),
        (2, "absent", "Rank 1 never joins"),
    ] {
        let example =
            assert_found(&record(Mpi::OpenMpi, ranks, case, &[]).analysis()["errors"], case, "collective-mismatch", 1);
        assert!(example.contains(phrase), "{example}");
    }
}

#[test]
fn a_truncation_that_kills_a_wildcard_has_both_lines_and_both_sizes() {
    for mpi in Mpi::all() {
        let example = assert_found(&record(mpi, 2, "too_long", &[]).analysis()["errors"], "too_long", "truncation", 1);
        assert!(example.contains("36 bytes") && example.contains("only 8"), "{example}");
    }
}

#[test]
fn an_overwritten_buffer_shows_with_payloads_and_in_the_replay_of_confirm() {
    let hashed = record(Mpi::Mpich, 2, "overwritten", &["--payloads"]);
    assert_found(&hashed.analysis()["errors"], "overwritten", "buffer-overwritten", 1);
    let plain = record(Mpi::OpenMpi, 2, "overwritten", &[]);
    assert_eq!(plain.analysis()["errors"], json!([]));
    confirmed(&plain);
    assert_found(&plain.analysis()["errors"], "overwritten", "buffer-overwritten", 1);
}

#[test]
fn type_signatures_are_compared_and_change_no_verdict() {
    for mpi in Mpi::all() {
        let analysis = record(mpi, 2, "types", &["--runs", "2"]).analysis();
        assert!(assert_found(&analysis["warnings"], "types", "type-mismatch", 1).contains("MPI_FLOAT"));
        assert_eq!(analysis["verdict"], "deterministic");
    }
}

#[test]
fn a_deadlock_is_ended_unasked_and_a_job_with_a_thread_that_may_send_is_not() {
    for mpi in Mpi::all() {
        let scratch = record(mpi, 2, "deadlock", &[]);
        assert_eq!(scratch.manifest("run001")["standstill"], "deadlock");
        assert_found(&scratch.analysis()["errors"], "deadlock", "deadlock", 1);
    }
    assert_eq!(record(Mpi::OpenMpi, 2, "late_thread", &[]).manifest("run001")["exit"]["code"], 0);
}

#[test]
fn endless_polling_is_ended_by_the_limit_on_time_without_progress() {
    assert_eq!(record(Mpi::OpenMpi, 2, "endless", &["--stall", "1.5"]).manifest("run001")["standstill"], "stall");
}

#[test]
fn an_error_leads_the_summary_and_the_report_fails_the_gate_unless_allowed_and_is_written_as_sarif() {
    let scratch = record(Mpi::OpenMpi, 2, "persistent", &["--runs", "2"]);
    let analyze = |options: &[&str]| scratch.racetrace(&[&["analyze", "runs"], options].concat());
    let summary = analyze(&[]).success().stdout;
    assert!(summary.starts_with("Verdict: latent. There is an error: a potential deadlock"), "{summary}");
    assert!(summary.contains("| ") && summary.contains("Called from") && summary.contains("racetrace confirm runs"));
    assert_eq!(["harm", "races", "differences"].map(|it| analyze(&["--fail-on", it]).code), [1, 1, 0].map(Some));
    analyze(&["--fail-on", "harm,races", "--allow", "persistent"]).success();
    scratch.racetrace(&["report", "runs", "--out", "page.html"]).success();
    assert!(scratch.read("page.html").contains("potential-deadlock: MPI_Start at errors.c"));

    let (runs, file) = (scratch.path("runs"), scratch.path("found.sarif"));
    let mut command = scratch.command(*crate::support::RACETRACE);
    crate::support::run(
        command.current_dir(format!("{PROGRAMS}/..")).arg("analyze").arg(runs).arg("--sarif").arg(file),
    )
    .success();
    let result = &serde_json::from_str::<Value>(&scratch.read("found.sarif")).unwrap()["runs"][0]["results"][0];
    assert_eq!([&result["ruleId"], &result["level"]], ["potential-deadlock", "error"]);
    assert_eq!(result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], "programs/errors.c");
}
