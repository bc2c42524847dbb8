//! Runs that end badly are kept and marked, and leave no process behind.

use crate::support::{Mpi, Scratch, assert_complete, mpi_turn, of_runs, run};
use serde_json::{Value, json};
use std::path::Path;
use std::process::{Child, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

/// Starts a process that leaves the process group, loses its parent and ignores SIGTERM.
const RUNAWAY: &str = r#"(trap '' TERM; setsid sleep 600 & echo $! >runaway)"#;

fn wait_until(what: &str, condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(120), "still waiting until {what}");
        sleep(Duration::from_millis(10));
    }
}

fn is_alive(scratch: &Scratch, id_file: &str) -> bool {
    let stat = std::fs::read_to_string(Path::new("/proc").join(scratch.read(id_file).trim()).join("stat"));
    stat.is_ok_and(|stat| !stat.contains(") Z "))
}

fn signal(child: &Child, signal: libc::c_int) {
    // SAFETY: no memory is involved, and the child has not been waited for, so its id is still its own.
    assert_eq!(unsafe { libc::kill(child.id() as libc::pid_t, signal) }, 0);
}

fn assert_cut_short_with_every_message(scratch: &Scratch) {
    let analysis = scratch.analysis();
    assert_eq!(of_runs(&analysis, "messages"), [200], "{analysis}");
    assert_eq!(of_runs(&analysis, "complete"), [false]);
    assert_eq!(analysis["verdict"], "inconclusive");
}

#[test]
fn every_message_survives_a_kill_an_abort_and_a_segmentation_fault() {
    for mpi in Mpi::all() {
        for how in ["kill", "abort", "segfault"] {
            let scratch = Scratch::new();
            let ran = scratch.record(&[], &["sh", "-c", &mpi.shell_launch(2, "bad_ending.c", how)]).success();
            assert!(ran.stderr.contains("runs/run001 failed with exit status"), "{mpi:?}, {how}: {ran:?}");
            assert_cut_short_with_every_message(&scratch);
        }
    }
}

/// One run that ends well, and then one for each way. The command stays the same, so they are of one setting.
fn runs_that_end(mpi: Mpi, ways: &[&str], suffix: &str) -> Scratch {
    let scratch = Scratch::new();
    let script = mpi.shell_launch(2, "bad_ending.c", "$HOW") + suffix;
    for how in ["well"].iter().chain(ways) {
        let _turn = mpi_turn();
        run(scratch.record_command(&[], &["sh", "-c", &script]).env("HOW", how)).success();
    }
    scratch
}

#[test]
fn each_failure_is_named_with_its_rank_and_last_call_even_if_a_script_hides_the_status() {
    for (mpi, suffix) in [(Mpi::OpenMpi, ""), (Mpi::Mpich, ""), (Mpi::OpenMpi, "; true")] {
        let scratch = runs_that_end(mpi, &["segfault", "abort", "exit", "truncate", "late"], suffix);
        let analysis = scratch.analysis();
        let told = |it: &Value| json!([it["kind"], it["cause"], it["at"]["rank"], it["at"]["call"]]);
        // MPICH's launcher may end the job before it has passed the library's message on. Only its status is then left.
        let is_message_lost = mpi == Mpi::Mpich && !scratch.read("runs/run005/stderr").contains("Fatal error");
        let truncated = json!(["mpi-error", "MPI_ERR_TRUNCATE", 1, "MPI_Recv"]);
        let expected = [
            json!(["success", null, null, null]),
            json!(["signal", libc::SIGSEGV, 1, "MPI_Barrier"]),
            json!(["abort", 9, 1, "MPI_Abort"]),
            json!(["exit", 1, 1, "MPI_Barrier"]),
            if is_message_lost { json!(["exit", 14, null, null]) } else { truncated },
            json!(["exit", 3, 1, "MPI_Finalize"]),
        ];
        assert_eq!(Vec::from_iter(of_runs(&analysis, "ending").iter().map(told)), expected, "{mpi:?}{suffix}");
        assert_eq!(analysis["verdict"], "non-deterministic");

        let headline =
            "5 of the 6 runs failed: run002 crashed with SIGSEGV on rank 1, after MPI_Barrier at bad_ending.c:20.";
        let gate = scratch.racetrace(&["analyze", "runs", "--fail-on", "differences", "--allow", "main"]);
        assert!(gate.code == Some(1) && gate.stdout.lines().next().unwrap().contains(headline), "{gate:?}");
        scratch.racetrace(&["report", "runs"]).success();
        let page = scratch.read("runs/report.html");
        assert!(page.contains(&format!("<h1>{headline}")) && page.contains(r#"id="verdict" class="failed""#));
    }
}

#[test]
fn a_killed_rank_is_no_difference() {
    for mpi in Mpi::all() {
        let scratch = runs_that_end(mpi, &["kill", "well"], "");
        let analysis = scratch.analysis();
        assert_eq!([&analysis["verdict"], &analysis["runs"][1]["ending"]["kind"]], ["deterministic", "cut-short"]);
        let gate = |runs: &str| scratch.racetrace(&["analyze", runs, "--fail-on", "races"]).code;
        assert_eq!([gate("runs"), gate("runs/run002")], [Some(0), Some(1)], "{mpi:?}");
    }
}

#[test]
fn ctrl_c_ends_a_hung_job_keeps_its_run_and_starts_no_other() {
    for mpi in Mpi::all() {
        let scratch = Scratch::new();
        let script = format!("echo $$ >launcher; exec {}", mpi.shell_launch(2, "bad_ending.c", "hang"));
        let _turn = mpi_turn();
        let mut command = scratch.record_command(&["--runs", "5"], &["sh", "-c", &script]);
        let record = command.stderr(Stdio::piped()).spawn().unwrap();
        wait_until("the job hangs", || scratch.path("hanging").exists());
        assert_eq!(scratch.manifest("run001")["exit"], "unfinished");
        signal(&record, libc::SIGINT);
        let output = record.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(130));
        assert!(String::from_utf8_lossy(&output.stderr).contains("interrupted"));
        assert_eq!(scratch.manifest("run001")["exit"], "interrupted");
        assert!(!is_alive(&scratch, "launcher"));
        assert_cut_short_with_every_message(&scratch);
    }
}

#[test]
fn a_timeout_ends_all_the_jobs_processes_and_no_others_and_the_next_run_goes_on() {
    let scratch = Scratch::new();
    // The first run hangs before MPI, so nothing depends on how far it gets in the time.
    let program = Mpi::Mpich.program("chatter.c");
    let script = format!("if [ -e runaway ]; then exec '{program}' 1; fi; {RUNAWAY}; sleep 600");
    let prepare = "[ -e server ] || { sleep 600 & echo $! >server; }";
    let ran = scratch.record(&["--runs", "2", "--timeout", "4", "--prepare", prepare], &["sh", "-c", &script]);
    let server_was_spared = is_alive(&scratch, "server");
    run(scratch.command("sh").args(["-c", "kill $(cat server)"]));
    assert!(server_was_spared && !is_alive(&scratch, "runaway"));
    assert!(ran.success().stderr.contains("runs/run001 timed out after 4 s"));
    assert_eq!(scratch.manifest("run001")["exit"], "timed-out");
    assert_eq!(scratch.traces("run002").len(), 1);
}

#[test]
fn a_process_that_the_command_leaves_behind_is_ended() {
    let scratch = Scratch::new();
    let script = format!("sleep 600 & echo $! >left; '{}' 1", Mpi::Mpich.program("chatter.c"));
    scratch.record(&[], &["sh", "-c", &script]).success();
    assert!(!is_alive(&scratch, "left"));
    assert_complete(&scratch.analysis(), &[1]);
}

#[test]
fn the_launcher_is_told_when_racetrace_is_killed() {
    let scratch = Scratch::new();
    let script = "echo $$ >launcher; touch started; exec sleep 600";
    let mut record = scratch.record_command(&[], &["sh", "-c", script]).spawn().unwrap();
    wait_until("the command starts", || scratch.path("started").exists());
    record.kill().unwrap();
    record.wait().unwrap();
    wait_until("the command ends", || !is_alive(&scratch, "launcher"));
    assert_eq!(scratch.manifest("run001")["exit"], "unfinished");
}

#[test]
fn a_failing_run_is_kept_with_its_output_and_the_rest_go_on() {
    let scratch = Scratch::new();
    let program = Mpi::Mpich.program("chatter.c");
    let script = format!("'{program}' 2; if mkdir once 2>&-; then echo out; echo err >&2; exit 3; fi");
    let ran = scratch.record(&["--runs", "3"], &["sh", "-c", &script]).success();
    assert!(ran.stderr.lines().count() == 1 && ran.stderr.contains("run001 failed with exit status 3"), "{ran:?}");
    assert_eq!([scratch.read("runs/run001/stdout"), scratch.read("runs/run001/stderr")], ["out\n", "err\n"]);
    let exits = ["run001", "run002", "run003"].map(|run| scratch.manifest(run)["exit"].clone());
    assert_eq!(exits, [3, 0, 0].map(|code| json!({ "code": code })));
}

#[test]
fn when_one_job_cannot_write_its_traces_it_runs_on_and_the_user_is_warned_once() {
    let scratch = Scratch::new();
    let job = Mpi::Mpich.shell_launch(2, "chatter.c", "2");
    let script = format!("{job}; RACETRACE_RUN=$PWD/absent {job} && echo finished");
    let ran = scratch.record(&["--runs", "2"], &["sh", "-c", &script]).success();
    assert!(ran.stderr.lines().count() == 1 && ran.stderr.contains("run001 is incomplete"), "{ran:?}");
    assert_eq!(scratch.read("runs/run002/stdout"), "finished\n");
    assert_eq!(of_runs(&scratch.analysis(), "complete"), [false, false]);
}
