//! The call sites to blame: races and the places where runs part, gathered by source line.

mod evidence;
mod finding;

pub(crate) use evidence::Evidence;
pub use finding::{Effect, Finding};

use crate::detect::races::{Contrast, Kind};
use crate::symbols::{Excerpt, Place};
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
    /// The runs in which it raced or parted, as positions in [`Analysis::runs`](crate::pipeline::Analysis::runs).
    pub runs: Vec<usize>,
    /// Those of them that were seen to answer it differently.
    pub observed_in: Vec<usize>,
    /// Its choices that had another answer, in all runs together.
    pub races: u64,
    /// Whether runs that differ answered it differently.
    pub observed: bool,
    /// Whether two runs first part here, with no other difference in its past.
    pub is_first: bool,
    pub contrast: Contrast,
    pub example: String,
    pub excerpt: Option<Excerpt>,
    /// What `racetrace confirm` found, once it has.
    pub finding: Option<Finding>,
}

impl Source {
    /// What usually removes a source of this sort.
    pub fn cure(&self) -> &'static str {
        match self.kind {
            Kind::Program => {
                "Look for what feeds this call: an unseeded random number, a clock, threads, or uninitialised memory."
            }
            Kind::MatchOrder if self.contrast.round || self.contrast.tag => {
                "Give each phase a tag or communicator of its own and receive on that alone, or put a barrier between the phases."
            }
            Kind::MatchOrder => {
                "Name the sender, or store each message by its sender and use them in the order of ranks."
            }
            Kind::CompletionOrder if self.call == "MPI_Cancel" => {
                "End the exchange with a last message, and cancel only receives that nothing can match."
            }
            Kind::CompletionOrder if self.call.starts_with("MPI_Wait") => {
                "Use MPI_Waitall and then handle the requests in a fixed order."
            }
            Kind::CompletionOrder => {
                "Wait at a fixed point of the program, and handle what has arrived in a fixed order."
            }
        }
    }
}

/// Calls that differ between two runs only because something before them did.
#[derive(Clone, Debug)]
pub struct Downstream {
    /// Positions in [`Analysis::runs`](crate::pipeline::Analysis::runs).
    pub runs: [usize; 2],
    pub calls: u64,
    pub call_stacks: usize,
}
