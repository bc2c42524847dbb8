//! The event graph: a lane of vertices per thread, and an edge per message.
//!
//! A vertex has at most three neighbours: those beside it in its lane, and its partner.

mod build;
mod graphml;
mod imported;
mod logical_time;
mod numbering;

pub use crate::matching::VertexKind;
pub use graphml::write_graphml;
pub(crate) use imported::import;
pub use numbering::{NumberedGraph, Numbering};

use crate::digest::Digest;
use crate::symbols::Stack;
use crate::{EventId, StackId, VertexId};
use bincode::{Decode, Encode};
use racetrace_trace::{JobId, Nanos, Rank, ThreadId};
use std::ops::{Index, Range};

#[derive(Clone, Debug, Default)]
pub struct EventGraph {
    /// By job, rank and thread. None is empty, and together they cover `vertices` in order.
    pub lanes: Vec<Lane>,
    pub vertices: Vec<Vertex>,
    pub stacks: Vec<Stack>,
    /// Only an imported graph has one.
    pub annex: Option<Annex>,
}

/// What an imported graph holds that a recorded one does not, or works out for itself.
#[derive(Clone, Debug, Default)]
pub struct Annex {
    /// By vertex, as the file has them.
    pub logical_times: Vec<u32>,
    /// By vertex, a number for each text.
    pub event_types: Vec<u64>,
    /// The edges that are neither program order nor a message. ANACIN-X joins the parts of a collective so.
    pub other_edges: Vec<(u32, u32)>,
}

/// One thread's vertices, in program order.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Lane {
    /// A position in [`Run::jobs`](crate::matching::Run::jobs).
    pub job: JobId,
    pub rank: Rank,
    pub thread: ThreadId,
    pub vertices: Range<usize>,
    /// How many of them would be the same had the run not been cut short.
    pub certain: usize,
    /// What names its thread in every run, where threads compete and so may change their first vertices.
    pub lineage: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
pub struct Vertex {
    pub kind: VertexKind,
    /// Whether it is a collective over all ranks of its job.
    pub is_global: bool,
    /// The call that makes it, on its lane's rank.
    pub event: EventId,
    pub stack: StackId,
    /// The other end of its message.
    pub partner: Option<VertexId>,
    /// Since its rank entered MPI_Init.
    pub time: Nanos,
    /// A hash of its rank, kind, route, size and ordinal on that route: the `message` label.
    pub identity: u64,
}

/// Equal for runs that communicated alike, whatever their times, addresses and thread numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Encode, Decode, derive_more::Display)]
#[display("{_0:016x}")]
pub struct Fingerprint(u64);

/// Makes the fingerprint of a job that comes in segments, from the lanes of some or all of its ranks.
#[derive(Default)]
pub(crate) struct LaneDigests(Vec<Digest>);

impl LaneDigests {
    /// Takes what [`EventGraph::identities_by_rank`] gives.
    pub fn add(&mut self, lanes: Vec<Vec<u64>>) {
        self.0.resize(lanes.len().max(self.0.len()), Digest::default());
        self.0.iter_mut().zip(lanes).for_each(|(digest, lane)| *digest = lane.into_iter().fold(*digest, Digest::with));
    }

    pub fn sum(&self) -> u64 {
        self.0.iter().map(|it| it.0).fold(0, u64::wrapping_add)
    }
}

impl Fingerprint {
    /// From the sums of [`LaneDigests`] that together cover a job.
    pub(crate) fn of_sums(sums: impl IntoIterator<Item = u64>) -> Self {
        Self(Digest::of([sums.into_iter().fold(0, u64::wrapping_add)]))
    }
}

impl Lane {
    /// The position of a vertex's lane among those of its graph.
    pub fn holding(lanes: &[Self], vertex: usize) -> usize {
        lanes.partition_point(|lane| lane.vertices.end <= vertex)
    }
}

impl EventGraph {
    /// From each send to its receive.
    pub fn message_edges(&self) -> impl Iterator<Item = (usize, usize)> + '_ {
        let sends = self.vertices.iter().enumerate().filter(|(_, vertex)| vertex.kind == VertexKind::Send);
        sends.filter_map(|(send, vertex)| Some((send, vertex.partner?.index())))
    }

    pub fn fingerprint(&self) -> Fingerprint {
        let lane = |lane: &Lane| Digest::of(self.vertices[lane.vertices.clone()].iter().map(|vertex| vertex.identity));
        let job = |lanes: &[Lane]| Digest::of([lanes.iter().map(lane).fold(0, u64::wrapping_add)]);
        Fingerprint(self.lanes.chunk_by(|a, b| a.job == b.job).map(job).fold(0, u64::wrapping_add))
    }

    /// For a segment, which has at most one lane for each of its so many ranks. The others get an empty one.
    pub(crate) fn lanes_by_rank(&self, ranks: usize) -> Vec<Range<usize>> {
        let mut lanes = vec![0..0; ranks];
        self.lanes.iter().for_each(|lane| lanes[lane.rank.index()] = lane.vertices.clone());
        lanes
    }

    pub(crate) fn identities_by_rank(&self, ranks: usize) -> Vec<Vec<u64>> {
        self.lanes_by_rank(ranks)
            .into_iter()
            .map(|lane| self.vertices[lane].iter().map(|it| it.identity).collect())
            .collect()
    }

    pub fn lane_of(&self, vertex: VertexId) -> &Lane {
        &self.lanes[Lane::holding(&self.lanes, vertex.index())]
    }
}

impl Index<VertexId> for EventGraph {
    type Output = Vertex;

    #[inline]
    fn index(&self, id: VertexId) -> &Vertex {
        &self.vertices[id.index()]
    }
}
