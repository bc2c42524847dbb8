//! The runs of one setting together: how much each figure varies, and which run stands for them.

use super::findings::{self, TimingFinding};
use super::{Efficiency, RunTiming, Spread, Times};
use crate::ids::FxIndexMap;
use crate::store::settings::{Distinction, Group};
use racetrace_trace::JobId;
use serde::Serialize;
use std::collections::BTreeMap;

#[derive(Clone, Debug, Serialize)]
pub struct SettingTiming {
    pub parameters: BTreeMap<String, String>,
    pub command: Vec<String>,
    #[serde(skip)]
    pub distinctions: Vec<Distinction>,
    pub job: JobId,
    /// Positions in [`Timing::runs`](super::Timing::runs).
    #[serde(rename = "run_positions")]
    pub runs: Vec<usize>,
    /// Those that the spreads cover: the complete ones, if there are any.
    pub compared_runs: Vec<usize>,
    /// The one among these with the median `elapsed`. The findings quote its figures.
    pub typical_run: usize,
    /// A summary, and then the costliest first.
    #[serde(skip)]
    pub findings: Vec<TimingFinding>,
    pub elapsed: Spread,
    pub startup_skew: Spread,
    pub efficiency: Efficiency<Spread>,
    /// Of the mean rank.
    pub times: Times<Spread>,
    pub ranks: Vec<NamedSpread>,
    /// Like those of the sites, summed over ranks.
    pub regions: Vec<NamedSpread>,
    pub sites: Vec<NamedSpread>,
}

#[derive(Clone, Debug, Serialize)]
pub struct NamedSpread {
    pub name: String,
    #[serde(flatten)]
    pub times: Times<Spread>,
}

impl SettingTiming {
    /// `own` must not be empty.
    pub(super) fn of(group: &Group, own: Vec<usize>, all: &[RunTiming]) -> Self {
        let standing = |run: usize| (all[run].complete, all[run].recorded_ranks() > 0);
        let best = own.iter().map(|&run| standing(run)).max();
        let compared_runs: Vec<usize> = own.iter().copied().filter(|&run| Some(standing(run)) == best).collect();
        let mut by_elapsed = compared_runs.clone();
        by_elapsed.sort_by_key(|&run| all[run].elapsed);
        let typical_run = by_elapsed[(by_elapsed.len() - 1) / 2];
        let runs: Vec<&RunTiming> = compared_runs.iter().map(|&run| &all[run]).collect();
        let spread = |figure: fn(&RunTiming) -> f64| Spread::of(runs.iter().copied().map(figure));
        let elapsed = spread(|run| run.elapsed.seconds());
        Self {
            parameters: group.parameters.clone(),
            command: group.command.clone(),
            distinctions: group.distinctions.clone(),
            job: all[typical_run].job,
            findings: findings::of(&all[typical_run], &runs, elapsed),
            elapsed,
            startup_skew: spread(|run| run.startup_skew.seconds()),
            efficiency: Efficiency {
                load_balance: spread(|run| run.efficiency.load_balance),
                communication: spread(|run| run.efficiency.communication),
                parallel: spread(|run| run.efficiency.parallel),
            },
            times: spreads(&runs.iter().map(|run| run.mean()).collect::<Vec<_>>()),
            ranks: named(&runs, |run| run.ranks.iter().map(|it| (it.rank.to_string(), it.times)).collect()),
            regions: named(&runs, |run| run.regions.iter().map(|it| (it.name.clone(), it.tally.times)).collect()),
            sites: named(&runs, |run| run.sites.iter().map(|it| (it.site.to_string(), it.tally.times)).collect()),
            runs: own,
            compared_runs,
            typical_run,
        }
    }
}

fn spreads(runs: &[Times]) -> Times<Spread> {
    Times::from_fn(|figure| Spread::of(runs.iter().map(|times| times.figures()[figure].seconds())))
}

/// A row that a run lacks took no time there.
fn named(runs: &[&RunTiming], rows: impl Fn(&RunTiming) -> Vec<(String, Times)>) -> Vec<NamedSpread> {
    let mut table = FxIndexMap::default();
    for (column, run) in runs.iter().enumerate() {
        for (name, times) in rows(run) {
            table.entry(name).or_insert_with(|| vec![Times::default(); runs.len()])[column] += &times;
        }
    }
    table.into_iter().map(|(name, runs)| NamedSpread { name, times: spreads(&runs) }).collect()
}
