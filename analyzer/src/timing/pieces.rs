//! Cuts each thread's time into pieces with no gap between them: compute, calls and failed polls.

use super::clocks::start_of;
use super::grown;
use super::legend::{Boundary, Legend, LineId, Stretch};
use super::regions::{Context, RegionId};
use super::unfinished::{Cutoff, last_record};
use crate::EventId;
use crate::matching::Process;
use racetrace_trace::{Mark, Operation, Repeats};
use rustc_hash::FxHashMap;
use std::ops::Range;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Compute,
    Call,
    /// A failed poll, or polls that have work between them.
    Poll,
    /// Failed polls with nothing between them, or the gap between two polls of that kind.
    Spin,
}

#[derive(Clone, Copy)]
pub struct Piece {
    pub start: u64,
    pub end: u64,
    pub kind: Kind,
    /// A position in [`Lane::stretches`].
    pub stretch: u32,
    /// The call that it is part of or leads up to. `None` on a thread that makes no calls.
    pub line: Option<LineId>,
    /// The call whose end it is waiting for: its own, or the one that ends its loop of polls. In a loop that
    /// was cut short, it is the last poll.
    pub answer: Option<EventId>,
}

/// One thread's time.
#[derive(Default)]
pub struct Lane {
    pub pieces: Vec<Piece>,
    pub stretches: Vec<Stretch>,
    /// Each step holds from a position in `pieces` to the next in this list.
    pub steps: Vec<(usize, Option<u64>)>,
    pub calls: FxHashMap<LineId, u64>,
    pub entries: FxHashMap<RegionId, u64>,
}

/// From the end of MPI_Init to the start of MPI_Finalize, or for as long as the rank is known to have lived.
pub fn wall_of(process: &Process, cutoff: Cutoff) -> Option<Range<u64>> {
    let start = start_of(process)?;
    let finalize = process.events().rev().find(|&event| *process.operation(event) == Operation::Finalize);
    let end = finalize.map_or_else(|| last_record(process).0.max(cutoff.alive_until), |event| process[event].entry.0);
    Some(start..end.max(start))
}

/// By thread. Thread 0 fills `wall`; the others reach from their first record to their last.
pub fn lanes(process: &Process, legend: &Legend, wall: &Range<u64>, cutoff: Cutoff) -> Vec<Lane> {
    let mut cutters = vec![Cutter { clock: Some(wall.start), ..Cutter::default() }];
    cutters[0].lane.pieces.reserve(2 * process.trace.events.len() / process.threads.max(1) as usize);
    let mut marks = process.trace.marks.iter().zip(&legend.regions.contexts[process.rank().index()]).peekable();
    let mut repeats = process.trace.repeats.iter().peekable();
    for event in process.events().map(Some).chain([None]) {
        let is_due = |before: u32| event.is_none_or(|event| before as usize <= event.index());
        while let Some((mark, &context)) = marks.next_if(|(mark, _)| is_due(mark.events_before)) {
            grown(&mut cutters, mark.thread.index()).mark(mark.mark, context, mark.time.0.clamp(wall.start, wall.end));
        }
        let Some(event) = event else { break };
        let (cutter, line) = (grown(&mut cutters, process[event].thread.index()), legend.lines.of_call(process, event));
        cutter.call(process, event, line, wall);
        while let Some((_, polls)) = repeats.next_if(|(after, _)| is_due(*after)) {
            cutter.repeat(polls, line, wall);
        }
    }
    if !process.has_finished() {
        cutters.iter_mut().for_each(|cutter| cutter.abandon_polls(cutoff, wall));
    }
    if cutters[0].clock < Some(wall.end) {
        cutters[0].compute(Boundary::Edge, None, wall.end);
    }
    cutters.into_iter().map(Cutter::finish).collect()
}

#[derive(Default)]
struct Cutter {
    lane: Lane,
    numbers: FxHashMap<Stretch, u32>,
    /// The end of the last piece.
    clock: Option<u64>,
    from: Option<Boundary>,
    context: Context,
    /// The first piece of the current streak of failed polls.
    streak: Option<usize>,
    /// The latest of those polls.
    last_poll: Option<EventId>,
}

impl Cutter {
    fn mark(&mut self, mark: Mark, context: Context, time: u64) {
        let boundary = match mark {
            Mark::Begin(_) if context.region != self.context.region => {
                *self.lane.entries.entry(context.region).or_default() += 1;
                Boundary::Begin(context.region)
            }
            Mark::End if context.region != self.context.region => Boundary::End(self.context.region),
            Mark::Step(_) => Boundary::Step,
            Mark::Begin(_) | Mark::End => return,
        };
        self.compute(boundary, None, time);
        if context.step != self.context.step {
            self.lane.steps.push((self.lane.pieces.len(), context.step));
        }
        self.context = context;
    }

    fn call(&mut self, process: &Process, event: EventId, line: LineId, wall: &Range<u64>) {
        let [entry, exit] = [process[event].entry, process[event].exit].map(|time| time.0.clamp(wall.start, wall.end));
        let operation = process.operation(event);
        if operation.is_poll() && self.is_spinning_at(entry) {
            self.inside(Kind::Spin, line, None, entry);
            self.from = Some(Boundary::Call(line));
        } else {
            self.compute(Boundary::Call(line), Some(line), entry);
        }
        *self.lane.calls.entry(line).or_default() += 1;
        if process.has_failed(event) {
            self.streak.get_or_insert(self.lane.pieces.len());
            self.last_poll = Some(event);
            return self.inside(Kind::Poll, line, None, exit);
        }
        let answers = matches!(
            operation,
            Operation::Complete { .. } | Operation::Peek { .. } | Operation::Probe { .. } | Operation::Receive { .. }
        );
        if let Some(first) = self.streak.take().filter(|_| answers) {
            self.lane.pieces[first..].iter_mut().for_each(|piece| piece.answer = Some(event));
        }
        self.inside(Kind::Call, line, Some(event), exit);
    }

    /// Ends a loop of polls in which the rank was killed.
    fn abandon_polls(&mut self, cutoff: Cutoff, wall: &Range<u64>) {
        let (Some(first), Some(clock)) = (self.streak, self.clock) else { return };
        let pieces = &mut self.lane.pieces[first..];
        pieces.iter_mut().for_each(|piece| piece.answer = self.last_poll);
        // A rank that has been silent for longer than it polled has gone back to work.
        if cutoff.polls_in_vain && wall.end.saturating_sub(clock) <= clock - pieces[0].start {
            pieces.iter_mut().for_each(|piece| piece.kind = Kind::Spin);
            if let Some(line) = pieces[0].line {
                self.inside(Kind::Spin, line, self.last_poll, wall.end);
            }
        }
    }

    /// Whether the time since the last failed poll was too short for work, or is an interruption of a spin.
    fn is_spinning_at(&self, time: u64) -> bool {
        self.lane.pieces.last().is_some_and(|last| match last.kind {
            Kind::Poll => time.saturating_sub(last.end) < Repeats::SPIN_GAP.0,
            Kind::Spin => time.saturating_sub(last.end) < Repeats::SPIN_GAP.0.max(last.end - last.start),
            Kind::Compute | Kind::Call => false,
        })
    }

    fn repeat(&mut self, polls: &Repeats, line: LineId, wall: &Range<u64>) {
        let start = self.clock.unwrap_or(wall.start);
        let end = polls.end.0.clamp(start, wall.end);
        let polling = polls.inside.0.saturating_add(polls.spinning.0).min(end - start);
        let (long_gaps, all_gaps) = (end - start - polling, (end - start).saturating_sub(polls.inside.0));
        let calls = self.lane.calls.entry(line).or_default();
        *calls = calls.saturating_add(polls.count);
        // The scheduler leaves a few long gaps even in a loop that only polls.
        if long_gaps <= polling && all_gaps / polls.count.max(1) < Repeats::SPIN_GAP.0 {
            self.inside(Kind::Spin, line, None, end);
        } else {
            self.inside(Kind::Poll, line, None, start + polling);
            self.compute(Boundary::Call(line), Some(line), end);
        }
    }

    fn compute(&mut self, to: Boundary, line: Option<LineId>, end: u64) {
        let from = self.from.replace(to).unwrap_or(Boundary::Edge);
        self.push(Kind::Compute, Stretch::Between { from, to, region: self.context.region }, line, None, end);
    }

    fn inside(&mut self, kind: Kind, call: LineId, answer: Option<EventId>, end: u64) {
        self.push(kind, Stretch::Inside { call, region: self.context.region }, Some(call), answer, end);
    }

    #[inline]
    fn push(&mut self, kind: Kind, stretch: Stretch, line: Option<LineId>, answer: Option<EventId>, end: u64) {
        let stretch = *self.numbers.entry(stretch).or_insert_with(|| {
            self.lane.stretches.push(stretch);
            self.lane.stretches.len() as u32 - 1
        });
        let start = self.clock.unwrap_or(end);
        self.clock = Some(end.max(start));
        self.lane.pieces.push(Piece { start, end: end.max(start), kind, stretch, line, answer });
    }

    /// Compute that ends at a mark leads up to the next call, or follows the last.
    fn finish(mut self) -> Lane {
        let mut next = self.lane.pieces.iter().rev().find_map(|piece| piece.line);
        for piece in self.lane.pieces.iter_mut().rev() {
            next = piece.line.or(next);
            piece.line = next;
        }
        self.lane
    }
}
