//! The event graph: a lane of vertices per thread, and an edge per message.
//!
//! A vertex has at most three neighbours: those beside it in its lane, and its partner.

mod build;
mod graphml;
mod imported;
mod logical_time;

pub use crate::matching::VertexKind;
pub use graphml::write_graphml;
pub(crate) use imported::import;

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

/// Makes the fingerprint of a job that comes in segments, each with one lane for each rank.
#[derive(Default)]
pub(crate) struct LaneDigests(Vec<(Digest, usize)>);

impl LaneDigests {
    pub fn add(&mut self, graph: &EventGraph) {
        self.0.resize(graph.lanes.len().max(self.0.len()), Default::default());
        for ((digest, length), lane) in self.0.iter_mut().zip(&graph.lanes) {
            *digest = graph.vertices[lane.vertices.clone()].iter().fold(*digest, |digest, it| digest.with(it.identity));
            *length += lane.vertices.len();
        }
    }

    pub fn lengths(&self) -> Vec<usize> {
        self.0.iter().map(|&(_, length)| length).collect()
    }

    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint(Digest::of([self.0.iter().map(|it| it.0.0).fold(0, u64::wrapping_add)]))
    }
}

impl Lane {
    /// The position of a vertex's lane among those of its graph.
    pub fn holding(lanes: &[Self], vertex: usize) -> usize {
        lanes.partition_point(|lane| lane.vertices.end <= vertex)
    }
}

impl EventGraph {
    /// From each vertex to the next of its lane.
    pub fn program_edges(&self) -> impl Iterator<Item = (usize, usize)> + '_ {
        self.lanes.iter().flat_map(|lane| lane.vertices.clone().zip(lane.vertices.start + 1..lane.vertices.end))
    }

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
