//! What an operation waits for. Happens-before, wait states, clock correction and hangs all ask here.

use crate::matching::windows::Partner;
use crate::matching::{Act, EpochKind, Instance, Job, Op, Operands, Phase, Process, with_array};
use crate::{AccessId, EpochId, EventId, ReceiveId, SendId};
use racetrace_trace::{CollectiveKind, Ranks, Requests, SendMode};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

/// How a library uses the freedom that MPI gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Semantics {
    /// Whether a standard or ready send completes before its receive is posted.
    pub buffers_sends: bool,
    /// Whether a collective waits for all members, and not only for those whose data it needs.
    pub synchronises_collectives: bool,
    /// The same for constructors, collective file calls and opening fences, and whether a start waits for its posts
    /// and a lock for all that hold it.
    pub synchronises_setup: bool,
}

/// What must happen before an operation can complete.
pub enum Wait<'a> {
    Nothing,
    /// The receive or probe must get its message.
    Message(ReceiveId),
    /// A receive must take this message.
    Receiver(SendId),
    /// These members must have posted their parts.
    Members(Instance<'a>, Contributors<'a>),
    /// All ranks that opened the file must have made this collective call.
    FileMembers(u32),
    /// These ranks must have posted, or have completed their access epochs.
    Partners(&'a [Partner]),
    /// These ranks must have begun to release a lock. Who had it first is a choice, like a match.
    Holders(&'a [Partner]),
    /// The access must have taken effect, which it does after some others.
    Effect(AccessId),
    /// A collective on a communicator that no trace defines.
    Unknown,
}

/// Some members of a collective.
pub enum Contributors<'a> {
    /// Group ranks, from the first of a group on. It is not empty.
    Range(Range<u32>),
    Root(u32),
    Listed(&'a Ranks),
    /// Both groups of an intercommunicator too.
    All,
}

impl Semantics {
    /// Only the waits that MPI demands. An order that holds here holds with every library.
    pub const GUARANTEED: Self =
        Self { buffers_sends: true, synchronises_collectives: false, synchronises_setup: false };
    /// The waits that common libraries add: for the receiver of a large message, and in setting things up.
    pub const COMMON: Self = Self { buffers_sends: false, synchronises_collectives: false, synchronises_setup: true };
    /// Every wait that MPI allows. A correct program finishes under these too.
    pub const STRICTEST: Self = Self { buffers_sends: false, synchronises_collectives: true, synchronises_setup: true };

    /// The operations that a call completes, less the sends that never wait.
    #[inline]
    pub fn completed_by(self, process: &Process, call: EventId) -> impl Iterator<Item = Op> {
        let may_wait = move |act: &&Act| act.phase != Phase::Post && act.send_mode.is_none_or(|it| self.holds_send(it));
        process.acts(call).iter().filter(may_wait).map(|act| act.op())
    }

    #[inline(always)]
    pub fn wait<'a>(self, job: &'a Job, process: &Process, op: Op) -> Wait<'a> {
        match op {
            Op::Receive(receive) if process[receive].has_no_message() => Wait::Nothing,
            Op::Receive(receive) => Wait::Message(receive),
            // MPI promises that this wait ends, whatever other ranks do. Only a hang shows that a library has not kept that.
            Op::Send(send) if process[send].is_recalled && process[send].span.end.is_some() => Wait::Nothing,
            Op::Send(send) if self.holds_send(process.outgoing(send).mode) && !process[send].void => {
                Wait::Receiver(send)
            }
            Op::Part(part) => job.instance(process, part).map_or(Wait::Unknown, |instance| {
                self.contributors(&instance).map_or(Wait::Nothing, |members| Wait::Members(instance, members))
            }),
            Op::Io(transfer)
                if self.synchronises_setup
                    && process.io(&process.transfers[transfer as usize]).collective.is_some() =>
            {
                Wait::FileMembers(transfer)
            }
            Op::Send(_) | Op::Io(_) => Wait::Nothing,
            Op::Access(access) if process.one_sided(access).is_some_and(|it| it.result.bytes == 0) => Wait::Nothing,
            Op::Access(access) => Wait::Effect(access),
            Op::Epoch(epoch) => self.wait_of_epoch(job, process, epoch),
        }
    }

    #[inline(never)]
    fn wait_of_epoch<'a>(self, job: &'a Job, process: &Process, epoch: EpochId) -> Wait<'a> {
        let partners = |epoch| job.windows.partners(process.rank(), epoch);
        match (process[epoch].kind, self.synchronises_setup) {
            (EpochKind::Exposure, _) | (EpochKind::Start, true) => Wait::Partners(partners(epoch)),
            (EpochKind::LockRequest, true) => Wait::Holders(partners(EpochId::new(epoch.index() + 1))),
            (EpochKind::Lock { .. }, true) => Wait::Holders(partners(epoch)),
            // Locks whose accesses do not conflict could have come the other way round, and nothing would show it.
            (EpochKind::Lock { .. }, false) => Wait::Holders(job.windows.handovers(process.rank(), epoch)),
            (EpochKind::Start | EpochKind::LockRequest, false) => Wait::Nothing,
        }
    }

    pub(super) fn holds_any_send(self, process: &Process) -> bool {
        process.send_modes().any(|mode| self.holds_send(mode))
    }

    #[inline]
    fn holds_send(self, mode: SendMode) -> bool {
        match mode {
            SendMode::Synchronous => true,
            SendMode::Standard | SendMode::Ready => !self.buffers_sends,
            SendMode::Buffered => false,
        }
    }

    #[inline]
    fn contributors<'a>(self, instance: &Instance<'a>) -> Option<Contributors<'a>> {
        use CollectiveKind::*;
        let (collective, group, own) = (instance.collective, instance.group(), instance.group_rank);
        if self.synchronises_collectives
            || self.synchronises_setup && matches!(collective.kind, CreateCommunicator | CreateWindow | OpeningFence)
        {
            return Some(Contributors::All);
        }
        if let Some(ranks) = &collective.hears_only {
            return Some(Contributors::Listed(ranks));
        }
        let is_root = collective.root == Some(group.members[own as usize]);
        let senders = match collective.kind {
            Barrier | Allgather | Allreduce | Alltoall | ReduceScatter | SplitCommunicator | Fence | FreeWindow => {
                group.opposite(own)
            }
            Gather | Reduce if is_root => group.opposite(own),
            Broadcast | Scatter if !is_root => return group.group_rank(collective.root?).map(Contributors::Root),
            Scan | Exscan => group.side(own).start..own,
            Gather | Reduce | Broadcast | Scatter | NeighborAllgather | NeighborAlltoall => 0..0,
            CreateCommunicator | CreateWindow | OpeningFence => 0..0,
        };
        (!senders.is_empty()).then_some(Contributors::Range(senders))
    }
}

impl Contributors<'_> {
    /// Spells them out, which takes time in proportion to their number.
    pub fn group_ranks(&self, instance: &Instance<'_>) -> Vec<u32> {
        match self {
            Self::Range(group_ranks) => group_ranks.clone().collect(),
            Self::Root(group_rank) => vec![*group_rank],
            Self::Listed(ranks) => ranks.iter().filter_map(|rank| instance.group().group_rank(rank)).collect(),
            Self::All => (0..instance.group().members.len() as u32).collect(),
        }
    }
}

/// The operations that a call which never got its answer was to complete.
pub fn awaited_by(process: &Process, call: EventId) -> Vec<Op> {
    let array_of = |event| Operands::of(process.operation(event)).array.map(|(_, requests)| requests);
    let Some(requests) = array_of(call) else {
        return process.posted(call).chain(process.unanswered.get(&call).copied().map(Op::Epoch)).collect();
    };
    let mut array = Vec::new();
    let site = |event: EventId| (process.trace.call(&process[event]).site, process[event].thread);
    if matches!(requests, Requests::Edited(_)) {
        for earlier in process.events().take(call.index()).filter(|&earlier| site(earlier) == site(call)) {
            if let Some(requests) = array_of(earlier) {
                with_array(&mut array, requests, !process.has_failed(earlier), |_| {});
            }
        }
    }
    with_array(&mut array, requests, true, |_| {});
    let wanted: FxHashSet<_> = array.into_iter().flatten().collect();
    let ops = process.events().flat_map(|event| process.posted(event));
    let mut latest: FxHashMap<_, Vec<Op>> = FxHashMap::default();
    for op in ops.filter(|&op| process.span(op).end.is_none()) {
        let Some(request) = process.request(op).filter(|request| wanted.contains(request)) else { continue };
        // The id of a request that was freed serves a later one.
        let holders = latest.entry(request).or_default();
        holders.retain(|&other| process.span(other).post >= process.span(op).post);
        holders.extend(holders.iter().all(|&other| process.span(other).post == process.span(op).post).then_some(op));
    }
    latest.into_values().flatten().collect()
}
