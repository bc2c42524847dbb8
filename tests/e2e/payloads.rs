//! `record --payloads`: what the hashes cover, and what `analyze` makes of them.

use crate::support::{Mpi, PROGRAMS, Scratch, mpi_turn, run};
use racetrace_trace::{FloatFormat, FloatSums};
use serde_json::json;
use std::path::Path;
use xxhash_rust::xxh3::xxh3_64;

/// Whether each was received, and its hash.
fn hashes(trace: &Path) -> Vec<(bool, u64)> {
    let payloads = racetrace_trace::read(trace).unwrap().payloads;
    payloads.into_iter().map(|(_, payload)| (payload.received, payload.hash)).collect()
}

fn expected(line: &str) -> (bool, u64) {
    let (direction, hex) = line.split_once(' ').unwrap();
    let bytes = (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap());
    (direction == "received", xxh3_64(&bytes.collect::<Vec<_>>()))
}

fn record_with_leftover(scratch: &Scratch, options: &[&str], leftover: &str) {
    let _turn = mpi_turn();
    run(scratch.record_command(options, &Mpi::OpenMpi.launch(2, "unset_field.c")).env("LEFTOVER", leftover)).success();
}

#[test]
fn each_hash_covers_exactly_the_data_of_its_call() {
    for mpi in Mpi::all() {
        let scratch = Scratch::new();
        assert_eq!(scratch.record(&["--payloads"], &mpi.launch(3, "payloads.c")).success().stderr, "");
        assert_eq!(scratch.read("runs/run001/stderr"), "");
        let traces = scratch.traces("run001");
        assert_eq!(traces.len(), 3);
        for (rank, trace) in traces.iter().enumerate() {
            let (found, lines) = (hashes(trace), scratch.read(&format!("expected.{rank}")));
            for (number, line) in lines.lines().enumerate() {
                assert_eq!(found.get(number), Some(&expected(line)), "{mpi:?}, rank {rank}, {number}: {line:.80}");
            }
            assert_eq!(found.len(), lines.lines().count());
        }
        let text = scratch.racetrace(&["analyze", "runs"]).success().stdout;
        assert!(text.contains("no hash for up to 3 operations"), "{text}");
    }
}

#[test]
fn fortran_sections_sums_in_place_and_extended_reals_are_hashed() {
    let of = |numbers: &[i32]| xxh3_64(&numbers.iter().flat_map(|it| it.to_ne_bytes()).collect::<Vec<_>>());
    for mpi in Mpi::all() {
        let (scratch, mut launch) = (Scratch::new(), mpi.launch(2, "payloads.f90"));
        let mut wanted = vec![(false, of(&[1, 3])), (true, of(&[1, 3])), (false, of(&[1, 2])), (true, of(&[2, 4]))];
        // MPICH has no datatype for these reals.
        if mpi == Mpi::OpenMpi && cfg!(target_arch = "x86_64") {
            launch.push("extended".to_owned());
            wanted.push((true, of(&[5, 6, 7, 0])));
        }
        scratch.record(&["--payloads"], &launch).success();
        assert_eq!(hashes(&scratch.traces("run001")[1]), wanted, "{mpi:?}: {}", scratch.read("runs/run001/stderr"));
    }
}

#[test]
fn data_that_differ_under_one_pattern_are_shown_and_fail_the_gate() {
    let scratch = Scratch::new();
    let gate = |more: &[&str]| scratch.racetrace(&[&["analyze", "runs", "--fail-on", "differences"], more].concat());
    record_with_leftover(&scratch, &[], "1");
    assert_eq!(hashes(&scratch.traces("run001")[0]), []);
    assert_eq!(scratch.analysis()["settings"][0]["data"], json!(null));

    record_with_leftover(&scratch, &["--payloads", "--runs", "2"], "2");
    assert_eq!(scratch.analysis()["settings"][0]["data"], json!({"differs": false, "explained": 0, "origins": []}));
    assert!(gate(&[]).success().stdout.contains("Data: equal in the 2 runs"));

    record_with_leftover(&scratch, &["--payloads"], "3");
    let analysis = scratch.analysis();
    let data = &analysis["settings"][0]["data"];
    assert_eq!(
        (&analysis["verdict"], &analysis["settings"][0]["differs_in"]),
        (&json!("non-deterministic"), &json!(["data"]))
    );
    assert_eq!((&data["runs"], &data["cause"]), (&json!(["run002", "run004"]), &json!("computed")));
    assert_eq!((&data["at"]["rank"], &data["at"]["line"]), (&json!(1), &json!(9)));
    let failed = gate(&[]);
    assert_eq!(failed.code, Some(1));
    assert!(failed.stdout.lines().next().unwrap().contains("data differ"), "{}", failed.stdout);
    assert!(failed.stderr.contains("unset_field.c:9"), "{}", failed.stderr);
    gate(&["--allow", "unset_field.c:9"]).success();
}

#[test]
fn floating_point_types_get_sums_and_the_programs_flags_stay_clear() {
    let of = |format, bytes: &[u8]| {
        let mut sums = FloatSums::new(format);
        sums.extend(bytes);
        Some(Box::new(sums))
    };
    let single = of(FloatFormat::Single, [1.0, 2.0, f32::NAN, f32::INFINITY].map(f32::to_le_bytes).as_flattened());
    let double = of(FloatFormat::Double, [1.0, 2.0, f64::NAN, f64::INFINITY].map(f64::to_le_bytes).as_flattened());
    // Each is sent and received.
    let wanted = [vec![single; 2 * 3], vec![double; 2 * 5], vec![None; 2 * 3]].concat();
    for mpi in Mpi::all() {
        let scratch = Scratch::new();
        let program = scratch.path("float_types");
        mpi.compile(&Path::new(PROGRAMS).join("float_types.c"), &program, &["-lm"]);
        let launch = [&mpi.tool("mpiexec"), "-n", "1", program.to_str().unwrap()].map(str::to_owned);
        scratch.record(&["--payloads"], &launch).success();
        let payloads = racetrace_trace::read(&scratch.traces("run001")[0]).unwrap().payloads;
        assert_eq!(Vec::from_iter(payloads.into_iter().map(|(_, payload)| payload.sums)), wanted, "{mpi:?}");
        assert_eq!(scratch.read("runs/run001/stdout"), "flags 0\n");
    }
}

#[test]
fn process_ids_are_explained_and_round_off_is_measured_and_drawn_as_it_grows() {
    let scratch = Scratch::new();
    let record = |nudge| {
        let (_turn, launch) = (mpi_turn(), Mpi::OpenMpi.launch(2, "rounding.c"));
        run(scratch.record_command(&["--payloads"], &launch).env("NUDGE", nudge)).success();
    };
    ["0", "0"].into_iter().for_each(record);
    assert_eq!(scratch.analysis()["verdict"], "deterministic");
    assert_eq!(scratch.analysis()["settings"][0]["data"], json!({"differs": false, "explained": 5, "origins": []}));
    let refused = scratch.racetrace(&["plot", "runs", "--kind", "growth"]);
    assert!(refused.code == Some(2) && refused.stderr.contains("no growth to draw"), "{}", refused.stderr);

    record("4");
    let data = &scratch.analysis()["settings"][0]["data"];
    let [origin] = &data["origins"].as_array().unwrap()[..] else { panic!("{data}") };
    assert_eq!((&origin["at"]["line"], &origin["ranks"]), (&json!(23), &json!([1])));
    // Four units of 2^-54 in an array whose norm is 30.
    assert!((4e-18..1.1e-17).contains(&origin["size"]["relative"].as_f64().unwrap()), "{origin}");
    assert_eq!((&origin["size"]["round_off"], &data["largest"]["round_off"]), (&json!(true), &json!(false)));
    assert!(scratch.racetrace(&["analyze", "runs"]).success().stdout.contains("which is round-off"));
    scratch.racetrace(&["plot", "runs", "--kind", "growth"]).success();
    scratch.racetrace(&["report", "runs"]).success();
    for file in ["runs/growth.svg", "runs/report.html"] {
        assert!(scratch.read(file).contains("It begins with MPI_Allreduce at rounding.c:23"), "{file}");
    }
}
