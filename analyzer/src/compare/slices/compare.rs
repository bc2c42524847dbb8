//! Compares the runs of a setting slice by slice.

use super::calls::active_stacks;
use super::cuts::{self, Cuts, MAX_SLICES, lane_of};
use super::{Slice, SliceNote, SliceRule, Sliced, Slices, Slicing, picks};
use crate::Error;
use crate::compare::divergence::Outline;
use crate::compare::kernel::{Distance, Kernel, Label, Labelled};
use crate::names::Names;
use crate::symbols::Symbols;
use itertools::Itertools;
use rayon::prelude::*;
use std::ops::Range;

/// The most distances that the slices of a setting hold: about a gigabyte.
const MAX_DISTANCES: usize = 50_000_000;

/// One run of the setting.
pub(crate) struct SlicedRun<'a> {
    pub graph: &'a Labelled,
    pub outline: &'a Outline,
    pub sliced: Sliced,
}

/// Sorted stretches of vertices that do not touch.
type Stretches = Vec<Range<usize>>;

/// How much of two runs can be compared.
enum Overlap {
    Whole,
    /// One was cut short, and until then they agree.
    Alike,
    /// One was cut short; these are the vertices of each that both got to.
    Prefixes(Box<[Stretches; 2]>),
}

/// `differ` tells whether two of the runs differ at all.
pub(crate) fn compare(
    mut runs: Vec<SlicedRun<'_>>,
    differ: impl Fn(usize, usize) -> bool + Sync,
    slicing: &Slicing,
    (kernel, label): (Kernel, Label),
    symbols: &Symbols,
) -> Result<Slices, Error> {
    align(&mut runs, &slicing.cut)?;
    let Some(longest) = runs.iter().rev().map(|run| &run.sliced.cuts).max_by_key(|cuts| cuts.count) else {
        return Ok(Slices::default());
    };
    let pairs: Vec<(usize, usize)> = (0..runs.len()).flat_map(|a| (0..a).map(move |b| (a, b))).collect();
    within_limit(longest.count, MAX_SLICES.min(MAX_DISTANCES / pairs.len().max(1)))?;
    let overlaps: Vec<Overlap> =
        pairs.par_iter().map(|&(a, b)| Overlap::of([&runs[a], &runs[b]], || differ(a, b))).collect();
    let slice = |slice| Slice {
        name: cuts::name(&slicing.cut, longest, slice),
        picked_by: Vec::new(),
        pairs: distances(&runs, pairs.iter().zip(&overlaps), slice, slicing, (kernel, label)),
    };
    let mut list: Vec<Slice> = (0..longest.count).into_par_iter().map(slice).collect();

    let samples: Vec<Vec<f64>> =
        list.par_iter().map(|slice| picks::sample(slice.pair_distances().map(|it| it.raw))).collect();
    for &pick in &slicing.picks {
        for slice in picks::apply(pick, &samples) {
            if !list[slice].picked_by.contains(&pick.into()) {
                list[slice].picked_by.push(pick.into());
            }
        }
    }
    let picked: Vec<usize> = (0..list.len()).filter(|&slice| list[slice].stands_out()).collect();
    let counts = runs.iter().flat_map(|run| {
        let stretches = united(picked.iter().flat_map(|&slice| run.sliced.cuts.of_slice(slice)));
        run.sliced.calls.count(&stretches, matches!(slicing.cut, SliceRule::Barriers | SliceRule::Collectives))
    });
    let stacks = active_stacks(counts, symbols);
    Ok(Slices { list, stacks, notes: notes(&runs, longest, &slicing.cut) })
}

/// Makes a slice's number mean the same in all runs.
fn align(runs: &mut [SlicedRun<'_>], cut: &SliceRule) -> Result<(), Error> {
    let merit = |run: &&SlicedRun<'_>| if run.outline.is_complete { usize::MAX } else { run.graph.labels().len() };
    if cut.follows_one_run()
        && let Some(model) = runs.iter().rev().max_by_key(merit)
    {
        let (cuts, outline) = (model.sliced.cuts.clone(), model.outline);
        within_limit(cuts.count, MAX_SLICES)?;
        if cuts.count > 0 {
            runs.par_iter_mut().for_each(|run| run.sliced.cuts = cuts.carried(outline, run.outline));
        }
    } else if *cut == SliceRule::Regions {
        let mut names = Names::default();
        runs.iter_mut().for_each(|run| run.sliced.cuts.align_names(&mut names));
    }
    Ok(())
}

fn within_limit(slices: usize, limit: usize) -> Result<(), Error> {
    if slices > limit { Err(Error::TooManySlices { slices, limit }) } else { Ok(()) }
}

impl Overlap {
    fn of([a, b]: [&SlicedRun<'_>; 2], differ: impl Fn() -> bool) -> Self {
        if a.outline.is_complete && b.outline.is_complete {
            Self::Whole
        } else if differ() {
            let pairs = a.outline.pairs(b.outline);
            Self::Prefixes(Box::new([0, 1].map(|side| united(pairs.iter().map(|pair| pair.compared(side))))))
        } else {
            Self::Alike
        }
    }
}

/// A complete run that lacks the slice did nothing there, and counts as an empty graph.
/// Of a run that was cut short before it, nothing is known.
fn distances<'a>(
    runs: &[SlicedRun<'_>],
    pairs: impl Iterator<Item = (&'a (usize, usize), &'a Overlap)>,
    slice: usize,
    slicing: &Slicing,
    (kernel, label): (Kernel, Label),
) -> Vec<Option<Distance>> {
    // The `message` label promises to tell any two orders apart, and the kernel's graph is undirected.
    let tells_order = label == Label::Message && matches!(kernel, Kernel::WeisfeilerLehman { rounds: 1.. });
    let subgraph = |run: usize, vertices: &[Range<usize>]| {
        let graph = runs[run].graph.induced(vertices);
        if tells_order { graph.with_marked_starts() } else { graph }
    };
    let vertices: Vec<Stretches> = runs.iter().map(|run| run.vertices(slice, slicing.with_neighbours)).collect();
    let complete: Vec<usize> = (0..runs.len()).filter(|&run| runs[run].outline.is_complete).collect();
    let graphs: Vec<Labelled> = complete.iter().map(|&run| subgraph(run, &vertices[run])).collect();
    let whole = kernel.distances(&graphs.iter().collect::<Vec<_>>());
    let place = |run: usize| complete.partition_point(|&other| other < run);
    let is_known = |run: usize| runs[run].outline.is_complete || !vertices[run].is_empty();
    let distance = |(&(a, b), overlap): (&(usize, usize), &Overlap)| {
        (is_known(a) && is_known(b)).then(|| match overlap {
            Overlap::Whole => whole[place(a)][place(b)],
            Overlap::Alike => Distance::default(),
            Overlap::Prefixes(prefixes) => {
                let part = |run: usize, prefix| subgraph(run, &shared(&vertices[run], prefix));
                kernel.distances(&[&part(a, &prefixes[0]), &part(b, &prefixes[1])])[0][1]
            }
        })
    };
    pairs.map(distance).collect()
}

impl SlicedRun<'_> {
    fn vertices(&self, slice: usize, with_neighbours: bool) -> Stretches {
        let own = united(self.sliced.cuts.of_slice(slice));
        let mut all = own.clone();
        let is_inside = |vertex: usize| {
            own.get(own.partition_point(|stretch| stretch.end <= vertex)).is_some_and(|it| it.contains(&vertex))
        };
        let rank_of = |vertex: usize| lane_of(&self.outline.lanes, vertex).rank;
        for vertex in own.iter().filter(|_| with_neighbours).cloned().flatten() {
            let outside = self.graph.across(vertex).filter(|&other| !is_inside(other));
            all.extend(outside.filter(|&other| rank_of(other) != rank_of(vertex)).map(|other| other..other + 1));
        }
        united(all.into_iter())
    }
}

fn united(stretches: impl Iterator<Item = Range<usize>>) -> Stretches {
    let sorted = stretches.filter(|stretch| !stretch.is_empty()).sorted_by_key(|stretch| stretch.start);
    sorted.coalesce(|a, b| if b.start <= a.end { Ok(a.start..a.end.max(b.end)) } else { Err((a, b)) }).collect()
}

fn shared(own: &[Range<usize>], other: &[Range<usize>]) -> Stretches {
    let parts = own.iter().flat_map(|stretch| {
        let others = &other[other.partition_point(|it| it.end <= stretch.start)..];
        let overlapping = others.iter().take_while(|it| it.start < stretch.end);
        overlapping.map(|it| it.start.max(stretch.start)..it.end.min(stretch.end))
    });
    parts.collect()
}

fn notes(runs: &[SlicedRun<'_>], longest: &Cuts, cut: &SliceRule) -> Vec<SliceNote> {
    let complete = runs.iter().filter(|run| run.outline.is_complete);
    let range = complete.map(|run| run.sliced.cuts.count).minmax().into_option();
    let range = range.filter(|(least, most)| least < most && *cut != SliceRule::Regions);
    let uneven = range.map(|(least, most)| SliceNote::Uneven { least, most });
    let cut_short =
        (longest.count > 0 && runs.iter().any(|run| !run.outline.is_complete)).then_some(SliceNote::CutShort);
    [longest.remark.clone(), uneven, cut_short].into_iter().flatten().collect()
}
