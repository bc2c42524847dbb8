//! Windows on the event graphs of several runs, around what matters, as plain data.
//!
//! A window takes the same stretch of the same lanes from each of its runs, so that they can be
//! drawn side by side. Its size does not depend on theirs.

mod choice;
mod cut;
mod focus;
mod rows;
mod steps;
mod subject;
#[cfg(test)]
mod tests;

pub use choice::{Budget, around_findings, first_pair};

use crate::Error;
use crate::graph::VertexKind;
use crate::store::RunFolder;
use crate::symbols::{Place, Symbols};
use focus::Aim;
use racetrace_trace::{JobId, Nanos, Rank, Tag, ThreadId};
use std::ops::Range;
use std::sync::Arc;
use subject::Subject;

pub struct Window {
    pub rows: Vec<Row>,
    /// The first is the run that the others are held against.
    pub cuts: Vec<Cut>,
}

/// A lane that the window shows.
pub struct Row {
    /// As its `Outline` gives it.
    key: u64,
    pub job: JobId,
    pub rank: Rank,
    pub thread: ThreadId,
    /// Counted from the start of the lane. A run's lane may end sooner.
    pub positions: Range<usize>,
}

/// What a window shows of one run.
pub struct Cut {
    pub name: String,
    pub is_complete: bool,
    /// One for each row.
    pub stretches: Vec<Stretch>,
    pub focus: Focus,
    /// The size of the whole run.
    pub all_events: usize,
    pub all_lanes: usize,
}

#[derive(Default)]
pub struct Stretch {
    pub events: Vec<Event>,
    /// How many of them would be the same had the run not been cut short.
    pub certain: usize,
    /// The call that the lane was in when its run was cut short, if the stretch reaches that far.
    pub blocked: Option<Arc<Call>>,
}

pub struct Event {
    pub kind: VertexKind,
    pub call: Arc<Call>,
    /// Equal for events that are the same in two runs.
    pub identity: u64,
    /// Logical time within the window. The parts of a collective over all ranks share one step.
    pub step: u32,
    /// The entry to the call and its exit, on the job's common clock.
    pub span: [Nanos; 2],
    pub message: Option<Message>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    pub function: String,
    pub place: Place,
}

pub struct Message {
    pub peer: Rank,
    /// The tag and the size, where the run tells them.
    pub envelope: Option<(Tag, u64)>,
    pub other_end: OtherEnd,
    /// MPI could have given it to another receive, or at another moment.
    pub races: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OtherEnd {
    At(Spot),
    OutsideWindow,
    Unmatched,
}

/// An event of a cut. The index may be the stretch's length, where the lane has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spot {
    pub row: usize,
    pub index: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Focus {
    pub spot: Spot,
    pub reason: Reason,
}

/// From the most telling to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    /// The run first parts from the window's first run here.
    Divergence,
    /// The run was cut short here: in a blocked call, or else after this event.
    Stop,
    Race,
    Start,
}

impl Window {
    /// Around the place where the runs first part.
    pub fn of_pair(folders: [&RunFolder; 2], symbols: &Symbols) -> Result<Self, Error> {
        let (first, second) = (Subject::load(folders[0], symbols)?, Subject::load(folders[1], symbols)?);
        Ok(Self::around(&Aim::of([&first, &second]), [&first, &second]))
    }

    fn around(aim: &Aim, subjects: [&Subject<'_>; 2]) -> Self {
        let rows = rows::around(aim, subjects);
        let focus = aim.focus_in(&rows);
        // The first run is shown beside others too, so its own reason is one that holds of it alone.
        let holds = aim.reason == Reason::Race || aim.reason == Reason::Stop && !subjects[0].outline.is_complete;
        let own = Focus { reason: if holds { aim.reason } else { Reason::Start }, ..focus };
        let cuts = vec![cut::of(subjects[0], &rows, own), cut::of(subjects[1], &rows, focus)];
        Self { rows, cuts }
    }
}

impl Cut {
    pub fn events(&self) -> impl Iterator<Item = &Event> {
        self.stretches.iter().flat_map(|stretch| &stretch.events)
    }

    pub fn event(&self, spot: Spot) -> Option<&Event> {
        self.stretches[spot.row].events.get(spot.index)
    }

    /// How many events a row shares with another cut of the window before they differ, if they do.
    pub fn first_difference(&self, other: &Self, row: usize) -> Option<usize> {
        let (own, theirs) = (&self.stretches[row], &other.stretches[row]);
        let compared = match self.is_complete && other.is_complete {
            true => own.events.len().max(theirs.events.len()),
            false => own.certain.min(theirs.certain),
        };
        let shared = own.events.iter().zip(&theirs.events).take_while(|(a, b)| a.identity == b.identity).count();
        (shared < compared).then_some(shared)
    }
}
