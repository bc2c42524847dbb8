//! `racetrace diff` on real builds.

use crate::support::{Mpi, PROGRAMS, Scratch};
use serde_json::{Value, json};
use std::fs;

const FORMAT_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../analyzer/tests/format-1");

/// Builds `versions.c`, with each of `edits` made to its text, and records two runs of it into `out`.
fn record(scratch: &Scratch, mpi: Mpi, out: &str, flags: &[&str], edits: &[(&str, &str)]) {
    let source = fs::read_to_string(format!("{PROGRAMS}/versions.c")).unwrap();
    let edit = |source: String, &(old, new): &(&str, &str)| {
        assert!(source.contains(old), "{old}");
        source.replacen(old, new, 1)
    };
    scratch.write("app.c", &edits.iter().fold(source, edit));
    mpi.compile(&scratch.path("app.c"), &scratch.path("app"), flags);
    scratch.record(&["--runs", "2", "--payloads", "--out", out], &[&mpi.tool("mpiexec"), "-n", "3", "./app"]).success();
}

fn diff(scratch: &Scratch, before: &str, after: &str) -> Value {
    scratch.racetrace(&["diff", before, after, "--json"]).json()
}

fn changes(diff: &Value) -> Value {
    let brief = |it: &Value| json!([it["change"], it["call"], it["before"], it["after"]]);
    diff["changes"].as_array().unwrap().iter().map(brief).collect()
}

fn gate(scratch: &Scratch, after: &str, options: &[&str]) -> Option<i32> {
    scratch.racetrace(&[&["diff", "baseline", after, "--fail-on", "differences"], options].concat()).code
}

#[test]
fn another_optimisation_library_or_a_stripped_build_is_no_change() {
    let scratch = Scratch::new();
    record(&scratch, Mpi::OpenMpi, "baseline", &[], &[]);
    record(&scratch, Mpi::Mpich, "optimised", &["-O3", "-funroll-loops"], &[("#include", "\n\n\n#include")]);
    record(&scratch, Mpi::OpenMpi, "stripped", &["-O3", "-funroll-loops", "-s"], &[]);
    for (before, after) in [("baseline", "optimised"), ("baseline", "stripped"), ("stripped", "optimised")] {
        let diff = diff(&scratch, before, after);
        assert_eq!(diff["verdict"], "unchanged", "{diff}");
    }
    assert_eq!(gate(&scratch, "optimised", &[]), Some(0));
}

#[test]
fn each_edit_is_named_at_its_new_line_though_the_baselines_build_is_gone() {
    let scratch = Scratch::new();
    record(&scratch, Mpi::OpenMpi, "baseline", &[], &[]);
    let edits =
        [("WIDTH = 8", "\n\nWIDTH = 16"), ("meet();", "MPI_Bcast(&sum, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD); // <b>")];
    record(&scratch, Mpi::OpenMpi, "edited", &["-O2"], &edits);
    let line = scratch.read("app.c").lines().position(|line| line.contains("MPI_Sendrecv")).unwrap() + 1;
    ["app", "app.c"].iter().for_each(|file| fs::remove_file(scratch.path(file)).unwrap());

    let diff = diff(&scratch, "baseline", "edited");
    let expected =
        [("added", "MPI_Bcast", 0, 12), ("removed", "MPI_Barrier", 12, 0), ("bytes", "MPI_Sendrecv", 1536, 3072)];
    assert_eq!(changes(&diff), json!(expected));
    assert_eq!([&diff["changes"][2]["line"], &diff["changes"][2]["places_before"][0]["line"]], [line, line - 2]);
    assert_eq!(gate(&scratch, "edited", &["--allow", "shift", "--allow", "meet"]), Some(1));
    assert_eq!(gate(&scratch, "edited", &["--allow", "main"]), Some(0));

    let text = scratch.racetrace(&["diff", "baseline", "edited", "--html", "diff.html"]).success().stdout;
    for shown in [text, scratch.read("diff.html")] {
        assert!(shown.contains(&format!("MPI_Sendrecv at app.c:{line} in shift")), "{shown}");
    }
    assert!(scratch.read("diff.html").contains("// &#60;b&#62;"));
}

#[test]
fn other_data_and_another_ending_fail_the_gate() {
    let scratch = Scratch::new();
    record(&scratch, Mpi::OpenMpi, "baseline", &[], &[]);
    record(&scratch, Mpi::OpenMpi, "other-data", &[], &[("own = rank", "own = 2 * rank")]);
    let found = diff(&scratch, "baseline", "other-data");
    assert_eq!(changes(&found), json!([]));
    assert_eq!(json!([found["data"][0]["call"], found["data"][0]["certain"]]), json!(["MPI_Allreduce", true]));
    assert_eq!(gate(&scratch, "other-data", &[]), Some(1));

    scratch.record(&["--out", "failing"], &["sh", "-c", "mpiexec.openmpi -n 3 ./app; exit 3"]);
    let found = diff(&scratch, "baseline", "failing");
    assert_eq!(found["endings"][0]["after"], "run001 failed with exit status 3", "{found}");
    assert_eq!(gate(&scratch, "failing", &[]), Some(1));
}

#[test]
fn a_folder_of_format_1_serves_as_a_baseline() {
    let scratch = Scratch::new();
    let same = diff(&scratch, FORMAT_1, FORMAT_1);
    assert_eq!((same["settings"].as_array().unwrap().len(), changes(&same)), (3, json!([])), "{same}");
    let other = diff(&scratch, &format!("{FORMAT_1}/run003"), &format!("{FORMAT_1}/run001"));
    assert_eq!(other["verdict"], "changed");
    scratch.racetrace(&["diff", FORMAT_1, "missing"]).refused(&["cannot read missing"]);
}
