//! Compares the output and the result files of a setting's runs.

use super::RunSummary;
use crate::Error;
use crate::compare::outputs::{JudgedOutput, OutputDifference};
use crate::store::{Exit, RunFolder};
use itertools::Itertools;
use rayon::prelude::*;
use std::collections::{BTreeMap, BTreeSet};

/// The most streams in which a difference is sought between two runs.
const MOST_STREAMS: usize = 4;

#[derive(Clone, Debug, Default)]
pub struct OutputSummary {
    /// How many runs had their output compared. A run that failed has not, nor one that `exec` made.
    pub compared: usize,
    /// The most files that one of them wrote.
    pub files: usize,
    pub controls: u32,
    /// The names to be ignored that name something.
    pub left_out: BTreeSet<String>,
    /// Whether the runs did not write the very same bytes.
    pub varies: bool,
    /// The first of each stream. Those between runs of one pattern come first, since nothing else shows them.
    pub differences: Vec<DifferingOutput>,
}

#[derive(Clone, Debug)]
pub struct DifferingOutput {
    /// Positions in [`Analysis::runs`](super::Analysis::runs). They are equal if a control differs from its run.
    pub runs: [usize; 2],
    pub has_one_pattern: bool,
    /// If not, it may be a timing or the mixing of ranks' lines, and no control has told.
    pub is_sure: bool,
    pub difference: OutputDifference,
}

impl OutputSummary {
    /// Each run comes with its position and its folder. Streams with the `ignored` names are left out.
    pub(super) fn of(runs: &[(usize, &RunFolder, &RunSummary)], ignored: &[String]) -> Result<Self, Error> {
        let is_compared = |it: &&(_, _, &RunSummary)| it.2.termination.is_success() && it.2.exit != Exit::Unobserved;
        let runs = Vec::from_iter(runs.iter().filter(is_compared));
        let outputs: Vec<JudgedOutput> =
            runs.par_iter().map(|it| JudgedOutput::ignoring(it.1, ignored)).collect::<Result<_, _>>()?;
        let mut first_of_pattern = BTreeMap::new();
        let reference = |place: usize| {
            Some(*first_of_pattern.entry(runs[place].2.pattern).or_insert(place)).filter(|&it| it != place)
        };
        let references =
            (0..runs.len()).map(reference).enumerate().skip(1).map(|(own, first)| [first.unwrap_or(0), own]);
        let pairs = Vec::from_iter(references.filter(|&[a, b]| !outputs[a].output.equals(&outputs[b].output)));
        let differing = |[a, b]: [usize; 2], is_sure, difference| DifferingOutput {
            runs: [runs[a].0, runs[b].0],
            has_one_pattern: runs[a].2.pattern == runs[b].2.pattern,
            is_sure,
            difference,
        };
        let of_pair = |&[a, b]: &[usize; 2]| {
            let comparer = outputs[a].comparer(&outputs[b]);
            let found = comparer.differences([&outputs[a].output, &outputs[b].output]).take(MOST_STREAMS);
            found
                .map_ok(|it| differing([a, b], outputs[a].is_sure_of(it.kind, &outputs[b]), it))
                .collect::<Result<Vec<_>, _>>()
        };
        let mut differences = pairs.par_iter().map(of_pair).collect::<Result<Vec<_>, _>>()?.concat();
        // Timings cannot be told apart in a program that is unsteady, so its control shows the difference best.
        for (place, output) in outputs.iter().enumerate().filter(|_| !pairs.is_empty()) {
            let unsteady = output.findings.unsteady.iter();
            differences.extend(unsteady.map(|it| differing([place; 2], true, it.clone())));
        }
        differences.sort_by_key(|it| (!it.is_sure, !it.has_one_pattern, it.difference.kind));
        let has_sure = differences.iter().any(|it| it.is_sure);
        let differences = differences.into_iter().filter(|it| it.is_sure == has_sure);
        Ok(Self {
            compared: runs.len(),
            files: outputs.iter().map(|it| it.output.files().count()).max().unwrap_or(0),
            controls: outputs.iter().map(|it| it.findings.controls).max().unwrap_or(0),
            left_out: outputs.iter().flat_map(|it| it.output.left_out()).cloned().collect(),
            varies: !pairs.is_empty() || outputs.iter().any(|it| !it.findings.equivalents.is_empty()),
            differences: differences.unique_by(|it| it.difference.stream.to_string()).take(MOST_STREAMS).collect(),
        })
    }

    /// Those that count in the verdict.
    pub fn sure(&self) -> impl Iterator<Item = &DifferingOutput> {
        self.differences.iter().filter(|it| it.is_sure)
    }

    pub(super) fn merge(&mut self, other: Self) {
        (self.compared, self.files) = (self.compared + other.compared, self.files.max(other.files));
        (self.controls, self.varies) = (self.controls + other.controls, self.varies || other.varies);
        self.left_out.extend(other.left_out);
        self.differences.extend(other.differences);
    }
}
