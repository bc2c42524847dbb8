//! Changes of calls and of times, in words.

use crate::view::places;
use crate::view::text::{self, counted, grouped};
use itertools::Itertools;
use racetrace_analyzer::pipeline::diff::{Change, ChangeKind, Link, Measure, Partner, Scope, TimeChange};
use racetrace_analyzer::timing::Spread;

const MOST_CALLERS: usize = 2;
const MOST_LINKS: usize = 3;

/// "MPI_Send at halo.c:7 in swap".
pub fn site(change: &Change) -> String {
    format!("{} at {}", change.call, places::place(&change.place))
}

/// What changed, by how much, and on which ranks.
pub fn account(change: &Change) -> String {
    let [calls, bytes] = [change.calls, change.bytes].map(|sides| sides.map(amount));
    let whose = match change.scope {
        Scope::AllRanks => format!("on {}", text::ranks(&change.ranks)),
        Scope::Rank(rank) => format!("on rank {rank}, with the same sum over all ranks"),
        Scope::EachRank => "on each rank".to_owned(),
    };
    match change.kind {
        ChangeKind::Added | ChangeKind::Removed => {
            let side = usize::from(change.kind == ChangeKind::Added);
            let bytes = (change.bytes[side].max > 0.0).then(|| format!(" with {} bytes", bytes[side]));
            let plural = if change.calls[side].max == 1.0 { "" } else { "s" };
            format!("{} call{plural}{}, {whose}", calls[side], bytes.unwrap_or_default())
        }
        ChangeKind::Count => format!("{} -> {} calls{}; changed {whose}", calls[0], calls[1], growth(change.calls)),
        ChangeKind::Bytes => {
            let [before, after] = [0, 1].map(|side| change.bytes[side].median / change.calls[side].median.max(1.0));
            let size = |bytes: f64| {
                if bytes.fract() == 0.0 || bytes >= 1000.0 {
                    grouped(bytes.round() as u64)
                } else {
                    text::figure(bytes)
                }
            };
            let each = format!("{} -> {} per call", size(before), size(after));
            format!("{} -> {} bytes{}, {each}; changed {whose}", bytes[0], bytes[1], growth(change.bytes))
        }
        ChangeKind::Partners => {
            let sides = ["only in A", "only in B"].into_iter().zip(&change.links).filter(|(_, all)| !all.is_empty());
            sides.map(|(side, all)| format!("{side}: {}", links(all))).join("; ")
        }
    }
}

/// Where it was before, which other places count with it, and its callers. `None` if there is nothing to say.
pub fn whereabouts(change: &Change) -> Option<String> {
    let [before, after] = &change.places;
    let name = |places: &[_]| match places {
        [first, _, ..] => format!("{first} and {}", counted(places.len() - 1, "more place")),
        _ => places.iter().join(""),
    };
    let moved = (!before.is_empty() && !after.is_empty() && name(before) != name(after)).then(|| match after.len() {
        1 => format!("in A at {}", name(before)),
        _ => format!("in A at {}, in B at {}", name(before), name(after)),
    });
    let callers = change.callers.iter().take(MOST_CALLERS).join(", ");
    let more = if change.callers.len() > MOST_CALLERS { ", ..." } else { "" };
    let verb = if change.has_lost_callers { "no longer called" } else { "called" };
    let callers = (!callers.is_empty()).then(|| format!("{verb} from {callers}{more}"));
    Some(moved.into_iter().chain(callers).join("; ")).filter(|words| !words.is_empty())
}

/// "rank 0 to 1".
fn link((rank, partner): &Link) -> String {
    match partner {
        Partner::To(peer) => format!("rank {rank} to {peer}"),
        Partner::From(peer) => format!("rank {rank} from {peer}"),
        Partner::FromAny => format!("rank {rank} from any"),
        Partner::Root(root) => format!("rank {rank} with root {root}"),
        Partner::Group { size, lowest, .. } => format!("rank {rank} in a group of {size} that starts at {lowest}"),
    }
}

fn links(all: &[Link]) -> String {
    let more = all.len().checked_sub(MOST_LINKS).filter(|&more| more > 0);
    let more = more.map(|more| format!(" and {} more", grouped(more as u64))).unwrap_or_default();
    all.iter().take(MOST_LINKS).map(link).join(", ") + &more
}

/// "1,200", or "1,200..1,310" if the runs disagree.
fn amount(Spread { min, max, .. }: Spread) -> String {
    [min, max].map(|value| grouped(value as u64)).into_iter().dedup().join("..")
}

/// " (+12%)". Empty if there was nothing before.
fn growth([before, after]: [Spread; 2]) -> String {
    let share = after.median / before.median - 1.0;
    let size = if share.abs() < 0.0005 { "<0.1%".to_owned() } else { text::percent(share.abs()) };
    match share.is_finite() && share != 0.0 {
        true => format!(" ({}{size})", if share < 0.0 { "-" } else { "+" }),
        false => String::new(),
    }
}

/// The first row is the heading.
pub fn time_table(times: &[TimeChange]) -> Vec<Vec<String>> {
    let row = |time: &TimeChange| {
        let name = match &time.measure {
            Measure::Elapsed => "elapsed".to_owned(),
            Measure::Compute => "compute, per rank".to_owned(),
            Measure::Mpi => "in MPI, per rank".to_owned(),
            Measure::Inside(call, place) => format!("in {call} at {place}"),
            Measure::Before(call, place) => format!("compute before {call} at {place}"),
        };
        let figure = |Spread { min, median, max }| {
            format!("{} ({} to {})", text::duration(median), text::duration(min), text::duration(max))
        };
        let sign = if time.growth() < 0.0 { "-" } else { "+" };
        let change = format!("{sign}{}{}", text::duration(time.growth().abs()), growth(time.seconds));
        vec![name, figure(time.seconds[0]), figure(time.seconds[1]), change]
    };
    [["time", "A", "B", "change"].map(String::from).to_vec()].into_iter().chain(times.iter().map(row)).collect()
}
