//! What the hashes of `record --payloads` show.

use super::wording;
use crate::view::text::counted;
use racetrace_analyzer::compare::payloads::{DataCause, Difference, PayloadCall};
use racetrace_analyzer::pipeline::{Analysis, RunSummary, Setting};

/// A run whose data differ from its reference's.
pub struct DifferingRun<'a> {
    pub runs: [&'a RunSummary; 2],
    pub difference: &'a Difference,
}

/// Those between runs of one pattern come first, since nothing else shows them.
pub fn findings<'a>(analysis: &'a Analysis, setting: &Setting) -> Vec<DifferingRun<'a>> {
    let finding = |&run: &usize| {
        let (run, payloads) = (&analysis.runs[run], analysis.runs[run].payloads.as_ref()?);
        Some(DifferingRun {
            runs: [&analysis.runs[payloads.reference?], run],
            difference: payloads.difference.as_ref()?,
        })
    };
    let mut findings: Vec<DifferingRun> = setting.runs.iter().filter_map(finding).collect();
    findings.sort_by_key(|finding| !finding.has_one_pattern());
    findings
}

/// How many of a setting's runs were held against another.
pub fn comparisons(analysis: &Analysis, setting: &Setting) -> usize {
    setting.runs.iter().filter_map(|&run| analysis.runs[run].payloads.as_ref()?.reference).count()
}

pub fn text(analysis: &Analysis) -> String {
    paragraphs(analysis).into_iter().map(|lines| lines.join("\n   ") + "\n").collect()
}

/// Each is a line and its details.
pub fn paragraphs(analysis: &Analysis) -> Vec<Vec<String>> {
    let mut paragraphs = Vec::new();
    for setting in &analysis.settings {
        let has_payloads = setting.runs.iter().any(|&run| analysis.runs[run].payloads.is_some());
        let scope = match analysis.settings.len() {
            1 => String::new(),
            _ => format!(" with {}", wording::setting_name(analysis, setting)),
        };
        match (&findings(analysis, setting)[..], comparisons(analysis, setting)) {
            ([], 0) if has_payloads && setting.runs.len() > 1 => {
                paragraphs.push(vec![format!("Data{scope}: not compared; record more runs with --payloads.")]);
            }
            ([], 0) => {}
            ([], compared) => {
                paragraphs.push(vec![format!("Data{scope}: equal in the {} runs with payloads.", compared + 1)])
            }
            (all @ [first, ..], compared) => {
                let ([reference, run], differing) = (first.runs.map(|run| &run.name), all.len());
                let although = if first.has_one_pattern() { ", although the pattern does not" } else { "" };
                let opening = format!(
                    "Data{scope}: {differing} of {} differ{} from {reference}{although}. In {run}, first here:",
                    counted(compared, "run"),
                    if differing == 1 { "s" } else { "" }
                );
                paragraphs.push(vec![opening, first.place(), first.explanation()]);
            }
        }
    }
    if let Some(most @ 1..) = analysis.runs.iter().filter_map(|run| Some(run.payloads.as_ref()?.unhashed)).max() {
        let operations = counted(most, "operation");
        paragraphs
            .push(vec![format!("Note: no hash for up to {operations} of a run, such as those on device memory.")]);
    }
    paragraphs
}

impl DifferingRun<'_> {
    fn has_one_pattern(&self) -> bool {
        self.runs[0].pattern == self.runs[1].pattern
    }

    pub fn place(&self) -> String {
        let Difference { at, received, .. } = self.difference;
        let verb = if *received { "receives" } else { "sends" };
        format!("rank {} {verb} other data with {} at {}", at.rank, at.function, wording::place(&at.stack[0]))
    }

    fn explanation(&self) -> String {
        let words = match (self.difference.cause, &self.difference.race) {
            (_, Some(PayloadCall { rank, function, stack })) => {
                return format!(
                    "It follows a race: rank {rank}'s {function} at {} had different results in the two runs.",
                    stack[0]
                );
            }
            (DataCause::Computed, _) => {
                "All that it had received was equal. Look for uninitialised memory, a clock, a random seed or threads."
            }
            (DataCause::Reduction, _) => "All inputs were equal: the reduction combined them in another order or way.",
            (DataCause::Transfer, _) => {
                "Equal data was sent. Look for a buffer that is written while its request is pending."
            }
            (DataCause::Race | DataCause::Unknown, _) => {
                "The cause is unknown, since not all that came before is on record."
            }
        };
        words.to_owned()
    }
}
