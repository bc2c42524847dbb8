//! What a rank did, or could have done, in words.

use crate::view::text::counted;
use itertools::Itertools;
use racetrace_analyzer::detect::actions::{Action, ActionKind, AwaitedOp, Fetched};

/// Follows "rank 3".
pub fn did(action: &Action) -> String {
    phrase(action, "took")
}

/// Follows "rank 3 had" or "rank 3 could have".
pub fn done(action: &Action) -> String {
    match action.kind {
        ActionKind::PollFailed => "found nothing yet".to_owned(),
        ActionKind::CancelledInTime => "cancelled it in time".to_owned(),
        ActionKind::Ordered { .. } => phrase(action, "taken").replacen("came", "come", 1),
        _ => phrase(action, "taken"),
    }
}

fn phrase(action: &Action, took: &str) -> String {
    let words = match &action.kind {
        ActionKind::Matched { from, sent, is_probe } => {
            let sent = sent.map(|(tag, bytes)| format!(" (tag {tag}, {}), sent", counted(bytes, "byte")));
            format!("{} rank {from}'s message{}", if *is_probe { "found" } else { took }, sent.unwrap_or_default())
        }
        ActionKind::Unmatched => "got no message".to_owned(),
        ActionKind::PollFailed => "found nothing yet and went on".to_owned(),
        ActionKind::CancelledInTime => "cancelled its request in time".to_owned(),
        ActionKind::CancelledTooLate => "cancelled too late".to_owned(),
        ActionKind::Cancelled => "had another outcome of its cancel".to_owned(),
        ActionKind::Completed(ops) => match &ops[..] {
            [] => "completed a request".to_owned(),
            [one] => format!("completed {}", awaited(one)),
            [first, second] => format!("completed {} together with {}", awaited(first), awaited(second)),
            [first, rest @ ..] => format!("completed {} together with {} more requests", awaited(first), rest.len()),
        },
        ActionKind::CompletedFirst(op) => format!("completed {} first", awaited(op)),
        ActionKind::Sent { to, tag, bytes } => format!("sent {} to rank {to} with tag {tag}", counted(*bytes, "byte")),
        ActionKind::Collective { function, bytes, root, is_completion } => {
            let root = root.map(|root| format!(" and root {root}")).unwrap_or_default();
            let verb = if *is_completion { "completed" } else { "called" };
            format!("{verb} {function} with {}{root}", counted(*bytes, "byte"))
        }
        ActionKind::Accessed { function, target, bytes, fetched, after } => {
            let target = target.map(|rank| format!(" on rank {rank}")).unwrap_or_default();
            let after = after.map(|rank| format!(" after rank {rank}")).unwrap_or_default();
            let fetched = fetched.map(|fetched| match fetched {
                Fetched::Integer(value) => format!(", and got {value}"),
                Fetched::Float(value) => format!(", and got {value}"),
                Fetched::FileOffset(offset) => format!(", from byte {offset} of the file on"),
            });
            format!("called {function} for {}{target}{after}{}", counted(*bytes, "byte"), fetched.unwrap_or_default())
        }
        ActionKind::Locked(None) => "got the lock first".to_owned(),
        ActionKind::Locked(Some(rank)) => format!("got the lock after rank {rank}"),
        ActionKind::TookTurn(0) => "made this call before any other used that channel".to_owned(),
        ActionKind::TookTurn(earlier) => format!("made this call after {} on that channel", counted(*earlier, "other")),
        ActionKind::Ordered { is_first, rank, function } => {
            let whose = rank.map_or("another thread".to_owned(), |rank| format!("rank {rank}"));
            format!("came {} {whose}'s {function}", if *is_first { "before" } else { "after" })
        }
        ActionKind::GotNeighbours(ranks) => format!("got its neighbours in the order {}", ranks.iter().join(", ")),
        ActionKind::GotPlace(Some(place)) => format!("got rank {place} in the topology"),
        ActionKind::GotPlace(None) => "got no rank in the topology".to_owned(),
        ActionKind::GotOtherPlace => "got another rank there".to_owned(),
        ActionKind::Called(function) => format!("called {function}"),
        ActionKind::Ended => "did nothing more".to_owned(),
    };
    words + &action.place.as_ref().map(|place| format!(" at {place}")).unwrap_or_default()
}

fn awaited(op: &AwaitedOp) -> String {
    match op {
        AwaitedOp::SendTo(rank) => format!("the send to rank {rank}"),
        AwaitedOp::ReceiveFrom(Some(rank)) => format!("the receive from rank {rank}"),
        AwaitedOp::ReceiveFrom(None) => "a receive".to_owned(),
        AwaitedOp::Other(function) => format!("its {function}"),
    }
}
