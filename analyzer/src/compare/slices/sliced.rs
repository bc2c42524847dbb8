//! Chooses how a run is cut.

use super::calls::Calls;
use super::cuts::{Cuts, at_vertices, is_global_barrier};
use super::{SliceNote, SliceRule, Slicing, marks, windows};
use crate::detect::AnalyzedRun;
use crate::graph::{Lane, Vertex, VertexKind};
use bincode::{Decode, Encode};

/// What slicing keeps of a run once the run itself is dropped.
#[derive(Encode, Decode)]
pub(crate) struct Sliced {
    pub(super) cuts: Cuts,
    pub(super) calls: Calls,
}

impl Sliced {
    pub fn of(analyzed: &AnalyzedRun, slicing: &Slicing) -> Self {
        let graph = &analyzed.graph;
        let is_chosen = |lane: &&Lane| slicing.ranks.as_ref().is_none_or(|it| it.binary_search(&lane.rank).is_ok());
        let lanes: Vec<&Lane> = graph.lanes.iter().filter(is_chosen).collect();
        let is_collective = |vertex: &Vertex| vertex.is_global && vertex.kind != VertexKind::CollectivePost;
        let mut cuts = match &slicing.cut {
            _ if lanes.is_empty() => Cuts::none(SliceNote::NoEvents),
            SliceRule::Barriers => at_vertices(graph, &lanes, is_global_barrier, SliceNote::NoBarrier),
            SliceRule::Collectives => at_vertices(graph, &lanes, is_collective, SliceNote::NoCollective),
            &SliceRule::Windows { clock, length, stride } => windows::sliding(graph, &lanes, clock, length, stride),
            &SliceRule::Count(count) => windows::counted(graph, &lanes, count),
            &SliceRule::BeforeBarriers { clock, length } => windows::before_barriers(graph, &lanes, clock, length),
            _ if !analyzed.run.folder.provenance.has_calls() => Cuts::none(SliceNote::MarksNotImported),
            SliceRule::Steps => marks::steps(analyzed, &lanes),
            SliceRule::Regions => marks::regions(analyzed, &lanes),
            SliceRule::Region(name) => marks::visits(analyzed, &lanes, name),
        };
        cuts.pieces.sort_unstable();
        Self { cuts, calls: Calls::of(analyzed) }
    }
}
