//! Sorts every nanosecond of one rank into a category, by thread, region, step and call site.

use super::activity::{Activity, wall_of};
use super::arrivals::Entry;
use super::causes::Causes;
use super::cover::{Cover, CoverCursor};
use super::legend::{Legend, Stretch};
use super::outliers::{self, Outlier};
use super::pieces::{self, Piece, ThreadPieces};
use super::regions::RegionId;
use super::timeline::Timeline;
use super::unfinished;
use super::{Category, Time, Times, grown};
use crate::EventId;
use crate::matching::{Op, Process, ReceiveKind};
use bincode::{Decode, Encode};
use racetrace_trace::{Form, Mark, Operation, Rank, ThreadId};
use rustc_hash::FxHashMap;
use std::ops::{AddAssign, Range};

/// The entry that ended a wait.
#[derive(Clone, Copy, Default, PartialEq, Eq, Encode, Decode)]
pub struct Release {
    pub time: u64,
    pub rank: Rank,
    pub thread: ThreadId,
}

/// One thread's waits for other threads and ranks.
pub type Waits = Cover<Release>;

#[derive(Clone, Copy, Default, Encode, Decode)]
pub struct Counted {
    pub count: u64,
    pub times: Times,
}

impl AddAssign<&Self> for Counted {
    fn add_assign(&mut self, other: &Self) {
        self.count = self.count.saturating_add(other.count);
        self.times += &other.times;
    }
}

#[derive(Default, Encode, Decode)]
pub struct Breakdown {
    /// `None` if the rank never left MPI_Init.
    pub wall: Option<Range<u64>>,
    pub threads: Vec<Times>,
    /// By thread.
    pub waits: Vec<Waits>,
    pub regions: FxHashMap<RegionId, Counted>,
    /// By site of the rank's trace.
    pub sites: Vec<Counted>,
    pub steps: FxHashMap<u64, Times>,
    /// The median pass through each stretch, without its waits.
    pub usual: FxHashMap<Stretch, u64>,
    pub outliers: Vec<Outlier>,
    /// How often its threads went through each stretch.
    passes: FxHashMap<Stretch, u64>,
}

impl Breakdown {
    pub fn of<'a>(process: &'a Process, causes: &Causes<'a>, legend: &Legend) -> Self {
        let Some(wall) = wall_of(process, causes.timeline) else { return Self::default() };
        let (mut breakdown, outstanding) = (Self::default(), outstanding(process, causes.timeline));
        breakdown.sites.resize(process.trace.sites.len(), Counted::default());
        for lane in pieces::by_thread(process, causes.timeline, legend, &wall) {
            let mut sorter =
                Sorter { process, causes, outstanding: outstanding.cursor(), waits: Waits::default(), last: None };
            let mut times = breakdown.add(&lane, &mut sorter);
            let (first, last) = (lane.pieces.first(), lane.pieces.last());
            let recorded = first.zip(last).map_or(wall.end..wall.end, |(first, last)| first.start..last.end);
            times += &sorter.compute(wall.start, recorded.start);
            times += &sorter.compute(recorded.end, wall.end);
            breakdown.threads.push(times);
            breakdown.waits.push(sorter.waits);
        }
        let repeats = process.trace.repeats.iter().map(|(after, polls)| (EventId::new(*after as usize), polls.count));
        for (call, times) in process.own_events().map(|call| (call, 1)).chain(repeats) {
            let count = &mut breakdown.sites[process.trace.call(&process[call]).site.index()].count;
            *count = count.saturating_add(times);
        }
        let reopened = process
            .trace
            .marks
            .iter()
            .zip(&legend.regions.contexts[process.rank().index()])
            .take(process.trace.prelude.marks);
        for (_, context) in reopened.filter(|it| matches!(it.0.mark, Mark::Begin(_)) && process.earlier.is_some()) {
            breakdown.regions.entry(context.region).and_modify(|it| it.count = it.count.saturating_sub(1));
        }
        Self { wall: Some(wall), ..breakdown }
    }

    /// Takes in the next segment of the rank, all but its waits.
    pub fn append(&mut self, next: Self) {
        let end = next.wall.as_ref().map(|wall| wall.end);
        self.wall = self.wall.take().or(next.wall).map(|wall| wall.start..end.unwrap_or(wall.end));
        next.threads.iter().enumerate().for_each(|(thread, times)| *grown(&mut self.threads, thread) += times);
        next.sites.iter().enumerate().for_each(|(site, counted)| *grown(&mut self.sites, site) += counted);
        next.regions.iter().for_each(|(&region, counted)| *self.regions.entry(region).or_default() += counted);
        next.steps.iter().for_each(|(&step, times)| *self.steps.entry(step).or_default() += times);
        let renumbered = |it: Outlier| Outlier { pass: it.pass + self.passes.get(&it.stretch).unwrap_or(&0), ..it };
        self.outliers.extend(next.outliers.into_iter().map(renumbered));
        next.passes.into_iter().for_each(|(stretch, passes)| *self.passes.entry(stretch).or_default() += passes);
        self.usual.extend(next.usual);
    }

    fn add(&mut self, lane: &ThreadPieces, sorter: &mut Sorter) -> Times {
        let mut stretches = vec![(Times::default(), Vec::new()); lane.stretches.len()];
        let (mut step, mut steps) = (None, lane.steps.iter().peekable());
        for (position, piece) in lane.pieces.iter().enumerate() {
            while let Some(&(_, next)) = steps.next_if(|&&(first, _)| first <= position) {
                step = next;
            }
            let (times, (total, passes)) = (sorter.sort(piece), &mut stretches[piece.stretch as usize]);
            *total += &times;
            passes.push(times.working().0);
            if let Some(site) = piece.site {
                self.sites[site.index()].times += &times;
            }
            if let Some(step) = step {
                *self.steps.entry(step).or_default() += &times;
            }
        }
        let mut limits = Vec::new();
        for (stretch, (total, passes)) in lane.stretches.iter().zip(&mut stretches) {
            self.regions.entry(stretch.region()).or_default().times += total;
            *self.passes.entry(*stretch).or_default() += passes.len() as u64;
            let usual = outliers::low_median(passes);
            self.usual.entry(*stretch).or_insert(usual);
            limits
                .push(matches!(stretch, Stretch::Between { .. }).then(|| outliers::Limit::of(passes, usual)).flatten());
        }
        self.outliers.extend(outliers::outliers(lane, &limits));
        lane.entries.iter().for_each(|(&region, count)| self.regions.entry(region).or_default().count += count);
        stretches.iter().map(|(total, _)| total).sum()
    }
}

/// What a call waited for, and the category of the rest of its time.
type CallWaits = ([Option<Entry>; 3], Category);

struct Sorter<'a, 'b> {
    process: &'a Process,
    causes: &'b Causes<'a>,
    outstanding: CoverCursor<'b>,
    waits: Waits,
    /// All pieces of a loop of polls have one answer.
    last: Option<(EventId, CallWaits)>,
}

impl Sorter<'_, '_> {
    #[inline]
    fn sort(&mut self, piece: &Piece) -> Times {
        let (releases, rest) = match (piece.activity, piece.answer) {
            (Activity::Compute, _) => return self.compute(piece.start, piece.end),
            (_, Some(event)) => self.answer(event),
            (Activity::Spin, None) => ([None; 3], Category::LateSender),
            (_, None) => ([None; 3], Category::Transfer),
        };
        let (mut times, mut clock) = (Times::default(), piece.start);
        for (category, entry) in Category::WAITS.into_iter().zip(releases) {
            let Some(entry) = entry.filter(|entry| entry.time > clock) else { continue };
            let until = entry.time.min(piece.end);
            times.spend(category, Time(until - clock));
            self.waits.add(clock, until, Release { time: entry.time, rank: entry.rank, thread: entry.thread });
            clock = until;
        }
        times.spend(rest, Time(piece.end - clock));
        times
    }

    #[inline]
    fn compute(&mut self, start: u64, end: u64) -> Times {
        let length = Time(end - start);
        Times { wall: length, compute: length, overlap: Time(self.outstanding.within(start, end)), ..Times::default() }
    }

    fn answer(&mut self, event: EventId) -> CallWaits {
        if let Some((_, answer)) = self.last.filter(|&(last, _)| last == event) {
            return answer;
        }
        let is_io = self.process.acts(event).iter().any(|act| matches!(act.op(), Op::Io(_)))
            || matches!(self.process.operation(event), Operation::Io { .. });
        let answer = if self.process.trace.is_waiting_in(&self.process[event]) {
            ([None; 3], unfinished::category(self.process, event))
        } else {
            (self.causes.releases(self.process, event), if is_io { Category::Io } else { Category::Transfer })
        };
        self.last.insert((event, answer)).1
    }
}

/// The times between the call that posts an operation and the one that ends it.
fn outstanding(process: &Process, timeline: &Timeline) -> Cover {
    let mut cover = Cover::default();
    for event in process.events() {
        for op in process.posted(event).filter(|op| !matches!(op, Op::Epoch(_))) {
            let Some(end) = process.span(op).end.filter(|&end| end != event) else { continue };
            // Nothing moves between a matched probe and a blocking receive of its message.
            let is_only_held = matches!(op, Op::Receive(receive) if process[receive].kind == ReceiveKind::Claim)
                && matches!(process.operation(end), Operation::ReceiveClaimed { form: Form::Blocking, .. });
            if !is_only_held {
                cover.add(timeline.exit(process, event).0, timeline.entry(process, end).0, ());
            }
        }
    }
    cover
}
