//! The distances to runs that were cut short. Each is over what both runs got to do, which is known only at their ends.

use crate::Error;
use crate::compare::kernel::{Distance, KernelStream, Label, Labelled, Slab};
use crate::graph::EventGraph;
use crate::matching::Run;
use crate::matching::segments::{Halt, Segments};
use crate::store::RunFolder;
use crate::workers::Workers;
use rayon::prelude::*;
use std::ops::Range;

/// Two places among the runs, and by rank how many vertices of each are compared.
pub(super) type Prefixes = ([usize; 2], Vec<usize>);

/// With its lanes by rank.
type SegmentGraph = (Labelled, Vec<Range<usize>>);

/// It reads the runs again. Member 0 gets the distances.
pub(super) fn distances(
    workers: &dyn Workers,
    folders: &[&RunFolder],
    pairs: &[Prefixes],
    rounds: u32,
) -> Result<Vec<Distance>, Halt> {
    let mut distances = Vec::new();
    // So many kernels take less memory than the analysis of the runs did.
    for batch in pairs.chunks(2 * folders.len()) {
        let mut segments = Segments::open(workers, folders)?;
        let mut kernels = Vec::from_iter(batch.iter().map(|_| KernelStream::new(workers, 2, rounds)));
        let mut lengths = Vec::from_iter(folders.iter().map(|folder| vec![0; folder.traces.len()]));
        while let Some(loaded) = segments.next_segments()? {
            let graphs: Vec<SegmentGraph> =
                loaded.into_par_iter().map(|run| run.map(graph_of).unwrap_or_default()).collect();
            let own = Vec::from_iter(graphs.iter().map(|(_, lanes)| Vec::from_iter(lanes.iter().map(Range::len))));
            let mut before = Vec::new();
            for (member, runs) in workers.share(vec![own]).into_iter().enumerate() {
                before.extend(lengths.iter().filter(|_| member == workers.member()).cloned());
                for (lengths, more) in lengths.iter_mut().zip(runs) {
                    lengths.iter_mut().zip(more).for_each(|(length, more)| *length += more);
                }
            }
            for ((pair, limits), kernel) in batch.iter().zip(&mut kernels) {
                let slabs = pair.par_iter().map(|&run| shortened(&graphs[run], &before[run], limits));
                kernel.add(slabs.collect()).map_err(Error::in_temporary_folder)?;
            }
        }
        for kernel in kernels {
            distances.push(kernel.finish().map_err(Error::in_temporary_folder)?[0][1]);
        }
    }
    Ok(distances)
}

fn graph_of(run: Run) -> SegmentGraph {
    let graph = EventGraph::of(&run);
    (graph.labelled(Label::Message), graph.lanes_by_rank(run.processes().count()))
}

fn shortened((graph, lanes): &SegmentGraph, before: &[usize], limits: &[usize]) -> Slab {
    let (mut kept, mut renumbered, mut total) = (Vec::new(), Vec::new(), 0);
    for ((lane, before), limit) in lanes.iter().zip(before).zip(limits) {
        let length = lane.len().min(limit.saturating_sub(*before));
        kept.extend((length > 0).then_some(lane.start..lane.start + length));
        renumbered.push(total..total + length);
        total += length;
    }
    Slab::new(graph.induced(&kept), renumbered)
}
