//! Sweeps, inputs and rebuilds, and which runs they make comparable.

use crate::recorder_calls::traces;
use crate::support::{Mpi, PROGRAMS, RACETRACE, Scratch, assert_complete, mpi_turn, of_runs, run};
use serde_json::{Value, json};
use std::path::Path;

fn settings(analysis: &Value) -> &[Value] {
    analysis["settings"].as_array().unwrap()
}

fn labels(analysis: &Value) -> Vec<&str> {
    settings(analysis).iter().map(|setting| setting["label"].as_str().unwrap()).collect()
}

#[test]
fn parameters_make_a_grid_and_fill_the_preparation_too() {
    let scratch = Scratch::new();
    let options =
        ["--parameter", "ranks", "2,3", "--parameter", "count", "1,5", "--prepare", "echo {ranks}x{count} >>log"];
    scratch
        .record(&options, &["mpiexec.mpich", "-n", "{ranks}", &Mpi::Mpich.program("chatter.c"), "{count}"])
        .success();
    let analysis = scratch.analysis();
    assert_complete(&analysis, &[1, 5, 2, 10]);
    assert_eq!(settings(&analysis).len(), 4);
    assert_eq!(analysis["distances"][0][1], Value::Null);
    assert_eq!(scratch.manifest("run002")["parameters"], json!({ "ranks": "2", "count": "5" }));
    assert_eq!(scratch.read("log"), "2x1\n2x5\n3x1\n3x5\n");
}

#[test]
fn a_setting_that_never_starts_mpi_is_named_and_the_others_are_kept() {
    let scratch = Scratch::new();
    let script = format!("{{gate}} && '{}' 1", Mpi::Mpich.program("chatter.c"));
    let ran = scratch.record(&["--parameter", "gate", "false,true"], &["sh", "-c", &script]).success();
    assert!(ran.stderr.contains("nothing was recorded with gate=false"), "{ran:?}");
    assert_complete(&scratch.analysis(), &[1]);
}

#[test]
fn every_run_reads_the_input_and_keeps_a_copy_and_another_input_is_another_setting() {
    let (scratch, command) = (Scratch::new(), [Mpi::OpenMpi.launch(2, "chatter.c"), vec!["1".to_owned()]].concat());
    for (text, runs) in [("first\n", "2"), ("second\n", "1")] {
        scratch.write("deck", text);
        let _turn = mpi_turn();
        run(scratch.record_command(&["--runs", runs, "--input", "deck"], &command).env("READS_INPUT", "1")).success();
    }
    let outputs = ["run001", "run002", "run003"].map(|run| scratch.read(&format!("runs/{run}/stdout")));
    assert_eq!(outputs, ["read first\n", "read first\n", "read second\n"]);
    assert_eq!(scratch.read("runs/run002/stdin"), "first\n");
    assert_eq!(settings(&scratch.analysis()).len(), 2);
}

#[test]
fn a_rebuilt_program_or_an_edited_script_is_a_new_setting_and_no_difference() {
    let scratch = Scratch::new();
    for (extra, count) in [("-DEXTRA=0", 1), ("-DEXTRA=1", 1), ("-DEXTRA=1", 2)] {
        Mpi::Mpich.compile(&Path::new(PROGRAMS).join("chatter.c"), &scratch.path("app"), &[extra]);
        scratch.write("job.sh", &format!("./app {count}"));
        scratch.record(&["--runs", "2"], &["sh", "job.sh"]).success();
    }
    let analysis = scratch.analysis();
    assert_complete(&analysis, &[1, 1, 2, 2, 3, 3]);
    assert_eq!(analysis["verdict"], "deterministic");
    let expected = ["build 1, job.sh version 1", "build 2, job.sh version 1", "build 3, job.sh version 2"];
    assert_eq!(labels(&analysis), expected);
}

#[test]
fn two_programs_in_one_folder_go_by_their_names_and_make_no_scaling_series() {
    let scratch = Scratch::new();
    for (name, ranks) in [("air", "1"), ("ocean", "2")] {
        std::fs::copy(Mpi::Mpich.program("chatter.c"), scratch.path(name)).unwrap();
        scratch.record(&[], &["mpiexec.mpich", "-n", ranks, &format!("./{name}"), "1"]).success();
    }
    let series = || scratch.racetrace(&["timing", "runs", "--json"]).json()["scaling"].as_array().unwrap().len();
    assert_eq!((labels(&scratch.analysis()), series()), (vec!["air, 1 rank", "ocean, 2 ranks"], 0));
    scratch.record(&[], &["mpiexec.mpich", "-n", "2", "./air", "1"]).success();
    assert_eq!(series(), 1);
}

#[test]
fn an_edited_input_and_another_number_of_ranks_are_new_settings_and_a_written_file_is_not() {
    let scratch = Scratch::new();
    let job = Mpi::Mpich.shell_launch(0, "chatter.c", "$(cat deck)").replace("-n 0", "-n $RANKS");
    let script = format!("{job} && date +%N >>log");
    for (ranks, deck) in [("2", "1"), ("2", "3"), ("3", "3")] {
        scratch.write("deck", deck);
        let _turn = mpi_turn();
        run(scratch.record_command(&["--runs", "2"], &["sh", "-c", &script]).env("RANKS", ranks)).success();
    }
    let analysis = scratch.analysis();
    assert_eq!(analysis["verdict"], "deterministic");
    assert_eq!(labels(&analysis), ["2 ranks, deck version 1", "2 ranks, deck version 2", "3 ranks, deck version 2"]);
    assert_eq!(scratch.manifest("run001")["written"], json!(["log"]));
}

#[test]
fn an_edited_input_is_noticed_however_it_is_named_and_a_result_is_no_input() {
    let program = Mpi::Mpich.program("chatter.c");
    let launches = [
        format!("cd case && '{program}' deck result 1; date +%N >result"),
        format!("mpiexec.mpich -wdir case -n 2 '{program}' --mesh=deck 1"),
        format!("D=case; F=de; date +%N >$D/${{F}}tail; '{program}' $D/${{F}}ck $D/${{F}}tail 1"),
        format!("'{program}' -icase/deck 1"),
        format!("cd $PWD/case; '{program}' 1 <deck"),
    ];
    for launch in launches {
        let scratch = Scratch::new();
        std::fs::create_dir(scratch.path("case")).unwrap();
        for deck in ["first", "second"] {
            scratch.write("case/deck", deck);
            scratch.record(&["--runs", "2"], &["sh", "-c", &launch]).success();
        }
        assert_eq!(labels(&scratch.analysis()), ["case/deck version 1", "case/deck version 2"], "{launch}");
    }
}

#[test]
fn a_run_that_fails_before_its_ranks_name_their_input_stays_in_its_setting() {
    let (scratch, program) = (Scratch::new(), Mpi::Mpich.program("chatter.c"));
    scratch.write("deck", "");
    let script = format!("'{program}' 1; mkdir once && exit 3; '{program}' -ideck 1");
    scratch.record(&["--runs", "2"], &["sh", "-c", &script]).success();
    let analysis = scratch.analysis();
    assert!(settings(&analysis).len() == 1 && analysis["verdict"] == "non-deterministic", "{analysis}");
}

#[test]
fn run_judges_only_what_it_has_just_recorded() {
    let scratch = Scratch::new();
    let gate = |file: &str| {
        Mpi::OpenMpi.compile(&Path::new(PROGRAMS).join(file), &scratch.path("app"), &[]);
        let _turn = mpi_turn();
        scratch.racetrace(&["run", "-n", "2", "--fail-on", "races", "--", "mpiexec.openmpi", "-n", "3", "./app"])
    };
    assert_eq!(gate("gather_race.c").code, Some(1));
    let mended = gate("ring.c").success().stdout;
    assert!(mended.starts_with("Verdict: deterministic") && mended.contains("leaves out 2 other runs"), "{mended}");
    let page = scratch.read("racetrace-runs/report.html");
    assert!(page.contains("run003") && !page.contains("gather_race.c") && !page.contains("run001"));
    assert_eq!(scratch.racetrace(&["analyze", "--fail-on", "races"]).code, Some(1));
}

#[test]
fn a_launcher_of_another_library_is_refused_and_under_exec_it_is_a_gap() {
    let (scratch, program) = (Scratch::new(), Mpi::Mpich.program("chatter.c"));
    let ran = scratch.record(&["--runs", "2"], &["mpiexec.openmpi", "-n", "2", &program, "1"]);
    ran.refused(&["started 2 ranks, and each ran alone", "MPICH"]);
    assert!(!scratch.path("runs/run001").exists());
    for out in ["runs/a", "runs/b"] {
        let _turn = mpi_turn();
        run(scratch.command("mpiexec.openmpi").args(["-n", "2", *RACETRACE, "exec", "--out", out, &program, "1"]))
            .success();
    }
    let analysis = scratch.analysis();
    assert!(analysis["verdict"] == "inconclusive" && analysis.to_string().contains("each ran alone"), "{analysis}");
    let headers = traces(&scratch, "a").into_iter().map(|trace| trace.header);
    let mut launches: Vec<_> = headers.map(|it| (it.world_size, it.launched_ranks, it.launched_rank)).collect();
    launches.sort_unstable();
    assert_eq!(launches, [(1, 2, 0), (1, 2, 1)]);
}

#[test]
fn a_secret_on_the_command_line_stays_out_of_the_report() {
    let (scratch, program) = (Scratch::new(), Mpi::Mpich.program("chatter.c"));
    let options = ["--runs", "2", "--parameter", "user", "hunter2,hunter3"];
    scratch.record(&options, &["env", "API_TOKEN={user}", "SHOWN=plain", &program, "1"]).success();
    scratch.racetrace(&["report", "runs"]).success();
    let page = scratch.read("runs/report.html");
    assert!(!page.contains("hunter") && page.contains("SHOWN=plain") && page.contains("user=[hidden 2]"));
}

#[test]
fn two_commands_can_record_into_one_folder_at_once() {
    let (scratch, command) = (Scratch::new(), [Mpi::Mpich.program("chatter.c"), "1".to_owned()]);
    let _turn = mpi_turn();
    let records = [(); 2].map(|()| scratch.record_command(&["--runs", "4"], &command).spawn().unwrap());
    assert!(records.map(|mut record| record.wait().unwrap().success()) == [true; 2]);
    let analysis = scratch.analysis();
    assert_complete(&analysis, &[1; 8]);
    assert_eq!(of_runs(&analysis, "name"), (1..=8).map(|number| format!("run{number:03}")).collect::<Vec<_>>());
    assert_eq!(settings(&analysis).len(), 1);
}

#[test]
fn numbering_goes_on_after_the_last_run_even_if_earlier_ones_are_gone() {
    let scratch = Scratch::new();
    std::fs::create_dir_all(scratch.path("runs/run999")).unwrap();
    scratch.record(&[], &[&Mpi::Mpich.program("chatter.c"), "1"]).success();
    assert_eq!(scratch.traces("run1000").len(), 1);
    assert!(scratch.traces("run999").is_empty());
}
