//! Holds the members' parts in each collective against each other. `docs/errors.md` gives the rules.

use super::type_signatures::Signatures;
use crate::EventId;
use crate::matching::{CommGroup, Job, Operands, Process};
use bincode::{Decode, Encode};
use itertools::Itertools;
use racetrace_trace::{BlockSizes, Call, Collective, CollectiveKind, Form, Operation, Outcome, Party, Rank};
use rustc_hash::FxHashSet;

/// How far a member's later collectives are searched for the one that it skipped.
const SEARCHED_CALLS: usize = 8;

pub type CallPair = [(Rank, EventId); 2];

#[derive(Default)]
pub struct CollectiveChecks {
    /// The first of each series. What follows it there means nothing.
    pub mismatches: Vec<Mismatch>,
    /// A call that sends and one that receives, with their types.
    pub type_conflicts: Vec<(CallPair, [String; 2])>,
}

pub struct Mismatch {
    pub series: u32,
    pub ordinal: u32,
    /// Two calls that disagree.
    pub pair: CallPair,
    /// Those of all members.
    pub calls: Vec<(Rank, EventId)>,
    pub disagreement: Disagreement,
}

/// Pairs of values are in the order of the two calls.
#[derive(Clone, Debug, PartialEq, Encode, Decode, serde::Serialize, serde::Deserialize)]
pub enum Disagreement {
    Operation,
    /// Each makes the other's call later.
    Order,
    Root([Rank; 2]),
    Operator([String; 2]),
    Size([u64; 2]),
    /// The first sends the second this many bytes more than that expects.
    Surplus(i64),
    /// In several blocks, which the traces do not tell.
    Blocks,
    /// The second call is `MPI_Finalize`.
    Absent,
}

/// One member's calls in a series: each with the call that holds its arguments, as a position in the trace's.
struct Member<'a> {
    process: &'a Process,
    calls: Vec<(EventId, u32)>,
}

#[derive(Clone, Copy)]
struct Part<'a> {
    process: &'a Process,
    event: EventId,
    call: &'a Call,
    collective: &'a Collective,
    group_rank: u32,
}

type Found<'a> = Option<([Part<'a>; 2], Disagreement)>;

impl CollectiveChecks {
    pub fn of(job: &Job) -> Self {
        let (mut checks, signatures) = (Self::default(), Signatures::of(job));
        let mut conflicting = FxHashSet::default();
        for ((group, members), series) in job.all_series().zip(0..) {
            let own = |(process, parts): (&'_ Process, &[crate::PartId])| {
                Vec::from_iter(parts.iter().map(|&part| (process[part].span.post, process[part].span.call)))
            };
            let mut members = Vec::from_iter(members.into_iter().map(|it| Member { process: it.0, calls: own(it) }));
            let first = first_mismatch(group, &members, |parts| {
                for (pair, names) in type_conflicts(parts, &signatures) {
                    if conflicting.insert(pair.map(|it| (it.process.rank(), it.call.site))) {
                        checks.type_conflicts.push((pair.map(Part::place), names.map(str::to_owned)));
                    }
                }
            });
            // A call that returned an error may have taken part. It is a mismatch only if it is one either way.
            let first = match first {
                Some(_) if add_refused_calls(&mut members) => first_mismatch(group, &members, |_| {}),
                first => first,
            };
            checks.mismatches.extend(first.map(|it| Mismatch { series, ..it }));
        }
        checks.mismatches.sort_by_key(|it| job[it.pair[0].0][it.pair[0].1].entry);
        checks
    }
}

impl<'a> Member<'a> {
    fn part(&self, ordinal: usize, group_rank: u32) -> Option<Part<'a>> {
        let (event, call) =
            self.calls.get(ordinal).map(|&(event, it)| (event, &self.process.trace.calls[it as usize]))?;
        let collective = Operands::of(&call.operation).collective?;
        Some(Part { process: self.process, event, call, collective, group_rank })
    }

    fn finalize(&self) -> Option<EventId> {
        self.process.events().next_back().filter(|&last| *self.process.operation(last) == Operation::Finalize)
    }
}

impl<'a> Part<'a> {
    fn place(self) -> (Rank, EventId) {
        (self.process.rank(), self.event)
    }

    fn is_same_operation(self, other: Self) -> bool {
        let name = |it: Self| &it.process.trace.sites[it.call.site.index()].function;
        let stack = |it: Self| it.process.stacks[it.call.site.index()];
        let is_blocking = |it: Self| matches!(it.call.operation, Operation::Collective { form: Form::Blocking, .. });
        // Some constructors differ only in their hints.
        let is_constructor = || self.collective.kind.is_constructor() && is_blocking(self) == is_blocking(other);
        (self.collective.kind == other.collective.kind || self.collective.kind.is_on_window())
            && (stack(self) == stack(other) || name(self) == name(other) || is_constructor())
    }

    fn operator(self) -> Option<&'a str> {
        Some(&self.process.trace.names[self.call.data.collective.as_ref()?.operator?.index()])
    }

    fn blocks(self, peers: Party) -> Option<BlockSizes> {
        let arguments = self.call.data.collective.as_ref()?;
        match peers {
            Party::Receiver => arguments.sent,
            Party::Sender => arguments.expected,
        }
    }
}

/// `agreed` hears of each collective before the mismatch.
fn first_mismatch<'a>(
    group: &CommGroup,
    members: &[Member<'a>],
    mut agreed: impl FnMut(&[Part<'a>]),
) -> Option<Mismatch> {
    let mut parts = Vec::new();
    let finalized = members.iter().filter_map(|it| Some((it.calls.len(), it.process.rank(), it.finalize()?))).min();
    for ordinal in 0.. {
        parts.clear();
        parts.extend(members.iter().zip(0..).filter_map(|(member, group_rank)| member.part(ordinal, group_rank)));
        let first = *parts.first()?;
        let is_later = |own: Part<'_>, theirs: Part<'a>| {
            let member = &members[own.group_rank as usize];
            (1..=SEARCHED_CALLS)
                .filter_map(|ahead| member.part(ordinal + ahead, 0))
                .any(|it| it.is_same_operation(theirs))
        };
        let found = match disagreement(group, &parts) {
            Some(([a, b], Disagreement::Operation)) if is_later(a, b) && is_later(b, a) => {
                Some(([a.place(), b.place()], Disagreement::Order))
            }
            Some((pair, disagreement)) => Some((pair.map(Part::place), disagreement)),
            None => {
                finalized.filter(|it| it.0 == ordinal).map(|it| ([first.place(), (it.1, it.2)], Disagreement::Absent))
            }
        };
        if let Some((pair, disagreement)) = found {
            let absent = members.iter().filter(|it| it.calls.len() == ordinal && disagreement == Disagreement::Absent);
            let absent = absent.filter_map(|it| Some((it.process.rank(), it.finalize()?)));
            let calls = parts.iter().map(|it| it.place()).chain(absent).collect();
            return Some(Mismatch { series: 0, ordinal: ordinal as u32, pair, calls, disagreement });
        }
        agreed(&parts);
    }
    None
}

/// Tells whether there were any.
fn add_refused_calls(members: &mut [Member<'_>]) -> bool {
    let Some(first) = members.iter().find_map(|member| member.part(0, 0)) else { return false };
    let mut any = false;
    for Member { process, calls } in members.iter_mut().filter(|it| it.process.trace.outcomes.contains(&Outcome::Error))
    {
        let is_refused = |&event: &EventId| {
            process.outcome(event) == Some(&Outcome::Error)
                && Operands::of(process.operation(event)).collective.is_some_and(|it| it.comm == first.collective.comm)
        };
        let before = calls.len();
        calls.extend(process.events().filter(is_refused).map(|event| (event, process[event].call)));
        calls.sort_unstable();
        any |= calls.len() > before;
    }
    any
}

fn disagreement<'a>(group: &CommGroup, parts: &[Part<'a>]) -> Found<'a> {
    if let Some(&other) = parts.iter().find(|other| !parts[0].is_same_operation(**other)) {
        return Some(([parts[0], other], Disagreement::Operation));
    }
    let operators = |names: [&str; 2]| Disagreement::Operator(names.map(str::to_owned));
    first_unequal(parts, |it| it.collective.root, Disagreement::Root)
        .or_else(|| first_unequal(parts, Part::operator, operators))
        .or_else(|| match (group.is_inter(), parts[0].collective.kind) {
            (false, _) => unequal_sizes(parts, parts.len() == group.members.len()),
            // The rest of the root's group takes no part.
            (true, CollectiveKind::Broadcast) => {
                first_unequal(parts, |it| it.collective.root.map(|_| it.collective.bytes), Disagreement::Size)
            }
            (true, CollectiveKind::Allreduce) => unequal_sizes(parts, false),
            (true, _) => None,
        })
}

fn first_unequal<'a, T: PartialEq + Copy>(
    parts: &[Part<'a>],
    value: impl Fn(Part<'a>) -> Option<T>,
    disagreement: impl FnOnce([T; 2]) -> Disagreement,
) -> Found<'a> {
    let mut values = parts.iter().filter_map(|&part| Some((part, value(part)?)));
    let first = values.next()?;
    values.find(|other| other.1 != first.1).map(|other| ([first.0, other.0], disagreement([first.1, other.1])))
}

fn unequal_sizes<'a>(parts: &[Part<'a>], is_whole: bool) -> Found<'a> {
    use CollectiveKind::*;
    let totals = || first_unequal(parts, |it| Some(it.collective.bytes), Disagreement::Size);
    match parts[0].collective.kind {
        Broadcast | Reduce | Allreduce | Scan | Exscan => totals(),
        ReduceScatter => {
            totals().or_else(|| first_unequal(parts, |it| it.blocks(Party::Sender), |_| Disagreement::Blocks))
        }
        Gather | Allgather => unequal_blocks(parts, Party::Sender, is_whole),
        Scatter => unequal_blocks(parts, Party::Receiver, is_whole),
        Alltoall => unequal_exchange(parts, is_whole),
        Barrier | NeighborAllgather | NeighborAlltoall | SplitCommunicator | CreateCommunicator => None,
        CreateWindow | FreeWindow | Fence | OpeningFence => None,
    }
}

/// Holds the sizes that some members give for all `peers` against those that the peers give themselves.
fn unequal_blocks<'a>(parts: &[Part<'a>], peers: Party, is_whole: bool) -> Found<'a> {
    let holders = parts.iter().filter_map(|&part| Some((part, part.blocks(peers)?)));
    holders.dedup_by(|a, b| a.1 == b.1).find_map(|(holder, sizes)| {
        let against = |peer: Part<'a>, size| ([holder, peer], Disagreement::Size([size, peer.collective.bytes]));
        match (sizes, BlockSizes::varied(parts.iter().map(|it| it.collective.bytes), peers)) {
            (BlockSizes::Each(size), _) => {
                parts.iter().find(|it| it.collective.bytes != size).map(|&it| against(it, size))
            }
            (
                BlockSizes::Varied { total, weighted },
                own @ BlockSizes::Varied { total: sum, weighted: weighted_sum },
            ) => {
                let (surplus, residue) = (total.wrapping_sub(sum), weighted.wrapping_sub(weighted_sum));
                let peer = parts.iter().find(|it| peers.weight(it.group_rank).wrapping_mul(surplus) == residue);
                let found = peer.map(|&peer| against(peer, peer.collective.bytes.wrapping_add(surplus)));
                (is_whole && own != sizes).then(|| found.unwrap_or(([holder; 2], Disagreement::Blocks)))
            }
            (BlockSizes::Varied { .. }, BlockSizes::Each(_)) => None,
        }
    })
}

/// Each block of an all-to-all counts once for its sender and once against its receiver, with both their weights.
fn unequal_exchange<'a>(parts: &[Part<'a>], is_whole: bool) -> Found<'a> {
    let (mut surplus, mut residue) = (0_u64, 0_u64);
    for &part in parts {
        match [part.blocks(Party::Receiver)?, part.blocks(Party::Sender)?, parts[0].blocks(Party::Receiver)?] {
            [BlockSizes::Each(sent), BlockSizes::Each(expected), BlockSizes::Each(first)] => {
                if let Some(size) = [sent, expected].into_iter().find(|&size| size != first) {
                    return Some(([parts[0], part], Disagreement::Size([first, size])));
                }
            }
            [
                BlockSizes::Varied { total: sent, weighted: to },
                BlockSizes::Varied { total: expected, weighted: from },
                _,
            ] => {
                surplus = surplus.wrapping_add(sent).wrapping_sub(expected);
                residue = residue.wrapping_add(to.wrapping_mul(Party::Sender.weight(part.group_rank)));
                residue = residue.wrapping_sub(from.wrapping_mul(Party::Receiver.weight(part.group_rank)));
            }
            _ => return None,
        }
    }
    (is_whole && residue != 0).then_some(())?;
    let explains = |(from, to): &(&Part<'_>, &Part<'_>)| {
        let weight = Party::Sender.weight(from.group_rank).wrapping_mul(Party::Receiver.weight(to.group_rank));
        weight.wrapping_mul(surplus) == residue
    };
    let pair = parts.iter().cartesian_product(parts).find(explains);
    let unknown = ([parts[0], parts[parts.len() - 1]], Disagreement::Blocks);
    Some(pair.map_or(unknown, |(&from, &to)| ([from, to], Disagreement::Surplus(surplus as i64))))
}

/// Each member is held against the first that sends and the first that receives.
fn type_conflicts<'a>(parts: &[Part<'a>], signatures: &Signatures) -> Vec<([Part<'a>; 2], [&'a str; 2])> {
    let sender = parts.iter().find(|it| it.call.data.sent_type.is_some());
    let receiver = parts.iter().find(|it| it.call.data.received_type.is_some());
    let Some((&sender, &receiver)) = sender.zip(receiver) else { return Vec::new() };
    let conflict = |pair @ [from, to]: [Part<'a>; 2]| {
        let sides = [(from.process, from.call.data.sent_type), (to.process, to.call.data.received_type)];
        Some((pair, signatures.conflict(sides, from.collective.bytes.min(to.collective.bytes))?))
    };
    parts.iter().flat_map(|&part| [[sender, part], [part, receiver]]).filter_map(conflict).collect()
}
