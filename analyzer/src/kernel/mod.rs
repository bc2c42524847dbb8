//! Distances between graphs under the Weisfeiler-Lehman subtree kernel (Shervashidze et al., 2011)
//! and the two histogram kernels.

mod gram;
mod labelled;
#[cfg(test)]
mod tests;

pub use labelled::Labelled;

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

impl Kernel {
    pub const MAX_ROUNDS: u32 = 1000;

    /// Between each two of the graphs. Equal graphs share their work.
    pub fn distances(self, graphs: &[&Labelled]) -> Vec<Vec<Distance>> {
        let digests: Vec<u64> = graphs.par_iter().map(|graph| graph.digest()).collect();
        let (mut distinct, mut places) = (Vec::new(), FxHashMap::default());
        let mut place = |(&graph, digest)| {
            *places.entry(digest).or_insert_with(|| {
                distinct.push(graph);
                distinct.len() - 1
            })
        };
        let places: Vec<usize> = graphs.iter().zip(digests).map(&mut place).collect();
        let gram = if distinct.len() > 1 { self.gram(&distinct) } else { Gram::zero(1) };
        let distance = |a: usize, b: usize| {
            let lengths = gram.get(a, a) + gram.get(b, b);
            let square = (lengths - 2 * gram.get(a, b)) as f64;
            Distance { raw: square.sqrt(), normalised: (square / lengths.max(1) as f64).sqrt() }
        };
        places.iter().map(|&a| places.iter().map(|&b| distance(a, b)).collect()).collect()
    }

    fn gram(self, graphs: &[&Labelled]) -> Gram {
        let rounds = match self {
            Self::WeisfeilerLehman { rounds } => rounds,
            Self::VertexHistogram => 0,
            Self::EdgeHistogram => {
                let labels: Vec<Vec<u64>> = graphs.par_iter().map(|graph| graph.edge_labels()).collect();
                return Gram::of(&labels.iter().map(Vec::as_slice).collect::<Vec<_>>());
            }
        };
        let mut sum = Gram::of(&graphs.iter().map(|graph| graph.labels()).collect::<Vec<_>>());
        let mut labels: Vec<Vec<u64>> = vec![Vec::new(); graphs.len()];
        for round in 0..rounds {
            labels.par_iter_mut().zip(graphs).for_each_init(Vec::new, |spare, (labels, graph)| {
                graph.relabel(if round == 0 { graph.labels() } else { labels }, spare);
                std::mem::swap(labels, spare);
            });
            sum = sum.plus(Gram::of(&labels.iter().map(Vec::as_slice).collect::<Vec<_>>()));
        }
        sum
    }
}
