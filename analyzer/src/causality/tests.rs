use super::{Fold, HappensBefore, Node, NodeMap, Point, Semantics};
use crate::matching::{Job, Run};
use crate::store::RunFolder;
use crate::{EventId, ReceiveId, SendId};
use racetrace_synthetic::{Script, write_run};
use racetrace_trace::{Collective, CollectiveKind, CommId, Form, Operation, Outcome, Rank, ThreadId};

const UNBUFFERED: Semantics = Semantics { buffers_sends: false, ..Semantics::GUARANTEED };
const SYNCHRONISING: Semantics = Semantics { synchronises_collectives: true, ..Semantics::GUARANTEED };

/// Holds the level of each exit equal to what the definition alone gives.
pub fn assert_levels(job: &Job, order: &HappensBefore) {
    let exits = || job.processes.iter().flat_map(|it| it.events().map(|event| Node::exit(it, event)));
    let mut levels = NodeMap::new(job);
    order.fold_past(job, &mut levels, exits(), |node| Fold::Adds(u32::from(!matches!(node.point, Point::Arrival(_)))));
    exits().for_each(|exit| assert_eq!(Some(order.level(exit)), levels.get(exit), "{exit:?}"));
}

fn job_of(ranks: u32, program: impl Fn(u32, &mut Script)) -> Job {
    let folder = tempfile::tempdir().unwrap();
    write_run(folder.path(), ranks, program);
    Run::load(&RunFolder::open(folder.path()).unwrap()).unwrap().jobs.remove(0)
}

/// The rank and number of each call in each cycle. MPI_Init is call 0.
fn cycles(job: &Job, semantics: Semantics) -> Vec<Vec<(u32, usize)>> {
    let order = HappensBefore::of(job, semantics);
    if order.cycles.is_empty() {
        assert_levels(job, &order);
    }
    let call = |node: &Node| match node.point {
        Point::Exit(event) => (node.rank.0, event.index()),
        point => panic!("{point:?}"),
    };
    order.cycles.iter().map(|cycle| cycle.iter().map(call).collect()).collect()
}

#[test]
fn ranks_that_all_send_first_make_a_cycle_in_each_round_unless_sends_are_buffered() {
    let job = job_of(3, |rank, script| {
        for _ in 0..2 {
            script.send((rank + 1) % 3, 0);
            script.recv((rank + 2) % 3, 0);
        }
    });
    assert!(cycles(&job, Semantics::GUARANTEED).is_empty() && cycles(&job, SYNCHRONISING).is_empty());
    let mut found = cycles(&job, UNBUFFERED);
    found.iter_mut().for_each(|cycle| cycle.sort_unstable());
    assert_eq!(found, [[(0, 1), (1, 1), (2, 1)], [(0, 3), (1, 3), (2, 3)]]);
}

#[test]
fn a_message_sent_after_a_broadcast_and_received_before_it_makes_a_cycle_if_collectives_synchronise() {
    let job = job_of(2, |rank, script| {
        if rank == 1 {
            script.recv(0, 0);
        }
        script.collective("MPI_Bcast", CollectiveKind::Broadcast, Some(0));
        if rank == 0 {
            script.send(1, 0);
        }
    });
    assert!(cycles(&job, Semantics::GUARANTEED).is_empty() && cycles(&job, UNBUFFERED).is_empty());
    assert_eq!(cycles(&job, SYNCHRONISING), [[(0, 1), (1, 1)]]);
}

#[test]
fn another_matching_gives_another_order_and_leaves_the_recorded_one() {
    // Rank 2 sends only when rank 0 has had its first message.
    let job = job_of(3, |rank, script| match rank {
        0 => {
            script.recv_any(1, 0);
            script.send(2, 0);
            script.recv_any(2, 0);
        }
        1 => script.send(0, 0),
        _ => {
            script.recv(0, 0);
            script.send(0, 0);
        }
    });
    let (mut other, send) = (job.clone(), SendId::new(0));
    other.matching.pair((Rank(2), send), (Rank(0), ReceiveId::new(0)));
    assert!(other.matched_send(&other[Rank(0)], ReceiveId::new(1)).is_none());
    assert_eq!(other.unmatched_sends(&other[Rank(1)]).collect::<Vec<_>>(), [send]);
    other.matching.pair((Rank(1), send), (Rank(0), ReceiveId::new(1)));
    assert_eq!(cycles(&other, Semantics::GUARANTEED), [[(0, 1), (2, 1)]]);
    assert!(cycles(&job, Semantics::GUARANTEED).is_empty());
}

#[test]
fn a_thread_that_waits_holds_no_other_thread_back_and_all_follow_init() {
    let job = job_of(2, |rank, script| {
        script.recv(1 - rank, 0);
        script.thread = ThreadId(1 - rank);
        script.send(1 - rank, 0);
        script.thread = ThreadId(0);
    });
    assert!(cycles(&job, Semantics::STRICTEST).is_empty());
    let (order, process, mut before) = (HappensBefore::of(&job, Semantics::GUARANTEED), &job[Rank(0)], Vec::new());
    order.edges.predecessors(&job, Node::enter(process, EventId::new(2)), &mut before);
    assert_eq!(before, [Node::exit(process, EventId::new(0))]);
}

#[test]
fn a_collective_that_waits_for_a_list_of_ranks_follows_the_latest_of_them() {
    const RANKS: u32 = 5;
    let job = job_of(RANKS, |rank, script| {
        for round in 0..8 {
            // Another rank is late in each round, and each rank hears none to all of the others.
            for _ in 0..(rank + round) % RANKS {
                script.send(rank, 0);
                script.recv(rank, 0);
            }
            let senders = (0..RANKS).filter(|&other| other != rank).take(((rank + 2 * round) % RANKS) as usize);
            let (kind, hears_only) = (CollectiveKind::Alltoall, Some(senders.map(Rank).collect()));
            let collective = Collective { kind, comm: CommId::WORLD, root: None, bytes: 8, hears_only };
            script.call("MPI_Alltoallv", Operation::Collective { collective, form: Form::Blocking }, Outcome::Done);
        }
    });
    assert!(cycles(&job, Semantics::GUARANTEED).is_empty() && cycles(&job, SYNCHRONISING).is_empty());
}

#[test]
fn a_call_that_lies_on_two_cycles_gives_both() {
    let job = job_of(3, |rank, script| {
        if rank == 2 {
            let (kind, hears_only) = (CollectiveKind::Alltoall, Some([Rank(0), Rank(1)].into_iter().collect()));
            let collective = Collective { kind, comm: CommId::WORLD, root: None, bytes: 8, hears_only };
            script.call("MPI_Alltoallv", Operation::Collective { collective, form: Form::Blocking }, Outcome::Done);
            script.send(1, 0);
        } else {
            script.recv(rank + 1, 0);
            script.collective("MPI_Alltoallv", CollectiveKind::NeighborAlltoall, None);
            (0..rank).for_each(|to| script.send(to, 0));
        }
    });
    assert_eq!(cycles(&job, Semantics::GUARANTEED), [vec![(1, 1), (2, 1)], vec![(0, 1), (1, 1), (2, 1)]]);
}
