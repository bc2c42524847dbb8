//! The sources as text: the first few in full, and the rest a line each.

use super::gate::Gate;
use super::wording;
use crate::view::text::counted;
use itertools::Itertools;
use racetrace_analyzer::compare::sources::Source;
use racetrace_analyzer::pipeline::Analysis;

const IN_FULL: usize = 2;
const IN_BRIEF: usize = 8;

pub fn of(analysis: &Analysis, gate: &Gate, all: bool) -> String {
    let sources = &analysis.sources;
    let (in_full, in_brief) = if all { (usize::MAX, usize::MAX) } else { (IN_FULL, IN_BRIEF) };
    let mut lines = Vec::new();
    for (source, number) in sources.iter().sorted_by_key(|source| gate.allows(source)).take(in_brief).zip(1..) {
        let marks = [
            Some(source.kind.to_string()),
            source.confirmation.as_ref().map(|finding| finding.effect.to_string()),
            (!source.observed).then(|| "latent".to_owned()),
            gate.allows(source).then(|| "allowed".to_owned()),
        ];
        let marks = marks.into_iter().flatten().join(", ");
        lines.push(format!("{number}. {} at {} ({marks})", source.call, wording::place(&source.place)));
        if number <= in_full && (all || !gate.allows(source)) {
            lines.extend(details(analysis, source, all).into_iter().map(|line| format!("   {line}")));
        }
    }
    if sources.len() > in_full {
        lines.push(format!("Add --all for the details of all {}.", counted(sources.len(), "source")));
    }
    lines.extend(wording::downstream(analysis));
    lines.into_iter().map(|line| line + "\n").collect()
}

fn details(analysis: &Analysis, source: &Source, all: bool) -> Vec<String> {
    let mut lines = vec![wording::evidence(source), wording::example(analysis, source)];
    lines.extend(wording::warning(source));
    lines.extend(source.confirmation.iter().flat_map(wording::confirmation));
    lines.extend(wording::code(source.excerpt.as_ref(), &source.place, all));
    let shown = if all { usize::MAX } else { 2 };
    let stacks = source.stacks.iter().filter(|stack| stack.len() > 1);
    lines.extend(stacks.clone().take(shown).map(|stack| wording::called_from(&stack[1..], all)));
    if let more @ 1.. = stacks.count().saturating_sub(shown) {
        lines.push(format!("and through {}", counted(more, "more call stack")));
    }
    lines.push(format!("Usual cure: {}", wording::cure(source)));
    lines
}
