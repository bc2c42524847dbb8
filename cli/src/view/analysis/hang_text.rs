//! The runs that failed, hung or were damaged, as text.

use super::{headline, wording};
use crate::view::text::{self, counted};
use racetrace_analyzer::detect::hangs::Hang;
use racetrace_analyzer::pipeline::Analysis;

/// How many runs, and how many lines of each kind, are shown unless all are asked for.
const SHOWN: usize = 4;

pub fn of(analysis: &Analysis, all: bool) -> String {
    let shown = if all { usize::MAX } else { SHOWN };
    let troubled = headline::troubled(analysis);
    let mut lines = Vec::new();
    for (place, (run, mishap)) in troubled.iter().enumerate().take(shown) {
        lines.push(format!("{mishap}."));
        let mut details: Vec<String> = run.faults.iter().take(shown).cloned().collect();
        if all || place == 0 && !run.hangs.is_empty() {
            details.extend(run.hangs.iter().flat_map(|hang| hang_lines(hang, shown)));
            details.extend(wording::divergence(analysis, run));
        }
        lines.extend(details.into_iter().map(|line| format!("   {line}")));
    }
    if troubled.len() > shown || !all && troubled.iter().filter(|(run, _)| !run.hangs.is_empty()).count() > 1 {
        lines.push(format!("Add --all for the details of all {} that went wrong.", counted(troubled.len(), "run")));
    }
    lines.into_iter().map(|line| line + "\n").collect()
}

fn hang_lines(hang: &Hang, shown: usize) -> Vec<String> {
    let states = wording::states(hang);
    let mut lines: Vec<String> = wording::cycle(hang).into_iter().collect();
    lines.extend(
        states.iter().take(shown.saturating_mul(2)).map(|(ranks, state)| format!("{}: {state}", text::ranks(ranks))),
    );
    if let more @ 1.. = states.iter().skip(shown.saturating_mul(2)).map(|(ranks, _)| ranks.len()).sum::<usize>() {
        lines.push(format!("and {} (--all shows them)", counted(more, "more rank")));
    }
    lines.extend(wording::all_unreceived(hang).iter().take(shown).map(|message| format!("Never received: {message}")));
    lines
}
