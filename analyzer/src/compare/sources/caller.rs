//! One way to a source, and what the runs show about it.

use super::{Confirmation, Effect, Example};
use crate::detect::races::Contrast;
use crate::symbols::{CallPath, Excerpt, Place};
use bincode::{Decode, Encode};
use racetrace_trace::Rank;
use serde::Serialize;

/// The call stacks of a source that agree at the first frame where any of its stacks part.
#[derive(Clone, Debug)]
pub struct Caller {
    /// That frame, or the source's own place if it has one stack.
    pub place: Place,
    /// The one with a confirmed effect first, and then the busiest. It is never empty.
    pub stacks: Vec<CallPath>,
    /// Their [`Stack::digest`](crate::symbols::Stack::digest)s.
    pub digests: Vec<u64>,
    /// In the order of `digests`. Several may have the same lines.
    pub(super) paths: Vec<CallPath>,
    pub ranks: Vec<Rank>,
    /// The runs in which it raced or differed, as positions in [`Analysis::runs`](crate::pipeline::Analysis::runs).
    pub runs: Vec<usize>,
    /// Those of them that were seen to answer it differently.
    pub observed_in: Vec<usize>,
    /// Its choices that had another answer, in all runs together.
    pub races: u64,
    pub contrast: Contrast,
    /// Of a difference that the program made: whether several threads call MPI on that rank.
    pub has_threads: bool,
    /// Whether another of its answers is predicted to leave a later receive without a message.
    pub starves: bool,
    pub example: Example,
    /// Around [`Self::line`].
    pub excerpt: Option<Excerpt>,
    /// What `racetrace confirm` found, once it has.
    pub confirmation: Option<Confirmation>,
    pub(super) standing: Standing,
}

/// How much the runs show. The best is the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
pub(super) enum Standing {
    /// Runs first differ here, at this level.
    First(u32),
    Observed(u32),
    /// How harmless its rivals look, and its level.
    Latent(u8, u32),
}

/// Harm that a trace shows, the gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Hazard {
    Overflow,
    Starvation,
    OtherExchange,
}

impl Caller {
    /// The user's line to lead with: its place, unless that lies inside a library.
    pub fn line(&self) -> &Place {
        let path = &self.stacks[0];
        if path.callers().contains(&self.place) { &self.place } else { path.own() }
    }

    /// Whether runs that differ answered it differently.
    pub fn is_observed(&self) -> bool {
        !matches!(self.standing, Standing::Latent(..))
    }

    /// Whether two runs first differ here, with no other difference in its past.
    pub fn is_first(&self) -> bool {
        matches!(self.standing, Standing::First(_))
    }

    /// There are none once `confirm` has tried it and found nothing.
    pub fn hazards(&self) -> Vec<Hazard> {
        let Contrast { overflows, round, .. } = self.contrast;
        let all = [(overflows, Hazard::Overflow), (self.starves, Hazard::Starvation), (round, Hazard::OtherExchange)];
        let is_cleared = self.confirmation.as_ref().is_some_and(|it| it.effect == Effect::NoneSeen);
        all.into_iter().filter_map(|(shows, hazard)| (shows && !is_cleared).then_some(hazard)).collect()
    }

    pub(super) fn lead_with_forced_stack(&mut self) {
        let forced = self.confirmation.as_ref().and_then(|it| it.forced_stack);
        if let Some(place) = self.digests.iter().position(|&digest| Some(digest) == forced) {
            self.stacks.sort_by_key(|path| *path != self.paths[place]);
        }
    }
}
