//! `mpirun racetrace analyze`, `timing` and `report`, with the `cluster` feature.

use crate::support::{Mpi, RACETRACE, Ran, Scratch, mpi_turn, run};
use racetrace_synthetic::write_run;
use std::fs;

fn analyze_on(scratch: &Scratch, ranks: &str, options: &[&str]) -> Ran {
    let _turn = mpi_turn();
    let launch = [&Mpi::OpenMpi.tool("mpiexec"), "-n", ranks, *RACETRACE, "analyze", "runs"];
    run(scratch.command("timeout").arg("120").args(launch).args(options))
}

/// Seven runs in three patterns, at unequal distances.
fn racing_runs() -> Scratch {
    let scratch = Scratch::new();
    for run in 0..7 {
        write_run(&scratch.path(&format!("runs/run{run}")), 4, |rank, script| {
            for step in 0..30 {
                match rank {
                    0 => (0..3)
                        .for_each(|turn| script.at(5).recv_any(1 + (turn + u32::from(step < run % 3 * 10)) % 3, 0)),
                    _ => script.at(7).send(0, 0),
                }
                script.at(9).barrier();
            }
        });
    }
    scratch
}

#[test]
fn any_number_of_ranks_gives_the_very_same_answer() {
    let scratch = racing_runs();
    let alone = scratch.racetrace(&["analyze", "runs", "--json"]).success().stdout;
    assert!(alone.contains(r#""patterns":3"#), "{alone}");
    for ranks in ["1", "3", "9"] {
        assert_eq!(analyze_on(&scratch, ranks, &["--json"]).success().stdout, alone, "on {ranks} ranks");
    }
}

#[test]
fn times_and_reports_are_the_same_too_whether_the_ranks_share_runs_or_segments() {
    let scratch = racing_runs();
    for segments in [None, Some(("RACETRACE_SEGMENT_CALLS", "10"))] {
        let results = |launcher: &[&str]| {
            let _turn = mpi_turn();
            let output = |words: &[&str]| {
                run(scratch.command("timeout").arg("120").args(launcher).arg(*RACETRACE).args(words).envs(segments))
                    .success()
                    .stdout
            };
            let printed =
                [["analyze", "runs", "--json"], ["timing", "runs", "--json"], ["report", "runs", "-oreport.html"]];
            (printed.map(|words| output(&words)), scratch.read("report.html"))
        };
        assert!(results(&[]) == results(&["mpiexec.openmpi", "-n", "3"]), "{segments:?}");
    }
}

#[test]
fn slices_and_a_damaged_first_run_give_the_same_answer_too() {
    let scratch = racing_runs();
    let trace = &scratch.traces("run0")[0];
    fs::write(trace, &fs::read(trace).unwrap()[..700]).unwrap();
    for options in [&["--json", "--slice", "barriers"][..], &["--all"]] {
        let alone = scratch.racetrace(&[&["analyze", "runs"], options].concat()).success().stdout;
        assert_eq!(analyze_on(&scratch, "3", options).success().stdout, alone);
    }
}

#[test]
fn the_job_ends_with_the_status_of_a_finding_or_an_error() {
    let scratch = racing_runs();
    assert_eq!(analyze_on(&scratch, "2", &["--fail-on", "differences"]).code, Some(1));
    let newer = [&b"RACETRC\n"[..], &99_u32.to_le_bytes(), &(!99_u32).to_le_bytes()].concat();
    fs::write(&scratch.traces("run3")[0], newer).unwrap();
    let ran = analyze_on(&scratch, "2", &[]);
    assert!(ran.code == Some(2) && ran.stderr.contains("trace format 99"), "{ran:?}");
}
