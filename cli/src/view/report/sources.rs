//! The lines to blame, worst first.

use super::parts::{HtmlTable, left_out, shell_path};
use crate::view::analysis::allowances::Allowances;
use crate::view::analysis::{headline, source_wording, wording};
use crate::view::places;
use crate::view::text::grouped;
use askama::Template;
use itertools::Itertools;
use racetrace_analyzer::compare::sources::{Caller, Confirmation, Effect, Source};
use racetrace_analyzer::detect::races::Kind;
use racetrace_analyzer::pipeline::Analysis;
use racetrace_analyzer::symbols::{CallPath, Excerpt, Place};
use std::path::Path;

const MOST_SOURCES: usize = 50;
const OPEN_SOURCES: usize = 3;
const MOST_CALLERS: usize = 40;
const MOST_STACKS: usize = 6;
const MOST_FRAMES: usize = 24;

#[derive(Template)]
#[template(path = "sources.html")]
pub struct Sources<'a> {
    folder: String,
    cards: Vec<SourceCard<'a>>,
    left_out: Option<String>,
    downstream: Option<String>,
}

struct SourceCard<'a> {
    analysis: &'a Analysis,
    source: &'a Source,
    /// The one that the card describes.
    caller: &'a Caller,
    finding: Option<&'a Confirmation>,
    is_open: bool,
    /// Why it is allowed, if it is.
    allowance: Option<String>,
    example: String,
    listings: Vec<Listing<'a>>,
    /// Each frame, and whether it is the line that the card leads with.
    stacks: Vec<Vec<(String, bool)>>,
    stacks_left_out: Option<String>,
    /// What a replay is good for, and its command.
    replays: Vec<(String, String)>,
    callers: Option<HtmlTable>,
}

struct Listing<'a> {
    file: &'a str,
    /// Each line's number, its text, and whether it is the one meant.
    lines: Vec<(u32, &'a str, bool)>,
}

impl<'a> Sources<'a> {
    pub fn of(folder: &Path, analysis: &'a Analysis, allowed: &Allowances) -> Option<Self> {
        let card = |(source, place)| SourceCard::of(analysis, source, allowed, place < OPEN_SOURCES);
        let sources = analysis.sources.iter().sorted_by_key(|source| allowed.source(source));
        let cards: Vec<SourceCard<'a>> = sources.zip(0..MOST_SOURCES).map(card).collect();
        (!cards.is_empty()).then(|| Self {
            folder: shell_path(folder),
            left_out: left_out(analysis.sources.len(), cards.len(), "source"),
            downstream: wording::downstream(analysis),
            cards,
        })
    }
}

impl<'a> SourceCard<'a> {
    fn of(analysis: &'a Analysis, source: &'a Source, allowed: &Allowances, is_early: bool) -> Self {
        let caller = allowed.leading_caller(source);
        let frames = |path: &CallPath| {
            let frames = Vec::from_iter(path.all().chunk_by(|a, b| a == b));
            let shown = frames.iter().take(MOST_FRAMES).map(|it| (places::chain(it, false), it[0] == *caller.line()));
            let rest =
                left_out(frames.len(), MOST_FRAMES, "caller").or(path.is_cut.then(|| "callers not recorded".into()));
            shown.chain(rest.map(|words| (words, false))).collect()
        };
        let listings = [(caller.line(), &caller.excerpt), (&source.place, &source.excerpt)]
            .into_iter()
            .dedup_by(|a, b| a.0 == b.0);
        let paths = source.callers.iter().flat_map(|it| &it.stacks);
        let finding = caller.confirmation.as_ref().or(source.joint_confirmation.as_ref());
        let witness = finding.and_then(|it| it.witness.as_ref());
        let witness =
            witness.map(|it| vec![("This shows the effect again:".to_owned(), wording::command("replay", it))]);
        Self {
            analysis,
            source,
            caller,
            finding,
            is_open: is_early && !allowed.source(source),
            allowance: allowed.source(source).then(|| allowed.reasons(paths).unwrap_or_else(|| "By --allow.".into())),
            example: source_wording::example(analysis, caller),
            listings: listings.filter_map(|(place, excerpt)| Listing::of(place, excerpt.as_ref()?)).collect(),
            stacks: caller.stacks.iter().take(MOST_STACKS).map(frames).collect(),
            stacks_left_out: left_out(caller.stacks.len(), MOST_STACKS, "call stack"),
            // A replay repeats MPI's choices, and the program's own are not among them.
            replays: witness
                .or_else(|| (source.kind != Kind::Program).then(|| replays(analysis, caller)))
                .unwrap_or_default(),
            callers: (source.callers.len() > 1).then(|| callers(source, allowed)),
        }
    }

    fn meaning(&self) -> &'static str {
        match self.source.kind {
            Kind::MatchOrder => "Which message goes to which receive depends on what comes first.",
            Kind::AccessOrder => "MPI lets several ranks do this in any order, and the order can be seen.",
            Kind::Topology => "MPI may order the ranks or the neighbours as it likes.",
            Kind::CompletionOrder => "Its answer depends on what has completed by then.",
            Kind::Program => "The program made different calls here of its own accord.",
        }
    }
}

impl<'a> Listing<'a> {
    fn of(place: &'a Place, excerpt: &'a Excerpt) -> Option<Self> {
        let written = excerpt.lines.iter().filter(|text| !text.is_empty());
        let indent = written.map(|text| text.len() - text.trim_start_matches([' ', '\t']).len()).min().unwrap_or(0);
        let line =
            |(number, text): (u32, &'a String)| (number, text.get(indent..).unwrap_or(""), Some(number) == place.line);
        Some(Self {
            file: place.file.as_deref()?,
            lines: (excerpt.first_line..).zip(&excerpt.lines).map(line).collect(),
        })
    }
}

/// Of the example's runs, and first of one in their setting that had the race and went wrong.
fn replays(analysis: &Analysis, caller: &Caller) -> Vec<(String, String)> {
    let runs = &analysis.runs;
    let in_setting = caller.runs.iter().filter(|&&run| runs[run].setting == runs[caller.example.runs[0]].setting);
    let failed = caller.example.runs.iter().chain(in_setting).find(|&&run| headline::went_wrong(&runs[run]));
    let replay = |&run: &usize| {
        let remark = if headline::went_wrong(&runs[run]) { ", which went wrong" } else { "" };
        (format!("This repeats {}{remark}:", runs[run].name), wording::command("replay", &runs[run].path))
    };
    failed.into_iter().chain(&caller.example.runs).unique().map(replay).collect()
}

fn callers(source: &Source, allowed: &Allowances) -> HtmlTable {
    let row = |caller: &Caller| {
        let marks = [
            Some(if caller.is_observed() { "observed" } else { "latent" }),
            source_wording::warning(caller).map(|_| "possible bug"),
            allowed.caller(caller).then_some("allowed"),
        ];
        vec![
            places::chain(std::slice::from_ref(&caller.place), false),
            grouped(caller.races),
            marks.into_iter().flatten().join(", "),
            caller.confirmation.as_ref().map_or("not known".to_owned(), |it| it.effect.to_string()),
        ]
    };
    let heading = ["caller", "races", "marks", "effect"].map(String::from).to_vec();
    let rows = [heading].into_iter().chain(source.callers.iter().take(MOST_CALLERS).map(row));
    HtmlTable::new("Its callers, the worst first", rows.collect(), source.callers.len())
}
