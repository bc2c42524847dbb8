//! Distances between graphs under the Weisfeiler-Lehman subtree kernel (Shervashidze et al., 2011)
//! and the two histogram kernels.

mod gram;
mod labelled;
mod labels;
mod masks;
mod prefixes;
mod stream;
#[cfg(test)]
mod tests;

pub use labelled::Labelled;
pub use labels::Label;
pub(crate) use prefixes::Numbered;
pub(crate) use stream::{KernelStream, Slab};

use crate::workers::{Alone, Workers};
use gram::Gram;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kernel {
    /// Sums the dot products of the label histograms of rounds 0 to `rounds`.
    WeisfeilerLehman { rounds: u32 },
    /// The dot product of the histograms of the vertices' labels.
    VertexHistogram,
    /// The same for edges, each labelled by the difference between its ends' labels. With logical
    /// times, that is ANACIN-X's logical latency.
    EdgeHistogram,
}

impl Default for Kernel {
    fn default() -> Self {
        Self::WeisfeilerLehman { rounds: 5 }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Distance {
    /// sqrt(Kii + Kjj - 2 Kij).
    pub raw: f64,
    /// Divided by sqrt(Kii + Kjj), which puts it between 0 and 1.
    pub normalised: f64,
}

impl Distance {
    /// From Kii + Kjj, and Kij.
    fn of(lengths: u64, product: u64) -> Self {
        let square = (lengths - 2 * product) as f64;
        Self { raw: square.sqrt(), normalised: (square / lengths.max(1) as f64).sqrt() }
    }
}

impl Gram {
    fn distance(&self, a: usize, b: usize) -> Distance {
        Distance::of(self.get(a, a) + self.get(b, b), self.get(a, b))
    }
}

impl Kernel {
    pub const MAX_ROUNDS: u32 = 1000;

    /// `None` for the one kernel that counts no labels of vertices.
    pub(crate) fn rounds(self) -> Option<u32> {
        match self {
            Self::WeisfeilerLehman { rounds } => Some(rounds),
            Self::VertexHistogram => Some(0),
            Self::EdgeHistogram => None,
        }
    }

    /// Between each two of the graphs. Equal graphs share their work.
    pub fn distances(self, graphs: &[&Labelled]) -> Vec<Vec<Distance>> {
        let numbered = graphs.par_iter().enumerate().map(|(number, &graph)| (number, graph.digest(), graph));
        self.distances_in(&Alone, &numbered.collect::<Vec<_>>())
    }

    /// Each member brings some of the graphs, with numbers that put them all in order and with their
    /// digests. Member 0 gets the distances.
    pub(crate) fn distances_in(self, workers: &dyn Workers, own: &[(usize, u64, &Labelled)]) -> Vec<Vec<Distance>> {
        let mut all = workers.share(own.iter().map(|&(number, digest, _)| (number, digest)).collect());
        all.sort_unstable();
        // For each distinct graph, its place among them and the number of its first copy.
        let mut distinct: FxHashMap<u64, (usize, usize)> = FxHashMap::default();
        for &(number, digest) in &all {
            let place = distinct.len();
            distinct.entry(digest).or_insert((place, number));
        }
        let firsts = own.iter().filter(|(number, digest, _)| distinct[digest].1 == *number);
        let (places, graphs): (Vec<_>, Vec<_>) = firsts.map(|(_, digest, graph)| (distinct[digest].0, *graph)).unzip();
        let count = |labels: &[&[u64]]| count_block(workers, distinct.len(), &places, labels);
        let block = if distinct.len() > 1 { self.gram(&graphs, &count) } else { Gram::zero(1) };
        let Some(gram) = workers.collect(vec![block]).into_iter().reduce(Gram::plus) else { return Vec::new() };
        let places: Vec<usize> = all.iter().map(|(_, digest)| distinct[digest].0).collect();
        places.iter().map(|&a| places.iter().map(|&b| gram.distance(a, b)).collect()).collect()
    }

    fn gram(self, graphs: &[&Labelled], count: &dyn Fn(&[&[u64]]) -> Gram) -> Gram {
        let Some(rounds) = self.rounds() else {
            let labels: Vec<Vec<u64>> = graphs.par_iter().map(|graph| graph.edge_labels()).collect();
            return count(&labels.iter().map(Vec::as_slice).collect::<Vec<_>>());
        };
        let mut sum = count(&graphs.iter().map(|graph| graph.labels()).collect::<Vec<_>>());
        let mut labels: Vec<Vec<u64>> = vec![Vec::new(); graphs.len()];
        for round in 0..rounds {
            labels.par_iter_mut().zip(graphs).for_each_init(Vec::new, |spare, (labels, graph)| {
                graph.relabel(if round == 0 { graph.labels() } else { labels }, spare);
                std::mem::swap(labels, spare);
            });
            sum = sum.plus(count(&labels.iter().map(Vec::as_slice).collect::<Vec<_>>()));
        }
        sum
    }
}

/// Each member counts one block of the labels, in all `total` graphs. It brings the labels of those at `places`.
fn count_block(workers: &dyn Workers, total: usize, places: &[usize], labels: &[&[u64]]) -> Gram {
    if workers.size() == 1 {
        return count_at(total, places.iter().copied().zip(labels.iter().copied()));
    }
    let mut parcels: Vec<Vec<(usize, Vec<u64>)>> =
        vec![places.iter().map(|&place| (place, Vec::new())).collect(); workers.size()];
    for (graph, labels) in labels.iter().enumerate() {
        // The highest bits pick a bucket and the lowest a slot there, so the middle ones pick the member.
        labels.iter().for_each(|&label| parcels[(label >> 24) as u32 as usize % workers.size()][graph].1.push(label));
    }
    let received = workers.deal(parcels);
    count_at(total, received.iter().flatten().map(|(place, labels)| (*place, &labels[..])))
}

fn count_at<'a>(total: usize, placed: impl Iterator<Item = (usize, &'a [u64])>) -> Gram {
    let mut graphs: Vec<&[u64]> = vec![&[]; total];
    placed.for_each(|(place, labels)| graphs[place] = labels);
    Gram::of(&graphs)
}
