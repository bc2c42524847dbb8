//! A graph as the kernel sees it: twelve bytes per vertex.

use crate::VertexId;
use crate::digest::{Digest, scramble};
use bincode::{Decode, Encode};
use prefetch_index::prefetch_index;
use std::ops::Range;

/// The high bit tells whether a vertex is joined to the one before it. The rest is its partner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
struct Link(u32);

impl Link {
    const JOINED: u32 = 1 << 31;
    const NO_PARTNER: u32 = Self::JOINED - 1;

    fn new(joined: bool, partner: Option<usize>) -> Self {
        Self(if joined { Self::JOINED } else { 0 } | partner.map_or(Self::NO_PARTNER, |partner| partner as u32))
    }

    #[inline]
    fn is_joined(self) -> bool {
        self.0 & Self::JOINED != 0
    }

    /// Beyond any graph's end if there is none.
    #[inline]
    fn partner(self) -> usize {
        (self.0 & Self::NO_PARTNER) as usize
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub struct Labelled {
    /// Scrambled, so that their high bits spread evenly.
    pub(super) labels: Vec<u64>,
    links: Vec<Link>,
    /// The edges that `links` has no room for, from each of their ends; sorted. Only imported graphs have any.
    others: Vec<(u32, u32)>,
}

impl Labelled {
    /// Each link tells whether the vertex is joined to the one before it, and gives its partner.
    pub fn new(mut labels: Vec<u64>, links: impl Iterator<Item = (bool, Option<VertexId>)>) -> Self {
        labels.iter_mut().for_each(|label| *label = Digest::default().with(*label).0);
        let mut packed = Vec::with_capacity(labels.len());
        links.for_each(|(joined, partner)| packed.push(Link::new(joined, partner.map(VertexId::index))));
        Self { labels, links: packed, others: Vec::new() }
    }

    /// With further edges, none of which it has already. A loop makes a vertex its own neighbour.
    #[must_use]
    pub fn with_edges(mut self, edges: &[(u32, u32)]) -> Self {
        self.others.extend(edges.iter().flat_map(|&(a, b)| [(a, b), (b, a)]));
        self.others.sort_unstable();
        self.others.dedup();
        self
    }

    /// With another label for the first vertex of each stretch, so that none passes for its mirror image.
    #[must_use]
    pub(crate) fn with_marked_starts(mut self) -> Self {
        for (label, links) in self.labels.iter_mut().zip(self.links.windows(2)) {
            if !links[0].is_joined() && links[1].is_joined() {
                *label = Digest(*label).with(0_u64).0;
            }
        }
        self
    }

    /// A vertex's neighbours, apart from those beside it in its lane.
    pub(crate) fn across(&self, vertex: usize) -> impl Iterator<Item = usize> + '_ {
        let partner = Some(self.links[vertex].partner()).filter(|&partner| partner < self.links.len());
        partner.into_iter().chain(self.others_from(&(vertex..vertex + 1)).iter().map(|&(_, other)| other as usize))
    }

    /// The vertex after the last stands for one that it lacks. `None` if the graph has further edges.
    pub(super) fn neighbours(&self, vertex: usize) -> Option<[u32; 3]> {
        let (none, link) = (self.links.len(), self.links[vertex]);
        let after = if self.links.get(vertex + 1).is_some_and(|next| next.is_joined()) { vertex + 1 } else { none };
        let all = [if link.is_joined() { vertex - 1 } else { none }, after, link.partner().min(none)];
        self.others.is_empty().then_some(all.map(|it| it as u32))
    }

    fn others_from(&self, vertices: &Range<usize>) -> &[(u32, u32)] {
        let before = |vertex: usize| self.others.partition_point(|&(from, _)| (from as usize) < vertex);
        &self.others[before(vertices.start)..before(vertices.end)]
    }

    /// For each edge, the difference between the labels that its ends were given; scrambled.
    pub(super) fn edge_labels(&self) -> Vec<u64> {
        let given = |vertex: usize| Digest(self.labels[vertex]).only_word();
        self.edges().map(|(a, b)| Digest::of([given(a).abs_diff(given(b))])).collect()
    }

    pub fn labels(&self) -> &[u64] {
        &self.labels
    }

    /// Each edge once, from its lower vertex to its higher.
    pub fn edges(&self) -> impl Iterator<Item = (usize, usize)> + '_ {
        let linked = self.links.iter().enumerate().flat_map(|(vertex, link)| {
            let message = (link.partner() < vertex).then(|| (link.partner(), vertex));
            link.is_joined().then(|| (vertex - 1, vertex)).into_iter().chain(message)
        });
        linked.chain(self.others.iter().filter(|(a, b)| a <= b).map(|&(a, b)| (a as usize, b as usize)))
    }

    /// The subgraph on these ranges of vertices, which are sorted and do not overlap.
    pub fn induced(&self, ranges: &[Range<usize>]) -> Self {
        let (mut starts, mut total) = (Vec::with_capacity(ranges.len()), 0);
        for range in ranges {
            starts.push(total);
            total += range.len();
        }
        let renumber = |vertex: usize| {
            let place = ranges.partition_point(|range| range.end <= vertex);
            ranges.get(place).filter(|range| range.contains(&vertex)).map(|range| starts[place] + vertex - range.start)
        };
        let mut part = Self { labels: Vec::with_capacity(total), links: Vec::with_capacity(total), others: Vec::new() };
        let mut previous = None;
        for vertex in ranges.iter().cloned().flatten() {
            let link = self.links[vertex];
            let joined = link.is_joined() && previous == Some(vertex - 1);
            previous = Some(vertex);
            part.labels.push(self.labels[vertex]);
            part.links.push(Link::new(joined, renumber(link.partner())));
        }
        let inside = |&(a, b): &(u32, u32)| Some((renumber(a as usize)? as u32, renumber(b as usize)? as u32));
        part.others.extend(ranges.iter().flat_map(|range| self.others_from(range)).filter_map(inside));
        part
    }

    /// Equal for equal graphs.
    pub(crate) fn digest(&self) -> u64 {
        let vertex = |(index, (&label, link)): (usize, (&u64, &Link))| {
            mix(label, scramble((index as u64) << 32 | u64::from(link.0)))
        };
        let others = Digest::of(self.others.iter().map(|&(a, b)| u64::from(a) << 32 | u64::from(b)));
        self.labels.iter().zip(&self.links).enumerate().map(vertex).fold(others, u64::wrapping_add)
    }

    /// One Weisfeiler-Lehman round, from `old` into `new`. A sum of scrambled labels stands for
    /// the multiset of a vertex's neighbours.
    pub(super) fn relabel(&self, old: &[u64], new: &mut Vec<u64>) {
        let others = self.others.iter().map(|&(vertex, other)| (vertex as usize, old[other as usize]));
        self.relabel_beside(old, new, &others.collect::<Vec<_>>());
    }

    /// `outside` has the labels of further neighbours, sorted by vertex.
    pub(super) fn relabel_beside(&self, old: &[u64], new: &mut Vec<u64>, outside: &[(usize, u64)]) {
        let relabel = |vertex: usize, link: Link, others: u64| {
            let before = if link.is_joined() { old[vertex - 1] } else { 0 };
            let after =
                if self.links.get(vertex + 1).is_some_and(|next| next.is_joined()) { old[vertex + 1] } else { 0 };
            // Without a branch, since vertices with and without partners alternate at random.
            let is_paired = link.partner() < old.len();
            let across = (old[link.partner().min(old.len() - 1)] * u64::from(is_paired)).wrapping_add(others);
            mix(old[vertex], before.wrapping_add(after).wrapping_add(across))
        };
        new.clear();
        new.extend(self.links.iter().enumerate().map(|(vertex, &link)| {
            // A partner lies in another lane, and so far off in memory.
            let coming = self.links.get(vertex + 32).map_or(0, |coming| coming.partner());
            prefetch_index(old, coming.min(old.len()));
            relabel(vertex, link, 0)
        }));
        for edges in outside.chunk_by(|a, b| a.0 == b.0) {
            let (vertex, others) = (edges[0].0, edges.iter().map(|&(_, label)| label));
            new[vertex] = relabel(vertex, self.links[vertex], others.fold(0, u64::wrapping_add));
        }
    }
}

/// Hashes two scrambled words in one multiplication, by folding the product's halves
/// together. The constants, digits of pi, keep a zero from wiping out the other factor.
#[inline]
fn mix(label: u64, word: u64) -> u64 {
    let product = u128::from(label ^ 0x243f_6a88_85a3_08d3) * u128::from(word ^ 0x1319_8a2e_0370_7344);
    (product >> 64) as u64 ^ product as u64
}
