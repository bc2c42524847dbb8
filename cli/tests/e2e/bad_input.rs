//! Bad input gets one clear line, and loses nothing.

use crate::support::Scratch;
use std::fs;

#[test]
fn a_launcher_that_is_not_found_is_named_and_leaves_no_run() {
    let scratch = Scratch::new();
    scratch.record(&[], &["no-such-mpirun", "app"]).refused(&["`no-such-mpirun`", "not found on PATH"]);
    scratch.record(&[], &["mpirun -n 2 app"]).refused(&["`mpirun -n 2 app`", "sh -c"]);
    assert!(!scratch.path("runs/run001").exists());
}

#[test]
fn a_command_that_never_starts_mpi_runs_once_and_its_output_is_set_aside() {
    let scratch = Scratch::new();
    let ran = scratch.record(&["--runs", "5"], &["sh", "-c", "echo ran >>count; echo hello"]);
    let ran = ran.refused(&["never started MPI", "statically linked"]);
    let kept = ran.stderr.rsplit_once("its output is in ").unwrap().1.trim_end().trim_end_matches(')');
    assert_eq!(fs::read_to_string(format!("{kept}/stdout")).unwrap(), "hello\n");
    assert_eq!(scratch.read("count"), "ran\n");
    assert!(!scratch.path("runs/run001").exists());
}

#[test]
fn a_command_that_keeps_failing_before_mpi_is_quoted_and_given_up() {
    let scratch = Scratch::new();
    let command = ["sh", "-c", "echo ran >>count; printf '%s\\n' ---- 'not enough slots' >&2; exit 7"];
    scratch.record(&["--runs", "50"], &command).refused(&["exit status 7", "not enough slots"]);
    assert_eq!(scratch.read("count").lines().count(), 3);
}

#[test]
fn mistakes_in_the_options_are_refused_before_the_command_runs() {
    let scratch = Scratch::new();
    scratch.write("file", "kept");
    let refused = |options: &[&str], word, phrases| scratch.record(options, &["touch", "ran", word]).refused(phrases);
    refused(&[], "{ranks}", &["{ranks} has no parameter", "--parameter ranks"]);
    refused(&["--parameter", "n", "2,4"], "n", &["--parameter n", "no {n}"]);
    refused(&["--input", "absent.txt"], "x", &["absent.txt", "No such file"]);
    refused(&["--input", "."], "x", &["must be a file"]);
    refused(&["--out", "file"], "x", &["file", "not a folder"]);
    refused(&["--prepare", "exit 3"], "x", &["`exit 3` failed"]);
    assert!(!scratch.path("ran").exists() && !scratch.path("runs/run001").exists());
    assert_eq!(scratch.read("file"), "kept");
}

#[test]
fn a_timeout_must_be_a_positive_number() {
    for timeout in ["0", "nan", "inf", "soon"] {
        let ran = Scratch::new().record(&["--timeout", timeout], &["true"]);
        assert!(ran.code == Some(2) && ran.stderr.contains("seconds above zero"), "{ran:?}");
    }
}
