//! The lines to blame, worst first.

use super::parts::{left_out, shell_path};
use crate::view::analysis::wording;
use askama::Template;
use racetrace_analyzer::compare::sources::{Effect, Source};
use racetrace_analyzer::detect::races::Kind;
use racetrace_analyzer::pipeline::Analysis;
use racetrace_analyzer::symbols::Place;
use std::path::Path;

const MOST_SOURCES: usize = 50;
const OPEN_SOURCES: usize = 3;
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
    source: &'a Source,
    is_open: bool,
    example: String,
    /// Each line's number, its text, and whether it is the source.
    code: Vec<(u32, &'a str, bool)>,
    stacks: Vec<Vec<String>>,
    stacks_left_out: Option<String>,
    /// What a replay is good for, and its run.
    replay: Option<(&'static str, String)>,
}

impl<'a> Sources<'a> {
    pub fn of(folder: &Path, analysis: &'a Analysis) -> Option<Self> {
        let card = |(source, place)| SourceCard::of(analysis, source, place < OPEN_SOURCES);
        let cards: Vec<SourceCard<'a>> = analysis.sources.iter().zip(0..MOST_SOURCES).map(card).collect();
        (!cards.is_empty()).then(|| Self {
            folder: shell_path(folder),
            left_out: left_out(analysis.sources.len(), cards.len(), "source"),
            downstream: wording::downstream(analysis),
            cards,
        })
    }
}

impl<'a> SourceCard<'a> {
    fn of(analysis: &Analysis, source: &'a Source, is_open: bool) -> Self {
        let lines = source.excerpt.iter().flat_map(|excerpt| (excerpt.first_line..).zip(&excerpt.lines));
        let written = lines.clone().map(|(_, text)| text).filter(|text| !text.is_empty());
        let indent = written.map(|text| text.len() - text.trim_start_matches([' ', '\t']).len()).min().unwrap_or(0);
        let line = |(number, text): (u32, &'a String)| {
            (number, text.get(indent..).unwrap_or(""), Some(number) == source.place.line)
        };
        let frames = |stack: &Vec<Place>| {
            let shown = stack.iter().take(MOST_FRAMES).map(wording::place);
            shown.chain(left_out(stack.len(), MOST_FRAMES, "caller")).collect()
        };
        // A replay repeats MPI's choices, and the program's own are not among them.
        let run = source.runs.first().filter(|_| source.kind != Kind::Program).map(|&run| &analysis.runs[run]);
        let witness = source.confirmation.as_ref().and_then(|finding| finding.witness.as_ref());
        let replay = match (witness, run) {
            (Some(witness), _) => Some(("This shows the effect again:", witness)),
            (None, run) => run.map(|run| ("This repeats a run with the same choices:", &run.path)),
        };
        Self {
            source,
            is_open,
            example: wording::example(analysis, source),
            code: lines.map(line).collect(),
            stacks: source.stacks.iter().take(MOST_STACKS).map(frames).collect(),
            stacks_left_out: left_out(source.stacks.len(), MOST_STACKS, "call stack"),
            replay: replay.map(|(purpose, run)| (purpose, shell_path(run))),
        }
    }

    fn meaning(&self) -> &'static str {
        match self.source.kind {
            Kind::MatchOrder => "It accepts any sender, and more than one message fits.",
            Kind::CompletionOrder => "Its answer depends on what has completed by then.",
            Kind::Program => "The program made different calls here of its own accord.",
        }
    }
}
