//! The analysis as text. Unless all is asked for, it keeps to about one screen.

use super::allowances::{self, Allowances};
use super::{
    causes, defects, hang_text, headline, next_step, notes, outputs, payloads, slice_text, source_text, wording,
};
use crate::view::places;
use crate::view::text::{self, figure};
use racetrace_analyzer::median::median;
use racetrace_analyzer::pipeline::{Analysis, Setting};
use racetrace_analyzer::store::Exit;
use std::collections::BTreeSet;

pub const SETTINGS_NOTE: &str =
    "Distances are medians over pairs of runs; messages and times per rank are medians over runs.";

pub fn of(analysis: &Analysis, allowed: &Allowances, all: bool) -> String {
    let verdict = format!("Verdict: {}. {}\n", analysis.verdict.name(), headline::of(analysis));
    let sections = [
        verdict,
        defects::text(analysis, true, allowed, all),
        hang_text::of(analysis, all),
        outputs::text(analysis, all),
        causes::text(analysis),
        format!("{}  {SETTINGS_NOTE}\n", text::table(&setting_rows(analysis))),
        payloads::text(analysis, all),
        source_text::of(analysis, allowed, all),
        slice_text::of(analysis, all),
        defects::text(analysis, false, allowed, all),
        notes(analysis).into_iter().map(|note| format!("Note: {note}\n")).collect(),
        next_step::of(analysis).map(|(purpose, command)| format!("{purpose} {command}\n")).unwrap_or_default(),
    ];
    sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n")
}

/// A heading, and a row for each setting.
pub fn setting_rows(analysis: &Analysis) -> Vec<Vec<String>> {
    let heading =
        ["setting", "runs", "ranks", "messages", "patterns", "distance", "largest", "normalised", "compute", "in MPI"];
    let mut rows = vec![heading.map(String::from).to_vec()];
    rows.extend(analysis.settings.iter().map(|setting| row(analysis, setting)));
    if analysis.settings.len() > 1 {
        let verdicts = std::iter::once("verdict").chain(analysis.settings.iter().map(|setting| setting.verdict.name()));
        rows.iter_mut().zip(verdicts).for_each(|(row, verdict)| row.push(verdict.to_owned()));
    }
    rows
}

fn row(analysis: &Analysis, setting: &Setting) -> Vec<String> {
    let runs = || setting.runs.iter().map(|&run| &analysis.runs[run]);
    let per_rank = |time: fn(&racetrace_analyzer::pipeline::RunSummary) -> f64| {
        median(runs().filter(|run| run.provenance.has_durations()).map(|run| time(run) / run.ranks.max(1) as f64))
            .map(text::duration)
    };
    let cells = [
        Some(wording::setting_name(analysis, setting)),
        Some(setting.runs.len().to_string()),
        runs().map(|run| run.ranks).max().map(|ranks| ranks.to_string()),
        median(runs().map(|run| run.messages as f64)).map(|messages| text::grouped(messages as u64)),
        setting.is_compared().then(|| setting.patterns.to_string()),
        median(setting.pair_distances().map(|distance| distance.raw)).map(figure),
        setting.pair_distances().map(|distance| distance.raw).reduce(f64::max).map(figure),
        median(setting.pair_distances().map(|distance| distance.normalised)).map(figure),
        per_rank(|run| run.compute.seconds()),
        per_rank(|run| run.inside_mpi.seconds()),
    ];
    cells.map(|cell| cell.unwrap_or_else(|| "-".to_owned())).into()
}

pub fn notes(analysis: &Analysis) -> BTreeSet<String> {
    let mut notes: BTreeSet<String> = analysis.settings.iter().flat_map(notes::on_setting).collect();
    if analysis.runs.iter().any(|run| run.provenance.has_calls() && run.exit == Exit::Unobserved) {
        notes.insert("`racetrace exec` keeps no output or result files, so those were not compared.".to_owned());
    }
    notes
        .extend(analysis.ignored_in_vain.iter().map(|name| format!("--ignore {name} names nothing that a run wrote.")));
    notes.extend(places::advice(allowances::found_paths(analysis)));
    if allowances::found_paths(analysis).any(|path| path.is_cut) {
        notes.insert(
            "Some call stacks are too deep to be whole, so --allow cannot name their outermost callers.".into(),
        );
    }
    notes
}
