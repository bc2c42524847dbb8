//! The layout of the event picture: windows on the event graphs of several runs, around what matters.
//!
//! A window takes the same stretch of the same lanes from each of its runs, so that they can be drawn side by side.
//! Its size does not depend on theirs. What is drawn, in which row, at which step and with which pen is decided here.
//! `plot --kind events` and the report's script only scale that to their pixels.

mod choice;
mod focus;
mod keyed_run;
mod overlay;
mod panel;
mod rows;
mod steps;
#[cfg(test)]
mod tests;

pub use choice::{WindowStage, of_pair};
pub use overlay::Overlay;

use racetrace_analyzer::symbols::Place;
use racetrace_trace::{JobId, Nanos, Rank, Tag, ThreadId};
use serde::Serialize;
use std::ops::Range;
use std::rc::Rc;

pub struct Window {
    pub rows: Vec<Row>,
    /// The first is the run that the others are compared with.
    pub panels: Vec<RunPanel>,
}

/// A lane that the window shows.
#[derive(Clone)]
pub struct Row {
    /// As its `Outline` gives it.
    key: u64,
    job: JobId,
    rank: Rank,
    thread: ThreadId,
    /// Counted from the start of the lane. A run's lane may end sooner.
    pub positions: Range<usize>,
}

/// What a window shows of one run.
#[derive(Clone)]
pub struct RunPanel {
    pub name: String,
    pub is_complete: bool,
    /// One for each row.
    pub tracks: Vec<Track>,
    /// Where the run differs from the window's first, or what else is worth seeing in it.
    focus: Focus,
    /// The call to name at the focus, if that is not its marker's own.
    focus_choice: Option<Rc<CallLabel>>,
    /// The size of the whole run.
    pub all_events: usize,
    pub all_lanes: usize,
}

#[derive(Clone, Default)]
pub struct Track {
    /// The events, and then the call that the lane was blocked in, if that is none of them.
    pub markers: Vec<Marker>,
    /// How many of them would be the same had the run not been cut short.
    certain: usize,
}

#[derive(Clone)]
pub struct Marker {
    pub glyph: Glyph,
    pub call: Rc<CallLabel>,
    /// The earlier call that decided which message it receives: a probe, or the post of a wildcard.
    pub choice: Option<Rc<CallLabel>>,
    /// Whether its call never returned.
    pub is_blocked: bool,
    /// Equal for events that are the same in two runs.
    identity: u64,
    /// Logical time within the window. The parts of a collective over all ranks share one step.
    pub step: u32,
    /// The entry to the call and its exit, or the last moment known, on the job's common clock.
    pub span: [Nanos; 2],
    /// For a part of a collective over all ranks: its job, and how many of those its lane had before.
    meeting: Option<(JobId, usize)>,
    pub message: Option<MessageEnd>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
pub enum Glyph {
    /// MPI_Init or MPI_Finalize.
    Edge,
    Send,
    Receive,
    Collective,
    /// Of a window, or of a shared file pointer.
    Access,
    Blocked,
    /// Around the focus.
    Ring,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
pub enum Pen {
    Ordinary,
    Racing,
    /// The message at the focus.
    Taken,
    /// The message that the other run took at the focus.
    Rival,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct CallLabel {
    pub function: String,
    pub place: Place,
}

#[derive(Clone)]
pub struct MessageEnd {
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

/// A marker of a panel. The index may be the track's length, where the lane has ended.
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    /// The runs first differ here.
    Divergence,
    /// They differ here, and perhaps earlier outside the window.
    Difference,
    /// A run was cut short here: in a blocked call, or else after this event.
    Stop,
    Race,
    Start,
}

impl Window {
    /// "rank 3", with the job and the thread where there are several.
    pub fn lane_names(&self) -> Vec<String> {
        let has_jobs = self.rows.iter().any(|row| row.job > JobId(0));
        let name = |row: &Row| {
            let job = if has_jobs { format!("job {} ", row.job) } else { String::new() };
            let thread = if row.thread.0 > 0 { format!(" thread {}", row.thread.0) } else { String::new() };
            format!("{job}rank {}{thread}", row.rank)
        };
        self.rows.iter().map(name).collect()
    }

    /// The pixels from one row to the next.
    pub fn pitch(&self) -> f64 {
        (380.0 / self.rows.len() as f64).clamp(20.0, 60.0)
    }
}

impl RunPanel {
    pub fn markers(&self) -> impl Iterator<Item = &Marker> {
        self.tracks.iter().flat_map(|track| &track.markers)
    }

    pub fn marker(&self, spot: Spot) -> Option<&Marker> {
        self.tracks.get(spot.row)?.markers.get(spot.index)
    }

    /// How many of the run's events it shows.
    pub fn events(&self) -> usize {
        self.markers().filter(|marker| marker.glyph != Glyph::Blocked).count()
    }
}

impl Marker {
    pub fn drawn_glyph(&self) -> Glyph {
        if self.is_blocked { Glyph::Blocked } else { self.glyph }
    }

    /// The other end of its message, if the window has that.
    pub fn far(&self) -> Option<Spot> {
        if let OtherEnd::At(spot) = self.message.as_ref()?.other_end { Some(spot) } else { None }
    }

    /// That of the arrow which belongs to this marker. A send has its message's arrow, and a receive has
    /// it only if the send is not shown. An arrow with one end is drawn short.
    pub fn pen(&self) -> Option<Pen> {
        let message = self.message.as_ref().filter(|_| self.glyph == Glyph::Send || self.far().is_none())?;
        Some(if message.races { Pen::Racing } else { Pen::Ordinary })
    }
}
