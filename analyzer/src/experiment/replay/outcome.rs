//! Whether a replay did what its recording did.

use super::departure::{Departure, departure};
use crate::Error;
use crate::compare::outputs::{JudgedOutput, OutputDifference, RunOutput};
use crate::detect::{hangs, termination::Termination};
use crate::graph::EventGraph;
use crate::matching::{Run, segments};
use crate::store::RunFolder;
use crate::symbols::Symbols;
use racetrace_trace::plan::Plan;
use std::path::Path;

#[derive(Clone, Debug, PartialEq)]
pub enum ReplayOutcome {
    /// Its calls, its ending, its output and its result files are the recording's.
    Repeats,
    /// It made the same calls, and ended otherwise.
    EndsOtherwise,
    /// It made the same calls, and wrote something else.
    WritesOtherwise(OutputDifference),
    /// It finished, and the recording had not.
    GoesFurther,
    /// `None` if a rank left its script, and its trace does not show where.
    Departs(Option<Departure>),
    Unfinished,
    /// It made the same calls, and its threads took the messages in another order.
    Reordered,
    /// Of a replay in which only some calls were pinned.
    Partial {
        has_same_pattern: bool,
        /// How its results differ, if both runs have any to compare.
        results: Option<Option<OutputDifference>>,
    },
    /// Such a replay knows those calls by their addresses, so it pins nothing in another build.
    Rebuilt,
}

/// What the segments so far have shown.
#[derive(Default)]
struct Compared {
    differs: bool,
    departure: Option<Departure>,
    ends: [Option<Run>; 2],
}

impl Compared {
    /// With `symbols`, it looks for a departure too.
    fn add(&mut self, runs: Vec<Option<Run>>, symbols: Option<&Symbols>) {
        if let [Some(recording), Some(replay)] = &runs[..] {
            let fingerprint = |run| EventGraph::of(run).fingerprint();
            let (expected, found) = rayon::join(|| fingerprint(recording), || fingerprint(replay));
            self.differs |= expected != found;
            self.departure = self.departure.take().or_else(|| departure(recording, replay, symbols?));
        } else {
            self.differs = true;
        }
        for (end, run) in self.ends.iter_mut().zip(runs) {
            *end = end.take().or(run.filter(|run| !run.goes_on));
        }
    }
}

impl ReplayOutcome {
    /// The recording comes first.
    pub fn of(folders: [&RunFolder; 2], is_partial: bool, symbols: &Symbols) -> Result<Self, Error> {
        let compared = segments::fold(&folders, Compared::default, |it, runs| {
            it.add(runs, (!is_partial).then_some(symbols));
            Ok::<_, Error>(())
        })?;
        let (has_same_pattern, departure) = (!compared.differs, compared.departure);
        let [recording, replay] = compared.ends.each_ref().map(|end| end.as_ref().expect("a run has a last segment"));
        if is_partial && !same_build(replay, recording) {
            return Ok(Self::Rebuilt);
        } else if is_partial {
            let results =
                (recording.has_succeeded() && replay.has_succeeded()).then(|| first_difference(recording, replay));
            return Ok(Self::Partial { has_same_pattern, results: results.transpose()? });
        }
        Ok(match (recording.is_complete(), replay.is_complete()) {
            _ if departure.is_some() || has_departed(&replay.folder.path) => Self::Departs(departure),
            (true, false) => Self::Unfinished,
            (true, true) if !has_same_pattern => Self::Reordered,
            (false, true) => Self::GoesFurther,
            _ if ends_otherwise(recording, replay, symbols) => Self::EndsOtherwise,
            // What a failed job has written depends on when its ranks were ended, and `exec` keeps no output.
            _ if !recording.has_succeeded() => Self::Repeats,
            _ => first_difference(recording, replay)?.map_or(Self::Repeats, Self::WritesOtherwise),
        })
    }

    pub fn is_success(&self) -> bool {
        matches!(
            self,
            Self::Repeats | Self::EndsOtherwise | Self::WritesOtherwise(_) | Self::GoesFurther | Self::Partial { .. }
        )
    }
}

fn first_difference(recording: &Run, replay: &Run) -> Result<Option<OutputDifference>, Error> {
    let (recorded, replayed) = (JudgedOutput::of(&recording.folder)?, JudgedOutput::of(&replay.folder)?);
    recorded.comparer(&replayed).first([&RunOutput::of(&recording.folder)?, &replayed.output])
}

fn ends_otherwise(recording: &Run, replay: &Run, symbols: &Symbols) -> bool {
    let endings = [recording, replay].map(|run| Termination::of(run, &hangs::find(run, symbols), symbols));
    Termination::any_differ(endings.iter())
}

/// Whether a rank of the run in `folder` has left its script.
pub fn has_departed(folder: &Path) -> bool {
    folder.join(Plan::DEPARTURE_FILE).exists()
}

/// Whether the jobs that both runs have ran the same code.
fn same_build(a: &Run, b: &Run) -> bool {
    let mut pairs = a.processes().zip(b.processes()).filter(|(a, b)| a.start().is_some() && b.start().is_some());
    pairs.all(|(a, b)| a.trace.header.build == b.trace.header.build)
}
