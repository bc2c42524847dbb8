//! When in the run do runs differ: distances slice by slice, and the slices that stand out.
//! `docs/slices.md` defines the cuts and the picks.

mod calls;
mod compare;
mod cuts;
mod marks;
mod options;
mod picks;
mod sliced;
mod statistics;
#[cfg(test)]
mod tests;
mod windows;

pub use options::{Pick, SliceClock, SliceRule, Slicing};

pub(crate) use compare::{SlicedRun, compare};
pub(crate) use sliced::Sliced;

use crate::compare::kernel::Distance;
use crate::compare::sources::Source;
use crate::symbols::CallPath;
use bincode::{Decode, Encode};
use serde::Serialize;

/// The slices of one setting's runs.
#[derive(Clone, Debug, Default)]
pub struct Slices {
    /// In the order of the run.
    pub list: Vec<Slice>,
    /// The call stacks in the slices that stand out; the busiest first.
    pub stacks: Vec<ActiveStack>,
    pub notes: Vec<SliceNote>,
}

/// Why there are no slices, or what to know when reading them.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub enum SliceNote {
    NoEvents,
    NoBarrier,
    NoBarrierForWindows,
    NoCollective,
    MarksNotImported,
    NoSteps,
    NoRegions,
    NoSuchRegion { wanted: String, others: Vec<String> },
    Uneven { least: usize, most: usize },
    CutShort,
}

#[derive(Clone, Debug, Serialize)]
pub struct Slice {
    /// Such as "barrier 3 to barrier 4".
    pub name: String,
    /// The names of the picks by which it stands out.
    pub picked_by: Vec<&'static str>,
    /// The lower triangle of the matrix, row by row.
    #[serde(skip)]
    pairs: Vec<Option<Distance>>,
}

#[derive(Clone, Debug)]
pub struct ActiveStack {
    /// The MPI function.
    pub call: String,
    pub path: CallPath,
    /// In all runs together.
    pub events: u64,
    /// A position in [`Analysis::sources`](crate::pipeline::Analysis::sources), if the call is to blame.
    pub source: Option<usize>,
    digests: Vec<u64>,
}

impl Slices {
    pub(crate) fn mark_sources(&mut self, sources: &[Source]) {
        for stack in &mut self.stacks {
            stack.source = sources.iter().position(|it| stack.digests.iter().any(|own| it.has_stack(*own)));
        }
    }
}

impl Slice {
    /// Between two of the setting's runs. `None` if one was cut short before this slice.
    pub fn distance(&self, a: usize, b: usize) -> Option<Distance> {
        let (row, column) = (a.max(b), a.min(b));
        if a == b { Some(Distance::default()) } else { self.pairs[row * (row - 1) / 2 + column] }
    }

    /// The distance of each pair of runs that has one, once.
    pub fn pair_distances(&self) -> impl Iterator<Item = Distance> + '_ {
        self.pairs.iter().flatten().copied()
    }

    pub fn stands_out(&self) -> bool {
        !self.picked_by.is_empty()
    }
}
