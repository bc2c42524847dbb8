//! Constructed traces, whose figures are known exactly. Times are in milliseconds unless a test says otherwise.

mod attribution;
mod clocks;
mod comparison;
mod io;
mod twin;
mod unfinished;
mod waits;

use super::{Boundary, CodeSection, JobCaveat, RankTime, RunTiming, Share, Time, Times, Timing, TimingNote};
use crate::store::find_runs;
use racetrace_synthetic::{Script, write_run};
use racetrace_trace::{Mark, Nanos, Rank};
use std::path::Path;
use tempfile::TempDir;

const MS: u64 = 1_000_000;

fn ms(count: u64) -> Time {
    Time(count * MS)
}

fn timing_of(folder: &Path) -> Timing {
    Timing::of(&find_runs(folder).unwrap(), &Default::default(), &|_, _| {}).unwrap()
}

fn timing(ranks: u32, program: impl Fn(u32, &mut Script)) -> Timing {
    let folder = TempDir::new().unwrap();
    write_run(folder.path(), ranks, program);
    let timing = timing_of(folder.path());
    assert_adds_up(&timing.runs[0]);
    timing
}

fn run(ranks: u32, program: impl Fn(u32, &mut Script)) -> RunTiming {
    timing(ranks, program).runs.remove(0)
}

/// Holds for any trace.
fn assert_adds_up(run: &RunTiming) {
    for times in run.ranks.iter().flat_map(|rank| rank.threads.iter().chain([&rank.times])) {
        assert_eq!(times.wall.0, times.figures()[1..7].iter().map(|time| time.0).sum::<u64>());
        assert!(times.overlap <= times.compute);
    }
    if run.ranks.iter().all(|rank| rank.threads.is_empty()) {
        assert_eq!(run.sites.iter().map(|site| &site.tally.times).sum::<Times>(), run.total);
        assert!(run.regions.is_empty() || run.regions.iter().map(|it| &it.tally.times).sum::<Times>() == run.total);
    }
}

trait Timed {
    /// The next call is entered and left at these times.
    fn during(&mut self, entry: u64, exit: u64) -> &mut Self;
    /// The next mark, or MPI_Finalize, is at this time.
    fn until(&mut self, time: u64) -> &mut Self {
        self.during(time, time)
    }
    fn begin(&mut self, name: &str);
}

impl Timed for Script {
    fn during(&mut self, entry: u64, exit: u64) -> &mut Self {
        (self.clock, self.duration) = (Nanos(entry * MS), Nanos((exit - entry) * MS));
        self
    }

    fn begin(&mut self, name: &str) {
        let name = self.name(name);
        self.mark(Mark::Begin(name));
    }
}

/// Compute, transfer, late sender, late receiver, collective wait and I/O.
#[track_caller]
fn assert_parts(times: &Times, expected: [u64; 6]) {
    assert_eq!(times.figures()[1..7], expected.map(ms));
}

fn on(rank: u32, milliseconds: u64) -> RankTime {
    RankTime { rank: Rank(rank), seconds: ms(milliseconds) }
}

/// Names a call by its line, the code between two calls by both, and a whole region by its name.
fn listed(shares: &[Share]) -> Vec<(&str, RankTime)> {
    let name = |code: &CodeSection| match (&code.from, &code.to) {
        (Boundary::Call(call), _) if code.in_mpi => call.to_string(),
        (Boundary::Call(from), Boundary::Call(to)) => format!("{from} to {to}"),
        (Boundary::Begin(region), Boundary::End(_)) => region.clone(),
        ends => format!("{ends:?}"),
    };
    shares.iter().flat_map(|share| share.ranks.iter().map(move |&rank| (&*name(&share.code).leak(), rank))).collect()
}
