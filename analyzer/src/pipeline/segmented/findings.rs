//! What one segment of a run shows, by itself and beside the same segment of the other runs.

use crate::compare::divergence::{
    Comparison, Dispute, DisputedSite, DisputedSites, Outline, Root, RootCause, differing_calls,
};
use crate::compare::sources::Evidence;
use crate::detect::{AnalyzedRun, races};
use crate::pipeline::doubts::Doubts;
use crate::pipeline::{Divergence, RunSummary};
use crate::symbols::Symbols;
use bincode::{Decode, Encode};
use racetrace_trace::Rank;
use rustc_hash::FxHashSet;

/// Its causal levels count from the start of the segment.
#[derive(Clone, Encode, Decode)]
pub(super) struct Findings {
    pub summary: RunSummary,
    pub doubts: Doubts,
    pub evidence: Evidence,
    pub calls: usize,
    /// By rank, how many vertices it has, and how many of them are certain.
    pub lanes: Vec<[usize; 2]>,
    /// The digests of the stacks that poll in a series, each with whether it was seen to spin there.
    pub series: Vec<(u64, bool)>,
    /// Those of all that poll, each with whether it counts as one that gives up.
    pub polls: Vec<(u64, bool)>,
    /// The runs before it in the list that it differs from.
    pub unlike: Vec<usize>,
    pub contrast: Contrast,
}

/// How it differs from the reference.
#[derive(Clone, Default, Encode, Decode)]
pub(super) struct Contrast {
    pub fork: Option<Fork>,
    pub disputed: DisputedSites,
    /// Each dispute as one that was only observed, and as the cause of a fork.
    pub disputes: Vec<(DisputedSite, [Evidence; 2])>,
    pub differing: Vec<(u64, u64)>,
}

#[derive(Clone, Encode, Decode)]
pub(super) struct Fork {
    pub divergence: Divergence,
    /// Of its vertices: the rank, and the position in the rank's lane.
    pub places: [Option<(usize, usize)>; 2],
    /// Those that a choice of this segment explains.
    pub chosen: Evidence,
    /// The others, each with its rank. They are the program's unless an earlier segment has a dispute.
    pub unexplained: Vec<(Option<Rank>, Evidence)>,
}

/// One segment of each run that has it. The reference comes first.
pub(super) struct Row<'a> {
    pub segments: Vec<Option<(&'a AnalyzedRun, Outline)>>,
    pub positions: &'a [usize],
    pub setting: usize,
    pub symbols: &'a Symbols,
}

impl Row<'_> {
    /// It leaves out the disputes at sites that are `disputed` already, and the fork if the run `has_forked`.
    pub fn findings(&self, place: usize, disputed: &DisputedSites, has_forked: bool) -> Option<Findings> {
        let &(analyzed, _) = self.segments[place].as_ref()?;
        let (run, job, position) = (&analyzed.run, &analyzed.run.jobs[0], self.positions[place]);
        let polling: FxHashSet<_> = run.processes().flat_map(|it| it.polls().map(|(call, _)| it.stack(call))).collect();
        let mut lanes = vec![[0; 2]; job.processes.len()];
        analyzed.graph.lanes.iter().for_each(|lane| lanes[lane.rank.index()] = [lane.vertices.len(), lane.certain]);
        let unlike = Vec::from_iter((0..place).filter(|&other| self.differ([other, place]) == Some(true)));
        Some(Findings {
            summary: RunSummary::of(analyzed, self.setting, self.symbols),
            doubts: Doubts::of(analyzed, position),
            evidence: Evidence::of_run(analyzed, position, self.symbols),
            calls: run.processes().map(|it| it.events().len()).sum(),
            lanes,
            series: races::polls_in_series(run).map(|(it, has_spun)| (run.stack(it).digest(), has_spun)).collect(),
            polls: polling.into_iter().map(|stack| (run.stack(stack).digest(), job.gives_up_at(stack))).collect(),
            contrast: self
                .contrast(place, disputed.clone(), unlike.first() == Some(&0), has_forked)
                .unwrap_or_default(),
            unlike,
        })
    }

    fn pair(&self, places: [usize; 2]) -> Option<([&AnalyzedRun; 2], [&Outline; 2])> {
        let (own, theirs) = (self.segments[places[0]].as_ref()?, self.segments[places[1]].as_ref()?);
        Some(([own.0, theirs.0], [&own.1, &theirs.1]))
    }

    fn differ(&self, places: [usize; 2]) -> Option<bool> {
        let ([own, theirs], outlines) = self.pair(places)?;
        let is_same = |a: usize, b: usize| own.graph.vertices[a].identity == theirs.graph.vertices[b].identity;
        Some(outlines[0].pairs(outlines[1]).iter().any(|pair| pair.first_difference(is_same).is_some()))
    }

    fn contrast(&self, place: usize, mut disputed: DisputedSites, differs: bool, has_forked: bool) -> Option<Contrast> {
        let (runs, outlines) = self.pair([0, place]).filter(|_| place > 0)?;
        let (pairs, positions) = (outlines[0].pairs(outlines[1]), [self.positions[0], self.positions[place]]);
        let describe = |dispute: Dispute<'_>| {
            (
                dispute.site(runs[0]),
                [false, true].map(|is_cause| Evidence::of_dispute(runs, positions, &dispute, is_cause)),
            )
        };
        let comparison = (differs && !has_forked).then(|| Comparison::of(runs, outlines)).flatten();
        Some(Contrast {
            fork: comparison.map(|comparison| Fork::of(&comparison, positions, self.symbols)),
            disputes: disputed.new_disputes(runs, &pairs).into_iter().map(describe).collect(),
            disputed,
            differing: if differs { differing_calls(runs, &pairs) } else { Vec::new() },
        })
    }
}

impl Fork {
    fn of(comparison: &Comparison<'_>, positions: [usize; 2], symbols: &Symbols) -> Self {
        let divergence = Divergence::of(comparison, positions[0], symbols);
        let place = |side: usize| {
            let vertex = divergence.site.vertices[side]?;
            let lane = comparison.runs[side].graph.lane_of(vertex);
            Some((lane.rank.index(), vertex.index() - lane.vertices.start))
        };
        let (mut chosen, mut unexplained) = (Evidence::default(), Vec::new());
        for root @ Root { fork, cause, .. } in &comparison.roots {
            let evidence = Evidence::of_root(comparison, positions, root);
            match cause {
                RootCause::Program => unexplained.push((fork.pair.lanes[0].map(|lane| lane.rank), evidence)),
                RootCause::Choice(_) | RootCause::Unknown => chosen.merge(evidence),
            }
        }
        Self { places: [0, 1].map(place), divergence, chosen, unexplained }
    }
}
