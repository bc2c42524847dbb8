//! Cuts a piece out of a trace, and makes it a trace that stands alone.

use crate::{
    Call, Checkpoint, Ending, Event, Ledger, Nanos, Operation, Outcome, Place, Prelude, Requests, SiteId, ThreadId,
    TimedMark, Trace,
};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// Where a piece begins, unless that is the start of its trace.
#[derive(Clone)]
pub struct Opening {
    pub checkpoint: Checkpoint,
    pub time: Nanos,
    /// That of the piece's first event, which stands for MPI_Init.
    pub site: SiteId,
}

impl Trace {
    pub fn end(&self) -> Place {
        Place { events: self.events.len(), marks: self.marks.len() }
    }

    /// The place directly before an event, and after the marks that lead up to it.
    pub fn place_of(&self, event: usize) -> Place {
        Place { events: event, marks: self.marks.partition_point(|mark| mark.events_before as usize <= event) }
    }

    /// The place directly after an event.
    pub fn place_after(&self, event: usize) -> Place {
        Place { events: event + 1, ..self.place_of(event) }
    }

    pub fn feed(&self, ledger: &mut Ledger, Range { start, end }: Range<Place>) {
        self.marks[start.marks..end.marks].iter().for_each(|it| ledger.mark(it.thread, it.mark));
        for event in &self.events[start.events..end.events] {
            self.outcome(event).into_iter().for_each(|outcome| ledger.call(event.thread, self.call(event), outcome));
        }
    }

    /// It counts as closed, and tells nothing of how threads order each other.
    pub fn piece(&self, Range { start, end }: Range<Place>, opening: Option<&Opening>) -> Self {
        let mut piece = Self {
            header: self.header.clone(),
            modules: self.modules.clone(),
            sites: self.sites.clone(),
            names: self.names.clone(),
            communicators: self.communicators.clone(),
            datatypes: self.datatypes.clone(),
            layouts: self.layouts.clone(),
            live_threads: self.live_threads,
            ending: Ending::Closed,
            ..Self::default()
        };
        opening.into_iter().for_each(|opening| piece.open(opening));
        let (range, first) = (start.events as u32..end.events as u32, piece.events.len() as u32);
        let moved = |event: u32| range.contains(&event).then(|| event - range.start + first);
        piece.repeats = entries(&self.repeats, moved);
        piece.payloads = entries(&self.payloads, moved);
        piece.overwrites = entries(&self.overwrites, moved);
        piece.notes = entries(&self.notes, moved);
        piece.guesses = self.guesses.iter().copied().filter_map(moved).collect();
        let mark = |it: &TimedMark| TimedMark {
            events_before: it.events_before.clamp(range.start, range.end) - range.start + first,
            ..*it
        };
        piece.marks.extend(self.marks[start.marks..end.marks].iter().map(mark));
        let (mut calls, mut outcomes) = (Renumbering::of(&self.calls), Renumbering::of(&self.outcomes));
        piece.events.extend(self.events[start.events..end.events].iter().map(|&event| Event {
            call: calls.place(event.call, &mut piece.calls),
            outcome: outcomes.place(event.outcome, &mut piece.outcomes),
            ..event
        }));
        opening.into_iter().for_each(|opening| piece.spell_out_arrays(&opening.checkpoint));
        piece
    }

    /// Adds a call of the main thread that takes no time.
    pub fn push_instant(&mut self, call: Call, time: Nanos) {
        let (number, outcome) = (self.calls.len() as u32, self.outcomes.len() as u32);
        self.events.push(Event { call: number, outcome, thread: ThreadId(0), entry: time, exit: time });
        self.calls.push(call);
        self.outcomes.push(Outcome::Done);
    }

    fn open(&mut self, &Opening { ref checkpoint, time, site }: &Opening) {
        self.push_instant(Call::new(site, Operation::Init), time);
        // A rank that comes late to the piece is late in that call.
        self.events[0].entry = Nanos(0);
        checkpoint.live.iter().for_each(|call| self.push_instant(call.clone(), time));
        let events_before = self.events.len() as u32;
        self.marks.extend(checkpoint.marks.iter().map(|&mark| TimedMark {
            mark,
            thread: ThreadId(0),
            time,
            events_before,
        }));
        self.prelude = Prelude { events: self.events.len(), marks: self.marks.len() };
    }

    /// The first arrays at each site are edits of one that lies before the piece.
    fn spell_out_arrays(&mut self, checkpoint: &Checkpoint) {
        let mut bases: FxHashMap<_, _> =
            checkpoint.arrays.iter().map(|(site, thread, array)| ((*site, *thread), array)).collect();
        for position in 0..self.events.len() {
            if bases.is_empty() {
                return;
            }
            let event = self.events[position];
            let key = (self.call(&event).site, event.thread);
            let Some(&base) = bases.get(&key) else { continue };
            let mut call = self.call(&event).clone();
            if let Operation::Complete { requests, .. } | Operation::Peek { requests, .. } = &mut call.operation {
                let mut array = base.clone();
                requests.apply_to(&mut array);
                *requests = Requests::Listed(array);
                self.events[position].call = self.calls.len() as u32;
                self.calls.push(call);
                if self.outcome(&event) != Some(&Outcome::NotYet) {
                    bases.remove(&key);
                }
            }
        }
    }
}

pub(crate) fn entries<T: Clone>(all: &[(u32, T)], moved: impl Fn(u32) -> Option<u32>) -> Vec<(u32, T)> {
    let mut own: Vec<(u32, T)> = all.iter().filter_map(|(event, it)| Some((moved(*event)?, it.clone()))).collect();
    own.sort_by_key(|&(event, _)| event);
    own
}

/// Copies the entries of a table that are in use into another.
pub(crate) struct Renumbering<'a, T> {
    old: &'a [T],
    places: Vec<u32>,
}

impl<'a, T: Clone> Renumbering<'a, T> {
    const UNUSED: u32 = u32::MAX;

    pub fn of(old: &'a [T]) -> Self {
        Self { old, places: vec![Self::UNUSED; old.len()] }
    }

    /// A position beyond the table stays as it is.
    #[inline]
    pub fn place(&mut self, old: u32, new: &mut Vec<T>) -> u32 {
        let Some(place) = self.places.get_mut(old as usize) else { return old };
        if *place == Self::UNUSED {
            *place = new.len() as u32;
            new.push(self.old[old as usize].clone());
        }
        *place
    }
}
