//! `racetrace plot`, on constructed runs so that the distances are known.

use crate::support::Scratch;
use racetrace_analyzer::store::{Exit, Manifest};
use racetrace_synthetic::{write_manifest, write_run};
use std::fs;

/// Adds two runs of a gather, which differ if `racy`.
fn add_setting(scratch: &Scratch, command: &str, parameters: &[(&str, &str)], racy: bool) {
    for swapped in [false, racy] {
        let number = fs::read_dir(scratch.path("runs")).map_or(0, Iterator::count) + 1;
        let folder = scratch.path(&format!("runs/run{number:03}"));
        write_run(&folder, 3, |rank, script| match rank {
            0 => (if swapped { [2, 1] } else { [1, 2] }).into_iter().for_each(|from| script.recv_any(from, 0)),
            _ => script.send(0, 0),
        });
        let parameters = parameters.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
        let command = vec![command.to_owned()];
        write_manifest(&folder, &Manifest { command, parameters, exit: Exit::Code(0), ..Manifest::default() });
    }
}

fn sweep() -> Scratch {
    let scratch = Scratch::new();
    for nd in ["100", "0", "50"] {
        add_setting(&scratch, "app", &[("nd", nd)], nd != "0");
    }
    scratch
}

/// Plots `runs`, and reads the file whose path was printed.
fn plot(scratch: &Scratch, options: &[&str]) -> String {
    scratch.read(scratch.racetrace(&[&["plot", "runs"], options].concat()).success().stdout.trim_end())
}

fn attribute(element: &str, name: &str) -> f64 {
    element.split_once(&format!(" {name}=\"")).unwrap().1.split('"').next().unwrap().parse().unwrap()
}

/// The text of each `<text>` element, with its position.
fn texts(svg: &str) -> Vec<(&str, f64, f64)> {
    let elements = svg.split("<text").skip(1);
    elements.map(|text| (text.split(['>', '<']).nth(1).unwrap(), attribute(text, "x"), attribute(text, "y"))).collect()
}

#[track_caller]
fn assert_shows(svg: &str, labels: &[&str]) {
    let shown: Vec<&str> = texts(svg).into_iter().map(|(text, ..)| text).collect();
    assert!(shown.windows(labels.len()).any(|window| window == labels), "no {labels:?} in {shown:?}");
}

#[test]
fn a_sweep_is_drawn_against_its_parameter_in_rising_order() {
    let scratch = sweep();
    assert_eq!(scratch.racetrace(&["plot", "runs"]).success().stdout, "runs/distances.svg\n");
    assert_shows(&scratch.read("runs/distances.svg"), &["Kernel distance", "0", "50", "100", "nd"]);
}

#[test]
fn the_medians_stand_at_the_distances_that_analyze_gives() {
    let scratch = sweep();
    let distance = scratch.racetrace(&["analyze", "runs", "--json"]).json()["distances"][0][1].as_f64().unwrap();
    let svg = plot(&scratch, &["--kind", "box"]);
    let ticks: Vec<(f64, f64)> = texts(&svg).iter().filter_map(|&(text, _, y)| Some((text.parse().ok()?, y))).collect();
    let value_at = |y: f64| (ticks[0].1 - y) / (ticks[0].1 - ticks[1].1) * ticks[1].0;
    let bars = svg.lines().filter(|line| line.starts_with("<rect") && line.contains("currentColor"));
    let medians: Vec<f64> = bars.map(|bar| value_at(attribute(bar, "y") + attribute(bar, "height") / 2.0)).collect();
    assert!(distance > 1.0 && medians.len() == 3, "{distance} {medians:?}");
    for (median, expected) in medians.iter().zip([0.0, distance, distance]) {
        assert!((median - expected).abs() < 0.02, "{medians:?} for {distance}");
    }
}

#[test]
fn normalised_distances_end_at_one() {
    let svg = plot(&sweep(), &["--normalised"]);
    let ticks = texts(&svg).into_iter().map(|(text, ..)| text).take_while(|&text| text != "Normalised kernel distance");
    let top = ticks.filter_map(|text| text.parse().ok()).fold(0.0, f64::max);
    assert!(top > 0.0 && top <= 1.0, "{top}");
}

#[test]
fn other_parameters_and_other_commands_become_series() {
    let scratch = Scratch::new();
    for (command, np) in [("app", "4"), ("app", "8"), ("mended", "8")] {
        for nd in ["0", "0.5", "1"] {
            add_setting(&scratch, command, &[("nd", nd), ("np", np)], true);
        }
    }
    let svg = plot(&scratch, &[]);
    assert_shows(&svg, &["np=4", "np=8 from run007", "np=8 from run013"]);
    assert_shows(&svg, &["0", "0.5", "1", "nd"]);
    assert_shows(&plot(&scratch, &["--against", "np"]), &["4", "8", "np"]);
}

#[test]
fn a_grid_with_more_series_than_colours_gets_a_column_for_each_setting() {
    let scratch = Scratch::new();
    for value in ["1", "2", "3", "4", "5", "6", "7"] {
        add_setting(&scratch, "app", &[("a", value), ("b", value)], false);
    }
    assert_shows(&plot(&scratch, &[]), &["a=7 b=7", "Setting"]);
    scratch.racetrace(&["plot", "runs", "--against", "a"]).refused(&["7 colours"]);
}

#[test]
fn the_heat_map_has_a_panel_for_each_setting() {
    let svg = plot(&sweep(), &["--kind", "heatmap"]);
    assert_shows(&svg, &["nd=0", "2 runs, 1 pattern"]);
    assert_shows(&svg, &["run006", "nd=50", "2 runs, 2 patterns"]);
}

#[test]
fn equal_runs_and_a_single_run_give_a_figure_that_says_so() {
    let scratch = Scratch::new();
    add_setting(&scratch, "app", &[], false);
    assert_shows(&plot(&scratch, &[]), &["Every distance is zero"]);
    fs::remove_dir_all(scratch.path("runs/run002")).unwrap();
    assert_shows(&plot(&scratch, &[]), &["No two runs to compare"]);
}

#[test]
fn a_parameters_value_stays_text() {
    let scratch = Scratch::new();
    for value in ["<script>", "a&b"] {
        add_setting(&scratch, "app", &[("input", value)], true);
    }
    assert_shows(&plot(&scratch, &[]), &["&lt;script&gt;", "a&amp;b", "input"]);
}

#[test]
fn a_png_is_written_where_asked() {
    let scratch = sweep();
    assert_eq!(scratch.racetrace(&["plot", "runs", "--out", "my plot.PNG"]).success().stdout, "my plot.PNG\n");
    let png = fs::read(scratch.path("my plot.PNG")).unwrap();
    assert!(png.starts_with(b"\x89PNG") && png.ends_with(b"IEND\xae\x42\x60\x82"));
}

#[test]
fn bad_requests_get_one_clear_line() {
    let scratch = sweep();
    let refused =
        |options: &[&str], phrases| scratch.racetrace(&[&["plot", "runs"], options].concat()).refused(phrases);
    refused(&["--out", "plot.pdf"], &["plot.pdf", ".svg or .png"]);
    refused(&["--out", "nowhere/plot.svg"], &["nowhere/plot.svg", "No such file"]);
    refused(&["--out", "nowhere/plot.png"], &["nowhere/plot.png", "No such file"]);
    refused(&["--against", "np"], &["\"np\"", "they have nd"]);
    refused(&["--kind", "heatmap", "--against", "nd"], &["--against"]);
    scratch.racetrace(&["plot", "absent"]).refused(&["absent"]);
}
