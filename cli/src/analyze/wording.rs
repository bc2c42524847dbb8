//! The sentences that the text summary and the report share.

use super::data;
use crate::text::{self, counted};
use racetrace_analyzer::hangs::{Blocked, Hang, Stop, Unreceived};
use racetrace_analyzer::races::Kind;
use racetrace_analyzer::slices::ActiveStack;
use racetrace_analyzer::{Analysis, Exit, Finding, Place, RunSummary, Setting, Source, Verdict};
use racetrace_trace::Rank;
use std::path::PathBuf;

pub fn verdict(analysis: &Analysis) -> String {
    let worst: Vec<&Setting> = analysis.settings.iter().filter(|setting| setting.verdict == analysis.verdict).collect();
    let (runs, setting) = (analysis.runs.len(), worst[0]);
    let scope = match analysis.settings.len() {
        1 => String::new(),
        all if all == worst.len() => format!(" in each of the {all} settings"),
        all => format!(" in {} of the {all} settings", worst.len()),
    };
    let agree = if runs == analysis.settings.len() { "There is one run to look at" } else { "The runs agree" };
    let sentence = match analysis.verdict {
        Verdict::NonDeterministic if scope.is_empty() => {
            format!(
                "The runs differ: {} among {}.",
                counted(setting.patterns, "distinct pattern"),
                counted(runs, "run")
            )
        }
        Verdict::NonDeterministic => format!("The runs differ{scope}."),
        Verdict::Latent => format!("{agree}, but MPI could have answered otherwise{scope}: there is a latent race."),
        Verdict::Inconclusive => format!("No difference and no race was found, but the evidence is incomplete{scope}."),
        Verdict::Deterministic => format!("The runs communicate alike{scope}, and no call had another legal answer."),
    };
    let has_other_data = |setting: &Setting| setting.patterns == 1 && !data::findings(analysis, setting).is_empty();
    let sentence = match analysis.settings.iter().any(has_other_data) {
        true => format!("{sentence} But the data differ between runs that communicate alike."),
        false => sentence,
    };
    let is_deadlocked =
        |run: &&RunSummary| run.exit == Exit::TimedOut && run.hangs.iter().any(|hang| !hang.cycle.is_empty());
    let deadlocked = analysis.runs.iter().filter(is_deadlocked).count();
    match analysis.runs.iter().filter(|run| !run.complete).count() {
        0 => sentence,
        1 if deadlocked == 1 && runs == 1 => format!("{sentence} The run timed out with ranks waiting for each other."),
        cut if cut == deadlocked => {
            format!("{sentence} {cut} of the {runs} runs timed out with ranks waiting for each other.")
        }
        _ if runs == 1 => format!("{sentence} The run is incomplete."),
        cut => format!("{sentence} {cut} of the {runs} runs {} incomplete.", if cut == 1 { "is" } else { "are" }),
    }
}

/// Its parameters, and the span of its runs where those do not tell it from the others.
pub fn setting_name(analysis: &Analysis, setting: &Setting) -> String {
    let parameters = text::parameters(&setting.parameters);
    let twins = analysis.settings.iter().filter(|other| other.parameters == setting.parameters).count();
    let name = |run: usize| &analysis.runs[run].name;
    let span = match setting.runs[..] {
        [first, .., last] => format!("{}..{}", name(first), name(last)),
        _ => name(setting.runs[0]).clone(),
    };
    match (parameters.is_empty(), twins) {
        (true, 1) if analysis.settings.len() == 1 => "all runs".to_owned(),
        (true, _) => span,
        (false, 1) => parameters,
        (false, _) => format!("{parameters} ({span})"),
    }
}

pub fn kind(kind: Kind) -> &'static str {
    match kind {
        Kind::MatchOrder => "match-order",
        Kind::CompletionOrder => "completion-order",
        Kind::Program => "program",
    }
}

/// "solver.c:88 in gather".
pub fn place(place: &Place) -> String {
    match (&place.function, place.line) {
        (Some(function), Some(_)) => format!("{place} in {function}"),
        _ => place.to_string(),
    }
}

/// "MPI_Recv at solver.c:88 in gather". An imported graph may know only the call.
pub fn active_call(stack: &ActiveStack) -> String {
    match &stack.places[0] {
        unknown if *unknown == Place::default() => stack.call.clone(),
        known => format!("{} at {}", stack.call, place(known)),
    }
}

/// "from step.c:12, main.c:40".
pub fn callers(stack: &ActiveStack) -> Option<String> {
    const MOST: usize = 3;
    let callers: Vec<String> = stack.places.iter().skip(1).take(MOST).map(Place::to_string).collect();
    let more = if stack.places.len() > MOST + 1 { ", ..." } else { "" };
    (!callers.is_empty()).then(|| format!("from {}{more}", callers.join(", ")))
}

/// What is known of a source, and how often it showed.
pub fn evidence(source: &Source) -> String {
    let ranks = text::ranks(&source.ranks);
    let seen = match (source.is_first, source.observed) {
        (true, _) => "Runs first part here",
        (false, true) => "Runs answered it differently",
        (false, false) => "Latent: the recorded runs all answered it alike",
    };
    match source.kind {
        Kind::Program => format!("{seen}, on {ranks}, and MPI had no choice: the program itself did something else."),
        _ if source.races == 0 => format!("{seen}, on {ranks}."),
        _ => format!(
            "{seen}. It raced {} in {}, on {ranks}.",
            counted(source.races, "time"),
            counted(source.runs.len(), "run")
        ),
    }
}

pub fn warning(source: &Source) -> Option<String> {
    let names: Vec<&str> =
        source.contrast.names().map(|name| if name == "line" { "sending line" } else { name }).collect();
    (!names.is_empty()).then(|| format!("Possible bug: some rival messages differ in {}.", listed(&names)))
}

/// What `confirm` forced and saw, and the command that makes it happen again.
pub fn finding(finding: &Finding) -> Vec<String> {
    let command = |witness: &PathBuf| {
        let witness = witness.to_string_lossy();
        format!("To repeat it: racetrace replay {}", shlex::try_quote(&witness).unwrap_or(witness.clone()))
    };
    finding.account.iter().cloned().chain(finding.witness.as_ref().map(command)).collect()
}

pub fn downstream(analysis: &Analysis) -> Option<String> {
    let most = analysis.settings.iter().filter_map(|setting| setting.downstream.as_ref()).max_by_key(|it| it.calls);
    let downstream = most.filter(|downstream| downstream.calls > 0 && !analysis.sources.is_empty())?;
    let [first, second] = downstream.runs.map(|run| &analysis.runs[run].name);
    let (calls, stacks) = (counted(downstream.calls, "more call"), counted(downstream.call_stacks, "other site"));
    Some(format!("Downstream and not to blame: between {first} and {second}, {calls} at {stacks}."))
}

/// The runs that did not end well, each with how; those that hung come first.
pub fn troubled(analysis: &Analysis) -> Vec<(&RunSummary, String)> {
    let mut troubled: Vec<_> = analysis.runs.iter().filter_map(|run| Some((run, mishap(run)?))).collect();
    troubled.sort_by_key(|(run, _)| run.hangs.is_empty());
    troubled
}

/// How a run ended, if not well.
pub fn mishap(run: &RunSummary) -> Option<String> {
    let how = match run.exit {
        Exit::Unfinished => "is still being recorded, or its recording was killed".to_owned(),
        Exit::TimedOut => "timed out".to_owned(),
        Exit::Interrupted => "was interrupted".to_owned(),
        Exit::Signal(signal) => text::ended_by(signal),
        Exit::Code(code) if code != 0 => format!("failed with exit status {code}"),
        _ if !run.faults.is_empty() => "is incomplete".to_owned(),
        _ if !run.complete => "ended before MPI_Finalize".to_owned(),
        _ => return None,
    };
    Some(format!("{} {how}", run.name))
}

pub fn stop(stop: &Stop) -> String {
    format!("{} at {}", stop.call, stop.place)
}

/// Follows the rank or ranks.
pub fn blockage(blocked: &Blocked) -> String {
    let mut words = format!("{} {}", if blocked.is_polling { "polling with" } else { "in" }, stop(&blocked.at));
    match (blocked.waits_for.is_empty(), blocked.waits_for_anyone) {
        (false, _) => words += &format!(", waiting for {}", text::ranks(&blocked.waits_for)),
        (true, true) => words += ", waiting for any sender",
        (true, false) => {}
    }
    if let Some(other) = &blocked.mismatch {
        words += &format!("; it does not match rank {}'s {}", other.rank, stop(other));
    }
    words
}

/// Where the ranks stopped, with those in the same state together and the cycle's first.
pub fn states(hang: &Hang) -> Vec<(Vec<Rank>, String)> {
    let outside = hang.outside.iter().map(|last| (last.rank, format!("outside MPI, after {}", stop(last))));
    let mut blocked: Vec<_> = hang.blocked.iter().collect();
    blocked.sort_by_key(|blocked| !hang.cycle.contains(&blocked.at.rank));
    let mut states: Vec<(Vec<Rank>, String)> = Vec::new();
    for (rank, state) in outside.chain(blocked.into_iter().map(|blocked| (blocked.at.rank, blockage(blocked)))) {
        match states.iter_mut().find(|(_, known)| *known == state) {
            Some((ranks, _)) => ranks.push(rank),
            None => states.push((vec![rank], state)),
        }
    }
    states
}

pub fn cycle(hang: &Hang) -> Option<String> {
    const MOST: usize = 12;
    let mut ranks: Vec<String> = hang.cycle.iter().chain(hang.cycle.first()).map(ToString::to_string).collect();
    if hang.cycle.len() > MOST {
        ranks.splice(
            MOST - 2..hang.cycle.len() - 1,
            [format!("({})", counted(hang.cycle.len() + 1 - MOST, "more rank"))],
        );
    }
    (!ranks.is_empty()).then(|| format!("These ranks wait for each other in a cycle: {}.", ranks.join(" -> ")))
}

/// Messages that read alike are told once, with their number.
pub fn all_unreceived(hang: &Hang) -> Vec<String> {
    let lines: Vec<String> = hang.unreceived.iter().map(unreceived).collect();
    let told = |alike: &[String]| match alike.len() {
        1 => alike[0].clone(),
        count => format!("{} ({count} such messages)", alike[0]),
    };
    lines.chunk_by(|a, b| a == b).map(told).collect()
}

fn unreceived(message: &Unreceived) -> String {
    let Unreceived { sent, to, tag, bytes, near_miss } = message;
    let words =
        format!("rank {} to rank {to}, tag {tag}, {}, sent at {}", sent.rank, counted(*bytes, "byte"), sent.place);
    match near_miss {
        Some((receive, what)) => format!("{words}; rank {to}'s {} would take it but for its {what}", stop(receive)),
        None => words,
    }
}

/// Where a run first differs from its setting's reference run.
pub fn parting(analysis: &Analysis, run: &RunSummary) -> Option<String> {
    let parting = run.parting.as_ref()?;
    let (reference, [theirs, own]) = (&analysis.runs[parting.reference].name, &parting.deeds);
    Some(format!("It first parts from {reference} where rank {} {own}; in {reference} it {theirs}.", parting.rank))
}

/// "a, b and c".
fn listed(words: &[&str]) -> String {
    match words {
        [most @ .., last] if !most.is_empty() => format!("{} and {last}", most.join(", ")),
        _ => words.concat(),
    }
}
