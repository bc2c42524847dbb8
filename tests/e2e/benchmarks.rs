//! `racetrace-bench` against its known answers.

use crate::support::{Mpi, Scratch, mpi_turn, run};
use serde_json::Value;
use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;

const BENCHMARKS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../benchmarks");
/// Each pattern with the file that holds its racing lines.
const PATTERNS: [(&str, &str); 4] = [
    ("message-race", "message_race.rs"),
    ("amg", "amg.rs"),
    ("mesh", "mesh.rs"),
    ("particles", "particles/polling.rs"),
];

/// Builds `racetrace-bench` with Debian's plain `mpicc`, which is Open MPI.
pub fn bench() -> &'static str {
    static BUILT: OnceLock<String> = OnceLock::new();
    BUILT.get_or_init(|| {
        let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
        let mut cargo = Command::new(env!("CARGO"));
        // With this selection its dependencies have the features that `make test` has built them with.
        cargo.args(["build", "--locked", "--workspace", "--bin", "racetrace-bench", "--examples", "--target-dir"]);
        cargo.arg(target).args(cfg!(feature = "cluster").then_some("--features=racetrace/cluster"));
        run(cargo.current_dir(BENCHMARKS)).success();
        target.join("debug/racetrace-bench").to_str().unwrap().to_owned()
    })
}

pub fn launch(ranks: u32, arguments: &str) -> Vec<String> {
    let launcher = [Mpi::OpenMpi.tool("mpiexec"), "-n".to_owned(), ranks.to_string(), bench().to_owned()];
    launcher.into_iter().chain(arguments.split(' ').map(str::to_owned)).collect()
}

fn recorded(ranks: u32, runs: u32, arguments: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.record(&["--runs", &runs.to_string()], &launch(ranks, arguments)).success();
    scratch
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap()
}

fn marked_lines(file: &str) -> BTreeSet<String> {
    let text = fs::read_to_string(format!("{BENCHMARKS}/src/{file}")).unwrap();
    let marks = text.lines().zip(1..).filter_map(|(line, number)| Some((number, line.split_once("// race: ")?.1)));
    marks.map(|(number, kind)| format!("{}:{number} {kind}", file_name(file))).collect()
}

fn blamed_lines(analysis: &Value) -> BTreeSet<String> {
    let describe = |source: &Value| {
        let (file, kind) = (source["file"].as_str().unwrap(), source["kind"].as_str().unwrap());
        format!("{}:{} {kind}", file_name(file), source["line"])
    };
    analysis["sources"].as_array().unwrap().iter().map(describe).collect()
}

#[test]
fn at_nd_0_each_pattern_is_deterministic() {
    for (pattern, _) in PATTERNS {
        let analysis = recorded(4, 2, &format!("{pattern} --nd 0 --iterations 2 --timings")).analysis();
        assert_eq!(analysis["verdict"], "deterministic", "{pattern}");
        assert_eq!(blamed_lines(&analysis), BTreeSet::new(), "{pattern}");
    }
}

#[test]
fn at_nd_1_exactly_the_marked_lines_are_blamed() {
    for (pattern, file) in PATTERNS {
        let marked = marked_lines(file);
        assert!(!marked.is_empty(), "{file} marks no line");
        let analysis = recorded(4, 2, &format!("{pattern} --nd 1 --iterations 2")).analysis();
        assert_eq!(blamed_lines(&analysis), marked, "{pattern}");
    }
}

#[test]
fn a_mesh_drawn_anew_in_each_run_is_blamed_on_the_program() {
    // Eight ranks each draw 4 of 7, so two runs have the same mesh once in 35^8 times.
    let analysis = recorded(8, 2, "mesh --nd 0 --topology-nd 1 --iterations 1").analysis();
    assert_eq!(analysis["verdict"], "non-deterministic");
    let kinds: BTreeSet<_> = analysis["sources"].as_array().unwrap().iter().map(|it| it["kind"].as_str()).collect();
    assert_eq!(kinds, BTreeSet::from([Some("program")]));
}

#[test]
fn races_change_no_result_with_empty_messages_or_with_ones_too_large_to_buffer() {
    for (pattern, _) in PATTERNS {
        for (ranks, bytes) in [(2, 0), (5, 100_000)] {
            let [ordered, racing] = [0, 1].map(|nd| {
                let arguments = format!("{pattern} --nd {nd} --iterations 2 --bytes {bytes}");
                recorded(ranks, 1, &arguments).read("runs/run001/stdout")
            });
            assert!(ordered.starts_with("checksum "), "{ordered}");
            assert_eq!(ordered, racing, "{pattern} on {ranks} ranks");
        }
    }
}

#[test]
fn a_single_rank_and_an_option_of_another_pattern_are_refused() {
    for (arguments, cause) in [(&["amg"][..], "2 or more ranks"), (&["amg", "--topology-nd", "1"], "only to the mesh")]
    {
        let (scratch, program) = (Scratch::new(), bench());
        let _turn = mpi_turn();
        run(scratch.command(program).args(arguments)).refused(&[cause]);
    }
}
