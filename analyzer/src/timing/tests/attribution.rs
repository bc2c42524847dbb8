//! Blame, the critical path, efficiency, the matrix, barriers and noise.

use super::*;
use crate::timing::{Efficiency, Topic, Traffic};
use racetrace_trace::Rank;

#[test]
fn blame_passes_through_a_rank_that_was_waiting_itself() {
    let run = run(3, |rank, script| match rank {
        0 => script.at(1).during(100, 101).send(1, 0),
        1 => {
            script.at(2).during(0, 101).recv(0, 0);
            script.at(3).during(110, 111).send(2, 0);
        }
        _ => script.at(4).during(0, 112).recv(1, 0),
    });
    let [first, second] = ["MPI_Init at app.c:0 to MPI_Send at app.c:1", "MPI_Recv at app.c:2 to MPI_Send at app.c:3"];
    assert_eq!(listed(&run.blame), [(first, on(0, 200)), (second, on(1, 9)), ("MPI_Recv at app.c:2", on(1, 1))]);
    assert_eq!(run.ranks[2].waited_for, [on(1, 110)]);
    assert_eq!(
        listed(&run.critical_path),
        [(first, on(0, 100)), (second, on(1, 9)), ("MPI_Recv at app.c:4", on(2, 2)), ("MPI_Recv at app.c:2", on(1, 1))]
    );
}

/// In each step, the rank that `slow` names takes 20 ms longer in the first of two sweeps.
fn sweeps(slow: fn(u64) -> u32) -> Timing {
    timing(3, |rank, script| {
        for step in 0..3 {
            let (start, extra) = (100 * step, if rank == slow(step) { 20 } else { 0 });
            script.until(start).begin("collide");
            script.until(start + 10 + extra).mark(Mark::End);
            script.begin("stream");
            script.until(start + 79 + extra).mark(Mark::End);
            script.during(start + 79 + extra, start + 100).barrier();
        }
    })
}

#[test]
fn the_sweep_that_took_longer_is_blamed_and_not_the_one_that_ran_during_the_wait() {
    let timing = sweeps(|_| 1);
    assert_eq!(listed(&timing.runs[0].blame), [("collide", on(1, 120))]);
    let findings = &timing.settings[0].findings;
    let [summary, region, blame] = findings[..] else { panic!("{findings:?}") };
    assert_eq!(summary.topic, Topic::Summary);
    assert!(matches!(region.topic, Topic::Region { row, .. } if timing.runs[0].regions[row].name == "stream"));
    assert_eq!(region.seconds.to_string(), "207 ms");
    assert!(matches!(blame.topic, Topic::Blame { row: 0, is_one_rank: true, .. }), "{blame:?}");
}

#[test]
fn an_imbalance_that_moves_between_ranks_is_blamed_on_its_sweep_too() {
    let run = sweeps(|step| step as u32).runs.remove(0);
    assert_eq!(run.efficiency.load_balance, 1.0);
    assert_eq!(listed(&run.blame), [0, 1, 2].map(|rank| ("collide", on(rank, 40))));
}

#[test]
fn efficiency_follows_the_pop_definitions() {
    let run = run(2, |rank, script| script.during([40, 80][rank as usize], 100).barrier());
    assert_eq!(run.efficiency, Efficiency { load_balance: 0.75, communication: 0.8, parallel: 0.6 });
}

#[test]
fn the_matrix_holds_only_pairs_that_exchanged_messages() {
    let run = run(3, |rank, script| match rank {
        0 => (0..2).for_each(|tag| script.recv(2, tag)),
        1 => {}
        _ => (0..2).for_each(|tag| script.send(0, tag)),
    });
    assert_eq!(run.matrix, [Traffic { sender: Rank(2), receiver: Rank(0), messages: 2, bytes: 16 }]);
}

#[test]
fn timers_around_a_block_disagree_by_the_skew_before_it() {
    let run = run(2, |rank, script| {
        let ([entry, exit], own) = [([10, 41], 30), ([40, 43], 20)][rank as usize];
        script.at(1).during(entry, exit).barrier();
        script.at(2).during(exit + own, 72).barrier();
    });
    assert_eq!([run.barriers[0].mean_entry_spread, run.barriers[0].max_exit_spread], [30, 2].map(ms));
    let block = &run.blocks[0];
    assert_eq!([block.between_barriers, block.fastest_own, block.slowest_own], [30, 20, 30].map(ms));
    assert_eq!([block.least_without_first_barrier, block.most_without_first_barrier], [21, 51].map(ms));
}

/// Twenty passes of 2 ms, with 30 ms more in the eighth on the `slow` ranks.
pub fn held_up(slow: &[u32], rank: u32, script: &mut Script) {
    for pass in 1..=20 {
        let time = 2 * pass + if pass >= 8 && slow.contains(&rank) { 30 } else { 0 };
        script.until(time).begin("tick");
        script.mark(Mark::End);
    }
}

#[test]
fn one_slow_pass_on_one_rank_is_noise_and_on_all_ranks_it_is_the_program() {
    let noise = run(3, |rank, script| held_up(&[2], rank, script)).noise;
    let found: Vec<_> = noise.iter().map(|it| (it.rank, it.start, it.seconds, it.usual)).collect();
    assert_eq!(found, [(Rank(2), ms(14), ms(32), ms(2))]);
    assert!(run(3, |rank, script| held_up(&[0, 1, 2], rank, script)).noise.is_empty());
}
