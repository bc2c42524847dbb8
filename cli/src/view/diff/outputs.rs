//! Changes of output and result files, in words.

use super::SIDES;
use crate::view::analysis::outputs::{DifferenceText, size};
use crate::view::text::counted;
use itertools::Itertools;
use racetrace_analyzer::compare::outputs::{DifferenceKind, StreamName};
use racetrace_analyzer::pipeline::diff::{OutputChange, OutputDiff, OutputDoubt, SettingDiff};

const MOST_VARYING: usize = 3;

pub fn text(output: &OutputDiff, change: &OutputChange) -> DifferenceText {
    let difference = &change.difference;
    let how = match (difference.differing_lines, difference.number) {
        _ if difference.stream == StreamName::FileNames => ":".to_owned(),
        _ if difference.kind == DifferenceKind::Digest => {
            ". It is binary or large, so only its digest was compared.".to_owned()
        }
        (0, number) => format!(" in the order of its lines, first in line {number}:"),
        (1, number) => format!(" in line {number}:"),
        (lines, number) => format!(" in {}, first in line {number}:", counted(lines, "line")),
    };
    let line = |side: usize| {
        let name = format!("{} ({})", SIDES[side], output.runs[side][change.runs[side]].name);
        (name, difference.lines[side].clone().unwrap_or_else(|| "(none)".to_owned()))
    };
    let doubt = change.doubt.map(|doubt| format!("This does not count as a change: {}.", reason(doubt)));
    let remarks = difference.size.map(size).into_iter().chain(doubt).join(" ");
    DifferenceText {
        opening: format!("{} differs{how}", difference.stream),
        lines: (0..2).map(line).filter(|_| difference.kind != DifferenceKind::Digest).collect(),
        size: Some(remarks).filter(|remarks| !remarks.is_empty()),
    }
}

pub fn heading(change: &OutputChange) -> &'static str {
    if change.difference.stream.is_result() { "Result" } else { "Output" }
}

/// What was found equal, if nothing differs.
pub fn agreement(output: &OutputDiff) -> Option<String> {
    if !output.was_compared() || !output.changes.is_empty() {
        return None;
    }
    let files = (output.files > 0).then(|| format!(", with {}", counted(output.files, "result file")));
    let more = if output.varying.len() > MOST_VARYING { ", ..." } else { "" };
    let varying = format!(
        " What varies between A's own runs was left out, in {}{more}.",
        output.varying.iter().take(MOST_VARYING).join(", ")
    );
    let remarks = [
        (!output.is_identical, ", apart from any timings, dates, process ids, host names and mixing of ranks' lines"),
        (true, "."),
        (!output.varying.is_empty(), &varying),
        (!output.ignored.is_empty(), " What --ignore names was left out."),
    ];
    let remarks = String::from_iter(remarks.into_iter().filter_map(|(applies, words)| applies.then_some(words)));
    Some(format!("The same{}{remarks}", files.unwrap_or_default()))
}

/// For each doubt, what would settle it.
pub fn gaps(output: &OutputDiff) -> Vec<String> {
    let gap = |doubt: OutputDoubt| {
        let cure = match doubt {
            OutputDoubt::Timing => "`racetrace diff --settle` settles it, by replaying B's last run a few times",
            OutputDoubt::Unsteady => "`racetrace explain` on B tells why",
            OutputDoubt::Luck => "More runs on each side would tell",
            OutputDoubt::Mixing => {
                "More runs on each side would show whether the lines mix, and --ignore leaves it out"
            }
            OutputDoubt::OtherRanks => return None,
        };
        Some(format!("The output differs, but {}. {cure}.", reason(doubt)))
    };
    output.changes.iter().filter_map(|change| change.doubt).dedup().filter_map(gap).collect()
}

/// Why the output, or some of it, was not compared.
pub fn omission(setting: &SettingDiff) -> Option<String> {
    let output = &setting.output;
    if let Some(side) = output.runs.iter().position(Vec::is_empty) {
        let words = format!("Output was not compared: no run of {} succeeded and had its output kept.", SIDES[side]);
        return Some(words).filter(|_| !setting.complete_runs().contains(&0));
    }
    let side = output.knows_files.iter().position(|knows| !knows)?;
    Some(format!("Result files were not compared: {} was recorded by a release that did not keep them.", SIDES[side]))
}

fn reason(doubt: OutputDoubt) -> &'static str {
    match doubt {
        OutputDoubt::Timing => "it may be a timing or a date, and no control run has told",
        OutputDoubt::Unsteady => "it may be a timing, and no control run can tell since B does not repeat in a replay",
        OutputDoubt::Luck => "it may be something that varies anyway, on which A's runs agreed by luck",
        OutputDoubt::Mixing => "it may be only the mixing of different ranks' lines",
        OutputDoubt::OtherRanks => "the number of ranks differs",
    }
}
