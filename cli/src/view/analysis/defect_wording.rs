//! What an error or a warning is, in words, and what cures it.

use super::{headline, wording};
use crate::view::text::{self, counted};
use itertools::Itertools;
use racetrace_analyzer::detect::defects::{
    Defect, DefectCall, DefectKind, Detail, MemoryUse, OtherMatch, Waiter, WaitingOp,
};
use racetrace_analyzer::detect::hangs::Stop;
use racetrace_analyzer::detect::mismatches::Disagreement;
use racetrace_analyzer::pipeline::RunSummary;

/// The most ranks of a predicted deadlock that get a line, unless all are asked for.
const SHOWN_WAITERS: usize = 6;

/// What happened, in one sentence. `run` has the defect.
pub fn sentence(detail: &Detail, run: &RunSummary) -> String {
    let words = match detail {
        Detail::Failure => return headline::ending(run).unwrap_or_default() + ".",
        Detail::PotentialDeadlock { chain, other_matches, .. } => {
            format!("{} would hang if {}", hanging_ranks(chain), conditions(chain, other_matches))
        }
        Detail::CollectiveMismatch(pair, disagreement) => mismatch(pair, disagreement),
        Detail::WindowRace { uses, owner, offsets, bytes } => {
            let memory = match offsets {
                Some([first, last]) if first == last => format!("byte {first} of rank {owner}'s window"),
                Some([first, last]) => format!("bytes {first} to {last} of rank {owner}'s window"),
                None => format!("{} of rank {owner}'s memory", counted(*bytes, "byte")),
            };
            window_race(uses, &memory)
        }
        Detail::ChangedOrigin([posted, completed]) => {
            format!(
                "the origin buffer of {} was changed before {} completed the access",
                call(posted),
                wording::stop(completed)
            )
        }
        Detail::CompletionTime(access) => format!(
            "the result depends on when {} takes effect, so the program's own loads or stores race with it",
            call(access)
        ),
        Detail::Truncation([sent, received], [bytes, room]) => {
            format!(
                "{} sends {}, but {} has room for only {}",
                call(sent),
                counted(*bytes, "byte"),
                call(received),
                text::grouped(*room)
            )
        }
        Detail::LostMessage { sent, to, tag, bytes } => {
            format!(
                "{} sends {} with tag {tag} to rank {to}, which never receives them",
                call(sent),
                counted(*bytes, "byte")
            )
        }
        Detail::ChangedBuffer([posted, completed]) => {
            format!(
                "the buffer of {} was changed or freed before {} completed it",
                call(posted),
                wording::stop(completed)
            )
        }
        Detail::GarbledMessage([sent, received]) => {
            format!(
                "what {} delivered is not what {} sent: a buffer was changed while MPI had it",
                call(received),
                call(sent)
            )
        }
        Detail::TypeMismatch([sent, received], [own, theirs]) => {
            format!("{} sends {own}, which {} receives as {theirs}", call(sent), call(received))
        }
        Detail::PendingRequest(posted) => format!("the request of {} is still active at MPI_Finalize", call(posted)),
    };
    words[..1].to_uppercase() + &words[1..] + "."
}

/// Who waits for whom in a predicted deadlock, a line each.
pub fn waits(detail: &Detail, all: bool) -> Vec<String> {
    let Detail::PotentialDeadlock { chain, other_matches, .. } = detail else { return Vec::new() };
    let shown = if all { chain.len() } else { SHOWN_WAITERS };
    let has_finished = |it: &Waiter| it.awaited.is_some_and(|rank| chain.iter().all(|other| other.at.rank != rank));
    let mut lines = Vec::from_iter(chain.iter().take(shown).map(|it| waiter(it, has_finished(it))));
    lines.extend(
        (chain.len() > shown).then(|| format!("and {} (--all shows them)", counted(chain.len() - shown, "more rank"))),
    );
    let caveat = "This assumes that the program then goes on as recorded; `racetrace confirm` tests that.";
    lines.extend((!other_matches.is_empty()).then(|| caveat.to_owned()));
    lines
}

pub fn cure(defect: &Defect) -> Option<&'static str> {
    let is_send = |it: &DefectCall| it.call == "MPI_Send" || it.call == "MPI_Isend";
    Some(match &defect.detail {
        Detail::Failure if defect.kind == DefectKind::Deadlock && defect.calls.iter().any(is_send) => {
            "A send may wait for its receive, and a large one does. Post the receive first with MPI_Irecv, or use MPI_Sendrecv."
        }
        Detail::Failure => return None,
        Detail::PotentialDeadlock { other_matches, .. } if !other_matches.is_empty() => {
            "Name the sender, or give the messages that are not for this receive another tag."
        }
        Detail::PotentialDeadlock { chain, .. } if chain.iter().any(is_unbuffered) => {
            "Post the receive first with MPI_Irecv, use MPI_Sendrecv, or send with MPI_Isend and wait only after receiving."
        }
        Detail::PotentialDeadlock { .. } => {
            "Make the collective and the calls around it in one order on all ranks, as if it were a barrier."
        }
        Detail::CollectiveMismatch(_, Disagreement::Operation | Disagreement::Order | Disagreement::Absent) => {
            "Have every member of the communicator make the same collectives in the same order, even one with nothing to add."
        }
        Detail::CollectiveMismatch(_, Disagreement::Root(_) | Disagreement::Operator(_)) => {
            "Give every member the same root and operator."
        }
        Detail::CollectiveMismatch(..) => {
            "Have each rank expect exactly as many bytes as the other sends; exchange the counts first."
        }
        Detail::Truncation(..) => {
            "Give the receive room for the longest message, or ask for its size with MPI_Probe first."
        }
        Detail::LostMessage { .. } => {
            "Receive it before MPI_Finalize, or do not send it. Check its tag and its communicator."
        }
        Detail::ChangedBuffer(_) | Detail::GarbledMessage(_) => {
            "Leave a buffer alone until its request is complete, or give each request a buffer of its own."
        }
        Detail::WindowRace { uses, .. } if uses.iter().all(|it| it.element.is_some()) => {
            "Use one datatype, at the same offsets, for all accumulates to those bytes."
        }
        Detail::WindowRace { uses, .. } if uses.iter().all(|it| !it.is_buffer) => {
            "Complete one with a fence, flush or unlock before the other may start, or use an exclusive lock or accumulates."
        }
        Detail::WindowRace { .. } | Detail::ChangedOrigin(_) => {
            "Leave a buffer alone until a fence, flush or unlock has completed its access, or give each call a buffer of its own."
        }
        Detail::CompletionTime(_) => {
            "Use its buffer, and the memory at its target, only before its epoch or after a call has completed it."
        }
        Detail::TypeMismatch(..) => "Use the same type on both sides, or MPI_BYTE for raw memory.",
        Detail::PendingRequest(_) => {
            "Complete it with MPI_Wait; cancel it first if it is a receive that nothing will match."
        }
    })
}

/// "rank 0's MPI_Bcast at a.c:7 and rank 1's ... differ in ...".
pub fn mismatch([first, second]: &[Stop; 2], disagreement: &Disagreement) -> String {
    let (own, theirs) = (call(first), call(second));
    match disagreement {
        Disagreement::Operation => format!("{own} meets {theirs}, which is another operation"),
        Disagreement::Order => format!("{own} meets {theirs}: the two ranks make these collectives in opposite orders"),
        Disagreement::Root([a, b]) => format!("{own} has root {a}, but {theirs} has root {b}"),
        Disagreement::Operator([a, b]) => {
            format!("{own} reduces with {}, but {theirs} with {}", operator(a), operator(b))
        }
        Disagreement::Size([a, b]) if first.rank == second.rank => {
            format!(
                "{own} gives the block that it passes to itself as both {} and {}",
                text::grouped(*a),
                counted(*b, "byte")
            )
        }
        Disagreement::Size([a, b]) => {
            format!("{own} is for {}, but {theirs} for {}", counted(*a, "byte"), text::grouped(*b))
        }
        Disagreement::Surplus(bytes) => {
            let (amount, than) = (counted(bytes.unsigned_abs(), "byte"), if *bytes > 0 { "more" } else { "less" });
            format!("{own} sends {amount} {than} than {theirs} expects of it")
        }
        Disagreement::Blocks => format!("the counts of {own} do not agree with those of the other members"),
        Disagreement::Absent => {
            format!("rank {} never joins {own}, and goes to {}", second.rank, wording::stop(second))
        }
    }
}

fn window_race([first, second]: &[MemoryUse; 2], memory: &str) -> String {
    let verb = |it: &MemoryUse| if it.writes { "writes" } else { "reads" };
    let manner = |it: &MemoryUse| match &it.element {
        _ if it.is_buffer => " as its buffer".to_owned(),
        Some(element) if first.element.is_some() && second.element.is_some() => format!(" as {element}"),
        _ => String::new(),
    };
    let (own, theirs) = (call(&first.at), call(&second.at));
    format!(
        "{own} {} {memory}{}, and {theirs} {} them{}, with nothing to complete one before the other",
        verb(first),
        manner(first),
        verb(second),
        manner(second)
    )
}

fn operator(name: &str) -> &str {
    if name == racetrace_trace::CollectiveArguments::OWN_OPERATOR { "an operator of the program's own" } else { name }
}

fn call(stop: &Stop) -> String {
    format!("rank {}'s {}", stop.rank, wording::stop(stop))
}

fn hanging_ranks(chain: &[Waiter]) -> String {
    text::ranks(&chain.iter().map(|it| it.at.rank).sorted().dedup().collect_vec())
}

fn is_unbuffered(waiter: &Waiter) -> bool {
    waiter.is_optional && matches!(waiter.op, WaitingOp::Send { .. })
}

fn conditions(chain: &[Waiter], other_matches: &[OtherMatch]) -> String {
    let taken = other_matches.iter().take(1).map(|OtherMatch { at, recorded, sender, .. }| {
        format!("{} took rank {sender}'s message and not rank {recorded}'s", call(at))
    });
    let waits = chain.iter().filter(|it| it.is_optional).map(|it| {
        let posted = wording::stop(it.posted.as_ref().unwrap_or(&it.at));
        match is_unbuffered(it) {
            true => format!("{posted} were not buffered"),
            false => format!("{posted} waited for all its members"),
        }
    });
    let reason = if other_matches.is_empty() && chain.iter().any(is_unbuffered) {
        ", as with a larger message"
    } else {
        ", as MPI allows"
    };
    taken.chain(waits.unique()).join(if other_matches.is_empty() { " and " } else { ", and if " }) + reason
}

fn waiter(Waiter { at, posted, op, awaited, .. }: &Waiter, has_finished: bool) -> String {
    let other = awaited.map_or("any rank".to_owned(), |rank| format!("rank {rank}"));
    let need = match op {
        WaitingOp::Send { bytes } => format!("for {other} to receive its {}", counted(*bytes, "byte")),
        WaitingOp::Receive => {
            format!("for a message from {other}{}", if has_finished { ", which has none left" } else { "" })
        }
        WaitingOp::Collective { bytes: 0 } => format!("for {other} to join"),
        WaitingOp::Collective { bytes } => format!("for {other} to join ({})", counted(*bytes, "byte")),
    };
    let posted = posted.as_ref().map(|it| format!(", posted by {}", wording::stop(it))).unwrap_or_default();
    format!("rank {} waits in {} {need}{posted}", at.rank, wording::stop(at))
}
