//! The Weisfeiler-Lehman kernel of graphs that come one segment at a time, with labels that no two vertices share.
//!
//! A round of a segment needs the round before it of both neighbours, so each new segment brings those before it one
//! round further. Where the runs have the same vertices in a segment, its labels are counted at once. Others may have
//! their like in any segment, and wait on disk.

use super::gram::Gram;
use super::{Distance, Labelled};
use rayon::prelude::*;
use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;

const BUCKETS: usize = 256;

pub(crate) struct KernelStream {
    rounds: usize,
    runs: usize,
    /// The latest last. Each has the segments of all runs, and tells whether their vertices are the same.
    window: VecDeque<(Vec<Slab>, bool)>,
    gram: Gram,
    spill: Option<File>,
    /// A run, and where each bucket of some of its labels begins in the file.
    spilled: Vec<(usize, Vec<u64>)>,
}

/// One segment of one run. It is empty if the run is over.
#[derive(Default)]
pub(crate) struct Slab {
    graph: Labelled,
    /// By rank.
    lanes: Vec<Range<usize>>,
    labels: Vec<u64>,
    /// By round and lane, the labels of its first and last vertex.
    edges: Vec<Vec<[u64; 2]>>,
}

impl Slab {
    pub fn new(graph: Labelled, lanes: Vec<Range<usize>>) -> Self {
        let mut slab = Self { labels: graph.labels().to_vec(), graph, lanes, edges: Vec::new() };
        slab.note_edges();
        slab
    }

    fn note_edges(&mut self) {
        self.edges.push(self.lanes.iter().map(|lane| [self.labels[lane.start], self.labels[lane.end - 1]]).collect());
    }

    fn relabel(&mut self, before: Option<&Self>, after: &Self) {
        let Some(round) = self.edges.len().checked_sub(1) else { return };
        let edge = |slab: Option<&Self>, lane: usize, side: usize| Some(slab?.edges.get(round)?.get(lane)?[side]);
        let outside = self.lanes.iter().enumerate().flat_map(|(number, lane)| {
            [
                (lane.start, edge(before, number, 1).unwrap_or(0)),
                (lane.end - 1, edge(Some(after), number, 0).unwrap_or(0)),
            ]
        });
        let mut next = Vec::new();
        self.graph.relabel_beside(&self.labels, &mut next, &outside.collect::<Vec<_>>());
        self.labels = next;
        self.note_edges();
    }
}

impl KernelStream {
    pub fn new(runs: usize, rounds: u32) -> Self {
        Self {
            rounds: rounds as usize,
            runs,
            window: VecDeque::new(),
            gram: Gram::zero(runs),
            spill: None,
            spilled: Vec::new(),
        }
    }

    /// Takes the next segment of each run.
    pub fn add(&mut self, slabs: Vec<Slab>) -> io::Result<()> {
        let sum = |slab: &Slab| slab.labels.iter().copied().fold(0, u64::wrapping_add);
        let is_alike = slabs.iter().all(|slab| sum(slab) == sum(&slabs[0]));
        self.window.push_back((slabs, is_alike));
        let newest = self.window.len() - 1;
        self.count(newest)?;
        for place in (newest.saturating_sub(self.rounds)..newest).rev() {
            let (before, rest) = self.window.make_contiguous().split_at_mut(place);
            let [(own, _), (after, _), ..] = rest else { continue };
            own.par_iter_mut()
                .zip(&*after)
                .enumerate()
                .for_each(|(run, (own, after))| own.relabel(before.last().map(|it| &it.0[run]), after));
            self.count(place)?;
        }
        self.window.drain(..newest.saturating_sub(self.rounds));
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<Vec<Vec<Distance>>> {
        for _ in 0..self.rounds {
            self.add((0..self.runs).map(|_| Slab::default()).collect())?;
        }
        for (bucket, file) in (0..BUCKETS).zip(self.spill.iter().cycle()) {
            let (mut labels, mut bytes) = (vec![Vec::new(); self.runs], Vec::new());
            for (run, starts) in &self.spilled {
                bytes.resize((starts[bucket + 1] - starts[bucket]) as usize, 0);
                file.read_exact_at(&mut bytes, starts[bucket])?;
                labels[*run].extend(bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes));
            }
            self.gram.add(&Gram::of(&Vec::from_iter(labels.iter().map(Vec::as_slice))));
        }
        Ok((0..self.runs).map(|a| (0..self.runs).map(|b| self.gram.distance(a, b)).collect()).collect())
    }

    fn count(&mut self, place: usize) -> io::Result<()> {
        let (slabs, is_alike) = &self.window[place];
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
