//! What each thread of a rank was doing at each time. Compute time is defined here, and nowhere else.

use super::grown;
use super::timeline::Timeline;
use crate::EventId;
use crate::matching::Process;
use racetrace_trace::{Event, Operation, Repeats, ThreadId};
use std::ops::Range;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Activity {
    Compute,
    Call,
    /// A failed poll, or polls that have work between them.
    Poll,
    /// Failed polls with nothing between them, or the gap between two polls of that kind.
    Spin,
}

/// The record that an interval leads up to or consists of.
#[derive(Clone, Copy)]
pub enum Anchor {
    /// A position in the trace's marks.
    BeforeMark(usize),
    BeforeCall(EventId),
    Call(EventId),
    /// The polls that follow this one, or the work between them.
    Repeats(EventId),
    BeforeEnd,
}

pub struct Interval {
    pub thread: ThreadId,
    pub record: Anchor,
    pub activity: Activity,
    /// It is part of a loop of polls in which the rank was killed while no rank did anything else.
    pub is_in_vain: bool,
    pub time: Range<u64>,
}

/// From the end of MPI_Init to the start of MPI_Finalize, or for as long as the rank is known to have lived.
pub fn wall_of(process: &Process, timeline: &Timeline) -> Option<Range<u64>> {
    let start = timeline.start_of(process)?;
    let finalize = process.events().rev().find(|&event| *process.operation(event) == Operation::Finalize);
    let end = finalize.map_or_else(|| timeline.end_of(process), |event| timeline.entry(process, event));
    Some(start..end.0.max(start))
}

/// The nanoseconds that the rank's main thread spent outside MPI and outside loops that only poll.
pub fn compute_time(process: &Process, timeline: &Timeline, wall: &Range<u64>) -> u64 {
    let mut sum = 0;
    intervals(process, timeline, wall, |it| {
        let counts = it.activity == Activity::Compute && it.thread == ThreadId(0) && !it.is_in_vain;
        sum += if counts { it.time.end - it.time.start } else { 0 };
    });
    sum
}

/// Each thread's intervals follow one another with no gap. Thread 0 fills `wall`; the others reach from their first
/// record to their last.
#[inline]
pub fn intervals(process: &Process, timeline: &Timeline, wall: &Range<u64>, mut emit: impl FnMut(Interval)) {
    let (trace, clamp) = (&process.trace, |time: u64| time.max(wall.start).min(wall.end));
    let mut threads = vec![ThreadClock::default(); process.threads.max(1) as usize];
    threads[0].last = Some((Activity::Compute, wall.start..wall.start));
    let vain_loops = vain_loops(process, timeline, wall);
    vain_loops.iter().for_each(|it| threads[process[it.start].thread.index()].vain_from = Some(it.start));
    let (mut marks, mut repeats) = (0, &trace.repeats[..]);
    for index in 0.. {
        let is_due = |before: u32| before as usize <= index || index == trace.events.len();
        while let Some(mark) = trace.marks.get(marks).filter(|mark| is_due(mark.events_before)) {
            let (clock, time) = (grown(&mut threads, mark.thread.index()), clamp(timeline.mark(process, mark).0));
            emit(clock.until(mark.thread, Anchor::BeforeMark(marks), Activity::Compute, time));
            marks += 1;
        }
        let Some(&Event { thread, .. }) = trace.events.get(index) else { break };
        let event = EventId::new(index);
        let [entry, exit] = [clamp(timeline.entry(process, event).0), clamp(timeline.exit(process, event).0)];
        let clock = &mut threads[thread.index()];
        let is_spin = clock.is_spinning_at(entry) && process.operation(event).is_poll();
        let before = if is_spin { Activity::Spin } else { Activity::Compute };
        emit(clock.until(thread, Anchor::BeforeCall(event), before, entry));
        clock.is_in_vain |= clock.vain_from == Some(event);
        let activity = if process.has_failed(event) { Activity::Poll } else { Activity::Call };
        emit(clock.until(thread, Anchor::Call(event), activity, exit));
        while let [entry @ (after, polls), later @ ..] = repeats
            && is_due(*after)
        {
            repeats = later;
            let start = clock.last.as_ref().map_or(wall.start, |(_, time)| time.end);
            let end = timeline.end_of_repeats(process, entry).0.clamp(start, wall.end);
            let polling = polls.inside.0.saturating_add(polls.spinning.0).min(end - start);
            let (long_gaps, all_gaps) = (end - start - polling, (end - start).saturating_sub(polls.inside.0));
            // The scheduler leaves a few long gaps even in a loop that only polls.
            if long_gaps <= polling && all_gaps / polls.count.max(1) < Repeats::SPIN_GAP.0 {
                emit(clock.until(thread, Anchor::Repeats(event), Activity::Spin, end));
            } else {
                emit(clock.until(thread, Anchor::Repeats(event), Activity::Poll, start + polling));
                emit(clock.until(thread, Anchor::Repeats(event), Activity::Compute, end));
            }
        }
    }
    for last_poll in vain_loops.iter().map(|it| it.end) {
        let thread = process[last_poll].thread;
        emit(threads[thread.index()].until(thread, Anchor::Repeats(last_poll), Activity::Spin, wall.end));
    }
    if threads[0].last.as_ref().is_some_and(|(_, time)| time.end < wall.end) {
        emit(threads[0].until(ThreadId(0), Anchor::BeforeEnd, Activity::Compute, wall.end));
    }
}

/// The first and the last poll of each loop that is waiting in vain.
fn vain_loops(process: &Process, timeline: &Timeline, wall: &Range<u64>) -> Vec<Range<EventId>> {
    let ending_at = |last: EventId| {
        let own = process.events().rev().filter(|&event| process[event].thread == process[last].thread);
        let first = own.take_while(|&event| process.has_failed(event)).last()?;
        let repeats = process.trace.repeats.iter().rfind(|(after, _)| *after as usize == last.index());
        let end = repeats.map_or(timeline.exit(process, last), |it| timeline.end_of_repeats(process, it));
        // A rank that has been silent for longer than it polled has gone back to work.
        (wall.end.saturating_sub(end.0) <= end.since(timeline.entry(process, first)).0).then_some(first..last)
    };
    let is_in_vain = timeline.on(process).cutoff.polls_in_vain;
    if is_in_vain { process.blocked_calls().filter_map(ending_at).collect() } else { Vec::new() }
}

#[derive(Clone, Default)]
struct ThreadClock {
    last: Option<(Activity, Range<u64>)>,
    vain_from: Option<EventId>,
    is_in_vain: bool,
}

impl ThreadClock {
    #[inline]
    fn until(&mut self, thread: ThreadId, record: Anchor, activity: Activity, end: u64) -> Interval {
        let start = self.last.as_ref().map_or(end, |(_, time)| time.end);
        self.last = Some((activity, start..end.max(start)));
        Interval { thread, record, activity, is_in_vain: self.is_in_vain, time: start..end.max(start) }
    }

    /// Whether the time since the last failed poll was too short for work, or is an interruption of a spin.
    #[inline]
    fn is_spinning_at(&self, now: u64) -> bool {
        self.last.as_ref().is_some_and(|(activity, time)| match activity {
            Activity::Poll => now.saturating_sub(time.end) < Repeats::SPIN_GAP.0,
            Activity::Spin => now.saturating_sub(time.end) < Repeats::SPIN_GAP.0.max(time.end - time.start),
            Activity::Compute | Activity::Call => false,
        })
    }
}
