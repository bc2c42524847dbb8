//! Commands give the same answers when they read runs in segments.

use crate::support::{Mpi, RACETRACE, Scratch, marked_lines, mpi_turn, run};
use serde_json::Value;

fn recorded(steps: &str, out: &str, scratch: &Scratch) {
    scratch.write("slow", "1");
    let command = ["sh", "-c", &Mpi::OpenMpi.shell_launch(3, "time_steps.c", steps)];
    scratch.record(&["--out", out, "--no-controls"], &command).success();
}

#[track_caller]
fn in_segments(scratch: &Scratch, arguments: &[&str]) -> String {
    run(scratch.command(*RACETRACE).args(arguments).env("RACETRACE_SEGMENT_CALLS", "12")).success().stdout
}

#[test]
fn exports_and_diffs_are_those_of_the_whole_runs() {
    let scratch = Scratch::new();
    recorded("12", "runs", &scratch);
    recorded("15", "longer", &scratch);
    let exports = ["messages", "events", "graphml", "dot"].map(|it| ["export", "runs/run001", "--format", it]);
    for arguments in exports.iter().chain([&["diff", "runs", "longer", "--json"]]) {
        assert_eq!(in_segments(&scratch, arguments), scratch.racetrace(arguments).success().stdout, "{arguments:?}");
    }
    let timeline = ["export", "runs/run001", "--format", "perfetto"];
    let [mut whole, mut segmented] = [scratch.racetrace(&timeline).success().stdout, in_segments(&scratch, &timeline)]
        .map(|text| serde_json::from_str::<Value>(&text).unwrap()["traceEvents"].as_array().unwrap().clone());
    assert!(whole != segmented, "arrows are numbered by segment, so this run was not cut");
    whole.iter_mut().chain(&mut segmented).for_each(|event| event["id"] = Value::Null);
    assert_eq!(whole, segmented);
}

#[test]
fn a_replay_that_is_planned_in_segments_repeats_the_recording_against_the_timing() {
    let scratch = Scratch::new();
    recorded("12", "runs", &scratch);
    scratch.write("slow", "2");
    let (_turn, replay) = (mpi_turn(), ["replay", "runs/run001", "--out", "runs"]);
    assert_eq!(in_segments(&scratch, &replay), "runs/run002 repeats runs/run001\n");
    let only = format!("time_steps.c:{}", marked_lines("time_steps.c", "gather").first().unwrap());
    let partial = in_segments(&scratch, &[&replay[..], &["--only", &only]].concat());
    assert_eq!(partial, "runs/run003 communicates as runs/run001 does, and has the same results\n");
    let shorter = Mpi::OpenMpi.launch(3, "time_steps.c");
    let departed = run(scratch
        .command(*RACETRACE)
        .args(replay)
        .arg("--")
        .args(shorter)
        .arg("7")
        .env("RACETRACE_SEGMENT_CALLS", "12"));
    assert!(departed.code == Some(2) && departed.stderr.contains("called MPI_Finalize"), "{departed:?}");
}
