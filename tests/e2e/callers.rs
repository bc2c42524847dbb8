//! Findings behind helpers, wrappers and libraries, and the places that they are given.

use crate::support::{Mpi, PROGRAMS, Scratch, mpi_turn};
use serde_json::{Value, json};
use std::fs;
use std::path::Path;

fn line(mark: &str) -> usize {
    let text = fs::read_to_string(Path::new(PROGRAMS).join("callers.c")).unwrap();
    1 + text.lines().position(|line| line.ends_with(&format!("// at: {mark}"))).unwrap()
}

fn recorded(arguments: &[&str]) -> Scratch {
    let (scratch, mut command) = (Scratch::new(), Mpi::OpenMpi.launch(3, "callers.c"));
    command.extend(arguments.iter().map(|it| it.to_string()));
    scratch.record(&[], &command);
    scratch
}

fn each(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|it| it[field].clone()).collect()
}

fn gate(scratch: &Scratch, level: &str, allowed: &str) -> Option<i32> {
    scratch.racetrace(&["analyze", "runs", "--fail-on", level, "--allow", allowed]).code
}

#[test]
fn each_caller_of_a_helper_has_its_own_effect_and_the_worst_leads() {
    let scratch = recorded(&["shared"]);
    let found = {
        let _turn = mpi_turn();
        scratch.racetrace(&["confirm", "runs", "--json"]).json()
    };
    for source in [&found["sources"][0], &scratch.analysis()["sources"][0]] {
        assert_eq!((&source["line"], &source["effect"]), (&json!(line("helper")), &json!("fails")));
        assert_eq!(each(&source["callers"], "line"), json!([line("guilty"), line("harmless")]));
        assert_eq!(each(&source["callers"], "effect"), json!(["fails", "none-seen"]));
        assert_eq!(each(&source["callers"], "races"), json!([1, 29]));
    }
    let heading =
        format!("1. MPI_Recv at callers.c:{} in guilty, through callers.c:{}", line("guilty"), line("helper"));
    assert!(scratch.racetrace(&["analyze", "runs"]).success().stdout.contains(&heading));
    assert_eq!([gate(&scratch, "harm", "harmless"), gate(&scratch, "harm", "guilty")], [Some(1), Some(0)]);

    let through = |options: &[&str]| {
        scratch.racetrace(&[&["analyze", "runs", "--json", "--through", "take"], options].concat()).json()
    };
    assert_eq!(each(&through(&[])["sources"], "line"), json!([line("guilty"), line("harmless")]));
    assert_eq!(each(&through(&[])["sources"], "effect"), json!(["fails", "none-seen"]));
    let helper = format!("callers.c:{}", line("helper"));
    assert_eq!(each(&through(&["--allow", &helper])["sources"], "allowed"), json!([true, true]));

    let timing = scratch.racetrace(&["timing", "runs", "--json"]).json();
    let (sites, tree) = (timing["runs"][0]["sites"].as_array().unwrap(), timing["runs"][0]["tree"].as_array().unwrap());
    let mut callers =
        sites.iter().find(|it| it["line"] == line("helper")).unwrap()["callers"].as_array().unwrap().clone();
    callers.sort_by_key(|it| it["line"].as_u64());
    assert_eq!(each(&callers.into(), "count"), json!([58, 1, 1]));
    let node = |name: &str| tree.iter().find(|it| it["function"] == name).map(|it| json!([it["depth"], it["count"]]));
    assert_eq!([node("harmless"), node("guilty")], [Some(json!([1, 29 * 7])), Some(json!([1, 7]))]);
    let wall = |it: &Value| it["wall"].as_f64().unwrap();
    assert!((wall(&tree[0]) - wall(&timing["runs"][0]["total"])).abs() < 1e-6, "{timing}");
}

#[test]
fn a_hang_in_a_thin_wrapper_is_shown_at_its_caller() {
    let scratch = recorded(&["stuck"]);
    let blocked = &scratch.analysis()["runs"][0]["blocked"][0];
    assert_eq!(blocked["line"], line("stuck"));
    assert_eq!(each(&blocked["stack"], "line"), json!([line("wrapper"), line("stuck"), line("main")]));
    let state = format!("at callers.c:{}, waiting for rank 1 (from callers.c:{})", line("stuck"), line("main"));
    let text = scratch.racetrace(&["analyze", "runs"]).success().stdout;
    assert!(text.contains(&state), "{text}");
}

#[test]
fn a_deep_stack_is_whole_or_is_said_to_be_cut() {
    for (depth, status, is_cut) in [("100", 0, false), ("2000", 1, true)] {
        let ran = recorded(&["deep", depth]).racetrace(&["analyze", "runs", "--fail-on", "races", "--allow", "deep"]);
        assert_eq!((ran.code, ran.stdout.contains("too deep")), (Some(status), is_cut), "{ran:?}");
    }
}

#[test]
fn an_old_return_address_inside_an_array_is_not_taken_for_the_caller() {
    let analysis = recorded(&["frames"]).analysis();
    for source in analysis["sources"].as_array().unwrap() {
        let mut functions: Vec<String> = serde_json::from_value(each(&source["callers"], "function")).unwrap();
        functions.sort();
        assert_eq!(functions, ["large_frame", "small_frame"], "{source}");
    }
    assert_eq!(analysis["sources"].as_array().unwrap().len(), 2);
}

#[test]
fn a_plug_in_is_not_taken_for_the_one_that_lay_at_its_address_and_without_lines_is_stepped_over() {
    let (scratch, source) = (Scratch::new(), Path::new(PROGRAMS).join("replaced_plug_in.c"));
    for (name, debug) in [("one", "-g"), ("two", "-g"), ("six", "-g0")] {
        let flags = ["-shared", "-fPIC", debug, &format!("-DNAME={name}")];
        Mpi::OpenMpi.compile(&source, &scratch.path(&format!("{name}.so")), &flags);
    }
    let plug_ins = ["./one.so", "./two.so", "./six.so"].map(String::from).into();
    scratch.record(&[], &[Mpi::OpenMpi.launch(3, "replaced_plug_in.c"), plug_ins].concat()).success();
    assert_eq!(each(&scratch.analysis()["sources"], "function"), json!(["one", "two", "main"]));
    assert!(scratch.racetrace(&["analyze", "runs"]).stdout.contains("in main, through six (six.so+0x"));
}

#[test]
fn the_place_of_a_stripped_program_can_be_given_back_as_it_is_printed() {
    let scratch = Scratch::new();
    Mpi::OpenMpi.compile(&Path::new(PROGRAMS).join("callers.c"), &scratch.path("app"), &["-g0", "-s"]);
    scratch.record(&[], &["mpiexec.openmpi", "-n", "3", "./app", "deep", "0"]).success();
    let text = scratch.racetrace(&["analyze", "runs"]).success().stdout;
    let place = text.split_whitespace().find(|word| word.starts_with("app+0x")).unwrap();
    assert!(text.contains("compile app with -g"), "{text}");
    assert_eq!([gate(&scratch, "races", place), gate(&scratch, "races", "app+0x1")], [Some(0), Some(1)]);
    let _turn = mpi_turn();
    scratch.racetrace(&["replay", "runs/run001", "--only", place]).success();
}

#[test]
fn a_python_file_in_a_folder_called_mpi4py_is_the_users() {
    let scratch = Scratch::new();
    fs::create_dir_all(scratch.path("mpi4py/lessons")).unwrap();
    fs::copy(Path::new(PROGRAMS).join("python_gather.py"), scratch.path("mpi4py/lessons/mine.py")).unwrap();
    scratch.record(&[], &["mpiexec.openmpi", "-n", "3", "/usr/bin/python3", "mpi4py/lessons/mine.py"]).success();
    assert!(scratch.analysis()["sources"][0]["file"].as_str().unwrap().ends_with("mine.py"));
}
