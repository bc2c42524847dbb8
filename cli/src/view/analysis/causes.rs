//! What `explain` found, in words and as JSON.

use super::{outputs, source_wording};
use crate::view::places;
use crate::view::text::{self, counted};
use itertools::Itertools;
use racetrace_analyzer::experiment::explain::{Cause, CauseKind, Change, Explanation};
use racetrace_analyzer::pipeline::Analysis;
use racetrace_analyzer::symbols::{CallPath, Place};
use serde_json::{Value, json};

pub struct CauseText {
    pub kind: CauseKind,
    /// What and where.
    pub title: String,
    pub callers: Vec<String>,
    pub account: String,
    pub cure: &'static str,
}

pub fn text(analysis: &Analysis) -> String {
    let lines = |cause: CauseText| {
        let closing = [cause.account, format!("Cure: {}", cause.cure)];
        [format!("Cause: {}", cause.title)].into_iter().chain(cause.callers).chain(closing).join("\n   ") + "\n"
    };
    all(analysis).into_iter().map(lines).collect()
}

/// Those of all settings that still differ. One that several have is given once.
pub fn all(analysis: &Analysis) -> Vec<CauseText> {
    let all = explained(analysis).flat_map(|(_, it)| it.causes.iter().map(|cause| CauseText::of(analysis, it, cause)));
    all.unique_by(|cause| (cause.title.clone(), cause.callers.clone())).collect()
}

/// With the position of each setting.
pub fn explained(analysis: &Analysis) -> impl Iterator<Item = (usize, &Explanation)> {
    let differing = analysis.settings.iter().enumerate().filter(|(_, setting)| analysis.needs_explaining(setting));
    differing.filter_map(|(number, setting)| Some((number, setting.explanation.as_ref()?)))
}

pub fn json(analysis: &Analysis, setting_number: impl Fn(usize) -> usize) -> Vec<Value> {
    let of_cause = |setting: usize, explanation, cause: &Cause| {
        let (words, mut value) =
            (CauseText::of(analysis, explanation, cause), json!(cause.place().cloned().unwrap_or_default()));
        (value["kind"], value["setting"], value["stack"]) = (
            json!(cause.kind),
            setting_number(setting).into(),
            json!(cause.stack.as_ref().map_or(&[][..], CallPath::all)),
        );
        (value["call"], value["path"]) = (json!(Some(&cause.call).filter(|it| !it.is_empty())), json!(cause.file));
        (value["account"], value["cure"]) = (words.account.into(), words.cure.into());
        value
    };
    explained(analysis)
        .flat_map(|(setting, it)| it.causes.iter().map(move |cause| of_cause(setting, it, cause)))
        .collect()
}

impl CauseText {
    pub fn of(analysis: &Analysis, explanation: &Explanation, cause: &Cause) -> Self {
        let mut callers = analysis.sources.iter().flat_map(|source| source.callers.iter().map(move |it| (source, it)));
        let path = cause.stack.as_ref();
        let source = callers.find(|(_, it)| {
            cause.kind == CauseKind::Race && it.stacks.iter().any(|own| Some(own.all()) == path.map(CallPath::all))
        });
        Self {
            kind: cause.kind,
            title: title(cause),
            callers: path.map(|path| places::around(path, path.own(), false)).unwrap_or_default(),
            account: account(explanation, cause),
            cure: match source {
                Some((source, caller)) => source_wording::cure(source, caller),
                None if cause.kind == CauseKind::Unknown && !explanation.is_finished => "Give a larger --budget.",
                None if cause.kind == CauseKind::Random && cause.place().is_some_and(is_the_interpreters) => {
                    "Python draws the seed of its hashes here, which orders its sets: sort them, or set PYTHONHASHSEED."
                }
                None => cure(cause.kind),
            },
        }
    }
}

fn is_the_interpreters(place: &Place) -> bool {
    place.line.is_none() && place.module.as_ref().is_some_and(|module| module.contains("python"))
}

pub fn title(cause: &Cause) -> String {
    let name = match (cause.kind, &cause.file) {
        (CauseKind::Files, Some(file)) => format!("the file {file}, left by an earlier run"),
        (CauseKind::Race, _) => "a race".to_owned(),
        (CauseKind::Clock, _) => "a clock".to_owned(),
        (CauseKind::Random, _) => "a random source".to_owned(),
        (CauseKind::Process, _) if cause.call == "getpid" => "the process id".to_owned(),
        (kind, _) => name(kind).to_owned(),
    };
    let at = |place: &Place| format!("{name}, in {} at {}", cause.call, places::place(place));
    cause.place().map_or(name.clone(), at)
}

pub fn name(kind: CauseKind) -> &'static str {
    match kind {
        CauseKind::Race => "races",
        CauseKind::Clock => "clocks",
        CauseKind::Random => "random sources",
        CauseKind::Threads => "threads",
        CauseKind::Addresses => "addresses",
        CauseKind::Uninitialised => "uninitialised heap memory",
        CauseKind::Files => "files left by an earlier run",
        CauseKind::Process => "the process id or host",
        CauseKind::Reduction => "the order within a reduction",
        CauseKind::Unknown => "unknown",
    }
}

fn account(explanation: &Explanation, cause: &Cause) -> String {
    let (lender, came) =
        (cause.lender.as_deref().unwrap_or_default(), cause.change.as_ref().map(change).unwrap_or_default());
    let this = if cause.is_joint { "this line and the others named" } else { "only this line" };
    match cause.kind {
        CauseKind::Race => {
            format!("When {this} got the messages and completions that it had in {lender}, the run {came}.")
        }
        CauseKind::Clock => format!("When {this} got the times that it read in {lender}, the run {came}."),
        CauseKind::Random => format!("When {this} got the random bytes that it had in {lender}, the run {came}."),
        CauseKind::Threads => {
            format!(
                "Runs repeat when threads take turns; when they ran at once, with all else fixed, the second run {came}."
            )
        }
        CauseKind::Addresses => {
            format!("Runs repeat at fixed addresses; when only those were random again, the run {came}.")
        }
        CauseKind::Uninitialised => {
            format!("When new memory from malloc held other bytes, and nothing else changed, the run {came}.")
        }
        CauseKind::Files => format!("When only this file was as it had been earlier, the run {came}."),
        CauseKind::Process => {
            format!("Runs repeat with the same process ids; with others, and all else fixed, the run {came}.")
        }
        CauseKind::Reduction => {
            format!("With all else fixed, it made another result of the same inputs, and the run {came}.")
        }
        CauseKind::Unknown => unknown(explanation),
    }
}

fn unknown(explanation: &Explanation) -> String {
    let opening = match &explanation.unsteadiness {
        _ if !explanation.is_finished => format!("The budget ran out after {}.", counted(explanation.runs, "run")),
        Some(came) => format!("With all that racetrace can hold fixed, a second run {}.", change(came)),
        None => "Runs repeat when everything is held fixed, and no one change made a difference.".to_owned(),
    };
    [Some(opening), ruled_out(explanation), suspects(explanation)].into_iter().flatten().join(" ")
}

pub fn ruled_out(explanation: &Explanation) -> Option<String> {
    let names = explanation.ruled_out.iter().map(|&kind| name(kind)).join(", ");
    (!names.is_empty()).then(|| format!("Ruled out: {names}."))
}

pub fn suspects(explanation: &Explanation) -> Option<String> {
    const MOST: usize = 4;
    let titles = explanation.suspects.iter().take(MOST).map(title).join("; ");
    let more = explanation
        .suspects
        .len()
        .checked_sub(MOST + 1)
        .map(|more| format!("; and {}", text::grouped(more as u64 + 1) + " more"));
    (!titles.is_empty()).then(|| format!("Neither proved nor ruled out: {titles}{}.", more.unwrap_or_default()))
}

/// Follows "the run".
fn change(change: &Change) -> String {
    match change {
        Change::Output(difference) => outputs::in_brief(difference),
        Change::Ending { has_failed: true } => "failed".to_owned(),
        Change::Ending { has_failed: false } => "no longer failed".to_owned(),
        Change::Data => "sent other data".to_owned(),
        Change::Calls => "made other MPI calls".to_owned(),
    }
}

fn cure(kind: CauseKind) -> &'static str {
    match kind {
        CauseKind::Race => {
            "Wait for the message with a blocking call, or keep the number of failed polls out of the results."
        }
        CauseKind::Clock => "Take a seed from the input, and decide by counts of steps or work, not by the time.",
        CauseKind::Random => "Take the seed from the input, and print it so that a run can be repeated.",
        CauseKind::Threads => {
            "Give each thread a fixed share of the work, as with schedule(static), and combine their results in a fixed order."
        }
        CauseKind::Addresses => {
            "Sort and hash by an index or id, not by pointer, and print no address. If that is not it, look for an \
             uninitialised variable on the stack with valgrind."
        }
        CauseKind::Uninitialised => {
            "Initialise what malloc or new returns. valgrind --track-origins=yes names the line."
        }
        CauseKind::Files => "Remove or restore the file before each run, as with --prepare.",
        CauseKind::Process => "Take a seed from the input and the rank, not from the process id.",
        CauseKind::Reduction => {
            "Choose a reproducible algorithm in the MPI library's settings, or gather the parts and add them in the order of ranks."
        }
        CauseKind::Unknown => {
            "Record with --payloads to find the first call whose data differ. What racetrace cannot hold fixed includes a GPU, \
             a cycle counter, the network, and programs that the command starts beside MPI."
        }
    }
}
