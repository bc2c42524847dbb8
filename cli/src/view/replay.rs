//! How a replay went, in words.

use super::analysis::outputs;
use super::{actions, text};
use racetrace_analyzer::experiment::replay::{DepartingCall, Departure, ReplayOutcome};
use racetrace_analyzer::store::{Exit, Manifest};
use racetrace_trace::{Operation, Outgoing, Pattern, Sender};
use std::path::{Path, PathBuf};

/// A write in place by another program cannot be told from the run's, so the user must hear where it went.
pub fn kept(folders: &[PathBuf]) -> Option<String> {
    let folders = folders.iter().map(|folder| folder.display().to_string()).reduce(|a, b| format!("{a} and {b}"))?;
    Some(format!(
        "your files are put back; what the replay wrote, and any edit of yours to the same files, is in {folders}"
    ))
}

/// `runs` are the recording and the replay, which ended as `manifest` says.
pub fn outcome(outcome: &ReplayOutcome, runs: [&Path; 2], manifest: &Manifest, was_stuck: bool) -> String {
    let [original, name] = runs.map(Path::display);
    let ending = match manifest.exit {
        _ if was_stuck => "; it stopped making progress, and was ended".to_owned(),
        Exit::Code(0) => String::new(),
        _ => format!("; it {}", text::ending(manifest)),
    };
    // Once it is posted, a nonblocking receive keeps its pin.
    let blame = if was_stuck {
        ", perhaps only because a posted receive was forced to wait for its recorded sender"
    } else {
        ""
    };
    match outcome {
        ReplayOutcome::Repeats => format!("{name} repeats {original}{ending}"),
        ReplayOutcome::EndsOtherwise if ending.is_empty() => {
            format!("{name} made the calls of {original}, but did not fail")
        }
        ReplayOutcome::EndsOtherwise => {
            format!("{name} made the calls of {original}, but ended in another way{ending}")
        }
        ReplayOutcome::WritesOtherwise(difference) => {
            format!("{name} made the calls of {original}, but {}{ending}", outputs::in_brief(difference))
        }
        ReplayOutcome::GoesFurther => format!("{name} ran to its end, beyond the last call of {original}{ending}"),
        ReplayOutcome::Departs(place) => {
            let how = place.as_ref().map_or("a rank polled for longer, or could not read its plan".into(), departure);
            format!("{name} left the recording: {how}{ending}{blame}")
        }
        ReplayOutcome::Unfinished => format!("{name} followed {original} but did not finish{ending}"),
        ReplayOutcome::Reordered => {
            format!("{name} made the calls of {original}, but its threads took the messages in another order")
        }
        ReplayOutcome::Partial { has_same_pattern, results } => {
            let messages = match has_same_pattern {
                true => format!("communicates as {original} does"),
                false => format!("differs from {original} in its messages"),
            };
            let results = results.as_ref().map(|difference| {
                let link = if *has_same_pattern == difference.is_none() { "and" } else { "but" };
                format!(", {link} {}", difference.as_ref().map_or("has the same results".into(), outputs::in_brief))
            });
            format!("{name} {messages}{}{ending}{blame}", results.unwrap_or_default())
        }
        ReplayOutcome::Rebuilt => {
            format!("--only had no effect in {name}: it needs the build that {original} recorded")
        }
    }
}

pub fn departure(departure: &Departure) -> String {
    match departure {
        Departure::Jobs([expected, found]) => {
            format!("the command started {found} MPI jobs where the recording has {expected}")
        }
        Departure::Ranks([expected, found]) => format!("the job has {found} ranks where the recording has {expected}"),
        Departure::Call(rank, calls) => {
            let [expected, found] = calls.each_ref().map(|it| it.as_ref().map_or("made no more calls".into(), call));
            let unseen = if expected == found { ", on another communicator or with other requests" } else { "" };
            format!("rank {rank} {found}; in the recording it {expected}{unseen}")
        }
    }
}

fn call(DepartingCall { function, place, operation, answer }: &DepartingCall) -> String {
    match answer {
        Some(answer) => format!("{}, in {function} at {place}", actions::did(answer)),
        None => format!("called {function}{} at {place}", arguments(operation)),
    }
}

fn arguments(operation: &Operation) -> String {
    use Operation::*;
    let sent = |send: &Outgoing| {
        let to = send.to.map_or_else(|| "nobody".to_owned(), |rank| format!("rank {rank}"));
        format!("{} bytes to {to}, tag {}", send.bytes, send.tag)
    };
    let wanted = |pattern: &Pattern| {
        let from = match pattern.from {
            Sender::Rank(rank) => format!("rank {rank}"),
            Sender::Any => "any sender".to_owned(),
            Sender::Nobody => "nobody".to_owned(),
        };
        format!("from {from}, {}", pattern.tag.map_or_else(|| "any tag".to_owned(), |tag| format!("tag {tag}")))
    };
    match operation {
        Send { send, .. } => format!(" ({})", sent(send)),
        SendReceive { send, pattern, .. } => format!(" ({}; {})", sent(send), wanted(pattern)),
        Receive { pattern, .. } | Probe { pattern, .. } => format!(" ({})", wanted(pattern)),
        Collective { collective, .. } => {
            let root = collective.root.map(|root| format!(", root {root}")).unwrap_or_default();
            format!(" ({} bytes{root})", collective.bytes)
        }
        Access { access, .. } => {
            let target = access.target.map_or_else(|| "nobody".to_owned(), |rank| format!("rank {rank}"));
            format!(" ({} bytes of {target}, displacement {})", access.remote.bytes, access.displacement)
        }
        Synchronise { .. } | Ready { .. } => String::new(),
        ReceiveClaimed { .. } | Start { .. } | Complete { .. } | Peek { .. } | Cancel { .. } => String::new(),
        Init | Finalize | Abort { .. } | Free { .. } | Io { .. } | Local | Unmodelled => String::new(),
    }
}
