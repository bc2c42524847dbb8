//! `racetrace confirm` on races whose other side is known.

use crate::support::{Mpi, PROGRAMS, Ran, Scratch, mpi_turn, of_runs};
use serde_json::Value;
use std::fs;
use std::path::Path;

fn recorded(mpi: Mpi, case: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.record(&[], &[mpi.launch(3, "effects.c"), vec![case.to_owned()]].concat()).success();
    scratch
}

fn in_turn(scratch: &Scratch, arguments: &[&str]) -> Ran {
    let _turn = mpi_turn();
    scratch.racetrace(arguments)
}

fn confirm(scratch: &Scratch, options: &[&str]) -> Vec<Value> {
    let found = in_turn(scratch, &[&["confirm", "runs", "--json"], options].concat()).json();
    found["sources"].as_array().unwrap().clone()
}

#[track_caller]
fn assert_finding(sources: &[Value], effect: &str, phrase: &str) {
    assert!(sources.len() == 1 && sources[0]["effect"] == effect, "{sources:?}");
    assert!(sources[0]["account"].as_str().unwrap().contains(phrase), "{sources:?}");
}

#[track_caller]
fn assert_undecided(sources: &[Value], phrase: &str) {
    assert!(sources.len() == 1 && sources[0]["effect"].is_null(), "{sources:?}");
    assert!(sources[0]["undecided"].as_str().unwrap().contains(phrase), "{sources:?}");
}

#[test]
fn one_clean_run_of_the_shared_tag_gives_a_failing_witness_and_the_mended_version_none() {
    let record = |arguments: &[&str]| {
        let scratch = Scratch::new();
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples/shared-tag/exchange.c");
        Mpi::OpenMpi.compile(&source, &scratch.path("exchange"), &[]);
        scratch.record(&[], &[&["mpiexec.openmpi", "-n", "3", "./exchange"], arguments].concat()).success();
        scratch
    };
    let scratch = record(&[]);
    let text = in_turn(&scratch, &["confirm", "runs"]).success().stdout;
    assert!(text.starts_with("1. fails: MPI_Recv at exchange.c:55 in main, through exchange.c:31"), "{text}");
    let command = text.lines().find_map(|line| line.trim().strip_prefix("To repeat it: racetrace ")).unwrap();
    let replayed = in_turn(&scratch, &command.split(' ').collect::<Vec<_>>()).success().stdout;
    assert!(replayed.contains("repeats") && replayed.contains("failed with exit status 1"), "{replayed}");
    assert!(scratch.read("racetrace-replays/run001/stderr").contains("is in round 1, but took"));

    let analysis = scratch.analysis();
    assert_eq!(of_runs(&analysis, "name"), ["run001"]);
    assert_eq!(analysis["sources"][0]["effect"], "fails");
    assert_finding(&confirm(&record(&["mended"]), &[]), "none-seen", "3 alternatives tried");
}

#[test]
fn a_harmless_race_is_blamed_neither_for_a_later_one_nor_for_timings_or_mixed_lines() {
    let scratch = recorded(Mpi::OpenMpi, "two");
    let text = fs::read_to_string(Path::new(PROGRAMS).join("effects.c")).unwrap();
    let line = |mark| Value::from(text.lines().position(|line| line.ends_with(mark)).unwrap() + 1);
    let expected = [(line("// harmful"), "changes-output".into()), (line("// harmless"), "none-seen".into())];
    let effects =
        |sources: &[Value]| sources.iter().map(|it| (it["line"].clone(), it["effect"].clone())).collect::<Vec<_>>();
    assert_eq!(effects(&confirm(&scratch, &[])), expected);
    assert_eq!(effects(scratch.analysis()["sources"].as_array().unwrap()), expected);
}

#[test]
fn another_order_of_one_ranks_lines_is_an_effect() {
    assert_finding(
        &confirm(&recorded(Mpi::OpenMpi, "order"), &[]),
        "changes-output",
        "rank 0's stdout in another order",
    );
}

#[test]
fn data_that_is_never_printed_is_compared_too() {
    assert_finding(&confirm(&recorded(Mpi::OpenMpi, "data"), &[]), "changes-data", "MPI_Bcast");
}

#[test]
fn a_file_counts_without_being_named_and_may_be_checked() {
    let scratch = recorded(Mpi::OpenMpi, "file");
    scratch.write("expected", &scratch.read("result"));
    assert_finding(&confirm(&scratch, &[]), "changes-output", "to result");
    assert_finding(&confirm(&scratch, &["--result", "result"]), "changes-output", "to result");
    assert_finding(&confirm(&scratch, &["--check", "cmp result expected"]), "fails", "rejected by --check");
    in_turn(&scratch, &["confirm", "runs", "--result", "other"]).refused(&["wrote no", "other"]);
    in_turn(&scratch, &["confirm", "runs", "--check", "false"]).refused(&["unchanged replay", "--check"]);
}

#[test]
fn a_pin_that_no_longer_applies_is_no_hang_of_the_program() {
    assert_finding(&confirm(&recorded(Mpi::OpenMpi, "stale"), &[]), "none-seen", "1 alternative tried");
}

#[test]
fn a_true_hang_is_a_failure() {
    assert_finding(&confirm(&recorded(Mpi::OpenMpi, "hang"), &[]), "fails", "waiting for rank 2");
}

#[test]
fn a_message_that_is_too_long_for_the_wildcard_fails_in_the_witness_and_its_replay() {
    let scratch = recorded(Mpi::Mpich, "overflow");
    let sources = confirm(&scratch, &[]);
    assert_finding(&sources, "fails", "rank 2's message (tag 0, 8 bytes)");
    let replayed = in_turn(&scratch, &["replay", sources[0]["witness"].as_str().unwrap()]).success().stdout;
    assert!(replayed.contains("repeats") && replayed.contains("failed"), "{replayed}");
}

#[test]
fn a_spent_budget_claims_no_effect() {
    assert_undecided(&confirm(&recorded(Mpi::OpenMpi, "data"), &["--budget", "0.001"]), "budget");
}

#[test]
fn a_hang_behind_an_answer_that_the_program_never_saw_is_a_failure() {
    assert_finding(&confirm(&recorded(Mpi::OpenMpi, "starved"), &[]), "fails", "the run hung");
}

#[test]
fn a_loop_that_polls_for_ever_is_a_hang() {
    assert_finding(
        &confirm(&recorded(Mpi::OpenMpi, "spins"), &[]),
        "fails",
        "the run made no progress until it was ended",
    );
}

#[test]
fn waiting_for_a_forced_message_that_is_never_sent_is_no_failure() {
    for (mpi, case) in [(Mpi::Mpich, "held_sendrecv"), (Mpi::OpenMpi, "held_persistent")] {
        assert_undecided(&confirm(&recorded(mpi, case), &[]), "could not be forced");
    }
}

/// What `confirm` finds when the runs whose numbers fit the shell's `pattern` are killed. The recording is
/// number 1, the control 2, and the first forced run 3.
fn with_kills(pattern: &str) -> Vec<Value> {
    let (scratch, launch) = (Scratch::new(), Mpi::OpenMpi.shell_launch(3, "effects.c", "killed"));
    let script = format!("echo >> count; case $(wc -l < count) in {pattern}) export IS_KILLED=1;; esac; {launch}");
    scratch.record(&[], &["sh", "-c", &script]).success();
    // The count must outlast each run.
    confirm(&scratch, &["--unprotected"])
}

#[test]
fn one_kill_from_outside_is_no_failure() {
    assert_finding(&with_kills("3"), "none-seen", "only once");
}

#[test]
fn a_failure_that_unchanged_replays_have_too_is_not_blamed_on_the_race() {
    assert_undecided(&with_kills("[3-9]"), "unchanged replays");
}

#[test]
fn a_lasting_change_in_what_looks_like_a_time_is_an_effect() {
    assert_finding(&confirm(&recorded(Mpi::OpenMpi, "simulated_time"), &[]), "changes-output", "impact at time 2.25");
}
