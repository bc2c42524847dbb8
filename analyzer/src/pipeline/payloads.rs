//! What the analysis keeps of one run's payload hashes, and what those of a setting's runs show together.

use crate::compare::outputs::OutputFindings;
use crate::compare::payloads::{self, DataFindings, Differences, Origin};
use crate::detect::AnalyzedRun;
use crate::matching::Run;
use crate::symbols::{PlaceName, Symbols};
use bincode::{Decode, Encode};
use indexmap::IndexMap;
use indexmap::map::Entry;

#[derive(Clone, Debug, Encode, Decode)]
pub struct PayloadSummary {
    /// How many of its operations have no hash.
    pub unhashed: usize,
    /// The run that it was held against, as a position in [`Analysis::runs`](super::Analysis::runs).
    pub reference: Option<usize>,
    /// Its calls are those of the reference.
    pub findings: DataFindings,
}

/// The origins at one call stack, in all runs of a setting.
pub struct SharedOrigin {
    /// Its count is that of the run with the most.
    pub origin: Origin,
    /// The runs that have it, as positions in [`Analysis::runs`](super::Analysis::runs).
    pub runs: Vec<usize>,
}

impl PayloadSummary {
    /// `None` if the run was recorded without them.
    pub(super) fn of(run: &Run) -> Option<Self> {
        payloads::has_payloads(run).then(|| Self {
            unhashed: payloads::unhashed(run),
            reference: None,
            findings: DataFindings::default(),
        })
    }

    /// For the second of `runs`, where the first is the run at `reference`.
    pub(super) fn compared(
        &self,
        runs: [&AnalyzedRun; 2],
        reference: usize,
        allowed: &[PlaceName],
        symbols: &Symbols,
    ) -> Option<Self> {
        let mut differences = Differences::of(runs)?;
        // The comparison of outputs reports findings that cannot be read.
        let controls = runs.map(|it| OutputFindings::read(&it.run.folder.path).unwrap_or_default().timing_data);
        differences.ignore(|datum| controls.iter().any(|timings| timings.contains(&datum)));
        let findings = differences.findings(allowed, symbols);
        Some(Self { unhashed: self.unhashed, reference: Some(reference), findings })
    }

    /// Whether data differ that are not explained. Allowing them does not change that.
    pub fn differs(&self) -> bool {
        !self.findings.origins.is_empty()
    }
}

impl SharedOrigin {
    /// From the position and findings of each run. The origins of the first run come first.
    pub fn of<'a>(runs: impl IntoIterator<Item = (usize, &'a DataFindings)>) -> Vec<Self> {
        let mut by_stack = IndexMap::new();
        for (run, findings) in runs {
            for origin in &findings.origins {
                match by_stack.entry((&origin.first.at.function, &origin.first.at.stack)) {
                    Entry::Vacant(entry) => _ = entry.insert(Self { origin: origin.clone(), runs: vec![run] }),
                    Entry::Occupied(entry) => entry.into_mut().add(run, origin),
                }
            }
        }
        by_stack.into_values().collect()
    }

    fn add(&mut self, run: usize, other: &Origin) {
        let Self { origin, runs } = self;
        let size = payloads::Size::larger(origin.first.size, other.first.size);
        if origin.is_allowed && !other.is_allowed {
            (origin.first, origin.is_allowed) = (other.first.clone(), false);
        }
        // A real error in one run must not pass for the round-off of another.
        origin.first.size = size;
        origin.ranks.extend(&other.ranks);
        origin.count = origin.count.max(other.count);
        runs.extend((runs.last() != Some(&run)).then_some(run));
    }
}
