//! A diff as text.

use super::{SIDES, calls, conditions, notes, outputs, results, verdict};
use crate::view::text::{self, counted};
use itertools::Itertools;
use racetrace_analyzer::pipeline::diff::{Change, Diff, OutputChange, OutputDiff, SettingDiff};
use std::path::Path;

/// Of each kind of change.
const MOST_CHANGES: usize = 5;
const MOST_STREAMS: usize = 3;
const MOST_TIMES: usize = 9;

pub fn of(folders: [&Path; 2], diff: &Diff, shows_all: bool) -> String {
    let mut blocks = vec![format!("Verdict: {}. {}\n", verdict::word(diff), verdict::headline(diff))];
    for setting in &diff.settings {
        let title = (diff.settings.len() > 1).then(|| format!("== {} ==\n", conditions::pair_name(setting)));
        let side = |at: usize| {
            format!("{}: {}, {}\n", SIDES[at], folders[at].display(), conditions::of_side(&setting.conditions[at]))
        };
        let contrast = conditions::contrast(&setting.conditions).map(|line| line + "\n");
        blocks.push(title.into_iter().chain([0, 1].map(side)).chain(contrast).collect());
        blocks.push(paragraph("Ending", Vec::from_iter(results::ending(setting))));
        blocks.push(output(&setting.output, if shows_all { usize::MAX } else { MOST_STREAMS }));
        blocks.push(changes(setting, if shows_all { usize::MAX } else { MOST_CHANGES }));
        blocks.push(paragraph("Data", results::data(setting)));
        blocks.push(times(setting, if shows_all { usize::MAX } else { MOST_TIMES }));
        blocks.push(note_lines(notes::of(setting)));
    }
    blocks.push(note_lines(notes::unpaired(diff)));
    blocks.iter().filter(|block| !block.is_empty()).join("\n")
}

pub fn nothing_in_common(folders: [&Path; 2], diff: &Diff) -> String {
    let [before, after] = [0, 1].map(|side| {
        format!("{} has {}", folders[side].display(), diff.unpaired[side].iter().map(conditions::name).join("; "))
    });
    format!("the folders share no setting: {before}, and {after}. To compare two runs anyway, name their folders")
}

fn paragraph(title: &str, lines: Vec<String>) -> String {
    if lines.is_empty() { String::new() } else { format!("{title}: {}\n", lines.join("\n   ")) }
}

fn note_lines(notes: Vec<String>) -> String {
    notes.iter().map(|note| format!("Note: {note}\n")).collect()
}

fn output(output: &OutputDiff, most: usize) -> String {
    let of_change = |change: &OutputChange| {
        let words = outputs::text(output, change);
        let width = words.lines.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
        let lines = words.lines.iter().map(|(name, line)| format!("{name:width$} | {line}"));
        paragraph(outputs::heading(change), [words.opening].into_iter().chain(lines).chain(words.size).collect())
    };
    let more = output.changes.len().checked_sub(most).filter(|&more| more > 0);
    let more = more.map(|more| format!("  and {more} more; --all lists them\n"));
    let agreement = paragraph("Output", Vec::from_iter(outputs::agreement(output)));
    output.changes.iter().take(most).map(of_change).chain(more).chain([agreement]).collect()
}

fn changes(setting: &SettingDiff, most: usize) -> String {
    let lines = |change: &Change| {
        let allowed = if change.is_allowed { " (allowed)" } else { "" };
        let luck = if change.may_be_luck { " (perhaps luck)" } else { "" };
        let opening = format!("  {:8} {}{allowed}{luck}", <&str>::from(change.kind), calls::site(change));
        [opening, calls::account(change)].into_iter().chain(calls::whereabouts(change)).join("\n             ") + "\n"
    };
    let of_kind = |all: &[Change]| {
        let more = all.len().checked_sub(most).filter(|&more| more > 0);
        let more = more.map(|more| format!("  {:8} and {more} more; --all lists them\n", <&str>::from(all[0].kind)));
        all.iter().take(most).map(lines).chain(more).collect::<String>()
    };
    let listed: String = setting.changes.chunk_by(|a, b| a.kind == b.kind).map(of_kind).collect();
    match setting.changes.len() {
        0 if setting.complete_runs().contains(&0) => String::new(),
        0 => format!("Calls: No change at {}.\n", counted(setting.paired_sites, "call site")),
        count => format!("Calls: {}. The figures are for one run.\n{listed}", counted(count, "change")),
    }
}

fn times(setting: &SettingDiff, most: usize) -> String {
    match setting.times.as_deref() {
        Err(_) => String::new(),
        Ok([]) => "Times: No change beyond the spread between runs.\n".to_owned(),
        Ok(times) => {
            let more = (times.len() > most).then(|| format!("  and {} more; --all lists them\n", times.len() - most));
            let table = text::table(&calls::time_table(&times[..most.min(times.len())]));
            format!("Times: These changed. Each is a median, with its range.\n{table}{}", more.unwrap_or_default())
        }
    }
}
