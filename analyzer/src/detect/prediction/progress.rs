//! How far each thread has got in a pass through the recorded calls, and what its call still lacks.

use super::outcome::BlockedCall;
use crate::causality::{Contributors, Semantics, Wait};
use crate::detect::mismatches::Mismatch;
use crate::matching::{Instance, Job, Op, Process};
use crate::{EventId, StackId};
use racetrace_trace::{Rank, SendMode};
use rustc_hash::FxHashMap;

pub(super) struct Progress<'a> {
    pub job: &'a Job,
    /// By lane, the call that it is in, or [`EventId::LAST`].
    pub calls: Vec<EventId>,
    /// By rank, the lane of its first thread.
    first_lanes: Vec<usize>,
    /// By series.
    arrivals: Vec<Arrivals>,
    /// By series, the ordinal from which its members disagree.
    mismatches: FxHashMap<u32, u32>,
    /// By stack, whether what is posted there waits only where it must, since a deadlock has been put down to it.
    relaxed: Vec<bool>,
    pub has_relaxed: bool,
}

/// So that the members of a collective are looked at once, and not once for each of them.
#[derive(Clone, Copy, Default)]
struct Arrivals {
    /// All members have posted the collectives before this one.
    whole_below: u32,
    ordinal: u32,
    next_member: u32,
}

/// A call that must be entered before an operation can complete.
#[derive(Clone, Copy)]
pub(super) struct Lack {
    pub rank: Rank,
    pub call: EventId,
}

impl<'a> Progress<'a> {
    pub fn new(job: &'a Job, stacks: usize, mismatches: &[Mismatch]) -> Self {
        let mut lanes = 0;
        let first_lane = |process: &Process| {
            let next = lanes + process.threads.max(1) as usize;
            std::mem::replace(&mut lanes, next)
        };
        let first_lanes = job.processes.iter().map(first_lane).collect();
        let mut progress = Self {
            job,
            calls: vec![EventId::LAST; lanes],
            first_lanes,
            arrivals: vec![Arrivals::default(); job.series_count()],
            mismatches: mismatches.iter().map(|it| (it.series, it.ordinal)).collect(),
            relaxed: vec![false; stacks],
            has_relaxed: false,
        };
        progress.rewind();
        progress
    }

    /// Puts each lane in its first call.
    pub fn rewind(&mut self) {
        for process in self.job.processes.iter() {
            for event in process.events().take(if process.threads > 1 { usize::MAX } else { 1 }).rev() {
                let lane = self.lane(process, event);
                self.calls[lane] = event;
            }
        }
        self.forget_arrivals();
    }

    /// Call it after a lane has gone back.
    pub fn forget_arrivals(&mut self) {
        self.arrivals.fill(Arrivals::default());
    }

    #[inline]
    pub fn lane(&self, process: &Process, event: EventId) -> usize {
        self.first_lanes[process.rank().index()] + process.thread(event).index()
    }

    #[inline]
    pub fn lane_of(&self, rank: Rank, event: EventId) -> usize {
        if self.calls.len() == self.first_lanes.len() { rank.index() } else { self.lane(&self.job[rank], event) }
    }

    /// Whether all members are known to have posted this collective.
    #[inline]
    pub fn have_arrived(&self, series: u32, ordinal: u32) -> bool {
        ordinal < self.arrivals[series as usize].whole_below
    }

    pub fn process_of(&self, lane: usize) -> &'a Process {
        match self.calls.len() == self.first_lanes.len() {
            true => &self.job.processes[lane],
            false => &self.job.processes[self.first_lanes.partition_point(|&first| first <= lane) - 1],
        }
    }

    #[inline]
    pub fn has_entered(&self, process: &Process, event: EventId) -> bool {
        self.calls[self.lane(process, event)] >= event
    }

    pub fn relax(&mut self, stack: StackId) {
        (self.relaxed[stack.index()], self.has_relaxed) = (true, true);
    }

    /// So is a send that the program may have waited for only later.
    #[inline]
    pub fn is_relaxed(&self, process: &Process, op: Op) -> bool {
        let is_guess = |end: EventId| process.trace.guesses.binary_search(&(end.index() as u32)).is_ok();
        matches!(op, Op::Send(_)) && process.span(op).end.is_some_and(is_guess)
            || self.relaxed[process.origin_stack(process.span(op)).index()]
    }

    /// Under the recorded matching. What no trace has is taken to be there. A call that `is_released` waits only
    /// where it must.
    #[inline(always)]
    pub fn lack(&mut self, process: &Process, op: Op, is_released: bool) -> Option<Lack> {
        let lack = self.lack_under(Semantics::STRICTEST, process, op)?;
        if is_released || self.is_relaxed(process, op) {
            self.lack_under(Semantics::GUARANTEED, process, op)
        } else {
            Some(lack)
        }
    }

    /// The first member that has yet to post its part.
    pub fn absent_member(&mut self, instance: &Instance<'_>) -> Option<Lack> {
        let mut arrivals = self.arrivals[instance.series_number as usize];
        if instance.ordinal < arrivals.whole_below {
            return None;
        }
        let first = if arrivals.ordinal == instance.ordinal { arrivals.next_member } else { 0 };
        let mut members = first..instance.group().members.len() as u32;
        let absent = members.find_map(|member| Some((member, self.absence(instance, member)?)));
        match absent {
            Some((member, _)) => (arrivals.ordinal, arrivals.next_member) = (instance.ordinal, member),
            None => arrivals.whole_below = instance.ordinal + 1,
        }
        self.arrivals[instance.series_number as usize] = arrivals;
        absent.map(|(_, lack)| lack)
    }

    /// `op` lacks something of the `awaited` rank.
    pub fn blocked(&self, process: &Process, call: EventId, op: Op, awaited: Option<Rank>) -> BlockedCall {
        let is_optional = match (op, Semantics::GUARANTEED.wait(self.job, process, op)) {
            (Op::Send(send), _) => process.outgoing(send).mode != SendMode::Synchronous,
            (Op::Part(_), Wait::Members(instance, needed)) => {
                let member = awaited.and_then(|rank| instance.group().group_rank(rank));
                member.is_some_and(|member| !needed.group_ranks(&instance).contains(&member))
            }
            (Op::Part(_), _) => true,
            (Op::Epoch(_), needed) => matches!(needed, Wait::Nothing),
            (Op::Receive(_) | Op::Io(_) | Op::Access(_), _) => false,
        };
        BlockedCall { rank: process.rank(), call, op, awaited, is_optional }
    }

    #[inline(always)]
    fn lack_under(&mut self, semantics: Semantics, process: &Process, op: Op) -> Option<Lack> {
        let job = self.job;
        match semantics.wait(job, process, op) {
            // In another order of locks or atomics, the program may make other calls.
            Wait::Nothing | Wait::FileMembers(_) | Wait::Holders(_) | Wait::Effect(_) | Wait::Unknown => None,
            Wait::Partners(partners) => partners.iter().find_map(|it| self.unless_entered(&job[it.rank], it.call?)),
            Wait::Message(it) => {
                job.matched_send(process, it).and_then(|(from, it)| self.unless_entered(from, from[it].ready))
            }
            Wait::Receiver(it) => {
                job.matched_receive(process, it).and_then(|(to, it)| self.unless_entered(to, to[it].span.post))
            }
            Wait::Members(instance, needed) => self.absent_among(&instance, &needed),
        }
    }

    fn absent_among(&mut self, instance: &Instance<'_>, needed: &Contributors<'_>) -> Option<Lack> {
        let first = self.absent_member(instance)?;
        match needed {
            _ if self.mismatches.get(&instance.series_number).is_some_and(|&from| instance.ordinal >= from) => None,
            Contributors::All => Some(first),
            Contributors::Range(range) if range.len() == instance.group().members.len() => Some(first),
            _ => needed.group_ranks(instance).into_iter().find_map(|member| self.absence(instance, member)),
        }
    }

    fn absence(&self, instance: &Instance<'_>, member: u32) -> Option<Lack> {
        instance.part(member).and_then(|(process, part)| self.unless_entered(process, process[part].span.post))
    }

    #[inline]
    fn unless_entered(&self, process: &Process, call: EventId) -> Option<Lack> {
        (!self.has_entered(process, call)).then(|| Lack { rank: process.rank(), call })
    }
}

/// The thread's next call, or [`EventId::LAST`].
#[inline]
pub(super) fn call_after(process: &Process, call: EventId) -> EventId {
    let mut later = (call.index() + 1..process.trace.events.len()).map(EventId::new);
    later.find(|&next| process.thread(next) == process.thread(call)).unwrap_or(EventId::LAST)
}
