//! What changed from one folder of runs to another. `docs/diff.md` gives the rules.
//!
//! A *side* is one folder's runs of one setting. Every array of two holds the earlier side and then the later.

mod calls;
mod census;
mod data;
mod luck;
#[cfg(test)]
mod output_tests;
mod outputs;
mod pairing;
mod reading;
mod settings;
mod significance;
mod tally;
#[cfg(test)]
mod tests;
mod times;

pub use calls::{Change, ChangeKind, Scope};
pub use data::{DataDoubt, DataFinding};
pub use outputs::{OutputChange, OutputDiff, OutputDoubt};
pub use settings::Conditions;
pub use tally::{Link, Partner};
pub use times::{LEAST_TIMED_RUNS, Measure, TimeChange};

use super::RunSummary;
use crate::Error;
use crate::detect::termination::Termination;
use crate::store::{Exit, OnProgress, RunFolder, align_jobs, find_runs};
use crate::symbols::{PlaceName, Symbols};
use calls::Judge;
use census::Census;
use data::{DataComparison, DataSample};
use outputs::OutputComparison;
use reading::Reading;
use std::path::Path;

pub struct Diff {
    pub settings: Vec<SettingDiff>,
    /// The settings of each folder that have no counterpart.
    pub unpaired: [Vec<Conditions>; 2],
}

pub struct SettingDiff {
    pub conditions: [Conditions; 2],
    pub runs: [Vec<RunSummary>; 2],
    /// A later run that ended as no earlier one did, and an earlier one, as positions in `runs`.
    pub ending: Option<[usize; 2]>,
    pub changes: Vec<Change>,
    /// How many call sites both sides have.
    pub paired_sites: usize,
    /// How many of the earlier side's call sites differ between its own runs.
    pub varying_sites: usize,
    /// Whether the earlier side has a race.
    pub has_races: bool,
    pub data: DataFinding,
    pub output: OutputDiff,
    pub times: Result<Vec<TimeChange>, Untimed>,
}

/// What is not to count as a change.
#[derive(Clone, Copy, Default)]
pub struct Exemptions<'a> {
    /// Changes at these places are marked, and the search for other data goes on past them.
    pub allowed: &'a [PlaceName],
    /// The names of streams that are not compared.
    pub ignored: &'a [String],
}

/// Why times were not compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Untimed {
    FewRuns,
    /// One side alone was recorded with an option that costs time.
    OtherOptions,
}

/// What is kept of the runs of a side.
#[derive(Default)]
struct Side {
    runs: Vec<RunSummary>,
    complete: Census,
    incomplete: Census,
    has_races: bool,
    totals: Vec<times::Totals>,
    data: DataSample,
    /// Those that succeeded, and whose output was kept.
    with_output: Vec<RunFolder>,
    /// Its own, since the two sides may disagree about the text of a line.
    symbols: Symbols,
}

impl Diff {
    /// Reads each run once. At most three are in memory at a time, and one if they have no payloads.
    pub fn of(paths: [&Path; 2], exemptions: Exemptions<'_>, progress: OnProgress<'_>) -> Result<Self, Error> {
        let mut folders = [find_runs(paths[0])?, find_runs(paths[1])?];
        align_jobs(folders.iter_mut().flatten());
        if let Some(imported) = folders.iter().flatten().find(|folder| !folder.provenance.has_calls()) {
            return Err(Error::OnlyAGraph { path: imported.path.clone() });
        }
        let (pairs, unpaired) = settings::pair(folders.each_ref().map(|runs| Conditions::of_all(runs)));
        let (mut done, total) = (0, pairs.iter().flatten().map(|side| side.group.runs.len()).sum());
        let mut settings = Vec::new();
        for conditions in pairs {
            let mut sides: [Side; 2] = Default::default();
            for (number, side) in sides.iter_mut().enumerate() {
                for &run in &conditions[number].group.runs {
                    progress(done, total);
                    side.add(&folders[number][run], settings.len())?;
                    done += 1;
                }
            }
            settings.push(SettingDiff::of(conditions, sides, exemptions)?);
        }
        Ok(Self { settings, unpaired })
    }
}

impl Side {
    fn add(&mut self, folder: &RunFolder, setting: usize) -> Result<(), Error> {
        self.symbols.load_stored(&folder.path);
        let Reading { summary, has_races, calls, seconds, end } = Reading::of(folder, setting, &self.symbols)?;
        self.has_races |= has_races;
        if summary.complete {
            self.complete.add(&calls, &self.symbols);
            self.totals.push(times::totals(seconds, &summary));
            self.data.add(end, &self.symbols);
        } else {
            self.incomplete.add(&calls, &self.symbols);
        }
        if summary.termination.is_success() && summary.exit != Exit::Unobserved {
            self.with_output.push(folder.clone());
        }
        self.runs.push(summary);
        Ok(())
    }

    /// Incomplete runs serve only if there are no others.
    fn census(&self) -> &Census {
        if self.complete.runs > 0 { &self.complete } else { &self.incomplete }
    }
}

impl SettingDiff {
    fn of(conditions: [Conditions; 2], mut sides: [Side; 2], exemptions: Exemptions<'_>) -> Result<Self, Error> {
        let Exemptions { allowed, ignored } = exemptions;
        let abandoned = Vec::from_iter(sides.iter().flat_map(|it| &it.runs).flat_map(|it| it.abandoned_polls.clone()));
        sides.iter_mut().flat_map(|side| &mut side.runs).for_each(|run| run.termination.excuse_polls(&abandoned));
        let [before, after] = &sides;
        let varying_sites = before.complete.sites().filter(|site| site.varies()).count();
        let judge = Judge {
            censuses: sides.each_ref().map(Side::census),
            complete: sides.each_ref().map(|side| side.complete.runs > 0),
            same_ranks: conditions[0].sizes == conditions[1].sizes,
            allowed,
            has_races: before.has_races,
            is_steady: before.complete.runs > 1 && varying_sites == 0 && !before.has_races,
        };
        let mut pairs = pairing::pair_sites(&judge);
        pairs.sort_by_key(|pair| (pair.shown_side(), pair.shown().number));
        let mut changes = Vec::from_iter(pairs.iter().flat_map(|pair| judge.changes(pair)));
        changes.sort_by_key(|change| change.kind);
        luck::mark(&mut changes, before.has_races, varying_sites, judge.censuses.map(|census| census.runs));
        let data = DataComparison {
            sides: [&before.data, &after.data],
            same_ranks: judge.same_ranks,
            same_calls: changes.iter().all(|change| change.kind == ChangeKind::Bytes),
            allowed,
            symbols: &after.symbols,
        };
        let times = match () {
            () if sides.iter().any(|side| side.totals.len() < LEAST_TIMED_RUNS) => Err(Untimed::FewRuns),
            () if conditions[0].options != conditions[1].options => Err(Untimed::OtherOptions),
            () => {
                let ranks = conditions[0].sizes.iter().sum::<u32>() as usize;
                Ok(times::changes(&judge, &pairs, [&before.totals, &after.totals], ranks))
            }
        };
        let output = OutputComparison { ignored, same_ranks: judge.same_ranks, has_races: before.has_races };
        Ok(Self {
            ending: new_ending([&before.runs, &after.runs]),
            paired_sites: pairs.iter().filter(|pair| !pair.is_one_sided()).count(),
            has_races: before.has_races,
            data: data.finding(),
            output: output.of(sides.each_ref().map(|side| side.with_output.clone()))?,
            runs: sides.map(|side| side.runs),
            conditions,
            changes,
            varying_sites,
            times,
        })
    }

    /// How many runs of each side reached their end.
    pub fn complete_runs(&self) -> [usize; 2] {
        self.runs.each_ref().map(|runs| runs.iter().filter(|run| run.complete).count())
    }
}

/// A run that was cut short has no ending of its own.
fn new_ending([before, after]: [&[RunSummary]; 2]) -> Option<[usize; 2]> {
    let has_ending = |run: &RunSummary| run.termination.is_success() || run.termination.failure().is_some();
    let is_new = |run: &RunSummary| {
        let differs = |other: &RunSummary| Termination::any_differ([&run.termination, &other.termination].into_iter());
        before.iter().filter(|other| has_ending(other)).all(differs)
    };
    Some([before.iter().position(has_ending)?, after.iter().position(is_new)?])
}
