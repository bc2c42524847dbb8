//! Where the time goes: a divided bar for each rank, region or setting.

use super::figure::canvas::{BELOW_TITLE, WIDTH};
use super::figure::palette::{Colour, INK, SERIES, faded};
use super::figure::{Figure, stacks};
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
    titled("Where the time goes in each setting", note, bars.collect())
}

pub fn of_run(run: &RunTiming) -> Figure {
    let recorded: Vec<_> = run.ranks.iter().filter(|rank| rank.recorded).collect();
    let mut bars = pooled(&recorded, MOST_RANKS, "rank", |it| (it.rank.0.into(), &it.times));
    let mut regions: Vec<_> = run.regions.iter().skip(1).collect();
    regions.sort_by_key(|region| Reverse(region.tally.times.wall));
    regions.truncate(MOST_REGIONS);
    let mut note =
        format!("From MPI_Init to {}.", if run.complete { "MPI_Finalize" } else { "the end of this incomplete run" });
    if recorded.len() > MOST_RANKS {
        note += " A bar is the mean of its ranks.";
    }
    if !regions.is_empty() {
        note += " Below: regions on the mean rank.";
        bars.push(Default::default());
        bars.extend(regions.iter().map(|region| (region.name.clone(), region.tally.times.per(recorded.len()))));
    }
    titled(&format!("Where the time goes in {}", run_name(run)), &note, bars)
}

/// `None` if the run marks no steps.
pub fn of_steps(run: &RunTiming) -> Option<Figure> {
    let mut bars = pooled(&run.steps, MOST_STEPS, "step", |it| (it.step, &it.times));
    bars.iter_mut().for_each(|(_, times)| *times = times.per(run.recorded_ranks()));
    let pooling = if run.steps.len() > MOST_STEPS { " A bar is the mean of its steps." } else { "" };
    let note = format!("On the mean rank.{pooling}");
    (!run.steps.is_empty()).then(|| titled(&format!("The time of each step in {}", run_name(run)), &note, bars))
}

pub(super) fn run_name(run: &RunTiming) -> String {
    if run.job.0 == 0 { run.name.clone() } else { format!("{}, job {}", run.name, run.job) }
}

/// At most `most` bars, each the mean of neighbouring rows. `of` gives a row's number and its times.
fn pooled<T>(rows: &[T], most: usize, noun: &str, of: fn(&T) -> (u64, &Times)) -> Vec<(String, Times)> {
    let bar = |rows: &[T]| {
        let name = match rows {
            [first, .., last] => format!("{noun}s {}-{}", of(first).0, of(last).0),
            _ => format!("{noun} {}", of(&rows[0]).0),
        };
        (name, rows.iter().map(|row| of(row).1).sum::<Times>().per(rows.len()))
    };
    rows.chunks(rows.len().div_ceil(most).max(1)).map(bar).collect()
}

fn titled(title: &str, note: &str, bars: Vec<(String, Times)>) -> Figure {
    let mut figure = Figure::titled(WIDTH, 0.0, title, note);
    draw_parts(&mut figure, BELOW_TITLE, "wall time", bars);
    figure
}

pub(super) fn draw_parts(figure: &mut Figure, top: f64, quantity: &str, bars: Vec<(String, Times)>) {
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
    let bars: Vec<_> = bars.into_iter().map(divide).collect();
    stacks::draw(figure, top, &format!("{quantity} ({unit})"), &parts, &bars);
}
