//! The call sites to blame: races and the places where runs differ, gathered by source line.

mod caller;
mod confirmation;
mod evidence;

pub use caller::{Caller, Hazard};
pub use confirmation::{Confirmation, Effect};
pub(crate) use evidence::Evidence;

use crate::detect::actions::Action;
use crate::detect::races::{Contrast, Kind};
use crate::symbols::{Excerpt, Place};
use bincode::{Decode, Encode};
use racetrace_trace::Rank;
use std::collections::BTreeSet;

/// The calls of one MPI function at one of the user's lines.
#[derive(Clone, Debug)]
pub struct Source {
    pub kind: Kind,
    pub call: String,
    pub place: Place,
    pub excerpt: Option<Excerpt>,
    /// The worst first. It is never empty.
    pub callers: Vec<Caller>,
    /// A stored finding that does not tell which of several callers it is about.
    pub joint_confirmation: Option<Confirmation>,
}

impl Source {
    pub fn worst(&self) -> &Caller {
        &self.callers[0]
    }

    pub fn has_stack(&self, digest: u64) -> bool {
        self.callers.iter().any(|caller| caller.digests.contains(&digest))
    }

    pub fn races(&self) -> u64 {
        self.callers.iter().map(|caller| caller.races).sum()
    }

    pub fn ranks(&self) -> BTreeSet<Rank> {
        self.callers.iter().flat_map(|caller| &caller.ranks).copied().collect()
    }

    pub fn observed_in(&self) -> impl Iterator<Item = &usize> {
        self.callers.iter().flat_map(|caller| &caller.observed_in)
    }

    pub fn is_observed(&self) -> bool {
        self.callers.iter().any(Caller::is_observed)
    }

    pub fn contrast(&self) -> Contrast {
        self.callers.iter().fold(Contrast::default(), |all, caller| all.or(caller.contrast))
    }

    /// The worst that `confirm` found. That no effect showed holds for the source only if it does for every caller.
    pub fn confirmation(&self) -> Option<Confirmation> {
        let found = || self.callers.iter().flat_map(|caller| &caller.confirmation);
        let is_complete = self.callers.iter().all(|caller| caller.confirmation.is_some() || caller.races == 0);
        let worst = found().min_by_key(|it| it.effect).filter(|it| is_complete || it.effect != Effect::NoneSeen);
        let own = worst.map(|it| Confirmation { alternatives: found().map(|it| it.alternatives).sum(), ..it.clone() });
        own.into_iter().chain(self.joint_confirmation.clone()).min_by_key(|it| it.effect)
    }
}

/// Puts the worst source first, and the worst caller first in each.
pub fn rank(sources: &mut [Source]) {
    // One that was never tried may be harmful, so it comes before those that showed no effect.
    let effect = |found: Option<&Confirmation>| found.map_or((Effect::NoneSeen, false), |it| (it.effect, true));
    for source in &mut *sources {
        source.callers.iter_mut().for_each(Caller::lead_with_forced_stack);
        source.callers.sort_by_key(|it| (effect(it.confirmation.as_ref()), it.hazards().is_empty(), it.standing));
    }
    sources.sort_by_cached_key(|source| {
        let (is_first, standing) =
            (source.callers.iter().any(Caller::is_first), source.callers.iter().map(|it| it.standing));
        (effect(source.confirmation().as_ref()), !is_first, source.worst().hazards().is_empty(), standing.min())
    });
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
