//! Cuts one run's lanes into pieces, each of which belongs to a slice.

use super::{SliceClock, SliceNote, SliceRule};
use crate::compare::divergence::Outline;
use crate::graph::{EventGraph, Lane, Vertex, VertexKind};
use crate::names::Names;
use bincode::{Decode, Encode};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// The most slices of a run.
pub(super) const MAX_SLICES: usize = 1_000_000;

#[derive(Clone, Debug, Default, Encode, Decode)]
pub(super) struct Cuts {
    /// With more than [`MAX_SLICES`], there may be no pieces.
    pub count: usize,
    /// By slice, where the program's marks name them.
    pub names: Vec<String>,
    /// Why the run was not cut, if it was not.
    pub remark: Option<SliceNote>,
    /// Sorted by slice once the cutting is over. None is empty.
    pub pieces: Vec<LaneSlice>,
}

/// A stretch of one lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
pub(super) struct LaneSlice {
    slice: u32,
    start: u32,
    end: u32,
}

pub(super) fn is_global_barrier(vertex: &Vertex) -> bool {
    vertex.is_global && vertex.kind == VertexKind::Barrier
}

/// The lanes by job, and each job's by rank.
pub(super) fn by_job<'a>(lanes: &'a [&'a Lane]) -> impl Iterator<Item = impl Iterator<Item = &'a [&'a Lane]>> {
    lanes.chunk_by(|a, b| a.job == b.job).map(|job| job.chunk_by(|a, b| a.rank == b.rank))
}

/// A boundary belongs to the slices on both its sides. It cuts the rank's other threads too.
pub(super) fn at_vertices(
    graph: &EventGraph,
    lanes: &[&Lane],
    is_boundary: impl Fn(&Vertex) -> bool,
    if_none: SliceNote,
) -> Cuts {
    let mut cuts = Cuts::default();
    let place = |vertex: usize| (graph.vertices[vertex].event, vertex);
    let mut is_cut = false;
    for job in by_job(lanes) {
        let first = cuts.count;
        for rank in job {
            let vertices = || rank.iter().flat_map(|lane| lane.vertices.clone());
            let mut boundaries: Vec<_> = vertices().filter(|&it| is_boundary(&graph.vertices[it])).map(place).collect();
            boundaries.sort_unstable();
            is_cut |= !boundaries.is_empty();
            for lane in rank {
                cuts.deal(lane.vertices.clone(), |vertex| match boundaries.binary_search(&place(vertex)) {
                    Ok(before) => first + before..first + before + 2,
                    Err(before) => first + before..first + before + 1,
                });
            }
        }
    }
    cuts.remark = (!is_cut).then_some(if_none);
    cuts
}

impl Cuts {
    pub fn none(remark: SliceNote) -> Self {
        Self { remark: Some(remark), ..Self::default() }
    }

    pub fn add(&mut self, slice: usize, vertices: Range<usize>) {
        self.count = self.count.max(slice + 1);
        if !vertices.is_empty() {
            self.pieces.push(LaneSlice { slice: slice as u32, start: vertices.start as u32, end: vertices.end as u32 });
        }
    }

    /// Adds each vertex of a lane to the slices that `slices_of` names.
    pub fn deal(&mut self, lane: Range<usize>, slices_of: impl Fn(usize) -> Range<usize>) {
        let first = self.pieces.len();
        for vertex in lane {
            for slice in slices_of(vertex) {
                match self.pieces[first..].last_mut() {
                    Some(last) if (last.slice as usize, last.end as usize) == (slice, vertex) => last.end += 1,
                    _ => self.add(slice, vertex..vertex + 1),
                }
            }
        }
    }

    /// The stretches of a slice, in order. They may overlap.
    pub fn of_slice(&self, slice: usize) -> impl Iterator<Item = Range<usize>> + '_ {
        let first = self.pieces.partition_point(|piece| (piece.slice as usize) < slice);
        let own = self.pieces[first..].iter().take_while(move |piece| piece.slice as usize == slice);
        own.map(|piece| piece.start as usize..piece.end as usize)
    }

    /// The same cuts in another run: each lane is cut after as many vertices as its counterpart.
    /// What a lane has beyond that goes with its end, and a lane with no counterpart into the last slice.
    pub fn carried(&self, from: &Outline, to: &Outline) -> Self {
        let mut carried = Self { count: self.count, ..Self::default() };
        let mut counterparts = FxHashMap::default();
        for pair in from.pairs(to) {
            match pair.lanes {
                [Some(own), Some(other)] => _ = counterparts.insert(own.vertices.start, &other.vertices),
                [None, Some(other)] => carried.add(self.count.saturating_sub(1), other.vertices.clone()),
                _ => {}
            }
        }
        for piece in &self.pieces {
            let own = &lane_of(&from.lanes, piece.start as usize).vertices;
            let Some(other) = counterparts.get(&own.start) else { continue };
            let carry = |at: usize| if at == own.end { other.end } else { other.end.min(other.start + at - own.start) };
            carried.add(piece.slice as usize, carry(piece.start as usize)..carry(piece.end as usize));
        }
        carried.pieces.sort_unstable();
        carried
    }

    /// Renumbers the slices by their places in `all`, to which it adds the names that are new.
    pub fn align_names(&mut self, all: &mut Names) {
        let numbers: Vec<usize> = self.names.iter().map(|name| all.number(name) as usize).collect();
        self.pieces.iter_mut().for_each(|piece| piece.slice = numbers[piece.slice as usize] as u32);
        self.pieces.sort_unstable();
        self.names = all.to_vec();
        self.count = self.names.len();
    }
}

pub(super) fn lane_of(lanes: &[Lane], vertex: usize) -> &Lane {
    &lanes[Lane::holding(lanes, vertex)]
}

/// Of one of the slices that `cuts` holds.
pub(super) fn name(cut: &SliceRule, cuts: &Cuts, slice: usize) -> String {
    let between = |noun: &str| {
        let from = if slice == 0 { "start".to_owned() } else { format!("{noun} {slice}") };
        if slice + 1 == cuts.count { format!("{from} to end") } else { format!("{from} to {noun} {}", slice + 1) }
    };
    match cut {
        SliceRule::Barriers => between("barrier"),
        SliceRule::Collectives => between("collective"),
        &SliceRule::Windows { clock, length, stride } => {
            let (start, noun) =
                (slice as u64 * stride, if clock == SliceClock::Logical { "logical time " } else { "" });
            format!("{noun}{} to {}", clock.show(start), clock.show(start.saturating_add(length)))
        }
        SliceRule::Count(count) => format!("part {} of {count}", slice + 1),
        SliceRule::BeforeBarriers { .. } => format!("before barrier {}", slice + 1),
        SliceRule::Region(name) => format!("{name}, visit {}", slice + 1),
        SliceRule::Steps | SliceRule::Regions => cuts.names[slice].clone(),
    }
}
