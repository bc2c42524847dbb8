//! The sources as text: the first few in full, and the rest a line each.

use super::allowances::Allowances;
use super::{source_wording, wording};
use crate::view::places;
use crate::view::text::counted;
use itertools::Itertools;
use racetrace_analyzer::compare::sources::{Caller, Source};
use racetrace_analyzer::pipeline::Analysis;

const IN_FULL: usize = 2;
const IN_BRIEF: usize = 8;
const OTHER_CALLERS: usize = 3;

pub fn of(analysis: &Analysis, allowed: &Allowances, all: bool) -> String {
    let sources = &analysis.sources;
    let (in_full, in_brief) = if all { (usize::MAX, usize::MAX) } else { (IN_FULL, IN_BRIEF) };
    let mut lines = Vec::new();
    for (source, number) in sources.iter().sorted_by_key(|source| allowed.source(source)).take(in_brief).zip(1..) {
        let (caller, is_allowed) = (allowed.leading_caller(source), allowed.source(source));
        let is_in_full = number <= in_full && (all || !is_allowed);
        let marks = [
            Some(source.kind.to_string()),
            caller.confirmation.as_ref().or(source.joint_confirmation.as_ref()).map(|it| it.effect.to_string()),
            source_wording::warning(caller).filter(|_| !is_in_full).map(|_| "possible bug".to_owned()),
            (!source.is_observed()).then(|| "latent".to_owned()),
            is_allowed.then(|| "allowed".to_owned()),
        ];
        let marks = marks.into_iter().flatten().join(", ");
        lines.push(format!("{number}. {} at {} ({marks})", source.call, source_wording::location(caller)));
        let reasons = allowed.reasons(source.callers.iter().flat_map(|it| &it.stacks)).filter(|_| is_allowed);
        let details = if is_in_full { details(analysis, source, caller, allowed, all) } else { Default::default() };
        lines.extend(
            reasons.map(|it| format!("Allowed: {it}")).into_iter().chain(details).map(|line| format!("   {line}")),
        );
    }
    if sources.len() > in_full {
        lines.push(format!("Add --all for the details of all {}.", counted(sources.len(), "source")));
    }
    lines.extend(wording::downstream(analysis));
    lines.into_iter().map(|line| line + "\n").collect()
}

fn details(analysis: &Analysis, source: &Source, caller: &Caller, allowed: &Allowances, all: bool) -> Vec<String> {
    let mut lines = vec![source_wording::evidence(analysis, source, caller), source_wording::example(analysis, caller)];
    lines.extend(source_wording::warning(caller));
    lines.extend(caller.confirmation.iter().chain(&source.joint_confirmation).take(1).flat_map(wording::confirmation));
    lines.extend(wording::code(caller.excerpt.as_ref(), caller.line(), all));
    if *caller.line() != source.place && source.excerpt.is_some() {
        lines.push(format!("The call is at {}:", places::place(&source.place)));
        lines.extend(wording::code(source.excerpt.as_ref(), &source.place, all));
    }
    let shown = if all { usize::MAX } else { 2 };
    lines
        .extend(caller.stacks.iter().take(shown).flat_map(|it| source_wording::surroundings(caller, it, all)).unique());
    if let more @ 1.. = caller.stacks.len().saturating_sub(shown) {
        lines.push(format!("and by {}", counted(more, "more call stack")));
    }
    let others = source.callers.iter().filter(|it| it.place != caller.place);
    let mut others =
        others.map(|it| format!("Another caller: {}", source_wording::caller_in_brief(it, allowed.caller(it))));
    lines.extend(others.by_ref().take(if all { usize::MAX } else { OTHER_CALLERS }));
    if let more @ 1.. = others.count() {
        lines.push(format!("and {}", counted(more, "more caller")));
    }
    lines.push(format!("Usual cure: {}", source_wording::cure(source, caller)));
    lines
}
