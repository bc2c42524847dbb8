//! What the comparison of output and result files shows.

use super::wording;
use crate::view::text::counted;
use itertools::Itertools;
use racetrace_analyzer::compare::outputs::{DifferenceKind, NumericChange, OutputDifference, StreamName};
use racetrace_analyzer::pipeline::{Analysis, DifferingOutput, Setting};
use serde_json::{Value, json};

/// The most characters of a line that a sentence quotes.
const QUOTED: usize = 120;
/// Relative differences below this are within a few thousand units of a `double`'s last place.
const ROUND_OFF: f64 = 1e-12;

/// A stream that differs: a sentence, each run's line after its name, and a sentence on the size.
pub struct DifferenceText {
    pub opening: String,
    pub lines: Vec<(String, String)>,
    pub size: Option<String>,
}

pub fn text(analysis: &Analysis, all: bool) -> String {
    let mut text = String::new();
    for difference in differences(analysis).into_iter().take(if all { usize::MAX } else { 2 }) {
        text += &format!("{}\n", difference.opening);
        let width = difference.lines.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
        text.extend(difference.lines.iter().map(|(name, line)| format!("   {name:width$} | {line}\n")));
        text.extend(difference.size.map(|size| format!("   {size}\n")));
    }
    text + &agreement(analysis).map(|words| words + "\n").unwrap_or_default()
}

pub fn differences(analysis: &Analysis) -> Vec<DifferenceText> {
    let all =
        analysis.settings.iter().flat_map(|setting| setting.outputs.differences.iter().map(move |it| (setting, it)));
    let mut all = Vec::from_iter(all);
    all.sort_by_key(|(_, it)| !it.is_sure);
    all.into_iter().map(|(setting, it)| DifferenceText::of(analysis, setting, it)).collect()
}

/// What was found equal, if nothing differs.
pub fn agreement(analysis: &Analysis) -> Option<String> {
    let all = || analysis.settings.iter().map(|setting| &setting.outputs);
    if all().any(|it| !it.differences.is_empty()) || all().all(|it| it.compared < 2) {
        return None;
    }
    let what = match all().map(|it| it.files).max()? {
        0 => "Output".to_owned(),
        files => format!("Output and {}", counted(files, "result file")),
    };
    let scope = if analysis.settings.len() == 1 { "in all runs that succeeded" } else { "within each setting" };
    let scope = if analysis.runs.iter().all(|run| run.termination.is_success()) {
        scope.replace(" that succeeded", "")
    } else {
        scope.to_owned()
    };
    let apart = match (all().any(|it| it.varies), all().map(|it| it.controls).sum::<u32>()) {
        (false, _) => String::new(),
        (true, 0) => ", apart from process and job ids, host names and the launcher's messages".to_owned(),
        (true, controls) => format!(
            ", apart from timings, dates, process ids and the mixing of ranks' lines, as {} showed",
            counted(controls, "control run")
        ),
    };
    let left_out = all().flat_map(|it| &it.left_out).unique().join(", ");
    let left_out = if left_out.is_empty() { left_out } else { format!(" Not compared: {left_out}.") };
    Some(format!("{what}: the same {scope}{apart}.{left_out}"))
}

impl DifferenceText {
    fn of(analysis: &Analysis, setting: &Setting, finding: &DifferingOutput) -> Self {
        let (difference, is_control) = (&finding.difference, finding.runs[0] == finding.runs[1]);
        let mut names = finding.runs.map(|run| analysis.runs[run].name.clone());
        let between = match is_control {
            true => {
                format!("{} and a replay of it with the same clocks, random numbers and order of messages", names[0])
            }
            false => names.join(" and "),
        };
        names[1] = if is_control { "replay".to_owned() } else { names[1].clone() };
        let scope = if analysis.settings.len() == 1 {
            String::new()
        } else {
            format!(" with {}", wording::setting_name(analysis, setting))
        };
        let how = match difference.kind {
            _ if difference.stream == StreamName::FileNames => ":".to_owned(),
            DifferenceKind::Digest => ". It is binary or large, so only its digest was compared.".to_owned(),
            _ if difference.differing_lines == 0 => {
                format!(", in the order of its lines, first in line {}:", difference.number)
            }
            _ if difference.differing_lines == 1 => format!(", in line {}:", difference.number),
            _ => format!(", in {}, first in line {}:", counted(difference.differing_lines, "line"), difference.number),
        };
        let heading = if difference.stream.is_result() { "Result" } else { "Output" };
        let line = |line: &Option<String>| line.clone().unwrap_or_else(|| "(none)".to_owned());
        let lines = names
            .into_iter()
            .zip(difference.lines.iter().map(line))
            .filter(|_| difference.kind != DifferenceKind::Digest);
        Self {
            opening: format!("{heading}{scope}: {} differs between {between}{how}", difference.stream),
            lines: lines.collect(),
            size: difference.size.map(size),
        }
    }
}

pub fn size(NumericChange { absolute, relative }: NumericChange) -> String {
    let remark = if relative < ROUND_OFF { " That is round-off, as from a sum in another order." } else { "" };
    format!("The numbers differ by {}, which is {} of their size.{remark}", amount(absolute), amount(relative))
}

fn amount(value: f64) -> String {
    match value {
        1.0..1e6 if value.fract() == 0.0 => value.to_string(),
        0.01..1e6 => crate::view::text::figure(value),
        _ => format!("{value:.1e}"),
    }
}

/// Follows "the run", of the second of the two.
pub fn in_brief(OutputDifference { stream, kind, lines, differing_lines, .. }: &OutputDifference) -> String {
    let [own, theirs] = lines.each_ref().map(|line| line.as_deref().unwrap_or_default().trim());
    let shared = own.chars().zip(theirs.chars()).take_while(|(a, b)| a == b).count();
    let skipped = if shared > QUOTED * 3 / 4 { shared - QUOTED / 4 } else { 0 };
    let quote = |line: &String| format!("{:?}", String::from_iter(line.trim().chars().skip(skipped).take(QUOTED)));
    let [usual, other] = lines.each_ref().map(|line| line.as_ref().map_or("nothing".to_owned(), quote));
    match (kind, stream) {
        (DifferenceKind::Digest, _) => format!("wrote other contents to {stream}"),
        (_, StreamName::FileNames) if lines[1].is_none() => format!("did not write the file {usual}"),
        (_, StreamName::FileNames) if lines[0].is_none() => format!("also wrote the file {other}"),
        (_, StreamName::FileNames) => format!("wrote the file {other} in place of {usual}"),
        _ if *differing_lines == 0 => {
            format!("wrote the lines of {stream} in another order, with {other} in place of {usual}")
        }
        _ => format!("wrote {other} in place of {usual} to {stream}"),
    }
}

pub fn json(analysis: &Analysis, setting: &Setting) -> Value {
    let difference = |it: &DifferingOutput| {
        let mut value = difference_json(&it.difference);
        value["runs"] = json!(it.runs.map(|run| &analysis.runs[run].name));
        value["settled"] = it.is_sure.into();
        value
    };
    let outputs = &setting.outputs;
    let differences = Vec::from_iter(outputs.differences.iter().map(difference));
    json!({ "compared": outputs.compared, "controls": outputs.controls, "differences": differences })
}

pub fn difference_json(difference: &OutputDifference) -> Value {
    json!({
        "stream": difference.stream.to_string(),
        "line": (difference.number > 0).then_some(difference.number),
        "lines": difference.lines,
        "differing_lines": difference.differing_lines,
        "absolute": difference.size.map(|size| size.absolute),
        "relative": difference.size.map(|size| size.relative),
    })
}
