//! `racetrace timing` and its figures. Known times come from constructed runs, and real runs are
//! asked only what holds on a machine of any speed.

use crate::support::{Mpi, Scratch};
use racetrace_analyzer::store::{Exit, Manifest};
use racetrace_synthetic::{write_manifest, write_run};
use racetrace_trace::{Mark, Nanos};
use serde_json::Value;
use std::fs;
use std::path::Path;

const MS: u64 = 1_000_000;
const PARTS: [&str; 6] = ["compute", "transfer", "late_sender", "late_receiver", "collective_wait", "io"];

/// The ranks share 120 ms of work in `region`. The last has 40 ms more, and then sends to the others.
fn add_run(scratch: &Scratch, ranks: u32, region: &str) {
    let number = fs::read_dir(scratch.path("runs")).map_or(0, Iterator::count) + 1;
    let (folder, last) = (scratch.path(&format!("runs/run{number:03}")), ranks - 1);
    write_run(&folder, ranks, |rank, script| {
        let name = script.name(region);
        script.mark(Mark::Begin(name));
        script.clock = Nanos(120 * MS / u64::from(ranks) + if rank == last { 40 * MS } else { 0 });
        script.mark(Mark::End);
        if rank == last {
            (0..last).for_each(|to| script.at(7).send(to, 0));
        } else {
            script.duration = Nanos(41 * MS);
            script.at(9).recv(last, 0);
        }
    });
    let parameters = [("np".to_owned(), ranks.to_string())].into();
    write_manifest(&folder, &Manifest { parameters, exit: Exit::Code(0), ..Manifest::default() });
}

fn with_runs(ranks: &[u32], region: &str) -> Scratch {
    let scratch = Scratch::new();
    ranks.iter().for_each(|&ranks| add_run(&scratch, ranks, region));
    scratch
}

fn timing(scratch: &Scratch, options: &[&str]) -> String {
    scratch.racetrace(&[&["timing", "runs"], options].concat()).success().stdout
}

#[track_caller]
fn assert_says(text: &str, phrases: &[&str]) {
    let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut rest = words.as_str();
    for phrase in phrases {
        rest = rest.split_once(phrase).unwrap_or_else(|| panic!("no {phrase:?}, or not in this order, in\n{text}")).1;
    }
}

#[test]
fn the_text_opens_with_findings_and_fits_a_screen() {
    let text = timing(&with_runs(&[2, 2], "solve"), &[]);
    let phrases = [
        "The run takes 101 ms on 2 ranks: 80% compute, 20% waiting",
        "The slowest region is “solve”",
        "Rank 1 makes the others wait 40.0 ms in all, because of “solve”",
        "2 of 2 runs",
        "load balance 80%",
        "MPI_Recv at app.c:9",
    ];
    assert_says(&text, &phrases);
    let many = timing(&with_runs(&[120], "solve"), &[]);
    assert_says(&many, &["Rank 119 makes", "and 112 more"]);
    assert!(text.lines().count() <= 45 && many.lines().count() <= 45, "{many}");
}

#[test]
fn every_table_can_be_shown_and_is_rectangular_as_csv() {
    let scratch = with_runs(&[2, 4], "solve");
    let summary = timing(&scratch, &[]);
    let names: Vec<&str> = summary.split_once("--csv:").unwrap().1.split([',', '.']).map(str::trim).collect();
    let names = &names[..names.len() - 1];
    assert_says(&timing(&scratch, &["--show", &names.join(",")]), &["np=2", "The critical path", "np=4", "Scaling"]);
    for name in names {
        let csv = timing(&scratch, &["--csv", name]);
        assert!(csv::Reader::from_reader(csv.as_bytes()).records().all(|record| record.is_ok()), "{csv}");
    }
    let csv = timing(&scratch, &["--csv", "ranks"]);
    assert_eq!(csv.lines().nth(1), Some("run001,true,np=2,0,0,0.101,0.06,0.001,0.04,0,0,0,0"));
}

#[test]
fn a_regions_name_stays_text_in_a_spreadsheet_a_terminal_and_a_figure() {
    let scratch = with_runs(&[2], "=1+1,<b>\x1b[2J");
    assert!(timing(&scratch, &["--csv", "regions"]).contains("\"'=1+1,<b>"));
    assert!(!timing(&scratch, &[]).contains('\x1b'));
    scratch.racetrace(&["plot", "runs", "--kind", "timing"]).success();
    assert!(scratch.read("runs/timing.svg").contains("=1+1,&lt;b&gt;"));
}

#[test]
fn a_sweep_over_ranks_gives_a_scaling_table_and_figure() {
    let scratch = with_runs(&[4, 1, 2], "solve");
    let phrases =
        ["From np=1 to np=4", "speed-up of 2.25", "efficiency of 56%", "late sender grows most", "np=2 2 101 ms 1.58"];
    assert_says(&timing(&scratch, &[]), &phrases);
    for (kind, labels) in
        [("scaling", ["speed-up", "56%"]), ("matrix", ["sender", "8 B"]), ("timing", ["late sender", "np=4"])]
    {
        scratch.racetrace(&["plot", "runs", "--kind", kind]).success();
        assert_says(&scratch.read(&format!("runs/{kind}.svg")), &labels);
    }
    scratch.racetrace(&["plot", "runs", "--kind", "scaling", "--against", "size"]).refused(&["differ in size"]);
}

#[test]
fn a_damaged_run_is_named_and_left_out_and_alone_gives_what_it_can() {
    let scratch = with_runs(&[2, 2], "solve");
    fs::write(scratch.path("runs/run002/job-1-rank-1.trace"), "no trace").unwrap();
    assert_says(&timing(&scratch, &[]), &["run001", "run002 is left out", "job-1-rank-1.trace"]);
    assert_says(&scratch.racetrace(&["timing", "runs/run002"]).success().stdout, &["101 ms on 1 rank", "incomplete"]);
    fs::remove_file(scratch.path("runs/run002/job-1-rank-0.trace")).unwrap();
    assert_says(&scratch.racetrace(&["timing", "runs/run002"]).success().stdout, &["No rank got past MPI_Init"]);
    for kind in ["timing", "matrix"] {
        scratch.racetrace(&["plot", "runs/run002", "--kind", kind]).success();
    }
}

#[test]
fn the_parts_of_a_real_run_add_up_and_its_ranks_share_a_clock() {
    for mpi in Mpi::all() {
        let json = Scratch::with_runs(mpi, 2, "ring.c", 1).racetrace(&["timing", "runs", "--json"]).json();
        assert_eq!((&json["schema"], &json["runs"][0]["complete"]), (&1.into(), &true.into()));
        for rank in [0, 1].map(|rank| &json["runs"][0]["ranks"][rank]) {
            let seconds = |name: &str| rank[name].as_f64().unwrap();
            assert!((PARTS.map(seconds).iter().sum::<f64>() - seconds("wall")).abs() < 1e-12, "{rank}");
            assert!(seconds("wall") > 0.0 && seconds("clock_offset").abs() < 1e-4, "{rank}");
        }
    }
}

#[test]
fn the_diagnosis_fires_on_reading_plane_by_plane_and_not_on_reading_a_block() {
    let (scratch, mpi) = (Scratch::new(), Mpi::OpenMpi);
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples/pnetcdf/read_planes.c");
    mpi.compile(&source, &scratch.path("read_planes"), &["-lpnetcdf"]);
    let [_, planes, block] = ["create", "planes", "block"].map(|mode| {
        scratch
            .record(&["--out", mode], &[&mpi.tool("mpiexec"), "-n", "2", "./read_planes", mode, "data.nc"])
            .success();
        scratch.racetrace(&["timing", mode, "--json"]).json()
    });
    let diagnosed = |json: &Value| -> Vec<Value> {
        let sites = json["runs"][0]["io"].as_array().unwrap();
        assert!(sites.iter().any(|site| site["bytes"] == 16 << 20), "{sites:?}");
        sites.iter().filter(|site| site["diagnoses"][0].is_string()).cloned().collect()
    };
    assert_eq!(diagnosed(&block), [] as [Value; 0]);
    let [site] = &diagnosed(&planes)[..] else { panic!("{planes}") };
    assert_eq!([&site["function"], &site["diagnoses"][0]], ["read_planes", "small-requests"]);
    let text = scratch.racetrace(&["timing", "planes"]).success().stdout;
    assert_says(&text, &["read_planes.c:", "2,048 small collective reads per rank", "in one call"]);
}
