//! Runs that hung or crashed. All of them last one second.

use super::*;
use crate::store::{Exit, Manifest};
use racetrace_synthetic::write_manifest;
use racetrace_trace::{Form, Operation, SendMode};
use std::fs::File;
use std::time::{Duration, UNIX_EPOCH};

fn written(exit: Exit, program: impl Fn(u32, &mut Script)) -> TempDir {
    let folder = TempDir::new().unwrap();
    write_run(folder.path(), 2, program);
    write_manifest(folder.path(), &Manifest { exit, seconds: 1.0, ..Manifest::default() });
    folder
}

fn ended(exit: Exit, program: impl Fn(u32, &mut Script)) -> RunTiming {
    let run = timing_of(written(exit, program).path()).runs.remove(0);
    assert_adds_up(&run);
    run
}

fn block_in_receive(script: &mut Script) {
    let pattern = script.pattern(None, Some(9));
    script.at(7).until(20).hang("MPI_Recv", Operation::Receive { pattern, form: Form::Blocking });
}

#[test]
fn a_deadlock_waits_until_the_run_is_ended() {
    let run = ended(Exit::TimedOut, |rank, script| {
        if rank == 0 {
            return block_in_receive(script);
        }
        let send = script.outgoing(0, 0, SendMode::Synchronous);
        script.until(30).hang("MPI_Ssend", Operation::Send { send, form: Form::Blocking });
    });
    assert_parts(&run.ranks[0].times, [20, 0, 980, 0, 0, 0]);
    assert_parts(&run.ranks[1].times, [30, 0, 0, 970, 0, 0]);
    assert_eq!((run.elapsed, run.efficiency.parallel), (ms(1000), 0.025));
    let [TimingNote::Incomplete(_), TimingNote::OnRanks(JobCaveat::Unreturned(site), ..), ..] = &run.notes[..] else {
        panic!("{:?}", run.notes)
    };
    assert_eq!((run.complete, &site.to_string()[..]), (false, "MPI_Recv at app.c:7"));
}

#[test]
fn the_time_before_mpi_init_is_not_taken_for_waiting() {
    let folder = written(Exit::TimedOut, |_, script| block_in_receive(script));
    let manifest = File::options().write(true).open(folder.path().join(Manifest::FILE_NAME)).unwrap();
    // The ranks entered MPI_Init at the calendar's zero.
    manifest.set_modified(UNIX_EPOCH + Duration::from_millis(600)).unwrap();
    assert_parts(&timing_of(folder.path()).runs[0].ranks[0].times, [20, 0, 580, 0, 0, 0]);
}

#[test]
fn a_hung_rank_that_sleeps_between_its_polls_is_waiting() {
    let run = ended(Exit::TimedOut, |rank, script| {
        if rank == 0 {
            return block_in_receive(script);
        }
        let request = script.isend(0, 0);
        (1..100).for_each(|poll| script.until(10 * poll).test(request, None));
        script.cut();
    });
    assert_parts(&run.ranks[1].times, [10, 0, 0, 990, 0, 0]);
}

#[test]
fn a_rank_outside_mpi_computes_until_it_is_ended_but_not_after_it_may_have_crashed() {
    for (exit, compute) in [(Exit::TimedOut, 1000), (Exit::Code(139), 5)] {
        let run = ended(exit, |rank, script| {
            if rank == 0 {
                return block_in_receive(script);
            }
            script.until(5).iprobe(None, None, None);
            script.cut();
        });
        assert_parts(&run.ranks[0].times, [20, 0, 980, 0, 0, 0]);
        assert_parts(&run.ranks[1].times, [compute, 0, 0, 0, 0, 0]);
    }
}

#[test]
fn a_run_that_hangs_after_mpi_finalize_is_said_to_have_gone_on() {
    for exit in [Exit::TimedOut, Exit::Code(124)] {
        let run = ended(exit, |_, script| script.until(10).barrier());
        assert_eq!((run.elapsed, &run.notes[0]), (ms(10), &TimingNote::Overran(ms(1000))));
    }
}
