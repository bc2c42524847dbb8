//! The errors and warnings, as text and as JSON.

use super::allowances::Allowances;
use super::{defect_wording, next_step, wording};
use crate::view::places;
use crate::view::text::{self, counted};
use itertools::Itertools;
use racetrace_analyzer::detect::defects::{DefectCall, DefectKind};
use racetrace_analyzer::matching::Coverage;
use racetrace_analyzer::pipeline::{Analysis, DefectGroup};
use racetrace_analyzer::symbols::{CallPath, Excerpt};
use serde_json::{Value, json};

const IN_FULL: usize = 2;
const IN_BRIEF: usize = 8;

/// What the summary and the report say of one.
pub struct DefectText {
    pub kind: DefectKind,
    /// "Error", "Warning" or "Withdrawn".
    pub grade: &'static str,
    /// The call to blame.
    pub call: DefectCall,
    pub sentence: String,
    pub details: Vec<String>,
    pub excerpt: Option<Excerpt>,
    pub callers: Vec<String>,
    pub cure: Option<&'static str>,
    /// The words before a command that shows it, and that command.
    pub command: (&'static str, String),
}

impl DefectText {
    pub fn of(analysis: &Analysis, group: &DefectGroup, all: bool) -> Self {
        let (variant, call) = (group.first(), group.calls().swap_remove(0));
        let (run, detail) = (&analysis.runs[variant.runs[0]], &variant.defect.detail);
        let mut details = defect_wording::waits(detail, all);
        let witness = variant.confirmation.as_ref().and_then(|found| {
            details.retain(|line| !line.contains("racetrace confirm"));
            details.extend(found.account.iter().cloned());
            found.witness.as_ref()
        });
        if !variant.is_from_replay && analysis.runs.len() > 1 {
            let count = group.runs().len();
            details.push(format!("Found in {count} of {}, on {}.", counted(analysis.runs.len(), "run"), ranks(&call)));
        }
        let command = match witness {
            None if run.coverage != Coverage::Whole => next_step::whole_run(&analysis.settings[run.setting]),
            None if group.kind() == DefectKind::PotentialDeadlock => {
                ("To test it:", wording::command("confirm", run.path.parent().unwrap_or(&run.path)))
            }
            witness => ("To repeat it:", wording::command("replay", witness.unwrap_or(&run.path))),
        };
        Self {
            kind: group.kind(),
            grade: if group.is_withdrawn() {
                "Withdrawn"
            } else if group.is_error() {
                "Error"
            } else {
                "Warning"
            },
            sentence: defect_wording::sentence(detail, run),
            details,
            excerpt: analysis.symbols.excerpt_in_run(&run.path, call.stack.own()),
            callers: callers(group, &call, all),
            cure: defect_wording::cure(&variant.defect),
            command,
            call,
        }
    }

    pub fn title(&self) -> String {
        format!("{}: {} at {}", self.kind, self.call.call, places::place(self.call.stack.own()))
    }

    fn lines(self, is_in_full: bool, all: bool) -> Vec<String> {
        // How a run failed is in the headline, and again beside the state of its ranks.
        let mut lines = Vec::from_iter((!self.kind.is_failure()).then_some(self.sentence));
        if is_in_full {
            lines.extend(self.details);
            lines.extend(wording::code(self.excerpt.as_ref(), self.call.stack.own(), all));
            lines.extend(self.callers.into_iter().chain(self.cure.map(|cure| format!("Cure: {cure}"))));
            lines.push(format!("{} {}", self.command.0, self.command.1));
        }
        lines
    }
}

/// The way to `call`, and the other callers by which its line has the same defect.
fn callers(group: &DefectGroup, call: &DefectCall, all: bool) -> Vec<String> {
    let calls = group.variants.iter().map(|it| &it.defect.calls[0]);
    let paths = calls.filter(|it| (&it.call, it.stack.own()) == (&call.call, call.stack.own())).map(|it| &it.stack);
    let others = CallPath::parting_places(paths).into_iter().unique().skip(1).collect_vec();
    let shown = if all { usize::MAX } else { IN_BRIEF };
    let more = (others.len() > shown).then(|| counted(others.len() - shown, "more caller"));
    let others = others.into_iter().take(shown).map(places::brief).chain(more).join(", ");
    let mut lines = places::around(&call.stack, call.stack.own(), all);
    lines.extend((!others.is_empty()).then(|| format!("It also happens when called from {others}")));
    lines
}

fn ranks(call: &DefectCall) -> String {
    text::ranks(&call.ranks.iter().copied().collect_vec())
}

/// The errors, or else the warnings and the errors that were withdrawn.
pub fn text(analysis: &Analysis, errors: bool, allowed: &Allowances, all: bool) -> String {
    let is_allowed = |group: &DefectGroup| allowed.defect(group);
    let groups =
        analysis.defects.iter().filter(|it| it.is_error() == errors).sorted_by_key(|it| is_allowed(it)).collect_vec();
    let (in_full, in_brief) = if all { (usize::MAX, usize::MAX) } else { (if errors { IN_FULL } else { 0 }, IN_BRIEF) };
    let mut lines = Vec::new();
    for (place, group) in groups.iter().enumerate().take(in_brief) {
        let words = DefectText::of(analysis, group, all);
        let marks = [
            group.first().confirmation.as_ref().filter(|_| errors).map(|_| " (confirmed)"),
            is_allowed(group).then_some(" (allowed)"),
        ];
        lines.push(format!("{}, {}{}", words.grade, words.title(), marks.into_iter().flatten().join("")));
        let details = match &group.first().confirmation {
            Some(found) if group.is_withdrawn() => found.account.clone(),
            _ => words.lines(place < in_full && (all || !is_allowed(group)), all),
        };
        let reasons = allowed.reasons(group.variants.iter().flat_map(|it| &it.defect.calls).map(|it| &it.stack));
        let reasons = reasons.filter(|_| is_allowed(group)).map(|it| format!("Allowed: {it}"));
        lines.extend(reasons.into_iter().chain(details).map(|line| format!("   {line}")));
    }
    if groups.len() > if errors { in_full } else { in_brief } {
        lines.push(format!(
            "Add --all for the details of all {}.",
            counted(groups.len(), if errors { "error" } else { "warning" })
        ));
    }
    lines.into_iter().map(|line| line + "\n").collect()
}

pub fn json(analysis: &Analysis, group: &DefectGroup, is_allowed: Option<bool>) -> Value {
    let call = |call: &DefectCall| {
        let mut value = json!(call.stack.own());
        (value["call"], value["ranks"], value["stack"]) =
            (json!(call.call), json!(call.ranks), json!(call.stack.all()));
        value
    };
    let (variant, words) = (group.first(), DefectText::of(analysis, group, true));
    let (found, waits) = (variant.confirmation.as_ref(), defect_wording::waits(&variant.defect.detail, true));
    let waits = waits.into_iter().map(|line| line[..1].to_uppercase() + line[1..].trim_end_matches('.') + ".");
    json!({
        "kind": group.kind(),
        "calls": group.calls().iter().map(call).collect_vec(),
        "example": std::iter::once(words.sentence).chain(waits).join(" "),
        "cure": words.cure,
        "runs": group.runs().into_iter().map(|run| &analysis.runs[run].name).collect_vec(),
        "observed": group.kind() != DefectKind::PotentialDeadlock,
        "allowed": is_allowed,
        "effect": found.map(|it| it.effect),
        "account": found.map(|it| it.account.join(" ")),
        "witness": found.and_then(|it| Some(it.witness.as_ref()?.display().to_string())),
    })
}
