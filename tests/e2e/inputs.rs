//! Clocks and random sources: a replay gives back what the recording read.

use crate::support::{Mpi, PROGRAMS, RACETRACE, Ran, Scratch, mpi_turn, run};
use std::fs;

fn record(command: &[String], options: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    scratch.record(options, command).success();
    scratch
}

fn replay(scratch: &Scratch, variables: &[(&str, &str)]) -> Ran {
    let _turn = mpi_turn();
    let arguments = ["replay", "runs/run001", "--out", "again"];
    run(scratch.command(*RACETRACE).args(arguments).envs(variables.iter().copied()))
}

/// Two runs of the command print other things, and a replay prints the same.
#[track_caller]
fn assert_only_a_replay_repeats(command: &[String]) -> Scratch {
    let scratch = record(command, &["--runs", "2", "--no-controls"]);
    let replayed = replay(&scratch, &[]).success();
    assert_ne!(scratch.read("runs/run002/stdout"), scratch.read("runs/run001/stdout"), "{command:?}");
    assert_eq!(scratch.read("again/run001/stdout"), scratch.read("runs/run001/stdout"), "{command:?}");
    assert!(replayed.stdout.contains("repeats"), "{replayed:?}");
    scratch
}

fn readings(mpi: Mpi, how: &str) -> Vec<String> {
    [mpi.launch(1, "readings.c"), vec![how.to_owned()]].concat()
}

#[test]
fn a_replay_gives_back_every_reading_in_c_cpp_and_fortran() {
    for mpi in Mpi::all() {
        for file in ["readings.c", "readings.cpp", "readings.f90"] {
            assert_only_a_replay_repeats(&mpi.launch(1, file));
        }
    }
}

#[test]
fn a_replay_gives_back_every_reading_in_python_and_rust() {
    assert_only_a_replay_repeats(&Mpi::OpenMpi.launch(1, "readings.py"));
    let build = Scratch::new();
    let options = ["--edition", "2024", "-C", "linker=mpicc.openmpi", "-l", "mpi", &format!("{PROGRAMS}/readings.rs")];
    run(build.command("rustc").args(options).arg("--out-dir").arg(build.path("")).current_dir(PROGRAMS)).success();
    let program = build.path("readings").display().to_string();
    assert_only_a_replay_repeats(&["mpiexec.openmpi", "-n", "1", &program].map(String::from));
}

#[test]
fn an_interpreter_that_is_started_through_the_loader_gets_its_first_readings_back() {
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let loader = maps.split_whitespace().find(|word| word.contains("/ld-linux")).unwrap();
    let script = format!("{PROGRAMS}/readings.py");
    assert_only_a_replay_repeats(
        &["mpiexec.openmpi", "-n", "1", loader, "/usr/bin/python3", &script].map(String::from),
    );
}

#[test]
fn a_job_script_gets_its_dates_back() {
    let script = format!("date +%s.%N; time {}", Mpi::OpenMpi.shell_launch(2, "ring.c", ""));
    assert_only_a_replay_repeats(&["bash", "-c", &script].map(String::from));
}

#[test]
fn a_loop_that_spins_on_the_clock_takes_little_disk_and_turns_as_often_in_a_replay() {
    let scratch = assert_only_a_replay_repeats(&readings(Mpi::OpenMpi, "spin"));
    let files = fs::read_dir(scratch.path("runs/run001/inputs")).unwrap();
    let bytes: u64 = files.map(|file| file.unwrap().metadata().unwrap().len()).sum();
    assert!(bytes < 4_000_000, "{bytes} bytes for two million readings");
}

/// One control moves the calendar 400 days ahead.
#[test]
fn timed_waits_end_although_the_clocks_are_moved() {
    let analysis = record(&readings(Mpi::OpenMpi, "waits"), &["--runs", "2"]).analysis();
    assert_eq!(analysis["verdict"], "deterministic", "{analysis}");
}

#[test]
fn time_moves_forward_after_the_recorded_readings_are_used_up() {
    let scratch = record(&readings(Mpi::OpenMpi, "none"), &[]);
    replay(&scratch, &[("LONGER", "1")]);
    assert_eq!(scratch.manifest("../again/run001")["exit"]["code"], 0);
}

#[test]
fn a_replay_that_prints_something_else_says_so() {
    let scratch = record(&[Mpi::OpenMpi.launch(1, "causes.c"), vec!["unknown".to_owned()]].concat(), &[]);
    let replayed = replay(&scratch, &[]);
    assert!(!replayed.stdout.contains("repeats"), "{replayed:?}");
    assert!(replayed.stdout.contains(scratch.read("again/run001/stdout").trim()), "{replayed:?}");
}
