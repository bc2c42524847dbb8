//! Where two runs first part, and what made them.
//!
//! Each lane has a first vertex that differs. Those with another such vertex in their causal past
//! are downstream. Each of the rest is due to a choice in its past that the runs answered
//! differently, or else to the program.

mod causes;
mod choices;
mod lanes;

pub(crate) use choices::{Dispute, DisputedSite, DisputedSites, disputes};
pub use lanes::{Outline, Pair};

use crate::VertexId;
use crate::detect::AnalyzedRun;
use crate::symbols::{Place, Stack, Symbols};
use bincode::{Decode, Encode};
use rustc_hash::FxHashMap;

/// The first difference between two lanes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fork<'a> {
    pub pair: Pair<'a>,
    /// `None` where a lane has ended, or is absent.
    pub vertices: [Option<VertexId>; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RootCause {
    /// A position in [`Comparison::disputes`].
    Choice(usize),
    Program,
    /// Its past is missing from the traces.
    Unknown,
}

/// A fork that no other fork explains.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Root<'a> {
    pub fork: Fork<'a>,
    pub cause: RootCause,
    /// How late it comes, in causal steps.
    pub level: u32,
}

pub(crate) struct Comparison<'a> {
    pub runs: [&'a AnalyzedRun; 2],
    pub pairs: Vec<Pair<'a>>,
    pub disputes: Vec<Dispute<'a>>,
    /// The earliest first. Never empty.
    pub roots: Vec<Root<'a>>,
}

/// Where two runs first differ.
#[derive(Clone, Debug, Encode, Decode)]
pub struct ForkSite {
    /// `None` where a lane has ended.
    pub vertices: [Option<VertexId>; 2],
    /// The call of that lane whose answer made the difference, such as a probe before the receive.
    pub choice: Option<(String, Place)>,
}

/// Both runs must have their calls.
pub fn first_fork(runs: [&AnalyzedRun; 2], outlines: [&Outline; 2], symbols: &Symbols) -> Option<ForkSite> {
    Comparison::of(runs, outlines).map(|comparison| comparison.first_fork(symbols))
}

impl<'a> Comparison<'a> {
    /// `None` if the runs agree as far as both go.
    pub fn of(runs: [&'a AnalyzedRun; 2], outlines: [&'a Outline; 2]) -> Option<Self> {
        let pairs = outlines[0].pairs(outlines[1]);
        let [own, theirs] = runs.map(|analyzed| &analyzed.graph.vertices);
        let fork = |pair: &Pair<'a>| {
            let shared = pair.first_difference(|a, b| own[a].identity == theirs[b].identity)?;
            Some(Fork { pair: *pair, vertices: [0, 1].map(|side| pair.compared(side).nth(shared).map(VertexId::new)) })
        };
        let forks: Vec<Fork<'a>> = pairs.iter().filter_map(fork).collect();
        if forks.is_empty() {
            return None;
        }
        let disputes = choices::disputes(runs, &pairs);
        let roots = causes::roots(runs, &forks, &disputes);
        Some(Self { runs, pairs, disputes, roots })
    }

    pub fn first_fork(&self, symbols: &Symbols) -> ForkSite {
        let Root { fork, cause, .. } = self.roots[0];
        let dispute = if let RootCause::Choice(it) = cause { Some(&self.disputes[it]) } else { None };
        let is_own = |it: &&Dispute<'_>| fork.pair.lanes[0].is_some_and(|lane| std::ptr::eq(lane, it.lanes[0]));
        let choice = dispute.filter(is_own).map(|Dispute { lanes: [lane, _], answers }| {
            let stack = self.runs[0].run.stack(self.runs[0].process(lane.job, lane.rank).stack(answers[0].call));
            (stack.call.clone(), symbols.place(stack))
        });
        ForkSite { vertices: fork.vertices, choice }
    }
}

/// For each call stack's digest, how many of its vertices differ, taking the k-th of one run with the k-th of the other.
pub(crate) fn differing_calls(runs: [&AnalyzedRun; 2], pairs: &[Pair<'_>]) -> Vec<(u64, u64)> {
    let digests = runs.map(|analyzed| analyzed.graph.stacks.iter().map(Stack::digest).collect::<Vec<_>>());
    let mut counts: FxHashMap<u64, u64> = FxHashMap::default();
    for pair in pairs {
        let mut sites: FxHashMap<u64, [Vec<u64>; 2]> = FxHashMap::default();
        for (side, analyzed) in runs.iter().enumerate() {
            for vertex in &analyzed.graph.vertices[pair.compared(side)] {
                sites.entry(digests[side][vertex.stack.index()]).or_default()[side].push(vertex.identity);
            }
        }
        for (digest, [own, theirs]) in sites {
            let same = own.iter().zip(&theirs).filter(|(a, b)| a == b).count();
            *counts.entry(digest).or_default() += (own.len().max(theirs.len()) - same) as u64;
        }
    }
    counts.into_iter().filter(|&(_, count)| count > 0).collect()
}
