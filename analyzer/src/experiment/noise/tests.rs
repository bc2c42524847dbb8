use super::*;
use crate::store::RunFolder;
use racetrace_synthetic::{Script, write_run};
use racetrace_trace::Nanos;
use std::collections::BTreeSet;
use tempfile::TempDir;

/// A run's holds: the sender, the receiver and the milliseconds of each.
type Plan = Vec<(u32, u32, u128)>;

/// The plans of the first twenty noisy runs after one quiet one.
fn plans(ranks: u32, program: impl Fn(u32, &mut Script)) -> Vec<Plan> {
    let folder = TempDir::new().unwrap();
    write_run(folder.path(), ranks, program);
    let mut planner = Planner::new(1);
    planner.learn(&AnalyzedRun::of(&RunFolder::open(folder.path()).unwrap()).unwrap(), &[]);
    let brief = |hold: Hold| (hold.from.0, hold.channel.peer.0, hold.delay.as_millis());
    (1..=20).map(|run| planner.plan(run).into_iter().map(brief).collect()).collect()
}

fn distinct(plans: Vec<Plan>) -> BTreeSet<Plan> {
    plans.into_iter().filter(|plan| !plan.is_empty()).collect()
}

fn after(script: &mut Script, milliseconds: u64) -> &mut Script {
    script.clock = Nanos(milliseconds * 1_000_000);
    script
}

fn gather_with_a_late_rank(milliseconds: u64) -> impl Fn(u32, &mut Script) {
    move |rank, script| match rank {
        0 => (1..4).for_each(|from| script.recv_any(from, 0)),
        3 => after(script, milliseconds).send(0, 0),
        _ => script.send(0, 0),
    }
}

#[test]
fn all_who_beat_a_late_rank_are_held_until_it_has_sent() {
    let plans = plans(4, gather_with_a_late_rank(100));
    assert!(plans[4].is_empty(), "every fifth run is left to chance");
    let wanted = [vec![(1, 0, 160), (2, 0, 160)], vec![(2, 0, 160)], vec![(1, 0, 10)]];
    assert_eq!(distinct(plans), wanted.into());
}

#[test]
fn a_rival_that_is_too_far_behind_is_given_up() {
    assert_eq!(distinct(plans(4, gather_with_a_late_rank(60_000))), [vec![(1, 0, 10)]].into());
}

#[test]
fn a_send_that_the_rival_needs_is_not_held() {
    let relay = |rank, script: &mut Script| match rank {
        0 => [1, 2].into_iter().for_each(|from| script.recv_any(from, 0)),
        1 => [0, 2].into_iter().for_each(|to| script.send(to, 0)),
        _ => {
            script.recv(1, 0);
            script.send(0, 0);
        }
    };
    assert_eq!(distinct(plans(3, relay)), [].into());
}

#[test]
fn the_message_that_ends_a_waitany_is_held_for_the_other_request() {
    let program = |rank, script: &mut Script| match rank {
        0 => {
            let [a, b] = [1, 2].map(|from| Some(script.irecv(Some(from), Some(0))));
            script.complete("MPI_Waitany", &[a, b], &[(0, script.message(1, 0))]);
            script.complete("MPI_Waitany", &[None, b], &[(1, script.message(2, 0))]);
        }
        _ => after(script, 20 * u64::from(rank)).send(0, 0),
    };
    assert_eq!(distinct(plans(3, program)), [vec![(1, 0, 40)]].into());
}
