//! The sentences about a source and its callers.

use crate::view::text::{self, counted};
use crate::view::{actions, places};
use itertools::Itertools;
use racetrace_analyzer::compare::sources::{Caller, Example, Hazard, Source};
use racetrace_analyzer::detect::actions::ActionKind;
use racetrace_analyzer::detect::races::Kind;
use racetrace_analyzer::pipeline::Analysis;
use racetrace_analyzer::symbols::CallPath;

/// "step.c:12 in step, through comm.c:8 in pull".
pub fn location(caller: &Caller) -> String {
    let line = caller.line();
    let inner = caller.stacks[0].without_wrappers().iter().take_while(|&place| place != line);
    let innermost = inner.min_by_key(|place| place.function.is_none());
    let through = innermost.map(|it| format!(", through {}", places::chain(std::slice::from_ref(it), false)));
    places::place(line) + &through.unwrap_or_default()
}

/// The frames around the caller's line in one of its stacks, unless [`location`] has them.
pub fn surroundings(caller: &Caller, stack: &CallPath, all: bool) -> Vec<String> {
    let mut lines = places::around(stack, caller.line(), all);
    lines.retain(|line| !location(caller).ends_with(&line[1..]));
    lines
}

/// "step.c:12 in step (none-seen, 4 races)".
pub fn caller_in_brief(caller: &Caller, is_allowed: bool) -> String {
    let marks = [
        caller.confirmation.as_ref().map(|it| it.effect.to_string()),
        warning(caller).map(|_| "possible bug".to_owned()),
        caller.is_first().then(|| "the runs first differ here".to_owned()),
        Some(counted(caller.races, "race")),
        is_allowed.then(|| "allowed".to_owned()),
    ];
    format!("{} ({})", places::place(&caller.place), marks.into_iter().flatten().join(", "))
}

/// What is known of it, and how often it showed.
pub fn evidence(analysis: &Analysis, source: &Source, caller: &Caller) -> String {
    let ranks = text::ranks(&caller.ranks);
    let seen = match (caller.is_first(), caller.is_observed()) {
        (true, _) => "The runs first differ here",
        (false, true) => "Its result differed between runs",
        (false, false) if !analysis.settings[analysis.runs[caller.example.runs[0]].setting].is_compared() => {
            "Its results were not compared"
        }
        (false, false) => "Latent: it had the same result in all recorded runs",
    };
    match source.kind {
        Kind::Program if caller.has_threads => {
            format!("{seen}, on {ranks}: its threads shared out their calls in another way, or made other calls.")
        }
        Kind::Program => format!("{seen}, on {ranks}, and MPI had no choice: the program itself did something else."),
        _ if caller.races == 0 => format!("{seen}, on {ranks}."),
        _ => format!(
            "{seen}. It raced {} in {}, on {ranks}.",
            counted(caller.races, "time"),
            counted(caller.runs.len(), "run")
        ),
    }
}

pub fn example(analysis: &Analysis, caller: &Caller) -> String {
    let Example { rank, runs, actions: [first, second] } = &caller.example;
    let is_thread = matches!(first.kind, ActionKind::Ordered { rank: None, .. } | ActionKind::TookTurn(_));
    let who = if is_thread { "a thread of rank" } else { "rank" };
    let opening = format!("In {} {who} {rank} {}", analysis.runs[runs[0]].name, actions::did(first));
    if runs[0] == runs[1] && is_within_one_sender(caller) && actions::did(first) == actions::did(second) {
        format!("{opening}; it could have had a later message like it.")
    } else if runs[0] == runs[1] {
        format!("{opening}; it could have {}.", actions::done(second))
    } else {
        format!("{opening}; in {} it {}.", analysis.runs[runs[1]].name, actions::did(second))
    }
}

pub fn warning(caller: &Caller) -> Option<String> {
    let words = |hazard| match hazard {
        Hazard::Overflow => "that is too long for its buffer",
        Hazard::Starvation => "that a later receive then waits for in vain",
        Hazard::OtherExchange => "meant for another exchange",
    };
    let hazards = caller.hazards().into_iter().map(words).join(", or one ");
    (!hazards.is_empty()).then(|| format!("Possible bug: it can also receive a message {hazards}."))
}

/// What removes a race of the sort that was seen.
pub fn cure(source: &Source, caller: &Caller) -> &'static str {
    let contrast = caller.contrast;
    match source.kind {
        Kind::Program if caller.has_threads => {
            "Give each thread the same calls in every run, as with schedule(static). If each message has a tag of its own and any order will do, allow it."
        }
        Kind::Program => {
            "That depends on what made the program take another path, which `racetrace explain` finds out."
        }
        Kind::AccessOrder if source.call.starts_with("MPI_File") => {
            "Use the ordered form of the call, or give each rank an offset of its own."
        }
        Kind::AccessOrder if source.call == "MPI_Win_lock" => {
            "Give each rank its own cells, or order the ranks with a barrier or a message. Take nested locks in the same order on all ranks. If any order will do, allow it."
        }
        Kind::AccessOrder if source.call.contains("ccumulate") && !source.call.contains("et_") => {
            "Give each rank cells of its own, and combine them in the order of ranks."
        }
        Kind::AccessOrder if matches!(caller.example.actions[0].kind, ActionKind::Ordered { rank: None, .. }) => {
            "Give each thread its own work and cells, or order the threads. If any order will do, allow it."
        }
        Kind::AccessOrder => {
            "Give each rank its own work and cells, or order the ranks with a barrier or a message. If any order will do, allow it."
        }
        Kind::Topology if source.call == "MPI_Dist_graph_create" => {
            "Use MPI_Dist_graph_create_adjacent, which keeps the order of neighbours that it is given, and do not let it reorder."
        }
        Kind::Topology => "Do not let it reorder, or use only the ranks of the new communicator from here on.",
        Kind::MatchOrder if is_between_threads(caller) => {
            "Give each thread a tag or communicator of its own, and where it probes, use MPI_Mprobe. Locks, semaphores and condition \
             variables are not seen, nor are Python's joins: if one puts these calls in a fixed order, allow it."
        }
        Kind::MatchOrder if is_within_one_sender(caller) => {
            "Name the tag, and give each message one of its own, since these messages of one sender have no order."
        }
        _ if contrast.ignores_probe => {
            "Receive from the source and tag in the probe's status, or use MPI_Mprobe and MPI_Mrecv."
        }
        _ if contrast.round => {
            "Give each exchange a tag or communicator of its own and receive on that alone, or put a barrier between them."
        }
        _ if caller.starves => "Name the sender, or give the message that the later receive expects a tag of its own.",
        _ if contrast.overflows => {
            "Name the sender, or make the buffer large enough for any sender's message, or probe for the size first."
        }
        Kind::MatchOrder => "Name the sender, or store each message by its sender and use them in the order of ranks.",
        Kind::CompletionOrder if source.call == "MPI_Cancel" => {
            "End the exchange with a last message, and cancel only receives that nothing can match, and no sends."
        }
        Kind::CompletionOrder if source.call.starts_with("MPI_Wait") => {
            "Use MPI_Waitall and then handle the requests in a fixed order."
        }
        Kind::CompletionOrder => "Wait at a fixed point of the program, and handle what has arrived in a fixed order.",
    }
}

fn is_between_threads(caller: &Caller) -> bool {
    matches!(caller.example.actions[0].kind, ActionKind::Ordered { .. } | ActionKind::TookTurn(_))
}

fn is_within_one_sender(caller: &Caller) -> bool {
    matches!(caller.example.actions.each_ref().map(|it| &it.kind), [ActionKind::Matched { from, .. }, ActionKind::Matched { from: other, .. }] if from == other)
}
