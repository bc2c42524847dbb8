//! The extra runs that show whether a program acts on its polls.

use crate::support::{Mpi, PROGRAMS, Scratch, mpi_turn};
use std::path::Path;

fn record(mpi: Mpi, how: &str, options: &[&str]) -> Scratch {
    let (scratch, command) = (Scratch::new(), [mpi.launch(2, "early_answer.c"), vec![how.to_owned()]].concat());
    scratch.record(&[&["--runs", "2"], options].concat(), &command).success();
    scratch
}

#[test]
fn a_control_tells_a_loop_that_spins_from_a_poll_that_decides_and_leaves_no_other_trace() {
    for mpi in Mpi::all() {
        for (how, verdict, line) in
            [("spin", "deterministic", None), ("wait", "latent", Some(20)), ("crash", "latent", Some(20))]
        {
            let scratch = record(mpi, how, &[]);
            let analysis = scratch.analysis();
            assert_eq!(
                (&analysis["verdict"], analysis["sources"][0]["line"].as_u64()),
                (&verdict.into(), line),
                "{how}"
            );
            assert_eq!((analysis["runs"].as_array().unwrap().len(), scratch.read("result")), (2, "1".to_owned()));
        }
    }
}

#[test]
fn without_a_control_the_poll_is_a_gap_that_confirm_closes() {
    let scratch = record(Mpi::OpenMpi, "crash", &["--no-controls"]);
    let analysis = scratch.analysis();
    assert_eq!(analysis["verdict"], "inconclusive");
    assert!(analysis["settings"][0]["notes"][0].as_str().unwrap().contains("racetrace confirm"), "{analysis}");
    let _turn = mpi_turn();
    let confirmed = scratch.racetrace(&["confirm", "runs", "--json"]).json();
    assert_eq!(confirmed["sources"][0]["effect"], "fails", "{confirmed}");
    assert_eq!(scratch.analysis()["verdict"], "latent");
}

/// Asserts that the line marked in `file` is the only source, and gives the effect that `confirm` finds.
#[track_caller]
fn effect_of_marked_poll(scratch: &Scratch, file: &str) -> String {
    let text = std::fs::read_to_string(Path::new(PROGRAMS).join(file)).unwrap();
    let line = text.lines().position(|line| line.ends_with("// races")).unwrap() + 1;
    let analysis = scratch.analysis();
    assert_eq!(analysis["verdict"], "latent", "{analysis}");
    assert_eq!(Vec::from_iter(analysis["sources"].as_array().unwrap().iter().map(|it| &it["line"])), [line]);
    let _turn = mpi_turn();
    let confirmed = scratch.racetrace(&["confirm", "runs", "--json"]).json();
    confirmed["sources"][0]["effect"].as_str().unwrap_or_else(|| panic!("{confirmed}")).to_owned()
}

#[test]
fn a_poll_that_is_retried_races_if_its_failures_change_what_follows() {
    for (mpi, how, effect) in
        [(Mpi::OpenMpi, "abort", "fails"), (Mpi::Mpich, "give-up", "fails"), (Mpi::Mpich, "barrier", "changes-data")]
    {
        let (scratch, file) = (Scratch::new(), "remembered_poll.c");
        scratch.record(&["--runs", "2"], &[mpi.launch(2, file), vec![how.to_owned()]].concat()).success();
        assert_eq!(effect_of_marked_poll(&scratch, file), effect, "{how}");
    }
}

#[test]
fn a_poll_that_failed_in_every_run_races_if_an_early_success_changes_what_follows() {
    let (mpi, scratch, file) = (Mpi::OpenMpi, Scratch::new(), "remembered_poll.c");
    let library = scratch.path("late_sender.so");
    mpi.compile(&Path::new(PROGRAMS).join("late_sender.c"), &library, &["-shared", "-fPIC"]);
    mpi.compile(&Path::new(PROGRAMS).join(file), &scratch.path("program"), &[library.to_str().unwrap()]);
    scratch.record(&["--runs", "2"], &[&mpi.tool("mpiexec"), "-n", "2", "./program", "early"]).success();
    assert_eq!(effect_of_marked_poll(&scratch, file), "fails");
}

#[test]
fn a_loop_that_was_seen_to_retry_races_if_it_would_give_up() {
    let scratch = Scratch::with_runs(Mpi::OpenMpi, 2, "bounded_loop.c", 2);
    assert_eq!(effect_of_marked_poll(&scratch, "bounded_loop.c"), "fails");
}

#[test]
fn a_control_that_differs_for_another_reason_blames_no_poll() {
    let (scratch, job) = (Scratch::new(), Mpi::OpenMpi.shell_launch(2, "early_answer.c", "spin"));
    let ran =
        scratch.record(&["--runs", "2"], &["sh", "-c", &format!("{job} && test -z \"$RACETRACE_PLAN\"")]).success();
    assert!(ran.stderr.contains("no poll was changed"), "{ran:?}");
    assert_eq!(scratch.analysis()["verdict"], "inconclusive");
}
