//! Where the data of two runs differ, by the hashes of `record --payloads`. `docs/payloads.md`
//! gives the rules.

mod causes;
mod differing;
mod flow;
mod growth;
mod hashes;
mod origins;
mod process_names;
#[cfg(test)]
mod tests;

pub use causes::DataCause;
pub use differing::Size;
pub use growth::GrowthPoint;
pub use hashes::Datum;
pub(crate) use hashes::unhashed;
pub use origins::{DataFindings, Difference, Origin, PayloadCall};

use crate::detect::AnalyzedRun;
use crate::matching::Run;
use crate::symbols::{PlaceName, Symbols};
use differing::Differing;

/// All that two runs both sent or both received, and that differs.
pub struct Differences<'a> {
    runs: [&'a AnalyzedRun; 2],
    /// In causal order.
    differing: Vec<Differing>,
}

pub(crate) fn has_payloads(run: &Run) -> bool {
    run.processes().any(|process| !process.trace.payloads.is_empty())
}

impl<'a> Differences<'a> {
    /// `None` unless both runs have payloads. Process ids and host names are explained from the start.
    pub fn of(runs: [&'a AnalyzedRun; 2]) -> Option<Self> {
        if !runs.iter().all(|analyzed| has_payloads(&analyzed.run)) {
            return None;
        }
        let mut differing = differing::between(runs);
        flow::spread_explanations(&runs[0].run, &mut differing);
        Some(Self { runs, differing })
    }

    /// Those that are not explained.
    pub fn data(&self) -> impl ExactSizeIterator<Item = Datum> + use<> {
        Vec::from_iter(self.unexplained().map(|it| it.datum)).into_iter()
    }

    /// As [`Self::data`], each with its size if it is floating-point data.
    pub fn sizes(&self) -> impl Iterator<Item = (Datum, Option<Size>)> {
        self.unexplained().map(|it| (it.datum, it.size(self.runs)))
    }

    /// Explains what is known to vary anyway, such as the times that a program gathers, and what is only made of that.
    pub fn ignore(&mut self, varies: impl Fn(Datum) -> bool) {
        self.differing.iter_mut().for_each(|it| it.is_explained |= varies(it.datum));
        flow::spread_explanations(&self.runs[0].run, &mut self.differing);
    }

    /// The search goes on past the origins whose call stacks pass through an `allowed` place.
    pub fn findings(&self, allowed: &[PlaceName], symbols: &Symbols) -> DataFindings {
        origins::find(self.runs, &self.differing, allowed, symbols)
    }

    /// The earliest origin. `None` if the data are equal or explained.
    pub fn first(&self, symbols: &Symbols) -> Option<Difference> {
        self.findings(&[], symbols).origins.into_iter().next().map(|origin| origin.first)
    }

    fn unexplained(&self) -> impl Iterator<Item = &Differing> {
        self.differing.iter().filter(|it| !it.is_explained)
    }
}
