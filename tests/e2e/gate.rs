//! `--fail-on` and `--allow`.

use crate::support::Scratch;
use racetrace_synthetic::write_run;
use racetrace_trace::{Form, Operation};

/// Line 5 races and decides what line 6 sends. Line 8 races too, but no run shows it.
fn runs(differ: bool) -> Scratch {
    let scratch = Scratch::new();
    for run in 0..2 {
        let first = if differ { 1 + run } else { 1 };
        write_run(&scratch.path(&format!("runs/run{run}")), 3, |rank, script| {
            if rank > 0 {
                script.at(1).send(0, 0);
                script.at(2).recv(0, first);
                return script.at(3).send(0, 9);
            }
            [first, 3 - first].into_iter().for_each(|from| script.at(5).recv_any(from, 0));
            (1..3).for_each(|to| script.at(6).send(to, first));
            (1..3).for_each(|from| script.at(8).recv_any(from, 9));
        });
    }
    scratch
}

fn status(scratch: &Scratch, options: &str) -> i32 {
    scratch.racetrace(&format!("analyze runs {options}").split_whitespace().collect::<Vec<_>>()).code.unwrap()
}

#[test]
fn the_example_of_a_source_says_what_each_run_did_or_could_have_done() {
    let example = |differ| runs(differ).analysis()["sources"][0]["example"].clone();
    let message = |from| format!("rank {from}'s message (tag 0, 8 bytes), sent at app.c:1");
    assert_eq!(example(true), format!("In run0 rank 0 took {}; in run1 it took {}.", message(1), message(2)));
    assert_eq!(example(false), format!("In run0 rank 0 took {}; it could have taken {}.", message(1), message(2)));
}

#[test]
fn a_latent_race_fails_only_the_stricter_gate() {
    let scratch = runs(false);
    assert_eq!(["", "--fail-on differences", "--fail-on races"].map(|options| status(&scratch, options)), [0, 0, 1]);
}

#[test]
fn an_allowed_race_is_accepted_with_what_follows_from_it() {
    let scratch = runs(true);
    for (options, expected) in [
        ("--fail-on differences", 1),
        ("--fail-on differences --allow app.c:6", 1),
        ("--fail-on differences --allow app.c:5", 0),
        ("--fail-on races --allow app.c:5", 1),
        ("--fail-on races --allow app.c:5 --allow app.c:8", 0),
        ("--fail-on races --allow main", 0),
    ] {
        assert_eq!(status(&scratch, options), expected, "{options}");
    }
}

#[test]
fn a_gate_with_nothing_to_compare_says_so() {
    let scratch = runs(false);
    let warning =
        |folder| scratch.racetrace(&["analyze", folder, "--json", "--fail-on", "differences"]).success().stderr;
    assert!(warning("runs/run0").contains("fewer than two complete runs"));
    assert_eq!(warning("runs"), "");
}

#[test]
fn a_gap_fails_only_the_gate_that_asks_for_it_whatever_races_are_allowed() {
    let scratch = runs(false);
    assert_eq!(status(&scratch, "--fail-on inconclusive"), 0);
    std::fs::remove_dir_all(scratch.path("runs/run1")).unwrap();
    for (options, expected) in [
        ("--fail-on races --allow main", 0),
        ("--fail-on races,inconclusive --allow main", 1),
        ("--fail-on inconclusive --fail-on differences", 1),
    ] {
        assert_eq!(status(&scratch, options), expected, "{options}");
    }
}

#[test]
fn every_gate_fails_when_all_runs_deadlock() {
    let scratch = Scratch::new();
    for run in 0..2 {
        write_run(&scratch.path(&format!("runs/run{run}")), 2, |rank, script| {
            let pattern = script.pattern(Some(1 - rank), Some(0));
            script.at(7).hang("MPI_Recv", Operation::Receive { pattern, form: Form::Blocking });
        });
    }
    for gate in ["differences", "races", "inconclusive"] {
        let ran = scratch.racetrace(&["analyze", "runs", "--fail-on", gate, "--allow", "main"]);
        let headline = "Verdict: inconclusive. Both runs failed: run0 deadlocked, with rank 0 in MPI_Recv at app.c:7";
        assert!(ran.code == Some(1) && ran.stdout.starts_with(headline), "{ran:?}");
    }
    assert_eq!(status(&scratch, ""), 0);
}
