use super::*;
use crate::store::{ResultFile, Results, digest_of};
use racetrace_synthetic::{Script, racing_gather, write_run};
use std::fs;
use tempfile::TempDir;

/// A run of three ranks for each of `texts`, which read no clock.
fn folder_of(texts: &[impl AsRef<str>], program: impl Fn(u32, &mut Script)) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (run, text) in texts.iter().enumerate() {
        let path = folder.path().join(format!("run{run}"));
        write_run(&path, 3, &program);
        fs::write(path.join("stdout"), text.as_ref().replace('|', "\n") + "\n").unwrap();
    }
    folder
}

fn folder(texts: &[impl AsRef<str>]) -> TempDir {
    folder_of(texts, |_, script| script.barrier())
}

/// "2 old > new" for the first line that differs, then any doubt. Empty if there is none.
fn found_in(before: &TempDir, after: &TempDir) -> String {
    let diff = Diff::of([before.path(), after.path()], Exemptions::default(), &|_, _| {}).unwrap();
    let Some(OutputChange { difference, doubt, .. }) = diff.settings[0].output.changes.first() else {
        return String::new();
    };
    let [old, new] = difference.lines.clone().map(Option::unwrap_or_default);
    let doubt = doubt.map(|doubt| format!(" ({})", <&str>::from(doubt)));
    format!("{} {old} > {new}{}", difference.number, doubt.unwrap_or_default())
}

fn found(before: &[&str], after: &[&str]) -> String {
    found_in(&folder(before), &folder(after))
}

#[test]
fn a_stable_line_that_changed_is_found_beside_one_that_varies() {
    let before = ["seed 17|mass 5", "seed 4|mass 5"];
    assert_eq!(found(&before, &["seed 99|mass 5", "seed 23|mass 5"]), "");
    assert_eq!(found(&before, &["seed 99|mass 6", "seed 23|mass 6"]), "2 mass 5 > mass 6");
    assert_eq!(found(&["seed 17 mass 5", "seed 4 mass 5"], &["seed 9 mass 6"]), "1 seed 4 mass 5 > seed 9 mass 6");
}

#[test]
fn a_number_that_varies_by_round_off_has_changed_if_it_leaves_that_spread() {
    let before = ["energy 1.000000000001", "energy 1.000000000002"];
    assert_eq!(found(&before, &["energy 1.000000000009"]), "");
    assert_eq!(found(&before, &["energy 1.1"]), "1 energy 1.000000000002 > energy 1.1");
    assert_eq!(found(&before, &["energy nan"]), "1 energy 1.000000000002 > energy nan");
}

#[test]
fn round_off_that_grows_along_a_table_is_not_taken_for_a_change() {
    let racy = |texts: [&str; 2]| folder_of(&texts, racing_gather(3, 1, 0, 1));
    let before = racy(["e 1.00000000001|e 2.00000000001", "e 1.00000000002|e 2.00000000002"]);
    assert!(found_in(&before, &racy(["e 1.00000000003|e 2.1"; 2])).ends_with("(luck)"));
    assert_eq!(found_in(&before, &racy(["e 1.1|e 2.1"; 2])), "1 e 1.00000000002 > e 1.1");
}

#[test]
fn a_damaged_run_does_not_change_the_number_of_ranks() {
    let after = folder(&["sum 4"; 2]);
    let files = fs::read_dir(after.path().join("run1")).unwrap().map(|entry| entry.unwrap().path());
    files.filter(|path| path.extension().is_some_and(|it| it == "trace")).for_each(|it| fs::write(it, "").unwrap());
    assert_eq!(found_in(&folder(&["sum 3"; 2]), &after), "1 sum 3 > sum 4");
}

#[test]
fn a_line_that_varies_in_its_words_or_in_being_there_is_no_change() {
    assert_eq!(found(&["id 3fa9c|end", "id b7e21|end"], &["id 0-x-0-y-0-z|end"]), "");
    assert_eq!(found(&["retry 1|end", "end"], &["retry 2|retry 3|end"]), "");
    assert_eq!(found(&["retry 1|end", "end"], &["end|warning"]), "2  > warning");
}

#[test]
fn a_row_among_rows_that_vary_needs_more_runs_to_count() {
    let table = |runs: u32, first| Vec::from_iter((0..runs).map(|run| format!("row 0: {first}|row 1: {}", run + 5)));
    let with_runs = |runs| found_in(&folder(&table(runs, 1)), &folder(&table(runs, 2)));
    assert_eq!(with_runs(2), "1 row 0: 1 > row 0: 2 (luck)");
    assert_eq!(with_runs(3), "1 row 0: 1 > row 0: 2");
    assert_eq!(found_in(&folder(&table(2, 1)), &folder(&table(8, 2))), "1 row 0: 1 > row 0: 2 (luck)");
    assert_eq!(found(&["row 0: 1|row 1: 5", "row 0: 1|row 1: 6"], &["row 0: 1|row 1: 7", "row 0: 2|row 1: 5"]), "");
}

#[test]
fn with_races_a_few_runs_may_agree_by_luck() {
    let racy = |runs, text| folder_of(&vec![text; runs], racing_gather(3, 1, 0, 1));
    assert_eq!(found_in(&racy(2, "first 1"), &racy(2, "first 2")), "1 first 1 > first 2 (luck)");
    assert_eq!(found_in(&racy(3, "first 1"), &racy(3, "first 2")), "1 first 1 > first 2");
}

#[test]
fn among_many_lines_that_vary_one_of_another_shape_may_have_agreed_by_luck() {
    let log = |runs: u32, most| {
        let text = |run| String::from_iter((0..20).map(|step| format!("step {step}: {}|", 30 + run))) + most;
        folder_of(&Vec::from_iter((0..runs).map(text)), racing_gather(3, 1, 0, 1))
    };
    assert_eq!(found_in(&log(3, "most 3"), &log(3, "most 1")), "21 most 3 > most 1 (luck)");
    assert_eq!(found_in(&log(5, "most 3"), &log(5, "most 1")), "21 most 3 > most 1");
}

#[test]
fn one_later_run_that_differs_counts_only_against_a_steady_baseline() {
    assert_eq!(found(&["sum 3", "sum 3"], &["sum 4", "sum 3"]), "1 sum 3 > sum 4");
    assert_eq!(found(&["sum 3"], &["sum 4", "sum 3"]), "1 sum 3 > sum 4 (luck)");
}

#[test]
fn the_order_of_lines_is_no_change_if_it_varies_and_else_a_doubt() {
    assert_eq!(found(&["a|b|c", "b|a|c"], &["c|b|a"]), "");
    assert_eq!(found(&["a|b", "a|b"], &["b|a", "b|a"]), "1 a > b (mixing)");
    assert_eq!(found(&["a|b|sum 3", "b|a|sum 3"], &["sum 4|a|b"]), "3 sum 3 > sum 4");
}

#[test]
fn lines_that_run_into_each_other_are_no_change_but_digits_that_swap_are() {
    assert_eq!(found(&["one|two", "onetwo|"], &["two|one"]), "");
    assert!(found(&["one|two"], &["onetwo|"]).ends_with("(mixing)"));
    assert_eq!(found(&["a|b|sum 12", "b|a|sum 12"], &["a|b|sum 21"]), "3 sum 12 > sum 21");
}

#[test]
fn a_binary_file_goes_by_its_digest_unless_that_varies() {
    let writing = |name: &str, contents: [&str; 2]| {
        let folder = folder(&[""; 2]);
        for (run, contents) in contents.iter().enumerate() {
            let file = ResultFile {
                digest: digest_of(contents.as_bytes()),
                copy: None,
                is_new: true,
                is_appended: false,
                is_shared: false,
            };
            Results::write(&folder.path().join(format!("run{run}")), [(name.to_owned(), file)].into()).unwrap();
        }
        folder
    };
    let steady = writing("field.h5", ["a", "a"]);
    assert_eq!(found_in(&steady, &writing("field.h5", ["b", "b"])), "0  > ");
    assert_eq!(found_in(&writing("field.h5", ["c", "d"]), &steady), "");
    assert_eq!(found_in(&steady, &writing("mesh.h5", ["a", "a"])), "1 field.h5 > mesh.h5");
}
