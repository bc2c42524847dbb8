//! The dot products of many graphs' label histograms, without ever building a histogram whole.
//!
//! Labels are dealt into buckets that fit a cache, and each bucket is counted on its own. Most
//! labels occur at most once per graph, so those that many graphs share become columns of a bit
//! matrix, where one population count serves 64 labels.

use super::masks::Masks;
use bincode::{Decode, Encode};
use rayon::prelude::*;

/// About this many labels go into a bucket.
const BUCKET_LABELS: usize = 4096;
/// Dealing into more buckets than this misses the cache on every write.
const MAX_BUCKET_BITS: u32 = 12;
/// Words per graph that the bit matrix gathers before it is multiplied.
const MATRIX_WORDS: usize = 32;

/// A symmetric matrix of dot products, stored as its lower triangle.
#[derive(Encode, Decode)]
pub(super) struct Gram {
    cells: Vec<u64>,
}

impl Gram {
    pub fn zero(graphs: usize) -> Self {
        Self { cells: vec![0; cell(graphs, 0)] }
    }

    pub fn get(&self, a: usize, b: usize) -> u64 {
        self.cells[cell(a.max(b), a.min(b))]
    }

    pub fn add(&mut self, other: &Self) {
        self.cells.iter_mut().zip(&other.cells).for_each(|(sum, term)| *sum += term);
    }

    pub fn plus(mut self, other: Self) -> Self {
        self.add(&other);
        self
    }

    /// Takes each graph's labels, in any order. Their high bits must spread evenly.
    pub fn of(graphs: &[&[u64]]) -> Self {
        let total: usize = graphs.iter().map(|labels| labels.len()).sum();
        let bits = (total / BUCKET_LABELS).next_power_of_two().ilog2().min(MAX_BUCKET_BITS);
        let dealt: Vec<Dealt> = graphs.par_iter().map(|labels| Dealt::new(labels, bits)).collect();
        let buckets = 1_usize << bits;
        (0..buckets)
            .into_par_iter()
            .with_min_len(buckets.div_ceil(4 * rayon::current_num_threads()))
            .fold(|| Counter::new(graphs.len()), |counter, bucket| counter.with_bucket(&dealt, bucket))
            .map(Counter::finish)
            .reduce(|| Self::zero(graphs.len()), Self::plus)
    }
}

#[inline]
fn cell(row: usize, column: usize) -> usize {
    row * (row + 1) / 2 + column
}

/// One graph's labels, sorted by their high bits.
struct Dealt {
    labels: Vec<u64>,
    starts: Vec<u32>,
}

impl Dealt {
    fn new(labels: &[u64], bits: u32) -> Self {
        let bucket = |label: u64| (label >> 1 >> (63 - bits)) as usize;
        let mut starts = vec![0_u32; (1 << bits) + 2];
        labels.iter().for_each(|&label| starts[bucket(label) + 2] += 1);
        (2..starts.len()).for_each(|index| starts[index] += starts[index - 1]);
        let mut dealt = vec![0; labels.len()];
        for &label in labels {
            let next = &mut starts[bucket(label) + 1];
            dealt[*next as usize] = label;
            *next += 1;
        }
        Self { labels: dealt, starts }
    }

    fn bucket(&self, bucket: usize) -> &[u64] {
        &self.labels[self.starts[bucket] as usize..self.starts[bucket + 1] as usize]
    }
}

/// One distinct label of the bucket in hand.
struct DistinctLabel {
    label: u64,
    /// The head of its list of postings, which runs from the last graph to the first.
    latest: u32,
    graphs: u32,
    repeats: bool,
}

/// How often one graph holds one label.
struct Posting {
    graph: u32,
    count: u32,
    earlier: u32,
}

struct Counter {
    graphs: usize,
    gram: Gram,
    /// Labels that every graph holds once.
    common: u64,
    /// An open-addressed table of positions in `tallies`, plus one.
    table: Vec<u32>,
    tallies: Vec<DistinctLabel>,
    postings: Vec<Posting>,
    holders: Vec<(usize, u64)>,
    masks: Masks,
    matrix: Vec<[u64; MATRIX_WORDS]>,
    columns: usize,
}

impl Counter {
    fn new(graphs: usize) -> Self {
        Self {
            graphs,
            gram: Gram::zero(graphs),
            common: 0,
            table: Vec::new(),
            tallies: Vec::new(),
            postings: Vec::new(),
            holders: Vec::new(),
            masks: Masks::default(),
            matrix: vec![[0; MATRIX_WORDS]; graphs],
            columns: 0,
        }
    }

    fn with_bucket(mut self, dealt: &[Dealt], bucket: usize) -> Self {
        let size: usize = dealt.iter().map(|graph| graph.bucket(bucket).len()).sum();
        if self.masks.count(dealt.iter().map(|graph| graph.bucket(bucket)), size) {
            let masks = std::mem::take(&mut self.masks);
            masks.iter().for_each(|mask| self.add_mask(mask));
            self.masks = masks;
            return self;
        }
        self.table.clear();
        self.table.resize((2 * size).next_power_of_two(), 0);
        self.tallies.clear();
        self.postings.clear();
        for (graph, number) in dealt.iter().zip(0..) {
            graph.bucket(bucket).iter().for_each(|&label| self.count(label, number));
        }
        (0..self.tallies.len()).for_each(|tally| self.add(tally));
        self
    }

    #[inline]
    fn count(&mut self, label: u64, graph: u32) {
        let mask = self.table.len() - 1;
        let mut slot = label as usize & mask;
        let next = self.postings.len() as u32;
        while let Some(found) = self.table[slot].checked_sub(1) {
            let tally = &mut self.tallies[found as usize];
            if tally.label == label {
                let latest = &mut self.postings[tally.latest as usize];
                if latest.graph == graph {
                    latest.count += 1;
                    tally.repeats = true;
                } else {
                    self.postings.push(Posting { graph, count: 1, earlier: tally.latest });
                    (tally.latest, tally.graphs) = (next, tally.graphs + 1);
                }
                return;
            }
            slot = (slot + 1) & mask;
        }
        self.postings.push(Posting { graph, count: 1, earlier: 0 });
        self.tallies.push(DistinctLabel { label, latest: next, graphs: 1, repeats: false });
        self.table[slot] = self.tallies.len() as u32;
    }

    #[inline]
    fn add(&mut self, tally: usize) {
        let DistinctLabel { latest, graphs, repeats, .. } = self.tallies[tally];
        if !repeats && graphs as usize == self.graphs {
            self.common += 1;
            return;
        }
        let mut next = latest;
        let holders = (0..graphs).map(|_| {
            let posting = &self.postings[next as usize];
            next = posting.earlier;
            (posting.graph as usize, u64::from(posting.count))
        });
        // A column costs 1/64 of a step for every pair of graphs; a list, one for each pair of holders.
        if !repeats && graphs > 1 && 8 * graphs as usize > self.graphs {
            holders.for_each(|(graph, _)| self.matrix[graph][self.columns / 64] |= 1 << (self.columns % 64));
            self.next_column();
        } else {
            self.holders.clear();
            self.holders.extend(holders);
            for (place, &(row, count)) in self.holders.iter().enumerate() {
                for &(column, other) in &self.holders[place..] {
                    self.gram.cells[cell(row, column)] += count * other;
                }
            }
        }
    }

    /// Takes a label that each graph in `mask` holds once.
    #[inline]
    fn add_mask(&mut self, mut mask: u64) {
        if mask.is_power_of_two() {
            let graph = mask.trailing_zeros() as usize;
            self.gram.cells[cell(graph, graph)] += 1;
        } else if mask == u64::MAX >> (64 - self.graphs) {
            self.common += 1;
        } else {
            while mask != 0 {
                self.matrix[mask.trailing_zeros() as usize][self.columns / 64] |= 1 << (self.columns % 64);
                mask &= mask - 1;
            }
            self.next_column();
        }
    }

    #[inline]
    fn next_column(&mut self) {
        self.columns += 1;
        if self.columns == 64 * MATRIX_WORDS {
            self.multiply_matrix();
        }
    }

    fn multiply_matrix(&mut self) {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("popcnt") {
            #[target_feature(enable = "avx2,popcnt")]
            fn with_vectors(counter: &mut Counter) {
                counter.multiply_rows();
            }
            // SAFETY: the processor has both.
            return unsafe { with_vectors(self) };
        }
        self.multiply_rows();
    }

    #[inline(always)]
    fn multiply_rows(&mut self) {
        let words = self.columns.div_ceil(64);
        for (row, bits) in self.matrix.iter().enumerate() {
            for (column, other) in self.matrix[..=row].iter().enumerate() {
                let shared: u32 = bits[..words].iter().zip(other).map(|(a, b)| (a & b).count_ones()).sum();
                self.gram.cells[cell(row, column)] += u64::from(shared);
            }
        }
        self.matrix.fill([0; MATRIX_WORDS]);
        self.columns = 0;
    }

    fn finish(mut self) -> Gram {
        self.multiply_matrix();
        self.gram.cells.iter_mut().for_each(|sum| *sum += self.common);
        self.gram
    }
}
