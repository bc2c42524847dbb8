//! The first data that differ between two folders and not within them.

use super::luck;
use super::significance::CONVINCING_RUNS;
use crate::compare::payloads::{DataCause, Datum, Difference, Differences, Origin, has_payloads};
use crate::detect::AnalyzedRun;
use crate::symbols::{PlaceName, Symbols};
use rustc_hash::FxHashSet;

#[derive(Clone, Debug)]
pub enum DataFinding {
    /// By side, whether it has a complete run with payloads. If both do, their ranks differ.
    NotCompared([bool; 2]),
    /// But for so many buffers, which vary between the runs of a side.
    Equal { varying: usize },
    /// The first origin that is not allowed, or else the first. Its calls are those of the later side.
    /// With a doubt it does not count as a change.
    Differs { origin: Box<Origin>, doubt: Option<DataDoubt> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DataDoubt {
    /// Messages are paired by their order, which the changed calls may have shifted.
    OtherCalls,
    /// Races or other data vary, and these may have agreed within each side by luck.
    Luck,
}

/// The payloads of one side.
#[derive(Default)]
pub(super) struct DataSample {
    reference: Option<AnalyzedRun>,
    varying: FxHashSet<Datum>,
    /// Where its own runs begin to differ.
    origins: Vec<Difference>,
    runs: usize,
}

impl DataFinding {
    /// The origin, if it is beyond doubt.
    pub fn change(&self) -> Option<&Origin> {
        match self {
            Self::Differs { origin, doubt: None } => Some(origin),
            Self::Differs { .. } | Self::Equal { .. } | Self::NotCompared(_) => None,
        }
    }
}

impl DataSample {
    pub fn add(&mut self, run: AnalyzedRun, symbols: &Symbols) {
        if !has_payloads(&run.run) {
            return;
        }
        self.runs += 1;
        let Some(reference) = &self.reference else { return self.reference = Some(run) };
        if let Some(differences) = Differences::of([reference, &run]) {
            self.varying.extend(differences.data());
            self.origins.extend(differences.findings(&[], symbols).origins.into_iter().map(|origin| origin.first));
        }
    }
}

pub(super) struct DataComparison<'a> {
    pub sides: [&'a DataSample; 2],
    pub same_ranks: bool,
    pub same_calls: bool,
    pub allowed: &'a [PlaceName],
    /// The later side's.
    pub symbols: &'a Symbols,
}

impl DataComparison<'_> {
    pub fn finding(&self) -> DataFinding {
        let [before, after] = self.sides.map(|side| side.reference.as_ref());
        let differences = after.zip(before).filter(|_| self.same_ranks).and_then(|runs| Differences::of(runs.into()));
        let Some(mut differences) = differences else {
            return DataFinding::NotCompared([before.is_some(), after.is_some()]);
        };
        differences.ignore(|datum| self.sides.iter().any(|side| side.varying.contains(&datum)));
        let varying = self.sides[0].varying.union(&self.sides[1].varying).count();
        let runs = self.sides.map(|side| side.runs);
        let are_few = differences.data().len() as f64 <= luck::unseen(varying, runs);
        let within = || self.sides.iter().flat_map(|side| &side.origins);
        let varies = |origin: &Origin| within().any(|other| other.at.stack == origin.first.at.stack);
        let origins = differences.findings(self.allowed, self.symbols).origins.into_iter();
        let origin = origins.filter(|it| !(are_few && varies(it))).min_by_key(|it| (it.is_allowed, varies(it)));
        let Some(origin) = origin else { return DataFinding::Equal { varying } };
        let follows_variation = within().any(|other| other.progress <= origin.first.progress);
        let is_race = origin.first.cause == DataCause::Race && runs.iter().any(|&runs| runs < CONVINCING_RUNS);
        let doubt = match () {
            () if !self.same_calls => Some(DataDoubt::OtherCalls),
            () if is_race || are_few && follows_variation => Some(DataDoubt::Luck),
            () => None,
        };
        DataFinding::Differs { origin: Box::new(origin), doubt }
    }
}
