//! The programs in `examples` do what their opening comments say.

use crate::support::{Mpi, Scratch, mpi_turn, run};
use std::fs;
use std::path::{Path, PathBuf};

fn source(example: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples").join(example)
}

/// A scratch folder that holds the program as `example`.
fn built(example: &str, flags: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    Mpi::OpenMpi.compile(&source(example), &scratch.path("example"), flags);
    scratch
}

/// Records one run on three ranks into `out`, and returns what it printed.
fn record(scratch: &Scratch, out: &str, arguments: &[&str]) -> String {
    scratch.record(&["--out", out], &[&["mpiexec.openmpi", "-n", "3", "./example"], arguments].concat()).success();
    scratch.read(&format!("{out}/run001/stdout"))
}

fn assert_only_the_wildcard_is_blamed(scratch: &Scratch, example: &str) {
    let text = fs::read_to_string(source(example)).unwrap();
    let wildcard = text.lines().position(|line| line.contains("MPI_ANY_SOURCE")).unwrap() + 1;
    let analysis = scratch.analysis();
    let blamed: Vec<_> = analysis["sources"].as_array().unwrap().iter().map(|source| &source["line"]).collect();
    assert_eq!(blamed, [wildcard]);
}

/// Holds back the first message of each tag on the rank that `LATE` names, so that the test chooses the order of arrival.
const LATE_SENDER: &str = r#"
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>
static int late_send(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
    static int last_tag = -1;
    int rank;
    MPI_Comm_rank(comm, &rank);
    if (tag != last_tag && getenv("LATE") && rank == atoi(getenv("LATE"))) usleep(300000);
    last_tag = tag;
    return MPI_Send(data, count, type, to, tag, comm);
}
#define MPI_Send late_send
"#;

#[test]
fn of_two_races_and_a_timing_only_the_sum_of_energies_is_the_cause() {
    let (scratch, example) = (Scratch::new(), source("last-digits/energy.c"));
    scratch.write("late.h", LATE_SENDER);
    Mpi::OpenMpi.compile(&example, &scratch.path("example"), &["-include", scratch.path("late.h").to_str().unwrap()]);
    let _turn = mpi_turn();
    for late in ["1", "2"] {
        run(scratch.record_command(&[], &["mpiexec.openmpi", "-n", "3", "./example"]).env("LATE", late)).success();
    }

    // The README, the guide and the tutorial quote these lines.
    let analysis = scratch.analysis();
    let raced: Vec<_> = analysis["sources"].as_array().unwrap().iter().map(|source| &source["line"]).collect();
    assert_eq!(raced, [13, 22]);
    let difference = &analysis["settings"][0]["output"]["differences"][0];
    assert_eq!(difference["line"], 2);
    assert_eq!(difference["differing_lines"], 1);

    let explanation = scratch.racetrace(&["explain", "runs", "--json"]).json();
    let [cause] = &explanation["causes"].as_array().unwrap()[..] else { panic!("not one cause: {explanation}") };
    assert_eq!(cause["kind"], "race");
    assert_eq!(cause["line"], 13);
}

#[test]
fn one_run_of_the_first_race_names_its_wildcard() {
    let scratch = built("first-race/sum.c", &[]);
    assert!(record(&scratch, "runs", &[]).starts_with("pi = 3.14159265358"));
    assert_only_the_wildcard_is_blamed(&scratch, "first-race/sum.c");
}

#[test]
fn the_mended_exchange_runs_clean_and_keeps_its_harmless_race() {
    let scratch = built("shared-tag/exchange.c", &[]);
    assert_eq!(record(&scratch, "runs", &["mended"]), "303 cells refined into 2424\n");
    assert_only_the_wildcard_is_blamed(&scratch, "shared-tag/exchange.c");
}

#[test]
fn one_small_run_of_the_ring_predicts_its_hang_and_the_mended_ring_passes_when_large() {
    let scratch = built("head-to-head/ring.c", &[]);
    assert_eq!(record(&scratch, "runs", &["10"]), "rank 0 got 10 cells from rank 2\n");
    let analysis = scratch.analysis();
    let [error] = &analysis["errors"].as_array().unwrap()[..] else { panic!("not one error: {analysis}") };
    assert_eq!(error["kind"], "potential-deadlock");
    // The manual and the tutorial quote this line.
    assert_eq!(error["calls"][0]["line"], 15);

    assert_eq!(record(&scratch, "mended", &["100000", "mended"]), "rank 0 got 100000 cells from rank 2\n");
    scratch.racetrace(&["analyze", "mended", "--fail-on", "harm"]).success();
}

#[test]
fn both_ways_of_reading_get_the_right_values_when_the_ranks_have_unequal_parts() {
    let scratch = built("pnetcdf/read_planes.c", &["-lpnetcdf"]);
    record(&scratch, "create", &["create", "data.nc"]);
    for mode in ["planes", "block"] {
        assert!(record(&scratch, mode, &[mode, "data.nc"]).starts_with("read 16 MiB in "));
    }
}
