//! Cuts a trace into the parts that were recorded, or that the user asks for. Each becomes a rank of a job of its own.

use racetrace_trace::{
    Call, Checkpoint, Ending, Ledger, Mark, Nanos, Opening, Operation, Place, Selection, Site, SiteId, Switch, Trace,
};
use std::ops::Range;

/// Stands for MPI_Init and MPI_Finalize where a part begins and ends.
const EDGE: &str = "the edge of the recorded part";

/// How much of a job a run holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, bincode::Encode, bincode::Decode)]
pub enum Coverage {
    #[default]
    Whole,
    /// No call fell into the part that was asked for.
    Nothing,
    /// Parts that the program has marked, and that are the same in each run.
    Marked,
    /// Parts whose edges fall elsewhere in each run, or that the ranks do not have in common.
    Arbitrary,
}

pub(super) struct Part {
    pub trace: Trace,
    /// What came before it.
    pub earlier: Checkpoint,
    /// Whether the rank made no call after it.
    pub reaches_end: bool,
}

/// The parts of a rank, of which there is at least one.
pub(super) fn of(mut trace: Trace, selection: Option<&Selection>) -> (Vec<Part>, Coverage) {
    forget_windows(&mut trace);
    trace.sites.push(Site { function: EDGE.to_owned(), frames: [].into() });
    let is_timed = trace.switches.iter().any(|it| matches!(it.switch, Switch::On { is_timed: true, .. }))
        || matches!(selection, Some(Selection::Time(_)))
        // One thread's switch catches the others anywhere.
        || trace.events.iter().any(|event| event.thread.0 > 0);
    let mut parts = recorded(&trace);
    if let Some(selection) = selection {
        parts = parts.iter().filter_map(|part| selected(part, selection)).collect();
    }
    if parts.is_empty() {
        return (vec![Part::empty(&trace)], Coverage::Nothing);
    }
    (parts, if is_timed { Coverage::Arbitrary } else { Coverage::Marked })
}

/// Gives each rank as many parts as any has, and the last of them the trace's ending.
pub(super) fn even_out(parts: &mut Vec<Part>, count: usize, (ending, death): (Ending, Option<racetrace_trace::Death>)) {
    let Some(last) = parts.last().map(|last| Part::empty(&last.trace)) else { return };
    parts.resize_with(count, || Part { trace: last.trace.clone(), earlier: Checkpoint::default(), reaches_end: false });
    if let Some(Part { trace, reaches_end, .. }) = parts.last_mut() {
        if !*reaches_end && ending != Ending::Closed {
            // The rank got as far as the edge, and not to MPI_Finalize.
            trace.calls.last_mut().into_iter().for_each(|edge| edge.operation = Operation::Local);
        }
        (trace.ending, trace.death) = (ending, death);
    }
}

impl Part {
    fn empty(trace: &Trace) -> Self {
        Self::cut(trace, Place::default()..Place::default(), Some((Checkpoint::default(), Nanos(0))), Some(Nanos(0)))
    }

    /// `opening` is `None` at the start of the trace, and `closing` at its end.
    fn cut(whole: &Trace, range: Range<Place>, opening: Option<(Checkpoint, Nanos)>, closing: Option<Nanos>) -> Self {
        let site = SiteId(whole.sites.len() as u32 - 1);
        let mut opening = opening.map(|(checkpoint, time)| Opening { checkpoint, time, site });
        let first = whole.marks[range.start.marks..range.end.marks].first();
        if first.is_some_and(|it| matches!(it.mark, Mark::Step(_)) && it.events_before as usize == range.start.events) {
            opening.iter_mut().for_each(|it| it.checkpoint.marks.retain(|mark| !matches!(mark, Mark::Step(_))));
        }
        let mut trace = whole.piece(range, opening.as_ref());
        if let Some(time) = closing {
            let last = trace.events.iter().map(|event| event.exit).max().unwrap_or_default();
            trace.push_instant(Call::new(site, Operation::Finalize), time.max(last));
        }
        Self { trace, earlier: opening.map(|it| it.checkpoint).unwrap_or_default(), reaches_end: closing.is_none() }
    }
}

fn recorded(trace: &Trace) -> Vec<Part> {
    // MPI_Init alone makes no part.
    let mut open =
        trace.switches.first().is_none_or(|first| first.place.events > 1).then_some((Place::default(), None));
    let mut parts = Vec::new();
    for timed in &trace.switches {
        parts.extend(
            open.take().map(|(start, opening)| Part::cut(trace, start..timed.place, opening, Some(timed.time))),
        );
        if let Switch::On { checkpoint, .. } = &timed.switch {
            open = Some((timed.place, Some((Checkpoint::clone(checkpoint), timed.time))));
        }
    }
    parts.extend(open.map(|(start, opening)| Part::cut(trace, start..trace.end(), opening, None)));
    parts
}

fn selected(part: &Part, selection: &Selection) -> Option<Part> {
    let trace = &part.trace;
    let by_time = |time: Nanos| {
        let event = trace.events.iter().position(|event| event.entry >= time)?.max(1);
        Some((trace.place_after(event - 1), trace.events.get(event)?.entry.min(time).max(trace.events[event - 1].exit)))
    };
    let by_step = |step: u64| {
        let marks = trace.marks.iter().position(|it| matches!(it.mark, Mark::Step(own) if own >= step))?;
        Some((Place { events: trace.marks[marks].events_before as usize, marks }, trace.marks[marks].time))
    };
    let ((start, time), end) = match selection {
        Selection::Steps(range) => (by_step(range.start)?, by_step(range.end)),
        Selection::Time(range) => (by_time(range.start)?, by_time(range.end)),
        Selection::Switched => return None,
    };
    let range = start..end.map_or(trace.end(), |it| it.0);
    (range.start.events < range.end.events && range.start.marks <= range.end.marks).then_some(())?;
    let mut ledger = Ledger::new(trace.header.rank, usize::MAX);
    ledger.count_from(&part.earlier);
    trace.feed(&mut ledger, Place::default()..start);
    let cut = Part::cut(trace, range, Some((ledger.checkpoint(), time)), end.map(|it| it.1));
    Some(Part { reaches_end: cut.reaches_end && part.reaches_end, ..cut })
}

/// A checkpoint holds no epochs, so accesses count as calls that are not modelled.
fn forget_windows(trace: &mut Trace) {
    for call in &mut trace.calls {
        if matches!(call.operation, Operation::Access { .. } | Operation::Synchronise { .. }) {
            call.operation = Operation::Unmodelled;
        }
    }
}
