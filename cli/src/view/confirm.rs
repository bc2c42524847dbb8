//! What `confirm` found, as text or JSON.

use crate::view::analysis::json::SourceJson;
use crate::view::analysis::{headline, wording};
use crate::view::text;
use anyhow::Result;
use racetrace_analyzer::compare::sources::Source;
use racetrace_analyzer::pipeline::Analysis;
use serde_json::json;
use std::io::{self, Write};

/// `reason` tells why this command found no effect to name for a source, if it did not.
pub fn print<'a>(analysis: &Analysis, reason: impl Fn(&Source) -> Option<&'a str>, as_json: bool) -> Result<()> {
    let mut out = text::Guarded::stdout(io::stdout().lock());
    if as_json {
        let mut sources = Vec::new();
        for source in &analysis.sources {
            let mut value = serde_json::to_value(SourceJson::of(analysis, source, None))?;
            value["undecided"] = reason(source).into();
            sources.push(value);
        }
        return Ok(writeln!(out, "{}", json!({"schema": 1, "sources": sources}))?);
    }
    if analysis.sources.is_empty() {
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
    Ok(())
}
