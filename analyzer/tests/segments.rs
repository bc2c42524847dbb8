//! Holds the analysis of runs in segments, on one worker and on several, equal to that of whole runs.
//!
//! `PROPTEST_CASES` and `PROPTEST_RNG_SEED` search further.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use racetrace_analyzer::matching::segments::Segments;
use racetrace_analyzer::pipeline::{Analysis, Options, analyze_some};
use racetrace_analyzer::store::{RunFolder, find_runs};
use racetrace_analyzer::timing::{Timing, TimingOptions};
use racetrace_analyzer::workers::{Alone, Workers};
use racetrace_synthetic::{Script, write_run};
use racetrace_trace::{CollectiveKind, CommId, Form, Mark, Nanos, Operation, Outcome, RequestId, SendMode, Status};
use serde_json::{Value, json};
use std::cell::Cell;
use std::sync::{Barrier, Mutex};

const RANKS: u32 = 3;
const RUNS: usize = 3;
const PAIR: CommId = CommId(6);

/// One step of a program: what it does, each run's luck in it, and whether the ranks meet after it.
type Step = (u32, [bool; RUNS], bool);

/// The step after which one rank stops, and that rank. The others then wait for it.
type Hang = Option<(u64, u32)>;

/// Threads in the place of an MPI job's ranks.
struct Member<'a> {
    number: usize,
    /// By receiver and sender.
    parcels: &'a Mutex<Vec<Vec<Vec<u8>>>>,
    barrier: &'a Barrier,
}

impl Workers for Member<'_> {
    fn size(&self) -> usize {
        self.parcels.lock().unwrap().len()
    }

    fn member(&self) -> usize {
        self.number
    }

    fn exchange(&self, parcels: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
        self.parcels.lock().unwrap().iter_mut().zip(parcels).for_each(|(all, parcel)| all[self.number] = parcel);
        self.barrier.wait();
        let received = self.parcels.lock().unwrap()[self.number].clone();
        self.barrier.wait();
        received
    }
}

fn on_workers<T: Send>(size: usize, work: impl Fn(&dyn Workers) -> Option<T> + Sync) -> T {
    let (parcels, barrier, work) = (&Mutex::new(vec![vec![Vec::new(); size]; size]), &Barrier::new(size), &work);
    std::thread::scope(|scope| {
        (1..size)
            .for_each(|number| _ = scope.spawn(move || assert!(work(&Member { number, parcels, barrier }).is_none())));
        work(&Member { number: 0, parcels, barrier }).unwrap()
    })
}

struct Player<'a> {
    rank: u32,
    script: &'a mut Script,
    persistent: RequestId,
    /// What the step before has left for this one.
    pending: Option<RequestId>,
    is_owed: bool,
    owes_broadcast: bool,
}

impl Player<'_> {
    fn play(rank: u32, script: &mut Script, run: usize, steps: &[Step], hang: Hang) {
        let (persistent, region) = (script.request(), script.name("loop"));
        let send = script.outgoing((rank + 1) % RANKS, 9, SendMode::Buffered);
        script.at(1).call(
            "MPI_Bsend_init",
            Operation::Send { send, form: Form::Persistent(persistent) },
            Outcome::Done,
        );
        script.join(CommId(5), (0..RANKS).rev());
        if rank > 0 {
            script.join(PAIR, 1..RANKS);
        }
        let work = script.name("work");
        script.mark(Mark::Begin(region));
        let mut player = Player { rank, script, persistent, pending: None, is_owed: false, owes_broadcast: false };
        for (number, &(kind, luck, meets)) in (1..).zip(steps) {
            player.script.clock = Nanos(1_000_000 * number + 7_000 * u64::from(rank * kind % 5));
            (player.script.duration, player.script.comm) = (Nanos(100_000), CommId::WORLD);
            player.script.mark(Mark::Step(number));
            player.settle();
            player.script.clock = Nanos(1_000_000 * number + 200_000 + 7_000 * u64::from(rank * kind % 5));
            player.script.mark(Mark::Begin(work));
            player.step(kind, luck[run]);
            player.script.mark(Mark::End);
            if let Some((_, culprit)) = hang.filter(|it| it.0 == number) {
                let pattern = player.script.pattern(Some(culprit), Some(99));
                let receive = Operation::Receive { pattern, form: Form::Blocking };
                return if rank == culprit {
                    player.script.cut()
                } else {
                    player.script.at(6).hang("MPI_Recv", receive)
                };
            }
            if meets {
                player.script.clock = Nanos(1_000_000 * number + 800_000 + 9_000 * u64::from(rank));
                player.script.comm = if kind % 2 == 0 { CommId::WORLD } else { CommId(5) };
                player.script.at(2).collective("MPI_Allreduce", CollectiveKind::Allreduce, None);
            }
        }
        (player.script.comm, player.script.clock) = (CommId::WORLD, Nanos(1_000_000 * (steps.len() as u64 + 1)));
        player.settle();
        player.script.mark(Mark::End);
    }

    fn broadcast(&mut self) {
        self.script.comm = PAIR;
        self.script.at(7).collective("MPI_Bcast", CollectiveKind::Broadcast, Some(1));
        self.script.comm = CommId::WORLD;
    }

    fn settle(&mut self) {
        if std::mem::take(&mut self.owes_broadcast) {
            self.broadcast();
        }
        let (owed, script) = (std::mem::take(&mut self.is_owed), &mut *self.script);
        if let Some(request) = self.pending.take() {
            let message = script.message(2, 8);
            script.at(3).wait(request, message);
        } else if owed {
            if self.rank == 2 { script.at(4).send(0, 8) } else { script.at(5).recv(1, 7) }
        }
    }

    fn step(&mut self, kind: u32, luck: bool) {
        let (rank, script) = (self.rank, self.script.at(10 * kind + 10 + self.rank.min(1)));
        let ([first, second], before) = (if luck { [2, 1] } else { [1, 2] }, (rank + RANKS - 1) % RANKS);
        match (kind, rank) {
            // Racing gathers, at two lines.
            (0 | 1, 0) => [first, second].into_iter().for_each(|from| script.recv_any(from, kind)),
            (0 | 1, _) => script.send(0, kind),
            // A ring of persistent sends.
            (2, _) => {
                script.call("MPI_Start", Operation::Start { requests: vec![self.persistent] }, Outcome::Done);
                script.recv(before, 9);
                let done = racetrace_trace::Completion { index: 0, request: self.persistent, status: Status::Done };
                let requests = racetrace_trace::Requests::Listed(vec![Some(self.persistent)]);
                let wait = Operation::Complete { quorum: racetrace_trace::Quorum::All, blocking: true, requests };
                script.call("MPI_Wait", wait, Outcome::Completed(vec![done]));
            }
            // The program picks a partner, so that a channel's messages fall into other segments in each run.
            (3, 0) => script.send(first, 3),
            (3, _) if rank == first => script.recv(0, 3),
            // A message, and a receive, that outlast the meeting.
            (4, 1) => _ = script.isend(0, 7),
            (4, 0) | (5, 2) => self.is_owed = true,
            (5, 0) => self.pending = Some(script.irecv(Some(2), Some(8))),
            // A choice that leaves the graph as it is.
            (6, 0) => {
                let usual = std::mem::take(&mut script.duration);
                let mut array = [1, 2].map(|to| Some(script.isend(to, 6)));
                script.duration = usual;
                for place in [first - 1, second - 1] {
                    script.complete("MPI_Waitany", &array, &[(place, Status::Done)]);
                    array[place as usize] = None;
                }
            }
            (6, _) => script.recv(0, 6),
            // A poll that succeeds at once, or is given up.
            (7, 0) => {
                script.iprobe(Some(1), Some(4), (!luck).then_some((1, 4)));
                script.recv(1, 4);
            }
            (7, 1) => script.send(0, 4),
            // A potential deadlock.
            (8, 1 | 2) => {
                script.send(3 - rank, 5);
                script.recv(3 - rank, 5);
            }
            // A collective that outlasts the meeting.
            (9, 1) => self.broadcast(),
            (9, 2) => self.owes_broadcast = true,
            _ => {}
        }
    }
}

fn findings(analysis: &Analysis) -> Value {
    let runs = analysis.runs.iter().map(|it| {
        let divergence = it.divergence.as_ref().map(|it| format!("{:?}", it.site.vertices));
        json!([
            it.fingerprint.to_string(),
            it.pattern,
            it.messages,
            it.vertices,
            it.compute.0,
            it.inside_mpi.0,
            divergence,
            format!("{:?} {:?}", it.termination, it.hangs)
        ])
    });
    let callers = analysis.sources.iter().flat_map(|source| source.callers.iter().map(move |it| (source, it)));
    let mut sources = Vec::from_iter(callers.map(|(source, it)| {
        format!(
            "{:?}",
            (
                source.kind,
                &source.call,
                source.place.line,
                it.races,
                &it.ranks,
                &it.runs,
                &it.observed_in,
                it.is_first()
            )
        )
    }));
    sources.sort();
    let defects =
        analysis.defects.iter().map(|it| format!("{:?}", (it.kind(), it.first().defect.digests(), &it.first().runs)));
    let setting = &analysis.settings[0];
    json!({
        "verdict": analysis.verdict, "runs": Vec::from_iter(runs), "sources": sources, "defects": Vec::from_iter(defects),
        "distances": format!("{:?}", setting.distances), "doubts": format!("{:?}", setting.doubts),
    })
}

fn results(runs: &[RunFolder], size: usize) -> (Value, Timing) {
    let analysis = on_workers(size, |workers| {
        analyze_some(workers, runs[0].path.parent().unwrap(), runs, &Options::default(), &mut [], &|_, _| {})
            .unwrap()
            .as_ref()
            .map(findings)
    });
    (analysis, on_workers(size, |workers| Timing::of_in(workers, runs, &TimingOptions::default(), &|_, _| {}).unwrap()))
}

/// The figures that do not rest on a rank's habits.
fn sums(timing: &Timing) -> Vec<Value> {
    let of_run = |run: &racetrace_analyzer::timing::RunTiming| {
        let ranks = Vec::from_iter(run.ranks.iter().map(|it| (it.times, &it.waited_for)));
        [
            json!([run.elapsed, run.total, ranks]),
            json!(run.sites),
            json!([run.tree, run.regions, run.matrix, run.steps]),
        ]
    };
    timing.runs.iter().flat_map(of_run).collect()
}

fn count_segments(runs: &[RunFolder]) -> usize {
    let mut segments = Segments::open(&Alone, &Vec::from_iter(runs)).ok().unwrap();
    std::iter::from_fn(|| segments.next_segments().ok().unwrap()).count()
}

#[test]
fn verdicts_sources_distances_and_times_are_those_of_the_whole_runs() {
    let config =
        ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 120, failure_persistence: None, ..Default::default() };
    let step = (0..10_u32, prop::array::uniform3(prop::bool::weighted(0.15)), prop::bool::weighted(0.8));
    let hangs = prop::array::uniform3(prop::option::weighted(0.4, (1..20_u64, 0..RANKS)));
    let segments = Cell::new(0);
    proptest!(config, |(steps in prop::collection::vec(step, 4..24), hangs in hangs, calls in 1..12_usize, size in 2..5_usize)| {
        let folder = tempfile::tempdir().unwrap();
        for (run, hang) in hangs.into_iter().enumerate() {
            write_run(&folder.path().join(format!("run{run}")), RANKS, |rank, script| Player::play(rank, script, run, &steps, hang));
        }
        let mut runs = find_runs(folder.path()).unwrap();
        let whole = results(&runs, 1);
        runs.iter_mut().for_each(|run| run.segment_calls = Some(calls));
        let (segmented, shared) = (results(&runs, 1), results(&runs, size));
        for part in ["verdict", "runs", "distances", "sources", "defects", "doubts"] {
            prop_assert_eq!(whole.0[part].to_string(), segmented.0[part].to_string(), "{}", part);
        }
        for (whole, segmented) in sums(&whole.1).iter().zip(sums(&segmented.1)) {
            prop_assert_eq!(whole.to_string(), segmented.to_string());
        }
        prop_assert_eq!(segmented.0, shared.0);
        prop_assert_eq!(format!("{:?}", segmented.1), format!("{:?}", shared.1));
        segments.set(segments.get() + count_segments(&runs));
    });
    assert!(segments.get() > 300, "too few cuts: {}", segments.get());
}
