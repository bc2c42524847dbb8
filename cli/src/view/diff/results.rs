//! Changes of the ending and of the data, in words.

use crate::view::analysis::{headline, payloads};
use crate::view::text::counted;

use racetrace_analyzer::pipeline::RunSummary;
use racetrace_analyzer::pipeline::diff::{DataDoubt, DataFinding, SettingDiff};

/// "run001 succeeded".
pub fn ending_of(run: &RunSummary) -> String {
    headline::ending(run).unwrap_or_else(|| format!("{} succeeded", run.name))
}

pub fn ending(setting: &SettingDiff) -> Option<String> {
    let [before, after] = setting.ending?;
    Some(format!("In B, {}. In A, {}.", ending_of(&setting.runs[1][after]), ending_of(&setting.runs[0][before])))
}

/// A line and its details. Empty if they were not compared.
pub fn data(setting: &SettingDiff) -> Vec<String> {
    match &setting.data {
        DataFinding::NotCompared(_) => Vec::new(),
        DataFinding::Equal { varying: 0 } => vec!["Equal.".to_owned()],
        DataFinding::Equal { varying } => {
            vec![format!(
                "Equal, but for {} that also differ between the runs of one side.",
                counted(*varying, "buffer")
            )]
        }
        DataFinding::Differs { origin, doubt } => {
            let (first, allowed) = (&origin.first, if origin.is_allowed { " (allowed)" } else { "" });
            let reason = match doubt {
                Some(DataDoubt::OtherCalls) => {
                    "The calls have changed too, so A's message may not be its counterpart.".to_owned()
                }
                Some(DataDoubt::Luck) => {
                    "This may be luck: races or other data vary between the runs of one side.".to_owned()
                }
                None => payloads::explanation(first),
            };
            let size = first.size.map(|size| format!("The difference is {}.", payloads::size(size)));
            let callers = crate::view::places::around(&first.at.stack, first.at.stack.own(), false);
            let opening = format!("They differ. First, {}{allowed}.", payloads::place(first));
            [opening, reason].into_iter().chain(size).chain(callers).collect()
        }
    }
}
