//! The call sites to blame: races and the places where runs differ, gathered by source line.

mod confirmation;
mod evidence;

pub use confirmation::{Confirmation, Effect};
pub(crate) use evidence::Evidence;

use crate::detect::actions::Action;
use crate::detect::races::{Contrast, Kind};
use crate::symbols::{Excerpt, Place};
use bincode::{Decode, Encode};
use racetrace_trace::Rank;

#[derive(Clone, Debug)]
pub struct Source {
    pub kind: Kind,
    /// The MPI function.
    pub call: String,
    pub place: Place,
    /// The call stacks that reach it, each innermost first; the busiest first.
    pub stacks: Vec<Vec<Place>>,
    /// Their [`Stack::digest`](crate::symbols::Stack::digest)s.
    pub digests: Vec<u64>,
    pub ranks: Vec<Rank>,
    /// The runs in which it raced or differed, as positions in [`Analysis::runs`](crate::pipeline::Analysis::runs).
    pub runs: Vec<usize>,
    /// Those of them that were seen to answer it differently.
    pub observed_in: Vec<usize>,
    /// Its choices that had another answer, in all runs together.
    pub races: u64,
    /// Whether runs that differ answered it differently.
    pub observed: bool,
    /// Whether two runs first differ here, with no other difference in its past.
    pub is_first: bool,
    pub contrast: Contrast,
    pub example: Example,
    pub excerpt: Option<Excerpt>,
    /// What `racetrace confirm` found, once it has.
    pub confirmation: Option<Confirmation>,
}

/// What one rank did in each of two runs.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Example<P = Place> {
    pub rank: Rank,
    /// Positions in [`Analysis::runs`](crate::pipeline::Analysis::runs). If they are equal, the second action is
    /// one that could have happened.
    pub runs: [usize; 2],
    pub actions: [Action<P>; 2],
}

/// Calls that differ between two runs only because something before them did.
#[derive(Clone, Debug)]
pub struct Downstream {
    /// Positions in [`Analysis::runs`](crate::pipeline::Analysis::runs).
    pub runs: [usize; 2],
    pub calls: u64,
    pub call_stacks: usize,
}
