//! Which polls of real programs race, and which loops only spin.

use crate::support::{Mpi, PROGRAMS, Scratch};
use std::collections::BTreeSet;
use std::path::Path;

#[track_caller]
fn assert_clean(scratch: &Scratch) {
    let analysis = scratch.analysis();
    assert_eq!(analysis["verdict"], "deterministic", "{analysis}");
}

#[test]
fn each_poll_that_the_program_can_act_on_is_a_source() {
    let text = include_str!("../programs/polls_acted_on.c");
    let marked: BTreeSet<u64> =
        (1..).zip(text.lines()).filter(|(_, it)| it.ends_with("// races")).map(|it| it.0).collect();
    for mpi in Mpi::all() {
        let analysis = Scratch::with_runs(mpi, 2, "polls_acted_on.c", 1).analysis();
        assert_eq!(analysis["verdict"], "latent");
        let sources = analysis["sources"].as_array().unwrap();
        assert!(sources.iter().all(|source| source["kind"] == "completion-order"), "{mpi:?}: {analysis}");
        assert_eq!(sources.iter().map(|source| source["line"].as_u64().unwrap()).collect::<BTreeSet<_>>(), marked);
    }
}

#[test]
fn loops_that_only_spin_are_clean_however_they_are_written_or_compiled() {
    for (mpi, optimisation) in [(Mpi::Mpich, "-O0"), (Mpi::OpenMpi, "-O2")] {
        let scratch = Scratch::new();
        mpi.compile(&Path::new(PROGRAMS).join("spin_loops.c"), &scratch.path("spin"), &[optimisation]);
        scratch.record(&["--runs", "2"], &[&mpi.tool("mpiexec"), "-n", "2", "./spin"]).success();
        assert_clean(&scratch);
    }
}

#[test]
fn a_first_try_that_is_written_out_is_part_of_its_loop_in_fortran_and_python() {
    for file in ["spin_loop.f90", "spin_loop.py"] {
        assert_clean(&Scratch::with_runs(Mpi::OpenMpi, 2, file, 2));
    }
}
