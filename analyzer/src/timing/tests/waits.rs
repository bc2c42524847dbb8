//! The categories of time.

use super::*;
use racetrace_trace::{Collective, CollectiveKind, CommId, Form, Operation, Outcome, Rank, Status, ThreadId};

#[test]
fn a_receive_waits_until_the_send_starts() {
    let run = run(2, |rank, script| match rank {
        0 => script.during(10, 53).recv(1, 0),
        _ => script.during(50, 51).send(0, 0),
    });
    assert_parts(&run.ranks[0].times, [10, 3, 40, 0, 0, 0]);
    assert_parts(&run.ranks[1].times, [50, 1, 0, 0, 0, 0]);
    assert_eq!(run.ranks[0].waited_for, [on(1, 40)]);
}

#[test]
fn a_send_waits_for_its_receiver_only_if_it_is_still_blocked() {
    let run = run(2, |rank, script| {
        if rank == 0 {
            script.during(1, 3).send(1, 0);
            script.during(10, 42).send(1, 1);
        } else {
            script.during(40, 43).recv(0, 1);
            script.during(50, 51).recv(0, 0);
        }
    });
    assert_parts(&run.ranks[0].times, [8, 4, 0, 30, 0, 0]);
    assert_parts(&run.ranks[1].times, [47, 4, 0, 0, 0, 0]);
}

#[test]
fn a_wait_on_several_counts_the_latest_sender_once_and_then_the_receiver() {
    let run = run(4, |rank, script| match rank {
        0 => {
            let requests = [script.irecv(Some(1), Some(0)), script.irecv(Some(2), Some(0)), script.isend(3, 0)];
            let statuses = [(0, script.message(1, 0)), (1, script.message(2, 0)), (2, Status::Done)];
            script.during(5, 100).complete("MPI_Waitall", &requests.map(Some), &statuses);
        }
        1 => script.during(60, 61).send(0, 0),
        2 => script.during(30, 31).send(0, 0),
        _ => script.during(90, 99).recv(0, 0),
    });
    assert_parts(&run.ranks[0].times, [5, 10, 55, 30, 0, 0]);
    assert_eq!(run.ranks[0].waited_for, [on(1, 55), on(3, 30)]);
}

#[test]
fn a_probe_takes_the_wait_from_the_receive_after_it() {
    let run = run(2, |rank, script| {
        if rank == 0 {
            let probe = Operation::Probe { pattern: script.pattern(None, None), blocking: true, claim: None };
            let found = Outcome::Message(script.envelope(1, 0));
            script.during(0, 21).call("MPI_Probe", probe, found);
            script.during(22, 25).recv(1, 0);
        } else {
            script.during(20, 21).send(0, 0);
        }
    });
    assert_eq!(run.sites[0].site.call, "MPI_Probe");
    assert_parts(&run.sites[0].tally.times, [0, 1, 20, 0, 0, 0]);
    assert_parts(&run.ranks[0].times, [1, 4, 20, 0, 0, 0]);
}

#[test]
fn a_collective_waits_for_the_last_rank_whose_data_it_needs() {
    let waits = |kind, root| {
        let entries = [20, 10, 40, 30];
        let run = run(4, |rank, script| script.during(entries[rank as usize], 50).collective("MPI_X", kind, root));
        run.ranks.iter().map(|rank| rank.times.collective_wait.0 / MS).collect::<Vec<_>>()
    };
    assert_eq!(waits(CollectiveKind::Barrier, None), [20, 30, 0, 10]);
    assert_eq!(waits(CollectiveKind::Allreduce, None), [20, 30, 0, 10]);
    assert_eq!(waits(CollectiveKind::Broadcast, Some(3)), [10, 20, 0, 0]);
    assert_eq!(waits(CollectiveKind::Reduce, Some(0)), [20, 0, 0, 0]);
    assert_eq!(waits(CollectiveKind::Scan, None), [0, 10, 0, 10]);
    assert_eq!(waits(CollectiveKind::CreateCommunicator, None), [20, 30, 0, 10]);
}

#[test]
fn a_neighbourhood_collective_waits_for_neighbours_alone() {
    let run = run(3, |rank, script| {
        let hears_only = Some([Rank((rank + 1) % 3)].into_iter().collect());
        let kind = CollectiveKind::NeighborAlltoall;
        let collective = Collective { kind, comm: CommId::WORLD, root: None, bytes: 8, hears_only };
        let operation = Operation::Collective { collective, form: Form::Blocking };
        script.during([0, 10, 40][rank as usize], 50).call("MPI_Neighbor_alltoall", operation, Outcome::Done);
    });
    assert_eq!(run.ranks.iter().map(|rank| rank.times.collective_wait).collect::<Vec<_>>(), [10, 30, 0].map(ms));
}

#[test]
fn overlap_is_the_compute_with_any_request_outstanding() {
    let run = run(2, |rank, script| {
        if rank == 0 {
            let first = script.during(20, 21).irecv(Some(1), Some(0));
            let second = script.during(30, 31).irecv(Some(1), Some(1));
            let statuses = [script.message(1, 0), script.message(1, 1)];
            script.during(50, 71).wait(first, statuses[0]);
            script.during(80, 81).wait(second, statuses[1]);
            script.until(100);
        } else {
            script.during(70, 70).send(0, 0);
            script.send(0, 1);
        }
    });
    assert_parts(&run.ranks[0].times, [76, 4, 20, 0, 0, 0]);
    assert_eq!([run.ranks[0].times.overlap, run.ranks[1].times.overlap], [ms(9 + 19 + 9), ms(0)]);
}

/// Rank 0 polls for 500 ns at a time, with `gap` after each poll, for a message that is sent at 8 ms.
fn poll(gap: impl Fn(u64) -> u64) -> RunTiming {
    run(2, |rank, script| {
        if rank == 1 {
            return script.until(8).send(0, 0);
        }
        let request = script.irecv(Some(1), Some(0));
        script.duration = Nanos(500);
        while script.clock.0 < 10 * MS {
            script.test(request, None);
            script.clock.0 += gap(script.clock.0);
        }
        let status = script.message(1, 0);
        script.during(10, 11).test(request, Some(status));
    })
}

#[test]
fn a_loop_that_only_polls_is_waiting() {
    let run = poll(|_| 500);
    assert_parts(&run.ranks[0].times, [0, 3, 8, 0, 0, 0]);
    assert_eq!((run.sites[0].site.call.as_str(), run.sites[0].tally.count), ("MPI_Test", 10_001));
    assert_eq!(run.ranks[1].blame, ms(8));
}

#[test]
fn a_loop_that_only_polls_is_waiting_even_if_the_scheduler_interrupts_it() {
    let run = poll(|now| if now == 3 * MS + 500 { 2 * MS + 500 } else { 500 });
    assert_parts(&run.ranks[0].times, [0, 3, 8, 0, 0, 0]);
}

#[test]
fn work_between_polls_is_compute_that_overlaps() {
    let times = poll(|_| MS - 500).ranks[0].times;
    assert_eq!([times.compute, times.overlap, times.late_sender], [10 * MS - 5_000, 10 * MS - 5_000, 5_000].map(Time));
}

#[test]
fn each_thread_adds_up_to_the_wall_time() {
    let run = run(2, |rank, script| {
        if rank == 1 {
            script.during(30, 31).send(0, 1);
            return script.during(60, 61).send(0, 0);
        }
        script.during(10, 62).recv(1, 0);
        script.thread = ThreadId(1);
        script.during(20, 33).recv(1, 1);
        script.until(70);
    });
    assert_parts(&run.ranks[0].threads[0], [18, 2, 50, 0, 0, 0]);
    assert_parts(&run.ranks[0].threads[1], [57, 3, 10, 0, 0, 0]);
    assert_eq!(run.ranks[0].times, run.ranks[0].threads[0]);
}

#[test]
fn regions_and_steps_divide_the_same_time() {
    let run = run(2, |rank, script| {
        for step in 0..2 {
            let start = 5 + 100 * step;
            script.until(start).mark(Mark::Step(step));
            script.begin("solve");
            script.until(start + 20 + 30 * u64::from(rank)).begin("halo");
            script.during(start + 20 + 30 * u64::from(rank), start + 51).barrier();
            script.mark(Mark::End);
            script.until(start + 60).mark(Mark::End);
        }
        script.until(300);
    });
    let names: Vec<_> = run.regions.iter().map(|it| (it.name.as_str(), it.tally.count, it.inclusive)).collect();
    assert_eq!(names, [("", 0, ms(360)), ("solve", 4, ms(240)), ("solve / halo", 4, ms(64))]);
    assert_parts(&run.regions[1].tally.ranks[1].times, [118, 0, 0, 0, 0, 0]);
    assert_parts(&run.regions[2].tally.ranks[0].times, [0, 2, 0, 0, 60, 0]);
    assert_parts(&run.steps[0].times, [168, 2, 0, 0, 30, 0]);
    // The last step ends with its last region, not with the program.
    assert_parts(&run.steps[1].times, [88, 2, 0, 0, 30, 0]);
    assert_eq!(run.steps[1].most_compute, on(1, 59));
}

#[test]
fn marks_that_do_not_pair_up_lose_no_time() {
    let run = run(1, |_, script| {
        script.until(1).mark(Mark::End);
        (2..202).for_each(|time| script.until(time).begin("again"));
    });
    assert_eq!((run.regions.len(), run.regions[1].inclusive), (65, ms(199)));
}

#[test]
fn a_missing_trace_leaves_its_rank_out_of_the_means() {
    let folder = TempDir::new().unwrap();
    write_run(folder.path(), 3, |rank, script| script.during(10 * u64::from(rank), 21).barrier());
    std::fs::remove_file(folder.path().join("job-1-rank-0.trace")).unwrap();
    let run = timing_of(folder.path()).runs.remove(0);
    assert!(!run.complete && !run.ranks[0].recorded);
    assert!(matches!(&run.notes[0], TimingNote::Fault(fault) if fault.contains("job-1-rank-0.trace is missing")));
    assert_parts(&run.mean(), [15, 1, 0, 0, 5, 0]);
    assert!(run.barriers.is_empty());
}
