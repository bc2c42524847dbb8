//! Distances between parts of graphs in which no two vertices share a label, as between runs that were cut short.
//!
//! Each pair has parts of its own, so no work is shared between pairs. But nothing need be hashed: a vertex keeps its
//! like in the other graph for as many rounds as the nearest vertex with other neighbours is away.

use super::{Distance, Labelled};
use rustc_hash::FxHashMap;
use std::ops::Range;

const NONE: u32 = u32::MAX;

/// The graphs of a setting, with one number for each distinct label.
pub(crate) struct Numbered {
    /// By graph and vertex: its number, and its neighbours. One that it lacks is the vertex after the last.
    graphs: Vec<Vec<(u32, [u32; 3])>>,
    labels: usize,
}

/// One graph, with the vertex that each number has in it.
pub(crate) struct Row<'a> {
    all: &'a Numbered,
    graph: usize,
    vertices: Vec<u32>,
}

impl Numbered {
    /// `None` if some graph has a label twice, or further edges.
    pub fn of<'a>(graphs: impl Iterator<Item = &'a Labelled>) -> Option<Self> {
        let (mut numbers, mut all) = (FxHashMap::<u64, (u32, usize)>::default(), Vec::new());
        for (position, graph) in graphs.enumerate() {
            let vertex = |(vertex, &label): (usize, &u64)| {
                let next = numbers.len() as u32;
                let (number, holder) = numbers.entry(label).or_insert((next, usize::MAX));
                (std::mem::replace(holder, position) != position).then_some((*number, graph.neighbours(vertex)?))
            };
            all.push(graph.labels().iter().enumerate().map(vertex).collect::<Option<_>>()?);
        }
        Some(Self { graphs: all, labels: numbers.len() })
    }

    pub fn row(&self, graph: usize) -> Row<'_> {
        let mut vertices = vec![NONE; self.labels];
        (0..).zip(&self.graphs[graph]).for_each(|(vertex, &(number, _))| vertices[number as usize] = vertex);
        Row { all: self, graph, vertices }
    }
}

impl Row<'_> {
    /// Between the subgraphs on these vertices of its own graph and of `other`.
    pub fn distance(&self, other: usize, ranges: [&[Range<usize>]; 2], rounds: u32) -> Distance {
        let [own, theirs] = [self.graph, other].map(|graph| &self.all.graphs[graph]);
        // By vertex, a word for its label if it is inside, and else zero.
        let [own_words, their_words] = [(own, ranges[0]), (theirs, ranges[1])].map(|(graph, ranges)| {
            let mut words = vec![0; graph.len() + 1];
            for range in ranges {
                words[range.clone()]
                    .iter_mut()
                    .zip(&graph[range.clone()])
                    .for_each(|(word, it)| *word = crate::digest::scramble(u64::from(it.0) + 1));
            }
            words
        });
        let around = |words: &[u64], neighbours: [u32; 3]| {
            neighbours.iter().map(|&it| words[it as usize]).fold(0, u64::wrapping_add)
        };
        // By vertex of `other`, in how many rounds it has its like.
        let (mut alike, mut nearer) = (vec![0; theirs.len() + 1], Vec::new());
        let (mut lengths, mut shared) = (0, 0);
        for vertex in ranges[1].iter().cloned().flatten() {
            let (number, neighbours) = theirs[vertex];
            let like = own
                .get(self.vertices[number as usize] as usize)
                .filter(|_| own_words[self.vertices[number as usize] as usize] != 0);
            alike[vertex] = like.map_or(0, |like| {
                if around(&own_words, like.1) == around(&their_words, neighbours) { rounds + 1 } else { 1 }
            });
            nearer.extend((alike[vertex] == 1).then_some(vertex as u32));
        }
        for round in 2..=rounds {
            let neighbours = nearer.iter().flat_map(|&vertex| theirs[vertex as usize].1);
            nearer = neighbours
                .filter(|&it| {
                    alike[it as usize] > round && {
                        alike[it as usize] = round;
                        true
                    }
                })
                .collect();
        }
        ranges.into_iter().flatten().for_each(|range| lengths += range.len() as u64 * u64::from(rounds + 1));
        alike.into_iter().for_each(|rounds| shared += u64::from(rounds));
        Distance::of(lengths, shared)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::VertexId;
    use crate::compare::kernel::Kernel;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    const LANE: usize = 20;

    /// Two lanes. Each vertex of the first has a partner in the second, after these neighbours have changed places there.
    fn graph(swaps: &[usize]) -> Labelled {
        let mut order = Vec::from_iter(0..LANE);
        swaps.iter().for_each(|&place| order.swap(place, place + 1));
        let labels = (0..LANE).chain(order.iter().map(|it| LANE + it)).map(|it| it as u64);
        let partners =
            (0..LANE).map(|it| LANE + order.iter().position(|&own| own == it).unwrap()).chain(order.iter().copied());
        Labelled::new(
            labels.collect(),
            partners.enumerate().map(|(vertex, it)| (vertex % LANE > 0, Some(VertexId::new(it)))),
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn they_are_those_of_the_kernel_on_the_subgraphs(
            swaps in prop::array::uniform2(prop::collection::vec(0..LANE - 1, 0..3)),
            lengths in prop::array::uniform2(1..=LANE),
            rounds in 0..7_u32,
        ) {
            let (graphs, ranges) = (swaps.map(|it| graph(&it)), [0..lengths[0], LANE..LANE + lengths[1]]);
            let [own, theirs] = graphs.each_ref().map(|it| it.induced(&ranges));
            let expected = Kernel::WeisfeilerLehman { rounds }.distances(&[&own, &theirs])[0][1];
            prop_assert_eq!(Numbered::of(graphs.iter()).unwrap().row(0).distance(1, [&ranges; 2], rounds), expected);
        }
    }
}
