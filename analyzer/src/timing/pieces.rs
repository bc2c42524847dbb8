//! Tells for each interval of a thread's time which stretch of code it belongs to, and which call it waits for.

use super::activity::{Activity, Anchor, Interval, intervals};
use super::legend::{BoundaryId, Legend, Stretch};
use super::regions::{RegionContext, RegionId};
use super::timeline::Timeline;
use super::{Boundary, grown};
use crate::EventId;
use crate::matching::{Operands, Process};
use racetrace_trace::{Mark, Operation, SiteId};
use rustc_hash::FxHashMap;
use std::ops::Range;

#[derive(Clone, Copy)]
pub struct Piece {
    pub start: u64,
    pub end: u64,
    pub activity: Activity,
    /// A position in [`ThreadPieces::stretches`].
    pub stretch: u32,
    /// The call that it is part of or leads up to. `None` on a thread that makes no calls.
    pub site: Option<SiteId>,
    /// The call whose end it is waiting for: its own, or the one that ends its loop of polls. In a loop that
    /// was cut short, it is the last poll.
    pub answer: Option<EventId>,
}

/// One thread's time.
#[derive(Default)]
pub struct ThreadPieces {
    pub pieces: Vec<Piece>,
    pub stretches: Vec<Stretch>,
    /// Each step holds from a position in `pieces` to the next in this list.
    pub steps: Vec<(usize, Option<u64>)>,
    pub entries: FxHashMap<RegionId, u64>,
}

/// By thread.
pub fn by_thread(process: &Process, timeline: &Timeline, legend: &Legend, wall: &Range<u64>) -> Vec<ThreadPieces> {
    let mut cutters = vec![Cutter::default()];
    cutters[0].lane.pieces.reserve(2 * process.trace.events.len() / process.threads.max(1) as usize);
    intervals(
        process,
        timeline,
        wall,
        #[inline(always)]
        |it| grown(&mut cutters, it.thread.index()).add(process, legend, &it),
    );
    if !process.has_finished() {
        cutters.iter_mut().for_each(|cutter| cutter.answer_streak(cutter.last_poll));
    }
    cutters.into_iter().map(Cutter::finish).collect()
}

#[derive(Default)]
struct Cutter {
    lane: ThreadPieces,
    /// Each piece is looked up here, and an `IndexSet` is slower at that.
    numbers: FxHashMap<Stretch, u32>,
    /// By stretch, the one that came after it last. A loop repeats itself, so this spares most look-ups.
    successors: Vec<u32>,
    /// The start of an interval that is to be joined to the next.
    unfinished: Option<u64>,
    from: Option<BoundaryId>,
    context: RegionContext,
    /// The first piece of the current streak of failed polls.
    streak: Option<usize>,
    /// The latest of those polls.
    last_poll: Option<EventId>,
}

impl Cutter {
    #[inline(always)]
    fn add(&mut self, process: &Process, legend: &Legend, interval: &Interval) {
        let event = match interval.record {
            Anchor::BeforeMark(mark) => {
                let context = legend.regions.contexts[process.rank().index()][mark];
                return self.mark(process.trace.marks[mark].mark, context, interval);
            }
            Anchor::BeforeEnd => return self.between(Boundary::Edge, None, interval),
            Anchor::BeforeCall(event) | Anchor::Call(event) | Anchor::Repeats(event) => event,
        };
        let site = process.trace.call(&process[event]).site;
        let (line, mut answer) = (legend.lines.of_stack(process.stacks[site.index()]), None);
        match interval.activity {
            Activity::Compute => return self.between(Boundary::Call(line), Some(site), interval),
            Activity::Call => {
                let operation = process.operation(event);
                let is_answer = Operands::of(operation).array.is_some()
                    || matches!(
                        operation,
                        Operation::Probe { .. } | Operation::Receive { .. } | Operation::Synchronise { .. }
                    );
                answer = Some(event);
                self.answer_streak(answer.filter(|_| is_answer));
            }
            Activity::Poll => {
                self.streak.get_or_insert(self.lane.pieces.len());
                self.last_poll = Some(event);
            }
            Activity::Spin => self.from = Some(Boundary::Call(line)),
        }
        self.push(Stretch::Inside { call: line, region: self.context.region }, Some(site), answer, interval);
    }

    fn mark(&mut self, mark: Mark, context: RegionContext, interval: &Interval) {
        let boundary = match mark {
            Mark::Begin(_) if context.region != self.context.region => {
                *self.lane.entries.entry(context.region).or_default() += 1;
                Boundary::Begin(context.region)
            }
            Mark::End if context.region != self.context.region => Boundary::End(self.context.region),
            Mark::Step(_) => Boundary::Step,
            // It opens or closes no region, so the code before it goes on after it.
            Mark::Begin(_) | Mark::End => return self.unfinished = self.unfinished.or(Some(interval.time.start)),
        };
        self.between(boundary, None, interval);
        if context.step != self.context.step {
            self.lane.steps.push((self.lane.pieces.len(), context.step));
        }
        self.context = context;
    }

    /// Ends the current streak of failed polls.
    fn answer_streak(&mut self, answer: Option<EventId>) {
        if let Some(first) = self.streak.take() {
            self.lane.pieces[first..].iter_mut().for_each(|piece| piece.answer = answer);
        }
    }

    #[inline(always)]
    fn between(&mut self, to: BoundaryId, site: Option<SiteId>, interval: &Interval) {
        let from = self.from.replace(to).unwrap_or(Boundary::Edge);
        self.push(Stretch::Between { from, to, region: self.context.region }, site, None, interval);
    }

    #[inline(always)]
    fn push(&mut self, stretch: Stretch, site: Option<SiteId>, answer: Option<EventId>, interval: &Interval) {
        let previous = self.lane.pieces.last().map(|piece| piece.stretch as usize);
        let guess = previous.map(|it| self.successors[it]).filter(|&it| self.lane.stretches[it as usize] == stretch);
        let stretch = guess.unwrap_or_else(|| self.number(stretch, previous));
        let (start, end) = (self.unfinished.take().unwrap_or(interval.time.start), interval.time.end);
        let activity = if interval.is_in_vain { Activity::Spin } else { interval.activity };
        self.lane.pieces.push(Piece { start, end, activity, stretch, site, answer });
    }

    fn number(&mut self, stretch: Stretch, previous: Option<usize>) -> u32 {
        let number = *self.numbers.entry(stretch).or_insert_with(|| {
            self.lane.stretches.push(stretch);
            self.successors.push(0);
            self.lane.stretches.len() as u32 - 1
        });
        previous.into_iter().for_each(|it| self.successors[it] = number);
        number
    }

    /// Compute that ends at a mark leads up to the next call, or follows the last.
    fn finish(mut self) -> ThreadPieces {
        let mut next = self.lane.pieces.iter().rev().find_map(|piece| piece.site);
        for piece in self.lane.pieces.iter_mut().rev() {
            next = piece.site.or(next);
            piece.site = next;
        }
        self.lane
    }
}
