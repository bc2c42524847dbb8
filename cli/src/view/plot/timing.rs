//! Where the time goes: a divided bar for each rank, region or setting.

use super::figure::Figure;
use super::figure::palette::{Colour, INK, SERIES, faded};
use super::figure::stacks::Stacks;
use crate::view::timing::{names, setting_name};
use racetrace_analyzer::timing::{Category, RunTiming, Time, Times, Timing};
use std::cmp::Reverse;

/// More ranks than this are pooled with their neighbours.
const MOST_RANKS: usize = 32;
const MOST_STEPS: usize = 20;
const MOST_REGIONS: usize = 12;
/// In the order of [`Category::ALL`]: the waits are the warm ones.
const COLOURS: [Colour; 6] = [SERIES[0], faded(INK, 0.35), SERIES[1], SERIES[3], SERIES[4], SERIES[2]];

/// The ranks and regions of the typical run if there is one setting, else the mean rank of each setting.
pub fn breakdown(timing: &Timing) -> Figure {
    if let [setting] = &timing.settings[..] {
        return of_run(timing.typical(setting));
    }
    let settings = timing.settings.iter().enumerate();
    let bars = settings.map(|(position, setting)| (setting_name(timing, position), timing.typical(setting).mean()));
    let note = "The mean rank of each setting's median run.";
    stacks("Where the time goes", note, "wall time", bars.collect()).figure()
}

pub fn of_run(run: &RunTiming) -> Figure {
    let recorded: Vec<_> = run.ranks.iter().filter(|rank| rank.recorded).collect();
    let pooled = recorded.len().div_ceil(MOST_RANKS).max(1);
    let ranks = recorded.chunks(pooled).map(|ranks| {
        let name = match ranks {
            [first, .., last] => format!("ranks {}-{}", first.rank, last.rank),
            _ => format!("rank {}", ranks[0].rank),
        };
        (name, ranks.iter().map(|rank| &rank.times).sum::<Times>().per(ranks.len()))
    });
    let mut regions: Vec<_> = run.regions.iter().skip(1).collect();
    regions.sort_by_key(|region| Reverse(region.tally.times.wall));
    regions.truncate(MOST_REGIONS);
    let mut bars: Vec<(String, Times)> = ranks.collect();
    let mut note =
        format!("{}{}, from MPI_Init to MPI_Finalize.", run.name, if run.complete { "" } else { " (incomplete)" });
    if pooled > 1 {
        note += " A bar is the mean of its ranks.";
    }
    if !regions.is_empty() {
        note += " Below: regions on the mean rank.";
        bars.push(Default::default());
        bars.extend(regions.iter().map(|region| (region.name.clone(), region.tally.times.per(recorded.len()))));
    }
    stacks("Where the time goes", &note, "wall time", bars).figure()
}

/// `None` if the run marks no steps.
pub fn of_steps(run: &RunTiming) -> Option<Figure> {
    let pooled = run.steps.len().div_ceil(MOST_STEPS).max(1);
    let bars = run.steps.chunks(pooled).map(|steps| {
        let name = match steps {
            [first, .., last] => format!("steps {}-{}", first.step, last.step),
            _ => format!("step {}", steps[0].step),
        };
        (name, steps.iter().map(|step| &step.times).sum::<Times>().per(steps.len() * run.recorded_ranks()))
    });
    let note =
        format!("{}, on the mean rank.{}", run.name, if pooled > 1 { " A bar is the mean of its steps." } else { "" });
    (!run.steps.is_empty()).then(|| stacks("The time of each step", &note, "wall time", bars.collect()).figure())
}

pub(super) fn stacks(title: &str, note: &str, quantity: &str, bars: Vec<(String, Times)>) -> Stacks {
    let (unit, nanos) = match bars.iter().map(|(_, times)| times.wall.0).max().unwrap_or(0) {
        ..1_000_000 => ("µs", 1e3),
        1_000_000..1_000_000_000 => ("ms", 1e6),
        _ => ("s", 1e9),
    };
    let mut parts: Vec<_> = Category::ALL.map(names::of_category).into_iter().zip(COLOURS).collect();
    parts.insert(1, ("compute with overlap", SERIES[5]));
    let divide = |(name, times): (String, Times)| {
        let mut parts = Category::ALL.map(|category| times[category]).to_vec();
        parts.splice(..1, [Time(times.compute.0.saturating_sub(times.overlap.0)), times.overlap]);
        (name, parts.into_iter().map(|time| time.0 as f64 / nanos).collect())
    };
    Stacks {
        title: title.to_owned(),
        note: note.to_owned(),
        x_label: format!("{quantity} ({unit})"),
        parts,
        bars: bars.into_iter().map(divide).collect(),
    }
}
