//! What the first screen says after the verdict: the line to change, and what to do next.

use crate::view::analysis::allowances::Allowances;
use crate::view::analysis::defects::DefectText;
use crate::view::analysis::{causes, next_step, source_wording, wording};
use racetrace_analyzer::compare::sources::Effect;
use racetrace_analyzer::detect::races::Kind;
use racetrace_analyzer::experiment::explain::CauseKind;
use racetrace_analyzer::pipeline::Analysis;

pub struct Answer {
    pub heading: &'static str,
    pub title: String,
    /// The id of the section that has the details.
    pub section: &'static str,
    pub sentences: Vec<String>,
    pub cure: Option<&'static str>,
    /// The words before a command, and that command.
    pub command: Option<(&'static str, String)>,
}

impl Answer {
    /// What is proved comes before what is suspected.
    pub fn of(analysis: &Analysis, allowed: &Allowances) -> Option<Self> {
        let source = Self::of_source(analysis, allowed);
        let (proved, suspected) = if source.as_ref().is_some_and(|it| it.1) { (source, None) } else { (None, source) };
        let unknown = || {
            let command = Some(next_step::for_results(analysis)?);
            let title = "The cause of the difference is not known yet".to_owned();
            Some(Self {
                heading: "The next step",
                title,
                section: "distances",
                sentences: Vec::new(),
                cure: None,
                command,
            })
        };
        (proved.map(|it| it.0).or_else(|| Self::of_error(analysis, allowed)))
            .or_else(|| Self::of_cause(analysis))
            .or(suspected.map(|it| it.0))
            .or_else(unknown)
    }

    fn of_error(analysis: &Analysis, allowed: &Allowances) -> Option<Self> {
        let words = DefectText::of(analysis, analysis.errors().find(|it| !allowed.defect(it))?, false);
        Some(Self {
            heading: if words.kind.is_failure() { "Where it fails" } else { "The line to change" },
            title: words.title(),
            section: "errors",
            // The headline has a failure's sentence.
            sentences: Vec::from_iter((!words.kind.is_failure()).then_some(words.sentence)),
            cure: words.cure,
            command: Some(words.command),
        })
    }

    fn of_cause(analysis: &Analysis) -> Option<Self> {
        let cause = causes::all(analysis).into_iter().find(|it| it.kind != CauseKind::Unknown)?;
        let (title, sentences, cure) = (cause.title, vec![cause.account], Some(cause.cure));
        Some(Self { heading: "Why the results differ", title, section: "causes", sentences, cure, command: None })
    }

    /// Also tells whether it is known to do harm.
    fn of_source(analysis: &Analysis, allowed: &Allowances) -> Option<(Self, bool)> {
        let source = analysis.sources.iter().find(|it| !allowed.source(it))?;
        let caller = allowed.leading_caller(source);
        let found = caller.confirmation.as_ref();
        let is_harmful = found.is_some_and(|it| it.effect != Effect::NoneSeen);
        let run = &analysis.runs[caller.example.runs[0]].path;
        let confirm = || ("To test whether it matters:", wording::command("confirm", run.parent().unwrap_or(run)));
        let differs_in_results = analysis.settings.iter().any(|it| it.outputs.sure().next().is_some());
        let command = match found {
            Some(found) => found.witness.as_ref().map(|it| ("To see it again:", wording::command("replay", it))),
            None if differs_in_results || source.kind == Kind::Program => next_step::for_results(analysis),
            None => Some(confirm()),
        };
        let account = found.map_or_else(|| vec![source_wording::example(analysis, caller)], |it| it.account.clone());
        let answer = Self {
            heading: if is_harmful { "The line to change" } else { "The line to look at" },
            title: format!("{} at {}", source.call, source_wording::location(caller)),
            section: "sources",
            sentences: account.into_iter().chain(source_wording::warning(caller)).collect(),
            cure: Some(source_wording::cure(source, caller)),
            command,
        };
        Some((answer, is_harmful))
    }
}
