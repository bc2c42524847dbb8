//! The tables of `racetrace timing`.

use super::names;
use super::table::{Cell, Table};
use crate::view::text;
use itertools::Itertools;
use racetrace_analyzer::timing::{
    CallerTiming, FunctionTiming, RankTime, RegionTiming, RunTiming, Scaling, SettingTiming, Share, Spread, Tally,
    Time, Times,
};
use std::cmp::Reverse;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum TableKind {
    /// Each rank's time by category
    Ranks,
    /// The same for each thread of ranks that have several
    Threads,
    /// The same for each region, on the mean rank
    Regions,
    /// The same for each step, on the mean rank
    Steps,
    /// The same for each call site, summed over ranks
    Sites,
    /// The same for each caller of each call site
    Callers,
    /// The same for each function, with all that it calls, from the top down
    Tree,
    /// Each region on each rank
    RankRegions,
    /// Each call site on each rank
    RankSites,
    /// Whom each rank waited for, and how much waiting it caused
    Waits,
    /// The code that caused the waiting
    Blame,
    /// The code that decides when the run ends
    CriticalPath,
    /// Messages and bytes from each rank to each other
    Matrix,
    /// How far apart ranks enter and leave each barrier
    Barriers,
    /// What timers between two barriers would read
    Blocks,
    /// Passes through a stretch of code that took far longer than usual
    Noise,
    /// Reads and writes by call site
    Io,
    /// Each rank's clock against rank 0's
    Clocks,
    /// How much each figure varies between runs
    Spread,
    /// Speed-up and efficiency over a parameter
    Scaling,
}

impl TableKind {
    /// `run` is one of the setting's. Only [`Kind::Scaling`] needs `series`.
    pub fn table(self, run: &RunTiming, setting: &SettingTiming, series: &[Scaling]) -> Table {
        match self {
            Self::Ranks => ranks(run),
            Self::Threads => threads(run),
            Self::Regions => regions(run),
            Self::Steps => steps(run),
            Self::Sites => sites(run),
            Self::Callers => callers(run),
            Self::Tree => tree(run.tree.iter()),
            Self::RankRegions => {
                let rows = run.regions.iter().flat_map(|it| by_rank(region_name(&it.name), &it.tally));
                Table::new("Regions on each rank, without the regions inside", "region rank entries *", rows)
            }
            Self::RankSites => {
                let rows = run.sites.iter().flat_map(|it| by_rank(Cell::site(&it.site), &it.tally));
                Table::new("Call sites on each rank; compute leads up to the call", "site rank calls *", rows)
            }
            Self::Waits => waits(run),
            Self::Blame => shares("The code to blame for the waiting, summed over the ranks that waited", &run.blame),
            Self::CriticalPath => shares("The critical path", &run.critical_path),
            Self::Matrix => matrix(run),
            Self::Barriers => barriers(run),
            Self::Blocks => blocks(run),
            Self::Noise => noise(run),
            Self::Io => io(run),
            Self::Clocks => clocks(run),
            Self::Spread => spread(setting),
            Self::Scaling => scaling(series),
        }
    }
}

fn row<const N: usize>(first: [Cell; N], times: Times) -> Vec<Cell> {
    first.into_iter().chain(times.figures().map(Cell::Time)).collect()
}

fn region_name(name: &str) -> Cell {
    Cell::text(if name.is_empty() { "(outside)" } else { name })
}

fn by_rank(name: Cell, tally: &Tally) -> impl Iterator<Item = Vec<Cell>> {
    tally.ranks.iter().map(move |part| row([name.clone(), Cell::rank(part.rank), Cell::Count(part.count)], part.times))
}

fn ranks(run: &RunTiming) -> Table {
    let recorded = run.ranks.iter().filter(|rank| rank.recorded);
    Table::new("Ranks", "rank *", recorded.map(|it| row([Cell::rank(it.rank)], it.times)))
}

fn threads(run: &RunTiming) -> Table {
    let rows = run.ranks.iter().flat_map(|it| {
        it.threads.iter().zip(0..).map(|(&times, thread)| row([Cell::rank(it.rank), Cell::Number(thread)], times))
    });
    Table::new("Threads", "rank thread *", rows)
}

fn regions(run: &RunTiming) -> Table {
    let mut regions: Vec<&RegionTiming> = run.regions.iter().collect();
    regions.sort_by_key(|region| Reverse(region.tally.times.wall));
    let rows = regions.into_iter().map(|region| {
        let mut cells = row([region_name(&region.name)], region.tally.times.per(run.recorded_ranks()));
        let slowest = region.tally.ranks.iter().min_by_key(|part| Reverse(part.times.compute));
        cells.extend(
            slowest.map_or([Cell::Unknown, Cell::Unknown], |it| [Cell::Time(it.times.compute), Cell::rank(it.rank)]),
        );
        cells
    });
    Table::new("Regions on the mean rank, without the regions inside", "region * most_compute on_rank", rows)
}

fn steps(run: &RunTiming) -> Table {
    let rows = run.steps.iter().map(|step| {
        let most = [Cell::Time(step.most_compute.seconds), Cell::rank(step.most_compute.rank)];
        [row([Cell::Number(step.step)], step.times.per(run.recorded_ranks())), most.into()].concat()
    });
    Table::new("Steps on the mean rank", "step * most_compute on_rank", rows)
}

fn sites(run: &RunTiming) -> Table {
    let rows = run.sites.iter().map(|it| row([Cell::site(&it.site), Cell::Count(it.tally.count)], it.tally.times));
    Table::new(
        "Call sites summed over ranks, most time in MPI first; compute leads up to the call",
        "site calls *",
        rows,
    )
}

fn callers(run: &RunTiming) -> Table {
    let rows = run.sites.iter().flat_map(|site| {
        let cells =
            |it: &CallerTiming| [Cell::site(&site.site), Cell::Place(None, it.place.clone()), Cell::Count(it.count)];
        site.callers.iter().map(move |it| row(cells(it), it.times))
    });
    Table::new("The callers of each call site, summed over ranks", "site caller calls *", rows)
}

fn tree<'a>(functions: impl Iterator<Item = &'a FunctionTiming>) -> Table {
    let cells = |it: &FunctionTiming| {
        [Cell::Function(it.depth, it.function.clone()), Cell::Number(it.depth as u64), Cell::Count(it.count)]
    };
    let title =
        "Call tree summed over ranks: the MPI calls beneath each function, and the compute that leads up to them";
    Table::new(title, "function depth calls *", functions.map(|it| row(cells(it), it.times)))
}

/// The functions with at least this share of the time in MPI.
pub fn heavy_branches(run: &RunTiming, share: f64) -> Table {
    let all = run.tree.iter().filter(|it| it.depth == 0).map(|it| it.times.in_mpi()).sum();
    tree(run.tree.iter().filter(|it| it.times.in_mpi().share_of(all) >= share))
}

fn worst(ranks: &[RankTime]) -> [Cell; 2] {
    ranks.first().map_or([Cell::Unknown, Cell::Unknown], |it| [Cell::rank(it.rank), Cell::Time(it.seconds)])
}

fn waits(run: &RunTiming) -> Table {
    let rows = run.ranks.iter().filter(|rank| rank.recorded).map(|it| {
        let [cause, time] = worst(&it.waited_for);
        let [waited, blame, critical] = [it.times.waiting(), it.blame, it.on_critical_path].map(Cell::Time);
        vec![Cell::rank(it.rank), waited, cause, time, blame, critical]
    });
    Table::new("Who made whom wait", "rank waited most_for_rank for_that_rank made_others_wait on_critical_path", rows)
}

fn shares(title: &'static str, shares: &[Share]) -> Table {
    let total = shares.iter().map(|share| share.seconds).sum();
    let rows = shares.iter().map(|it| {
        let [rank, time] = worst(&it.ranks);
        let code = Cell::Text(names::of_code(&it.code));
        vec![code, Cell::Time(it.seconds), Cell::Share(it.seconds.share_of(total)), rank, time]
    });
    Table::new(title, "code seconds share most_on_rank on_that_rank", rows)
}

fn matrix(run: &RunTiming) -> Table {
    let rows = run.matrix.iter();
    let rows = rows.map(|it| {
        vec![Cell::rank(it.sender), Cell::rank(it.receiver), Cell::Count(it.messages), Cell::Bytes(it.bytes)]
    });
    Table::new("Point-to-point messages", "sender receiver messages bytes", rows)
}

fn barriers(run: &RunTiming) -> Table {
    let rows = run.barriers.iter().map(|it| {
        let spreads = [it.mean_entry_spread, it.max_entry_spread, it.mean_exit_spread, it.max_exit_spread];
        [Cell::site(&it.site), Cell::Count(it.count)].into_iter().chain(spreads.map(Cell::Time)).collect()
    });
    Table::new("Barriers", "site count mean_entry_spread max_entry_spread mean_exit_spread max_exit_spread", rows)
}

fn blocks(run: &RunTiming) -> Table {
    let rows = run.blocks.iter().map(|it| {
        let (least, most) = (it.least_without_first_barrier, it.most_without_first_barrier);
        let readings = [it.between_barriers, it.fastest_own, it.slowest_own, least, most].map(Cell::Time);
        [&[Cell::text(&it.from.place), Cell::text(&it.to.place), Cell::Count(it.count)], &readings[..]].concat()
    });
    let columns =
        "from to count between_barriers fastest_own slowest_own least_without_first_barrier most_without_first_barrier";
    Table::new("What a timer between two barriers reads, in the mean pass", columns, rows)
}

fn noise(run: &RunTiming) -> Table {
    let rows = run.noise.iter().map(|it| {
        let first = [Cell::Text(names::of_code(&it.code)), Cell::rank(it.rank), Cell::Count(it.pass)];
        first.into_iter().chain([it.start, it.seconds, it.usual].map(Cell::Time)).collect()
    });
    Table::new("The longest hold-ups that may be noise", "code rank pass start seconds usual", rows)
}

fn io(run: &RunTiming) -> Table {
    let rows = run.io.iter().map(|it| {
        let counts = [Cell::Count(it.requests), Cell::Count(it.non_contiguous), Cell::Bytes(it.bytes)];
        let times = [it.seconds, it.line_seconds, it.waiting].map(Cell::Time);
        let diagnosis = Cell::Text(it.diagnoses.iter().join(", "));
        [Cell::site(&it.site), Cell::text(&it.path)].into_iter().chain(counts).chain(times).chain([diagnosis]).collect()
    });
    let columns = "site path requests non_contiguous bytes seconds line_seconds waiting diagnoses";
    Table::new("Reads and writes, summed over ranks", columns, rows)
}

fn clocks(run: &RunTiming) -> Table {
    let rows = run.ranks.iter().filter(|rank| rank.recorded).map(|it| {
        let (clock, uncertainty) = (it.clock, it.clock.uncertainty.map_or(Cell::Unknown, Cell::Time));
        vec![
            Cell::rank(it.rank),
            Cell::text(&it.host),
            Cell::Offset(clock.offset),
            Cell::Offset(clock.drift),
            uncertainty,
        ]
    });
    Table::new("Clocks against rank 0's", "rank host offset drift_per_second uncertainty", rows)
}

fn spread(setting: &SettingTiming) -> Table {
    let line = |name: String, spread: Spread, cell: fn(f64) -> Cell| {
        [Cell::Text(name)].into_iter().chain([spread.min, spread.median, spread.max].map(cell)).collect()
    };
    let timed = |(name, spread)| line(name, spread, |seconds| Cell::Time(Time::from_seconds(seconds)));
    let figures = |of: String, times: Times<Spread>| {
        let all = Times::<Time>::NAMES.into_iter().zip(times.figures()).filter(|(_, spread)| spread.max > 0.0);
        all.map(move |(name, spread)| timed((format!("{of}: {name}"), spread)))
    };
    let efficiency = setting.efficiency;
    let mut rows: Vec<Vec<Cell>> = vec![
        timed(("elapsed".to_owned(), setting.elapsed)),
        timed(("start-up skew".to_owned(), setting.startup_skew)),
        line("load balance".to_owned(), efficiency.load_balance, Cell::Share),
        line("communication efficiency".to_owned(), efficiency.communication, Cell::Share),
        line("parallel efficiency".to_owned(), efficiency.parallel, Cell::Share),
    ];
    rows.extend(figures("mean rank".to_owned(), setting.times));
    rows.extend(setting.regions.iter().flat_map(|it| figures(format!("region {}", region_name(&it.name)), it.times)));
    rows.extend(setting.sites.iter().flat_map(|it| figures(it.name.clone(), it.times)));
    rows.extend(setting.ranks.iter().flat_map(|it| figures(format!("rank {}", it.name), it.times)));
    Table::new("Spread across runs; regions and call sites are summed over ranks", "figure min median max", rows)
}

fn scaling(series: &[Scaling]) -> Table {
    let rows = series.iter().flat_map(|series| {
        series.points.iter().map(|point| {
            let mut parameters = series.fixed.clone();
            parameters.insert(series.parameter.clone(), point.value.clone());
            let first = [
                Cell::Text(text::parameters(&parameters)),
                Cell::Count(point.ranks as u64),
                Cell::Time(point.elapsed),
                Cell::Ratio(point.speedup),
                point.efficiency.map_or(Cell::Unknown, Cell::Share),
                point.grows.map_or(Cell::Unknown, |category| Cell::text(category.name())),
            ];
            row(first, point.total)
        })
    });
    Table::new("Scaling, with the parts summed over ranks", "parameters ranks elapsed speedup efficiency grows *", rows)
}
