//! The user's loop in one folder: record, explain, change the program, and record again.

use crate::support::{Mpi, PROGRAMS, Ran, Scratch, mpi_turn, run};
use serde_json::json;
use std::path::Path;

fn build(scratch: &Scratch, flags: &[&str]) {
    Mpi::OpenMpi.compile(&Path::new(PROGRAMS).join("arrivals.c"), &scratch.path("app"), flags);
}

/// Two runs, in whose race each sender wins once.
fn build_and_record(scratch: &Scratch, flags: &[&str]) {
    build(scratch, flags);
    for (slow, winner) in [("1", "2"), ("2", "1")] {
        let _turn = mpi_turn();
        run(scratch.record_command(&[], &["mpiexec.openmpi", "-n", "3", "./app"]).env("SLOW", slow)).success();
        let last = scratch.analysis()["runs"].as_array().unwrap().last().unwrap()["name"].clone();
        assert!(
            scratch
                .messages(last.as_str().unwrap())
                .iter()
                .any(|it| it["receive_ordinal"] == "0" && it["sender"] == winner)
        );
    }
}

fn experiment(scratch: &Scratch, arguments: &[&str]) -> Ran {
    let _turn = mpi_turn();
    scratch.racetrace(arguments)
}

fn summary(scratch: &Scratch) -> String {
    scratch.racetrace(&["analyze", "runs"]).success().stdout
}

#[test]
fn experiments_leave_out_the_runs_of_an_earlier_build_and_keep_their_findings() {
    let scratch = Scratch::new();
    build_and_record(&scratch, &[]);
    assert!(summary(&scratch).ends_with("racetrace explain runs\n"));
    assert_eq!(experiment(&scratch, &["explain", "runs", "--json"]).json()["causes"][0]["kind"], "race");
    experiment(&scratch, &["confirm", "runs"]).success();
    let causes = scratch.read("runs/run002/causes.json");

    build(&scratch, &["-DMENDED"]);
    experiment(&scratch, &["explain", "runs"]).refused(&["rebuilt, or its input edited, since runs/run002"]);
    build_and_record(&scratch, &["-DMENDED"]);
    let words = summary(&scratch);
    assert!(words.contains("in each of the 2 settings, and in their output in 1 of those."), "{words}");
    let explained = experiment(&scratch, &["explain", "runs"]).success();
    assert!(
        explained.stdout.contains("nothing to explain") && explained.stderr.contains("leaving out 2 runs"),
        "{explained:?}"
    );
    assert_eq!(scratch.read("runs/run002/causes.json"), causes);
    assert_eq!(experiment(&scratch, &["confirm", "runs", "--json"]).json()["sources"][0]["effect"], "none-seen");
    assert_eq!(scratch.analysis()["sources"][0]["effect"], "changes-output");

    build_and_record(&scratch, &["-DUNSTEADY"]);
    assert_eq!(experiment(&scratch, &["explain", "runs", "--json"]).json()["causes"][0]["setting"], json!(2));
}

#[test]
fn runs_that_differ_only_in_their_messages_are_sent_to_confirm() {
    let scratch = Scratch::new();
    build_and_record(&scratch, &["-DMENDED"]);
    assert!(summary(&scratch).ends_with("racetrace confirm runs\n"));
    let replayed = experiment(&scratch, &["replay", "runs/run001", "--only", "main"]).success();
    assert!(replayed.stdout.ends_with("and has the same results\n"), "{replayed:?}");
}

#[test]
fn results_that_differ_for_an_unknown_cause_still_do_harm() {
    let scratch = Scratch::new();
    build_and_record(&scratch, &["-DUNSTEADY"]);
    assert_eq!(experiment(&scratch, &["explain", "runs", "--json"]).json()["causes"][0]["kind"], "unknown");
    assert_eq!(scratch.racetrace(&["analyze", "runs", "--fail-on", "harm"]).code, Some(1));
}

/// Its race shows in the output only if the deck says so.
fn record_with_deck(scratch: &Scratch, deck: &str) {
    scratch.write("deck", deck);
    let script = r#"said=$(mpiexec.openmpi -n 3 ./app); if [ "$(cat deck)" = loud ]; then echo "$said"; fi"#;
    scratch.record(&[], &["sh", "-c", script]).success();
}

#[test]
fn a_finding_of_confirm_holds_only_for_the_input_that_it_was_made_with() {
    let scratch = Scratch::new();
    build(&scratch, &[]);
    let effect = || scratch.analysis()["sources"][0]["effect"].clone();
    record_with_deck(&scratch, "quiet");
    experiment(&scratch, &["confirm", "runs"]).success();
    assert_eq!(effect(), "none-seen");

    scratch.write("deck", "loud");
    experiment(&scratch, &["confirm", "runs"]).refused(&["its input edited"]);
    record_with_deck(&scratch, "loud");
    assert_eq!(effect(), json!(null));
    experiment(&scratch, &["confirm", "runs"]).success();
    assert_eq!(effect(), "changes-output");

    // Going back makes the first run current again, and loses nothing of the second.
    scratch.write("deck", "quiet");
    assert_eq!(experiment(&scratch, &["confirm", "runs", "--json"]).json()["sources"][0]["effect"], "none-seen");
    assert_eq!(effect(), "changes-output");
}

#[test]
fn confirm_tries_a_race_in_each_setting_of_a_sweep() {
    let scratch = Scratch::new();
    build(&scratch, &[]);
    let script = "mpiexec.openmpi -n 3 ./app | {filter}";
    scratch.record(&["--parameter", "filter", "sort,cat"], &["sh", "-c", script]).success();
    assert_eq!(experiment(&scratch, &["confirm", "runs", "--json"]).json()["sources"][0]["effect"], "changes-output");
}
