//! Each use that an operation makes of some rank's memory, and what keeps two such uses apart.

use super::clock::JobClock;
use super::epochs::Epochs;
use crate::matching::series::Series;
use crate::matching::{EpochKind, Op, Process, RankCall};
use crate::{AccessId, EpochId, EventId};
use racetrace_trace::{AccessKind, Atomic, CommId, Note, Rank, Region, Update, Window};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// How many of a rank's latest locks are looked at for one that it holds throughout a call.
const NESTED_LOCKS: usize = 4;

#[derive(Clone, Copy, Debug)]
pub struct Touch {
    /// The rank that made the call, and the one whose memory it is.
    pub rank: Rank,
    pub owner: Rank,
    pub op: Op,
    pub side: Side,
    pub mode: Mode,
    /// With an address for its start.
    pub region: Region,
    /// Locks that its rank holds throughout.
    pub locks: [Option<EpochId>; 2],
    /// The owner's call that opens the memory to it, if it is an access: a post, a fence, or the making of the window.
    pub exposure: Option<EventId>,
    /// The call that completes it.
    pub end: Option<RankCall>,
    /// Sorts the uses of one byte in the order in which they took effect.
    pub turn: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Side {
    Target,
    /// A buffer of an access, or of a send, receive or collective.
    Buffer,
    /// The loads and stores that a rank is taken to make while it locks its own window and makes no access.
    OwnWindow,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Read,
    Write,
    /// One that left the value as it was, and one that may not have.
    AtomicRead,
    AtomicUpdate,
}

/// What lets two touches of the same bytes come in either order.
#[derive(Clone, Copy)]
pub enum Guard {
    Locks([EpochId; 2]),
    Atomicity,
}

pub struct TouchFinder<'a> {
    pub processes: &'a [Process],
    pub series: &'a [Series],
    pub epochs: &'a Epochs,
    pub clock: &'a JobClock,
    /// By window and rank, with the call that made it.
    pub windows: &'a FxHashMap<(CommId, Rank), (Window, EventId)>,
}

impl Touch {
    pub fn post(&self, processes: &[Process]) -> EventId {
        processes[self.rank.index()].span(self.op).post
    }

    pub fn access(&self) -> Option<AccessId> {
        if let Op::Access(access) = self.op { Some(access) } else { None }
    }

    pub fn is_read(&self) -> bool {
        matches!(self.mode, Mode::Read | Mode::AtomicRead)
    }

    pub fn atomic(&self, processes: &[Process]) -> Option<Atomic> {
        let access = processes[self.rank.index()].one_sided(self.access().filter(|_| self.side == Side::Target)?)?;
        if let AccessKind::Atomic(atomic) = access.kind { Some(atomic) } else { None }
    }

    pub fn ranges<'a>(&self, processes: &'a [Process]) -> impl Iterator<Item = Range<u64>> + use<'a> {
        let Region { start, bytes, layout } = self.region;
        let blocks = layout.map(|id| processes[self.rank.index()].trace.layouts[id.index()].blocks());
        blocks.into_iter().flatten().chain(layout.is_none().then_some((0, bytes))).map(move |(offset, bytes)| {
            let start = (start as u64).wrapping_add(offset);
            start..start.saturating_add(bytes)
        })
    }

    /// `starts` are those of the two blocks that overlap.
    pub fn guard(&self, other: &Self, starts: [u64; 2], processes: &[Process]) -> Option<Guard> {
        let lock = |touch: &Self, id: EpochId| match processes[touch.rank.index()][id] {
            crate::matching::Epoch { window, kind: EpochKind::Lock { target, is_exclusive }, .. } => {
                Some((window, target, is_exclusive))
            }
            _ => None,
        };
        let excludes = |&[own, theirs]: &[EpochId; 2]| {
            lock(self, own)
                .zip(lock(other, theirs))
                .is_some_and(|(a, b)| a.0 == b.0 && (a.2 || b.2) && a.1.zip(b.1).is_none_or(|(a, b)| a == b))
        };
        let mut pairs =
            self.locks.iter().flatten().flat_map(|&own| other.locks.iter().flatten().map(move |&it| [own, it]));
        let locks = pairs.find(excludes).filter(|_| self.rank != other.rank).map(Guard::Locks);
        locks.or_else(|| {
            let (a, b) = self.atomic(processes).zip(other.atomic(processes))?;
            let is_aligned = starts[0].abs_diff(starts[1]).is_multiple_of(a.element_bytes.into());
            (is_aligned && (a.element_bytes, a.is_float) == (b.element_bytes, b.is_float)).then_some(Guard::Atomicity)
        })
    }

    /// Whether both are updates that fetch nothing, and that give the same in either order.
    pub fn commutes_with(&self, other: &Self, processes: &[Process]) -> bool {
        let Some((a, b)) = self.atomic(processes).zip(other.atomic(processes)) else { return false };
        let name = |touch: &Self, id: racetrace_trace::NameId| &processes[touch.rank.index()].trace.names[id.index()];
        let is_exact = match (a.update, b.update) {
            (Update::Exact(own), Update::Exact(theirs)) => name(self, own) == name(other, theirs),
            (own, theirs) if own != theirs => false,
            (Update::Sum | Update::Product, _) => !a.is_float,
            (Update::Replace, _) => a.operand.is_some() && a.operand == b.operand,
            (Update::And | Update::Or | Update::Xor, _) => true,
            (Update::Nothing | Update::ReplaceIf(_) | Update::Exact(_), _) => false,
        };
        let is_aligned = self.region.start.abs_diff(other.region.start).is_multiple_of(a.element_bytes.into());
        is_exact
            && is_aligned
            && !a.fetches
            && !b.fetches
            && (a.element_bytes, a.is_float) == (b.element_bytes, b.is_float)
    }
}

impl TouchFinder<'_> {
    pub fn of_rank(&self, process: &Process) -> Vec<Touch> {
        let own = process.rank();
        let is_guard = |&id: &EpochId| {
            matches!(process[id].kind, EpochKind::Lock { target, is_exclusive } if is_exclusive || target.is_none_or(|it| it == own))
                && self.epochs.exclusive.contains(&process[id].window)
        };
        let guards = Vec::from_iter((0..process.epochs.len()).map(EpochId::new).filter(is_guard));
        let local = |op: Op, mode, region, end: Option<EventId>| {
            let post = process.span(op).post;
            let earlier = &guards[..guards.partition_point(|&id| process[id].span.post <= post)];
            let lasts =
                |&&id: &&EpochId| process[id].closed_by.unwrap_or(EventId::LAST) >= end.unwrap_or(EventId::LAST);
            let mut held = earlier.iter().rev().take(NESTED_LOCKS).filter(lasts).copied();
            let (locks, turn, end) =
                ([held.next(), held.next()], self.clock.exit(process, post), end.map(|it| (own, it)));
            Touch { rank: own, owner: own, op, side: Side::Buffer, mode, region, locks, exposure: None, end, turn }
        };
        let mut touches = Vec::with_capacity(2 * process.accesses.len());
        for (id, access) in process.access_ids().filter_map(|id| Some((id, process.one_sided(id)?))) {
            let (op, state) = (Op::Access(id), &process[id]);
            let buffers = [(Mode::Read, access.origin), (Mode::Write, access.result)].into_iter();
            touches.extend(
                buffers.filter(|it| it.1.bytes > 0).map(|(mode, region)| local(op, mode, region, state.local_end)),
            );
            // Its answer shows that it has been made.
            let end = if access.result.bytes > 0 { state.local_end } else { state.remote_end };
            touches.extend(
                self.at_target(process, id, local(op, Mode::Write, access.remote, end))
                    .filter(|it| it.region.bytes > 0),
            );
        }
        for &(call, ref note) in &process.trace.notes {
            let &Note::Buffer { mut region, is_received } = note else { continue };
            let is_own = |op: &Op| match op {
                Op::Send(_) => !is_received,
                Op::Receive(_) => is_received,
                Op::Part(_) => true,
                Op::Io(_) | Op::Access(_) | Op::Epoch(_) => false,
            };
            let Some(op) = process.posted(EventId::new(call as usize)).find(is_own) else { continue };
            if let Op::Receive(receive) = op {
                region.bytes = region.bytes.min(process[receive].bytes);
            }
            let mode = if is_received { Mode::Write } else { Mode::Read };
            let Some(end) = process.span(op).end.filter(|_| region.bytes > 0) else { continue };
            let turn = if is_received {
                self.clock.exit(process, end)
            } else {
                self.clock.entry(process, process.span(op).post)
            };
            touches.push(Touch { turn, ..local(op, mode, region, Some(end)) });
        }
        for &id in guards.iter().filter(|&&id| !process[id].has_accesses) {
            let EpochKind::Lock { target: Some(target), is_exclusive } = process[id].kind else { continue };
            let Some((window, _)) =
                self.windows.get(&(process[id].window, own)).filter(|it| target == own && it.0.bytes > 0)
            else {
                continue;
            };
            let region = Region { start: window.base as i64, bytes: window.bytes, layout: None };
            let touch =
                local(Op::Epoch(id), if is_exclusive { Mode::Write } else { Mode::Read }, region, process[id].span.end);
            touches.push(Touch { side: Side::OwnWindow, locks: [Some(id), None], ..touch });
        }
        touches
    }

    /// Moves a touch with the access's remote region to where that is.
    fn at_target(&self, process: &Process, id: AccessId, touch: Touch) -> Option<Touch> {
        let (access, state) = (process.one_sided(id)?, &process[id]);
        let owner = self.processes.get(access.target?.index())?;
        let &(window, made) = self.windows.get(&(access.window, owner.rank()))?;
        let offset = access.displacement.wrapping_mul(window.unit as i64).wrapping_add(access.remote.start);
        let region = Region { start: (window.base as i64).wrapping_add(offset), ..access.remote };
        let mode = match access.kind {
            AccessKind::Put => Mode::Write,
            AccessKind::Get => Mode::Read,
            AccessKind::Atomic(atomic) if changes_nothing(&atomic, state.value) => Mode::AtomicRead,
            AccessKind::Atomic(_) => Mode::AtomicUpdate,
        };
        let mut touch = Touch { owner: owner.rank(), side: Side::Target, mode, region, exposure: Some(made), ..touch };
        match state.epoch.map(|epoch| (epoch, process[epoch].kind)) {
            Some((start, EpochKind::Start)) => {
                let partners = &self.epochs.partners[process.rank().index()][start.index()];
                let post = partners[partners.binary_search_by_key(&owner.rank(), |it| it.rank).ok()?].epoch?;
                touch.exposure = Some(owner[post].span.post);
                if access.result.bytes == 0 {
                    touch.end = owner[post].span.end.map(|wait| (owner.rank(), wait));
                }
            }
            Some((lock, _)) => {
                touch.locks = [Some(lock), touch.locks.into_iter().flatten().find(|&other| other != lock)];
                if let Some((_, end)) = touch.end.filter(|_| self.epochs.lazy.contains(&access.window)) {
                    touch.turn = self.clock.exit(process, end);
                }
            }
            None => {
                touch.exposure = state.fence.and_then(|fence| self.same_fence(process, fence, owner)).or(Some(made))
            }
        }
        touch.turn = touch.exposure.map_or(touch.turn, |call| touch.turn.max(self.clock.entry(owner, call)));
        Some(touch)
    }

    fn same_fence(&self, process: &Process, fence: crate::PartId, other: &Process) -> Option<EventId> {
        let series = &self.series[process.series[process[fence].series as usize].group_rank?.0 as usize];
        let own = series.own[series.group.group_rank(other.rank())? as usize]?;
        Some(other[*other.series[own as usize].parts.get(process[fence].ordinal as usize)?].span.post)
    }
}

fn changes_nothing(atomic: &Atomic, fetched: Option<u64>) -> bool {
    atomic.update == Update::Nothing
        || matches!(atomic.update, Update::Sum | Update::Or | Update::Xor) && atomic.operand == Some(0)
        || fetched.is_some() && updated(atomic, fetched) == fetched
}

/// What an atomic leaves of the value `before`. `None` is unknown.
pub fn updated(atomic: &Atomic, before: Option<u64>) -> Option<u64> {
    let operand = atomic.operand;
    let bits = match atomic.update {
        Update::Nothing => before?,
        Update::Replace => operand?,
        Update::ReplaceIf(expected) if before? == expected => operand?,
        Update::ReplaceIf(_) => before?,
        Update::Sum if atomic.is_float && atomic.element_bytes == 8 => {
            (f64::from_bits(before?) + f64::from_bits(operand?)).to_bits()
        }
        _ if atomic.is_float => return None,
        Update::Sum => before?.wrapping_add(operand?),
        Update::Product => before?.wrapping_mul(operand?),
        Update::And => before? & operand?,
        Update::Or => before? | operand?,
        Update::Xor => before? ^ operand?,
        Update::Exact(_) => return None,
    };
    Some(bits & u64::MAX >> (64 - 8 * atomic.element_bytes.clamp(1, 8)))
}
