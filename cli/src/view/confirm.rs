//! What `confirm` found, as text or JSON.

use crate::view::analysis::defects::{self, DefectText};
use crate::view::analysis::json::SourceJson;
use crate::view::analysis::{headline, wording};
use crate::view::text;
use anyhow::Result;
use racetrace_analyzer::compare::sources::Source;
use racetrace_analyzer::detect::defects::DefectKind;
use racetrace_analyzer::pipeline::{Analysis, DefectGroup};
use serde_json::json;
use std::collections::BTreeMap;
use std::io::{self, Write};

/// `reason` tells why this command found no effect to name for a source, if it did not.
pub fn print<'a>(
    analysis: &Analysis,
    reason: impl Fn(&Source) -> Option<&'a str>,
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
            value["undecided"] = reason(source).into();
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
        writeln!(out, "There is no race to force. Verdict: {}. {}", analysis.verdict.name(), headline::of(analysis))?;
    }
    for (source, number) in analysis.sources.iter().zip(1..) {
        let effect = source.confirmation.as_ref().map_or("undecided".into(), |finding| finding.effect.to_string());
        let (place, kind) = (wording::place(&source.place), source.kind);
        let mut lines = vec![format!("{number}. {effect}: {} at {place} ({kind})", source.call)];
        lines.extend(source.confirmation.iter().flat_map(wording::confirmation));
        lines.extend(reason(source).map(|reason| match source.confirmation {
            Some(_) => format!("That is an earlier finding. {reason}"),
            None => reason.to_owned(),
        }));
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
                wording::place(&words.call.stack[0]),
                words.kind
            ),
            words.sentence,
        ];
        lines.extend(found.into_iter().flat_map(wording::confirmation).chain(undecided(group).map(str::to_owned)));
        writeln!(out, "{}", text::printable(&lines.join("\n   ")))?;
    }
    Ok(())
}
