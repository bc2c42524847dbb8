//! How a replay went, in words.

use super::actions;
use racetrace_analyzer::experiment::replay::{DepartingCall, Departure};
use racetrace_trace::{Operation, Outgoing, Pattern, Sender};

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
        ReceiveClaimed { .. } | Start { .. } | Complete { .. } | Peek { .. } | Cancel { .. } => String::new(),
        Init | Finalize | Abort { .. } | Free { .. } | Io { .. } | Local | Unmodelled => String::new(),
    }
}
