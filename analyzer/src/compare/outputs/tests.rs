//! The learning of timings and the comparing of text, on made-up output.

use super::*;
use crate::store::{RunFolder, STDOUT};
use racetrace_synthetic::{Script, write_run};
use racetrace_trace::{Header, Rank};
use std::fs;
use tempfile::TempDir;

/// 2026-03-04 05:06:07 in UTC.
const DATE: i64 = 1_772_600_767;

struct Written {
    output: RunOutput,
    _folder: TempDir,
}

fn written_by(host: &str, process_id: u32, text: &str) -> Written {
    let folder = TempDir::new().unwrap();
    write_run(folder.path(), 1, |_, _| {});
    let header = Header { rank: Rank(0), world_size: 1, host: host.to_owned(), process_id, ..Header::default() };
    Script::create(folder.path(), "2", header).finish();
    fs::write(folder.path().join(STDOUT), text).unwrap();
    Written { output: RunOutput::of(&RunFolder::open(folder.path()).unwrap()).unwrap(), _folder: folder }
}

fn written(text: &str) -> Written {
    written_by("node7", 4711, text)
}

/// How `other` differs from `base`, once controls have printed `shifted` and `stretched`.
fn difference([base, shifted, stretched]: [&str; 3], other: &str) -> Option<OutputDifference> {
    let (base, mut lessons) = (written(base), Lessons::default());
    let shift = ClockShift::of([DATE * 1_000_000_000].into_iter());
    lessons.learn_from_shifted([&base.output, &written(shifted).output], &shift).unwrap();
    lessons.learn_from_stretched([&base.output, &written(stretched).output]).unwrap();
    Comparer::new(&lessons.rules(&base.output).unwrap()).first([&base.output, &written(other).output]).unwrap()
}

fn plain_difference(texts: [&str; 2]) -> Option<OutputDifference> {
    Comparer::default().first([&written(texts[0]).output, &written(texts[1]).output]).unwrap()
}

#[test]
fn a_timing_is_what_stretching_changes_whatever_its_words_and_units() {
    let base = "velocity at the wall: 700.50 m/s\n1 0.25 8.5\n2 0.31 9.5\n";
    let controls = [base, base, "velocity at the wall: 700.50 m/s\n1 0.71 8.5\n2 12.98 9.5\n"];
    assert_eq!(difference(controls, "velocity at the wall: 700.50 m/s\n1 0.26 8.5\n2  0.3 9.5\n"), None);
    let doubled = difference(controls, "velocity at the wall: 1401.00 m/s\n1 0.26 8.5\n2 0.30 9.5\n").unwrap();
    assert_eq!((doubled.number, doubled.size), (1, Some(NumericChange { absolute: 700.5, relative: 0.5 })));
    let beside = difference(controls, "velocity at the wall: 700.50 m/s\n1 0.26 8.5\n2 0.99 10.5\n").unwrap();
    assert_eq!((beside.number, beside.size.unwrap().absolute), (3, 1.0));
}

#[test]
fn a_timing_in_one_row_of_a_table_does_not_hide_the_other_rows() {
    let base = "1 0.25\n2 0.31\n";
    let controls = [base, base, "1 0.25\n2 0.77\n"];
    assert_eq!(difference(controls, "1 0.25\n2 0.32\n"), None);
    assert_eq!(difference(controls, "1 0.26\n2 0.31\n").unwrap().number, 1);
}

#[test]
fn a_timing_may_change_its_form() {
    let base = "total 59.1s wall, 7 steps\n";
    let controls = [base, base, "total 2m 3.0s wall, 7 steps\n"];
    assert_eq!(difference(controls, "total 1m 0.2s wall, 7 steps\n"), None);
    assert!(difference(controls, "total 1m 0.2s wall, 8 steps\n").is_some());
}

#[test]
fn what_the_shift_changes_is_a_date_only_if_it_spells_the_shifted_one() {
    let base = "on Mar 4 2026 at 05:06:07\nseed 0.4417\n";
    let controls = [base, "on Apr 8 2027 at 18:13:18\nseed 0.9021\n", "on Mar 4 2026 at 05:06:09\nseed 0.1234\n"];
    assert_eq!(difference(controls, "on May 9 2026 at 11:00:00\nseed 0.4417\n"), None);
    assert_eq!(difference(controls, "on May 9 2026 at 11:00:00\nseed 0.5000\n").unwrap().number, 2);
}

#[test]
fn only_a_runs_own_process_id_and_host_are_left_out() {
    let first = |other: Written| Comparer::default().first([&written("4711 on node7\n").output, &other.output]);
    assert_eq!(first(written_by("node8.example", 4800, "4800 on node8\n")).unwrap(), None);
    assert!(first(written_by("node8", 4800, "4801 on node8\n")).unwrap().is_some());
    assert!(first(written_by("node8", 4800, "4800 on node9\n")).unwrap().is_some());
}

#[test]
fn the_first_differing_line_is_given_with_its_counterpart() {
    let found = plain_difference(["a\nenergy 1.000000000000001D+02\nb\n", "a\nenergy 1.000000000000003D+02\nb\n"]);
    let found = found.unwrap();
    assert_eq!((found.kind, found.number, found.differing_lines), (DifferenceKind::Content, 2, 1));
    assert!((1e-15..3e-15).contains(&found.size.unwrap().relative), "{found:?}");
    let added = plain_difference(["a\n", "a\nwarning\n"]).unwrap();
    assert_eq!((added.number, added.lines), (2, [None, Some("warning".to_owned())]));
}

#[test]
fn another_order_and_jumbled_lines_are_told_from_other_content() {
    let kind = |other| plain_difference(["rank 0 ok\nrank 1 ok\n", other]).map(|it| it.kind);
    assert_eq!(kind("rank 1 ok\nrank 0 ok\n"), Some(DifferenceKind::Order));
    assert_eq!(kind("rank 0rank 1 ok\n ok\n"), Some(DifferenceKind::Jumbled));
    assert_eq!(kind("rank 0 ok\nrank 2 ok\n"), Some(DifferenceKind::Content));
}

#[test]
fn the_same_digits_in_another_order_are_another_number() {
    assert_eq!(plain_difference(["sum 0.8293\n", "sum 0.8329\n"]).unwrap().kind, DifferenceKind::Content);
}
