//! Random programs, held against slow and obvious definitions.

use super::clocks::{Watch, assert_no_message_arrives_early, write};
use super::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use racetrace_trace::CollectiveKind;

const RANKS: usize = 4;
const START: u64 = 5 * MS;

#[derive(Clone, Copy, Debug)]
enum Deed {
    Message { from: usize, to: usize },
    Collective(CollectiveKind, Option<u32>),
}

#[derive(Clone, Copy)]
struct Call {
    deed: Deed,
    entry: u64,
    exit: u64,
    /// The rank that it waited for, and until when.
    release: Option<(u64, usize)>,
}

/// Each deed with the work that each rank does before it.
fn programs() -> impl Strategy<Value = Vec<(Deed, [u64; RANKS])>> {
    let deed = prop_oneof![
        3 => (0..RANKS, 1..RANKS).prop_map(|(from, step)| Deed::Message { from, to: (from + step) % RANKS }),
        1 => (0..4_usize, 0..RANKS as u32).prop_map(|(kind, root)| [
            Deed::Collective(CollectiveKind::Barrier, None),
            Deed::Collective(CollectiveKind::Scan, None),
            Deed::Collective(CollectiveKind::Broadcast, Some(root)),
            Deed::Collective(CollectiveKind::Reduce, Some(root)),
        ][kind]),
    ];
    prop::collection::vec((deed, prop::array::uniform4(1..900 * MS)), 1..30)
}

fn simulate(program: &[(Deed, [u64; RANKS])]) -> [Vec<Call>; RANKS] {
    let mut calls: [Vec<Call>; RANKS] = Default::default();
    for &(deed, work) in program {
        let entries: Vec<u64> =
            (0..RANKS).map(|it| calls[it].last().map_or(START, |call| call.exit) + work[it]).collect();
        for (rank, &entry) in entries.iter().enumerate() {
            let needs = |other: usize| match deed {
                Deed::Message { from, .. } => other == from,
                Deed::Collective(CollectiveKind::Scan, _) => other < rank,
                Deed::Collective(CollectiveKind::Broadcast, root) => root == Some(other as u32),
                Deed::Collective(_, root) => root.is_none_or(|root| root == rank as u32),
            };
            if !matches!(deed, Deed::Message { from, to } if rank != from && rank != to) {
                let latest = (0..RANKS).filter(|&other| needs(other)).map(|other| (entries[other], other)).max();
                let release = latest.filter(|&(time, _)| time > entry);
                calls[rank].push(Call { deed, entry, exit: release.map_or(entry, |(time, _)| time) + 2_000, release });
            }
        }
    }
    calls
}

fn record(calls: &[Vec<Call>; RANKS], watches: &[Watch]) -> TempDir {
    write(watches, |rank, watch, script| {
        watch.during(script, START, START);
        for call in &calls[rank as usize] {
            watch.during(script, call.entry, call.exit);
            match call.deed {
                Deed::Message { from, to } if from == rank as usize => script.send(to as u32, 0),
                Deed::Message { from, .. } => script.recv(from as u32, 0),
                Deed::Collective(kind, root) => script.collective("MPI_X", kind, root),
            }
        }
    })
}

fn waiting(calls: &[Call]) -> u64 {
    calls.iter().filter_map(|call| Some(call.release?.0 - call.entry)).sum()
}

/// Each rank's time on the path that ends on `rank` at `time`.
fn critical_path(calls: &[Vec<Call>; RANKS], rank: usize, time: u64) -> [u64; RANKS] {
    let release = calls[rank].iter().filter_map(|call| call.release).rfind(|&(released, _)| released <= time);
    let mut path = release.map_or([0; RANKS], |(released, cause)| critical_path(calls, cause, released));
    path[rank] += time - release.map_or(0, |(released, _)| released);
    path
}

proptest! {
    #![proptest_config(Config { cases: 40, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

    #[test]
    fn waits_and_the_critical_path_are_those_of_the_simulation_and_all_waiting_is_blamed(program in programs()) {
        let calls = simulate(&program);
        let run = timing_of(record(&calls, &[Watch::default(); RANKS]).path()).runs.remove(0);
        assert_adds_up(&run);
        let (end, last) = (0..RANKS).map(|rank| (calls[rank].last().map_or(START, |call| call.exit), rank)).max().unwrap();
        for (rank, critical) in critical_path(&calls, last, end).into_iter().enumerate() {
            prop_assert_eq!(run.ranks[rank].times.waiting().0, waiting(&calls[rank]));
            prop_assert_eq!(run.ranks[rank].on_critical_path.0, critical);
        }
        let blamed: Time = run.blame.iter().map(|share| share.seconds).sum();
        prop_assert!(blamed.0.abs_diff(run.total.waiting().0) < 100, "{blamed:?} of {:?}", run.total.waiting());
    }

    #[test]
    fn no_message_arrives_early_whatever_the_clocks_do(
        program in programs(),
        clocks in prop::array::uniform4((0..3_u32, 0..9_000 * MS, -300..300_i64, 0..2 * MS, 0..3 * MS)),
    ) {
        let watches = clocks.map(|(host, ahead, parts_per_million, setback, leaves_init)| {
            Watch { host, ahead, parts_per_million, setback, leaves_init }
        });
        let folder = record(&simulate(&program), &watches);
        assert_no_message_arrives_early(folder.path());
        assert_adds_up(&timing_of(folder.path()).runs[0]);
    }
}
