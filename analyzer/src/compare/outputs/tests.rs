use super::*;

fn compare(usual: &[&str], forced: &[&str]) -> Option<[Option<String>; 2]> {
    let outputs = |texts: &[&str]| -> Vec<RunOutput> {
        texts.iter().map(|&text| RunOutput([("out".to_owned(), text.to_owned())].into())).collect()
    };
    difference(&outputs(usual), &outputs(forced)).map(|it| it.lines)
}

fn lines(usual: &str, forced: &str) -> Option<[Option<String>; 2]> {
    Some([usual, forced].map(|line| Some(line.to_owned())))
}

#[test]
fn a_result_is_found_beside_a_number_that_varies_anyway() {
    let usual = ["sum 7 clock 1001", "sum 7 clock 998"];
    assert_eq!(compare(&usual, &["sum 7 clock 5", "sum 7 clock 5"]), None);
    let found = compare(&usual, &["sum 8 clock 5", "sum 8 clock 6"]);
    assert_eq!(found, lines("sum 7 clock 1001", "sum 8 clock 5"));
}

#[test]
fn a_result_that_an_earlier_run_left_is_not_this_runs() {
    let (folder, files) = (tempfile::tempdir().unwrap(), ["old", "new"].map(PathBuf::from));
    fs::write(folder.path().join("old"), "1").unwrap();
    let results = ResultFiles::before_a_run(folder.path(), &files);
    fs::write(folder.path().join("new"), "2").unwrap();
    assert_eq!(files.each_ref().map(|file| results.written().has_file(file)), [false, true]);
}

#[test]
fn a_line_that_comes_and_goes_is_no_difference() {
    assert_eq!(compare(&["in /tmp/abc\nok", "in /tmp/xyz\nok"], &["in /tmp/def\nok", "in /tmp/uvw\nok"]), None);
    assert_eq!(compare(&["ok", "ok"], &["ok\nbad", "ok\nbad"]).unwrap(), [None, Some("bad".to_owned())]);
}

#[test]
fn order_counts_only_where_each_side_keeps_its_own() {
    assert!(compare(&["a\nb", "a\nb"], &["b\na", "b\na"]).is_some());
    assert_eq!(compare(&["a\nb", "b\na"], &["b\na", "b\na"]), None);
    assert_eq!(compare(&["a\nb", "b\na"], &["c\na", "a\nc"]), lines("b", "c"));
}

#[test]
fn a_coarse_figure_in_a_table_of_timings_is_no_result() {
    let usual = ["Pair | 0.113 | 0.127 | 0.0", "Pair | 0.119 | 0.131 | 0.0"];
    assert_eq!(compare(&usual, &["Pair | 0.111 | 0.135 | 0.1", "Pair | 0.112 | 0.139 | 0.1"]), None);
}

#[test]
fn times_are_told_from_the_results_beside_them() {
    let kept = |text| OutputLine::parse(text).numbers.into_iter().flatten().collect::<Vec<_>>();
    assert_eq!(kept("step 3: sum=-1.5e+16 in 0.25 s, at 12.5 MB/s"), ["3", "-1.5e+16"]);
    assert_eq!(kept("at 9:05:59 x-2 is 0x1f."), ["2", "0x1f"]);
    assert_eq!(kept("Elapsed time (wall): 0.30, residual 0.30, took 17 iterations"), ["0.30", "17"]);
    assert_eq!(kept("velocity at the wall: 700.50 m/s, 3.1 GFLOP/s"), ["700.50"]);
    assert_eq!(kept("n = 4 s = 2.5"), ["4", "2.5"]);
    assert_eq!(kept("mean 3.5 min 1.2, n: 4 s: 7"), ["3.5", "1.2", "4", "7"]);
}

#[test]
fn a_shape_does_not_depend_on_the_width_of_its_numbers() {
    assert_eq!(OutputLine::parse("E =   9.5 µ").shape, OutputLine::parse("E = -10.25 µ").shape);
}
