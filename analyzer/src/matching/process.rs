//! One rank of a job: its trace, and the operations that its calls post and end.

use super::channels::Channels;
use super::operands::Operands;
use super::operations::{Access, Act, Epoch, Op, Part, Phase, Poll, Receive, Send, Span};
use super::repertoire::Repertoire;
use crate::{AccessId, EpochId, EventId, PartId, ReceiveId, SendId, StackId};
use bincode::{Decode, Encode};
use prefetch_index::prefetch_index;
use racetrace_trace::{
    Call, Collective, CommId, Event, Io, Note, Operation, Outcome, Outgoing, Pattern, Rank, RequestId, SendMode,
    ThreadId, Trace,
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Index;

/// One call of a job.
pub type RankCall = (Rank, EventId);

#[derive(Default)]
pub struct Process {
    pub trace: Trace,
    pub repertoire: Repertoire,
    pub sends: Vec<Send>,
    pub receives: Vec<Receive>,
    pub parts: Vec<Part>,
    /// MPI-IO operations.
    pub transfers: Vec<Span>,
    pub accesses: Vec<Access>,
    pub epochs: Vec<Epoch>,
    /// The accesses whose origin buffers changed before they were complete, each with the call that completed it.
    pub changed_origins: Vec<(AccessId, EventId)>,
    /// What each Win_wait, Win_complete, unlock or flush that never got its answer was waiting for.
    pub(crate) unanswered: FxHashMap<EventId, EpochId>,
    pub outlets: Channels<SendId>,
    pub inlets: Channels<ReceiveId>,
    /// How many threads called MPI. Threads that order all their calls count as one.
    pub threads: u32,
    /// The pairs of operations by different threads whose order decides what matches, each in the order of posting.
    pub shared_uses: Vec<[Op; 2]>,
    /// The senders whose messages on a communicator need not come in the order of their sending: those with threads, if
    /// this rank receives any tag, and under `None` all, if the program lets messages overtake.
    pub unordered_senders: FxHashSet<(CommId, Option<Rank>)>,
    /// The first call that delivers a message whose place on its channel is unknown, because an
    /// earlier receive never told what it took.
    pub uncertain_from: Option<EventId>,
    /// The operations whose requests were neither completed nor freed, in the order of posting.
    pub left_active: Vec<Op>,
    /// The receives that were cancelled and then freed, and so never told whether they took a message.
    pub(super) abandoned: Vec<ReceiveId>,
    /// Those on which it lets its accumulates change places.
    pub unordered_windows: Vec<CommId>,
    /// What each Cancel was aimed at.
    pub(super) cancelled: FxHashMap<EventId, Op>,
    /// The first Cancel of each receive that has one.
    pub(super) cancels: FxHashMap<ReceiveId, EventId>,
    /// By event. Empty if the rank never polls, and until its job's polls are followed.
    pub(super) polls: Vec<Option<Poll>>,
    pub(super) series: Vec<OwnSeries>,
    /// Event e has `acts[act_starts[e]..act_starts[e + 1]]`.
    pub(super) acts: Vec<Act>,
    pub(super) act_starts: Vec<u32>,
    /// By site.
    pub(crate) stacks: Vec<StackId>,
    /// If it is a part of a run: the positions of the calls whose order with other ranks is on record.
    pub(crate) judged: Option<std::ops::Range<usize>>,
    /// Set if it is a segment that others come before.
    pub(crate) earlier: Option<Earlier>,
}

/// How many operations the earlier segments had, by outlet, inlet and series.
#[derive(Clone, Encode, Decode)]
pub(crate) struct Earlier {
    pub sent: Vec<u32>,
    pub received: Vec<u32>,
    pub collectives: Vec<u32>,
    pub calls: u64,
}

/// One rank's side of a series.
pub(super) struct OwnSeries {
    pub comm: CommId,
    /// Zero, or k for the communicator's k-th persistent collective.
    pub persistent: u32,
    pub parts: Vec<PartId>,
    /// The job's series and this rank's group rank there. `None` if no trace defines the communicator.
    pub group_rank: Option<(u32, u32)>,
}

impl Process {
    #[inline]
    pub fn rank(&self) -> Rank {
        self.trace.header.rank
    }

    /// When it entered MPI_Init, in nanoseconds of the calendar.
    pub fn start(&self) -> Option<u64> {
        (!self.trace.events.is_empty()).then_some(self.trace.header.realtime_origin)
    }

    pub fn events(&self) -> impl DoubleEndedIterator<Item = EventId> + ExactSizeIterator + use<> {
        (0..self.trace.events.len()).map(EventId::new)
    }

    pub fn send_ids(&self) -> impl DoubleEndedIterator<Item = SendId> + use<> {
        (0..self.sends.len()).map(SendId::new)
    }

    pub fn receive_ids(&self) -> impl DoubleEndedIterator<Item = ReceiveId> + use<> {
        (0..self.receives.len()).map(ReceiveId::new)
    }

    pub fn part_ids(&self) -> impl DoubleEndedIterator<Item = PartId> + use<> {
        (0..self.parts.len()).map(PartId::new)
    }

    pub fn access_ids(&self) -> impl DoubleEndedIterator<Item = AccessId> + use<> {
        (0..self.accesses.len()).map(AccessId::new)
    }

    /// Whether its trace runs to the end of MPI_Finalize.
    pub fn has_finished(&self) -> bool {
        matches!(self.trace.ending, racetrace_trace::Ending::Closed)
    }

    #[inline]
    pub fn operation(&self, event: EventId) -> &Operation {
        &self.trace.call(&self[event]).operation
    }

    /// `None` if the call never returned.
    #[inline]
    pub fn outcome(&self, event: EventId) -> Option<&Outcome> {
        self.trace.outcome(&self[event])
    }

    #[inline]
    pub fn stack(&self, event: EventId) -> StackId {
        self.stacks[self.trace.call(&self[event]).site.index()]
    }

    /// The call that holds an operation's arguments.
    #[inline]
    pub(crate) fn origin(&self, span: &Span) -> &Call {
        &self.trace.calls[span.call as usize]
    }

    #[inline]
    pub(crate) fn origin_stack(&self, span: &Span) -> StackId {
        self.stacks[self.origin(span).site.index()]
    }

    #[inline]
    pub(crate) fn prefetch_origin(&self, span: &Span) {
        // A call is longer than a line of the cache.
        let call = self.origin(span);
        prefetch_index(std::slice::from_ref(&call.operation), 0);
        prefetch_index(std::slice::from_ref(&call.site), 0);
    }

    /// The thread of a call. Most ranks have one, and then its event need not be fetched.
    #[inline]
    pub(crate) fn thread(&self, event: EventId) -> ThreadId {
        if self.threads == 1 { ThreadId(0) } else { self[event].thread }
    }

    /// Whether the call is a poll that found nothing.
    #[inline]
    pub(crate) fn has_failed(&self, event: EventId) -> bool {
        matches!(self.outcome(event), Some(Outcome::NotYet))
    }

    #[inline]
    pub(crate) fn posted(&self, event: EventId) -> impl Iterator<Item = Op> {
        self.acts(event).iter().filter(|act| act.phase == Phase::Post).map(|act| act.op())
    }

    /// The operation that a call of Cancel was aimed at, in time or not.
    pub fn cancelled_by(&self, cancel: EventId) -> Option<Op> {
        self.cancelled.get(&cancel).copied()
    }

    pub fn cancel_of(&self, receive: ReceiveId) -> Option<EventId> {
        self.cancels.get(&receive).copied()
    }

    /// Whether a receive that was cancelled and freed could have had a message that a later one took.
    pub(crate) fn has_contested_cancel(&self) -> bool {
        self.abandoned.iter().any(|&receive| {
            let mut fitting = self.inlets.all().iter().filter(|channel| channel.fits(self.pattern(receive)));
            fitting.any(|channel| self.inlets.on(channel).last() > Some(&receive))
        })
    }

    /// The ordinal of a send, receive or part in the whole run.
    #[inline(always)]
    pub fn ordinal(&self, op: Op) -> u32 {
        let (own, earlier) = match op {
            Op::Send(id) => (self[id].ordinal, self.earlier.as_ref().map(|it| it.sent[self[id].channel.index()])),
            Op::Receive(id) => (
                self[id].ordinal,
                self.earlier.as_ref().zip(self[id].channel).map(|(it, channel)| it.received[channel.index()]),
            ),
            Op::Part(id) => {
                (self[id].ordinal, self.earlier.as_ref().map(|it| it.collectives[self[id].series as usize]))
            }
            Op::Io(_) | Op::Access(_) | Op::Epoch(_) => (0, None),
        };
        own.wrapping_add(earlier.unwrap_or(0))
    }

    /// Its calls, without those that only bring back the state at the start of a segment or part.
    pub fn own_events(&self) -> impl Iterator<Item = EventId> + use<> {
        self.events().skip(self.trace.prelude.events)
    }

    /// What is added to the position of a call to give that in the whole run.
    pub fn call_offset(&self) -> u64 {
        self.earlier.as_ref().map_or(0, |it| it.calls.wrapping_sub(self.trace.prelude.events as u64))
    }

    /// The name of the MPI function.
    pub fn function(&self, event: EventId) -> &str {
        &self.trace.sites[self.trace.call(&self[event]).site.index()].function
    }

    /// What the call posts, and then what it ends in the order of its request array.
    #[inline]
    pub fn acts(&self, event: EventId) -> &[Act] {
        &self.acts[self.act_starts[event.index()] as usize..self.act_starts[event.index() + 1] as usize]
    }

    #[inline]
    pub fn span(&self, op: Op) -> &Span {
        match op {
            Op::Send(id) => &self[id].span,
            Op::Receive(id) => &self[id].span,
            Op::Part(id) => &self[id].span,
            Op::Io(index) => &self.transfers[index as usize],
            Op::Access(id) => &self[id].span,
            Op::Epoch(id) => &self[id].span,
        }
    }

    #[inline(always)]
    fn operands(&self, span: &Span) -> Operands<'_> {
        Operands::of(&self.origin(span).operation)
    }

    /// Those of all its sends, with repeats.
    pub(crate) fn send_modes(&self) -> impl Iterator<Item = SendMode> {
        self.acts.iter().filter_map(|act| act.send_mode)
    }

    /// The request that an operation was posted under, or the claim of a matched probe.
    pub fn request(&self, op: Op) -> Option<RequestId> {
        self.operands(self.span(op)).request
    }

    #[inline]
    pub fn outgoing(&self, send: SendId) -> &Outgoing {
        self.operands(&self[send].span).send.expect("only sending calls make sends")
    }

    #[inline]
    pub fn pattern(&self, receive: ReceiveId) -> &Pattern {
        self.operands(&self[receive].span).pattern.expect("only receiving and probing calls make receives")
    }

    #[inline]
    pub fn collective(&self, part: PartId) -> &Collective {
        self.operands(&self[part].span).collective.expect("only collective calls make parts")
    }

    /// `None` for a use of a file pointer.
    #[inline]
    pub fn one_sided(&self, access: AccessId) -> Option<&racetrace_trace::Access> {
        self.operands(&self[access].span).access
    }

    pub fn notes(&self, event: EventId) -> impl Iterator<Item = &Note> {
        self.trace.notes_on(event.index())
    }

    pub fn io(&self, transfer: &Span) -> &Io {
        self.operands(transfer).io.expect("only I/O calls make transfers")
    }

    /// The calls that its threads were still waiting in where the trace ends, the latest first.
    pub fn blocked_calls(&self) -> impl Iterator<Item = EventId> {
        self.trace.blocked_calls().map(EventId::new)
    }

    pub(super) fn number_sends(&mut self) {
        let mut counts = vec![0; self.outlets.all().len()];
        for send in &mut self.sends {
            send.ordinal = counts[send.channel.index()];
            counts[send.channel.index()] += u32::from(!send.void);
        }
        let sent = self.sends.iter().enumerate().filter(|(_, send)| !send.void);
        self.outlets.fill(&counts, sent.map(|(index, send)| (SendId::new(index), send.channel, send.ordinal)));
    }

    pub(super) fn number_receives(&mut self) {
        let mut counts = vec![0; self.inlets.all().len()];
        let mut unanswered: FxHashSet<Pattern> = FxHashSet::default();
        for index in 0..self.receives.len() {
            let receive = &self.receives[index];
            let Some(channel) = receive.channel else {
                if receive.takes() {
                    unanswered.insert(*self.pattern(ReceiveId::new(index)));
                }
                continue;
            };
            if !unanswered.is_empty()
                && self.inlets[channel].patterns().iter().any(|pattern| unanswered.contains(pattern))
            {
                self.uncertain_from = self.uncertain_from.into_iter().chain(receive.answered()).min();
            }
            let takes = receive.takes();
            self.receives[index].ordinal = counts[channel.index()];
            counts[channel.index()] += u32::from(takes);
        }
        let receives = self.receives.iter().enumerate().filter(|(_, receive)| receive.takes());
        self.inlets
            .fill(&counts, receives.filter_map(|(index, it)| Some((ReceiveId::new(index), it.channel?, it.ordinal))));
    }
}

macro_rules! indexed_by {
    ($id:ty, $output:ty, $($table:ident).+) => {
        impl Index<$id> for Process {
            type Output = $output;

            #[inline]
            fn index(&self, id: $id) -> &$output {
                &self.$($table).+[id.index()]
            }
        }
    };
}

indexed_by!(EventId, Event, trace.events);
indexed_by!(SendId, Send, sends);
indexed_by!(ReceiveId, Receive, receives);
indexed_by!(PartId, Part, parts);
indexed_by!(AccessId, Access, accesses);
indexed_by!(EpochId, Epoch, epochs);
