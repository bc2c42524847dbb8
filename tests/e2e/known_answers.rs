//! Programs whose message counts and verdicts follow from their text.

use crate::support::{Mpi, Scratch, assert_complete, mpi_turn, of_runs, run};
use serde_json::Value;

/// Records `runs` runs, holds them to the count, and returns the analysis.
fn analysis(mpi: Mpi, file: &str, ranks: u32, runs: u32, messages: u64) -> Value {
    let scratch = Scratch::with_runs(mpi, ranks, file, runs);
    let analysis = scratch.analysis();
    assert_complete(&analysis, &vec![messages; runs as usize]);
    assert_eq!(analysis["runs"][0]["ranks"], ranks);
    let rows = scratch.messages("run001");
    assert_eq!(rows.len() as u64, messages);
    assert!(rows.iter().all(|row| row["sent_bytes"] == row["received_bytes"]), "{mpi:?}: {rows:?}");
    analysis
}

fn assert_deterministic(file: &str, ranks: u32, messages: u64) {
    let [open_mpi, mpich] = [Mpi::OpenMpi, Mpi::Mpich].map(|mpi| {
        let analysis = analysis(mpi, file, ranks, 2, messages);
        assert_eq!(analysis["verdict"], "deterministic", "{mpi:?}: {analysis}");
        assert_eq!(analysis["distances"][0][1], 0.0);
        of_runs(&analysis, "fingerprint")
    });
    assert_eq!(open_mpi, mpich);
}

fn assert_counted(file: &str, ranks: u32, messages: u64) {
    for mpi in Mpi::all() {
        analysis(mpi, file, ranks, 1, messages);
    }
}

#[test]
fn a_ring_is_deterministic_whatever_its_timing() {
    assert_deterministic("ring.c", 4, 40);
}

#[test]
fn receives_match_in_the_order_of_posting_and_not_of_completion() {
    assert_deterministic("reverse_wait.c", 2, 6);
}

#[test]
fn the_number_of_failed_polls_is_no_difference() {
    assert_deterministic("poll_loop.c", 2, 10);
}

#[test]
fn every_send_mode_is_recorded_and_calls_that_move_no_message_are_not() {
    assert_deterministic("every_mode.c", 2, 13);
}

#[test]
fn derived_communicators_are_the_same_in_every_run_and_library() {
    assert_deterministic("communicators.c", 4, 40);
}

#[test]
fn wildcards_probes_and_waitany_leave_no_message_unmatched() {
    for file in ["gather_race.c", "probe_race.c", "waitany.c"] {
        assert_counted(file, 4, 15);
    }
}

#[test]
fn threads_lose_no_message() {
    assert_counted("threads.c", 2, 800);
}

#[test]
fn all_three_fortran_bindings_are_recorded_once() {
    for file in ["fortran_mpifh.f90", "fortran_usempi.f90", "fortran_f08.f90"] {
        assert_counted(file, 2, 5);
    }
}

#[test]
fn python_is_recorded_though_it_loads_mpi_late() {
    // Debian builds mpi4py with Open MPI.
    analysis(Mpi::OpenMpi, "python_gather.py", 3, 1, 10);
}

#[test]
fn every_message_of_lammps_is_recorded_and_matched() {
    let scratch = Scratch::new();
    let input = "/usr/share/lammps/examples/melt/in.melt";
    scratch.record(&[], &["mpiexec.openmpi", "-n", "4", "lmp", "-in", input, "-log", "none"]).success();
    // Open MPI's own monitoring counts as many.
    assert_complete(&scratch.analysis(), &[8448]);
}

#[test]
fn runs_are_apart_exactly_when_a_race_went_the_other_way() {
    for mpi in Mpi::all() {
        let (scratch, command) = (Scratch::new(), mpi.launch(3, "forced_order.c"));
        for winner in ["1", "2", "1"] {
            let _turn = mpi_turn();
            run(scratch.record_command(&[], &command).env("WINNER", winner)).success();
        }
        let analysis = scratch.analysis();
        assert_eq!(analysis["verdict"], "non-deterministic");
        let fingerprints = of_runs(&analysis, "fingerprint");
        assert!(fingerprints[0] != fingerprints[1] && fingerprints[0] == fingerprints[2]);
        assert!(analysis["distances"][0][1].as_f64().unwrap() > 0.0);
        assert_eq!(analysis["distances"][0][2], 0.0);
    }
}
