//! The Weisfeiler-Lehman kernel of graphs that come one segment at a time, with labels that no two vertices share.
//!
//! A round of a segment needs the round before it of both neighbours, so each new segment brings those before it one
//! round further. Where the runs have the same vertices in a segment, its labels are counted at once. Others may have
//! their like in any segment, and wait on disk.
//!
//! In each turn every worker brings one segment, member 0 the earliest, and keeps it through all its rounds.

use super::gram::Gram;
use super::{Distance, Labelled};
use crate::workers::Workers;
use rayon::prelude::*;
use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;

const BUCKETS: usize = 256;

/// By lane, the labels of its first and last vertex; zeros if it has none.
type LaneEnds = Vec<[u64; 2]>;

pub(crate) struct KernelStream<'a> {
    workers: &'a dyn Workers,
    rounds: usize,
    runs: usize,
    /// How many all workers have brought.
    segments: usize,
    /// The latest last.
    window: VecDeque<Segment>,
    gram: Gram,
    spill: Option<File>,
    /// A run, and where each bucket of some of its labels begins in the file.
    spilled: Vec<(usize, Vec<u64>)>,
}

struct Segment {
    number: usize,
    /// By run.
    slabs: Vec<Slab>,
    /// Whether they have the same vertices.
    is_alike: bool,
}

/// One segment of one run. It is empty if the run is over.
#[derive(Default)]
pub(crate) struct Slab {
    graph: Labelled,
    /// By rank.
    lanes: Vec<Range<usize>>,
    labels: Vec<u64>,
    /// By round.
    ends: Vec<LaneEnds>,
}

impl Slab {
    pub fn new(graph: Labelled, lanes: Vec<Range<usize>>) -> Self {
        let mut slab = Self { labels: graph.labels().to_vec(), graph, lanes, ends: Vec::new() };
        slab.note_ends();
        slab
    }

    fn note_ends(&mut self) {
        let ends = |lane: &[u64]| [lane.first(), lane.last()].map(|label| label.copied().unwrap_or(0));
        self.ends.push(self.lanes.iter().map(|lane| ends(&self.labels[lane.clone()])).collect());
    }

    fn relabel(&mut self, [before, after]: [Option<&LaneEnds>; 2]) {
        let end = |ends: Option<&LaneEnds>, lane: usize, side: usize| {
            ends.and_then(|it| it.get(lane)).map_or(0, |it| it[side])
        };
        let lanes = self.lanes.iter().enumerate().filter(|(_, lane)| !lane.is_empty());
        let outside =
            lanes.flat_map(|(rank, lane)| [(lane.start, end(before, rank, 1)), (lane.end - 1, end(after, rank, 0))]);
        let mut next = Vec::new();
        self.graph.relabel_beside(&self.labels, &mut next, &outside.collect::<Vec<_>>());
        self.labels = next;
        self.note_ends();
    }
}

impl<'a> KernelStream<'a> {
    pub fn new(workers: &'a dyn Workers, runs: usize, rounds: u32) -> Self {
        let (segments, window, spill, spilled) = Default::default();
        Self { workers, rounds: rounds as usize, runs, segments, window, gram: Gram::zero(runs), spill, spilled }
    }

    /// Takes this worker's next segment of each run.
    pub fn add(&mut self, slabs: Vec<Slab>) -> io::Result<()> {
        let sum = |slab: &Slab| slab.labels.iter().copied().fold(0, u64::wrapping_add);
        let is_alike = slabs.iter().all(|slab| sum(slab) == sum(&slabs[0]));
        self.window.push_back(Segment { number: self.segments + self.workers.member(), slabs, is_alike });
        self.segments += self.workers.size();
        self.count(self.window.len() - 1)?;
        (0..self.rounds).try_for_each(|round| self.advance(round))?;
        self.window.retain(|segment| segment.number + self.rounds + 1 >= self.segments);
        Ok(())
    }

    /// Member 0 gets the distances.
    pub fn finish(mut self) -> io::Result<Vec<Vec<Distance>>> {
        let (workers, runs) = (self.workers, self.runs);
        for _ in 0..self.rounds.div_ceil(workers.size()) {
            self.add((0..runs).map(|_| Slab::default()).collect())?;
        }
        let buckets = if workers.share(vec![self.spill.is_some()]).contains(&true) { BUCKETS } else { 0 };
        for first in (0..buckets).step_by(workers.size()) {
            let parcels = (first..first + workers.size()).map(|bucket| self.read_bucket(bucket));
            let labels = workers.join_rows(parcels.collect::<Result<_, _>>()?);
            self.gram.add(&Gram::of(&Vec::from_iter(labels.iter().map(Vec::as_slice))));
        }
        let gram = workers.collect(vec![self.gram]).into_iter().reduce(Gram::plus).unwrap_or(Gram::zero(runs));
        Ok((0..runs).map(|a| (0..runs).map(|b| gram.distance(a, b)).collect()).collect())
    }

    /// Brings on the segments whose later neighbours have just reached this round. Each worker has one of them.
    fn advance(&mut self, round: usize) -> io::Result<()> {
        let (size, end) = (self.workers.size(), self.segments.saturating_sub(round + 1));
        let due = end.saturating_sub(size)..end;
        let mut parcels: Vec<Vec<(usize, Vec<LaneEnds>)>> = vec![Vec::new(); size];
        for Segment { number, slabs, .. } in &self.window {
            for neighbour in [number.wrapping_sub(1), number + 1].into_iter().filter(|it| due.contains(it)) {
                let ends = slabs.iter().map(|slab| slab.ends.get(round).cloned().unwrap_or_default());
                parcels[neighbour % size].push((*number, ends.collect()));
            }
        }
        let heard = self.workers.deal(parcels).concat();
        let Some(place) = self.window.iter().position(|it| due.contains(&it.number)) else { return Ok(()) };
        let Segment { number, slabs, .. } = &mut self.window[place];
        let neighbours = [number.wrapping_sub(1), *number + 1].map(|wanted| heard.iter().find(|it| it.0 == wanted));
        slabs.par_iter_mut().enumerate().for_each(|(run, slab)| slab.relabel(neighbours.map(|it| Some(&it?.1[run]))));
        self.count(place)
    }

    /// By run.
    fn read_bucket(&self, bucket: usize) -> io::Result<Vec<Vec<u64>>> {
        let (mut labels, mut bytes) = (vec![Vec::new(); self.runs], Vec::new());
        let Some(file) = self.spill.as_ref().filter(|_| bucket < BUCKETS) else { return Ok(labels) };
        for (run, starts) in &self.spilled {
            bytes.resize((starts[bucket + 1] - starts[bucket]) as usize, 0);
            file.read_exact_at(&mut bytes, starts[bucket])?;
            labels[*run].extend(bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes));
        }
        Ok(labels)
    }

    fn count(&mut self, place: usize) -> io::Result<()> {
        let Segment { slabs, is_alike, .. } = &self.window[place];
        if *is_alike {
            self.gram.add(&Gram::of(&Vec::from_iter(slabs.iter().map(|slab| &slab.labels[..]))));
            return Ok(());
        }
        let file = match &mut self.spill {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        for (run, slab) in slabs.iter().enumerate() {
            let (mut buckets, mut starts) = (vec![Vec::new(); BUCKETS], vec![file.stream_position()?]);
            // The highest bits and the lowest serve the counting.
            slab.labels.iter().for_each(|label| buckets[(label >> 32) as usize % BUCKETS].extend(label.to_ne_bytes()));
            buckets.iter().for_each(|bucket| starts.push(starts[starts.len() - 1] + bucket.len() as u64));
            file.write_all(&buckets.concat())?;
            self.spilled.push((run, starts));
        }
        Ok(())
    }
}
