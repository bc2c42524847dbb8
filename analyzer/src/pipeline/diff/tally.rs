//! Counts the calls, bytes, partners and time of one run at one call site.

use crate::ids::FxIndexMap;
use crate::matching::{Op, Process, Run};
use crate::symbols::Stack;
use crate::{EventId, StackId};
use racetrace_trace::{AccessKind, CollectiveKind, CommId, Nanos, Operation, Quorum, Rank, Sender, Tag};
use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;
use std::sync::Arc;

/// Whom a call names. Which sender a wildcard took is a matter of timing, and is left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Partner {
    To(Rank),
    From(Rank),
    FromAny,
    Root(Rank),
    /// The members of a collective's communicator.
    Group {
        size: usize,
        lowest: Rank,
        digest: u64,
    },
}

/// A calling rank and one of its partners.
pub type Link = (Rank, Partner);

/// All ranks of one run at one site.
#[derive(Clone, Default)]
pub(super) struct Tally {
    pub calls: u64,
    pub bytes: u64,
    pub inside: Nanos,
    /// Outside MPI, since the call before.
    pub before: Nanos,
    /// The calls and bytes of each rank.
    pub shares: Arc<BTreeMap<Rank, [u64; 2]>>,
    pub links: Arc<BTreeSet<Link>>,
}

/// One rank at one call stack.
#[derive(Default)]
pub(super) struct Seen {
    pub calls: u64,
    pub bytes: u64,
    inside: u64,
    before: u64,
    partners: FxHashSet<Partner>,
    pub neighbours: [String; 2],
    pub route: Option<(CommId, Option<Tag>)>,
    pub is_timed: bool,
    pub is_global: bool,
}

impl Tally {
    pub fn add(&mut self, rank: Rank, seen: &Seen) {
        self.calls = self.calls.saturating_add(seen.calls);
        self.bytes = self.bytes.saturating_add(seen.bytes);
        self.inside.0 = self.inside.0.saturating_add(seen.inside);
        self.before.0 = self.before.0.saturating_add(seen.before);
        let share = Arc::make_mut(&mut self.shares).entry(rank).or_default();
        *share = [share[0].saturating_add(seen.calls), share[1].saturating_add(seen.bytes)];
        Arc::make_mut(&mut self.links).extend(seen.partners.iter().map(|&partner| (rank, partner)));
    }

    /// Most runs repeat the first, and then need no memory of their own.
    pub fn share_equal_parts(&mut self, other: &Self) {
        if self.shares == other.shares {
            self.shares = other.shares.clone();
        }
        if self.links == other.links {
            self.links = other.links.clone();
        }
    }

    pub fn has_calls_of(&self, other: &Self) -> bool {
        self.shares == other.shares && self.links == other.links
    }
}

/// What each process of a run did at each call stack, in the order of their first calls.
#[derive(Default)]
pub(super) struct RunCalls(Vec<(Rank, FxIndexMap<Stack, Seen>)>);

impl RunCalls {
    /// Takes the whole run, or its next segment.
    pub fn add(&mut self, run: &Run) {
        let processes = Vec::from_iter(run.processes());
        self.0.extend(processes.iter().skip(self.0.len()).map(|it| (it.rank(), FxIndexMap::default())));
        self.0.par_iter_mut().zip(processes).for_each(|((_, known), process)| {
            let unfollowed = known.values_mut().map(|seen| &mut seen.neighbours[1]).find(|next| next.is_empty());
            if let Some((next, first)) = unfollowed.zip(process.own_events().next()) {
                process.function(first).clone_into(next);
            }
            for (stack, seen) in by_stack(process) {
                match known.get_mut(run.stack(stack)) {
                    Some(known) => known.absorb(seen),
                    None => _ = known.insert(run.stack(stack).clone(), seen),
                }
            }
        });
    }

    pub fn iter(&self) -> impl Iterator<Item = (Rank, &Stack, &Seen)> {
        self.0.iter().flat_map(|(rank, stacks)| stacks.iter().map(|(stack, seen)| (*rank, stack, seen)))
    }
}

/// In the order of their first calls.
fn by_stack(process: &Process) -> FxIndexMap<StackId, Seen> {
    let (mut all, groups) = (FxIndexMap::<StackId, Seen>::default(), groups(process));
    let mut last_exit = process.trace.events[..process.trace.prelude.events].last().map(|event| event.exit);
    for event in process.own_events() {
        let seen = all.entry(process.stack(event)).or_insert_with(|| Seen::first(process, event));
        let (times, repeats) = (process[event], process.trace.repeats_after(event.index() as u32));
        seen.calls = seen.calls.saturating_add(1).saturating_add(repeats.map_or(0, |it| it.count));
        if !matches!(process.operation(event), Operation::Init | Operation::Finalize) {
            let inside = times.exit.since(times.entry).0.saturating_add(repeats.map_or(0, |it| it.inside.0));
            seen.inside = seen.inside.saturating_add(inside);
        }
        if times.thread.0 == 0 {
            seen.before = seen.before.saturating_add(last_exit.map_or(0, |exit| times.entry.since(exit).0));
            last_exit = Some(repeats.map_or(times.exit, |it| it.end));
        }
        process.posted(event).for_each(|op| seen.add(process, op, &groups));
    }
    all
}

fn groups(process: &Process) -> FxHashMap<CommId, Partner> {
    let world = Partner::Group { size: process.trace.header.world_size as usize, lowest: Rank(0), digest: 0 };
    let others = process.trace.communicators.iter().map(|comm| {
        let members = || comm.local.iter().chain(comm.remote.iter());
        let size = comm.local.len() + comm.remote.len();
        let group = || Partner::Group {
            size,
            lowest: members().min().unwrap_or_default(),
            digest: FxBuildHasher.hash_one((&comm.local, &comm.remote)),
        };
        (comm.id, if size == process.trace.header.world_size as usize { world } else { group() })
    });
    others.chain([(CommId::WORLD, world)]).collect()
}

impl Seen {
    fn first(process: &Process, event: EventId) -> Self {
        let function = |index: Option<usize>| {
            index.filter(|&index| index < process.events().len()).map_or("", |it| process.function(EventId::new(it)))
        };
        let operation = process.operation(event);
        // The first event of a segment has the site of the call before it.
        let before = event.index().checked_sub(1).map(|it| if it < process.trace.prelude.events { 0 } else { it });
        Self {
            neighbours: [before, Some(event.index() + 1)].map(|it| function(it).to_owned()),
            is_timed: operation.is_poll() || matches!(operation, Operation::Complete { quorum: Quorum::Some, .. }),
            is_global: matches!(operation, Operation::Collective { .. }),
            ..Self::default()
        }
    }

    fn absorb(&mut self, later: Self) {
        (self.calls, self.bytes) = (self.calls.saturating_add(later.calls), self.bytes.saturating_add(later.bytes));
        (self.inside, self.before) =
            (self.inside.saturating_add(later.inside), self.before.saturating_add(later.before));
        self.partners.extend(later.partners);
        (self.route, self.is_global) = (self.route.or(later.route), self.is_global && later.is_global);
    }

    fn add(&mut self, process: &Process, op: Op, groups: &FxHashMap<CommId, Partner>) {
        let bytes = match op {
            Op::Send(id) => {
                let send = process.outgoing(id);
                self.route.get_or_insert((send.comm, Some(send.tag)));
                self.partners.extend(send.to.map(Partner::To));
                send.bytes
            }
            Op::Receive(id) => {
                let pattern = process.pattern(id);
                self.route.get_or_insert((pattern.comm, pattern.tag));
                self.partners.extend(match pattern.from {
                    Sender::Rank(rank) => Some(Partner::From(rank)),
                    Sender::Any => Some(Partner::FromAny),
                    Sender::Nobody => None,
                });
                let also_sends = matches!(process.operation(process[id].span.origin), Operation::SendReceive { .. });
                if process[id].takes() && !also_sends { process[id].bytes } else { 0 }
            }
            Op::Part(id) => {
                let collective = process.collective(id);
                let group = groups.get(&collective.comm).copied();
                self.route.get_or_insert((collective.comm, None));
                self.is_global &= group.as_ref() == groups.get(&CommId::WORLD);
                self.partners.extend(group.into_iter().chain(collective.root.map(Partner::Root)));
                if matches!(collective.kind, CollectiveKind::NeighborAllgather | CollectiveKind::NeighborAlltoall) {
                    self.partners.extend(collective.hears_only.iter().flat_map(|it| it.iter()).map(Partner::From));
                }
                collective.bytes
            }
            Op::Io(_) => process.io(process.span(op)).bytes,
            Op::Access(id) => process.one_sided(id).map_or(0, |access| {
                let partner = if access.kind == AccessKind::Get { Partner::From } else { Partner::To };
                self.route.get_or_insert((access.window, None));
                self.partners.extend(access.target.map(partner));
                access.remote.bytes
            }),
            Op::Epoch(_) => 0,
        };
        self.bytes = self.bytes.saturating_add(bytes);
    }
}
