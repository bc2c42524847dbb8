//! A diff as one HTML file, in the style of the report. The template escapes all text.

use super::{SIDES, calls, conditions, notes, outputs, results, verdict};
use crate::view::analysis::outputs::DifferenceText;
use crate::view::places;
use crate::view::report::parts::{HtmlTable, left_out, shortened};
use crate::view::report::secrets::Secrets;
use crate::view::report::{PAGE_SCRIPT, STYLE, THEME_SCRIPT};
use crate::view::text;
use anyhow::Result;
use askama::Template;
use racetrace_analyzer::pipeline::diff::{Change, Diff, SettingDiff};
use std::path::Path;

const MOST_CHANGES: usize = 300;
const MOST_STREAMS: usize = 20;
/// With more, the cards start folded.
const MOST_OPEN: usize = 4;

#[derive(Template)]
#[template(path = "diff.html")]
struct DiffPage<'a> {
    folders: [String; 2],
    verdict: &'static str,
    headline: String,
    unpaired: Vec<String>,
    sections: Vec<SettingSection<'a>>,
}

struct SettingSection<'a> {
    name: String,
    sides: [String; 2],
    contrast: Option<String>,
    notes: Vec<String>,
    /// Each has a title, a line and its details.
    results: Vec<(&'static str, Vec<String>)>,
    streams: Vec<(&'static str, DifferenceText)>,
    streams_left_out: Option<String>,
    paired_sites: String,
    cards: Vec<ChangeCard<'a>>,
    left_out: Option<String>,
    /// `None` if they were not compared, and without a table if none changed.
    times: Option<Option<HtmlTable>>,
}

struct ChangeCard<'a> {
    change: &'a Change,
    kind: &'static str,
    /// The number and text of each line, and whether it is the call's.
    code: Vec<(u32, &'a str, bool)>,
}

/// People pass the page around, so this hides the secrets in the commands of `diff`.
pub fn render(folders: [&Path; 2], diff: &mut Diff) -> Result<String> {
    let mut secrets = Secrets::default();
    for side in diff.settings.iter_mut().flat_map(|it| &mut it.conditions).chain(diff.unpaired.iter_mut().flatten()) {
        secrets.hide(&mut side.group.command, &mut side.group.parameters);
    }
    let page = DiffPage {
        folders: folders.map(|folder| folder.display().to_string()),
        verdict: verdict::word(diff),
        headline: verdict::headline(diff),
        unpaired: notes::unpaired(diff),
        sections: diff.settings.iter().map(SettingSection::of).collect(),
    };
    Ok(text::printable(&page.render()?))
}

impl<'a> SettingSection<'a> {
    fn of(setting: &'a SettingDiff) -> Self {
        let output = &setting.output;
        let streams = output.changes.iter().map(|change| (outputs::heading(change), outputs::text(output, change)));
        let results = [
            ("Ending", Vec::from_iter(results::ending(setting))),
            ("Data", results::data(setting)),
            ("Output", Vec::from_iter(outputs::agreement(output))),
        ];
        let table = |times: &Vec<_>| HtmlTable::new("Times that changed", calls::time_table(times), times.len());
        Self {
            name: shortened(&conditions::pair_name(setting)),
            sides: setting.conditions.each_ref().map(|side| shortened(&conditions::of_side(side))),
            contrast: conditions::contrast(&setting.conditions),
            notes: notes::of(setting),
            results: results.into_iter().filter(|(_, lines)| !lines.is_empty()).collect(),
            streams: streams.take(MOST_STREAMS).collect(),
            streams_left_out: left_out(output.changes.len(), MOST_STREAMS, "differing file"),
            paired_sites: text::counted(setting.paired_sites, "call site"),
            cards: setting.changes.iter().take(MOST_CHANGES).map(ChangeCard::of).collect(),
            left_out: left_out(setting.changes.len(), MOST_CHANGES, "change"),
            times: setting.times.as_ref().ok().map(|times| (!times.is_empty()).then(|| table(times))),
        }
    }
}

impl<'a> ChangeCard<'a> {
    fn of(change: &'a Change) -> Self {
        let lines = change.excerpt.iter().flat_map(|excerpt| (excerpt.first_line..).zip(&excerpt.lines));
        Self {
            change,
            kind: change.kind.into(),
            code: lines.map(|(number, text)| (number, text.as_str(), change.place.line == Some(number))).collect(),
        }
    }
}
