//! How one stream differs between two runs.

use super::streams::StreamName;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OutputDifference {
    pub stream: StreamName,
    pub kind: DifferenceKind,
    /// The first line that differs, in each run. `None` where a run has no such line.
    pub lines: [Option<String>; 2],
    /// Its number from 1, in the first run that has it.
    pub number: usize,
    pub differing_lines: usize,
    /// Of the number that differs most in that line.
    pub size: Option<NumericChange>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DifferenceKind {
    Content,
    /// The file is binary or large, so only its digests are known.
    Digest,
    /// The letters are the same, as when ranks write into each other's lines.
    Jumbled,
    /// The lines are the same.
    Order,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct NumericChange {
    pub absolute: f64,
    /// To the larger of the two.
    pub relative: f64,
}

impl DifferenceKind {
    /// Whether the mixing of different ranks' lines could be all there is to it.
    pub fn may_be_mixing(self) -> bool {
        matches!(self, Self::Jumbled | Self::Order)
    }
}

impl NumericChange {
    pub(super) fn between(a: f64, b: f64) -> Option<Self> {
        let absolute = (a - b).abs();
        (absolute > 0.0 && absolute.is_finite()).then(|| Self { absolute, relative: absolute / a.abs().max(b.abs()) })
    }
}
