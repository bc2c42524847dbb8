//! With `FIGURES=FOLDER` set, the gallery is also saved there as PNG and SVG, to be looked at.

use super::bars::{Bar, Bars};
use super::canvas::Shape;
use super::distributions::{DistributionSeries, Distributions, Style};
use super::heat_map::{HeatMap, Panel};
use super::sample::Sample;
use super::slices::{SliceChart, SliceColumn};
use super::{Figure, ImageFormat, axis::Scale};
use plotters::style::text_anchor::HPos;
use quick_xml::events::Event;
use std::collections::BTreeSet;
use std::path::Path;

const HOSTILE: &str = "</text><script>alert(\"#1B1F24\")</script>\u{1}&amp;\n\u{202e}";

/// A bell-shaped sample that is the same every time.
fn sample(count: usize, centre: f64) -> Vec<f64> {
    let even = |index: usize, factor: f64| (index as f64 * factor).fract();
    (1..=count).map(|index| centre * (0.6 + 0.4 * (even(index, 0.618_034) + even(index, 0.414_214)))).collect()
}

fn distributions(columns: &[&str], series: Vec<Vec<Vec<f64>>>) -> Distributions {
    let series = series.into_iter().enumerate().map(|(index, samples)| DistributionSeries {
        name: format!("np={}", 4 << index),
        samples: samples.into_iter().map(Some).collect(),
    });
    Distributions {
        title: "Distances between runs".into(),
        x_label: "nd".into(),
        y_label: "Distance".into(),
        columns: columns.iter().map(|&column| column.into()).collect(),
        series: series.collect(),
    }
}

/// Runs that lie on a line, at these positions.
fn panel(name: &str, positions: impl Iterator<Item = usize>) -> Panel {
    let positions: Vec<usize> = positions.collect();
    let row = |&from: &usize| positions.iter().map(|&to| (from.abs_diff(to) as f64).sqrt()).collect();
    let runs = (1..=positions.len()).map(|run| format!("run{run:03}")).collect();
    let pattern_count = positions.iter().collect::<BTreeSet<_>>().len();
    Panel { name: name.into(), runs, pattern_count, distances: positions.iter().map(row).collect() }
}

fn heat_map(panels: Vec<Panel>) -> Figure {
    HeatMap { title: "Distances, run by run".into(), scale_label: "Distance".into(), panels }.figure()
}

fn slices(count: usize, size: f64) -> Figure {
    let slice = |index: usize| {
        let stands_out = size > 0.0 && index * 12 / count == 7;
        let centre = if index < count / 4 { 0.0 } else { size * (2.0 + (index as f64 * 9.0 / count as f64).sin()) };
        SliceColumn { distances: sample(15, if stands_out { 6.0 * size } else { centre }), stands_out }
    };
    let (title, x_label, y_label) = ("Distances along the run".into(), "Slice".into(), "Distance".into());
    SliceChart { title, x_label, y_label, slices: (0..count).map(slice).collect() }.figure()
}

fn bars(count: usize, name: &str) -> Figure {
    let bar = |index: usize| Bar {
        name: format!("{name}:{}", 80 + index),
        detail: "exchange_halo ← time_step ← main".into(),
        value: 0.5 / (index + 1) as f64,
        marked: index == 2 || index + 1 == count,
    };
    Bars {
        title: "Call stacks in the slices that stand out".into(),
        note: "Busy code is not always the cause.".into(),
        x_label: "Share of events".into(),
        mark: "source".into(),
        bars: (0..count).map(bar).collect(),
    }
    .figure()
}

fn gallery() -> Vec<(&'static str, Figure)> {
    let rising = |count, top: f64| [0.0, 0.4, 0.7, 0.9, 1.0].map(|share| sample(count, share * top)).to_vec();
    let shares = ["0", "0.25", "0.5", "0.75", "1"];
    let sweep = distributions(&shares, vec![rising(45, 80.0)]);
    let grid = distributions(&shares, vec![rising(190, 0.2), rising(190, 0.4), rising(190, 0.7)]);
    let long = HOSTILE.repeat(50);
    let two_values = (0..45).map(|pair| if pair < 36 { 0.0 } else { 12.0 }).collect();
    let odd = vec![vec![vec![7.0], vec![], two_values, vec![3.0, 4.0, 9.0]]];
    let odd = distributions(&[&long, "size=1024, np=16, solver=multigrid", "", "é"], odd);
    let names: Vec<String> = (0..40).map(|setting| format!("input=case{setting}.txt")).collect();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let many = distributions(&names, vec![(0..40).map(|setting| sample(100, 1e5 * f64::from(setting))).collect()]);
    vec![
        ("violins", sweep.figure(Style::Violin)),
        ("boxes", sweep.figure(Style::Box)),
        ("grid", grid.figure(Style::Violin)),
        ("odd-violins", odd.figure(Style::Violin)),
        ("odd-boxes", odd.figure(Style::Box)),
        ("many", many.figure(Style::Box)),
        ("zero", distributions(&["mpirun -np 4 ./app"], vec![vec![vec![0.0; 45]]]).figure(Style::Violin)),
        ("no-columns", distributions(&[], vec![]).figure(Style::Violin)),
        ("heat", heat_map(vec![panel("mpirun -np 4 ./app", (0..20).map(|run| run * run % 11))])),
        ("heat-large", heat_map(vec![panel(&long, (0..1000).map(|run| run * 7 % 1000))])),
        ("heat-panels", heat_map((0..5).map(|nd| panel("nd=0.5", (0..10).map(|run| run * nd % 7 * nd))).collect())),
        ("heat-one-run", heat_map(vec![panel("alone", 0..1), panel("none", 0..0)])),
        ("slices", slices(24, 3.0)),
        ("slices-many", slices(5000, 3.0)),
        ("slices-zero", slices(3, 0.0)),
        ("no-slices", slices(0, 0.0)),
        ("bars", bars(6, "MPI_Recv at solver.c")),
        ("bars-many", bars(40, &long)),
        ("no-bars", bars(0, "")),
    ]
}

#[test]
fn every_figure_is_a_small_svg_of_plain_shapes_with_its_text_inside_it() {
    for (name, figure) in gallery() {
        if let Some(folder) = std::env::var_os("FIGURES") {
            figure.save(&Path::new(&folder).join(format!("{name}.png")), ImageFormat::Png).unwrap();
            figure.save(&Path::new(&folder).join(format!("{name}.svg")), ImageFormat::Svg).unwrap();
        }
        let svg = figure.svg();
        assert!(svg.len() < 600_000, "{name} has {} bytes", svg.len());
        assert!(svg.contains("currentColor") && !svg.contains(['\u{1}', '\u{202e}']), "{name}");
        let mut reader = quick_xml::Reader::from_str(&svg);
        loop {
            match reader.read_event().unwrap() {
                Event::Start(tag) | Event::Empty(tag) => {
                    let shapes = ["svg", "rect", "polygon", "polyline", "circle", "text"];
                    assert!(shapes.iter().any(|shape| tag.name().as_ref() == *shape), "{name}: {tag:?}");
                }
                Event::Eof => break,
                _ => {}
            }
        }
        for shape in &figure.shapes {
            let Shape::Text { text, at: (x, y), style } = shape else { continue };
            let length = style.width(text);
            let before = match style.anchor {
                HPos::Left => 0.0,
                HPos::Center => length / 2.0,
                HPos::Right => length,
            };
            let (start, end) = match style.upright {
                true => ((*x, y + before), (*x, y + before - length)),
                false => ((x - before, *y), (x - before + length, *y)),
            };
            let inside = |(x, y): (f64, f64)| (0.0..=figure.width).contains(&x) && (0.0..=figure.height).contains(&y);
            assert!(inside(start) && inside(end), "{name}: {text}");
        }
    }
}

#[test]
fn a_flat_figure_says_why_it_is_flat() {
    let svg = |sample| distributions(&["a"], vec![vec![sample]]).figure(Style::Violin).svg();
    assert!(svg(vec![0.0; 3]).contains("Every distance is zero"));
    assert!(svg(vec![]).contains("No two runs to compare"));
    assert!(!svg(vec![0.0, 1.0]).contains("Every distance is zero"));
}

#[test]
fn numbers_are_spaced_by_value_unless_they_would_crowd() {
    let gap_ratio = |columns: [&str; 3]| {
        let figure = distributions(&columns, vec![vec![vec![0.5]; 3]]).figure(Style::Box);
        let [first, second, third] = columns.map(|column| {
            let x = figure.shapes.iter().find_map(|shape| match shape {
                Shape::Text { text, at, .. } if text == column => Some(at.0),
                _ => None,
            });
            x.unwrap()
        });
        ((third - second) / (second - first)).round()
    };
    assert_eq!(gap_ratio(["10", "20", "50"]), 3.0);
    assert_eq!(gap_ratio(["10", "20", "5000"]), 1.0);
}

#[test]
fn the_heat_map_starts_with_the_commonest_pattern_and_goes_on_to_the_nearest() {
    let patterns = panel("", [9, 0, 2, 0, 9, 0].into_iter()).patterns();
    assert_eq!(patterns, [vec![1, 3, 5], vec![2], vec![0, 4]]);
}

#[test]
fn a_run_cut_short_does_not_join_two_patterns_that_differ() {
    let distances = vec![vec![0.0, 0.0, 0.0], vec![0.0, 0.0, 4.0], vec![0.0, 4.0, 0.0]];
    assert_eq!(Panel { distances, ..panel("", 0..3) }.patterns(), [vec![0, 1], vec![2]]);
}

#[test]
fn a_marked_bar_is_shown_however_short_it_is() {
    let svg = bars(40, "a.c").svg();
    assert!(svg.contains("a.c:119") && !svg.contains("a.c:118") && svg.contains("25 more left out"));
}

#[test]
fn quartiles_interpolate_and_whiskers_stop_short_of_outliers() {
    let sorted = Sample::of([5.0, 1.0, 2.0, 100.0, 3.0, 4.0, f64::NAN]).unwrap();
    assert_eq!(sorted.quartiles(), [2.25, 3.5, 4.75]);
    assert_eq!(sorted.whiskers(), [1.0, 5.0]);
}

#[test]
fn ticks_are_round_and_cover_the_data() {
    let labels =
        |largest| Scale::up_to(largest).ticks().into_iter().map(|(_, label)| label).collect::<Vec<_>>().join(" ");
    assert_eq!(labels(0.0), "0 0.2 0.4 0.6 0.8 1.0");
    assert_eq!(labels(0.3), "0 0.05 0.10 0.15 0.20 0.25 0.30");
    assert_eq!(labels(61.0), "0 10 20 30 40 50 60 70");
    assert_eq!(labels(7e6), "0 2M 4M 6M 8M");
}
