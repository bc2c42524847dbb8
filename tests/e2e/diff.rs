//! `racetrace diff` on real builds.

use crate::support::{Mpi, PROGRAMS, Scratch};
use serde_json::{Value, json};
use std::fs;

const FORMAT_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../analyzer/tests/format-1");

/// Builds `versions.c`, with each of `edits` made to its text.
fn build(scratch: &Scratch, mpi: Mpi, flags: &[&str], edits: &[(&str, &str)]) {
    let source = fs::read_to_string(format!("{PROGRAMS}/versions.c")).unwrap();
    let edit = |source: String, &(old, new): &(&str, &str)| {
        assert!(source.contains(old), "{old}");
        source.replacen(old, new, 1)
    };
    scratch.write("app.c", &edits.iter().fold(source, edit));
    mpi.compile(&scratch.path("app.c"), &scratch.path("app"), flags);
}

/// Two runs of that build.
fn record(scratch: &Scratch, mpi: Mpi, out: &str, flags: &[&str], edits: &[(&str, &str)]) {
    build(scratch, mpi, flags, edits);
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
    assert_eq!(found["settings"][0]["differs_in"], json!(["data", "output"]));
    assert_eq!(gate(&scratch, "other-data", &["--ignore", "stdout"]), Some(1));

    scratch.record(&["--out", "failing"], &["sh", "-c", "mpiexec.openmpi -n 3 ./app; exit 3"]);
    let found = diff(&scratch, "baseline", "failing");
    assert_eq!(found["endings"][0]["after"], "run001 failed with exit status 3", "{found}");
    assert_eq!(gate(&scratch, "failing", &[]), Some(1));
}

#[test]
fn other_output_and_result_files_are_shown_and_fail_the_gate_of_a_moved_baseline() {
    let scratch = Scratch::new();
    let writes = |words| format!(r#"if (rank == 0) fputs("{words}\n", fopen("result.txt", "w")); MPI_Finalize"#);
    record(&scratch, Mpi::OpenMpi, "stored", &[], &[("MPI_Finalize", &writes("mass 1.5"))]);
    fs::rename(scratch.path("stored"), scratch.path("baseline")).unwrap();
    record(&scratch, Mpi::Mpich, "same", &["-O2"], &[("MPI_Finalize", &writes("mass 1.5"))]);
    record(&scratch, Mpi::OpenMpi, "edited", &[], &[("sum %g", "<b>sum %g"), ("MPI_Finalize", &writes("mass 2.5"))]);
    assert_eq!(diff(&scratch, "baseline", "same")["verdict"], "unchanged");

    let found = diff(&scratch, "baseline", "edited");
    let brief = |it: &Value| json!([it["stream"], it["line"], it["lines"], it["absolute"], it["certain"]]);
    let expected = json!([
        ["stdout", 1, ["sum 3", "<b>sum 3"], null, true],
        ["result.txt", 1, ["mass 1.5", "mass 2.5"], 1.0, true]
    ]);
    assert_eq!(Value::from_iter(found["output"].as_array().unwrap().iter().map(brief)), expected);
    assert_eq!(gate(&scratch, "edited", &["--ignore", "stdout"]), Some(1));
    assert_eq!(gate(&scratch, "edited", &["--ignore", "stdout", "--ignore", "files"]), Some(0));
    assert!(scratch.racetrace(&["diff", "baseline", "same", "--ignore", "typo"]).stderr.contains("--ignore typo"));
    let text = scratch.racetrace(&["diff", "baseline", "edited", "--html", "diff.html"]).success().stdout;
    assert!(text.contains("B (run002) | mass 2.5"), "{text}");
    assert!(scratch.read("diff.html").contains("&#60;b&#62;sum 3"));
}

#[test]
fn a_difference_that_may_be_a_timing_is_inconclusive_until_controls_settle_it() {
    let scratch = Scratch::new();
    let record_once = |out, own| {
        let timed = r#"printf("sum %g in %.9f\n", sum, MPI_Wtime() - start)"#;
        let start = format!("double start = MPI_Wtime(), own = {own}");
        build(&scratch, Mpi::OpenMpi, &[], &[(r#"printf("sum %g\n", sum)"#, timed), ("double own = rank", &start)]);
        scratch.record(&["--runs", "1", "--out", out], &["mpiexec.openmpi", "-n", "3", "./app"]).success();
    };
    let settled = |after| scratch.racetrace(&["diff", "baseline", after, "--settle", "--json"]).json();
    record_once("baseline", "rank");
    record_once("stale", "rank");
    record_once("same", "rank");
    let open = diff(&scratch, "baseline", "same");
    assert_eq!([&open["verdict"], &open["output"][0]["doubt"]], ["inconclusive", "timing"]);
    assert!(open["settings"][0]["notes"][0].as_str().unwrap().contains("--settle"), "{open}");
    assert_eq!(gate(&scratch, "same", &[]), Some(0));
    assert_eq!(gate(&scratch, "same", &["--fail-on", "inconclusive"]), Some(1));
    assert_eq!(settled("same")["verdict"], "unchanged");
    assert_eq!(diff(&scratch, "baseline", "same")["verdict"], "unchanged");

    record_once("edited", "2 * rank");
    let changed = settled("edited");
    assert_eq!(json!([changed["verdict"], changed["output"][0]["absolute"]]), json!(["changed", 3.0]));
    // The program is no longer the one that these ran.
    assert_eq!(settled("stale")["verdict"], "inconclusive");
    assert!(["baseline", "stale"].iter().all(|out| !scratch.path(&format!("{out}/run001/outputs.json")).exists()));
}

#[test]
fn other_ranks_are_compared_as_far_as_that_makes_sense() {
    let scratch = Scratch::new();
    record(&scratch, Mpi::OpenMpi, "baseline", &[], &[]);
    scratch.record(&["--runs", "1", "--out", "wider"], &["mpiexec.openmpi", "-n", "4", "./app"]).success();
    let found = diff(&scratch, "baseline", "wider");
    assert_eq!([&found["verdict"], &found["output"][0]["doubt"]], ["inconclusive", "other-ranks"]);
    assert_eq!(changes(&found), json!([]));
}

#[test]
fn a_folder_of_format_1_serves_as_a_baseline() {
    let scratch = Scratch::new();
    let same = diff(&scratch, FORMAT_1, FORMAT_1);
    assert_eq!((same["settings"].as_array().unwrap().len(), changes(&same)), (3, json!([])), "{same}");
    let other = diff(&scratch, &format!("{FORMAT_1}/run003"), &format!("{FORMAT_1}/run001"));
    assert_eq!(other["verdict"], "changed");
    let notes = same["settings"].as_array().unwrap().iter().map(|it| it["notes"].to_string());
    assert!(notes.collect::<String>().contains("Result files were not compared"), "{same}");
    fs::create_dir(scratch.path("empty")).unwrap();
    scratch.racetrace(&["diff", "empty", FORMAT_1]).refused(&["empty holds no runs"]);
    scratch.racetrace(&["diff", FORMAT_1, "missing"]).refused(&["cannot read missing"]);
}
