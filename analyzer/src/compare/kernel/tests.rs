use super::*;
use crate::VertexId;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::collections::BTreeMap;

#[derive(Clone, Debug)]
struct Plain {
    labels: Vec<u64>,
    joined: Vec<bool>,
    partners: Vec<Option<usize>>,
    others: Vec<(u32, u32)>,
}

impl Plain {
    fn new(vertices: &[(u64, bool, usize)]) -> Self {
        let mut partners = vec![None; vertices.len()];
        for (a, &(_, _, wish)) in vertices.iter().enumerate() {
            if wish < vertices.len() && wish != a && partners[a].is_none() && partners[wish].is_none() {
                (partners[a], partners[wish]) = (Some(wish), Some(a));
            }
        }
        let joined = vertices.iter().enumerate().map(|(index, vertex)| index > 0 && vertex.1).collect();
        Self { labels: vertices.iter().map(|vertex| vertex.0).collect(), joined, partners, others: Vec::new() }
    }

    /// With those of the edges that fit and are new.
    fn with_edges(mut self, edges: &[(u32, u32)]) -> Self {
        for &(a, b) in edges {
            if (a.max(b) as usize) < self.labels.len() && !self.neighbours(a as usize).contains(&(b as usize)) {
                self.others.push((a, b));
            }
        }
        self
    }

    fn neighbours(&self, vertex: usize) -> Vec<usize> {
        let before = self.joined[vertex].then(|| vertex - 1);
        let after = (self.joined.get(vertex + 1) == Some(&true)).then_some(vertex + 1);
        let others = self.others.iter().filter(|&&(a, b)| [a, b].contains(&(vertex as u32)));
        let others = others.map(|&(a, b)| (a + b) as usize - vertex);
        [before, after, self.partners[vertex]].into_iter().flatten().chain(others).collect()
    }

    fn packed(&self) -> Labelled {
        let partners = self.partners.iter().map(|partner| partner.map(VertexId::new));
        Labelled::new(self.labels.clone(), self.joined.iter().copied().zip(partners)).with_edges(&self.others)
    }
}

/// The textbook algorithm: a dictionary of signatures, and one histogram per graph.
fn obvious_distances(graphs: &[Plain], rounds: u32) -> Vec<Vec<f64>> {
    let mut labels: Vec<Vec<u64>> = graphs.iter().map(|graph| graph.labels.clone()).collect();
    let mut histograms = vec![BTreeMap::<(u32, u64), i64>::new(); graphs.len()];
    for round in 0..=rounds {
        let mut dictionary = BTreeMap::new();
        for ((graph, labels), histogram) in graphs.iter().zip(&mut labels).zip(&mut histograms) {
            labels.iter().for_each(|&label| *histogram.entry((round, label)).or_default() += 1);
            let relabel = |vertex| {
                let mut around: Vec<u64> = graph.neighbours(vertex).into_iter().map(|other| labels[other]).collect();
                around.sort();
                let next = dictionary.len() as u64;
                *dictionary.entry((labels[vertex], around)).or_insert(next)
            };
            *labels = (0..labels.len()).map(relabel).collect();
        }
    }
    let dot = |a: usize, b: usize| -> i64 {
        histograms[a].iter().map(|(key, count)| count * histograms[b].get(key).unwrap_or(&0)).sum()
    };
    let all = 0..graphs.len();
    all.clone()
        .map(|a| all.clone().map(|b| ((dot(a, a) + dot(b, b) - 2 * dot(a, b)) as f64).sqrt()).collect())
        .collect()
}

/// A graph with a vertex for each edge, labelled by the difference between the edge's ends.
fn edges_as_vertices(graph: &Plain) -> Plain {
    let edges = (0..graph.labels.len()).flat_map(|a| graph.neighbours(a).into_iter().map(move |b| (a, b)));
    let differences = edges.filter(|(a, b)| a <= b).map(|(a, b)| graph.labels[a].abs_diff(graph.labels[b]));
    Plain::new(&differences.map(|label| (label, false, usize::MAX)).collect::<Vec<_>>())
}

fn fast_distances(graphs: &[Plain], kernel: Kernel) -> Vec<Vec<f64>> {
    let packed: Vec<Labelled> = graphs.iter().map(Plain::packed).collect();
    let distances = kernel.distances(&packed.iter().collect::<Vec<_>>());
    distances.iter().map(|row| row.iter().map(|distance| distance.raw).collect()).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 128, ..ProptestConfig::default() })]

    #[test]
    fn the_kernels_equal_the_textbook_ones(
        graphs in (1..40_u64).prop_flat_map(|labels| {
            prop::collection::vec(prop::collection::vec((0..labels, prop::bool::weighted(0.8), 0..40_usize), 0..25), 1..20)
        }),
        others in prop::collection::vec((0..25_u32, 0..25_u32), 0..12),
        rounds in 0..5_u32,
    ) {
        let graphs: Vec<Plain> = graphs.iter().map(|vertices| Plain::new(vertices).with_edges(&others)).collect();
        prop_assert_eq!(fast_distances(&graphs, Kernel::WeisfeilerLehman { rounds }), obvious_distances(&graphs, rounds));
        prop_assert_eq!(fast_distances(&graphs, Kernel::VertexHistogram), obvious_distances(&graphs, 0));
        let edges: Vec<Plain> = graphs.iter().map(edges_as_vertices).collect();
        prop_assert_eq!(fast_distances(&graphs, Kernel::EdgeHistogram), obvious_distances(&edges, 0));
    }
}

#[test]
fn large_graphs_that_share_most_labels_get_the_textbook_distances() {
    let graph = |number: u64| {
        let label = |index: u64| index * 8 + if (index + number).is_multiple_of(7) { number } else { 0 };
        Plain::new(
            &(0..9000)
                .map(|index| (label(index), !index.is_multiple_of(500), (index * 31 % 9000) as usize))
                .collect::<Vec<_>>(),
        )
    };
    let graphs: Vec<Plain> = (0..4).map(graph).collect();
    assert_eq!(fast_distances(&graphs, Kernel::WeisfeilerLehman { rounds: 2 }), obvious_distances(&graphs, 2));
}

#[test]
fn graphs_that_share_no_label_are_at_normalised_distance_one() {
    let [a, b] = [1, 2].map(|label| Plain::new(&[(label, false, 9), (label, true, 9)]).packed());
    assert_eq!(Kernel::default().distances(&[&a, &b])[0][1].normalised, 1.0);
}

#[test]
fn an_induced_subgraph_keeps_only_the_edges_inside_it() {
    let whole =
        Plain::new(&[(0, true, 4), (1, true, 9), (2, true, 3), (3, true, 9), (4, true, 9), (5, true, 9)]).packed();
    assert_eq!(whole.induced(&[0..2, 2..3, 4..6]).edges().collect::<Vec<_>>(), [(0, 1), (1, 2), (0, 3), (3, 4)]);
}
