//! What `confirm` found, as text or JSON.

use crate::view::analysis::defects::{self, DefectText};
use crate::view::analysis::json::SourceJson;
use crate::view::analysis::{headline, source_wording, wording};
use crate::view::places;
use crate::view::text;
use anyhow::Result;
use itertools::Itertools;
use racetrace_analyzer::compare::sources::{Caller, Effect, Source};
use racetrace_analyzer::detect::defects::DefectKind;
use racetrace_analyzer::pipeline::{Analysis, DefectGroup};
use serde_json::json;
use std::collections::BTreeMap;
use std::io::{self, Write};

const MOST_NAMED: usize = 6;

/// `reason` tells why this command found no effect to name for a caller, if it did not.
pub fn print<'a>(
    analysis: &Analysis,
    reason: impl Fn(&Source, &Caller) -> Option<&'a str>,
    undecided_defects: &BTreeMap<Vec<u64>, String>,
    as_json: bool,
) -> Result<()> {
    let mut out = text::Guarded::stdout(io::stdout().lock());
    let errors = analysis.defects.iter().filter(|group| !group.kind().is_warning());
    let undecided = |group: &DefectGroup| match undecided_defects.get(&group.first().defect.digests()) {
        None if group.kind() == DefectKind::PotentialDeadlock && group.first().confirmation.is_none() => {
            Some("The budget ran out before it was tried.")
        }
        reason => reason.map(String::as_str),
    };
    if as_json {
        let error = |group| {
            let mut value = defects::json(analysis, group, None);
            value["undecided"] = undecided(group).into();
            value
        };
        let mut sources = Vec::new();
        for source in &analysis.sources {
            let mut value = serde_json::to_value(SourceJson::of(analysis, source, None))?;
            value["undecided"] = source.callers.iter().find_map(|caller| reason(source, caller)).into();
            for (position, caller) in source.callers.iter().enumerate() {
                value["callers"][position]["undecided"] = reason(source, caller).into();
            }
            sources.push(value);
        }
        return Ok(writeln!(
            out,
            "{}",
            json!({"schema": 1, "errors": Vec::from_iter(errors.map(error)), "sources": sources})
        )?);
    }
    let tried = Vec::from_iter(errors.filter(|it| it.first().confirmation.is_some() || undecided(it).is_some()));
    if analysis.sources.is_empty() && tried.is_empty() {
        let has_windows = analysis.settings.iter().any(|setting| setting.has_windows);
        let finding = if has_windows {
            "No source is left to force, and completing accesses early and late showed no effect."
        } else {
            "There is no race to force."
        };
        writeln!(out, "{finding} Verdict: {}. {}", analysis.verdict.name(), headline::of(analysis))?;
    }
    for (source, number) in analysis.sources.iter().zip(1..) {
        let (worst, effect) =
            (source.worst(), source.confirmation().map_or("undecided".into(), |it| it.effect.to_string()));
        let mut lines = vec![format!(
            "{number}. {effect}: {} at {} ({})",
            source.call,
            source_wording::location(worst),
            source.kind
        )];
        let account = |caller: &Caller| {
            let reason = reason(source, caller).map(|reason| match caller.confirmation {
                Some(_) => format!("That is an earlier finding. {reason}"),
                None => reason.to_owned(),
            });
            Vec::from_iter(caller.confirmation.iter().flat_map(wording::confirmation).chain(reason))
        };
        lines.extend(account(worst));
        lines.extend(source.joint_confirmation.iter().flat_map(wording::confirmation));
        lines.extend(source_wording::surroundings(worst, &worst.stacks[0], false));
        let (quiet, others): (Vec<_>, Vec<_>) = source.callers[1..].iter().partition(|it| is_harmless(it));
        for caller in others {
            let effect = caller.confirmation.as_ref().map_or("undecided".into(), |it| it.effect.to_string());
            lines.push(format!("Another caller, {effect}: {}", places::place(&caller.place)));
            lines.extend(account(caller).into_iter().map(|line| format!("   {line}")));
        }
        let names = quiet.iter().take(MOST_NAMED).map(|it| places::place(&it.place));
        let more = (quiet.len() > MOST_NAMED).then(|| format!("and {} more", quiet.len() - MOST_NAMED));
        lines
            .extend((!quiet.is_empty()).then(|| format!("Other callers, none-seen: {}", names.chain(more).join(", "))));
        writeln!(out, "{}", text::printable(&lines.join("\n   ")))?;
    }
    for (&group, number) in tried.iter().zip(analysis.sources.len() + 1..) {
        let (found, words) = (group.first().confirmation.as_ref(), DefectText::of(analysis, group, false));
        let effect = found.map_or("undecided".into(), |it| {
            if group.is_withdrawn() { "withdrawn".into() } else { it.effect.to_string() }
        });
        let mut lines = vec![
            format!(
                "{number}. {effect}: {} at {} ({})",
                words.call.call,
                places::place(words.call.stack.own()),
                words.kind
            ),
            words.sentence,
        ];
        lines.extend(found.into_iter().flat_map(wording::confirmation).chain(undecided(group).map(str::to_owned)));
        writeln!(out, "{}", text::printable(&lines.join("\n   ")))?;
    }
    Ok(())
}

fn is_harmless(caller: &Caller) -> bool {
    caller.confirmation.as_ref().is_some_and(|it| it.effect == Effect::NoneSeen)
}
