//! What the analysis keeps of one run's payload hashes.

use crate::compare::payloads::{self, Difference, Differences};
use crate::detect::AnalyzedRun;
use crate::matching::Run;
use crate::symbols::Symbols;
use bincode::{Decode, Encode};

#[derive(Clone, Debug, Encode, Decode)]
pub struct PayloadSummary {
    /// How many of its operations have no hash.
    pub unhashed: usize,
    /// The run that it was held against, as a position in [`Analysis::runs`](super::Analysis::runs).
    pub reference: Option<usize>,
    /// Its calls are those of the reference.
    pub difference: Option<Difference>,
}

impl PayloadSummary {
    /// `None` if the run was recorded without them.
    pub(super) fn of(run: &Run) -> Option<Self> {
        payloads::has_payloads(run).then(|| Self {
            unhashed: payloads::unhashed(run),
            reference: None,
            difference: None,
        })
    }

    /// For the second of `runs`, where the first is the run at `reference`.
    pub(super) fn compared(&self, runs: [&AnalyzedRun; 2], reference: usize, symbols: &Symbols) -> Option<Self> {
        let difference = Differences::of(runs)?.first(symbols);
        Some(Self { unhashed: self.unhashed, reference: Some(reference), difference })
    }
}
