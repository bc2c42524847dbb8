//! Slices, policies and CSV through the command line, on constructed runs.

use crate::support::Scratch;
use racetrace_analyzer::store::{Exit, Manifest};
use racetrace_synthetic::{write_manifest, write_run};
use serde_json::{Value, json};

/// Adds a run of `steps` gathers with a barrier after each. Those that `is_swapped` accepts take the other order.
fn add_run(scratch: &Scratch, name: &str, steps: u32, is_swapped: impl Fn(u32) -> bool) {
    let folder = scratch.path(&format!("runs/{name}"));
    write_run(&folder, 3, |rank, script| {
        for step in 0..steps {
            let order = if is_swapped(step) { [2, 1] } else { [1, 2] };
            match rank {
                0 => order.into_iter().for_each(|from| script.at(10).recv_any(from, 0)),
                _ => script.at(11).send(0, 0),
            }
            script.at(12).barrier();
        }
    });
    let parameters = [("steps".to_owned(), steps.to_string())].into();
    write_manifest(&folder, &Manifest { parameters, exit: Exit::Code(0), ..Manifest::default() });
}

/// Two runs of three steps that differ in the second, and one run of a single step.
fn two_settings() -> Scratch {
    let scratch = Scratch::new();
    add_run(&scratch, "=a", 3, |_| false);
    add_run(&scratch, "run2", 3, |step| step == 1);
    add_run(&scratch, "run3", 1, |_| false);
    scratch
}

fn analysis(scratch: &Scratch, options: &[&str]) -> Value {
    scratch.racetrace(&[&["analyze", "runs", "--json"], options].concat()).json()
}

#[test]
fn json_has_each_slices_distances_with_null_between_settings() {
    let found = analysis(&two_settings(), &["--slice", "barriers"]);
    let slices = found["slices"].as_array().unwrap();
    assert_eq!(slices.len(), 4);
    assert_eq!(slices[0]["distances"], json!([[0.0, 0.0, null], [0.0, 0.0, null], [null, null, 0.0]]));
    assert!(slices[1]["distances"][0][1].as_f64().unwrap() > 0.0);
    assert_eq!(slices[1]["settings"][0], json!({"name": "barrier 1 to barrier 2", "picked_by": ["maximum"]}));
    assert_eq!((&slices[2]["settings"][1], &slices[2]["distances"][2][2]), (&Value::Null, &Value::Null));
    let blamed = found["settings"][0]["active_stacks"].as_array().unwrap().iter().filter(|it| it["source"] == 0);
    assert_eq!(blamed.map(|it| &it["stack"][0]["line"]).collect::<Vec<_>>(), [10]);
}

#[test]
fn a_thousand_slices_take_a_few_lines_of_text() {
    let scratch = Scratch::new();
    add_run(&scratch, "run1", 1000, |_| false);
    add_run(&scratch, "run2", 1000, |step| step % 10 == 3);
    let text = scratch.racetrace(&["analyze", "runs", "--slice", "barriers", "--pick", "threshold:0"]).success().stdout;
    assert!(text.contains("1,001 slices. Runs differ in 100, and 100 stand out."), "{text}");
    assert!(text.contains("MPI_Recv at app.c:10 in main  <- source") && text.lines().count() < 50, "{text}");
}

#[test]
fn policies_do_what_the_options_do_and_give_way_to_them() {
    let scratch = two_settings();
    scratch.write("slicing.json", r#"{"policy": "barrier_delimited_full", "ranks": "all", "include_endpoints": true}"#);
    scratch
        .write("kernels.json", r#"{"kernels": [{"name": "wlst", "params": {"n_iters": 2, "label": "process_id"}}]}"#);
    scratch.write("anomalies.json", r#"{"policies": [{"name": "increasing_median", "params": {}}]}"#);
    let policies = ["--policy", "slicing.json", "--policy", "kernels.json", "--policy", "anomalies.json"];
    let options = ["--slice", "barriers", "--pick", "rising-median", "--label", "rank", "--rounds"];
    let [two, three] = ["2", "3"].map(|rounds| analysis(&scratch, &[&options[..], &[rounds]].concat()));
    assert_ne!(two, three);
    assert_eq!(analysis(&scratch, &policies), two);
    assert_eq!(analysis(&scratch, &[&policies[..], &["--rounds", "3"]].concat()), three);
}

#[test]
fn of_several_kernels_the_first_is_used_and_the_others_are_named() {
    let scratch = two_settings();
    let kernels = [("eh", "logical_latency"), ("vh", "event_type")];
    let kernels = kernels.map(|(name, label)| json!({"name": name, "params": {"label": label}}));
    scratch.write("kernels.json", &json!({"kernels": kernels}).to_string());
    let ran = scratch.racetrace(&["analyze", "runs", "--json", "--policy", "kernels.json"]);
    assert!(ran.stderr.contains("the others are `--kernel vertex-histogram --label event-type`"), "{}", ran.stderr);
    assert_eq!(ran.json(), analysis(&scratch, &["--kernel", "edge-histogram"]));
}

#[test]
fn what_cannot_be_done_is_refused_in_a_line() {
    let scratch = two_settings();
    scratch.write("odd.json", r#"{"kernels": [{"name": "graphlet"}]}"#);
    let analyze = |options: &[&str]| scratch.racetrace(&[&["analyze", "runs"], options].concat());
    analyze(&["--policy", "odd.json"]).refused(&["odd.json", "graphlet"]);
    analyze(&["--kernel", "vertex-histogram", "--rounds", "2"]).refused(&["--rounds"]);
    analyze(&["--kernel", "edge-histogram", "--label", "rank"]).refused(&["--label"]);
    analyze(&["--csv", "slices"]).refused(&["--slice"]);
    scratch.racetrace(&["plot", "runs", "--kind", "slices", "--slice", "steps"]).refused(&["marks no steps"]);
    scratch.racetrace(&["plot", "runs", "--kind", "stacks", "--setting-of", "run9"]).refused(&["run9"]);
}

#[test]
fn tables_hold_what_the_json_does_and_a_name_is_never_a_formula() {
    let scratch = two_settings();
    let found = analysis(&scratch, &["--slice", "barriers"]);
    let table = |name| scratch.racetrace(&["analyze", "runs", "--slice", "barriers", "--csv", name]).success().stdout;
    let row = format!("0,steps=3,'=a,run2,{},{}", found["distances"][0][1], found["normalised_distances"][0][1]);
    assert_eq!(table("distances").lines().skip(1).collect::<Vec<_>>(), [row]);
    let row =
        format!("\n0,steps=3,1,barrier 1 to barrier 2,maximum,'=a,run2,{},", found["slices"][1]["distances"][0][1]);
    assert!(table("slices").contains(&row), "{}", table("slices"));
    assert!(table("sources").contains("\nmatch-order,MPI_Recv,main,app.c,10,,,true,false,,"), "{}", table("sources"));
}

#[test]
fn the_figures_show_the_setting_that_differs_and_mark_the_source() {
    let scratch = two_settings();
    let plot = |kind| scratch.read(scratch.racetrace(&["plot", "runs", "--kind", kind]).success().stdout.trim_end());
    let (slices, stacks) = (plot("slices"), plot("stacks"));
    assert!(slices.contains("Distances along the run: steps=3") && slices.contains("stands out"));
    assert!(stacks.contains("MPI_Recv at app.c:10") && stacks.matches("◀ source").count() == 1);
}
