//! Whether output and result files changed, and how sure that is.

use super::luck;
use crate::Error;
use crate::compare::outputs::{
    Comparer, Departure, DifferenceKind, JudgedOutput, Novelty, OutputDifference, Rules, RunOutput, StreamComparison,
    StreamName, StreamVersions,
};
use crate::store::{RunFolder, RunInputs};
use rayon::prelude::*;
use std::collections::BTreeSet;

/// With no race to connect them, a line seldom varies along with lines of another shape.
const UNRELATED_SHARE: f64 = 0.25;

#[derive(Default)]
pub struct OutputDiff {
    /// By side, the runs whose output was compared. A run that failed has none, nor one that `exec` made.
    pub runs: [Vec<RunFolder>; 2],
    /// By side, whether it knows its result files. Format 1 does not.
    pub knows_files: [bool; 2],
    /// How many result files both sides have, apart from those that are ignored.
    pub files: usize,
    /// The names to be ignored that name something.
    pub ignored: BTreeSet<String>,
    /// Whether all runs wrote the very same bytes.
    pub is_identical: bool,
    /// The streams that vary within the earlier side, in more than timings and the order of lines.
    pub varying: Vec<StreamName>,
    /// The first of each stream, those without a doubt first.
    pub changes: Vec<OutputChange>,
}

pub struct OutputChange {
    pub difference: OutputDifference,
    /// Positions in [`OutputDiff::runs`].
    pub runs: [usize; 2],
    /// With a doubt it does not count as a change.
    pub doubt: Option<OutputDoubt>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum OutputDoubt {
    /// Both sides may read clocks, and neither has had controls.
    Timing,
    /// The same, but no control can tell, since the program does not repeat under the same clocks.
    Unsteady,
    /// The earlier runs may have agreed by luck.
    Luck,
    Mixing,
    OtherRanks,
}

pub(super) struct OutputComparison<'a> {
    pub ignored: &'a [String],
    pub same_ranks: bool,
    /// Of the earlier side.
    pub has_races: bool,
}

/// What the runs of both sides can tell.
struct Evidence {
    runs: [usize; 2],
    /// Some side reads no clock, so that none is in what it writes.
    is_timeless: bool,
    /// What to doubt of a difference in a text.
    timing: Option<OutputDoubt>,
}

impl OutputDiff {
    pub fn was_compared(&self) -> bool {
        self.runs.iter().all(|runs| !runs.is_empty())
    }

    pub fn sure(&self) -> impl Iterator<Item = &OutputChange> {
        self.changes.iter().filter(|change| change.doubt.is_none())
    }

    pub fn has_doubt(&self, doubt: OutputDoubt) -> bool {
        self.changes.iter().any(|change| change.doubt == Some(doubt))
    }
}

impl OutputComparison<'_> {
    pub fn of(&self, runs: [Vec<RunFolder>; 2]) -> Result<OutputDiff, Error> {
        let read = |run: &RunFolder| {
            // Without its equivalents, which would hide that a file varies.
            Ok(JudgedOutput {
                output: RunOutput::ignoring(run, self.ignored)?,
                ..JudgedOutput::ignoring(run, self.ignored)?
            })
        };
        let [before, after] = runs.each_ref().map(|runs| runs.par_iter().map(read).collect::<Result<Vec<_>, Error>>());
        let sides = [&before?[..], &after?[..]];
        let mut rules = Rules::default();
        sides.iter().copied().flatten().for_each(|run| rules.merge(&run.findings.rules));
        let comparer = Comparer::new(&rules);
        let mut streams = StreamVersions::all(&comparer, sides);
        let ignored = sides.iter().copied().flatten().flat_map(|run| run.output.left_out()).cloned().collect();
        let files = streams.iter().filter(|stream| matches!(stream.name(), StreamName::File(_))).count();
        streams.retain(|stream| !stream.are_identical());
        let knows_files = runs.each_ref().map(|runs| runs.last().is_some_and(records_inputs));
        let mut diff =
            OutputDiff { runs, knows_files, files, ignored, is_identical: streams.is_empty(), ..Default::default() };
        if diff.is_identical {
            return Ok(diff);
        }
        let compared: Vec<_> = streams.par_iter().map(StreamVersions::compare).collect::<Result<_, _>>()?;
        let evidence = Evidence::of(sides);
        for (stream, mut found) in streams.iter().zip(compared) {
            diff.varying.extend(found.varies[0].then(|| stream.name().clone()));
            let Some(departure) = found.departure.take() else { continue };
            let doubt = self.doubt(&departure, &found, &evidence);
            diff.changes.push(OutputChange { difference: departure.difference, runs: departure.runs, doubt });
        }
        diff.changes.sort_by_key(|change| change.doubt);
        Ok(diff)
    }

    fn doubt(&self, departure: &Departure, found: &StreamComparison, evidence: &Evidence) -> Option<OutputDoubt> {
        let (kind, [before, after]) = (departure.difference.kind, evidence.runs);
        let is_convincing = luck::are_convincing(evidence.runs);
        let is_steady = before > 1 && !self.has_races && !found.varies[0];
        let unseen = luck::unseen(departure.varying_lines, evidence.runs);
        let lucky_lines = match departure.novelty {
            Novelty::Beyond => 0.0,
            Novelty::New if !self.has_races => unseen * UNRELATED_SHARE,
            Novelty::New => unseen,
            // Such a line is known to be able to vary, so many runs of one side do not make up for few of the other.
            Novelty::Alike | Novelty::Known => luck::unseen(departure.varying_lines, [before.min(after).max(2); 2]),
        };
        let may_be_luck = !departure.is_constant && !is_steady
            || self.has_races && !is_convincing && !(departure.novelty == Novelty::Beyond && after > 1)
            || before == 1 && found.varies[1]
            || departure.difference.differing_lines.max(1) as f64 <= lucky_lines
            // No control looks for a date in a binary file, and a few quick runs may share one.
            || kind == DifferenceKind::Digest && !evidence.is_timeless && (!is_convincing || found.varies[1]);
        match kind {
            _ if !self.same_ranks => Some(OutputDoubt::OtherRanks),
            DifferenceKind::Order => Some(OutputDoubt::Mixing),
            DifferenceKind::Jumbled if found.is_mixed || before.min(after) == 1 => Some(OutputDoubt::Mixing),
            DifferenceKind::Digest => may_be_luck.then_some(OutputDoubt::Luck),
            DifferenceKind::Jumbled | DifferenceKind::Content => {
                evidence.timing.or(may_be_luck.then_some(OutputDoubt::Luck))
            }
        }
    }
}

impl Evidence {
    /// One side is enough: if what it writes at some place is no timing, anything else there is a change.
    fn of(sides: [&[JudgedOutput]; 2]) -> Self {
        let is_timeless = |run: &RunFolder| records_inputs(run) && !RunInputs::has_clocks_in(&run.path);
        let is_timeless = sides.iter().any(|runs| runs.iter().all(|run| is_timeless(run.output.folder())));
        let timing = match () {
            () if is_timeless || sides.iter().copied().flatten().any(|run| run.findings.series.is_some()) => None,
            () if sides[1].last().is_some_and(|run| !run.findings.unsteady.is_empty()) => Some(OutputDoubt::Unsteady),
            () => Some(OutputDoubt::Timing),
        };
        Self { runs: sides.map(<[_]>::len), is_timeless, timing }
    }
}

fn records_inputs(run: &RunFolder) -> bool {
    run.manifest.as_ref().is_ok_and(|manifest| manifest.records_inputs())
}
