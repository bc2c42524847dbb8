//! `racetrace replay` on real jobs.

use crate::benchmarks;
use crate::support::{Mpi, PROGRAMS, Ran, Scratch, mpi_turn, of_runs};
use std::fs;
use std::path::Path;

/// Replays `runs/run001` into `runs`.
fn replay(scratch: &Scratch, options: &[&str]) -> Ran {
    let _turn = mpi_turn();
    scratch.racetrace(&[&["replay", "runs/run001", "--out", "runs"], options].concat())
}

/// A run of `every_choice.c`, after which the other sender is made the slow one.
fn every_choice(mpi: Mpi) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("slow", "1");
    scratch.record(&[], &mpi.launch(3, "every_choice.c")).success();
    scratch.write("slow", "2");
    scratch
}

/// A run of `detour.c`, after which the other rank is made the sender.
fn detour(argument: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("sender", "1");
    scratch.record(&[], &["sh", "-c", &Mpi::OpenMpi.shell_launch(3, "detour.c", argument)]).success();
    scratch.write("sender", "2");
    scratch
}

#[track_caller]
fn assert_one_fingerprint(scratch: &Scratch, runs: usize) {
    let fingerprints = of_runs(&scratch.analysis(), "fingerprint");
    assert_eq!(fingerprints, vec![fingerprints[0].clone(); runs]);
}

#[test]
fn every_kind_of_choice_gets_its_recorded_answer_against_the_timing() {
    for mpi in Mpi::all() {
        let scratch = every_choice(mpi);
        assert_eq!(replay(&scratch, &[]).success().stdout, "runs/run002 repeats runs/run001\n");
        assert_eq!(scratch.read("runs/run002/stdout"), scratch.read("runs/run001/stdout"));
        assert_one_fingerprint(&scratch, 2);
    }
}

#[test]
fn requests_that_the_program_never_frees_add_nothing_to_the_output_of_a_replay() {
    let scratch = Scratch::new();
    scratch.record(&[], &["sh", "-c", &Mpi::Mpich.shell_launch(2, "time_steps.c", "1")]).success();
    assert_eq!(replay(&scratch, &[]).success().stdout, "runs/run002 repeats runs/run001\n");
}

#[test]
fn another_build_under_another_library_follows_the_recording() {
    let scratch = every_choice(Mpi::OpenMpi);
    Mpi::Mpich.compile(&Path::new(PROGRAMS).join("every_choice.c"), &scratch.path("other"), &["-O2"]);
    replay(&scratch, &["--", "mpiexec.mpich", "-n", "3", "./other"]).success();
    assert_eq!(scratch.read("runs/run002/stdout"), scratch.read("runs/run001/stdout"));
}

#[test]
fn only_the_named_site_is_pinned() {
    let scratch = every_choice(Mpi::OpenMpi);
    replay(&scratch, &["--only", "nonblocking"]).success();
    let [recorded, replayed] = ["runs/run001/stdout", "runs/run002/stdout"].map(|file| scratch.read(file));
    let pinned = |output: &str| output.lines().find(|line| line.starts_with("irecv")).unwrap().to_owned();
    assert_eq!(pinned(&replayed), pinned(&recorded));
    assert_ne!(replayed, recorded);
    replay(&scratch, &["--only", "every_choice.c:1"]).refused(&["no choice at every_choice.c:1"]);
}

#[test]
fn a_rank_that_leaves_the_recording_is_named_and_frees_the_one_that_waits_for_it() {
    let scratch = detour("");
    replay(&scratch, &[]).refused(&["left the recording", "MPI_Send", "detour.c:11", "MPI_Finalize", "detour.c:19"]);
    assert_eq!(scratch.read("runs/run002/stdout"), "from 2\n");
    let two_ranks = Mpi::OpenMpi.shell_launch(2, "ring.c", "");
    replay(&scratch, &["--", "sh", "-c", &two_ranks]).refused(&["2 ranks where the recording has 3"]);
}

#[test]
fn a_replay_that_is_held_by_a_posted_receive_is_ended() {
    replay(&detour("posted"), &[]).refused(&["left the recording", "it stopped making progress"]);
}

#[test]
fn threads_follow_their_own_recordings() {
    let scratch = Scratch::with_runs(Mpi::OpenMpi, 2, "threads.c", 1);
    replay(&scratch, &["--runs", "2"]).success();
    assert_one_fingerprint(&scratch, 3);
}

#[test]
fn the_benchmarks_replay_to_their_fingerprints() {
    for pattern in ["message-race", "amg", "mesh", "particles"] {
        let scratch = Scratch::new();
        scratch.record(&[], &benchmarks::launch(4, &format!("{pattern} --iterations 5"))).success();
        replay(&scratch, &[]).success();
        assert_one_fingerprint(&scratch, 2);
    }
}

#[test]
fn lammps_balances_its_load_as_recorded() {
    let scratch = Scratch::new();
    let input = fs::read_to_string("/usr/share/lammps/examples/balance/in.balance").unwrap();
    scratch.write("in.balance", &input.replace("10000", "200"));
    scratch.record(&["--input", "in.balance"], &["mpiexec.openmpi", "-n", "4", "lmp", "-log", "none"]).success();
    replay(&scratch, &[]).success();
    assert_one_fingerprint(&scratch, 2);
    assert_eq!(scratch.analysis()["verdict"], "latent");
}
