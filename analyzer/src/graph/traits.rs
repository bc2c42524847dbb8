//! Lets `petgraph`'s traversals and algorithms walk an event graph, along its causal edges.

use super::{EventGraph, VertexKind};
use crate::VertexId;
use petgraph::visit::{GraphBase, IntoNeighbors, IntoNodeIdentifiers, NodeCount, Visitable};
use std::collections::HashSet;
use std::iter::{Flatten, Map};
use std::ops::Range;

impl GraphBase for EventGraph {
    type NodeId = VertexId;
    type EdgeId = (VertexId, VertexId);
}

impl NodeCount for EventGraph {
    fn node_count(&self) -> usize {
        self.vertices.len()
    }
}

impl IntoNodeIdentifiers for &EventGraph {
    type NodeIdentifiers = Map<Range<usize>, fn(usize) -> VertexId>;

    fn node_identifiers(self) -> Self::NodeIdentifiers {
        (0..self.vertices.len()).map(VertexId::new)
    }
}

impl IntoNeighbors for &EventGraph {
    type Neighbors = Flatten<std::array::IntoIter<Option<VertexId>, 2>>;

    /// The next vertex of the lane, and then the receive of a send.
    fn neighbors(self, vertex: VertexId) -> Self::Neighbors {
        let next = Some(vertex.index() + 1).filter(|&next| next < self.lane_of(vertex).vertices.end);
        let receive = self[vertex].partner.filter(|_| self[vertex].kind == VertexKind::Send);
        [next.map(VertexId::new), receive].into_iter().flatten()
    }
}

impl Visitable for EventGraph {
    type Map = HashSet<VertexId>;

    fn visit_map(&self) -> Self::Map {
        HashSet::new()
    }

    fn reset_map(&self, map: &mut Self::Map) {
        map.clear();
    }
}
