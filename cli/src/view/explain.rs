//! What `racetrace explain` prints.

use super::analysis::{causes, headline, outputs};
use super::text::{self, counted};
use anyhow::Result;
use racetrace_analyzer::experiment::explain::{CauseKind, Explanation};
use racetrace_analyzer::pipeline::{Analysis, Doubt};
use racetrace_analyzer::store::Exit;
use serde_json::json;
use std::io::{self, Write};

/// `numbers` are those that the settings have in an analysis of the whole folder.
pub fn print(analysis: &Analysis, numbers: &[usize], as_json: bool) -> Result<()> {
    let document = || {
        let number = |setting: usize| numbers.get(setting).copied().unwrap_or(setting);
        let search = |(setting, it): (usize, &Explanation)| json!({ "setting": number(setting), "runs": it.runs, "finished": it.is_finished, "ruled_out": it.ruled_out });
        let searches = Vec::from_iter(causes::explained(analysis).map(search));
        json!({ "schema": 1, "verdict": analysis.verdict, "causes": causes::json(analysis, number), "searches": searches })
    };
    let words = if as_json { format!("{}\n", document()) } else { text::printable(&words(analysis)) };
    Ok(text::Guarded::stdout(io::stdout().lock()).write_all(words.as_bytes())?)
}

fn words(analysis: &Analysis) -> String {
    let mut words = causes::text(analysis);
    for (_, explanation) in causes::explained(analysis).filter(|(_, it)| it.causes[0].kind != CauseKind::Unknown) {
        let ending = match explanation.is_finished {
            true => format!("This took {}.", counted(explanation.runs, "run")),
            false => {
                format!("The budget ran out after {}, so there may be more causes.", counted(explanation.runs, "run"))
            }
        };
        let sentences = [causes::ruled_out(explanation), causes::suspects(explanation), Some(ending)];
        words += &format!("\n{}\n", Vec::from_iter(sentences.into_iter().flatten()).join(" "));
    }
    if !words.is_empty() {
        return words;
    }
    let closing = match () {
        () if analysis.settings.iter().any(|it| it.doubts.contains(&Doubt::UnsettledOutput)) => {
            "The controls could not settle this: the budget ran out, or the program could not be replayed."
        }
        () if analysis.runs.iter().all(|run| run.exit == Exit::Unobserved) => {
            "`racetrace exec` keeps no output to compare; record with `racetrace record`."
        }
        () if analysis.settings.iter().all(|it| it.outputs.compared < 2) => {
            "There are no two runs that succeeded, and so no results to compare."
        }
        () if analysis.sources.is_empty() => "No result differs, so there is nothing to explain.",
        () => {
            "No result differs, so there is nothing to explain. `racetrace confirm` tests whether a race could change one."
        }
    };
    format!(
        "Verdict: {}. {}\n{}{closing}\n",
        analysis.verdict.name(),
        headline::of(analysis),
        outputs::text(analysis, false)
    )
}
