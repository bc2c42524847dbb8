//! Bad input gets one clear line, and loses nothing.

use crate::support::{Mpi, RACETRACE, Scratch, assert_complete, of_runs, run};
use racetrace_synthetic::{racing_gather, write_run};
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

#[test]
fn a_run_is_no_folder_to_record_into() {
    let scratch = Scratch::with_runs(Mpi::Mpich, 2, "ring.c", 1);
    scratch.record(&["--out", "runs/run001"], &["true"]).refused(&["runs/run001", "a run itself"]);
}

#[test]
fn exec_names_a_program_that_is_not_found() {
    Scratch::new().racetrace(&["exec", "--out", "runs/one", "--", "no-such-app"]).refused(&["`no-such-app`"]);
}

#[test]
fn a_folder_that_is_missing_or_has_no_runs_is_named() {
    let scratch = Scratch::new();
    scratch.racetrace(&["analyze", "absent"]).refused(&["absent"]);
    fs::create_dir_all(scratch.path("empty/photos")).unwrap();
    scratch.write("empty/notes.txt", "");
    scratch.racetrace(&["analyze", "empty"]).refused(&["empty", "no run"]);
}

#[test]
fn stray_files_change_nothing() {
    let scratch = Scratch::with_runs(Mpi::Mpich, 2, "ring.c", 2);
    fs::create_dir(scratch.path("runs/plots")).unwrap();
    for stray in ["notes.txt", "plots/a.svg", ".DS_Store", "run001/core", "run001/old.trace"] {
        scratch.write(&format!("runs/{stray}"), "stray");
    }
    let analysis = scratch.analysis();
    assert_complete(&analysis, &[20, 20]);
    assert_eq!(analysis["verdict"], "deterministic");
}

#[test]
fn a_single_run_is_analysed_with_a_note() {
    let scratch = Scratch::with_runs(Mpi::Mpich, 2, "ring.c", 1);
    assert_eq!(scratch.analysis()["verdict"], "inconclusive");
    let summary = scratch.racetrace(&["analyze", "runs"]).success().stdout;
    assert!(summary.contains("nothing to compare"), "{summary}");
}

#[test]
fn a_missing_rank_is_named_and_is_no_difference() {
    let scratch = Scratch::with_runs(Mpi::Mpich, 2, "ring.c", 3);
    fs::remove_file(&scratch.traces("run002")[1]).unwrap();
    let analysis = scratch.analysis();
    assert_eq!(of_runs(&analysis, "complete"), [true, false, true]);
    assert_eq!(analysis["verdict"], "deterministic");
    let ran = scratch.racetrace(&["analyze", "runs"]).success();
    let said = ran.stdout + &ran.stderr;
    assert!(said.lines().any(|line| line.contains("run002") && line.contains("rank-1.trace is missing")), "{said}");
}

#[test]
fn a_trace_of_a_newer_format_is_named_with_the_remedy() {
    let scratch = Scratch::with_runs(Mpi::Mpich, 2, "ring.c", 1);
    let trace = &scratch.traces("run001")[0];
    let mut bytes = fs::read(trace).unwrap();
    let newer = racetrace_trace::VERSION + 1;
    bytes[8..16].copy_from_slice([newer, !newer].map(u32::to_le_bytes).as_flattened());
    fs::write(trace, bytes).unwrap();
    scratch.racetrace(&["analyze", "runs"]).refused(&["rank-0.trace", "upgrade racetrace"]);
}

#[test]
fn lack_of_memory_is_one_line_and_leaves_no_part_of_a_file() {
    let scratch = Scratch::new();
    write_run(&scratch.path("runs/run001"), 2, racing_gather(2, 20_000, 0, 1));
    let limited = |megabytes: u32, words: &str| {
        let script = format!("ulimit -v {}; exec \"$0\" {words}", 1024 * megabytes);
        run(scratch.command("sh").env("RAYON_NUM_THREADS", "2").args(["-c", &script, *RACETRACE]))
    };
    // With less, the system cannot load the program.
    let least = (8..).step_by(2).find(|&megabytes| limited(megabytes, "--version").code == Some(0)).unwrap();
    let export = "export runs/run001 --format events --out out/file";
    fs::create_dir(scratch.path("out")).unwrap();
    for words in ["analyze runs", "timing runs", "report runs --out out/file", export] {
        scratch.write("out/file", "kept");
        let tries = (least..1024).step_by(3).map(|megabytes| limited(megabytes, words));
        let failures = tries.take_while(|ran| ran.code != Some(0)).map(|ran| {
            ran.refused(&["memory"]);
            assert_eq!(
                (&scratch.read("out/file")[..], fs::read_dir(scratch.path("out")).unwrap().count()),
                ("kept", 1)
            );
        });
        assert!((1..100).contains(&failures.count()), "{words}");
    }
}
